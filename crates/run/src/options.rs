//! What the caller chooses.

use std::path::PathBuf;
use std::time::Duration;

use quaranta_record::{Mode, NetworkMode, Persona, Runtime, Settings};
use quaranta_sandbox::Limits;

use crate::Inputs;
use crate::live::Live;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Fetching {
    /// Use the cache alone.
    pub offline: bool,
    /// Leave out a package's dependencies and its build back end.
    pub no_deps: bool,
    /// The digest, in hex, that the artifact must have.
    pub sha256: Option<String>,
    /// `REFERENCE@sha256:...` or `PATH@sha256:...`: the image to run on, in place of the host's system.
    pub image: Option<String>,
    /// Where newly fetched packages go, so that the cache is only read. Images still go to the cache.
    pub side_cache: Option<PathBuf>,
    /// The resolved packages of an earlier run, to be fetched again.
    pub(crate) lock: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub name: String,
    /// Without one, it holds a canary as the server's own key.
    pub value: Option<String>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    pub fetching: Fetching,
    pub mode: Mode,
    pub runtime: Runtime,
    /// Added to the candidate's command.
    pub args: Vec<String>,
    /// As in [`Settings::api`].
    pub api: Option<Vec<String>>,
    pub env: Vec<Variable>,
    pub uses: Vec<String>,
    /// Where the recording goes. Without it, a new folder in the user's state folder.
    pub out: Option<PathBuf>,
    pub network: NetworkMode,
    pub idle: Duration,
    pub real_time: bool,
    pub personas: Vec<Persona>,
    pub calls: Option<u32>,
    /// Open with the stateless revision.
    pub stateless: bool,
    pub seed: u64,
    /// For each persona's box, but the time is for the whole run.
    pub limits: Limits,
    pub inputs: Inputs,
    /// Read its code too, and try the switches found there.
    pub read: bool,
    pub(crate) live: Option<Live>,
    /// Added to the command in the run with switches on.
    pub(crate) switch_flags: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        use std::hash::BuildHasher;
        Self {
            fetching: Fetching::default(),
            mode: Mode::Mcp,
            runtime: Runtime::Native,
            args: Vec::new(),
            api: None,
            env: Vec::new(),
            uses: Vec::new(),
            out: None,
            network: NetworkMode::Sink,
            idle: Duration::from_secs(40 * 86_400),
            real_time: false,
            personas: vec![Persona::Developer, Persona::Later, Persona::Ci],
            calls: None,
            stateless: false,
            // Short enough to type again, and to survive any JSON reader.
            seed: std::hash::RandomState::new().hash_one(()) % 1_000_000_000,
            limits: Limits::default(),
            inputs: Inputs::default(),
            read: true,
            live: None,
            switch_flags: Vec::new(),
        }
    }
}

impl Options {
    pub(crate) fn settings(&self) -> Settings {
        Settings {
            mode: self.mode,
            runtime: self.runtime,
            network: self.network,
            seed: self.seed,
            api: self.api.clone(),
            uses: self.uses.clone(),
            variables: self.env.iter().filter(|it| it.value.is_some()).map(|it| it.name.clone()).collect(),
            idle_seconds: self.idle.as_secs_f64(),
            real_time: self.real_time,
            personas: self.personas.clone(),
        }
    }

    /// Idle time that really passes is not held against the limit.
    pub(crate) fn time_allowed(&self) -> Duration {
        self.limits.time + if self.real_time { self.idle } else { Duration::ZERO }
    }
}

/// Follows a run, from any of its threads.
pub trait Watcher: Sync {
    /// What is under way, as one escaped line.
    fn progress(&self, _persona: Option<Persona>, _text: &str) {}

    /// The run should stop now, and keep what it has seen.
    fn is_interrupted(&self) -> bool {
        false
    }
}

impl Watcher for () {}
