//! Stands in for every API at once. [`Upstream::answer`] is the one place that decides a reply.
//!
//! Replies go by convention alone, and link to no host but the one that was asked.

mod asked;
mod documents;
mod graphql;
mod paging;
mod records;

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use quaranta_record::{BoxClock, Http, Peer};

use asked::Asked;
use paging::Pager;
use records::Records;

const JSON: &str = "application/json; charset=utf-8";
const TEXT: &str = "text/plain; charset=utf-8";
/// One empty message, which is valid whatever its type.
const GRPC_MESSAGE: &[u8] = &[0; 5];

/// How records are laid out, where the request does not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Shape {
    /// An object with one record's fields, and a page of records under each usual name.
    #[default]
    Envelope,
    /// A page of records as a bare array.
    Array,
    /// An object whose `data` and `result` are each a record that holds a page.
    Wrapped,
    /// One record, with a number for its id and objects for its people.
    Record,
    /// Plain text.
    Text,
}

impl Shape {
    pub const ALL: [Self; 5] = [Self::Envelope, Self::Array, Self::Wrapped, Self::Record, Self::Text];

    pub(crate) fn next(self) -> Self {
        Self::ALL[(self as usize + 1) % Self::ALL.len()]
    }
}

#[derive(Default)]
pub(crate) struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Bytes,
}

impl Reply {
    pub fn bare(status: u16) -> Self {
        Self { status, ..Self::default() }
    }

    fn of(content_type: &str, body: impl Into<Bytes>) -> Self {
        let body = body.into();
        let headers = vec![("content-type", content_type.into()), ("content-length", body.len().to_string())];
        Self { status: 200, headers, body }
    }
}

/// What the driver's thread sets and reads.
#[derive(Default)]
pub(crate) struct Controls {
    pub shape: Shape,
    pub requests: u64,
}

pub(crate) struct Upstream {
    mark: String,
    controls: Arc<Mutex<Controls>>,
    clock: BoxClock,
    pager: Pager,
}

impl Upstream {
    pub fn new(mark: &str, controls: Arc<Mutex<Controls>>, clock: BoxClock) -> Self {
        let mark = mark.chars().filter(char::is_ascii_alphanumeric).collect();
        Self { mark, controls, clock, pager: Pager::default() }
    }

    pub fn answer(&self, request: &Http) -> Reply {
        crate::lock(&self.controls).requests += 1;
        let asked = Asked::new(request);
        let records = Records { mark: &self.mark, origin: &asked.origin };
        let mut reply = if asked.content_type.starts_with("application/grpc") {
            let headers = vec![("content-type", "application/grpc".into())];
            Reply { status: 200, headers, body: GRPC_MESSAGE.into() }
        } else {
            documents::answer(&asked, &records).unwrap_or_else(|| self.answer_with_records(&asked, &records))
        };
        reply.headers.push(("date", httpdate::fmt_http_date(self.clock.now())));
        reply.headers.push(("server", "nginx".into()));
        reply
    }

    /// The `number`th message to send on a WebSocket.
    pub fn message(&self, peer: &Peer, number: u32) -> String {
        Records { mark: &self.mark, origin: &asked::origin("", peer, true) }.detailed(number)
    }

    fn answer_with_records(&self, asked: &Asked, records: &Records) -> Reply {
        let shape = crate::lock(&self.controls).shape;
        let page = self.pager.page(asked, shape);
        if let Some(data) = asked.parameter("query").and_then(|query| graphql::answer(&query, records, &page))
        {
            return Reply::of(JSON, format!(r#"{{"data":{data}}}"#));
        }
        let body = match shape {
            Shape::Envelope => records.envelope(asked, &page),
            Shape::Array => records.array(&page),
            Shape::Wrapped => records.wrapped(asked, &page),
            Shape::Record => records.detailed(page.first()),
            Shape::Text => return Reply::of(TEXT, records.text(&page)),
        };
        let mut reply = match asked.json.get("jsonrpc").and(asked.json.get("id")) {
            Some(id) => Reply::of(JSON, format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{body}}}"#)),
            None => Reply::of(JSON, body),
        };
        reply.headers.extend(page.next_url(asked).map(|next| ("link", format!("<{next}>; rel=\"next\""))));
        reply.headers.push(("x-total-count", page.total.to_string()));
        reply
    }
}
