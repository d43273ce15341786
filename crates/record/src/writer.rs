//! The recording's file. Each line goes out at once, so that whatever stops the run leaves one that opens.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use serde::Serialize;

use crate::{Entry, Event, Header, Phase, Remark};

/// So many of the shortest lines are longer than the note on a failure.
const LINES_TO_SPARE: usize = 6;

pub(crate) struct Writer {
    file: File,
    /// The number and the offset of the last few lines.
    starts: VecDeque<(u64, u64)>,
    is_broken: bool,
    failure: Option<io::Error>,
}

impl Writer {
    pub(crate) fn create(path: &Path, header: &Header) -> io::Result<Self> {
        let file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
        write_line(&file, header).inspect_err(|_| _ = fs::remove_file(path))?;
        Ok(Self { file, starts: VecDeque::new(), is_broken: false, failure: None })
    }

    /// Gives `false` from the first failure on, since nothing may follow a torn line.
    pub(crate) fn append(&mut self, entry: &Entry) -> bool {
        if !self.is_broken
            && let Err(error) = self.write(entry)
        {
            self.explain(&error);
            (self.is_broken, self.failure) = (true, Some(error));
        }
        !self.is_broken
    }

    pub(crate) fn outcome(&mut self) -> io::Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    fn write(&mut self, entry: &Entry) -> io::Result<()> {
        self.starts.truncate(LINES_TO_SPARE);
        self.starts.push_front((entry.seq, self.file.stream_position()?));
        write_line(&self.file, entry)
    }

    /// A full disk has room for the reason only in place of the torn line, or of the few before it.
    fn explain(&self, error: &io::Error) -> Option<()> {
        let remark = Remark::new(format!("The recording could not be written to its end: {error}"));
        let event = Event::Incomplete(remark.with_hint("make room, or name another folder with --out"));
        let mut note = Entry { seq: 0, persona: None, phase: Phase::Shutdown, call: None, at: 0.0, event };
        let end = self.file.metadata().ok()?.len();
        self.starts.iter().find_map(|(seq, start)| {
            note.seq = *seq;
            let line = serde_json::to_string(&note).ok()? + "\n";
            let new_end = Some(start + line.len() as u64).filter(|new_end| *new_end <= end)?;
            // The torn line loses its tail first, so that a failure here still leaves only one.
            self.file.set_len(new_end).and_then(|()| self.file.write_all_at(line.as_bytes(), *start)).ok()
        })
    }
}

fn write_line(file: &File, value: &impl Serialize) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(64 << 10, file);
    let written = serde_json::to_writer(&mut output, value).map_err(io::Error::from);
    let written = written.and_then(|()| output.write_all(b"\n")).and_then(|()| output.flush());
    // Dropping it would try the write again.
    drop(output.into_parts());
    written
}
