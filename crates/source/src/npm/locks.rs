//! The locks that npm cannot be handed: those of pnpm, Yarn and Bun, and that of a workspace above.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::error::Result;
use crate::files::{self, MANIFEST_CAP, pattern};
use crate::spec::is_npm_name;
use crate::{Candidate, Ecosystem, SourceError, pins, version};

pub const OF_NPM: [&str; 2] = ["npm-shrinkwrap.json", "package-lock.json"];
const OF_OTHERS: [&str; 3] = ["pnpm-lock.yaml", "yarn.lock", "bun.lock"];
const MOST: usize = 100_000;

#[derive(Debug, Default)]
pub struct Locked {
    /// Empty where there is no lock.
    pub file: &'static str,
    pub versions: BTreeMap<String, BTreeSet<String>>,
    /// Those that it takes from no registry, where a stranger may hold the same name.
    pub elsewhere: BTreeSet<String>,
    pub patched: BTreeSet<String>,
}

impl Locked {
    pub fn in_folder(folder: &Path) -> Result<Self> {
        let Some(file) = OF_NPM.into_iter().chain(OF_OTHERS).find(|name| folder.join(name).is_file()) else {
            return Ok(Self::default());
        };
        let mut locked = Self { file, ..Self::default() };
        if OF_NPM.contains(&file) {
            locked.read_npm(&files::long_json(&folder.join(file))?)?;
        } else {
            locked.read_text(&files::text(&folder.join(file), MANIFEST_CAP).unwrap_or_default())?;
        }
        locked.elsewhere.retain(|name| !locked.versions.contains_key(name));
        Ok(locked)
    }

    /// Notes where the packages in `fetched` are not the ones that the lock means.
    pub fn compare_with(&self, fetched: &mut Candidate) {
        let mut unlisted = Vec::new();
        for (name, versions) in pins::of(&fetched.lock).into_iter().filter(|_| !self.file.is_empty()) {
            if self.patched.contains(name) {
                fetched.unfetched.push(format!("the patch of {name} that {} names", self.file));
            }
            let is_listed =
                |version: &&str| self.versions.get(name).is_some_and(|all| all.contains(*version));
            unlisted
                .extend(versions.into_iter().filter(|it| !is_listed(it)).map(|it| format!("{name} {it}")));
        }
        if !unlisted.is_empty() {
            fetched.gaps.push(format!("Fetched, though not in {}: {}", self.file, unlisted.join(", ")));
        }
    }

    fn read_npm(&mut self, lock: &serde_json::Value) -> Result<()> {
        self.add_all(lock["packages"].as_object().into_iter().flatten().filter_map(|(place, entry)| {
            let name = entry["name"].as_str().unwrap_or(place.rsplit_once("node_modules/")?.1);
            let address = entry["resolved"].as_str().filter(|address| !is_of_a_registry(address));
            Some((name, address.or(entry["version"].as_str())?))
        }))
    }

    /// Each tool writes one entry to a line or block, always in the same way.
    fn read_text(&mut self, text: &str) -> Result<()> {
        let entry = match self.file {
            "pnpm-lock.yaml" => pattern!(r#"(?mR)^  ['"]?/?(@?[^\s@'"]+)@(\S+?)['"]?:( \{\})?$"#),
            "bun.lock" => pattern!(r#"(?m)^    "[^"]+": \["(@?[^@"]+)@([^"]+)""#),
            _ if text.contains("\n__metadata:") => {
                pattern!(r#"(?m)^  resolution: "(@?[^@"]+)@(?:npm:)?([^"]+)""#)
            }
            _ => pattern!(concat!(
                r#"(?m)^"?(?:\S+?@npm:)?(@?[^\s@"]+)@.*:\r?\n  version "([^"]+)""#,
                r#"(?:\r?\n  resolved ")?(?<address>[^"\r\n]*)"#
            )),
        };
        self.add_all(entry.captures_iter(text).filter_map(|found| {
            let address = found.name("address").filter(|address| !is_of_a_registry(address.as_str()));
            Some((found.get(1)?.as_str(), address.or(found.get(2))?.as_str()))
        }))?;
        // pnpm and Bun list their patches in a table. pnpm has no entry for what it only links.
        let patches =
            pattern!(r#"(?m)^(?:patchedDependencies:|  "patchedDependencies": \{)((?:\r?\n  +[^ }].*)*)"#);
        let listed = patches.captures(text).and_then(|found| found.get(1)).map_or("", |table| table.as_str());
        let names = pattern!(r#"(?m)^(?:  '?|    ")(@?[^\s@'":]+)"#).captures_iter(listed);
        self.patched.extend(names.take(MOST).map(|found| found[1].to_owned()));
        let links = pattern!(r"(?m)^ {6}'?(@?[^\s@':]+)'?: link:").captures_iter(text);
        self.elsewhere.extend(links.take(MOST).map(|found| found[1].to_owned()));
        Ok(())
    }

    /// Each package comes with its version, or with what stands in the place of one.
    fn add_all<'t>(&mut self, packages: impl Iterator<Item = (&'t str, &'t str)>) -> Result<()> {
        for (count, (name, origin)) in packages.filter(|(name, _)| is_npm_name(name)).enumerate() {
            if count == MOST {
                return Err(SourceError::new(format!("{} lists more than {MOST} packages", self.file))
                    .with_hint("no server needs so many; nothing of it was run"));
            }
            // pnpm appends peers in brackets, and Yarn its own notes after two colons.
            let version = origin.split(['(', ':']).next().unwrap_or_default();
            if version::is_exact(Ecosystem::Npm, version) {
                self.versions.entry(name.into()).or_default().insert(version.into());
            } else if !origin.starts_with("patch:") {
                self.elsewhere.insert(name.into());
            } else if !pattern!("#[^#&]*builtin<[^>]*>::").is_match(origin) {
                self.patched.insert(name.into());
            }
        }
        Ok(())
    }
}

fn is_of_a_registry(address: &str) -> bool {
    pattern!("^https?://.*/(-|download)/").is_match(address)
}
