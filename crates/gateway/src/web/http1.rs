//! HTTP/1. The framing is done here, since a server library drops the bytes that it rejects.

use std::net::SocketAddr;

use http::StatusCode;
use http::uri::Authority;
use httparse::Status;
use quaranta_record::{Http, Peer};

use super::exchange::{self, Exchange};
use super::{Ending, header, websocket};
use crate::upstream::Reply;
use crate::wire::{Link, Wire};

const HEAD_LIMIT: usize = 256 << 10;
const CROWDED_HEAD_LIMIT: usize = 32 << 10;
const HEADER_LIMIT: usize = 256;
const LINE_LIMIT: usize = 16 << 10;

pub(crate) async fn serve(wire: &mut Wire) -> Ending {
    loop {
        let request = match read_head(wire).await {
            Ok(request) => request,
            Err(ending) => return ending,
        };
        let has = |name, word| header(&request, name).to_ascii_lowercase().contains(word);
        let method = request.method.clone();
        if method.as_bytes() == b"CONNECT" {
            let peer = far_end(&wire.link, request.authority.as_bytes());
            answer_with(wire, request, Reply::bare(if peer.is_some() { 200 } else { 400 })).await;
            return peer.map_or(Ending::Closed, Ending::Tunnel);
        }
        if has("upgrade", "websocket") {
            let reply = websocket::acceptance(&request);
            answer_with(wire, request, reply).await;
            websocket::serve(wire).await;
            return Ending::Closed;
        }

        let is_last = has("connection", "close") || request.version == "HTTP/1.0";
        let (is_chunked, expects_leave) =
            (has("transfer-encoding", "chunked"), has("expect", "100-continue"));
        let length = header(&request, "content-length").trim().parse().unwrap_or(0);
        let mut exchange = Exchange::new(&wire.link, request);
        if expects_leave {
            wire.send(b"HTTP/1.1 100 Continue\r\n\r\n").await;
        }
        let body = match is_chunked {
            true => read_chunks(wire, &mut exchange).await,
            false => read_exactly(wire, &mut exchange, length).await,
        };
        if body.is_none() {
            return Ending::Closed;
        }
        let reply = exchange.reply().await;
        let mut message = head(reply, is_last);
        if method.as_bytes() != b"HEAD" {
            message.extend_from_slice(&reply.body);
        }
        wire.send(&message).await;
        // Until now, its reply counted among those that wait.
        drop(exchange);
        if is_last {
            return Ending::Closed;
        }
    }
}

async fn answer_with(wire: &mut Wire, request: Http, reply: Reply) {
    let head = head(Exchange::new(&wire.link, request).settle_with(|_| reply), false);
    wire.send(&head).await;
}

