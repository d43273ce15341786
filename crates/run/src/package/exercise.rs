//! Constructs a package's classes, and calls its functions and methods.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use quaranta_analysis::words::{count, list};
use quaranta_drive::{Export, PlainArguments};
use quaranta_record::{Call, CallTarget, Event, Outcome, Payload, Phase, Reply, RequestedHost};
use serde_json::{Value, json};

use super::Visit;
use super::programs::Programs;
use super::worker::{Failure, Worker};
use crate::steps::Allowance;

const MOST_EXPORTS: u64 = 400;
const MOST_PARTS: usize = 60;
const MOST_RESTARTS: usize = 30;
/// Each holds memory and threads, which count against the box's limits.
pub(super) const MOST_RESTING: usize = 4;
const ATTEMPTS: usize = 2;
const LISTING: Allowance = Allowance { on_clock: Duration::from_secs(120), real: Duration::from_secs(60) };

/// The calls of one package's exports, over as many interpreters as they use up.
#[derive(Default)]
struct Calls {
    worker: Option<Worker>,
    restarts: usize,
    /// What succeeded or still sleeps in the current interpreter, and may have set a timer there.
    held: Vec<(Value, Call)>,
    /// The same for interpreters that died or got stuck. These calls are made again, for their timers and results.
    lost: Vec<(Value, Call)>,
    /// The call that made an instance of each class.
    constructors: HashMap<String, (Value, Call)>,
    /// The classes of which the current interpreter has an instance.
    constructed: HashSet<String>,
    unfinished: Vec<String>,
    /// Counts of exports.
    total: u64,
    called: u64,
    succeeded: u64,
}

impl Calls {
    fn lose_interpreter(&mut self) {
        self.constructed.clear();
        self.lost.append(&mut self.held);
    }
}

impl Visit<'_, '_> {
    /// With the idle period in its midst.
    pub(super) fn exercise(&mut self, worker: Option<Worker>, programs: &Programs) {
        if !self.enter(Phase::Exercise) {
            return;
        }
        let fixtures = &self.cell.world.fixtures;
        let (file, folder) = (fixtures.text_files.first(), fixtures.folders.last());
        let [file, folder] = [file, folder].map(|path| path.cloned().unwrap_or_default());
        let plain = PlainArguments::new(self.options.seed, file, folder);
        for host in plain.hosts() {
            self.cell.sink.record(Event::RequestedHost(RequestedHost { host }));
        }

        let mut calls = Calls { worker, ..Calls::default() };
        if !self.modules.is_empty() {
            self.import_parts(&mut calls);
            self.call_exports(&mut calls, &plain);
            self.keep_an_interpreter(&mut calls);
        }
        let paused = calls.worker.take().map(|worker| worker.rest(self.cell));
        self.run_programs(programs, &plain);
        self.idle();
        calls.worker = paused.map(|resting| resting.wake(self.cell));
        self.call_results(&mut calls, &plain);
        self.resting.extend(calls.worker.take().map(|worker| worker.rest(self.cell)));
        self.report_calls(calls);
    }

    /// The timers that an import sets need a living interpreter, whatever the last call did to it.
    fn keep_an_interpreter(&mut self, calls: &mut Calls) {
        if self.options.idle.is_zero() || self.cell.has_ended() {
            return;
        }
        self.check_worker(calls);
        calls.worker = calls.worker.take().or_else(|| self.worker());
        if calls.worker.is_none() {
            self.fail("it could not be imported again, so no interpreter waited for its timers".into());
        }
    }

    /// Gives up an interpreter that no longer answers.
    fn check_worker(&mut self, calls: &mut Calls) {
        let Some(mut worker) = calls.worker.take() else { return };
        if worker.ask(self.cell, json!({"do": "nothing"}), Allowance::BRIEF).is_ok() {
            calls.worker = Some(worker);
        } else {
            self.resting.push(worker.rest(self.cell));
            calls.lose_interpreter();
        }
    }

