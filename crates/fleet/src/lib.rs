//! The PostgreSQL job queue, and the worker that takes jobs from it. See docs/fleet.md.
//!
//! A program that calls [`work`] must call [`serve_if_job`] first in its `main`.

mod database;
mod job;
mod payload;
mod queue;
mod settings;
mod worker;

pub use job::serve_if_job;
pub use queue::{Initialised, Queue, Submission};
pub use worker::{Ending, WorkerOptions, work};
