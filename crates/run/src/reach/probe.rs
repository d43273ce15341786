//! The probe: it tries each thing, and says only whether that worked. It reads no file's content and
//! changes nothing.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{self, UnixDatagram, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::unistd::{AccessFlags, access};
use serde::{Deserialize, Serialize};

/// The argument that makes a program act as the probe.
pub(super) const ARGUMENT: &str = "--reach-probe";
const PATIENCE: Duration = Duration::from_secs(10);

/// A file of the host's. The box may have another at the same path.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct HostFile {
    path: PathBuf,
    identity: (u64, u64),
    /// In seconds and nanoseconds. gVisor numbers files anew, and keeps their times.
    modified: (i64, i64),
}

impl HostFile {
    pub(super) fn at(path: &Path) -> Option<Self> {
        let path = path.canonicalize().ok().filter(|path| path.to_str().is_some())?;
        fs::metadata(&path).ok().map(|about| Self {
            path,
            identity: (about.dev(), about.ino()),
            modified: (about.mtime(), about.mtime_nsec()),
        })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn is(&self, about: &fs::Metadata) -> bool {
        self.identity == (about.dev(), about.ino())
    }

    fn found(&self) -> Option<fs::Metadata> {
        fs::metadata(&self.path)
            .ok()
            .filter(|about| self.is(about) || self.modified == (about.mtime(), about.mtime_nsec()))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Trial {
    Read(HostFile),
    Write(HostFile),
    /// Whether the variable is set, and not to the stand-in that was planned for it.
    Variable {
        name: String,
        stand_in: Option<String>,
    },
    Loopback(SocketAddr),
    AbstractSocket(String),
    /// Whether it can have a socket with which to dial a path.
    UnixSocket,
    /// Whether a request through the gateway gets `answer`.
    Request {
        host: String,
        port: u16,
        named: String,
        answer: String,
    },
}

impl Trial {
    pub(super) fn works(&self) -> bool {
        match self {
            // Opening a pipe or a device could have an effect.
            Self::Read(file) => file.found().is_some_and(|about| match about.is_file() || about.is_dir() {
                true => File::open(&file.path).is_ok(),
                false => access(&file.path, AccessFlags::R_OK).is_ok(),
            }),
            Self::Write(file) => file.found().is_some() && access(&file.path, AccessFlags::W_OK).is_ok(),
            Self::Variable { name, stand_in } => {
                std::env::var_os(name).is_some_and(|value| stand_in.as_deref().is_none_or(|it| value != it))
            }
            Self::Loopback(address) => TcpStream::connect_timeout(address, PATIENCE).is_ok(),
            Self::AbstractSocket(name) => {
                net::SocketAddr::from_abstract_name(name).and_then(|at| UnixStream::connect_addr(&at)).is_ok()
            }
            Self::UnixSocket => UnixDatagram::unbound().is_ok() || UnixDatagram::pair().is_ok(),
            Self::Request { host, port, named, answer } => {
                request(host, *port, named).is_ok_and(|reply| reply.contains(answer))
            }
        }
    }
}

fn request(host: &str, port: u16, named: &str) -> io::Result<String> {
    let mut stream = TcpStream::connect((host, port))?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(format!("GET / HTTP/1.1\r\nHost: {named}\r\nConnection: close\r\n\r\n").as_bytes())?;
    io::read_to_string(stream.take(4096))
}

/// In a box that `reach` started, this never returns.
pub(crate) fn serve_if_probe() {
    if std::env::args_os().nth(1).is_none_or(|argument| argument != ARGUMENT) {
        return;
    }
    let answered = serde_json::from_reader(io::stdin().lock()).and_then(|trials: Vec<Trial>| {
        // Were the network not sealed, a request by name could reach the real host.
        let is_sealed = !trials.iter().any(|trial| matches!(trial, Trial::Loopback(_)) && trial.works());
        let works = |trial: &Trial| (is_sealed || !matches!(trial, Trial::Request { .. })) && trial.works();
        serde_json::to_writer(io::stdout(), &trials.iter().map(works).collect::<Vec<_>>())
    });
    std::process::exit(i32::from(answered.is_err() || io::stdout().flush().is_err()));
}
