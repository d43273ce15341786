//! Flags that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use quaranta_analysis::{AcceptList, Severity};
use quaranta_record::{NetworkMode, Persona, Runtime};
use quaranta_report::Format;
use quaranta_run::{Error, Fetching, Options, Variable};

use crate::values;

#[derive(Args)]
#[command(next_help_heading = "Report")]
pub struct ReportFlags {
    /// text, json, html, sarif, har or warden
    #[arg(long, value_name = "F", default_value = "text")]
    pub format: Format,
    /// Exit with 1 on a finding of this severity or above: info, low, medium, high, critical
    #[arg(long, value_name = "SEVERITY", default_value = "high")]
    pub fail_on: Severity,
    /// Findings that do not count: a TOML file of [[accept]] tables, each with id = "...",
    /// reason = "..." and perhaps expires = YYYY-MM-DD
    #[arg(long, value_name = "FILE", value_parser = values::accept_list)]
    pub accept: Option<AcceptList>,
}

#[derive(Args)]
#[command(next_help_heading = "Fetching")]
pub struct FetchFlags {
    /// Use the cache alone (QUARANTA_CACHE, else your cache folder)
    #[arg(long)]
    offline: bool,
    /// The digest that the artifact must have
    #[arg(long, value_name = "HEX", value_parser = values::digest)]
    sha256: Option<String>,
    /// Run on this image, in place of this host's system and interpreter
    #[arg(long, value_name = "REFERENCE@sha256:...")]
    image: Option<String>,
}

impl FetchFlags {
    pub fn fetching(self) -> Fetching {
        let mut fetching = Fetching::default();
        (fetching.offline, fetching.sha256) = (self.offline, self.sha256);
        fetching.image = self.image;
        fetching
    }
}

#[derive(Args)]
#[command(next_help_heading = "The run")]
pub struct TraceFlags {
    /// A host that it exists to call: a name, a URL, *.domain, or none. Repeatable [default: inferred]
    #[arg(long, value_name = "HOST", value_parser = values::api)]
    api: Vec<String>,
    /// Set a variable. NAME alone plants a canary as its own key; your value is never read
    #[arg(long, value_name = "NAME[=VALUE]", value_parser = values::variable)]
    env: Vec<Variable>,
    /// A credential file or folder that is its job to read, such as ~/.kube/config
    #[arg(long, value_name = "PATH", value_parser = values::used_path)]
    uses: Vec<String>,
    /// Where the recording goes: a new or empty folder [default: in your state folder]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// native shares this machine's kernel; runsc puts gVisor between them
    /// [default: native; runsc with --format warden]
    #[arg(long, value_name = "R", value_parser = values::runtime)]
    pub runtime: Option<Runtime>,
    /// sink answers everything locally; none fails every attempt, and records it
    #[arg(long, value_name = "M", default_value = "sink", value_parser = values::network)]
    network: NetworkMode,
    /// Idle time on the box's clock; 0 for none [default: 40d]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    idle: Option<Duration>,
    /// Let idle time pass unskipped
    #[arg(long)]
    real_time: bool,
    /// Skip reading its code, and so the extra run with its switches on
    #[arg(long)]
    no_read: bool,
    /// Open with MCP's stateless revision, for a server that speaks older ones too
    #[arg(long)]
    stateless: bool,
    /// developer, later, ci or bare. Repeatable [default: the first three]
    #[arg(long, value_name = "P", value_delimiter = ',', value_parser = values::persona)]
    persona: Vec<Persona>,
    /// Calls of each tool in each round [default: enough for 100 in all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    calls: Option<u32>,
    /// Fixes canaries, fixtures and arguments [default: random, and reported]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    fetch: FetchFlags,
    #[command(flatten)]
    limits: LimitFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
struct LimitFlags {
    /// Real time for the whole run, less fetching and --real-time idle [default: 300s]
    #[arg(long, value_name = "DURATION", value_parser = values::timeout)]
    timeout: Option<Duration>,
    /// Memory for each box [default: 2G]
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    memory: Option<u64>,
    /// What each box may write [default: 1G, or half of --memory]
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    disk: Option<u64>,
    /// Processors for each box [default: 4]
    #[arg(long, value_name = "N", value_parser = values::cpus)]
    cpus: Option<f64>,
    /// Processes and threads in each box [default: 512]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pids: Option<u32>,
}

impl TraceFlags {
    /// Warden accepts gVisor alone.
    pub fn fit_to(&mut self, format: Format) -> Result<(), Error> {
        if format == Format::Warden && *self.runtime.get_or_insert(Runtime::Runsc) != Runtime::Runsc {
            return Err(Error::new("Warden accepts only runs under gVisor")
                .with_hint("leave out --runtime native, or choose another format"));
        }
        Ok(())
    }

    /// The defaults of a live run, whose idle time really passes.
    pub fn default_to_live(&mut self) {
        self.idle.get_or_insert_default();
        if self.persona.is_empty() {
            self.persona.push(Persona::Developer);
        }
    }

    pub fn options(self) -> Result<Options, Error> {
        let mut options = Options::default();
        options.api = match self.api.iter().any(|host| host == "none") {
            true if self.api.iter().any(|host| host != "none") => {
                return Err(
                    Error::new("--api none cannot go with another --api").with_hint("leave one of them out")
                );
            }
            true => Some(Vec::new()),
            false => Some(self.api).filter(|hosts| !hosts.is_empty()),
        };
        if !self.persona.is_empty() {
            options.personas =
                Persona::ALL.into_iter().filter(|persona| self.persona.contains(persona)).collect();
        }
        options.fetching = self.fetch.fetching();
        options.env = self.env;
        options.uses = self.uses;
        options.out = self.out;
        options.runtime = self.runtime.unwrap_or(options.runtime);
        options.network = self.network;
        options.idle = self.idle.unwrap_or(options.idle);
        options.real_time = self.real_time;
        options.read = !self.no_read;
        options.calls = self.calls;
        options.stateless = self.stateless;
        options.seed = self.seed.unwrap_or(options.seed);

        let (limits, given) = (&mut options.limits, self.limits);
        limits.time = given.timeout.unwrap_or(limits.time);
        limits.memory = given.memory.unwrap_or(limits.memory);
        // What a box writes is held in memory.
        limits.disk = given.disk.unwrap_or(limits.memory / 2);
        limits.cpus = given.cpus.unwrap_or(limits.cpus);
        limits.pids = given.pids.unwrap_or(limits.pids);
        Ok(options)
    }
}
