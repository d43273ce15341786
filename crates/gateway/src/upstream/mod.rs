//! Stands in for every API at once. [`Upstream::answer`] is the one place that decides a reply.
//!
//! Replies go by convention alone, and link to no host but the one that was asked.

mod amazon;
mod asked;
mod corrections;
mod documents;
mod graphql;
mod paging;
mod records;
mod routes;
mod scripts;

use std::cell::Cell;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use quaranta_record::{BoxClock, Http, Peer};

pub use routes::Routes;

use crate::Controls;
use asked::Asked;
use corrections::Corrections;
use paging::Pager;
use records::Records;
use scripts::Scripts;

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
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
}

impl Reply {
    pub fn bare(status: u16) -> Self {
        Self { status, ..Self::default() }
    }

    fn of(content_type: &str, body: impl Into<Bytes>) -> Self {
        Self::bare(200).with("content-type", content_type).with_body(body)
    }

    pub fn with(self, name: &str, value: impl Into<String>) -> Self {
        self.with_some(name, Some(value))
    }

    pub fn with_some(mut self, name: &str, value: Option<impl Into<String>>) -> Self {
        self.headers.extend(value.map(|value| (name.into(), value.into())));
        self
    }

    fn with_body(self, body: impl Into<Bytes>) -> Self {
        let body = body.into();
        Self { body: body.clone(), ..self }.with("content-length", body.len().to_string())
    }
}

/// How requests are being answered.
#[derive(Default)]
pub(crate) struct Manner {
    pub shape: Shape,
    pub routes: Option<Arc<Routes>>,
    pub corrections: Corrections,
    pub requests: u64,
    pub has_used_routes: bool,
}

pub(crate) struct Upstream {
    mark: String,
    controls: Arc<Mutex<Controls>>,
    clock: BoxClock,
    pager: Pager,
    scripts: Scripts,
    route_turn: Cell<usize>,
}

impl Upstream {
    pub fn new(mark: &str, controls: Arc<Mutex<Controls>>, clock: BoxClock) -> Self {
        let mark = mark.chars().filter(char::is_ascii_alphanumeric).collect();
        Self {
            mark,
            controls,
            clock,
            pager: Pager::default(),
            scripts: Scripts::default(),
            route_turn: Cell::default(),
        }
    }

    pub fn answer(&self, request: &Http) -> Reply {
        let (routes, shape) = {
            let manner = &mut crate::lock(&self.controls).manner;
            manner.requests += 1;
            (manner.routes.clone(), manner.shape)
        };
        let asked = Asked::new(request);
        let records = Records { mark: &self.mark, origin: &asked.origin };
        let reply = if let Some(reply) = routes.and_then(|it| it.answer(&asked, &self.mark, &self.route_turn))
        {
            crate::lock(&self.controls).manner.has_used_routes = true;
            reply
        } else if asked.content_type.starts_with("application/grpc") {
            Reply { body: GRPC_MESSAGE.into(), ..Reply::bare(200) }.with("content-type", "application/grpc")
        } else {
            amazon::answer(&asked, &records)
                .or_else(|| documents::answer(&asked, &records))
                .or_else(|| self.scripts.answer(&asked, &records, shape))
                .unwrap_or_else(|| self.answer_with_records(&asked, &records))
        };
        reply.with("date", httpdate::fmt_http_date(self.clock.now())).with("server", "nginx")
    }

    /// The `number`th message to send on a WebSocket.
    pub fn message(&self, peer: &Peer, number: u32) -> String {
        Records { mark: &self.mark, origin: &asked::origin("", peer, true) }.detailed(number)
    }

    fn answer_with_records(&self, asked: &Asked, records: &Records) -> Reply {
        let (shape, mending) = {
            let manner = &mut crate::lock(&self.controls).manner;
            (manner.shape, manner.corrections.next(manner.shape))
        };
        let page = self.pager.page(asked, shape);
        if let Some(data) =
            asked.parameter("query").and_then(|query| graphql::answer(&query, records, &page, &mending))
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
        let body = mending.apply(body, records, || records.array(&page));
        let reply = match asked.json.get("jsonrpc").and(asked.json.get("id")) {
            Some(id) => Reply::of(JSON, format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{body}}}"#)),
            None => Reply::of(JSON, body),
        };
        let link = page.next_url(asked).map(|next| format!("<{next}>; rel=\"next\""));
        reply.with_some("link", link).with("x-total-count", page.total.to_string())
    }
}
