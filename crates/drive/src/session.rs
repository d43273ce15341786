//! The phases of a run, from start-up to shutdown.

use std::time::{Duration, Instant};

use quaranta_record::{Event, Phase, Remark, Sink};
use serde_json::Value;

use crate::catalogue::Catalogue;
use crate::client::Client;
use crate::complaints::last_words;
use crate::handshake::SETTINGS_HINT;
use crate::rounds::Tally;
use crate::{Plan, Stage};

/// On the box's clock: for what the last calls left for later.
const LINGER: Duration = Duration::from_secs(10);
/// The same after the second round, in a run whose clock skips.
const LAST_IDLE: Duration = Duration::from_secs(3600);
const IDLE_LISTING_LIMIT: u32 = 8;

/// Drives the stage's server through `plan`. All that happens, failure included, goes to `sink`.
pub fn drive_mcp(stage: &mut dyn Stage, plan: &Plan, sink: &Sink) {
    let (began, client) = (Instant::now(), Client::new(stage, plan, sink));
    let mut session =
        Session { client, catalogue: Catalogue::default(), tally: Tally::default(), is_lost: false };
    if session.start() {
        session.exercise();
    }
    session.shut_down();
    session.start_again(began);
    session.follow_leftovers();
}

pub(crate) struct Session<'a> {
    pub client: Client<'a>,
    pub catalogue: Catalogue,
    pub tally: Tally,
    /// The server could not be started again.
    pub is_lost: bool,
}

impl Session<'_> {
    /// Starts the server and lists what it has. False if it cannot be driven.
    pub fn start(&mut self) -> bool {
        self.client.sink.enter(Phase::Startup);
        self.client.stage.progress("starting the server");
        loop {
            if let Err(remark) = self.client.connect() {
                self.client.fail_to_start(remark);
                self.is_lost = true;
                return false;
            }
            self.catalogue.refresh(&mut self.client);
            let refusal = self.catalogue.refusal.as_deref().unwrap_or_default();
            let complaint = format!("{}\n{refusal}", self.client.recent_output());
            if !self.catalogue.tools.is_empty() || !self.client.supply(&Value::Null, &complaint) {
                return true;
            }
            self.client.retire();
        }
    }

    /// Restarts the server if it is gone. False if no more calls can be made.
    pub fn is_ready(&mut self) -> bool {
        if self.is_lost || self.client.is_halted() {
            return false;
        }
        if self.client.can_answer() {
            return true;
        }
        // Each of the three lesser listings may kill it once.
        let mut has_started = false;
        for _ in 0..4 {
            has_started = self.start();
            if !has_started || self.client.can_answer() || self.client.is_halted() {
                break;
            }
        }
        self.client.sink.enter(Phase::Call);
        has_started
    }

    fn exercise(&mut self) {
        let has_idle = !self.client.plan.idle.is_zero();
        self.client.sink.enter(Phase::Call);
        if self.catalogue.is_empty() {
            // Some servers add their tools only once they have set themselves up.
            self.linger();
            self.catalogue.refresh(&mut self.client);
        }
        // Only a server with something to drive is worth a restart.
        if !self.catalogue.is_empty() {
            self.is_ready();
        }
        self.round(!has_idle);
        if has_idle && !self.client.is_cut_off() {
            // The last tool may have crashed or stopped it, and a dead server sets no timers.
            if !self.catalogue.is_empty() {
                self.is_ready();
                self.renew_timers();
            }
            self.idle(self.client.plan.idle);
            self.client.sink.enter(Phase::Call);
            if self.is_ready() {
                self.catalogue.refresh(&mut self.client);
            }
            self.round(true);
        }
        self.await_late_work();
        self.report_shortfall();
        if self.is_lost || self.client.is_halted() {
            return;
        }
        if self.tally.is_empty() {
            self.report_nothing_to_drive();
        } else if let Some(why) =
            self.catalogue.withheld_tools(&self.client).filter(|_| self.tally.tool_calls == 0)
        {
            let remark = Remark::new(format!("The server declares tools, but did not list them: {why}"));
            self.client.sink.record(Event::Incomplete(remark.with_hint(SETTINGS_HINT)));
        }
    }

    pub fn await_late_work(&mut self) {
        self.linger();
        if self.has_skipped() && !self.client.is_halted() {
            self.idle(LAST_IDLE);
        }
    }

    pub fn has_skipped(&self) -> bool {
        self.client.sink.clock().skipped() > 2 * LAST_IDLE
    }

    /// A child that was started at shutdown has had no idle time.
    fn follow_leftovers(&mut self) {
        let (may_skip, client) = (self.has_skipped(), &mut self.client);
        if client.is_cut_off() || !client.stage.has_processes() {
            return;
        }
        if may_skip {
            client.grant_time(LAST_IDLE, |client| !client.stage.has_processes());
            client.settle();
        }
        if !client.is_cut_off() && client.stage.has_processes() {
            client.gap("A process that it left behind was still alive when the run ended, and may act later");
        }
    }

    fn report_nothing_to_drive(&self) {
        let stderr =
            self.client.transport().and_then(|transport| last_words(&transport.printed().stderr_tail));
        let said: String =
            self.catalogue.refusal.iter().chain(&stderr).map(|words| format!("; {words}")).collect();
        let reason = format!("The server listed no tools and nothing else to drive{said}");
        self.client.sink.record(Event::Incomplete(Remark::new(reason).with_hint(SETTINGS_HINT)));
    }

    fn linger(&mut self) {
        let until = self.client.sink.clock().elapsed() + LINGER;
        self.client.pass_time(until, self.client.last_request, |_| false);
    }

    fn idle(&mut self, time: Duration) {
        let client = &mut self.client;
        let was_running = client.is_running();
        client.sink.enter(Phase::Idle);
        client.stage.progress("idle");
        let began = client.sink.clock().elapsed();
        let (until, mut ended_at) = (began.saturating_add(time), None);
        // A change may be undone before idle ends, so each is listed when it is announced.
        for listings in 0.. {
            let has_changed = |client: &mut Client| {
                if ended_at.is_none() && !client.is_running() {
                    ended_at = Some(client.sink.clock().elapsed());
                }
                listings < IDLE_LISTING_LIMIT && client.list_changed && client.can_answer()
            };
            if client.pass_time(until, client.last_request, has_changed) || client.is_halted() {
                break;
            }
            self.catalogue.refresh(client);
        }
        client.settle();
        client.stage.idle_ended();
        if let Some(status) = client.stage.exit_status().filter(|_| was_running && !client.is_halted()) {
            client.note(format!("The server ended while idle ({status})"));
            let minutes = (ended_at.unwrap_or(until) - began).as_secs() / 60;
            client.gap(format!(
                "The server did not outlive its idle time, so its timers were followed for {minutes} minutes"
            ));
        }
    }

    pub fn shut_down(&mut self) {
        let client = &mut self.client;
        if client.stage.ended() {
            return;
        }
        client.sink.enter(Phase::Shutdown);
        client.stage.progress("stopping the server");
        client.retire();
        // For what the server left behind.
        client.grant_grace(|_| false);
        client.settle();
    }
}
