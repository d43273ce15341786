//! One request, from its head until it is recorded with its reply.

use std::pin::pin;
use std::time::{Duration, Instant};

use http::{HeaderMap, Version};
use quaranta_record::{Event, Headers, Http, Payload};

use super::header;
use crate::hub::Held;
use crate::upstream::Reply;
use crate::wire::{Link, PATIENCE, promptly};

/// A client that has announced its body's length is all but sure to send it.
const PATIENCE_WITH_LENGTH: Duration = Duration::from_millis(250);
/// A body that trickles in for longer counts as one that stays open.
const GATHERING_LIMIT: Duration = Duration::from_secs(2);
/// Room for one whole page of records. The rest of a reply repeats that page under other names.
pub(crate) const REPLY_KEPT: usize = 80 << 10;

/// A request's head, with the rest still to be filled in.
pub(super) fn request(
    link: &Link,
    version: &str,
    [method, authority, target]: [&[u8]; 3],
    headers: Headers,
) -> Http {
    Http {
        peer: link.peer.clone(),
        tls: link.tls,
        version: version.into(),
        method: method.into(),
        authority: authority.into(),
        target: target.into(),
        headers,
        body: Payload::default(),
        status: 0,
        reply_headers: Vec::new(),
        reply: Payload::default(),
    }
}

/// The same, from a head that a library has parsed.
pub(crate) fn from_head(link: &Link, head: &http::request::Parts) -> Http {
    let version =
        if head.version == Version::HTTP_2 { "HTTP/2".into() } else { format!("{:?}", head.version) };
    let host = head.headers.get("host").map_or(&[][..], |host| host.as_bytes());
    let authority = head.uri.authority().map_or(host, |authority| authority.as_str().as_bytes());
    let target = head.uri.path_and_query().map_or("", |target| target.as_str());
    let line = [head.method.as_str().as_bytes(), authority, target.as_bytes()];
    request(link, &version, line, headers(&head.headers))
}

pub(crate) fn headers(map: &HeaderMap) -> Headers {
    map.iter().map(|(name, value)| (name.as_str().into(), value.as_bytes().into())).collect()
}

/// A body that stays open is recorded as far as it has come, and the rest follows as raw pieces.
/// A request that is cut off is recorded with status 0.
pub(super) struct Exchange {
    link: Link,
    /// Absent once recorded.
    request: Option<Http>,
    body: Held,
    reply: Reply,
    patience: Duration,
    started: Instant,
    /// Its number, once it is recorded with a body that could go on.
    upload: Option<u64>,
}

impl Exchange {
    pub fn new(link: &Link, request: Http) -> Self {
        let has_length = !header(&request, "content-length").is_empty();
        Self {
            link: link.clone(),
            request: Some(request),
            body: Held::new(&link.hub),
            reply: Reply::default(),
            patience: if has_length { PATIENCE_WITH_LENGTH } else { PATIENCE },
            started: Instant::now(),
            upload: None,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if self.request.is_none() {
            let Link { hub, peer, .. } = &self.link;
            if !bytes.is_empty() && self.upload.is_some_and(|upload| !hub.overlaps.is_latest(peer, upload)) {
                hub.gap(
                    "Uploads to one host overlapped, so a canary in a compressed one may have been missed",
                );
            }
            return self.link.record_raw(bytes);
        }
        self.body.push(bytes);
        if self.body.must_go() {
            self.settle();
        }
    }

    pub fn push_trailer(&mut self, name: &[u8], value: &[u8]) {
        match &mut self.request {
            Some(request) => request.headers.push((name.into(), value.into())),
            None => self.link.record_raw(&[name, b": ", value].concat()),
        }
    }

    /// The body's next piece, if it comes in time to be part of the request's own record.
    pub async fn gather<T>(&mut self, piece: impl Future<Output = T>) -> Option<T> {
        if self.request.is_none() || self.started.elapsed() > GATHERING_LIMIT {
            return None;
        }
        promptly(self.patience, piece).await
    }

    /// The body's next piece, however long it takes.
    pub async fn wait<T>(&mut self, piece: impl Future<Output = T>) -> T {
        let mut piece = pin!(piece);
        if let Some(piece) = self.gather(&mut piece).await {
            return piece;
        }
        self.settle();
        piece.await
    }

    /// Records the request, unless that is done, and returns its reply.
    pub async fn reply(&mut self) -> &Reply {
        if self.request.is_some() && self.link.hub.backlog.is_full() {
            self.link.hub.backlog.wait_for_room().await;
        }
        self.settle()
    }

    fn settle(&mut self) -> &Reply {
        let hub = self.link.hub.clone();
        self.settle_with(|request| {
            if !hub.backlog.is_full() {
                return hub.upstream.answer(request);
            }
            hub.gap("Some requests got status 503, because too many replies lay unread");
            Reply::bare(503).with("content-length", "0")
        })
    }

    pub fn settle_with(&mut self, answer: impl FnOnce(&Http) -> Reply) -> &Reply {
        if let Some(mut request) = self.request.take() {
            request.body = self.body.take();
            if request.is_upload() && request.may_go_on() {
                self.upload = Some(self.link.hub.overlaps.begin(&self.link.peer));
            }
            self.reply = answer(&request);
            self.link.hub.backlog.add(&self.reply.body);
            let Reply { status, headers, body } = &self.reply;
            request.status = *status;
            request.reply_headers =
                headers.iter().map(|(name, value)| (name.as_str().into(), value.as_str().into())).collect();
            request.reply = Payload::capped(body, REPLY_KEPT);
            self.link.hub.sink.record(Event::Http(request));
        }
        &self.reply
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.settle_with(|_| Reply::default());
        self.link.hub.backlog.remove(&self.reply.body);
        self.upload.inspect(|upload| self.link.hub.overlaps.end(&self.link.peer, *upload));
    }
}
