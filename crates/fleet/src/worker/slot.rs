//! One job after another, from its claim to its stored result.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use super::lease::{self, Lease, MOST_ATTEMPTS};
use super::monitor::Level;
use super::{TICK, Worker};
use crate::database::{Database, Fault};
use crate::job::{Message, Outcome, Process};
use crate::payload::{Order, Payload};

const POLL: Duration = Duration::from_millis(500);
/// Past its time limit, for the tracer's last report and the analysis.
const WINDING_UP: Duration = Duration::from_secs(60);

pub(super) struct Slot<'a> {
    pub(super) worker: &'a Worker<'a>,
    pub(super) database: Database,
}

enum Verdict {
    /// With the key under which it may be reused.
    Store(Outcome, Option<String>),
    Reused,
    TryLater(Outcome),
    HandBack,
    Lost,
}

impl From<Outcome> for Verdict {
    fn from(outcome: Outcome) -> Self {
        Self::Store(outcome, None)
    }
}

impl Slot<'_> {
    pub(super) fn run(mut self) {
        let Worker { monitor, settings, options, .. } = self.worker;
        while !self.worker.is_stopping() {
            match self.call(|database| Lease::claim(database, &monitor.worker, settings.lease_seconds)) {
                Ok(Some(lease)) => self.serve(&lease),
                Ok(None) if options.drain && self.call(lease::is_drained).is_ok_and(|is| is) => return,
                _ => sleep(POLL),
            }
        }
    }

    fn call<T>(&mut self, action: impl FnOnce(&mut Database) -> Result<T, Fault>) -> Result<T, Fault> {
        let answer = action(&mut self.database);
        self.worker.monitor.database_said(answer.as_ref().err());
        answer
    }

    /// Rides out an outage, for as long as the worker may stay.
    fn insist(&mut self, action: impl Fn(&mut Database) -> Result<bool, Fault>) -> Result<bool, Fault> {
        let mut has_failed = false;
        loop {
            match self.call(&action) {
                Err(fault) if fault.is_about_values() || (has_failed && self.worker.must_let_go()) => {
                    return Err(fault);
                }
                Err(_) => has_failed = true,
                answer => return answer,
            }
            sleep(POLL);
        }
    }

    fn serve(&mut self, lease: &Lease) {
        let (monitor, began) = (&self.worker.monitor, Instant::now());
        monitor.job_began(json!({"job": lease.job, "attempt": lease.attempt}));
        let mut facts = json!({"job": lease.job, "attempt": lease.attempt});
        let (ending, is_taken) = match self.decide(lease) {
            Verdict::Store(mut outcome, key) => {
                let mut is_taken = self.insist(|database| lease.finish(database, &outcome, key.as_deref()));
                if let Some(fault) = is_taken.as_ref().err().filter(|fault| fault.is_about_values()) {
                    let cause = fault.message.escape_default();
                    outcome = Outcome::unavailable(format!("the database refused the result: {cause:.300}"));
                    is_taken = self.insist(|database| lease.finish(database, &outcome, None));
                }
                facts["findings"] = json!(outcome.result["findings"].as_array().map(Vec::len));
                (facts["error"], facts["notes"]) = (json!(outcome.error), json!(outcome.notes));
                (outcome.status.name(), is_taken)
            }
            Verdict::TryLater(outcome) => {
                facts["error"] = outcome.error.into();
                let wait = self.worker.settings.lease_seconds.min(10) * lease.attempt.max(1).unsigned_abs();
                ("retried", self.insist(|database| lease.hand_back(database, wait)))
            }
            Verdict::HandBack => ("handed_back", self.insist(|database| lease.hand_back(database, 0))),
            Verdict::Reused => ("reused", Ok(true)),
            Verdict::Lost => ("lost", Ok(false)),
        };
        monitor.job_ended(if is_taken.is_ok_and(|is| is) { ending } else { "lost" }, began.elapsed(), facts);
    }

    fn decide(&mut self, lease: &Lease) -> Verdict {
        if lease.is_spent {
            let reason =
                format!("it was given up after {MOST_ATTEMPTS} attempts, as its worker died or fell silent");
            return Outcome::unavailable(reason).into();
        }
        let least = self.worker.settings.min_severity;
        let order = match lease.payload.as_deref().map_or(Err("it is past 64 KiB".into()), Payload::parse) {
            Err(cause) => return Outcome::unavailable(format!("bad payload: {cause}")).into(),
            Ok(Payload { static_severity: Some(severity), .. }) if severity < least => {
                return Outcome::skipped(&format!(
                    "skipped: its static severity, {severity}, is below {least}"
                ))
                .into();
            }
            Ok(payload) => payload.order,
        };
        let mut renewed = Instant::now();
        let verdict =
            self.supervise(lease, order, &mut renewed).unwrap_or_else(|it| Outcome::doubtful(it).into());
        let worker = self.worker;
        match verdict {
            // A broken host must not use up the queue.
            Verdict::Store(Outcome { doubts_host: true, .. }, _)
                if !worker.probe(&mut || self.keep(lease, &mut renewed) && !worker.must_let_go()) =>
            {
                Verdict::HandBack
            }
            Verdict::TryLater(outcome) if lease.attempt >= MOST_ATTEMPTS => outcome.into(),
            verdict => verdict,
        }
    }

    /// The error says how the job's process failed.
    fn supervise(&mut self, lease: &Lease, order: Order, renewed: &mut Instant) -> Result<Verdict, String> {
        let (worker, mode) = (self.worker, order.mode);
        let started = Process::start(&worker.task(Some(order)));
        let mut process = started.map_err(|error| format!("cannot start the job's process: {error}"))?;
        worker.monitor.log(Level::Info, "job_started", json!({"job": lease.job, "pid": process.id()}));
        let mut deadline = Instant::now() + Duration::from_secs(worker.settings.fetch_seconds);
        let mut overdue = "fetching it took longer than SANDBOX_FETCH_SECONDS";
        loop {
            match process.listen(TICK)? {
                Some(Message::Verified(digest)) => {
                    let (key, asked) = (worker.reuse_key(&digest, mode), Instant::now());
                    if self.insist(|database| lease.reuse(database, &key)).is_ok_and(|is| is) {
                        return Ok(Verdict::Reused);
                    }
                    deadline += asked.elapsed();
                    process.proceed();
                }
                Some(Message::Fetched) => {
                    deadline = Instant::now()
                        + Duration::from_secs(worker.settings.run.timeout_seconds)
                        + WINDING_UP;
                    overdue = "it did not end after SANDBOX_TIMEOUT_SECONDS, and was killed";
                }
                Some(Message::TryLater(outcome)) => return Ok(Verdict::TryLater(outcome)),
                Some(Message::Ended(outcome)) => {
                    let key = outcome.digest.as_ref().map(|digest| worker.reuse_key(digest, mode));
                    return Ok(Verdict::Store(outcome, key));
                }
                None if worker.must_let_go() => return Ok(Verdict::HandBack),
                None if Instant::now() > deadline => return Ok(Outcome::unavailable(overdue).into()),
                None if !self.keep(lease, renewed) => return Ok(Verdict::Lost),
                None => {}
            }
        }
    }

    /// Renews the lease when that is due. While the database is away, the job goes on.
    fn keep(&mut self, lease: &Lease, renewed: &mut Instant) -> bool {
        if renewed.elapsed() < Duration::from_secs(self.worker.settings.lease_seconds) / 4 {
            return true;
        }
        *renewed = Instant::now();
        self.call(|database| lease.renew(database)).unwrap_or(true)
    }
}
