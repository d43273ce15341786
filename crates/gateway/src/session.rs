//! Finds out what a connection speaks, from its port and its first bytes.

use quaranta_record::{Connection, Event, Peer};

use crate::hub::Hub;
use crate::web::{Ending, http1, http2};
use crate::wire::Wire;
use crate::{dns, live, raw, socks, tls};

/// Each TLS session and each tunnel is a layer.
const LAYER_LIMIT: usize = 8;

pub(crate) async fn serve(mut wire: Wire) {
    if let Some(route) = wire.link.hub.route_to(&wire.link.peer) {
        return live::serve(wire, route).await;
    }
    raw::greet(&mut wire).await;
    for _ in 0..LAYER_LIMIT {
        if wire.starts_with(tls::HANDSHAKE).await {
            let Some((inner, _)) = tls::terminate(wire, tls::Opening::ByPort).await else { return };
            wire = inner;
        } else if matches!(wire.link.peer.address.port(), dns::PORT | dns::TLS_PORT) {
            dns::serve_stream(&mut wire).await;
            break;
        } else if wire.starts_with(http2::PREFACE).await {
            return http2::serve(wire).await;
        } else {
            let far_end = match http1::serve(&mut wire).await {
                Ending::Closed => return wire.close().await,
                Ending::NotHttp => socks::open(&mut wire).await,
                Ending::Tunnel(peer) => Some(peer),
            };
            let Some(peer) = far_end else { break };
            wire.link.hub.sink.record(Event::Connection(Connection { peer: peer.clone() }));
            if is_relative(&peer, &wire.link.hub) {
                wire.link.peer.address.set_port(peer.address.port());
            } else {
                wire.link.peer = peer;
            }
            raw::greet(&mut wire).await;
        }
    }
    if raw::serve(&mut wire).await
        && let Some((mut inner, _)) = tls::terminate(wire, tls::Opening::Client).await
    {
        raw::serve(&mut inner).await;
    }
}

/// Whether a tunnel's end could pass for the box or its resolver. What goes there goes to the proxy.
fn is_relative(end: &Peer, hub: &Hub) -> bool {
    let address = end.address.ip();
    let is_local = |name: &str| {
        let last_label = name.trim_end_matches('.').rsplit_once('.').map(|(_, last)| last);
        last_label.is_none_or(|last| ["localhost", "local", "localdomain", "lan"].contains(&last))
    };
    match &end.host {
        Some(name) => is_local(&name.lossy()),
        None => {
            address.is_loopback()
                || address.is_unspecified()
                || hub.own_addresses.contains(&address)
                || end.address.port() == dns::PORT
        }
    }
}
