//! What a box is made of. It holds what is listed here and the system's folders or an image, and no more.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use quaranta_record::{Actor, NetworkMode, Runtime, Untrusted};
use serde::{Deserialize, Serialize};

/// Brought in read-only, where the host has them.
pub const SYSTEM_DIRS: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spec {
    pub runtime: Runtime,
    pub hostname: String,
    pub uid: u32,
    pub gid: u32,
    /// An unpacked root file system that takes the place of [`SYSTEM_DIRS`]. It must have been
    /// [handed over](crate::hand_over), and is never changed. It may be hostile: all else that is
    /// listed here goes on top of it, and a link of its own that is in the way is dropped.
    pub image: Option<PathBuf>,
    /// The box may change its view of the image, within [`Limits::disk`].
    pub image_is_writable: bool,
    /// Empty at first, and the home leads. Together they hold at most [`Limits::disk`].
    pub writable: Vec<PathBuf>,
    /// Host files and folders, read-only at the same path.
    pub host_paths: Vec<PathBuf>,
    pub overlays: Vec<Overlay>,
    pub files: Vec<File>,
    /// Put over files that a mount brought in, where those exist.
    pub replaced: Vec<(PathBuf, Untrusted)>,
    /// Files and folders that a mount brought in, shown as empty.
    pub masked: Vec<PathBuf>,
    /// Files that a mount brought in, shown as links that lead nowhere.
    pub absent: Vec<PathBuf>,
    pub network: Network,
    pub limits: Limits,
    pub trace: Trace,
    /// With these the box is for real use: it has no tracer, no clock and no deadline.
    pub grants: Option<Grants>,
}

/// The user's own files, at the same paths as on the host. No folder in these paths is a link.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Grants {
    /// Each with whether it is writable. The box must have a file or folder there to put it on.
    pub paths: BTreeMap<PathBuf, bool>,
    /// What stays read-only, and in its place, within the writable ones.
    pub frozen: BTreeSet<PathBuf>,
    /// The user's, since the files that it makes there are real.
    pub umask: u32,
}

/// A host folder that the box may change without the host seeing it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overlay {
    pub host: PathBuf,
    pub at: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct File {
    pub path: PathBuf,
    pub content: Content,
    pub mode: u32,
    /// Seconds since 1970.
    pub modified: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Content {
    Bytes(Untrusted),
    Link(PathBuf),
    Folder,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Network {
    pub mode: NetworkMode,
    /// The box's own addresses. Connections to them stay in the box.
    pub addresses: Vec<IpAddr>,
    pub resolver: Option<IpAddr>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub memory: u64,
    pub disk: u64,
    /// Processes and threads.
    pub pids: u32,
    pub cpus: f64,
    /// Real time.
    pub time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory: 2 << 30, disk: 1 << 30, pids: 512, cpus: 4.0, time: Duration::from_secs(300) }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trace {
    /// Folders whose reads are only counted.
    pub routine: Vec<PathBuf>,
    /// Files in those folders whose reads are recorded all the same.
    pub watched: Vec<PathBuf>,
    /// How far the box's date starts ahead of the real one.
    pub clock_ahead: Duration,
    /// The least uptime that the box starts with.
    pub uptime: Duration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Command {
    pub argv: Vec<String>,
    /// The whole environment.
    pub env: Vec<(String, String)>,
    pub cwd: PathBuf,
    pub actor: Actor,
    pub package: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Signal {
    Term,
    Kill,
    Other(i32),
}
