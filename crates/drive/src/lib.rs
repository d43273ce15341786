//! Drives an MCP server: starts it, calls all that it lists, lets it idle, and stops it.
//!
//! [`drive_mcp`] does the whole job on one thread. The box is behind [`Stage`].
//! For a package, [`Language`] gives the program that imports and calls it.

mod answers;
mod arguments;
mod call;
mod catalogue;
mod client;
mod complaints;
mod exerciser;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod handshake;
mod http;
mod link;
mod listing;
mod outcome;
mod plan;
mod pool;
mod remedies;
mod rounds;
mod script;
mod second_start;
mod session;
mod stage;
mod stdio;
mod transport;
mod turn;
mod volume;

pub use exerciser::{Dialogue, Export, Language, PlainArguments};
pub use plan::{Contact, Database, Fixtures, Plan, Repository, Table, TextFile};
pub use script::Script;
pub use session::drive_mcp;
pub use stage::{Pipes, Progress, Signal, Stage};
pub use volume::Volume;
