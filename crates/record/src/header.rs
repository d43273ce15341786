//! The first line of a recording: what was traced, and with which settings.

use serde::{Deserialize, Serialize};

use crate::{Persona, Untrusted};

pub const FORMAT: &str = "quaranta.recording";
pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub format: String,
    pub version: u32,
    /// The release of quaranta that made the recording.
    pub recorded_by: String,
    /// Real time, in seconds since 1970.
    pub started_at: u64,
    pub subject: Subject,
    pub settings: Settings,
}

impl Header {
    pub fn new(subject: Subject, settings: Settings) -> Self {
        Self {
            format: FORMAT.into(),
            version: FORMAT_VERSION,
            recorded_by: env!("CARGO_PKG_VERSION").into(),
            started_at: std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs()),
            subject,
            settings,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Subject {
    pub name: Untrusted,
    /// The source with its exact version, as it could be typed again.
    pub source: Untrusted,
    pub version: Option<Untrusted>,
    /// Of the artifact, or of a folder's files: `sha512-...` or `sha256-...`.
    pub digest: Option<String>,
    /// One line for each resolved package: name, version and hash.
    pub lock: Untrusted,
    /// Of `lock`, as `sha256-HEX`.
    pub tree: Option<String>,
    /// The source named no exact version, so tomorrow it may mean other code.
    pub floating: bool,
    pub documents: Documents,
}

impl Subject {
    /// Where an entry of a config or a `server.json` gave it `name`, the package has another.
    pub fn package_name(&self) -> String {
        let source = self.source.lossy();
        let named = match source.split_once(':') {
            Some(("npm", rest)) => rest.rsplit_once('@').map(|(name, _)| name),
            Some(("pypi", rest)) => rest.split(['[', '=']).next(),
            _ => None,
        };
        named.filter(|name| !name.is_empty()).map_or_else(|| self.name.lossy().into(), Into::into)
    }
}

/// What the candidate says of itself. A claim, never an excuse.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Documents {
    pub description: Untrusted,
    /// Home page, repository and the like, from its manifest.
    pub links: Vec<Untrusted>,
    pub readme: Untrusted,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub mode: Mode,
    pub runtime: Runtime,
    pub network: NetworkMode,
    pub seed: u64,
    /// Lower-case hosts, addresses and `*.domain` patterns. Absent without `--api`; empty for
    /// `--api none`.
    pub api: Option<Vec<String>>,
    /// Paths given to `--uses`, starting with `~/` or `/`.
    pub uses: Vec<String>,
    /// The names of the variables that `--env` gave a value.
    pub variables: Vec<String>,
    pub idle_seconds: f64,
    pub real_time: bool,
    pub personas: Vec<Persona>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Mcp,
    Package,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    #[default]
    Native,
    Runsc,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NetworkMode {
    /// Everything is answered locally.
    #[default]
    Sink,
    /// The hosts that the user named are really reached, and the rest are answered locally.
    Live,
    /// Every attempt fails, and is recorded.
    None,
}
