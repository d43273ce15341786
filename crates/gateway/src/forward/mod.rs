//! Really forwards connections to allowed hosts.
//!
//! Nothing here knows of the recording: whoever wants to see what passes is a [`Witness`].

mod body;
mod dial;
pub(crate) mod http;
mod keys;
mod public;
mod room;
mod scrub;
pub(crate) mod splice;
mod strangers;

use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::{fmt, io};

use ::http::{HeaderMap, request, response};
use quaranta_record::Carrier;

pub use keys::{Key, Secret};

use dial::Dialler;
use room::Room;
use scrub::Scrubber;

/// These carry HTTP alone, or a stream that only a lenient server takes for it would pass unchecked.
const WEB_PORTS: [u16; 4] = [80, 443, 8080, 8443];

/// A host that may really be reached.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allowed {
    /// A name in lower case, an address, or `*.domain`.
    pub host: String,
    /// Without one, HTTP on any port. With one, any protocol on that port.
    pub port: Option<u16>,
}

/// The ways out of a box, and the keys that are added on the way.
#[derive(Clone)]
pub struct Outward {
    allowed: Vec<Allowed>,
    dialler: Dialler,
    keys: Vec<Key>,
    scrubber: Scrubber,
    room: Room,
    /// Present under a policy: the values that the box was handed plainly.
    guarded: Option<Vec<String>>,
}

impl Outward {
    /// Reads the system's roots and the proxy variables. `resolve` says where names are dialled.
    pub fn new(allowed: Vec<Allowed>, resolve: Vec<(String, SocketAddr)>) -> io::Result<Self> {
        let outward = Self::lazy(allowed, resolve);
        outward.dialler.tls()?;
        Ok(outward)
    }

    /// The same, but the roots are read when the first connection needs them.
    pub fn lazy(allowed: Vec<Allowed>, resolve: Vec<(String, SocketAddr)>) -> Self {
        Self {
            allowed,
            dialler: Dialler::new(resolve),
            keys: Vec::new(),
            scrubber: Scrubber::new(&[]),
            room: Room::new(),
            guarded: None,
        }
    }

    /// Under a policy, an allowed address is dialled even if it is private, and a host that gets a key
    /// is sent no other credential, unless that is among `passed`.
    pub fn guarded(self, mut passed: Vec<String>) -> Self {
        passed.retain(|value| value.len() >= keys::SHORTEST);
        Self { guarded: Some(passed), ..self }
    }

    fn names(&self, address: &SocketAddr) -> bool {
        let fits = |it: &Allowed| it.host.parse() == Ok(address.ip()) && it.port == Some(address.port());
        self.guarded.is_some() && self.allowed.iter().any(fits)
    }

    pub fn with_keys(self, keys: Vec<Key>) -> Self {
        Self { scrubber: Scrubber::new(&keys), keys, ..self }
    }
}

fn covers(pattern: &str, host: &str) -> bool {
    let is_name = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    pattern.strip_prefix('*').map_or(host == pattern, |domain| is_name && host.ends_with(domain))
}

/// Where one connection may go.
#[derive(Clone)]
pub(crate) struct Route {
    outward: Arc<Outward>,
    host: String,
    port: u16,
    /// The client spoke TLS, so we do.
    tls: bool,
    /// The other name that the client's TLS greeting gave.
    misnamed: Option<String>,
}

impl Route {
    pub fn to(outward: &Arc<Outward>, host: &str, port: u16) -> Option<Self> {
        let fits = |it: &Allowed| covers(&it.host, host) && it.port.is_none_or(|allowed| allowed == port);
        let route = || Self { outward: outward.clone(), host: host.into(), port, tls: false, misnamed: None };
        outward.allowed.iter().any(fits).then(route)
    }

    pub fn inside_tls(self, server_name: Option<String>) -> Self {
        let misnamed = server_name.filter(|name| !self.is_named(name));
        Self { tls: true, misnamed, ..self }
    }

    pub fn is_tls(&self) -> bool {
        self.tls
    }

    /// A key cannot be taken out of an unknown protocol, so a host that gets one is spoken to in HTTP.
    pub fn carries_raw(&self) -> bool {
        let is_named = |it: &Allowed| covers(&it.host, &self.host) && it.port == Some(self.port);
        self.outward.allowed.iter().any(is_named)
            && !WEB_PORTS.contains(&self.port)
            && self.outward.keys.iter().all(|key| !covers(&key.host, &self.host))
    }

    fn is_named(&self, name: &str) -> bool {
        name.trim_matches(['[', ']']).trim_end_matches('.').eq_ignore_ascii_case(&self.host)
    }

    /// The keys that may travel on this connection.
    fn keys(&self) -> Vec<&Key> {
        self.outward.keys.iter().filter(|key| self.tls && covers(&key.host, &self.host)).collect()
    }

    pub fn refusal(&self, why: impl fmt::Display) -> Trouble {
        Trouble::Refused(format!("Something for {}:{} was not forwarded: {why}", self.host, self.port))
    }

    fn failure(&self, why: impl fmt::Display, hint: &'static str) -> Trouble {
        Trouble::Failed { text: format!("{}:{} could not be reached: {why}", self.host, self.port), hint }
    }
}

#[derive(Debug)]
pub(crate) enum Trouble {
    /// The client asked for what is not allowed.
    Refused(String),
    /// The fault lies with the host, or the way to it.
    Failed { text: String, hint: &'static str },
    /// The client sent bytes that were neither forwarded nor shown.
    Unreadable,
}

/// Sees what the client sends and what it gets, and so never a real key.
pub(crate) trait Witness {
    fn request(&self, head: &request::Parts) -> Rc<dyn Transcript>;
    fn sent(&self, carrier: Carrier, bytes: &[u8]);
    /// The host has sent something on a raw stream or a WebSocket.
    fn received(&self);
    fn trouble(&self, trouble: &Trouble);
}

/// One request and its reply. Both are over when it is dropped.
pub(crate) trait Transcript {
    fn sent(&self, bytes: &[u8]);
    fn sent_trailers(&self, trailers: &HeaderMap);
    fn answered(&self, head: &response::Parts);
    fn received(&self, bytes: &[u8]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_its_own_names_alone() {
        assert!(
            covers("api.acme.example", "api.acme.example") && covers("*.acme.example", "a.b.acme.example")
        );
        for host in ["acme.example", "notacme.example", "a.acme.example.test", "a\r\nb.acme.example"] {
            assert!(!covers("*.acme.example", host) && !covers("api.acme.example", host), "{host}");
        }
    }
}