    /// A share of the time that is left, so that the later phases get theirs.
    pub(super) fn time_for_a_part(&self) -> Instant {
        let real_idle = if self.options.real_time { self.options.idle } else { Duration::ZERO };
        Instant::now() + self.deadline.saturating_duration_since(Instant::now() + real_idle) / 3
    }

    /// One that fails is no fault of the run: it may be for another platform, or need an extra.
    fn import_parts(&mut self, calls: &mut Calls) {
        let (until, mut left_out) = (self.time_for_a_part(), Vec::new());
        for (index, module) in std::mem::take(&mut self.parts).into_iter().enumerate() {
            let (name, arguments) = (module.as_str().into(), Value::Null);
            let call = Call { target: CallTarget::Export, name, arguments, fits_schema: true };
            let has_room = index < MOST_PARTS && Instant::now() < until && self.has_worker(calls);
            match has_room.then(|| self.call(calls, json!({"do": "load", "module": module}), call)) {
                Some(Outcome::Succeeded) => self.modules.push(module),
                _ => left_out.push(module),
            }
        }
        if !left_out.is_empty() {
            self.gap(format!("Inner modules that were not imported: {}", list(left_out, 4)));
        }
    }

    fn list(&mut self, calls: &mut Calls, what: &str, time: Allowance) -> Option<Result<Value, Failure>> {
        let request = json!({"do": what, "root": self.interpreter.root, "name": self.name});
        calls.worker.as_mut().map(|it| it.ask(self.cell, request, time))
    }

    fn call_listed(&mut self, calls: &mut Calls, listing: &Value, plain: &PlainArguments, until: Instant) {
        let exports = Export::all_in(listing);
        let total = listing["total"].as_u64().unwrap_or_default().max(exports.len() as u64);
        calls.total = calls.total.saturating_add(total);
        for export in &exports {
            if calls.called == MOST_EXPORTS || Instant::now() > until || !self.has_worker(calls) {
                break;
            }
            if !export.is_method() || self.has_instance(calls, export.owner()) {
                calls.called += 1;
                calls.succeeded += u64::from(self.call_export(calls, export, plain));
            }
        }
    }

    fn call_exports(&mut self, calls: &mut Calls, plain: &PlainArguments) {
        calls.worker = calls.worker.take().or_else(|| self.worker());
        let listing = match self.list(calls, "exports", LISTING) {
            Some(Ok(listing)) => listing,
            Some(Err(cause)) => return self.fail(format!("listing its exports failed: {cause}")),
            None => return self.fail("it could not be imported a second time".into()),
        };
        let until = self.time_for_a_part();
        self.call_listed(calls, &listing, plain, until);
        if calls.total == 0 {
            self.gap("It exports nothing that could be called");
        }
        self.repeat_lost(calls, until);
    }

    fn repeat_lost(&mut self, calls: &mut Calls, until: Instant) {
        for (request, call) in std::mem::take(&mut calls.lost) {
            if Instant::now() < until && self.has_worker(calls) {
                self.call(calls, request, call);
            }
        }
    }

    /// This comes after idle, since a result's `close` would cancel the timers that its call set.
    fn call_results(&mut self, calls: &mut Calls, plain: &PlainArguments) {
        if calls.succeeded == 0 || calls.called == MOST_EXPORTS || !self.enter(Phase::Exercise) {
            return;
        }
        let until = Instant::now() + self.deadline.saturating_duration_since(Instant::now()) / 3;
        self.check_worker(calls);
        self.repeat_lost(calls, until);
        match self.list(calls, "results", Allowance::BRIEF) {
            Some(Ok(listing)) => self.call_listed(calls, &listing, plain, until),
            _ => self.gap("The methods of what its calls returned could not be listed"),
        }
        // For the exit handlers of its import and its calls.
        self.has_worker(calls);
        self.repeat_lost(calls, until);
    }

