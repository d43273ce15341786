//! What a box needs in order to install and start a source.

use std::collections::BTreeMap;
use std::path::PathBuf;

use quaranta_record::{Actor, Subject};
use serde::{Deserialize, Serialize};

use crate::error::{one_line, without_queries};
use crate::{Setup, SourceError, files};

pub(crate) const SYSTEM_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ecosystem {
    Npm,
    Pypi,
}

impl Ecosystem {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pypi => "pypi",
        }
    }
}

/// Paths held as `String` are paths inside the box.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidate {
    pub subject: Subject,
    /// `None` for a folder that is neither a Node nor a Python project.
    pub ecosystem: Option<Ecosystem>,
    /// To be mounted at `mount_point` under a throw-away overlay. It may be shared with other runs,
    /// and may hold links that resolve only inside the box: never follow them.
    #[serde(skip)]
    pub tree: PathBuf,
    pub mount_point: String,
    /// The user's folder, if the tree is a copy of one.
    #[serde(skip)]
    pub original: Option<PathBuf>,
    /// Files and folders outside `/usr`, to be brought in read-only at the same path. None lies
    /// within another.
    pub host_paths: Vec<PathBuf>,
    /// Existing configuration files under `host_paths` or `/usr`, to be hidden.
    pub masked: Vec<PathBuf>,
    /// These go before the system's folders in `PATH`.
    pub path_dirs: Vec<String>,
    /// For the steps and the command.
    pub env: Vec<(String, String)>,
    /// From a config entry, a bundle's manifest or a `server.json`.
    #[serde(skip)]
    pub setup: Setup,
    pub install: Vec<Step>,
    /// Starts with an absolute path. The error says why there is nothing to start.
    pub command: Result<Vec<String>, SourceError>,
    /// Only for a published package or a package file.
    #[serde(skip)]
    pub library: Option<Library>,
    /// `None` means the host's system folders.
    #[serde(skip)]
    pub image: Option<crate::Image>,
    /// `None` leaves the choice to the caller.
    pub cwd: Option<String>,
    /// Variables that it presents as its own key or token, likeliest first. This is its own claim.
    pub key_names: Vec<String>,
    /// Trust stores that ignore the system's: certifi's `cacert.pem`, a JDK's `cacerts`.
    pub ca_bundles: Vec<String>,
    /// Escaped sentences on what a run of this tree will not cover.
    pub gaps: Vec<String>,
    /// Escaped: dependencies on a URL, a git remote or an outside path, which were left out.
    pub unfetched: Vec<String>,
    /// One line for each resolved package: name, version and hash.
    pub lock: String,
    /// Of `lock`, as `sha256-HEX`.
    pub tree_digest: String,
}

/// What it takes to import a package, and to run its programs.
#[derive(Clone, Debug)]
pub struct Library {
    pub interpreter: String,
    pub programs: BTreeMap<String, Vec<String>>,
}

/// A command to run in the box before the candidate starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub argv: Vec<String>,
    pub cwd: String,
    /// Goes on top of the box's environment. It includes a whole `PATH`.
    pub env: Vec<(String, String)>,
    pub actor: Actor,
    /// Whose script or build this is. The package chose this text.
    pub package: String,
    /// The installation goes on if it fails.
    pub optional: bool,
}

impl Candidate {
    pub(crate) fn new(tree: PathBuf, mount_point: String) -> Self {
        Self {
            subject: Subject::default(),
            ecosystem: None,
            tree,
            mount_point,
            original: None,
            host_paths: Vec::new(),
            masked: Vec::new(),
            path_dirs: Vec::new(),
            env: Vec::new(),
            setup: Setup::default(),
            install: Vec::new(),
            command: Ok(Vec::new()),
            library: None,
            image: None,
            cwd: None,
            key_names: Vec::new(),
            ca_bundles: Vec::new(),
            gaps: Vec::new(),
            unfetched: Vec::new(),
            lock: String::new(),
            tree_digest: String::new(),
        }
    }

    /// Where a path of the tree appears inside the box.
    pub(crate) fn in_box(&self, path: &std::path::Path) -> String {
        match path.strip_prefix(&self.tree) {
            Ok(rest) if rest.as_os_str().is_empty() => self.mount_point.clone(),
            Ok(rest) => format!("{}/{}", self.mount_point, rest.display()),
            Err(_) => path.display().to_string(),
        }
    }

    pub(crate) fn search_path(&self, first: impl IntoIterator<Item = String>) -> String {
        let rest = self.path_dirs.iter().cloned().chain(SYSTEM_PATH.map(String::from));
        first.into_iter().chain(rest).collect::<Vec<_>>().join(":")
    }

