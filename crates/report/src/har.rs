//! HAR 1.2: the HTTP requests of a run, for a browser's network panel.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use data_encoding::BASE64;
use jiff::Timestamp;
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_decode, percent_encode};
use quaranta_analysis::decoded;
use quaranta_analysis::words::count;
use quaranta_record::*;
use serde::Serialize;
use serde_json::{Value, json};

use crate::Case;
use crate::json::Lazy;

const UPGRADED: u16 = 101;
const IN_HOST: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
const IN_TARGET: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'<')
    .add(b'>')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// Each persona of each case is a page.
pub(crate) fn write(cases: &[Case], out: &mut dyn Write) -> io::Result<()> {
    let mut traffic = Traffic::default();
    for (index, case) in cases.iter().enumerate() {
        traffic.add(index, case);
    }
    let Traffic { pages, mut requests } = traffic;
    requests.sort_by_key(|request| request.when);
    let problems = cases.iter().filter_map(|Case { report, .. }| {
        Some(format!(" The run of {} was not complete: {}.", report.subject.name, report.reason.as_ref()?))
    });
    let comment =
        "Times are on each box's clock. Lookups and traffic other than HTTP and WebSocket are not here.";
    let log = Log {
        version: "1.2",
        creator: json!({ "name": "quaranta", "version": env!("CARGO_PKG_VERSION") }),
        comment: format!("{comment}{}", problems.collect::<String>()),
        pages,
        entries: Lazy(|| requests.iter().map(Request::shown)),
    };
    serde_json::to_writer_pretty(&mut *out, &BTreeMap::from([("log", log)]))?;
    writeln!(out)
}

#[derive(Serialize)]
struct Log<E> {
    version: &'static str,
    creator: Value,
    comment: String,
    pages: Vec<Value>,
    entries: E,
}

#[derive(Serialize)]
struct Shown<M> {
    #[serde(flatten)]
    exchange: Value,
    #[serde(rename = "_webSocketMessages", skip_serializing_if = "Option::is_none")]
    messages: Option<M>,
}

struct Request<'a> {
    http: &'a Http,
    when: Timestamp,
    page: String,
    comment: String,
    /// What followed an upgrade to WebSocket.
    messages: Vec<(Timestamp, &'a Payload)>,
}

impl Request<'_> {
    fn shown(&self) -> impl Serialize {
        let mut exchange = exchange(self.http);
        exchange["pageref"] = self.page.as_str().into();
        exchange["startedDateTime"] = format!("{:.3}", self.when).into();
        exchange["comment"] = self.comment.as_str().into();
        let is_socket = self.http.status == UPGRADED;
        if is_socket {
            exchange["_resourceType"] = "websocket".into();
        }
        let message = |(when, data): &(Timestamp, &Payload)| {
            let mut message =
                json!({ "type": "send", "time": when.as_duration().as_secs_f64(), "opcode": 1 });
            message["data"] = lines(data.kept.as_bytes()).into();
            message
        };
        Shown { exchange, messages: is_socket.then_some(Lazy(move || self.messages.iter().map(message))) }
    }
}

#[derive(Default)]
struct Traffic<'a> {
    pages: Vec<Value>,
    requests: Vec<Request<'a>>,
}

impl<'a> Traffic<'a> {
    fn add(&mut self, index: usize, Case { report, recording, .. }: &Case<'a>) {
        let (mut starts, mut calls, mut repeats) = (BTreeMap::new(), HashMap::new(), HashMap::new());
        for entry in &recording.entries {
            match &entry.event {
                Event::World(world) => starts.extend([(entry.persona, world.starts_at)]),
                Event::Call(call) => calls.extend([((entry.persona, entry.call), &call.name)]),
                Event::Repeated(repeated) => repeats.extend([(repeated.of, repeated.times)]),
                _ => {}
            }
        }
        let name = |persona: Option<Persona>| persona.map_or("run", Persona::name);
        let page = |persona| format!("{}-{}", index + 1, name(persona));
        self.pages.extend(starts.iter().map(|(persona, start)| {
            json!({
                "id": page(*persona),
                "title": format!("{} ({})", report.subject.source, name(*persona)),
                "startedDateTime": format!("{:.3}", moment(*start, 0.0)),
                "pageTimings": {},
            })
        }));

        let mut sockets = HashMap::new();
        for entry in &recording.entries {
            let when = moment(starts.get(&entry.persona).copied().unwrap_or_default(), entry.at);
            match &entry.event {
                Event::Http(http) => {
                    let call = calls.get(&(entry.persona, entry.call)).filter(|_| entry.call.is_some());
                    let comment = comment(entry, call.copied(), repeats.get(&entry.seq).copied());
                    if http.status == UPGRADED {
                        sockets.insert((entry.persona, &http.peer), self.requests.len());
                    }
                    let page = page(entry.persona);
                    self.requests.push(Request { http, when, page, comment, messages: Vec::new() });
                }
                Event::Data(Data { peer, carrier: Carrier::Websocket, data, .. }) => {
                    if let Some(upgrade) = sockets.get(&(entry.persona, peer)) {
                        self.requests[*upgrade].messages.push((when, data));
                    }
                }
                _ => {}
            }
        }
    }
}

