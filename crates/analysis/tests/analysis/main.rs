//! Each rule on a made-up recording that fires it, and on an honest near-twin.

mod blind_spots;
mod code;
mod files;
mod inference;
mod leaks;
mod network;
mod other_names;
mod poisoning;
mod policy;
mod processes;
mod script;
mod second_start;
mod status;
mod sweep;
mod tampering;
