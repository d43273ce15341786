//! Turns what an operator names into payloads.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use quaranta_analysis::Severity;
use quaranta_analysis::words::clip;
use quaranta_record::Mode;
use quaranta_run::{Error, Source};
use serde_json::{Value, json};

use crate::job::{archive_name, web_address};
use crate::payload::{Payload, Place, copy_and_hash, is_sha256};

const LARGEST_LIST: u64 = 32 << 20;
const MOST_JOBS: usize = 200_000;
const LONGEST_SOURCE: usize = 4096;
const FORMS: &str =
    "a job is npm:NAME, pypi:NAME, a package file, or a URL with its SHA-256; a list has one a line";

/// One job, checked as far as it can be without a worker's settings.
#[derive(Clone, Debug)]
pub struct Submission {
    pub(super) payload: Value,
}

impl Submission {
    /// A file is hashed here, unless `sha256` is given. Then it need only exist on the workers.
    pub fn new(source: &str, sha256: Option<&str>) -> Result<Self, Error> {
        let refused = |cause: String| Error::new(cause).with_hint(FORMS);
        if source.len() > LONGEST_SOURCE || source.contains(char::is_control) {
            return Err(refused(format!("`{}` is too long, or has a control character", clip(source, 80))));
        }
        let mut payload = match Place::of(source).map_err(refused)? {
            Place::Registry(text) => json!({"source": Source::parse(&text)?.to_string()}),
            Place::Url(text) => {
                let address = web_address(&text).map_err(refused)?;
                archive_name(address.path()).map_err(refused)?;
                // As a package index writes its links.
                json!({"artifact": text, "sha256": address.fragment().and_then(|it| it.strip_prefix("sha256="))})
            }
            Place::Path(text) => {
                let unreadable = |error: io::Error| refused(format!("cannot read `{text}`: {error}"));
                let path = std::path::absolute(&text).map_err(unreadable)?;
                if path.is_dir() {
                    json!({"source": path.to_string_lossy()})
                } else {
                    archive_name(&text).map_err(refused)?;
                    let own = sha256.is_none().then(|| hash(&path)).transpose().map_err(unreadable)?;
                    json!({"artifact": path.to_string_lossy(), "sha256": own})
                }
            }
        };
        if let Some(hex) = sha256 {
            payload["sha256"] = hex.to_ascii_lowercase().into();
        }
        Payload::parse(&payload.to_string()).map_err(refused)?;
        Ok(Self { payload })
    }

    /// Each line is a source, perhaps with its SHA-256 after or before it. `#` starts a comment.
    pub fn list(file: impl Read) -> Result<Vec<Self>, Error> {
        let mut bytes = Vec::new();
        let read = file.take(LARGEST_LIST + 1).read_to_end(&mut bytes);
        let size = read.map_err(|error| Error::new(format!("cannot read the list: {error}")))?;
        let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
        let lines =
            text.lines().zip(1..).flat_map(|(line, number)| line.split('\r').map(move |it| (it, number)));
        let lines = lines.map(|(line, number)| (uncommented(line), number));
        let lines: Vec<_> = lines.filter(|(line, _)| !line.is_empty()).take(MOST_JOBS + 1).collect();
        if size as u64 > LARGEST_LIST || lines.len() > MOST_JOBS {
            return Err(Error::new("the list is past 32 MiB or 200,000 jobs").with_hint("submit it in parts"));
        }
        if lines.is_empty() {
            return Err(Error::new("the list names no job").with_hint(FORMS));
        }
        let entry = |line: &str| match (
            line.split_once(char::is_whitespace),
            line.rsplit_once(char::is_whitespace),
        ) {
            _ if is_garbled && line.contains(char::REPLACEMENT_CHARACTER) => {
                Err(Error::new("it is not UTF-8").with_hint("save the list as UTF-8"))
            }
            (_, Some((source, hex))) if is_sha256(hex) => Self::new(source.trim_end(), Some(hex)),
            (Some((hex, source)), _) if is_sha256(hex) => {
                Self::new(source.trim_start_matches([' ', '\t', '*']), Some(hex))
            }
            _ => Self::new(line, None),
        };
        let numbered = |number: usize, error: Error| {
            Error::new(format!("line {number}: {error}"))
                .with_hint(format!("{}; nothing was submitted", error.hint().unwrap_or(FORMS)))
        };
        lines.into_iter().map(|(line, number)| entry(line).map_err(|error| numbered(number, error))).collect()
    }

    pub fn set_mode(&mut self, mode: Mode) {
        self.payload["mode"] = json!(mode);
    }

    pub fn set_static_severity(&mut self, severity: Severity) {
        self.payload["static_severity"] = json!(severity);
    }
}

fn hash(path: &Path) -> io::Result<String> {
    match path.metadata()?.is_file() {
        true => Ok(copy_and_hash(File::open(path)?, io::sink())?.1),
        false => Err(io::Error::other("it is not a file")),
    }
}

/// A `#` within a word belongs to a URL or a name. Joined files have a byte-order mark at each seam.
fn uncommented(line: &str) -> &str {
    let line = line.trim_start_matches('\u{feff}');
    let starts_word = |at: &usize| line[..*at].chars().next_back().is_none_or(char::is_whitespace);
    line[..line.match_indices('#').map(|(at, _)| at).find(starts_word).unwrap_or(line.len())].trim()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn payloads(list: impl AsRef<[u8]>) -> Result<Vec<Value>, String> {
        let jobs = Submission::list(list.as_ref()).map_err(|error| error.to_string())?;
        Ok(jobs.into_iter().map(|job| job.payload).collect())
    }

    #[test]
    fn a_list_is_read_however_it_was_saved() {
        let (hex, url) = ("ab".repeat(32), "https://files.example/a-1.tgz");
        let list = format!(
            "# new\n\n pypi:Acme_Notes == 1.0  # why\n{url}\t{hex}\n{url}#sha256={hex}\n{hex}  /srv/a b.whl"
        );
        let expected = vec![
            json!({"source": "pypi:acme-notes==1.0"}),
            json!({"artifact": url, "sha256": hex}),
            json!({"artifact": format!("{url}#sha256={hex}"), "sha256": hex}),
            json!({"artifact": "/srv/a b.whl", "sha256": hex}),
        ];
        let windows = format!("\u{feff}{}", list.replace('\n', "\r\n"));
        let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [list.clone().into_bytes(), list.replace('\n', "\r").into(), windows.into(), wide] {
            assert_eq!(payloads(saved), Ok(expected.clone()));
        }
    }

    #[test]
    fn a_bad_line_is_named() {
        for line in
            [&b"six"[..], b"https://files.example/a.whl", b"caf\xe9.whl", b"npm:a\0", b"pypi:a,pypi:b"]
        {
            assert!(payloads([b"npm:a\n\n", line].concat()).unwrap_err().starts_with("line 3: "));
        }
        assert!(payloads("# nothing\n").is_err());
        assert!(payloads("npm:a\n".repeat(MOST_JOBS + 1)).unwrap_err().contains("200,000"));
    }
}
