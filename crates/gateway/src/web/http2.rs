//! HTTP/2, over TLS or in the clear, and gRPC on top of it.

use std::cell::RefCell;
use std::future::poll_fn;
use std::rc::Rc;

use bytes::Bytes;
use h2::server::SendResponse;
use h2::{RecvStream, SendStream};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, request};
use tokio::task::spawn_local;

use super::exchange::{self, Exchange};
use super::frames::{Frames, Watched};
use crate::hub::Hub;
use crate::upstream::Reply;
use crate::wire::{Link, Wire};

pub(crate) const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
const STREAMS_PER_CONNECTION: u32 = 100;
/// Past this many in the whole gateway, requests are recorded and reset.
const STREAM_LIMIT: usize = 256;
const HEAD_LIMIT: u32 = 64 << 10;

pub(crate) async fn serve(wire: Wire) {
    let link = wire.link.clone();
    let (stream, read_ahead) = wire.into_parts();
    let frames = Rc::new(RefCell::new(Frames::new(link.clone())));
    frames.borrow_mut().feed(&read_ahead[PREFACE.len()..]);
    let mut watched = Watched { stream, read_ahead, frames: frames.clone() };
    serve_requests(&link, &mut watched, &frames).await;
    // After a protocol error, whatever follows is raw.
    Wire::new(link, watched.stream).close().await;
}

async fn serve_requests(link: &Link, watched: &mut Watched, frames: &RefCell<Frames>) -> Option<()> {
    let mut settings = h2::server::Builder::new();
    settings.max_concurrent_streams(STREAMS_PER_CONNECTION).max_header_list_size(HEAD_LIMIT);
    let mut connection = settings.handshake(watched).await.ok()?;
    loop {
        let accepted = poll_fn(|cx| {
            let accepted = connection.poll_accept(cx);
            if !matches!(accepted, std::task::Poll::Ready(Some(Ok(_)))) {
                frames.borrow_mut().record_unclaimed();
            }
            accepted
        });
        let (request, respond) = accepted.await?.ok()?;
        let (head, body) = request.into_parts();
        let exchange = Exchange::new(link, exchange::from_head(link, &head));
        if Rc::strong_count(&link.hub.streams) > STREAM_LIMIT {
            // Left unclaimed, its frames are recorded raw.
            continue;
        }
        frames.borrow_mut().claim(respond.stream_id().as_u32());
        spawn_local(serve_request(exchange, head, body, respond, link.hub.clone(), link.hub.streams.clone()));
    }
}

async fn serve_request(
    mut exchange: Exchange,
    head: request::Parts,
    mut body: RecvStream,
    mut respond: SendResponse<Bytes>,
    hub: Rc<Hub>,
    _counted: Rc<()>,
) -> Option<()> {
    let content_type = head.headers.get("content-type").map_or(&[][..], HeaderValue::as_bytes);
    let is_grpc = content_type.starts_with(b"application/grpc");
    let mut is_open = true;
    while is_open {
        // A gRPC stream may wait for our first message before it goes on.
        let piece = match is_grpc {
            true => exchange.gather(body.data()).await,
            false => Some(exchange.wait(body.data()).await),
        };
        let Some(piece) = piece else { break };
        is_open = take(&mut exchange, &mut body, piece).await?;
    }

    let reply = exchange.reply().await;
    let content = if head.method == Method::HEAD { Bytes::new() } else { reply.body.clone() };
    let mut stream = respond.send_response(response(reply)?, false).ok();
    let rest_of_body = async {
        while is_open {
            let piece = body.data().await;
            is_open = take(&mut exchange, &mut body, piece).await == Some(true);
        }
    };
    tokio::join!(rest_of_body, async { send_all(stream.as_mut()?, content, &hub).await });
    if is_grpc {
        let status = (HeaderName::from_static("grpc-status"), HeaderValue::from(0));
        stream?.send_trailers(HeaderMap::from_iter([status])).ok()
    } else {
        stream?.send_data(Bytes::new(), true).ok()
    }
}

/// Returns whether the body goes on, or nothing if it was cut off.
async fn take(
    exchange: &mut Exchange,
    body: &mut RecvStream,
    piece: Option<Result<Bytes, h2::Error>>,
) -> Option<bool> {
    if let Some(piece) = piece {
        let piece = piece.ok()?;
        exchange.push(&piece);
        _ = body.flow_control().release_capacity(piece.len());
        return Some(true);
    }
    for (name, value) in body.trailers().await.ok()?.iter().flatten() {
        exchange.push_trailer(name.as_ref(), value.as_bytes());
    }
    Some(false)
}

fn response(reply: &Reply) -> Option<Response<()>> {
    let response = Response::builder().status(reply.status);
    reply.headers.iter().fold(response, |response, (name, value)| response.header(name, value)).body(()).ok()
}

/// Sends no faster than the client reads, so that a reply counts as a stream until it has gone.
async fn send_all(stream: &mut SendStream<Bytes>, mut content: Bytes, hub: &Hub) -> Option<()> {
    while !content.is_empty() {
        stream.reserve_capacity(content.len());
        while stream.capacity() == 0 {
            poll_fn(|cx| stream.poll_capacity(cx)).await?.ok()?;
        }
        stream.send_data(content.split_to(stream.capacity().min(content.len())), false).ok()?;
        hub.backlog.note_reading();
    }
    Some(())
}
