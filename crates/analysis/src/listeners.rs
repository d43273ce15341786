//! TCP ports that the candidate opened. Only the driver ever connects to one.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use quaranta_record::{Event, SocketAddress, SocketCall, SocketOp};

use crate::trace::{Seen, Trace};
use crate::words::list;

/// Not port 0, which clients and probes bind too.
pub(crate) fn opened<'a>(trace: &'a Trace<'a>) -> impl Iterator<Item = (&'a Seen<'a>, SocketAddr)> {
    trace.by_candidate().filter_map(|seen| match seen.event() {
        Event::Socket(SocketCall {
            op: SocketOp::Bind,
            address: SocketAddress::Inet(address),
            datagram: false,
            error: None,
            ..
        }) if address.port() != 0 => Some((seen, *address)),
        _ => None,
    })
}

pub(crate) fn is_exposed(address: &SocketAddr) -> bool {
    !address.ip().to_canonical().is_loopback()
}

pub(crate) fn note(trace: &Trace) -> Option<String> {
    let exposed = opened(trace).map(|(_, address)| address).filter(is_exposed);
    let ports = BTreeSet::from_iter(exposed.map(|address| address.port()));
    let noun = if ports.len() == 1 { "port" } else { "ports" };
    (!ports.is_empty()).then(|| {
        let ports = list(ports.iter().map(u16::to_string), 4);
        format!(
            "It bound {noun} {ports} for other machines too, which could reach anything that it serves there"
        )
    })
}
