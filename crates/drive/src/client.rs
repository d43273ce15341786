//! JSON-RPC with one server at a time: requests, waits, and the server's own requests.

use std::io;
use std::time::{Duration, Instant};

use quaranta_record::{Event, Limit, LimitHit, Remark, Sink, Stop, StopStep, json_weight};
use serde_json::{Value, json};

use crate::arguments::Writer;
use crate::handshake::NOT_A_SERVER;
use crate::link::Link;
use crate::transport::{Message, stray_message};
use crate::{Plan, Progress, Signal, Stage, Volume, answers};

/// A program that prints this much before its first message is not going to send one.
const BANNER_LIMIT: u64 = 4 << 20;
/// An answer repeats the id, and may wait long to be sent.
const ID_LIMIT: u64 = 4 << 10;
const SLICE: Duration = Duration::from_millis(20);
/// On the box's clock, for each step of stopping.
const GRACE: Duration = Duration::from_secs(5);
/// Real time for a killed process to go.
const DEATH_WAIT: Duration = Duration::from_secs(2);

/// Why a request got no reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Silence {
    TimedOut,
    Exited,
    /// The run is over: a limit was hit, or its time is up.
    Halted,
}

/// The time that one exchange has taken, over all its requests.
pub(crate) struct Wait {
    started: Instant,
    stopped: Option<Instant>,
    /// Real time for which the whole box slept.
    pub slept: Duration,
    slept_at_last_news: Duration,
}

impl Wait {
    pub fn new() -> Self {
        Self {
            started: Instant::now(),
            stopped: None,
            slept: Duration::ZERO,
            slept_at_last_news: Duration::ZERO,
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.stopped.unwrap_or_else(Instant::now) - self.started
    }

    pub fn stop(&mut self) {
        self.stopped = Some(Instant::now());
    }
}

pub(crate) struct Client<'a> {
    pub stage: &'a mut dyn Stage,
    pub plan: &'a Plan,
    pub sink: &'a Sink,
    pub writer: Writer<'a>,
    /// What each request carries in the stateless revision.
    pub meta: Option<Value>,
    /// Those of the server's that matter here, once it has shaken hands.
    pub capabilities: Option<Vec<&'static str>>,
    /// Roots, sampling and elicitation are declared. They are answered either way.
    pub offers_features: bool,
    /// The stateless revision comes first: by the plan, or since the features did not help and it has
    /// its own way to ask.
    pub prefers_stateless: bool,
    pub list_changed: bool,
    pub planted: usize,
    /// How often the server has been started.
    pub launches: u32,
    /// The run has done all that its status depends on, so a failed start or a lack of time is a gap.
    pub is_at_second_start: bool,
    /// The bytes of earlier pages, which count as the start of the next message.
    pub held: usize,
    /// No request is made or awaited after this, which leaves time to stop the server.
    pub last_request: Instant,
    transport: Option<Link>,
    began: Instant,
    last_id: u64,
    has_news: bool,
    received: Volume,
}

impl<'a> Client<'a> {
    pub fn new(stage: &'a mut dyn Stage, plan: &'a Plan, sink: &'a Sink) -> Self {
        let reserve = (plan.deadline.saturating_duration_since(Instant::now()) / 10).min(DEATH_WAIT * 2);
        Self {
            stage,
            plan,
            sink,
            writer: Writer::new(plan.seed, &plan.fixtures, sink),
            meta: None,
            capabilities: None,
            offers_features: false,
            prefers_stateless: plan.prefers_stateless,
            list_changed: false,
            planted: 0,
            launches: 0,
            is_at_second_start: false,
            held: 0,
            last_request: plan.deadline - reserve,
            transport: None,
            began: Instant::now(),
            last_id: 0,
            has_news: false,
            received: Volume::default(),
        }
    }

    /// Starts a server, in place of any that still runs.
    pub fn launch(&mut self) -> io::Result<()> {
        self.kill();
        self.launches += 1;
        (self.transport, self.meta, self.capabilities) = (None, None, None);
        self.transport = Some(Link::start(self.stage, self.sink)?);
        Ok(())
    }

    pub fn transport(&self) -> Option<&Link> {
        self.transport.as_ref()
    }

    pub fn is_running(&mut self) -> bool {
        self.transport.is_some() && self.stage.exit_status().is_none()
    }

    pub fn can_answer(&mut self) -> bool {
        self.is_running() && self.transport().is_some_and(|transport| !transport.is_closed())
    }

    /// A limit has ended the run.
    pub fn is_cut_off(&mut self) -> bool {
        self.received.is_too_much() || self.stage.ended()
    }

    pub fn is_halted(&mut self) -> bool {
        self.is_cut_off() || Instant::now() >= self.last_request
    }

    pub fn gap(&self, text: impl Into<String>) {
        self.sink.record(Event::Gap(Remark::new(text.into())));
    }

