//! Commands that run to their end in the box, such as install scripts and builds.

use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use quaranta_drive::{Dialogue, Volume};
use quaranta_record::{Event, ExitStatus, Output, OutputStream, Payload, Phase, Sink, escape};
use quaranta_sandbox::{Command, Sandbox, Signal, WhenBusy};
use quaranta_source::Step;
use serde_json::Value;

use crate::cell::{Cell, has_unread};

/// Most answers come within this much real time, and then the clock need not be consulted.
const PROMPT: u8 = 10;

/// How long a command may take, on the box's clock and in real time.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    pub(crate) on_clock: Duration,
    pub(crate) real: Duration,
}

/// For an install script or an import, which may sleep for as long as it likes.
pub(crate) const UNHURRIED: Allowance =
    Allowance { on_clock: Duration::from_secs(40 * 86_400), real: Duration::MAX };

impl Allowance {
    pub(crate) const BRIEF: Self = Self { on_clock: Duration::from_secs(15), real: Duration::from_secs(5) };
}

/// How a wait for a process ended.
pub(crate) enum Waited {
    Answered(Value),
    Exited(ExitStatus),
    /// Time ran out, and the whole box sleeps.
    Asleep,
    /// Time ran out, or the box has ended.
    Busy,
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
        match run(cell, command, UNHURRIED) {
            _ if cell.has_ended() => break,
            Err(cause) if !step.optional => failures.push(format!("installing {package} failed: {cause}")),
            _ => {}
        }
    }
    failures
}

/// Runs `command` with no input, skipping time while it sleeps. The error says how it failed.
pub(crate) fn run(cell: &mut Cell, command: Command, allowance: Allowance) -> Result<(), String> {
    match start(cell, command, allowance, false)? {
        (Waited::Exited(ExitStatus::Code(0)), _) => Ok(()),
        (_, failure) => Err(failure),
    }
}

/// As [`run`], but one that `may_linger` is left to sleep on. Gives its end, also in words.
pub(crate) fn start(
    cell: &mut Cell,
    command: Command,
    allowance: Allowance,
    may_linger: bool,
) -> Result<(Waited, String), String> {
    let process = cell.launch(command).map_err(|error| format!("it did not start: {error}"))?;
    drop(process.stdin);
    let mut outputs = Outputs::new(process.stdout, process.stderr, None);
    let waited = wait(cell, process.pid, &mut outputs, allowance);
    let words = match waited {
        Waited::Exited(status) => outputs.explain(status),
        Waited::Asleep if may_linger => "it did not end".into(),
        _ => {
            cell.sandbox.signal(process.pid, Signal::Kill);
            "it did not end".into()
        }
    };
    cell.leftovers.push(outputs);
    Ok((waited, words))
}

/// Waits for a process to answer or to exit, and for what it set going to be recorded.
pub(crate) fn wait(cell: &mut Cell, pid: u32, outputs: &mut Outputs, allowance: Allowance) -> Waited {
    let (began, until) = (Instant::now(), cell.sink.clock().elapsed() + allowance.on_clock);
    let _ = poll(&mut [PollFd::new(outputs.pipes[0].as_fd(), PollFlags::POLLIN)], PROMPT);
    let mut is_due = false;
    let waited = loop {
        let status = cell.sandbox.exit_status(pid);
        let has_room = outputs.drain(&cell.sink);
        if let Some(answer) = outputs.dialogue.as_mut().and_then(Dialogue::answer) {
            break Waited::Answered(answer);
        } else if let Some(status) = status {
            break Waited::Exited(status);
        } else if !has_room || cell.has_ended() {
            break Waited::Busy;
        } else if is_due || began.elapsed() > allowance.real {
            // A heartbeat may be awake at any one moment.
            let sleeps = |_| {
                cell.pacer.settle(&cell.sandbox, || false);
                cell.pacer.is_asleep(&cell.sandbox)
            };
            break if (0..3).any(sleeps) { Waited::Asleep } else { Waited::Busy };
        }
        let needs_us = |sandbox: &Sandbox| outputs.has_unread() || sandbox.exit_status(pid).is_some();
        is_due = !outputs.has_unread() && cell.pass_time(until, WhenBusy::Wait, needs_us);
    };
    cell.pacer.settle(&cell.sandbox, || outputs.has_unread());
    outputs.drain(&cell.sink);
    waited
}

/// A command's standard output and error. They stay open after it ends, since a child that it left
/// behind would die of writing to a closed pipe.
pub(crate) struct Outputs {
    pipes: [OwnedFd; 2],
    /// For a process that answers requests on its standard output.
    pub(crate) dialogue: Option<Dialogue>,
    printed: Volume,
    last_words: String,
}

impl Outputs {
    pub(crate) fn new(stdout: OwnedFd, stderr: OwnedFd, dialogue: Option<Dialogue>) -> Self {
        Self { pipes: [stdout, stderr], dialogue, printed: Volume::default(), last_words: String::new() }
    }

    pub(crate) fn explain(&self, status: ExitStatus) -> String {
        match self.last_words.as_str() {
            "" => status.to_string(),
            last_words => format!("{status}, after \"{last_words}\""),
        }
    }

    pub(crate) fn has_unread(&self) -> bool {
        !self.printed.is_too_much() && has_unread(&self.pipes)
    }

    /// Records what is waiting, and gives `false` once there has been too much.
    pub(crate) fn drain(&mut self, sink: &Sink) -> bool {
        for (pipe, stream) in self.pipes.iter().zip([OutputStream::Stdout, OutputStream::Stderr]) {
            let mut buffer = [0; 64 << 10];
            if !self.printed.is_too_much()
                && has_unread(std::slice::from_ref(pipe))
                && let Ok(length) = nix::unistd::read(pipe, &mut buffer)
            {
                let text = String::from_utf8_lossy(&buffer[..length]);
                if let Some(line) = telling_line(&text).filter(|_| stream == OutputStream::Stderr) {
                    self.last_words = escape(line.chars().take(200).collect::<String>());
                }
                self.printed.add(length as u64, sink);
                let printed = match self.dialogue.as_mut().filter(|_| stream == OutputStream::Stdout) {
                    Some(dialogue) => dialogue.sift(&buffer[..length]),
                    None => buffer[..length].into(),
                };
                if !printed.is_empty() {
                    sink.record(Event::Output(Output { stream, data: Payload::new(printed) }));
                }
            }
        }
        !self.printed.is_too_much()
    }
}

/// The last line that speaks of an error, else the last line.
fn telling_line(text: &str) -> Option<&str> {
    let mut lines = text.lines().rev().map(str::trim).filter(|line| !line.is_empty());
    lines.clone().find(|line| line.contains("Error")).or(lines.next())
}