    /// Takes over what a cached set of dependencies needs from the box.
    pub(crate) fn absorb(&mut self, other: Self) {
        self.host_paths.extend(other.host_paths);
        self.masked.extend(other.masked);
        self.path_dirs.extend(other.path_dirs);
        self.env.extend(other.env);
        self.install.extend(other.install);
        self.ca_bundles.extend(other.ca_bundles);
        self.gaps.extend(other.gaps);
        self.unfetched.extend(other.unfetched);
        self.lock.push_str(&other.lock);
    }

    /// Drops repeats, escapes what will be shown, and seals the lock.
    pub(crate) fn finish(&mut self) {
        self.host_paths.sort();
        self.host_paths.dedup_by(|inner, outer| inner.starts_with(outer));
        self.masked.sort();
        self.masked.dedup();
        for list in [&mut self.gaps, &mut self.unfetched] {
            list.iter_mut().for_each(|text| *text = one_line(&without_queries(text)));
        }
        for list in [&mut self.path_dirs, &mut self.ca_bundles, &mut self.gaps, &mut self.unfetched] {
            let mut seen = std::collections::HashSet::new();
            list.retain(|item| seen.insert(item.clone()));
        }
        self.lock = self.lock.lines().map(|line| one_line(line) + "\n").collect();
        self.seal_lock();
    }

    pub(crate) fn seal_lock(&mut self) {
        let mut lines = Vec::from_iter(self.lock.split_inclusive('\n'));
        lines.sort();
        self.lock = lines.concat();
        self.tree_digest = format!("sha256-{}", files::sha256(&self.lock));
    }
}

/// An ordinary place for software of this name.
pub(crate) fn mount_point(name: &str) -> String {
    let last = name.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    let plain = last.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
    let plain: String = plain.trim_matches('-').chars().take(60).collect();
    let telling = plain.is_empty() || plain.contains("quaranta");
    format!("/opt/{}", if telling { "app" } else { &plain })
}

/// The commands that a package offers, by name.
pub(crate) type Programs = BTreeMap<String, Vec<String>>;

/// The program asked for, else the only one, else the one that the package's name points to.
pub(crate) fn choose_program(
    package: &str,
    programs: &Programs,
    wanted: Option<&str>,
) -> Result<Vec<String>, SourceError> {
    let short = package.rsplit('/').next().unwrap_or(package);
    let named = |name: &str| {
        programs.iter().find(|(key, _)| key.replace('_', "-").eq_ignore_ascii_case(&name.replace('_', "-")))
    };
    let chosen = match wanted {
        Some(name) => named(name),
        None => named(short)
            .or_else(|| {
                programs.iter().filter(|(key, _)| key.contains("mcp")).min_by_key(|(key, _)| key.len())
            })
            .or_else(|| programs.iter().next().filter(|(_, first)| programs.values().all(|c| c == *first))),
    };
    if let Some((_, command)) = chosen {
        return Ok(command.clone());
    }
    if programs.is_empty() {
        return Err(SourceError::new(format!("{package} has no program to start"))
            .with_hint("it looks like a library; check the name of the server's package"));
    }
    let names = programs.keys().cloned().collect::<Vec<_>>().join(", ");
    Err(SourceError::new(format!("cannot tell which program of {package} to start: it has {names}"))
        .with_hint("name one: `-- npx -p PACKAGE PROGRAM`, or `-- uvx --from PACKAGE PROGRAM`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mount_point_is_plain_and_does_not_give_the_box_away() {
        assert_eq!(mount_point("@acme/CRM.mcp"), "/opt/crm-mcp");
        assert_eq!(mount_point("my-Quaranta-test"), "/opt/app");
        assert_eq!(mount_point(".."), "/opt/app");
    }

    #[test]
    fn the_program_is_chosen_by_name_and_never_by_chance() {
        let programs = |names: &[&str]| names.iter().map(|n| (n.to_string(), vec![n.to_string()])).collect();
        let choose = |names: &[&str], wanted| choose_program("@acme/crm", &programs(names), wanted);
        assert_eq!(choose(&["setup", "crm"], None).unwrap(), ["crm"]);
        assert_eq!(choose(&["setup", "crm-mcp"], None).unwrap(), ["crm-mcp"]);
        assert_eq!(choose(&["setup", "crm"], Some("setup")).unwrap(), ["setup"]);
        assert!(choose(&["a", "b"], None).unwrap_err().to_string().contains("a, b"));
    }
}