    pub fn note(&self, text: impl Into<String>) {
        self.sink.record(Event::Note(Remark::new(text.into())));
    }

    pub fn fail_to_start(&self, remark: Remark) {
        if !self.is_at_second_start {
            return self.sink.record(Event::Incomplete(remark));
        }
        let text = remark.text.lossy();
        let why = text.strip_prefix(NOT_A_SERVER).unwrap_or(&text);
        self.gap(format!("A later start failed, so code that waits for one may not have run: {why}"));
    }

    /// Says that rules will not see all of what the server told of itself.
    pub fn note_cut(&self, message: &mut Message, what: &str) {
        if message.is_cut {
            self.keep(&mut message.raw);
            let remark = Remark::new(format!("{what} was too large or too deeply nested to read in full"));
            self.sink
                .record(Event::Incomplete(remark.with_hint("bulk can be meant to hide what follows it")));
        }
    }

    /// Records a message that no other event holds, once. It takes the bytes, which can be megabytes.
    pub fn keep(&self, raw: &mut Vec<u8>) {
        if !raw.is_empty() {
            self.sink.record(stray_message(std::mem::take(raw)));
        }
    }

    fn send(&mut self, message: Value) {
        if let Some(transport) = &mut self.transport {
            transport.send(self.stage, message);
        }
    }

    pub fn notify(&mut self, method: &str) {
        self.send(json!({"jsonrpc": "2.0", "method": method}));
    }

    /// Sends a request, and returns its id.
    pub fn ask(&mut self, method: &str, mut params: Value) -> u64 {
        for (key, value) in self.meta.iter().filter_map(Value::as_object).flatten() {
            params["_meta"][key] = value.clone();
        }
        self.last_id += 1;
        self.send(json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    pub fn request(&mut self, method: &str, params: Value, wait: &mut Wait) -> Result<Message, Silence> {
        let id = self.ask(method, params);
        self.await_reply(&[id], wait, self.plan.patience)
    }

    /// The first reply to one of `ids`, unless the box sleeps for `patience` without news.
    pub fn await_reply(
        &mut self,
        ids: &[u64],
        wait: &mut Wait,
        patience: Duration,
    ) -> Result<Message, Silence> {
        let mut sampled = Instant::now();
        let mut requests = self.stage.upstream_requests();
        loop {
            let held_up = self.take_turn();
            (wait.started, sampled) = (wait.started + held_up, sampled + held_up);
            let could_answer = self.can_answer();
            let before = self.received;
            if let Some(reply) = self.exchange(if could_answer { SLICE } else { Duration::ZERO }, ids) {
                return Ok(reply);
            }
            if self.is_halted() {
                if !self.is_cut_off() && !self.is_at_second_start {
                    let value = format!("{:.0} s", (self.plan.deadline - self.began).as_secs_f64());
                    self.sink.record(Event::Limit(LimitHit { limit: Limit::Time, value }));
                }
                return Err(Silence::Halted);
            }
            if !could_answer && self.received == before {
                return Err(Silence::Exited);
            }
            if sampled.elapsed() >= SLICE {
                if self.stage.is_waiting() {
                    wait.slept += sampled.elapsed();
                }
                sampled = Instant::now();
                // A call that still talks to its API is not hung. Before the handshake it proves nothing.
                let earlier = std::mem::replace(&mut requests, self.stage.upstream_requests());
                self.has_news |= requests > earlier && self.capabilities.is_some();
            }
            if std::mem::take(&mut self.has_news) {
                wait.slept_at_last_news = wait.slept;
            }
            let only_babbles = self.capabilities.is_none()
                && self.transport().is_some_and(|transport| transport.printed().stray_bytes > BANNER_LIMIT);
            if wait.slept - wait.slept_at_last_news >= patience || self.is_overdue(wait) || only_babbles {
                return Err(Silence::TimedOut);
            }
        }
    }

    pub fn is_overdue(&self, wait: &Wait) -> bool {
        let busy_factor = if self.capabilities.is_none() { 8 } else { 4 };
        wait.elapsed() >= self.plan.patience.saturating_mul(busy_factor)
    }

    /// Gives the time that it waited, which is not the server's. `pause` takes no turn, since the wait
    /// could use up all of its time.
    fn take_turn(&mut self) -> Duration {
        let began = Instant::now();
        self.transport
            .iter_mut()
            .for_each(|transport| transport.take_turn(self.stage, self.held, self.last_request));
        began.elapsed()
    }

    /// Handles what has arrived, and returns the reply to one of `ids` if it is among that.
    fn exchange(&mut self, wait: Duration, ids: &[u64]) -> Option<Message> {
        let transport = self.transport.as_mut()?;
        let before = transport.printed().bytes;
        let messages = transport.receive(self.stage, wait);
        self.received.add(transport.printed().bytes - before, self.sink);

        let mut reply = None;
        for message in messages {
            // Only a message without a method is a reply, so the server may reuse our ids.
            let is_awaited =
                message.value["method"].is_null() && id_of(&message).is_some_and(|id| ids.contains(&id));
            if is_awaited && reply.is_none() {
                reply = Some(message);
            } else {
                if message.value["result"]["tools"].is_array() {
                    self.gap("A list of tools that answered no waiting request was not checked");
                }
                self.sink.record(stray_message(message.raw));
                self.react(&message.value);
            }
        }
        reply
    }

    fn react(&mut self, message: &Value) {
        match (message["method"].as_str().unwrap_or_default(), message.get("id")) {
            // A program that echoes its input must not be made to look as if it had replied.
            ("" | "initialize" | "server/discover", _) => {}
            (_, Some(id)) if json_weight(id) > ID_LIMIT || self.is_cut_off() => {}
            (method, Some(id)) => {
                let answer = answers::answer(method, &message["params"], &mut self.writer);
                self.send(match answer {
                    Some(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
                    None => json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "Method not found"}}),
                });
            }
            ("notifications/progress" | "notifications/tasks/status", None) => self.has_news = true,
            (method, None) => self.list_changed |= method.ends_with("/list_changed"),
        }
    }

