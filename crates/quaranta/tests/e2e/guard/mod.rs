//! `policy`, `guard` and `reach`. Each API is a stand-in on the test's own loopback.

mod files;
mod hostile;
mod network;
mod policy;
mod published;
mod reach;
mod rig;
mod streams;
