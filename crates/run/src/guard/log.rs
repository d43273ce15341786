//! What guard refused: each line once, on standard error and in a file of bounded size.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use nix::fcntl::OFlag;
use quaranta_analysis::words::clip;
use quaranta_policy::{Endpoint, Policy};
use quaranta_record::{Carrier, Connection, Data, Event, Peer, Remark};

use crate::{Error, output};

const MOST_LINES: usize = 500;
const LONGEST_LINE: usize = 700;
/// A larger file starts afresh with the next run.
const LARGEST_FILE: u64 = 1 << 20;

/// The default one is silent.
#[derive(Clone, Default)]
pub(crate) struct Log(Option<Arc<Mutex<Open>>>);

struct Open {
    file: Option<(File, PathBuf)>,
    known: HashSet<String>,
}

impl Log {
    pub(super) fn open(named: Option<&Path>, policy: &Path) -> Result<Self, Error> {
        let name = Path::new(policy.file_stem().unwrap_or_default()).with_added_extension("log");
        let usual = || Some(output::state_folder()?.join("guard").join(name));
        let path = named.map(PathBuf::from).or_else(usual).unwrap_or_default();
        let (file, failure) = match open_file(&path) {
            Ok(file) => (Some((file, path)), None),
            Err(error) => (None, Some(format!("cannot write the log {}: {error}", path.display()))),
        };
        let log = Self(Some(Arc::new(Mutex::new(Open { file, known: HashSet::new() }))));
        match failure {
            Some(failure) if named.is_some() => return Err(Error::new(failure)),
            Some(failure) => log.say(failure),
            None => {}
        }
        Ok(log)
    }

    pub(super) fn path(&self) -> Option<PathBuf> {
        Some(self.0.as_ref()?.lock().ok()?.file.as_ref()?.1.clone())
    }

    pub(super) fn say(&self, line: impl AsRef<[u8]>) {
        let Some(Ok(mut open)) = self.0.as_ref().map(|open| open.lock()) else { return };
        let line = match open.known.len() {
            ..MOST_LINES => clip(line, LONGEST_LINE),
            _ => format!("no more than {MOST_LINES} lines are logged in one run"),
        };
        if open.known.insert(line.clone()) {
            if let Some((file, _)) = &mut open.file {
                _ = file.write_all(format!("{:.0} {line}\n", jiff::Timestamp::now()).as_bytes());
            }
            _ = io::stderr().write_all(format!("quaranta guard: {line}\n").as_bytes());
        }
    }

    /// Notes an event of the gateway's, if it tells of something that did not go through.
    pub(super) fn observe(&self, event: &Event, policy: &Policy) {
        let host =
            |peer: &Peer| peer.host.as_ref().map_or(peer.address.ip().to_string(), |it| it.lossy().into());
        match event {
            Event::Connection(Connection { peer }) if !policy.allows(&host(peer), peer.address.port()) => {
                self.say(match Endpoint::new(&host(peer), peer.address.port()) {
                    Ok(to) => format!("refused {to}; to allow it, add under [network]: allow = [\"{to}\"]"),
                    Err(_) => format!("refused {}, which is no valid host", host(peer)),
                });
            }
            Event::Data(Data { peer, carrier: Carrier::Udp, .. }) => {
                self.say(format!(
                    "refused UDP to {}:{}; no policy allows UDP",
                    host(peer),
                    peer.address.port()
                ));
            }
            Event::Tls(tls) => {
                tls.failure.iter().for_each(|why| self.say(format!("{}: {why}", host(&tls.peer))))
            }
            Event::Gap(Remark { text, hint }) | Event::Incomplete(Remark { text, hint }) => {
                self.say(hint.as_ref().map_or(text.to_string(), |hint| format!("{text}; {hint}")));
            }
            Event::Lost(_) => self.say("dropped a connection or a datagram: too many at once, or unreadable"),
            _ => {}
        }
    }
}

fn open_file(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut options = File::options();
    let file =
        options.create(true).append(true).mode(0o600).custom_flags(OFlag::O_NOFOLLOW.bits()).open(path)?;
    if file.metadata()?.len() > LARGEST_FILE {
        file.set_len(0)?;
    }
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_leaves_a_small_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        fs::write(&path, vec![b'\n'; 2 << 20]).unwrap();
        let log = Log::open(Some(&path), Path::new("policy.toml")).unwrap();
        // Lines that are known already, so that the test prints only its last ones.
        log.0
            .as_ref()
            .unwrap()
            .lock()
            .unwrap()
            .known
            .extend((1..MOST_LINES).map(|number| number.to_string()));
        (0..5000).for_each(|number| log.say(format!("line\n{number}")));
        let written = fs::read_to_string(path).unwrap();
        assert_eq!(written.lines().count(), 2);
        assert!(written.contains(r"line\n0") && written.contains("no more than"));
    }
}