    /// Handles all that the server has printed so far, or a few megabytes of a flood.
    fn drain(&mut self) {
        for _ in 0..16 {
            self.take_turn();
            let before = self.received;
            self.exchange(Duration::ZERO, &[]);
            if self.received == before {
                break;
            }
        }
    }

    /// Lets a message that is on its way arrive, so that the clock cannot skip past it.
    fn finish_sending(&mut self) {
        self.pause(DEATH_WAIT, |client| !client.transport().is_some_and(Link::is_sending));
    }

    pub fn settle(&mut self) {
        self.take_turn();
        self.finish_sending();
        self.stage.settle();
        self.drain();
    }

    /// Attends to the server for some real time, or until `is_done`.
    pub fn pause(&mut self, time: Duration, mut is_done: impl FnMut(&mut Self) -> bool) {
        let end = (Instant::now() + time).min(self.plan.deadline);
        while !is_done(self) && !self.stage.ended() && Instant::now() < end {
            self.exchange(SLICE / 4, &[]);
        }
    }

    /// Attends to the server until the box's clock shows `until`. False if `is_done`, a limit or
    /// the real time `end` came first.
    pub fn pass_time(
        &mut self,
        until: Duration,
        end: Instant,
        mut is_done: impl FnMut(&mut Self) -> bool,
    ) -> bool {
        while !self.is_cut_off() && Instant::now() < end && !is_done(self) {
            self.finish_sending();
            let progress = self.stage.pass_time(until);
            self.drain();
            if progress == Progress::Reached {
                return true;
            }
        }
        false
    }

    pub fn stop(&mut self, step: StopStep) {
        self.sink.record(Event::Stop(Stop { step }));
        match step {
            StopStep::CloseInput => {
                self.transport.iter_mut().for_each(|transport| transport.close(self.stage))
            }
            StopStep::Term => self.stage.signal(Signal::Term),
            StopStep::Kill => self.stage.signal(Signal::Kill),
        }
    }

    /// Gives a server that has closed its output the moment that it needs to exit.
    pub fn await_exit(&mut self) {
        self.pause(DEATH_WAIT, |client| !client.is_running());
        self.drain();
    }

    /// Ends a server as a client would, so that it can clean up.
    pub fn retire(&mut self) {
        for step in [StopStep::CloseInput, StopStep::Term] {
            if self.is_running() && !self.is_cut_off() {
                self.stop(step);
                // An exit handler's request must be out before the clock moves.
                self.settle();
                self.grant_grace(|client| !client.is_running());
            }
        }
        self.kill();
    }

    pub fn grant_grace(&mut self, is_done: impl FnMut(&mut Self) -> bool) {
        self.grant_time(GRACE, is_done);
    }

    /// Takes at most a third of the real time that is left, so that each later step gets some.
    pub fn grant_time(&mut self, time: Duration, is_done: impl FnMut(&mut Self) -> bool) {
        let now = Instant::now();
        let end = now + self.plan.deadline.saturating_duration_since(now) / 3;
        self.pass_time(self.sink.clock().elapsed() + time, end, is_done);
    }

    pub fn kill(&mut self) {
        if self.is_running() {
            self.stop(StopStep::Kill);
            self.await_exit();
        }
    }
}

pub(crate) fn id_of(message: &Message) -> Option<u64> {
    let id = &message.value["id"];
    // As a client in JavaScript reads it.
    let number = id.as_f64().or_else(|| id.as_str()?.trim().parse().ok())?;
    (number >= 0.0 && number.fract() == 0.0).then_some(number as u64)
}
