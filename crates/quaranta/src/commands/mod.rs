//! One module for each command. Each gives its exit code.

pub mod doctor;
pub mod fetch;
pub mod mcp;
pub mod package;
pub mod report;
