//! Opens a stored recording.

use std::collections::HashMap;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use serde::Deserialize;

use crate::json::shrink;
use crate::listings::{SHORTEST_SHARED, is_listing};
use crate::{Entry, Event, FORMAT, FORMAT_VERSION, Header, RECORDING_FILE, Repeated};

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
        Self::read(path, |line| serde_json::from_slice(line).map(shrunk))
    }

    /// The same in less memory: a long listing or greeting that was given before is not held again.
    /// See [`Entry::copy_of`]. Analysis and the reports give the same for both.
    pub fn open_compact(path: &Path) -> Result<Self, ReadError> {
        let mut originals = Originals::default();
        Self::read(path, |line| originals.parse(line))
    }

    fn read(
        path: &Path,
        mut parse: impl FnMut(&[u8]) -> serde_json::Result<Entry>,
    ) -> Result<Self, ReadError> {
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
            match parse(&line) {
                Ok(entry) => entries.push(entry),
                Err(_) if !line.ends_with(b"\n") => break,
                Err(_) if line.trim_ascii().is_empty() => {}
                Err(error) => return Err(damaged(number, error)),
            }
        }
        Ok(Self { header, entries })
    }
}

/// The long listings and greetings so far, by the digests of their texts.
#[derive(Default)]
struct Originals {
    hasher: RandomState,
    numbers: HashMap<u64, u64>,
}

impl Originals {
    fn parse(&mut self, line: &[u8]) -> serde_json::Result<Entry> {
        let digested = self.digest(line);
        if let Some((head, digest)) = &digested
            && let Some(&of) = self.numbers.get(digest)
        {
            let event = Event::Repeated(Repeated { of, times: 0, bytes: 0, last_at: head.at });
            return Ok(Entry { event, ..*head });
        }
        let entry = shrunk(serde_json::from_slice(line)?);
        // An editor may have moved fields behind the event, where a copy would lose them.
        let is_plain = |head: &Entry| (head.persona, head.call) == (entry.persona, entry.call);
        let digested = digested.filter(|(head, _)| is_listing(&entry.event) && is_plain(head));
        self.numbers.extend(digested.map(|(_, digest)| (digest, entry.seq)));
        Ok(entry)
    }

    /// The entry without its event, which a recorder writes last, and the digest of that.
    fn digest(&self, line: &[u8]) -> Option<(Entry, u64)> {
        const KEY: &[u8] = br#""event":"#;
        let start = line.get(..SHORTEST_SHARED)?.windows(KEY.len()).position(|it| it == KEY)? + KEY.len();
        let head = serde_json::from_slice(&[&line[..start], br#"{"kind":""}}"#].concat()).ok()?;
        Some((head, self.hasher.hash_one(&line[start..])))
    }
}

fn shrunk(mut entry: Entry) -> Entry {
    match &mut entry.event {
        Event::Listing(listing) => listing.items.iter_mut().for_each(shrink),
        Event::Handshake(handshake) => shrink(&mut handshake.result),
        Event::Call(call) => shrink(&mut call.arguments),
        _ => {}
    }
    entry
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Settings, Subject};

    const ENTRY: &str = r#"{"seq":1,"phase":"idle","at":2.5,"event":{"kind":"phase"}}"#;

    fn open(text: impl Fn(String) -> String) -> Result<Recording, ReadError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        let header = serde_json::to_string(&Header::new(Subject::default(), Settings::default())).unwrap();
        std::fs::write(&file, text(header)).unwrap();
        Recording::open(file.path())
    }

    #[test]
    fn an_editors_marks_and_a_torn_last_line_change_nothing() {
        let clean = open(|header| format!("{header}\n{ENTRY}\n")).unwrap().entries;
        assert_eq!(clean.len(), 1);
        assert_eq!(open(|header| format!("\u{feff}{header}\r\n\r\n{ENTRY}")).unwrap().entries, clean);
        assert_eq!(open(|header| format!("{header}\n{ENTRY}\n{}", &ENTRY[..20])).unwrap().entries, clean);
    }

    #[test]
    fn a_later_kind_is_passed_over_and_a_later_version_is_refused() {
        let later = ENTRY.replace(r#""phase"}"#, r#""new","field":1}"#);
        assert_eq!(open(|header| format!("{header}\n{later}\n")).unwrap().entries[0].event, Event::Unknown);
        let newer = open(|header| header.replace(r#""version":1"#, r#""version":2"#));
        assert!(matches!(newer, Err(ReadError::TooNew(2))));
    }

    #[test]
    fn a_listing_whose_fields_were_reordered_loses_none() {
        let event =
            format!(r#"{{"kind":"listing","of":"tools","items":["{}"]}}"#, "a".repeat(SHORTEST_SHARED));
        let line = format!(r#"{{"seq":1,"phase":"idle","at":2.5,"event":{event},"persona":"ci"}}"#);
        let mut originals = Originals::default();
        let [first, again] = [(); 2].map(|()| originals.parse(line.as_bytes()).unwrap());
        assert!(first.persona.is_some() && again == first);
    }

    #[test]
    fn damage_is_given_its_line() {
        let damaged = open(|header| format!("{header}\n{ENTRY}\nnoise\n{ENTRY}\n"));
        assert!(matches!(damaged, Err(ReadError::Damaged { line: 3, .. })));
    }
}
