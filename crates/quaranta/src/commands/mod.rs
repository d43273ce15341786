//! One module for each command. Each gives its exit code.

pub mod diff;
pub mod doctor;
pub mod events;
pub mod fetch;
pub mod mcp;
pub mod package;
pub mod report;
