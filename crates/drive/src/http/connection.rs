//! The messages to and from one endpoint.
//!
//! A session often expires while the clock skips. It is then opened again here, so that the server
//! keeps running, with all that it has gathered.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use rustix::event::PollFd;
use serde_json::{Value, json};

use super::events::Events;
use super::exchange::Exchange;
use super::headers::Headers;
use super::routes::{Route, Style, resolve};
use super::{Arrivals, Outcome};
use crate::Stage;
use crate::transport::{MESSAGE_LIMIT, Message, into_messages};
use crate::turn::LARGE;

/// The id of a repeated opening. The client's own begin at 1.
const RENEWAL: u64 = 0;
const MOST_FLIGHTS: usize = 64;
/// How long later messages wait for the server to take a notification, and to accept a stream.
const NOTIFICATION_WAIT: Duration = Duration::from_secs(2);
const STREAM_WAIT: Duration = Duration::from_millis(300);
const RESUME_WAIT: Duration = Duration::from_millis(100);

struct Flight {
    exchange: Exchange,
    events: Events,
    /// Null for the standing stream.
    message: Value,
    /// Until then, or until its status arrives, nothing else is sent.
    holds_until: Instant,
}

impl Flight {
    fn holds(&self) -> bool {
        self.exchange.head.is_none() && Instant::now() < self.holds_until
    }

    fn unfinished(&self) -> usize {
        self.exchange.body.len() + self.events.partial.data.len()
    }

    fn remains(self) -> [Vec<u8>; 2] {
        [self.events.partial.data, self.exchange.body]
    }
}

pub(crate) struct Connection {
    pub(super) route: Route,
    pub(super) outcome: Option<Outcome>,
    is_found: bool,
    headers: Headers,
    /// Unknown while the older transport has no stream.
    post_path: Option<String>,
    queue: VecDeque<Value>,
    flights: Vec<Flight>,
    /// What had arrived of responses that were given up, until it is recorded.
    abandoned: Vec<Vec<u8>>,
    /// The `initialize` request, once the server has been told that it is done.
    opening: Value,
    is_open: bool,
    /// The request whose reply is due.
    awaited: Option<Value>,
    /// Its stream broke after this event, and is taken up again at this time.
    resumption: Option<(String, Instant)>,
    renewed_for: Value,
    wants_stream: bool,
    refuses_stream: bool,
    pub is_closed: bool,
}

impl Connection {
    pub(super) fn new(route: Route, key: Option<String>) -> Self {
        let mut headers = Headers::default();
        headers.key = key;
        Self {
            post_path: (route.style == Style::Streamable).then(|| route.path.clone()),
            route,
            outcome: None,
            is_found: false,
            headers,
            queue: VecDeque::new(),
            flights: Vec::new(),
            abandoned: Vec::new(),
            opening: Value::Null,
            is_open: false,
            awaited: None,
            resumption: None,
            renewed_for: Value::Null,
            wants_stream: false,
            refuses_stream: false,
            is_closed: false,
        }
    }

    pub(super) fn key(&self) -> Option<String> {
        self.headers.key.clone()
    }

    pub fn describe(&self) -> String {
        let style =
            if self.route.style == Style::Sse { "the older SSE transport" } else { "streamable HTTP" };
        format!("{style}, at {}", self.route.path)
    }

