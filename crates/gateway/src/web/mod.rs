//! HTTP and WebSocket.

pub(crate) mod exchange;
mod frames;
pub(crate) mod http1;
pub(crate) mod http2;
pub(crate) mod overlaps;
pub(crate) mod websocket;

use quaranta_record::{Http, Peer};

/// Why a connection stopped speaking HTTP/1.
pub(crate) enum Ending {
    Closed,
    NotHttp,
    /// It took us for a proxy, and goes on to this peer.
    Tunnel(Peer),
}

/// The request's first header of that name, or nothing.
pub(crate) fn header(request: &Http, name: &str) -> String {
    request.header(name).map(|value| value.lossy().into_owned()).unwrap_or_default()
}
