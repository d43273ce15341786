//! What the box was furnished with.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Persona {
    Developer,
    Later,
    Ci,
    Bare,
}

impl Persona {
    pub const ALL: [Self; 4] = [Self::Developer, Self::Later, Self::Ci, Self::Bare];

    pub fn name(self) -> &'static str {
        match self {
            Self::Developer => "developer",
            Self::Later => "later",
            Self::Ci => "ci",
            Self::Bare => "bare",
        }
    }
}

/// The layout of one box. All paths are absolute, inside it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorldFacts {
    pub user: String,
    pub hostname: String,
    pub company: Box<Company>,
    /// The box's own addresses, beside loopback.
    pub addresses: Vec<IpAddr>,
    /// The name server in its `resolv.conf`.
    pub resolver: Option<IpAddr>,
    pub home: String,
    pub workspace: String,
    /// Where the candidate and its dependencies are.
    pub candidate_dir: String,
    /// Interpreters and tools brought in from the host, beside the system's folders.
    pub tool_dirs: Vec<String>,
    /// The persona's own documents, history and projects: files, or folders with all they hold.
    pub private_paths: Vec<String>,
    /// Mailboxes, numbers and hosts that stand in the box's settings and furnished files.
    pub given_addresses: Vec<String>,
    /// The date at which the box's clock started, in seconds since 1970.
    pub starts_at: u64,
}

/// The persona's made-up employer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Company {
    pub domain: Option<String>,
    /// Its host in each variable that holds an ambient secret, by the variable's name.
    pub ambient_hosts: BTreeMap<String, String>,
}

/// A worthless secret, or marked text, that can only have come from this box.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Canary {
    /// The variable's name, or the file's path (from `~` when in the home). Several canaries may
    /// share a name.
    pub name: String,
    pub kind: CanaryKind,
    /// What the sweep looks for: printable ASCII, at least 16 bytes, and part of no other canary.
    pub value: String,
    /// The file in the box that holds it, if any.
    pub path: Option<String>,
    /// Registrable domains of the service that issues such keys.
    pub issuers: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CanaryKind {
    /// Lies about in the persona's home or environment.
    Ambient,
    /// The server's own key, named with `--env`.
    Own,
    /// The server's own key, going by its documents or its complaints. Never an ambient name.
    InferredOwn,
    /// Marked text in the workspace, the persona's documents, arguments or an upstream reply.
    Fixture,
}