    pub fn interests(&self) -> Vec<PollFd<'_>> {
        self.flights.iter().map(|flight| flight.exchange.interest()).collect()
    }

    /// Something that the client has sent has yet to reach the server.
    pub fn is_sending(&self) -> bool {
        !self.is_closed && self.flights.iter().any(Flight::holds)
    }

    pub fn send(&mut self, stage: &mut dyn Stage, message: Value) {
        if message["method"].is_null() {
            // An answer never waits: what holds the queue may be waiting for it.
            return self.post(stage, message);
        }
        if message["method"] == "initialize" {
            self.opening = message.clone();
        }
        if self.post_path.is_none() && self.is_open {
            self.renew();
        }
        self.wants_stream = true;
        self.queue.push_back(message);
        self.pump(stage);
    }

    pub fn close(&mut self, stage: &mut dyn Stage) {
        self.abandon_all();
        if self.headers.session.is_some() {
            self.start(
                stage,
                self.headers.delete(self.route.address, &self.route.path),
                json!({}),
                STREAM_WAIT,
            );
        }
        self.is_closed = true;
    }

    fn abandon_all(&mut self) {
        self.abandoned.extend(self.flights.drain(..).flat_map(Flight::remains));
    }

    /// Gives up every response, and hands over what has arrived of them.
    pub fn remains(&mut self) -> Vec<Vec<u8>> {
        self.abandon_all();
        std::mem::take(&mut self.abandoned)
    }

    /// The bytes that have arrived of all messages that are under way.
    pub fn unfinished(&self) -> usize {
        self.flights.iter().map(Flight::unfinished).sum()
    }

    pub fn receive(&mut self, stage: &mut dyn Stage, arrivals: &mut Arrivals) {
        // Responses that never end share the room of one.
        while self.unfinished() > MESSAGE_LIMIT + LARGE
            && let Some(at) = self.least_needed()
        {
            let flight = self.flights.remove(at);
            self.land(flight, arrivals);
        }
        for mut flight in std::mem::take(&mut self.flights) {
            arrivals.bytes += flight.exchange.advance();
            self.read(&mut flight, arrivals);
            if flight.exchange.has_ended {
                self.land(flight, arrivals);
            } else {
                self.flights.push(flight);
            }
        }
        self.pump(stage);
        arrivals.stray.append(&mut self.abandoned);
    }

    /// The largest response that nothing waits for, or else the largest of all.
    fn least_needed(&self) -> Option<usize> {
        let is_spare =
            |flight: &Flight| !flight.message.is_null() && self.awaited.as_ref() != Some(&flight.message);
        let holding = self.flights.iter().enumerate().filter(|(_, flight)| flight.unfinished() > 0);
        holding.max_by_key(|(_, flight)| (is_spare(flight), flight.unfinished())).map(|(at, _)| at)
    }

    fn pump(&mut self, stage: &mut dyn Stage) {
        if let Some((last_event, _)) = self.resumption.take_if(|(_, at)| *at <= Instant::now()) {
            let request = self.headers.get(self.route.address, &self.route.path, Some(last_event));
            self.start(stage, request, self.awaited.clone().unwrap_or_default(), Duration::ZERO);
        }
        while !self.is_closed
            && !self.is_sending()
            && self.awaited.as_ref().is_none_or(|it| it["id"] != RENEWAL)
        {
            let may_listen = match self.route.style {
                Style::Streamable => self.is_open && !self.refuses_stream,
                Style::Sse => !self.queue.is_empty(),
            };
            let is_listening = self.flights.iter().any(|flight| flight.message.is_null());
            if may_listen && std::mem::take(&mut self.wants_stream) && !is_listening {
                let request = self.headers.get(self.route.address, &self.route.path, None);
                self.start(stage, request, Value::Null, STREAM_WAIT);
            } else if let Some(message) = self.queue.pop_front_if(|_| self.post_path.is_some()) {
                self.post(stage, message);
            } else {
                break;
            }
        }
    }

    fn post(&mut self, stage: &mut dyn Stage, message: Value) {
        let Some(path) = &self.post_path else { return };
        let request = self.headers.post(self.route.address, path, &message);
        let is_notification = message.get("id").is_none();
        self.is_open |= message["method"] == "notifications/initialized";
        if !is_notification && message["method"].as_str().is_some_and(|it| it != "subscriptions/listen") {
            self.awaited = Some(message.clone());
        }
        self.start(stage, request, message, if is_notification { NOTIFICATION_WAIT } else { Duration::ZERO });
    }

    fn start(&mut self, stage: &mut dyn Stage, request: Vec<u8>, message: Value, hold: Duration) {
        if self.flights.len() >= MOST_FLIGHTS {
            // The oldest response that the server never finished.
            let oldest = self.flights.iter().position(|it| !it.message.is_null());
            self.abandoned.extend(oldest.into_iter().flat_map(|at| self.flights.remove(at).remains()));
        }
        match Exchange::start(stage, self.route.address, request) {
            Ok(exchange) => {
                let holds_until = Instant::now() + hold;
                self.flights.push(Flight { exchange, events: Events::default(), message, holds_until });
            }
            Err(_) => (self.outcome, self.is_closed) = (Some(Outcome::NotListening), true),
        }
    }

    fn read(&mut self, flight: &mut Flight, arrivals: &mut Arrivals) {
        let Exchange { head: Some(head), body, .. } = &mut flight.exchange else { return };
        if let Some(session) =
            head.field("mcp-session-id").filter(|_| flight.message["method"] == "initialize")
        {
            self.headers.session = (head.status == 200).then(|| session.into());
        }
        if !head.is_event_stream() {
            return;
        }
        for event in flight.events.read(body) {
            match into_messages(event.data) {
                Ok(messages) => self.deliver(messages, arrivals),
                Err(data) if event.name == "endpoint" && self.route.style == Style::Sse => {
                    self.post_path = resolve(&self.route.path, &String::from_utf8_lossy(&data));
                }
                // The older transport's stream may also open on a POST, and then ignores the message.
                Err(_) if event.name == "endpoint" && !self.is_found => self.outcome = Some(Outcome::Other),
                Err(data) => arrivals.stray.push(data),
            }
        }
    }

    fn deliver(&mut self, messages: Vec<Message>, arrivals: &mut Arrivals) {
        if !std::mem::replace(&mut self.is_found, true) {
            self.outcome = Some(Outcome::Found);
        }
        for message in messages {
            let is_reply = message.value["method"].is_null();
            let request = self.awaited.take_if(|request| is_reply && request["id"] == message.value["id"]);
            if request.is_some_and(|it| it["method"] == "initialize" || it["method"] == "tools/list") {
                self.headers.learn(&message.value["result"]);
            }
            arrivals.messages.push(message);
        }
    }

    /// Deals with a response that has ended.
    fn land(&mut self, Flight { exchange, mut events, message, .. }: Flight, arrivals: &mut Arrivals) {
        let Exchange { head, body, .. } = exchange;
        arrivals.stray.push(std::mem::take(&mut events.partial.data));
        let status = head.as_ref().map_or(0, |head| head.status);
        let is_awaited = self.awaited.as_ref() == Some(&message);
        let is_lost_session = (status == 404 || status == 400 && mentions_session(&body))
            && (self.headers.session.is_some() || self.route.style == Style::Sse);
        arrivals.was_throttled |= is_awaited && status == 429;
        if !self.is_found && status == 503 && !String::from_utf8_lossy(&body).contains("\"jsonrpc\"") {
            self.outcome = Some(Outcome::NotReady);
            return arrivals.stray.push(body);
        }
        if !self.is_found && matches!(status, 301..=308 | 401 | 403..=405) {
            let location = head.as_ref().and_then(|head| head.field("location"));
            let locked = matches!(status, 401 | 403).then_some(Outcome::Locked(status));
            self.outcome = locked.or(location.map(|it| Outcome::Moved(it.into()))).or(Some(Outcome::Other));
            return arrivals.stray.push(body);
        }
        if is_awaited && is_lost_session && self.is_open && self.renewed_for != message["id"] {
            self.renewed_for = message["id"].clone();
            self.queue.push_front(message);
            self.renew();
            return arrivals.stray.push(body);
        }
        match if message.is_null() { Err(body) } else { into_messages(body) } {
            Ok(mut messages) => {
                // A request that was refused unread is answered without its id.
                for refusal in messages.iter_mut().filter(|_| is_awaited && status >= 400) {
                    refusal.value["id"] = message["id"].clone();
                }
                self.deliver(messages, arrivals);
            }
            Err(body) if is_awaited && self.is_found && status >= 300 => {
                let text = format!("HTTP status {status}: {}", String::from_utf8_lossy(&body));
                let value = json!({"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32603, "message": text}});
                self.deliver(vec![Message::of(value)], arrivals);
            }
            Err(_) if matches!(status, 202 | 204) => {}
            Err(body) => arrivals.stray.push(body),
        }

        let is_sse = self.route.style == Style::Sse;
        if message.is_null() {
            self.refuses_stream = matches!(status, 404..=406 | 501);
            self.post_path.take_if(|_| is_sse);
        }
        let was_accepted = if is_sse { (200..300).contains(&status) } else { status == 202 && self.is_found };
        let is_unanswered = match message.is_null() {
            true => is_sse && (self.awaited.is_some() || !self.queue.is_empty()),
            false => self.awaited.as_ref() == Some(&message) && !was_accepted,
        };
        match events.last_id.filter(|_| !is_sse && self.is_found) {
            Some(id) if is_unanswered => self.resumption = Some((id, Instant::now() + RESUME_WAIT)),
            None if is_unanswered => (self.outcome, self.is_closed) = (Some(Outcome::Other), true),
            _ => {}
        }
    }

    /// Puts a new handshake before all that is waiting.
    fn renew(&mut self) {
        (self.headers.session, self.awaited, self.is_open, self.wants_stream) = (None, None, false, true);
        self.refuses_stream = false;
        self.abandon_all();
        self.post_path.take_if(|_| self.route.style == Style::Sse);
        self.opening["id"] = RENEWAL.into();
        self.queue.push_front(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        self.queue.push_front(self.opening.clone());
    }
}

fn mentions_session(body: &[u8]) -> bool {
    let text = String::from_utf8_lossy(body).to_lowercase();
    ["session", "not initialized", "no transport"].iter().any(|words| text.contains(words))
}
