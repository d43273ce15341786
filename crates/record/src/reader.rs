//! Opens a stored recording.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use serde::Deserialize;

use crate::{Entry, FORMAT, FORMAT_VERSION, Header, RECORDING_FILE};

/// No recorder writes a line near this long.
const LINE_LIMIT: u64 = 128 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Recording {
    pub header: Header,
    pub entries: Vec<Entry>,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a quaranta recording")]
    NotARecording,
    #[error("it has format version {0}, and this release reads up to {FORMAT_VERSION}")]
    TooNew(u32),
    #[error("line {line} is damaged: {cause}")]
    Damaged { line: usize, cause: String },
}

#[derive(Deserialize)]
struct Signature {
    format: String,
    version: u32,
}

impl Recording {
    /// Opens a recording's folder, or the file in it. A torn last line is left out, and the
    /// missing `end` event then shows that the run was cut short.
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        let file = if path.is_dir() { path.join(RECORDING_FILE) } else { path.into() };
        let mut input = BufReader::new(File::open(file)?);
        let first = read_line(&mut input, 1)?;
        let first = first.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&first);
        match serde_json::from_slice::<Signature>(first) {
            Ok(signature) if signature.format != FORMAT => return Err(ReadError::NotARecording),
            Ok(Signature { version, .. }) if version > FORMAT_VERSION => {
                return Err(ReadError::TooNew(version));
            }
            Ok(_) => {}
            Err(_) => return Err(ReadError::NotARecording),
        }
        let header = serde_json::from_slice(first).map_err(|error| damaged(1, error))?;

        let mut entries = Vec::new();
        for number in 2.. {
            let line = read_line(&mut input, number)?;
            match serde_json::from_slice(&line) {
                Ok(entry) => entries.push(entry),
                Err(_) if !line.ends_with(b"\n") => break,
                Err(_) if line.trim_ascii().is_empty() => {}
                Err(error) => return Err(damaged(number, error)),
            }
        }
        Ok(Self { header, entries })
    }
}

fn read_line(input: &mut impl BufRead, number: usize) -> Result<Vec<u8>, ReadError> {
    let mut line = Vec::new();
    if input.take(LINE_LIMIT).read_until(b'\n', &mut line)? as u64 == LINE_LIMIT {
        return Err(damaged(number, "it is longer than 128 MiB"));
    }
    Ok(line)
}

fn damaged(line: usize, cause: impl ToString) -> ReadError {
    ReadError::Damaged { line, cause: crate::escape(cause.to_string()) }
}
