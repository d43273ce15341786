//! A connection to a host that is really reached: finds out what it speaks, and records it.

use std::cell::RefCell;
use std::io::Cursor;
use std::rc::Rc;

use http::{HeaderMap, StatusCode, request, response};
use quaranta_record::{Carrier, Event, Headers, Http, Payload, Remark};
use tokio::io::{AsyncReadExt, join, split};

use crate::forward::http::Version;
use crate::forward::{self, Route, Transcript, Trouble, Witness};
use crate::hub::Held;
use crate::tls::{self, Opening};
use crate::web::{exchange, http2};
use crate::wire::{Link, Stream, Wire};

const METHODS: [&str; 8] = ["GET ", "HEAD ", "POST ", "PUT ", "PATCH ", "DELETE ", "OPTIONS ", "CONNECT "];
const LONGEST_LINE: usize = 16 << 10;

pub(crate) async fn serve(mut wire: Wire, mut route: Route) {
    loop {
        let (mut far, mut greeting) = (None, Vec::new());
        // Either side may be the one to speak first.
        if route.carries_raw() {
            let far = match route.dial(None).await {
                Ok(stream) => far.insert(stream),
                Err(trouble) => return give_up(wire, &trouble).await,
            };
            tokio::select! {
                biased;
                _ = wire.read() => {}
                _ = far.read_buf(&mut greeting) => {}
            }
        }
        let is_clients_turn = far.is_none() || !wire.bytes().is_empty();
        if is_clients_turn && !route.is_tls() && wire.starts_with(tls::HANDSHAKE).await {
            let opening = if far.take().is_some() { Opening::Either } else { Opening::Client };
            let Some((inner, server_name)) = tls::terminate(wire, opening).await else { return };
            (wire, route) = (inner, route.inside_tls(server_name));
            continue;
        }
        let is_http2 = is_clients_turn && wire.starts_with(http2::PREFACE).await;
        // Else a pause in the request line would get a request past the check of its `Host`.
        while is_clients_turn && is_unfinished_request_line(wire.bytes()) && wire.more().await.is_some() {}
        let (may_be_http, is_http) = request_line(wire.bytes());
        let witness = Rc::new(wire.link.clone());
        let is_surely_http = is_http2 || is_http || (may_be_http && wire.bytes().len() >= LONGEST_LINE);
        return match far.filter(|_| !is_surely_http) {
            Some(far) => {
                forward::splice::raw(rewound(wire.into_parts()), rewound((far, greeting)), &*witness).await
            }
            None if is_http2 || may_be_http => {
                let version = if is_http2 { Version::Two } else { Version::One };
                forward::http::serve(rewound(wire.into_parts()), route, version, witness).await
            }
            None => give_up(wire, &route.refusal("it is not HTTP")).await,
        };
    }
}

async fn give_up(mut wire: Wire, trouble: &Trouble) {
    wire.link.trouble(trouble);
    wire.close().await;
}

/// Whether a stream that starts so may be HTTP/1, and whether it surely is.
fn request_line(bytes: &[u8]) -> (bool, bool) {
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut request = httparse::Request::new(&mut headers);
    (request.parse(bytes).is_ok(), request.version.is_some())
}

fn is_unfinished_request_line(bytes: &[u8]) -> bool {
    let line = bytes.trim_ascii_start();
    let agrees = |method: &&str| method.bytes().zip(line).all(|(one, other)| one == *other);
    (1..LONGEST_LINE).contains(&bytes.len())
        && METHODS.iter().any(agrees)
        && request_line(bytes) == (true, false)
}

/// A stream that first gives back what was read from it.
fn rewound((stream, read): (Box<dyn Stream>, Vec<u8>)) -> Box<dyn Stream> {
    let (reader, writer) = split(stream);
    Box::new(join(Cursor::new(read).chain(reader), writer))
}

impl Witness for Link {
    fn request(&self, head: &request::Parts) -> Rc<dyn Transcript> {
        self.note_read();
        let request = exchange::from_head(self, head);
        Rc::new(Recorded { link: self.clone(), open: Some((request, Held::new(&self.hub))).into() })
    }

    fn sent(&self, carrier: Carrier, bytes: &[u8]) {
        self.note_read();
        self.record(carrier, Payload::new(bytes));
    }

    fn received(&self) {
        self.note_use();
    }

    fn trouble(&self, trouble: &Trouble) {
        self.hub.sink.record(match trouble {
            Trouble::Refused(text) => Event::Gap(Remark::new(text.as_str())),
            Trouble::Failed { text, hint } => Event::Incomplete(Remark::new(text.as_str()).with_hint(*hint)),
            Trouble::Unreadable => return self.hub.lose("data", 1),
        });
    }
}

/// Recorded at its end, or sooner if it may never end. What is sent after that follows raw.
struct Recorded {
    link: Link,
    open: RefCell<Option<(Http, Held)>>,
}

impl Recorded {
    fn record(&self) {
        if let Some((request, mut body)) = self.open.take() {
            self.link.hub.sink.record(Event::Http(Http { body: body.take(), ..request }));
        }
    }
}

impl Transcript for Recorded {
    fn sent(&self, bytes: &[u8]) {
        self.link.note_read();
        let must_go = match &mut *self.open.borrow_mut() {
            Some((_, body)) => {
                body.push(bytes);
                body.must_go()
            }
            None => return self.link.record_raw(bytes),
        };
        if must_go {
            self.record();
        }
    }

    fn sent_trailers(&self, trailers: &HeaderMap) {
        let trailers: Headers = exchange::headers(trailers);
        match &mut *self.open.borrow_mut() {
            Some((request, _)) => request.headers.extend(trailers),
            None => trailers.iter().for_each(|(name, value)| {
                self.link.record_raw(&[name.as_bytes(), b": ", value.as_bytes()].concat())
            }),
        }
    }

    fn answered(&self, head: &response::Parts) {
        if let Some((request, _)) = &mut *self.open.borrow_mut() {
            (request.status, request.reply_headers) =
                (head.status.as_u16(), exchange::headers(&head.headers));
        }
        let kind = head.headers.get("content-type").map_or(&[][..], |kind| kind.as_bytes());
        let is_stream = kind.starts_with(b"text/event-stream") || kind.starts_with(b"application/grpc");
        if is_stream || head.status == StatusCode::SWITCHING_PROTOCOLS {
            self.record();
        }
    }

    fn received(&self, bytes: &[u8]) {
        self.link.note_use();
        if let Some((request, _)) = &mut *self.open.borrow_mut() {
            request.reply.extend(bytes, exchange::REPLY_KEPT);
        }
    }
}

impl Drop for Recorded {
    fn drop(&mut self) {
        self.record();
    }
}
