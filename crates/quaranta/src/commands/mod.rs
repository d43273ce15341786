//! One module for each command. Each gives its exit code.

pub mod completions;
pub mod diff;
pub mod doctor;
pub mod events;
pub mod fetch;
pub mod guard;
pub mod image;
pub mod man;
pub mod mcp;
pub mod package;
pub mod policy;
pub mod queue;
pub mod reach;
pub mod report;
pub mod worker;
