//! What the tracer and the boundary saw. Process ids are those inside the box.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::{Payload, Untrusted};

/// The layers that held this box.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Confinement {
    pub layers: Vec<String>,
    /// Each limit in words, with the mechanism that enforced it.
    pub limits: Vec<String>,
}

/// A process that quaranta itself started. Its first `exec` follows, and is not a child.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub pid: u32,
    pub argv: Vec<Untrusted>,
    pub actor: Actor,
    /// The package whose code this runs, where that is known.
    pub package: Option<Untrusted>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Actor {
    Candidate,
    /// A package manager. The process's own activity is not the candidate's; its children's is.
    Installer,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fork {
    pub pid: u32,
    pub parent: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exec {
    pub pid: u32,
    /// The file named, made absolute. For a script this is the script, not its interpreter.
    pub path: Untrusted,
    pub argv: Vec<Untrusted>,
    /// The errno's name, such as `ENOENT`.
    pub error: Option<String>,
}

/// The end of a launched process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exit {
    pub pid: u32,
    pub status: ExitStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ExitStatus {
    Code(i32),
    Signal(i32),
}

impl std::fmt::Display for ExitStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit code {code}"),
            Self::Signal(signal) => write!(f, "signal {signal}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileAccess {
    pub pid: u32,
    pub op: FileOp,
    /// Absolute. After a successful open, this is what the descriptor points to, with links and
    /// `/proc/self` resolved. For a rename or a link, it is the new name.
    pub path: Untrusted,
    /// The old name of a rename, or what a link points to.
    pub from: Option<Untrusted>,
    /// The errno's name. A `check` is seen without its result.
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileOp {
    /// Opened for reading. An open for both reading and writing gives a `read` and a `write`.
    Read,
    /// A folder was opened.
    List,
    /// `stat`, `access`, `readlink` and their kin.
    Check,
    /// Opened for writing, created or truncated.
    Write,
    Mkdir,
    Rename,
    Link,
    Symlink,
    /// A file or a folder was removed.
    Unlink,
    Chmod,
}

/// A written file, as it was just before it was removed, or at the end of the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileContent {
    pub path: Untrusted,
    pub content: Payload,
}

/// Reads and checks of the system's folders and of the candidate's own code, counted only.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RoutineReads {
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SocketCall {
    pub pid: u32,
    pub op: SocketOp,
    pub address: SocketAddress,
    /// A datagram socket's `connect` sends nothing: resolvers use it to sort addresses.
    pub datagram: bool,
    /// The errno's name. A connection still in progress is no error.
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SocketOp {
    Connect,
    /// A send that names its destination.
    Send,
    Bind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SocketAddress {
    Inet(SocketAddr),
    /// A path, or `@` and an abstract name.
    Unix(Untrusted),
}

/// A system call that the boundary's filter refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Refused {
    pub pid: u32,
    /// The call's name, such as `mount` or `io_uring_setup`; `i386` or `x32` for those entry
    /// points; `clone`, `socket` or `ioctl` where only certain arguments are refused.
    pub call: String,
    /// The argument that mattered, such as `CLONE_NEWUSER`, `AF_VSOCK` or `TIOCSTI`.
    pub detail: Option<String>,
}

/// A call that gVisor's kernel reported and the tracer did not. It is found out when the box ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unseen {
    pub pid: u32,
    /// `execve` or `connect`.
    pub call: String,
    /// The start of the command line, or the address.
    pub target: Untrusted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LimitHit {
    pub limit: Limit,
    /// The limit's value in words, such as `512 MiB`.
    pub value: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Limit {
    Memory,
    Processes,
    Disk,
    Output,
    Time,
}

impl Limit {
    /// As in "the process limit".
    pub fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Processes => "process",
            Self::Disk => "disk",
            Self::Output => "output",
            Self::Time => "time",
        }
    }
}

/// The end of an idle period.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Idled {
    /// How long it lasted on the box's clock.
    pub seconds: f64,
    /// The part of that which was skipped.
    pub skipped_seconds: f64,
    /// Ticks of a fast timer were passed over, so code that counts them fell behind.
    pub ticks_dropped: bool,
    /// A process never slept, and the clock moved while it ran.
    pub forced: bool,
}
