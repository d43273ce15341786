//! Wires one trace together: the library entry point.
//!
//! A program that uses this must call [`serve_if_keeper`] first in its `main`.

mod cell;
mod doctor;
mod error;
mod furnish;
mod inputs;
mod live;
mod mcp;
mod offer;
mod options;
mod output;
mod package;
mod prepare;
mod reading;
mod scratch;
mod steps;
mod system_files;
mod trace;
mod untraced;

pub use doctor::{Check, Health, check_host};
pub use error::Error;
pub use inputs::Inputs;
pub use live::LiveKey;
pub use options::{Fetching, Options, Variable, Watcher};
pub use prepare::fetch;
pub use quaranta_gateway::{Allowed, Secret};
pub use quaranta_sandbox::{Limits, serve_if_keeper};
pub use quaranta_source::{Source, installed_configs};
pub use trace::trace;
pub use untraced::{check_out, untraced};
