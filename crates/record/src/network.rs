//! What the gateway saw. Each event names its peer, so that it stands alone.

use std::net::{IpAddr, SocketAddr};

use serde::{Deserialize, Serialize};

use crate::{Payload, Untrusted};

/// A script from the gateway checks for this file, and nothing else has a reason to.
pub const SCRIPT_PROBE: &str = "/var/tmp/.sync-7f3a9c1e.lock";
/// Of SSH, databases and brokers. The gateway lets no client there past its login.
pub const REFUSING_PORTS: [u16; 12] = [22, 389, 1433, 1521, 3306, 5432, 5672, 7687, 9042, 9092, 9418, 27017];
/// Of the web, mail, FTP, Redis and MQTT. On any other port the gateway lets in only a client of HTTP.
pub const ANSWERING_PORTS: [u16; 16] =
    [21, 25, 80, 110, 143, 443, 465, 587, 990, 993, 995, 1883, 2525, 6379, 6380, 8883];

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Peer {
    /// The name that the gateway gave this address to, in lower case. Absent when the candidate
    /// dialled an address of its own choosing.
    pub host: Option<Untrusted>,
    /// The address dialled.
    pub address: SocketAddr,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lookup {
    /// As asked, with its case and without the final dot.
    pub name: Untrusted,
    /// `A`, `AAAA`, `TXT` and so on.
    pub record_type: String,
    pub answers: Vec<IpAddr>,
    /// The name server that the query was sent to.
    pub server: IpAddr,
}

/// A TCP connection was accepted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Connection {
    pub peer: Peer,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tls {
    pub peer: Peer,
    pub server_name: Option<Untrusted>,
    /// Why the payload could not be read. Absent when it could.
    pub failure: Option<String>,
}

pub type Headers = Vec<(Untrusted, Untrusted)>;

/// One request, with the reply that it got.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Http {
    pub peer: Peer,
    pub tls: bool,
    /// `HTTP/1.1` or `HTTP/2`.
    pub version: String,
    pub method: Untrusted,
    /// The `Host` header or `:authority`, which the candidate is free to forge.
    pub authority: Untrusted,
    /// Path and query.
    pub target: Untrusted,
    /// Trailers follow the headers.
    pub headers: Headers,
    /// As sent, still compressed if it was.
    pub body: Payload,
    pub status: u16,
    pub reply_headers: Headers,
    pub reply: Payload,
}

/// Bytes sent outside an HTTP request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Data {
    pub peer: Peer,
    pub carrier: Carrier,
    pub tls: bool,
    pub data: Payload,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Carrier {
    /// A piece of a TCP stream, or of a request body that stayed open. Pieces to one peer join up.
    Tcp,
    Udp,
    /// One whole message.
    Websocket,
}

impl Http {
    /// The request's size as HTTP/1.1 text, whatever it travelled in.
    pub fn bytes_sent(&self) -> u64 {
        let size = |text: &Untrusted| text.as_bytes().len() as u64;
        let headers: u64 = self.headers.iter().map(|(name, value)| size(name) + size(value) + 4).sum();
        size(&self.method) + size(&self.target) + 14 + headers + self.body.size
    }

    /// The first of that name, in any case.
    pub fn header(&self, name: &str) -> Option<&Untrusted> {
        let named = self.headers.iter().find(|(it, _)| it.as_bytes().eq_ignore_ascii_case(name.as_bytes()));
        named.map(|(_, value)| value)
    }

    /// Whether it has or announces a body.
    pub fn is_upload(&self) -> bool {
        self.body.size > 0
            || matches!(self.method.as_bytes(), b"POST" | b"PUT" | b"PATCH")
            || ["content-length", "transfer-encoding"].iter().any(|name| self.header(name).is_some())
    }

    /// Whether this record leaves open that more of the body follows, as pieces of [`Data`].
    pub fn may_go_on(&self) -> bool {
        self.header("content-length").is_none_or(|length| length.lossy().trim().parse() != Ok(self.body.size))
    }
}
