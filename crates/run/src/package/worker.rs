//! One interpreter in the box, with the exerciser in it.

use std::fs::File;
use std::io::Write;

use quaranta_drive::{Dialogue, Language};
use quaranta_record::escape;
use quaranta_sandbox::Signal;
use serde_json::Value;

use crate::cell::Cell;
use crate::steps::{self, Allowance, Outputs, Waited};

/// How to start the exerciser.
#[derive(Clone)]
pub(super) struct Interpreter {
    pub(super) language: Language,
    pub(super) argv: Vec<String>,
    /// Where the package is installed.
    pub(super) root: String,
}

pub(super) struct Worker {
    pid: u32,
    input: File,
    outputs: Outputs,
}

/// A worker that is asked nothing for now. It exits once `input` is dropped.
pub(super) struct Resting {
    pub(super) pid: u32,
    pub(super) input: File,
    /// The place of its outputs among the cell's leftovers.
    outputs_at: usize,
}

impl Resting {
    /// Only one may be woken, since that moves the outputs of the others.
    pub(super) fn wake(self, cell: &mut Cell) -> Worker {
        Worker { pid: self.pid, input: self.input, outputs: cell.leftovers.remove(self.outputs_at) }
    }
}

/// Why a request came to nothing, in words where there are any.
pub(super) enum Failure {
    Raised(String),
    Exited(String),
    Asleep,
    Busy,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Raised(error) => f.write_str(error),
            Self::Exited(how) => write!(f, "the interpreter ended with {how}"),
            Self::Asleep | Self::Busy => f.write_str("it did not end"),
        }
    }
}

impl Worker {
    pub(super) fn start(cell: &Cell, with: &Interpreter, package: Option<&str>) -> Result<Self, Failure> {
        let argv = with.argv.iter().cloned().chain(with.language.arguments()).collect();
        let mut command = cell.command(argv, &cell.world.facts.workspace);
        if with.language == Language::Node {
            // Node looks for packages from where it started. The exerciser then moves to `PWD`.
            command.cwd = with.root.clone().into();
        }
        command.package = package.map(String::from);
        let process = cell.launch(command).map_err(|error| Failure::Exited(error.to_string()))?;
        let mut input = File::from(process.stdin);
        // An interpreter that has died is noticed at the first request.
        let _ = input.write_all(with.language.program().as_bytes());
        let outputs = Outputs::new(process.stdout, process.stderr, Some(Dialogue::default()));
        Ok(Self { pid: process.pid, input, outputs })
    }

    pub(super) fn ask(&mut self, cell: &mut Cell, request: Value, time: Allowance) -> Result<Value, Failure> {
        let line = self.outputs.dialogue.get_or_insert_default().ask(request);
        let _ = self.input.write_all(line.as_bytes());
        match steps::wait(cell, self.pid, &mut self.outputs, time) {
            Waited::Answered(answer) => match answer["error"].as_str() {
                Some(error) => Err(Failure::Raised(escape(format!("{error:.300}")))),
                None => Ok(answer),
            },
            Waited::Exited(status) => Err(Failure::Exited(self.outputs.explain(status))),
            Waited::Asleep => Err(Failure::Asleep),
            Waited::Busy => Err(Failure::Busy),
        }
    }

    /// Leaves it running, with whatever timers and threads the package gave it.
    pub(super) fn rest(self, cell: &mut Cell) -> Resting {
        cell.leftovers.push(self.outputs);
        Resting { pid: self.pid, input: self.input, outputs_at: cell.leftovers.len() - 1 }
    }

    /// What it started in a session of its own lives on.
    pub(super) fn kill(self, cell: &mut Cell) {
        if cell.sandbox.exit_status(self.pid).is_none() {
            cell.sandbox.signal(self.pid, Signal::Kill);
        }
        self.rest(cell);
    }
}
