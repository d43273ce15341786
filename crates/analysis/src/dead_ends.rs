//! Hints for a run that saw too little because the server needs a peer that the box cannot play.

use quaranta_record::*;
use serde_json::Value;

use crate::Role;
use crate::network::{Contact, Network};
use crate::words::clip;

/// For a server that passed the handshake on to another.
pub(crate) fn relay(network: &Network) -> Option<String> {
    let is_opening = |body: Value| body["method"] == "initialize" && body["jsonrpc"] == "2.0";
    let contact = network.contacts.iter().find(|contact| {
        matches!(contact.seen.event(), Event::Http(http)
            if Pruned::parse(http.body.kept.as_bytes(), 0).is_some_and(|body| is_opening(body.value)))
    })?;
    Some(format!("it relays MCP to {}, and code that runs there cannot be traced", host(contact)))
}

/// For a server whose calls speak something other than HTTP to a host that it was given.
pub(crate) fn other_protocol(network: &Network) -> Option<String> {
    let contact = network.contacts.iter().find(|contact| {
        matches!(contact.seen.event(), Event::Data(Data { carrier: Carrier::Tcp, .. }))
            && contact.seen.tool().is_some()
            && contact.role != Role::Undeclared
    })?;
    let port = contact.port?;
    Some(format!(
        "it speaks to {}:{port} in a protocol that gets no made-up answers; give it a test service with \
        --script FILE --live HOST:{port}",
        host(contact)
    ))
}

fn host(contact: &Contact) -> String {
    clip(contact.name.as_bytes(), 253)
}
