//! One `quaranta mcp` run.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use super::lab::succeed;
use super::{Lab, Outcome, Report, specimen};

/// Every specimen is traced under this name, which tells quaranta nothing about it.
const PROJECT: &str = "acme-notes";
const QUICK: [[&str; 2]; 3] = [["--idle", "0"], ["--persona", "developer"], ["--calls", "1"]];

pub struct Trace {
    pub lab: Lab,
    source: OsString,
    flags: Vec<String>,
    /// What follows `--`.
    command: Vec<String>,
    quick: bool,
}

/// Prepares to trace a file or a folder under `specimens/`, with default flags.
pub fn trace(specimen: &str) -> Trace {
    Lab::new().trace(specimen)
}

impl Lab {
    pub fn trace(self, specimen: &str) -> Trace {
        let project = self.path(PROJECT);
        let command = specimen::assemble(specimen, &project);
        Trace { lab: self, source: project.into(), flags: Vec::new(), command, quick: false }
    }
}

impl Trace {
    /// The specimen's folder, which a test may add to.
    pub fn project(&self) -> PathBuf {
        self.lab.path(PROJECT)
    }

    /// No idle time, one persona and one call of each tool, unless `flags` says otherwise.
    pub fn quick(self) -> Self {
        Self { quick: true, ..self }
    }

    /// Adds options, split at spaces.
    pub fn flags(mut self, flags: &str) -> Self {
        self.flags.extend(flags.split_whitespace().map(String::from));
        self
    }

    /// Adds words after `--`: the server's arguments, or its command if the project has none.
    pub fn args(mut self, words: &[&str]) -> Self {
        self.command.extend(words.iter().map(|word| word.to_string()));
        self
    }

    /// Runs `-- COMMAND` from within the project, in place of naming its folder.
    pub fn started_by(self, command: &[&str]) -> Self {
        Self { source: OsString::new(), command: Vec::new(), ..self }.args(command)
    }

    /// Traces an archive of the project, in place of its folder.
    pub fn packed(self, file_name: &str) -> Self {
        succeed(Command::new("tar").args(["-czf", file_name, PROJECT]).current_dir(self.lab.path("")));
        Self { source: self.lab.path(file_name).into(), ..self }
    }

    /// Fetches the source and its dependencies.
    pub fn fetched(self) -> Self {
        self.lab.fetch(&self.source);
        self
    }

    /// The sealed command, for a test that starts it by itself.
    pub fn command(&self) -> Command {
        let mut command = self.lab.quaranta();
        command.args(["mcp", "--offline", "--format", "json", "--out"]).arg(self.lab.path("recording"));
        let is_unset = |[flag, _]: &&[&str; 2]| self.quick && !self.flags.iter().any(|given| given == flag);
        command.args(QUICK.iter().filter(is_unset).flatten()).args(&self.flags);
        if self.source.is_empty() {
            command.current_dir(self.project());
        } else {
            command.arg(&self.source);
        }
        if !self.command.is_empty() {
            command.arg("--").args(&self.command);
        }
        command
    }

    #[track_caller]
    pub fn run(self) -> Report {
        Report::new(Outcome::of(&mut self.command()), self.lab)
    }
}
