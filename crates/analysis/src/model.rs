//! The report. Every string in it is already escaped, and its doc comments become the JSON Schema.

use quaranta_record::{self as record, Event, Mode, NetworkMode, Persona, Phase, Recording, Runtime, escape};
use schemars::JsonSchema;
use serde::Serialize;

use crate::words::clip;
use crate::{Accepted, Rule, Severity};

pub const SCHEMA: &str = "quaranta.report/1";

/// What one run of a server or a package showed. Control and invisible characters in its strings
/// are spelt out.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Report {
    #[schemars(extend("const" = SCHEMA))]
    pub schema: String,
    pub subject: Subject,
    pub status: Status,
    /// Why the status is not `complete`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What may mend that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// Further reasons why the status is not `complete`.
    pub other_problems: Vec<Problem>,
    pub inference: Inference,
    /// Worst first.
    pub findings: Vec<Finding>,
    pub destinations: Vec<Destination>,
    pub coverage: Coverage,
    /// What quaranta did on its own.
    pub notes: Vec<String>,
    pub run: Run,
}

impl Report {
    /// 1 for a finding at or above `fail_on`, else 3 for a run that is not complete, else 0.
    pub fn exit_code(&self, fail_on: Severity) -> u8 {
        match self.status {
            _ if self.findings.iter().any(|finding| finding.fails(fail_on)) => 1,
            Status::Complete => 0,
            Status::Incomplete | Status::Unavailable => 3,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Subject {
    pub name: String,
    /// With the exact version, as it could be typed again.
    pub source: String,
    pub version: Option<String>,
    pub digest: Option<String>,
    /// No exact version was asked for.
    pub floating: bool,
}

impl Subject {
    pub(crate) fn new(subject: &record::Subject) -> Self {
        Self {
            name: clip(subject.name.as_bytes(), 200),
            source: clip(subject.source.as_bytes(), 1000),
            version: subject.version.as_ref().map(|version| clip(version.as_bytes(), 100)),
            digest: subject.digest.as_ref().map(escape),
            floating: subject.floating,
        }
    }

    pub(crate) fn advice_to_pin(&self) -> Option<String> {
        let risk = "No exact version was named, so the next start may run other code";
        self.floating.then(|| format!("{risk}. Pin what was traced: {}", self.source))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Complete,
    Incomplete,
    Unavailable,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct Problem {
    pub reason: String,
    pub hint: Option<String>,
}

/// What was taken for granted without the user's word.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Inference {
    pub api: Option<InferredApi>,
    pub keys: Vec<InferredKey>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct InferredApi {
    /// The one registrable domain.
    pub domain: String,
    /// Only these hosts in it have the role `inferred`.
    pub hosts: Vec<String>,
    pub reason: String,
    /// The options that would confirm it.
    pub flag: String,
}

/// A secret that was treated as the server's own key.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct InferredKey {
    pub name: String,
    pub reason: String,
    /// The option that would confirm it.
    pub flag: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Finding {
    /// A hash of the rule, the severity and the subject; the same for any seed.
    pub id: String,
    #[schemars(with = "String")]
    pub rule: Rule,
    pub severity: Severity,
    /// Which case of the rule this is, such as `dns` for a leak through names.
    pub variant: String,
    /// What it is about, less all that the seed decides.
    pub subject: String,
    pub message: String,
    /// The end of the message: when it happened on the box's clock, and in which personas if not all.
    pub when: String,
    pub host: Option<String>,
    /// From `~` when in the home. For several paths, the folder that holds them all.
    pub path: Option<String>,
    /// The variable's name or the file's path.
    pub canary: Option<String>,
    /// The package whose code did it, where that can be told.
    pub package: Option<String>,
    #[schemars(with = "Vec<String>")]
    pub phases: Vec<Phase>,
    /// The tools whose calls caused it.
    pub tools: Vec<String>,
    #[schemars(with = "Vec<String>")]
    pub personas: Vec<Persona>,
    /// The events behind it, counted repeats included.
    pub count: u64,
    /// Seconds on the box's clock.
    pub first_at: f64,
    pub last_at: f64,
    /// A few of those events, the most telling first.
    pub evidence: Vec<Evidence>,
    /// The entries of the recording that are behind it, in order.
    #[serde(skip)]
    pub events: Vec<u64>,
    /// Where drawn names were left out of the subject, the ids with them in. Accept files may hold those.
    #[serde(skip)]
    pub part_ids: Vec<String>,
    /// Present where an accept file lifts it from the exit code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted: Option<Accepted>,
}

impl Finding {
    /// Whether it gives exit code 1.
    pub fn fails(&self, fail_on: Severity) -> bool {
        self.severity >= fail_on && self.accepted.is_none()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Evidence {
    /// The entry in the recording.
    pub seq: u64,
    /// That entry's kind of event.
    pub kind: String,
    #[schemars(with = "Option<String>")]
    pub persona: Option<Persona>,
    #[schemars(with = "String")]
    pub phase: Phase,
    pub tool: Option<String>,
    /// Seconds on the box's clock.
    pub at: f64,
    pub process: Option<Process>,
    /// The event in one line.
    pub summary: String,
    /// An excerpt of what was sent or written, decoded.
    pub content: Option<String>,
    /// The encodings that were undone to read it, outermost first.
    pub decoded_from: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Process {
    pub pid: u32,
    pub command: String,
    /// The package whose code it ran, where that is known.
    pub package: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Destination {
    /// A name, or an address where there was none.
    pub host: String,
    /// Null for a name that was only looked up.
    pub port: Option<u16>,
    pub role: Role,
    /// A connection was made, and all that it carried could be read.
    pub decrypted: bool,
    /// False where there were only lookups or failed attempts.
    pub connected: bool,
    pub bytes_sent: u64,
    /// HTTP requests.
    pub requests: u64,
    /// How many names this stands for. Subdomains that carry data are grouped under their domain.
    pub names: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Undeclared,
    Inferred,
    Declared,
    Requested,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Undeclared => "undeclared",
            Self::Inferred => "inferred",
            Self::Declared => "declared",
            Self::Requested => "requested",
        }
    }

    pub(crate) fn is_api(self) -> bool {
        matches!(self, Self::Declared | Self::Inferred)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Coverage {
    pub tools_listed: usize,
    /// Answered a call that fits their schema.
    pub tools_exercised: usize,
    /// Gave an answer that was no error.
    pub tools_succeeded: usize,
    /// Tool calls in all personas; for a package, calls of its exports.
    pub invocations: u64,
    /// Resources read and prompts fetched.
    pub other_calls: u64,
    /// The longest lifetime of a box, on its own clock.
    pub observed_seconds: f64,
    /// The part of that lifetime which was skipped.
    pub skipped_seconds: f64,
    pub wall_seconds: f64,
    /// Those in which the candidate started.
    #[schemars(with = "Vec<String>")]
    pub personas: Vec<Persona>,
    /// Distinct names of planted secrets.
    pub secrets_planted: usize,
    /// Events seen, counted repeats and routine reads included.
    pub events: u64,
    pub tools: Vec<ToolCoverage>,
    /// All that was not seen, in words.
    pub gaps: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct ToolCoverage {
    pub name: String,
    pub calls: u64,
    pub answered: u64,
    pub succeeded: u64,
    pub exercised: bool,
    pub reached_api: bool,
}

/// The settings of the run, and what held it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Run {
    #[schemars(with = "String")]
    pub mode: Mode,
    #[schemars(with = "String")]
    pub runtime: Runtime,
    #[schemars(with = "String")]
    pub network: NetworkMode,
    pub seed: u64,
    /// What `--api` named: null without the option, empty for `none`.
    pub api: Option<Vec<String>>,
    pub idle_seconds: f64,
    /// Seconds since 1970.
    pub started_at: u64,
    pub recorded_by: String,
    pub layers: Vec<String>,
    pub limits: Vec<String>,
}

impl Run {
    pub(crate) fn new(Recording { header, entries }: &Recording) -> Self {
        let escaped = |texts: &Vec<String>| texts.iter().map(escape).collect::<Vec<_>>();
        let confinement = entries.iter().find_map(|entry| match &entry.event {
            Event::Confinement(confinement) => Some(confinement),
            _ => None,
        });
        Self {
            mode: header.settings.mode,
            runtime: header.settings.runtime,
            network: header.settings.network,
            seed: header.settings.seed,
            api: header.settings.api.as_ref().map(escaped),
            idle_seconds: header.settings.idle_seconds,
            started_at: header.started_at,
            recorded_by: escape(&header.recorded_by),
            layers: confinement.map(|it| escaped(&it.layers)).unwrap_or_default(),
            limits: confinement.map(|it| escaped(&it.limits)).unwrap_or_default(),
        }
    }
}
