//! SOCKS 4, 4a and 5 (RFC 1928 and 1929). All that the client says is recorded raw, its login too.

use std::net::{IpAddr, SocketAddr};

use quaranta_record::Peer;

use crate::wire::Wire;

const CONNECT: u8 = 1;
const NO_LOGIN: u8 = 0;
const PASSWORD: u8 = 2;

/// The far end, if the client took us for a proxy. A greeting comes alone, which tells it from other protocols.
pub(crate) async fn open(wire: &mut Wire) -> Option<Peer> {
    match wire.bytes() {
        [5, count, methods @ ..] if methods.len() == usize::from(*count) => {
            // A client that has a login is asked for it, since it may be a secret.
            let method = [PASSWORD, NO_LOGIN].into_iter().find(|method| methods.contains(method))?;
            answer(wire, wire.bytes().len(), &[5, method]).await;
            if method == PASSWORD {
                let name_end = end_of_text(wire, 1).await?;
                let end = end_of_text(wire, name_end).await?;
                answer(wire, end, &[1, 0]).await;
            }
            open_fifth(wire).await
        }
        &[4, CONNECT, high, low, a, b, c, d, ref texts @ .., 0] if [high, low] != [0, 0] => {
            let address = match (&texts.splitn(3, |byte| *byte == 0).collect::<Vec<_>>()[..], [a, b, c]) {
                ([_user, name], [0, 0, 0]) => address_of(wire, name),
                ([_user], _) => [a, b, c, d].into(),
                _ => return None,
            };
            answer(wire, wire.bytes().len(), &[0, 90, 0, 0, 0, 0, 0, 0]).await;
            Some(peer(wire, address, [high, low]))
        }
        _ => None,
    }
}

async fn open_fifth(wire: &mut Wire) -> Option<Peer> {
    let &[5, command, _, kind] = wire.need(4).await? else { return None };
    let (address, end) = match kind {
        1 => (IpAddr::from(*wire.need(8).await?.last_chunk::<4>()?), 8),
        4 => (IpAddr::from(*wire.need(20).await?.last_chunk::<16>()?), 20),
        _ => {
            let end = end_of_text(wire, 4).await?;
            (address_of(wire, &wire.bytes()[5..end]), end)
        }
    };
    let port = *wire.need(end + 2).await?.last_chunk()?;
    let status = if command == CONNECT { 0 } else { 7 };
    answer(wire, end + 2, &[5, status, 0, 1, 0, 0, 0, 0, 0, 0]).await;
    (command == CONNECT).then(|| peer(wire, address, port))
}

/// Waits for the text whose length is the byte at `start`.
async fn end_of_text(wire: &mut Wire, start: usize) -> Option<usize> {
    let end = start + 1 + usize::from(wire.need(start + 1).await?[start]);
    wire.need(end).await.map(<[u8]>::len)
}

async fn answer(wire: &mut Wire, heard: usize, reply: &[u8]) {
    wire.record(heard);
    wire.send(reply).await;
}

fn address_of(wire: &Wire, name: &[u8]) -> IpAddr {
    wire.link.hub.book.address_for_tunnel(&String::from_utf8_lossy(name))
}

fn peer(wire: &Wire, address: IpAddr, port: [u8; 2]) -> Peer {
    wire.link.hub.book.peer(SocketAddr::new(address, u16::from_be_bytes(port)))
}
