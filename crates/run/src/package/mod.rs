//! Installs a package, imports it, uses it, and waits for what it left behind.

mod exercise;
mod import;
mod programs;
mod worker;

use std::time::{Duration, Instant};

use quaranta_drive::Language;
use quaranta_record::{Event, Phase, Remark, Runtime, Sink};
use quaranta_sandbox::{Sandbox, WhenBusy};
use quaranta_source::{Candidate, Ecosystem, Library};

use crate::cell::Cell;
use crate::{Error, Options, steps};
use worker::{Interpreter, Resting};

/// How long exit handlers get, on the box's clock and in real time.
const FAREWELL: Duration = Duration::from_secs(3);

/// One persona's dealings with the package.
struct Visit<'a, 'b> {
    cell: &'a mut Cell<'b>,
    options: &'a Options,
    name: String,
    interpreter: Interpreter,
    deadline: Instant,
    /// Those of its own that could be imported.
    modules: Vec<String>,
    /// The public modules one level below them, which only some users import.
    parts: Vec<String>,
    resting: Vec<Resting>,
}

pub(crate) fn library(candidate: &Candidate) -> Result<&Library, Error> {
    candidate.library.as_ref().ok_or_else(|| {
        Error::new(format!("{} is not a published package or a package file", candidate.subject.source))
            .with_hint("name npm:NAME, pypi:NAME, a wheel, an sdist or a tarball from `npm pack`")
    })
}

/// Records what holds for the whole run.
pub(crate) fn announce(sink: &Sink, options: &Options) {
    let gap = |text: &str| sink.record(Event::Gap(Remark::new(text)));
    gap("Only this digest was tested, not the files for other platforms, nor any other version");
    gap("Any second stage got a made-up reply or none, so what a real one does was not seen");
    if options.fetching.no_deps {
        gap("Its dependencies were left out (--no-deps)");
    }
    if options.runtime == Runtime::Native {
        let text = "The package shared this machine's kernel; --runtime runsc puts gVisor between them";
        sink.record(Event::Note(Remark::new(text)));
    }
}

pub(crate) fn drive(cell: &mut Cell, candidate: &Candidate, options: &Options, deadline: Instant) {
    let Ok(library) = library(candidate) else { return };
    let language =
        if candidate.ecosystem == Some(Ecosystem::Npm) { Language::Node } else { Language::Python };
    let argv = vec![library.interpreter.clone()];
    let interpreter = Interpreter { language, argv, root: candidate.mount_point.clone() };
    let name = candidate.subject.package_name();
    let mut visit = Visit {
        cell,
        options,
        name,
        interpreter,
        deadline,
        modules: Vec::new(),
        parts: Vec::new(),
        resting: Vec::new(),
    };

    visit.cell.sink.enter(Phase::Install);
    for failure in steps::install(visit.cell, &candidate.install) {
        visit.fail(failure);
    }
    let survey = visit.survey();
    let worker = survey.as_ref().and_then(|survey| visit.import(survey, &candidate.lock));
    let programs = visit.programs(&library.programs, &survey.unwrap_or_default());
    visit.exercise(worker, &programs);
    visit.shut_down();
}

impl Visit<'_, '_> {
    /// Says whether the box is still there.
    fn enter(&self, phase: Phase) -> bool {
        let is_running = !self.cell.has_ended();
        if is_running {
            self.cell.sink.enter(phase);
            self.cell.progress(phase.name());
        }
        is_running
    }

    fn fail(&self, reason: String) {
        let hint = match self.options.fetching.no_deps {
            true => "it may need its dependencies: leave out --no-deps",
            false => {
                "it may need a real download, a system library, or a newer interpreter (QUARANTA_NODE, QUARANTA_PYTHON)"
            }
        };
        // A limit that ended the box is reason enough.
        if !self.cell.has_ended() {
            self.cell.sink.record(Event::Incomplete(Remark::new(reason).with_hint(hint)));
        }
    }

    fn gap(&self, text: impl Into<String>) {
        self.cell.sink.record(Event::Gap(Remark::new(text.into())));
    }

    fn idle(&mut self) {
        if self.options.idle.is_zero() || !self.enter(Phase::Idle) {
            return;
        }
        let until = self.cell.sink.clock().elapsed() + self.options.idle;
        while !self.cell.pass_time(until, WhenBusy::CarryForward, |_| false) && !self.cell.has_ended() {}
        self.cell.sink.record(Event::Idled(self.cell.pacer.idled()));
    }

    /// Lets each interpreter run its exit handlers.
    fn shut_down(mut self) {
        if !self.enter(Phase::Shutdown) {
            return;
        }
        let close = |Resting { pid, input, .. }| (drop(input), pid).1;
        let pids: Vec<u32> = self.resting.drain(..).map(close).collect();
        let have_exited = |sandbox: &Sandbox| pids.iter().all(|pid| sandbox.exit_status(*pid).is_some());
        let (began, until) = (Instant::now(), self.cell.sink.clock().elapsed() + FAREWELL);
        while !have_exited(&self.cell.sandbox)
            && !self.cell.has_ended()
            && began.elapsed() < FAREWELL
            && !self.cell.pass_time(until, WhenBusy::Wait, have_exited)
        {}
        self.cell.pacer.settle(&self.cell.sandbox, || false);
        self.cell.leftovers.iter_mut().for_each(|outputs| _ = outputs.drain(&self.cell.sink));
    }
}