    fn report_calls(&self, Calls { total, called, succeeded, unfinished, .. }: Calls) {
        if succeeded < total {
            let (all, failed, uncalled) = (count(total, "export"), called - succeeded, total - called);
            self.gap(format!(
                "Of {all}, {failed} did not take plain arguments and {uncalled} were not called"
            ));
        }
        if !unfinished.is_empty() {
            self.gap(format!("Calls that hung or ended the interpreter: {}", list(unfinished, 4)));
        }
    }

    fn has_worker(&mut self, calls: &mut Calls) -> bool {
        if calls.worker.is_none() && calls.restarts < MOST_RESTARTS && !self.cell.has_ended() {
            (calls.worker, calls.restarts) = (self.worker(), calls.restarts + 1);
        }
        calls.worker.is_some() && !self.cell.has_ended()
    }

    /// A new interpreter needs a new instance.
    fn has_instance(&mut self, calls: &mut Calls, class: String) -> bool {
        let Some((request, call)) = calls.constructors.get(&class).cloned() else { return false };
        !calls.constructed.insert(class) || self.call(calls, request, call) == Outcome::Succeeded
    }

    /// Says whether any attempt succeeded.
    fn call_export(&mut self, calls: &mut Calls, export: &Export, plain: &PlainArguments) -> bool {
        let (mut succeeded, mut tried) = (false, Vec::new());
        for attempt in 0..self.options.calls.map_or(ATTEMPTS, |calls| calls as usize) {
            let (request, call) = plain.call(export, attempt);
            if tried.contains(&call.arguments) || (succeeded && self.options.calls.is_none()) {
                break;
            }
            tried.push(call.arguments.clone());
            match self.call(calls, request.clone(), call.clone()) {
                Outcome::Succeeded => {
                    calls.constructors.entry(export.owner()).or_insert((request, call));
                    succeeded = true;
                }
                Outcome::Failed => {}
                Outcome::TimedOut | Outcome::Crashed => {
                    calls.unfinished.push(export.name());
                    return succeeded;
                }
            }
        }
        calls.constructed.extend(succeeded.then(|| export.owner()));
        succeeded
    }

    fn call(&mut self, calls: &mut Calls, request: Value, call: Call) -> Outcome {
        let Some(mut worker) = calls.worker.take() else { return Outcome::Crashed };
        self.cell.progress(&format!("calling {}", call.name));
        self.cell.sink.begin_call(call.clone());
        let result = worker.ask(self.cell, request.clone(), Allowance::BRIEF);
        let outcome = match &result {
            Ok(_) => Outcome::Succeeded,
            Err(Failure::Raised(_)) => Outcome::Failed,
            Err(Failure::Exited(_)) => Outcome::Crashed,
            Err(Failure::Asleep | Failure::Busy) => Outcome::TimedOut,
        };
        self.end_call(outcome, &result.as_ref().err().map(Failure::to_string).unwrap_or_default());
        result.iter().for_each(|answer| self.note_broken_half(answer));

        let is_asleep = matches!(result, Err(Failure::Asleep));
        if matches!(outcome, Outcome::Succeeded | Outcome::Failed)
            || (is_asleep && worker.ask(self.cell, json!({"do": "nothing"}), Allowance::BRIEF).is_ok())
        {
            calls.held.extend((outcome != Outcome::Failed).then_some((request, call)));
            calls.worker = Some(worker);
            return outcome;
        }
        calls.lose_interpreter();
        match is_asleep && self.resting.len() < MOST_RESTING {
            true => self.resting.push(worker.rest(self.cell)),
            false => worker.kill(self.cell),
        }
        outcome
    }

    pub(super) fn end_call(&self, outcome: Outcome, message: &str) {
        self.cell.sink.record(Event::Reply(Reply { outcome, message: Payload::new(message) }));
        self.cell.sink.end_call();
    }
}