fn moment(start: u64, at: f64) -> Timestamp {
    Timestamp::from_millisecond(((start as f64 + at) * 1000.0) as i64).unwrap_or_default()
}

fn comment(entry: &Entry, call: Option<&Untrusted>, repeats: Option<u64>) -> String {
    let call = call.map(|name| format!(", during a call to {name}")).unwrap_or_default();
    let repeats = repeats.map(|times| format!(", and {} like it", count(times, "more request")));
    format!("Event {}, phase {}{call}{}", entry.seq, entry.phase.name(), repeats.unwrap_or_default())
}

fn exchange(http: &Http) -> Value {
    let mut sent = headers(&http.headers);
    if header(&http.headers, "host").is_none() {
        sent.insert(0, json!({ "name": ":authority", "value": http.authority.to_string() }));
    }
    let mut request = json!({
        "method": http.method.to_string(), "url": url(http), "httpVersion": escape(&http.version),
        "cookies": [], "headers": sent, "queryString": query(http.target.as_bytes()),
        "headersSize": -1, "bodySize": http.body.size,
    });
    if http.body.size > 0 {
        request["postData"] = body(&http.body, &http.headers);
    }
    let mut content = body(&http.reply, &http.reply_headers);
    content["size"] = http.reply.size.into();
    let mut exchange = json!({
        "time": 0,
        "request": null,
        "response": {
            "status": http.status, "statusText": "", "httpVersion": escape(&http.version),
            "cookies": [], "headers": headers(&http.reply_headers), "content": null,
            "redirectURL": "", "headersSize": -1, "bodySize": http.reply.size,
        },
        "cache": {},
        "timings": { "send": 0, "wait": 0, "receive": 0 },
    });
    // The macro would copy the bodies.
    (exchange["request"], exchange["response"]["content"]) = (request, content);
    exchange
}

/// Names the host that was dialled, whatever the `Host` header claims.
fn url(Http { peer, tls, target, .. }: &Http) -> String {
    let host = match (&peer.host, peer.address) {
        (Some(name), _) => percent_encode(name.as_bytes(), IN_HOST).to_string(),
        (None, address) if address.is_ipv6() => format!("[{}]", address.ip()),
        (None, address) => address.ip().to_string(),
    };
    let (scheme, usual) = if *tls { ("https", 443) } else { ("http", 80) };
    let port = if peer.address.port() == usual { String::new() } else { format!(":{}", peer.address.port()) };
    let target = target.as_bytes().strip_prefix(b"/").unwrap_or(target.as_bytes());
    format!("{scheme}://{host}{port}/{}", percent_encode(target, IN_TARGET))
}

fn query(target: &[u8]) -> Vec<Value> {
    let query = target.splitn(2, |byte| *byte == b'?').nth(1).unwrap_or_default();
    let field = |pair: &[u8]| {
        let mut halves = pair.splitn(2, |byte| *byte == b'=');
        let mut next = || escape(percent_decode(halves.next().unwrap_or_default()).collect::<Vec<_>>());
        json!({ "name": next(), "value": next() })
    };
    query.split(|byte| *byte == b'&').filter(|pair| !pair.is_empty()).map(field).collect()
}

fn headers(all: &Headers) -> Vec<Value> {
    all.iter().map(|(name, value)| json!({ "name": name.to_string(), "value": value.to_string() })).collect()
}

fn header<'h>(all: &'h Headers, wanted: &str) -> Option<&'h Untrusted> {
    all.iter()
        .find(|(name, _)| name.as_bytes().eq_ignore_ascii_case(wanted.as_bytes()))
        .map(|(_, value)| value)
}

/// `text` is for reading. Where it is not the very bytes, `_base64` has them.
fn body(payload: &Payload, headers: &Headers) -> Value {
    let exact = payload.kept.as_bytes();
    let (unpacked, undone) =
        if str::from_utf8(exact).is_ok() { Default::default() } else { decoded(payload) };
    let text = lines(if undone.is_empty() { exact } else { &unpacked });
    let kind = header(headers, "content-type").map(Untrusted::to_string).unwrap_or_default();
    let (mut body, is_exact) = (json!({ "mimeType": kind }), text.as_bytes() == exact);
    body["text"] = text.into();
    if !is_exact {
        body["_base64"] = BASE64.encode(exact).into();
    }
    let remarks = [
        (!undone.is_empty()).then(|| format!("Decoded from {}.", undone.join(", "))),
        payload.is_cut().then(|| format!("The first {} were kept.", count(exact.len() as u64, "byte"))),
    ];
    body["comment"] = remarks.into_iter().flatten().collect::<Vec<_>>().join(" ").into();
    body
}

/// Escaped, but for line ends and tabs, without which a body would not parse.
pub(crate) fn lines(bytes: &[u8]) -> String {
    let piece = |piece: &[u8]| {
        let ending =
            ["\r\n", "\n", "\t"].into_iter().find(|end| piece.ends_with(end.as_bytes())).unwrap_or("");
        escape(&piece[..piece.len() - ending.len()]) + ending
    };
    bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\t')).map(piece).collect()
}
