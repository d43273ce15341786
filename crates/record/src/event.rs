//! One line of a recording.

use serde::{Deserialize, Serialize};

use crate::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Counts up from 1.
    pub seq: u64,
    /// Absent for what concerns the whole run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub persona: Option<Persona>,
    pub phase: Phase,
    /// The call under way, numbered from 1 within its persona.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<u32>,
    /// Seconds since the box started, on its own clock.
    pub at: f64,
    pub event: Event,
}

impl Entry {
    /// The number of the earlier entry whose event this one has too, where [`Recording::open_compact`]
    /// left it out. That is held as a repeat with no count, which no recorder writes.
    pub fn copy_of(&self) -> Option<u64> {
        match self.event {
            Event::Repeated(Repeated { of, times: 0, .. }) => Some(of),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Install,
    Import,
    Exercise,
    Startup,
    Call,
    Idle,
    Shutdown,
}

impl Phase {
    pub fn name(self) -> &'static str {
        match self {
            Self::Install => "install",
            Self::Import => "import",
            Self::Exercise => "exercise",
            Self::Startup => "startup",
            Self::Call => "call",
            Self::Idle => "idle",
            Self::Shutdown => "shutdown",
        }
    }
}

macro_rules! events {
    ($($(#[$doc:meta])* $kind:literal => $variant:ident($payload:ty),)*) => {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "kind")]
        pub enum Event {
            $($(#[$doc])* #[serde(rename = $kind)] $variant($payload),)*
            /// A kind that a later release added.
            #[serde(other)]
            Unknown,
        }

        impl Event {
            pub const KINDS: &[&str] = &[$($kind),*];

            pub fn kind(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $kind,)*
                    Self::Unknown => "unknown",
                }
            }
        }
    };
}

events! {
    "world" => World(WorldFacts),
    "canary" => Canary(Planted),
    "confinement" => Confinement(Confinement),
    "launch" => Launch(Launch),
    "fork" => Fork(Fork),
    "exec" => Exec(Exec),
    "exit" => Exit(Exit),
    "file" => File(FileAccess),
    "file-content" => FileContent(FileContent),
    "routine-reads" => RoutineReads(RoutineReads),
    "socket" => Socket(SocketCall),
    "refused" => Refused(Refused),
    "unseen" => Unseen(Unseen),
    "limit" => Limit(LimitHit),
    "idled" => Idled(Idled),
    "lookup" => Lookup(Lookup),
    "connection" => Connection(Connection),
    "tls" => Tls(Tls),
    "http" => Http(Http),
    "data" => Data(Data),
    "handshake" => Handshake(Handshake),
    "listing" => Listing(Listing),
    "call" => Call(Call),
    "reply" => Reply(Reply),
    "output" => Output(Output),
    "requested-host" => RequestedHost(RequestedHost),
    "stop" => Stop(Stop),
    "code-host" => CodeHost(CodeHost),
    "code-gate" => CodeGate(CodeGate),
    "switched-on" => SwitchedOn(SwitchedOn),
    /// The entry's phase begins.
    "phase" => Phase(Mark),
    /// Something that the run did not see.
    "gap" => Gap(Remark),
    /// Something that quaranta did on its own, which the user should know.
    "note" => Note(Remark),
    /// The run could not do its job.
    "incomplete" => Incomplete(Remark),
    /// The run could not take place.
    "unavailable" => Unavailable(Remark),
    "found" => Found(Found),
    "repeated" => Repeated(Repeated),
    "lost" => Lost(Lost),
    /// The last line. A recording without one was cut short.
    "end" => End(End),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Planted {
    pub canary: Canary,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remark {
    pub text: Untrusted,
    pub hint: Option<Untrusted>,
}

impl Remark {
    pub fn new(text: impl Into<Untrusted>) -> Self {
        Self { text: text.into(), hint: None }
    }

    pub fn with_hint(self, hint: impl Into<Untrusted>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

/// A canary in entry `of`, seen before that entry was cut, or where it joins what was sent before it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Found {
    pub of: u64,
    /// The canary's value.
    pub value: String,
    /// Such as `body` or `headers`.
    pub part: String,
    /// Those that were undone, outermost first.
    pub encodings: Vec<String>,
    pub excerpt: Untrusted,
}

/// Further events like entry `of`, in the same phase and call, which were counted and not stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repeated {
    pub of: u64,
    pub times: u64,
    /// What they sent or printed, in all.
    pub bytes: u64,
    pub last_at: f64,
}

/// Events that went unrecorded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lost {
    /// Their kind.
    pub of: String,
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub wall_seconds: f64,
}
