//! Commands that run to their end in the box, such as install scripts and builds.

use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use quaranta_record::{
    Event, ExitStatus, Limit, LimitHit, Output, OutputStream, Payload, Phase, Sink, escape,
};
use quaranta_sandbox::{Command, Sandbox, Signal, WhenBusy};
use quaranta_source::Step;

use crate::cell::{Cell, has_unread};

const OUTPUT_LIMIT: u64 = 256 << 20;
/// How long an install script may sleep, on the box's clock.
const INSTALL_PATIENCE: Duration = Duration::from_secs(40 * 86_400);

/// How long a command may take, on the box's clock and in real time.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    pub(crate) on_clock: Duration,
    pub(crate) real: Duration,
}

/// Runs each step as phase `install`, and describes those that had to succeed and did not.
pub(crate) fn install(cell: &mut Cell, steps: &[Step]) -> Vec<String> {
    let mut failures = Vec::new();
    if !steps.is_empty() {
        cell.sink.enter(Phase::Install);
    }
    for step in steps {
        let package = escape(&step.package);
        cell.progress(&format!("installing {package}"));
        let mut command = cell.command(step.argv.clone(), &step.cwd);
        command.env.extend(step.env.iter().cloned());
        (command.actor, command.package) = (step.actor, Some(step.package.clone()));
        match run(cell, command, Allowance { on_clock: INSTALL_PATIENCE, real: Duration::MAX }) {
            _ if cell.has_ended() => break,
            Err(cause) if !step.optional => failures.push(format!("installing {package} failed: {cause}")),
            _ => {}
        }
    }
    failures
}

/// Runs `command` with no input, skipping time while it sleeps. The error says how it failed.
pub(crate) fn run(cell: &mut Cell, command: Command, allowance: Allowance) -> Result<(), String> {
    let process = cell.launch(command).map_err(|error| format!("it did not start: {error}"))?;
    drop(process.stdin);
    let mut outputs = Outputs { pipes: [process.stdout, process.stderr], size: 0, last_words: String::new() };
    let (began, until) = (Instant::now(), cell.sink.clock().elapsed() + allowance.on_clock);
    let exit = |cell: &Cell| cell.sandbox.exit_status(process.pid);

    while exit(cell).is_none()
        && !cell.has_ended()
        && began.elapsed() < allowance.real
        && outputs.drain(&cell.sink)
    {
        let needs_us = |sandbox: &Sandbox| outputs.has_unread() || sandbox.exit_status(process.pid).is_some();
        if cell.pass_time(until, WhenBusy::Wait, needs_us) {
            break;
        }
    }
    let status = exit(cell);
    if status.is_none() {
        cell.sandbox.signal(process.pid, Signal::Kill);
    }
    cell.pacer.settle(&cell.sandbox, || outputs.has_unread());
    outputs.drain(&cell.sink);
    let last_words = &outputs.last_words;
    let result = match status {
        Some(ExitStatus::Code(0)) => Ok(()),
        Some(status) if last_words.is_empty() => Err(status.to_string()),
        Some(status) => Err(format!("{status}, after \"{last_words}\"")),
        None => Err("it did not end".into()),
    };
    cell.leftovers.push(outputs);
    result
}

/// A command's standard output and error. They stay open after it ends, since a child that it left
/// behind would die of writing to a closed pipe.
pub(crate) struct Outputs {
    pipes: [OwnedFd; 2],
    size: u64,
    last_words: String,
}

impl Outputs {
    pub(crate) fn has_unread(&self) -> bool {
        self.size <= OUTPUT_LIMIT && has_unread(&self.pipes)
    }

    /// Records what is waiting, and gives `false` once there has been too much.
    pub(crate) fn drain(&mut self, sink: &Sink) -> bool {
        for (pipe, stream) in self.pipes.iter().zip([OutputStream::Stdout, OutputStream::Stderr]) {
            let mut buffer = [0; 64 << 10];
            if self.size <= OUTPUT_LIMIT
                && has_unread(std::slice::from_ref(pipe))
                && let Ok(length) = nix::unistd::read(pipe, &mut buffer)
            {
                let text = String::from_utf8_lossy(&buffer[..length]);
                if let Some(line) = telling_line(&text).filter(|_| stream == OutputStream::Stderr) {
                    self.last_words = escape(line.chars().take(200).collect::<String>());
                }
                self.size += length as u64;
                sink.record(Event::Output(Output { stream, data: Payload::new(&buffer[..length]) }));
            }
        }
        if self.size > OUTPUT_LIMIT {
            sink.record(Event::Limit(LimitHit { limit: Limit::Output, value: "256 MiB".into() }));
        }
        self.size <= OUTPUT_LIMIT
    }
}

/// The last line that speaks of an error, else the last line.
fn telling_line(text: &str) -> Option<&str> {
    let mut lines = text.lines().rev().map(str::trim).filter(|line| !line.is_empty());
    lines.clone().find(|line| line.contains("Error")).or(lines.next())
}