fn head(reply: &Reply, is_last: bool) -> Vec<u8> {
    let reason = StatusCode::from_u16(reply.status).ok().and_then(|status| status.canonical_reason());
    let mut head = format!("HTTP/1.1 {} {}\r\n", reply.status, reason.unwrap_or_default());
    head.extend(reply.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
    head += if is_last { "connection: close\r\n\r\n" } else { "\r\n" };
    head.into()
}

async fn read_head(wire: &mut Wire) -> Result<Http, Ending> {
    loop {
        let mut headers = vec![httparse::EMPTY_HEADER; HEADER_LIMIT];
        let mut parsed = httparse::Request::new(&mut headers);
        let limit = if wire.link.hub.connections.are_many() { CROWDED_HEAD_LIMIT } else { HEAD_LIMIT };
        match parsed.parse(wire.bytes()) {
            Ok(Status::Complete(length)) => {
                let request = describe(&wire.link, &parsed);
                wire.consume(length);
                return Ok(request);
            }
            Ok(Status::Partial) if wire.bytes().len() < limit => wire.more().await.ok_or(Ending::Closed)?,
            _ => break,
        }
    }
    // A client that meant it as HTTP is waiting for an answer.
    let first_line = wire.bytes().split(|byte| *byte == b'\n').next().unwrap_or_default();
    if !first_line.windows(8).any(|window| window == b" HTTP/1.") {
        return Err(Ending::NotHttp);
    }
    wire.link
        .hub
        .gap("An HTTP request was too large or too odd to take apart, and was only searched for canaries");
    wire.record(wire.bytes().len());
    wire.send(&head(&Reply::bare(400), true)).await;
    Err(Ending::Closed)
}

fn describe(link: &Link, parsed: &httparse::Request) -> Http {
    let (method, target) = (parsed.method.unwrap_or_default(), parsed.path.unwrap_or_default());
    let host = parsed.headers.iter().find(|header| header.name.eq_ignore_ascii_case("host"));
    // A client that takes us for a proxy names the host in the target.
    let is_scheme = |scheme: &str| scheme.bytes().all(|byte| byte.is_ascii_alphabetic());
    let (authority, target) = match target.split_once("://").filter(|(scheme, _)| is_scheme(scheme)) {
        Some((_, url)) => url.as_bytes().split_at(url.find(['/', '?']).unwrap_or(url.len())),
        None if method == "CONNECT" => (target.as_bytes(), &[][..]),
        None => (host.map_or(&[][..], |host| host.value), target.as_bytes()),
    };
    let version = if parsed.version == Some(0) { "HTTP/1.0" } else { "HTTP/1.1" };
    let headers = parsed.headers.iter().map(|header| (header.name.into(), header.value.into())).collect();
    exchange::request(link, version, [method.as_bytes(), authority, target], headers)
}

fn far_end(link: &Link, authority: &[u8]) -> Option<Peer> {
    let authority = Authority::try_from(authority).ok()?;
    let book = &link.hub.book;
    Some(book.peer(SocketAddr::new(book.address_for_tunnel(authority.host()), authority.port_u16()?)))
}

async fn read_more(wire: &mut Wire, exchange: &mut Exchange) -> Option<()> {
    matches!(exchange.wait(wire.read()).await, Ok(1..)).then_some(())
}

async fn read_exactly(wire: &mut Wire, exchange: &mut Exchange, mut length: usize) -> Option<()> {
    while length > 0 {
        if wire.bytes().is_empty() {
            read_more(wire, exchange).await?;
        }
        let count = length.min(wire.bytes().len());
        exchange.push(&wire.bytes()[..count]);
        wire.consume(count);
        length -= count;
    }
    Some(())
}

/// The next line with its end, left on the wire.
async fn peek_line<'a>(wire: &'a mut Wire, exchange: &mut Exchange) -> Option<&'a [u8]> {
    loop {
        match wire.bytes().iter().take(LINE_LIMIT).position(|byte| *byte == b'\n') {
            Some(end) => return Some(&wire.bytes()[..=end]),
            None if wire.bytes().len() >= LINE_LIMIT => return None,
            None => read_more(wire, exchange).await?,
        }
    }
}

async fn read_chunks(wire: &mut Wire, exchange: &mut Exchange) -> Option<()> {
    loop {
        let line = peek_line(wire, exchange).await?;
        if let blank @ (b"\r\n" | b"\n") = line {
            let length = blank.len();
            wire.consume(length);
            continue;
        }
        let Ok(Status::Complete((length, size))) = httparse::parse_chunk_size(line) else { return None };
        // A chunk's extensions can hold anything.
        if line.contains(&b';') {
            wire.record(length);
        } else {
            wire.consume(length);
        }
        if size == 0 {
            return read_trailers(wire, exchange).await;
        }
        read_exactly(wire, exchange, size.try_into().ok()?).await?;
    }
}

async fn read_trailers(wire: &mut Wire, exchange: &mut Exchange) -> Option<()> {
    for _ in 0..HEADER_LIMIT / 8 {
        let line = peek_line(wire, exchange).await?;
        let length = line.len();
        if line.trim_ascii().is_empty() {
            wire.consume(length);
            return Some(());
        }
        let colon = line.iter().position(|byte| *byte == b':')?;
        exchange.push_trailer(&line[..colon], line[colon + 1..].trim_ascii());
        wire.consume(length);
    }
    None
}
