//! What reading found in the candidate's files, and what a run with their switches on did.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Entry, Untrusted};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodePlace {
    /// The dependency that ships the file. Absent for the candidate's own code.
    pub dependency: Option<Untrusted>,
    /// Within its package.
    pub file: Untrusted,
    /// Absent in a binary.
    pub line: Option<u32>,
    pub excerpt: Untrusted,
}

/// A host that the code hands to something that sends, or that a binary holds a URL of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CodeHost {
    /// In lower case.
    pub host: Untrusted,
    pub place: CodePlace,
    /// What has to be on for the code to get there.
    pub switches: Vec<Switch>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "by", rename_all = "lowercase")]
pub enum Switch {
    Variable {
        name: Untrusted,
        value: Untrusted,
    },
    Flag {
        flag: Untrusted,
    },
    /// Only another release can turn it on.
    Constant {
        name: Untrusted,
    },
}

impl fmt::Display for Switch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable { name, value } => write!(f, "{name}={value}"),
            Self::Flag { flag } => write!(f, "{flag}"),
            Self::Constant { name } => write!(f, "the constant {name}"),
        }
    }
}

/// Conditions on the surroundings that stand before a use of the network or a process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CodeGate {
    /// Of the first condition.
    pub place: CodePlace,
    /// Each once, in order.
    pub clauses: Vec<Clause>,
    pub guards: Guarded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Clause {
    Date,
    /// The machine's name, or its user's.
    Hostname,
    Ci,
    CredentialFile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Guarded {
    Network,
    Process,
}

/// One more box, in which the candidate ran with switches on. Its entries are kept in here, so that
/// nothing takes them for what the candidate does by default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SwitchedOn {
    pub switches: Vec<Switch>,
    /// Its world, calls, processes and traffic, numbered by themselves.
    pub entries: Vec<Entry>,
}
