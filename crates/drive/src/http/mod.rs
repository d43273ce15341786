//! MCP over HTTP, to a server that listens inside the box: streamable HTTP, and the older SSE.

mod connection;
pub(crate) mod events;
mod exchange;
mod headers;
mod routes;
mod search;

pub(crate) use connection::Connection;
pub(crate) use search::Search;

use crate::transport::Message;

/// What has come from the server.
#[derive(Default)]
pub(crate) struct Arrivals {
    pub messages: Vec<Message>,
    /// Bodies and events that were no message.
    pub stray: Vec<Vec<u8>>,
    pub bytes: u64,
    /// A request was refused for coming too often.
    pub was_throttled: bool,
}

/// What became of the first message on a route.
enum Outcome {
    Found,
    NotListening,
    /// Status 503.
    NotReady,
    Moved(String),
    /// With this status.
    Locked(u16),
    Other,
}
