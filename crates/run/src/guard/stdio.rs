//! Joins guard's own streams and signals to the server's. The box holds pipes, never the terminal.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use quaranta_record::{ExitStatus, escape};
use quaranta_sandbox::Command;
use quaranta_source::Step;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::Signals;

use super::blocking::Blocking;
use super::confined::{Confined, News};
use super::log::Log;
use super::tools::Gate;
use crate::Error;

const PIECE: usize = 64 << 10;
/// A message is held whole while its tools are checked.
const LONGEST_MESSAGE: u64 = 64 << 20;
/// Once guard has been told to end, it waits this long for the client to read what the server left.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// What the steps print goes to standard error. The server often works without one that failed.
pub(super) fn install(confined: &Confined, steps: &[Step], log: &Log) -> Result<(), Error> {
    for step in steps {
        let mut command = confined.command(step.argv.clone(), Some(step.cwd.clone().into()));
        command.env.extend(step.env.iter().cloned());
        let status = confined.launch(command).and_then(|process| {
            drop(process.stdin);
            for output in [process.stdout, process.stderr] {
                thread::spawn(|| pass_errors(output));
            }
            confined.wait_for(process.pid)
        })?;
        if status != ExitStatus::Code(0) && !step.optional {
            log.say(format!("installing {} ended with {status}", step.package));
        }
    }
    Ok(())
}

pub(super) fn serve(confined: Confined, command: Command, gate: Option<Gate>) -> Result<ExitStatus, Error> {
    let fault = |error: io::Error| Error::new(format!("cannot take over the standard streams: {error}"));
    let input = Blocking(File::from(io::stdin().as_fd().try_clone_to_owned().map_err(fault)?));
    let output = Blocking(File::from(io::stdout().as_fd().try_clone_to_owned().map_err(fault)?));
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2]).map_err(fault)?;
    let (reporter, is_to_end) = (confined.reporter.clone(), Arc::<AtomicBool>::default());
    for signal in [SIGINT, SIGQUIT, SIGTERM] {
        signal_hook::flag::register(signal, is_to_end.clone()).map_err(fault)?;
    }
    thread::spawn(move || signals.forever().for_each(|signal| _ = reporter.send(News::Signal(signal))));

    let process = confined.launch(command)?;
    let (to_server, from_server) = (File::from(process.stdin), File::from(process.stdout));
    let errors = thread::spawn(|| pass_errors(process.stderr));
    let replies = match gate {
        None => {
            thread::spawn(|| pass(input, to_server));
            thread::spawn(|| pass(from_server, output))
        }
        Some(gate) => {
            let client = Arc::new(Client { gate, output: Mutex::new(output) });
            let shared = client.clone();
            thread::spawn(move || shared.pass_requests(input, to_server));
            thread::spawn(move || client.pass_replies(from_server))
        }
    };
    let status = confined.wait_for(process.pid);
    // This ends the server's children too, so its pipes close.
    drop(confined);
    let (finished, end) = mpsc::channel();
    thread::spawn(move || _ = (replies.join(), errors.join(), finished.send(())));
    while end.recv_timeout(LAST_WORDS).is_err() && !is_to_end.load(Ordering::SeqCst) {}
    status
}

/// Not `io::copy`, whose `splice` holds a pipe's lock while it waits.
fn pass(from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut from = BufReader::with_capacity(PIECE, from);
    while let piece @ [_, ..] = from.fill_buf()? {
        let length = piece.len();
        to.write_all(piece)?;
        from.consume(length);
    }
    Ok(())
}

fn pass_errors(from: OwnedFd) -> io::Result<()> {
    let (from, mut to) = (File::from(from), Blocking(io::stderr()));
    if !io::stderr().is_terminal() {
        return pass(from, to);
    }
    each_line(from, PIECE as u64, |line| to.write_all((escape(line.trim_ascii_end()) + "\n").as_bytes()))
}

/// A line keeps its end, and a longer one than `limit` comes in pieces.
fn each_line(from: impl Read, limit: u64, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let (mut from, mut line) = (BufReader::with_capacity(PIECE, from), Vec::new());
    while (&mut from).take(limit).read_until(b'\n', &mut line)? > 0 {
        take(&line)?;
        line.clear();
        line.shrink_to(PIECE);
    }
    Ok(())
}

struct Client {
    gate: Gate,
    output: Mutex<Blocking<File>>,
}

impl Client {
    fn send(&self, line: &[u8]) -> io::Result<()> {
        self.output.lock().unwrap_or_else(PoisonError::into_inner).write_all(line)
    }

    fn pass_requests(&self, input: impl Read, mut server: File) -> io::Result<()> {
        self.each_message(input, |line| match self.gate.refusal_of(line) {
            Some(refusal) => self.send(&refusal),
            None => server.write_all(line),
        })
    }

    fn pass_replies(&self, server: File) -> io::Result<()> {
        self.each_message(server, |line| self.send(&self.gate.screen(line)))
    }

    fn each_message(&self, from: impl Read, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        let mut is_within_long_one = false;
        each_line(from, LONGEST_MESSAGE, |line| {
            let is_cut = line.len() as u64 == LONGEST_MESSAGE && !line.ends_with(b"\n");
            if std::mem::replace(&mut is_within_long_one, is_cut) || is_cut {
                self.gate.log.say("dropped a message of more than 64 MiB");
                return Ok(());
            }
            take(line)
        })
    }
}
