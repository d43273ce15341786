//! Wires one trace together: the library entry point.
//!
//! A program that uses this must call [`serve_if_keeper`] first in its `main`.

mod cell;
mod doctor;
mod error;
mod furnish;
mod guard;
mod image;
mod inputs;
mod live;
mod mcp;
mod offer;
mod options;
mod output;
mod package;
mod prepare;
mod reach;
mod reading;
mod scratch;
mod steps;
mod system_files;
mod trace;
mod untraced;

pub use doctor::{Check, Health, check_host};
pub use error::Error;
#[cfg(any(test, fuzzing))]
pub use guard::fuzzing;
pub use guard::{GuardOptions, PolicyFile, guard, lock_path};
pub use image::build_image;
pub use inputs::Inputs;
pub use live::LiveKey;
pub use options::{Fetching, Options, Variable, Watcher};
pub use prepare::fetch;
pub use quaranta_gateway::{Allowed, Secret};
pub use quaranta_sandbox::Limits;
pub use quaranta_source::{Source, WITHOUT_DEPENDENCIES, installed_configs, is_executable};
pub use reach::{Area, Expected, Probed, Reach, reach, reach_unconfined};
#[doc(hidden)]
pub use scratch::Scratch;
pub use trace::trace;
pub use untraced::{check_out, untraced};

/// The running program is started again as a box's keeper, to read code, and as the probe of [`reach`]. In those
/// copies this function never returns.
pub fn serve_if_keeper() {
    quaranta_sandbox::serve_if_keeper();
    reach::serve_if_probe();
    reading::serve_if_reader();
}
