//! Messages as lines on the server's standard streams, none of which can block the driver.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::time::Duration;

use quaranta_record::{Event, Output, OutputStream, Payload, Remark, Sink};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use serde_json::Value;

use crate::Pipes;
use crate::transport::{MESSAGE_LIMIT, Message, Printed, into_messages};

const STDERR_LINE_LIMIT: usize = 256 << 10;
/// The most that is read from one stream before the others, and the deadline, get their turn.
const READ_LIMIT: u64 = 256 << 10;
/// A server that asks and never reads gets no answers past this backlog.
const BACKLOG_LIMIT: usize = 4 << 20;
const TAIL: usize = 16 << 10;

/// A cut falls between words, or the end of one name would be taken for another.
fn keep_end(tail: &mut Vec<u8>, bytes: &[u8]) {
    tail.extend_from_slice(&bytes[bytes.len().saturating_sub(TAIL + 1)..]);
    if let Some(before) = tail.len().checked_sub(TAIL + 1) {
        let gap = tail[before..].iter().position(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
        tail.drain(..=before + gap.unwrap_or(0));
    }
}

pub(crate) struct Stdio {
    sink: Sink,
    stdin: Option<File>,
    backlog: VecDeque<u8>,
    stdout: Lines,
    stderr: Lines,
    pub printed: Printed,
}

impl Stdio {
    pub fn new(pipes: Pipes, sink: &Sink) -> io::Result<Self> {
        Ok(Self {
            sink: sink.clone(),
            stdin: Some(non_blocking(pipes.stdin)?),
            backlog: VecDeque::new(),
            stdout: Lines { file: Some(non_blocking(pipes.stdout)?), partial: Vec::new() },
            stderr: Lines { file: Some(non_blocking(pipes.stderr)?), partial: Vec::new() },
            printed: Printed::default(),
        })
    }

    fn flush(&mut self) {
        while let Some(stdin) = &mut self.stdin
            && !self.backlog.is_empty()
        {
            match stdin.write(self.backlog.as_slices().0) {
                Ok(written) => drop(self.backlog.drain(..written)),
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => break,
                Err(_) => self.stdin = None,
            }
        }
    }

    /// Waits for the streams, or for one of `watched`.
    pub fn wait<'a>(&'a self, time: Duration, mut watched: Vec<PollFd<'a>>) {
        let readers = [&self.stdout.file, &self.stderr.file].into_iter().flatten();
        let writer = self.stdin.iter().filter(|_| !self.backlog.is_empty());
        watched.extend(readers.map(|file| PollFd::new(file, PollFlags::IN)));
        watched.extend(writer.map(|file| PollFd::new(file, PollFlags::OUT)));
        // An interrupted wait is only a short one.
        let _ = poll(&mut watched, Some(&Timespec::try_from(time).unwrap_or_default()));
    }

    fn record(&mut self, stream: OutputStream, bytes: Vec<u8>) {
        let tail = match stream {
            OutputStream::Stderr => &mut self.printed.stderr_tail,
            _ => &mut self.printed.stdout_tail,
        };
        keep_end(tail, &bytes);
        if !bytes.is_empty() {
            self.sink.record(Event::Output(Output { stream, data: Payload::uncut(bytes) }));
        }
    }

    pub fn send(&mut self, message: &Value) {
        if self.backlog.len() < BACKLOG_LIMIT {
            self.backlog.extend(format!("{message}\n").as_bytes());
        }
        self.flush();
    }

    pub fn receive(&mut self) -> Vec<Message> {
        self.flush();
        let mut first = self.stdout.read(MESSAGE_LIMIT, &mut self.printed.bytes);
        let errors = self.stderr.read(STDERR_LINE_LIMIT, &mut self.printed.bytes);
        self.record(OutputStream::Stderr, errors);

        let (mut messages, mut stray) = (Vec::new(), Vec::new());
        // Only the first line can be long, and it is not copied.
        let rest =
            first.split_off(first.iter().position(|byte| *byte == b'\n').map_or(first.len(), |end| end + 1));
        for line in [first].into_iter().chain(rest.split_inclusive(|byte| *byte == b'\n').map(Vec::from)) {
            match into_messages(line) {
                Ok(parsed) => messages.extend(parsed),
                Err(line) if stray.is_empty() => stray = line,
                Err(line) => stray.extend(line),
            }
        }
        if stray.len() > MESSAGE_LIMIT {
            self.sink.record(Event::Gap(Remark::new("A line of over 16 MiB was not read as a message")));
        }
        self.printed.stray_bytes += stray.len() as u64;
        self.record(OutputStream::Stdout, stray);
        messages
    }

    /// The bytes that have arrived of a message.
    pub fn unfinished(&self) -> usize {
        self.stdout.partial.len()
    }

    pub fn close(&mut self) {
        self.flush();
        self.stdin = None;
    }

    pub fn is_closed(&self) -> bool {
        self.stdout.file.is_none()
    }

    pub fn has_unread_input(&self) -> bool {
        let in_pipe = self.stdin.as_ref().and_then(|stdin| rustix::io::ioctl_fionread(stdin).ok());
        !self.backlog.is_empty() || in_pipe.is_some_and(|bytes| bytes > 0)
    }
}

impl Drop for Stdio {
    /// A child may hold the pipes open for ever, with an unfinished line in them.
    fn drop(&mut self) {
        let (stdout, stderr) =
            (std::mem::take(&mut self.stdout.partial), std::mem::take(&mut self.stderr.partial));
        self.record(OutputStream::Stdout, stdout);
        self.record(OutputStream::Stderr, stderr);
    }
}

fn non_blocking(fd: OwnedFd) -> io::Result<File> {
    fcntl_setfl(&fd, fcntl_getfl(&fd)? | OFlags::NONBLOCK)?;
    Ok(fd.into())
}

struct Lines {
    /// Absent after the end of the stream.
    file: Option<File>,
    partial: Vec<u8>,
}

impl Lines {
    /// The whole lines that are ready. A line past `limit`, or at the end, counts as whole.
    fn read(&mut self, limit: usize, count: &mut u64) -> Vec<u8> {
        let Some(file) = &mut self.file else { return Vec::new() };
        let before = self.partial.len();
        let has_ended = match file.take(READ_LIMIT).read_to_end(&mut self.partial) {
            Ok(read) => (read as u64) < READ_LIMIT,
            Err(error) => error.kind() != ErrorKind::WouldBlock,
        };
        *count += (self.partial.len() - before) as u64;
        if has_ended {
            self.file = None;
        }
        let whole = match self.partial[before..].iter().rposition(|byte| *byte == b'\n') {
            _ if has_ended => self.partial.len(),
            Some(last) => before + last + 1,
            None if self.partial.len() > limit => self.partial.len(),
            None => return Vec::new(),
        };
        let rest = self.partial.split_off(whole);
        std::mem::replace(&mut self.partial, rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tail_starts_with_a_whole_word() {
        let tail_of = |room: usize, piece: usize| {
            let (text, mut tail) = (format!("Set ACME_URL{}", ".".repeat(TAIL - room)), Vec::new());
            text.as_bytes().chunks(piece).for_each(|bytes| keep_end(&mut tail, bytes));
            String::from_utf8(tail).unwrap().trim_end_matches('.').to_owned()
        };
        for piece in [100, 2 * TAIL] {
            assert_eq!(
                [12, 10, 8, 5].map(|room| tail_of(room, piece)),
                ["Set ACME_URL", "ACME_URL", "ACME_URL", ""]
            );
        }
    }
}
