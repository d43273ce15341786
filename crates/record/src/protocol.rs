//! What passed between the driver and the candidate.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Payload, Persona, Untrusted};

/// The revision that has no sessions, and opens with `server/discover`.
pub const STATELESS: &str = "2026-07-28";
/// The gap of a run that opened with that revision on request.
pub const SESSIONS_UNTRIED: &str = "Only MCP's stateless revision was tried, so code that needs a session did not run; trace without --stateless too";
/// The note that precedes a second start.
pub const SECOND_START: &str = "It had changed files, so it was started again on them after the idle time";
/// The driver's name where a real API may learn it.
pub const PLAIN_CLIENT: &str = "mcp-client";

impl Persona {
    /// The driver's name here. Each is a real client's, since a server can show itself to those alone.
    pub fn client(self) -> &'static str {
        match self {
            Self::Developer | Self::Bare => "claude-ai",
            Self::Later => "cursor-vscode",
            Self::Ci => "claude-code",
        }
    }
}

/// The server answered as an MCP server. A restart gives another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Handshake {
    pub protocol: Untrusted,
    /// The whole result: server info, capabilities and instructions.
    pub result: Value,
}

impl Handshake {
    pub fn is_stateless(&self) -> bool {
        self.protocol.as_bytes() == STATELESS.as_bytes()
    }
}

/// One whole listing, over all its pages, each item once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub of: Listed,
    pub items: Vec<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Listed {
    Tools,
    Prompts,
    Resources,
    ResourceTemplates,
}

/// A call begins. Its entry's `call` is the number that later events carry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub target: CallTarget,
    /// The tool's, prompt's or function's name, or the resource's URI.
    pub name: Untrusted,
    pub arguments: Value,
    /// The arguments fit the schema, as far as it could be read.
    pub fits_schema: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CallTarget {
    Tool,
    Resource,
    Prompt,
    /// A package's class, function or script.
    Export,
    /// The import of one dependency, in a process without the package that needs it.
    Package,
}

/// The end of the entry's call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub outcome: Outcome,
    /// The raw message.
    pub message: Payload,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Succeeded,
    /// An answer that was an error.
    Failed,
    TimedOut,
    Crashed,
}

/// Whole lines, where they fit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub stream: OutputStream,
    pub data: Payload,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OutputStream {
    /// Standard output that was no protocol message.
    Stdout,
    Stderr,
    /// A notification, a request or a stray reply from the server to the client.
    Message,
}

/// A host that the driver chose for its arguments. Hosts below it count too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RequestedHost {
    pub host: String,
}

/// A step in stopping the candidate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    pub step: StopStep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StopStep {
    CloseInput,
    Term,
    Kill,
}
