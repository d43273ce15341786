//! Runs the user's pip in a neutral folder, through `download.py`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::cache::Staging;
use crate::error::{At, Result};
use crate::host::{self, Host};
use crate::runtime::Python;
use crate::{SourceError, files};

#[derive(Clone, Default, Serialize)]
pub struct Job {
    /// Who needs all this, for messages.
    pub owner: String,
    /// Those that name no package of the index are reported, not fetched.
    pub requirements: Vec<String>,
    pub files: Vec<PathBuf>,
    /// Versions to keep to, for the packages that turn out to be needed.
    pub constraints: Vec<String>,
    /// A project whose manifests add to the requirements.
    pub folder: Option<PathBuf>,
    /// `requirements` holds the files from which the project's build would take its dependencies.
    pub has_listed_dependencies: bool,
    /// Those of `requirements` that the user typed. They come from the index, whatever the project says.
    pub typed: Vec<String>,
    /// From the `tool.uv` at the root of the project's workspace.
    pub inherited_settings: Option<serde_json::Value>,
    /// A script whose inline metadata adds to the requirements.
    pub script: Option<PathBuf>,
    /// Their versions are kept to.
    pub locks: Vec<PathBuf>,
    pub members: Vec<Local>,
    pub flags: Vec<&'static str>,
}

/// A project of the user's own that is built in the box, and never sought on the index.
#[derive(Clone, Serialize)]
pub struct Local {
    pub folder: PathBuf,
    /// From the candidate's root.
    pub place: String,
    pub extras: BTreeSet<String>,
    pub inherited_settings: Option<serde_json::Value>,
}

#[derive(Deserialize)]
pub struct Answer {
    pub packages: Vec<Declared>,
    pub project: Option<Declared>,
    pub members: Vec<Declared>,
    pub unfetched: Vec<String>,
    pub gaps: Vec<String>,
    /// pip's `_internal` folder.
    pub pip: PathBuf,
}

#[derive(Clone, Deserialize)]
pub struct Declared {
    #[serde(default)]
    pub file: PathBuf,
    /// Of a member.
    #[serde(default)]
    pub place: String,
    pub name: String,
    pub version: String,
    pub summary: String,
    pub readme: String,
    pub links: Vec<String>,
    pub requires: Vec<String>,
    pub build_requires: Vec<String>,
    pub scripts: BTreeMap<String, String>,
    pub buildable: bool,
    pub dynamic: bool,
}

impl Declared {
    pub fn is_wheel(&self) -> bool {
        files::name(&self.file).ends_with(".whl")
    }
}

pub struct Pip<'a> {
    pub host: &'a Host,
    pub python: Python,
    pub staging: &'a Staging,
    pub offline: bool,
}

impl Pip<'_> {
    /// pip checks each download against the index's digest.
    pub fn download(&self, job: &Job) -> Result<Answer> {
        let folder = self.staging.workspace()?;
        let mut job = job.clone();
        job.flags.extend(self.offline.then_some("--no-index"));
        files::write(
            &folder.join("job.json"),
            serde_json::to_vec(&job).map_err(std::io::Error::other).at(&folder)?,
        )?;
        files::write(&folder.join("tool/__main__.py"), include_str!("download.py"))?;
        files::write(&folder.join("tool/reading.py"), include_str!("reading.py"))?;
        files::write(&folder.join("tool/locks.py"), include_str!("locks.py"))?;
        files::write(&folder.join("tool/places.py"), include_str!("places.py"))?;
        let mut command = self.host.command(&self.python.program);
        command.current_dir(&folder).args(["-I", "tool"]).env("TMPDIR", &folder);
        command.env("PIP_REQUIRE_VIRTUALENV", "false").env("PIP_NO_COLOR", "true");
        if self.offline {
            // Links to look through can be addresses too.
            command.env("PIP_CONFIG_FILE", "/dev/null").env_remove("PIP_FIND_LINKS");
        }
        let output = host::run(&mut command)?;
        match serde_json::from_value(files::long_json(&folder.join("answer.json"))?) {
            Ok(answer) if output.status.success() => Ok(answer),
            _ => Err(self.explain(&String::from_utf8_lossy(&output.stderr), &job.owner)),
        }
    }

    fn explain(&self, stderr: &str, owner: &str) -> SourceError {
        let said = |words: &str| stderr.contains(words);
        if self.offline && (said("No matching distribution") || said("ResolutionImpossible")) {
            return crate::cache::offline_miss(&format!("the dependencies of {owner}"));
        }
        let lines = || stderr.lines().map(str::trim).filter(|line| !line.is_empty());
        let stated =
            lines().filter_map(|line| line.strip_prefix("ERROR: ")).rfind(|line| !line.contains("for help"));
        let cause =
            stated.filter(|_| !said("Traceback")).or(lines().next_back()).unwrap_or("it gave no reason");
        let cause = if said("DO NOT MATCH THE HASHES") {
            "a download does not match the index's digest"
        } else {
            cause
        };
        let python = self.python.program.display();
        let hint = if said("No module named 'pip") || said("AttributeError: module 'pip") {
            format!("{python} needs pip 22 or later; install it, or set QUARANTA_PYTHON to another Python")
        } else if said("DO NOT MATCH THE HASHES") {
            "do not use this package".into()
        } else if said("Retrying (") || said("The index is not serving") {
            "the index did not answer; check pip's index, proxy and CA settings, or use --offline".into()
        } else if said("different Python") || said("different python") {
            format!("check the version; if it needs another Python than {python}, set QUARANTA_PYTHON to one")
        } else if said("No matching distribution") {
            "check the spelling; `pip index versions NAME` lists the versions that exist".into()
        } else {
            "check the project's requirements, and that `pip install` accepts them".into()
        };
        SourceError::new(format!("pip could not fetch {owner}: {cause}")).with_hint(hint)
    }
}
