//! The locks that npm cannot be handed: those of pnpm, Yarn and Bun, and that of a workspace above.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::files::{self, MANIFEST_CAP, pattern};
use crate::spec::is_npm_name;
use crate::{Candidate, Ecosystem, SourceError, version};

/// With the tool that writes each.
const FILES: [(&str, &str); 6] = [
    ("npm-shrinkwrap.json", "npm"),
    ("package-lock.json", "npm"),
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
];
const MOST: usize = 100_000;

/// Of several, that of the project's `packageManager`.
pub fn lock_in(folder: &Path) -> Option<PathBuf> {
    let manager = super::text(&super::manifest_of(folder)["packageManager"]);
    let present = FILES.iter().filter(|(file, _)| folder.join(file).is_file());
    present.min_by_key(|(_, tool)| !manager.starts_with(tool)).map(|(file, _)| folder.join(file))
}

pub fn is_of_npm(lock: &Path) -> bool {
    FILES.iter().any(|(file, tool)| *tool == "npm" && lock.ends_with(file))
}

#[derive(Debug, Default)]
pub struct Locked {
    /// Empty where there is no lock.
    pub file: String,
    pub versions: BTreeMap<String, BTreeSet<String>>,
    /// Those that it takes from no registry, where a stranger may hold the same name.
    pub elsewhere: BTreeSet<String>,
    /// The ranges that have a patch, by name. An empty one stands for all versions.
    patched: BTreeMap<String, Vec<String>>,
    /// By name and version.
    digests: BTreeMap<(String, String), String>,
}

impl Locked {
    pub fn read(lock: &Path) -> Result<Self> {
        let mut locked = Self { file: files::name(lock), ..Self::default() };
        if is_of_npm(lock) {
            locked.read_npm(&files::long_json(lock)?)?;
        } else if locked.file != "bun.lockb" {
            locked.read_text(&files::text(lock, MANIFEST_CAP).unwrap_or_default())?;
        }
        locked.elsewhere.retain(|name| !locked.versions.contains_key(name));
        Ok(locked)
    }

    /// A gap, if the newest version that fits need not be the one that the lock means.
    pub fn doubt_about(&self, name: &str, range: &str) -> Option<String> {
        let mut fitting =
            self.versions.get(name)?.iter().filter(|it| version::satisfies(Ecosystem::Npm, range, it));
        let gap = format!("{} has several versions of {name} that fit {range}; the newest ran", self.file);
        fitting.nth(1).map(|_| gap)
    }

    /// Notes where the packages in `fetched` are not the ones that the lock means.
    pub fn compare_with(&self, fetched: &mut Candidate) {
        let (file, mut unlisted) = (&self.file, BTreeSet::new());
        for line in fetched.lock.lines().filter(|_| !file.is_empty()) {
            let [name, version, digest] = Vec::from_iter(line.split(' '))[..] else { continue };
            let locked = self.digests.get(&(name.into(), version.into()));
            let mut patched = self.patched.get(name).into_iter().flatten();
            if patched.any(|range| version::satisfies(Ecosystem::Npm, range, version)) {
                fetched.unfetched.push(format!("the patch of {name} that {file} names"));
            } else if digest.starts_with("sha512-") && locked.is_some_and(|locked| locked != digest) {
                fetched
                    .unfetched
                    .push(format!("the {name} {version} of {file}, which is not the registry's"));
            } else if digest != "bundled" && !self.versions.get(name).is_some_and(|all| all.contains(version))
            {
                unlisted.insert(format!("{name} {version}"));
            }
        }
        if !unlisted.is_empty() && self.versions.is_empty() {
            fetched.gaps.push(format!("No version could be read from {file}, so the newest that fit ran"));
        } else if !unlisted.is_empty() {
            fetched
                .gaps
                .push(format!("Fetched, though not in {file}: {}", Vec::from_iter(unlisted).join(", ")));
        }
    }

    fn read_npm(&mut self, lock: &serde_json::Value) -> Result<()> {
        self.add_all(lock["packages"].as_object().into_iter().flatten().filter_map(|(place, entry)| {
            let name = entry["name"].as_str().unwrap_or(place.rsplit_once("node_modules/")?.1);
            let address = entry["resolved"].as_str().filter(|address| !is_of_a_registry(address));
            Some([
                name,
                address.or(entry["version"].as_str())?,
                entry["integrity"].as_str().unwrap_or_default(),
            ])
        }))
    }

    /// Each tool writes one entry to a line or block, always in the same way.
    fn read_text(&mut self, text: &str) -> Result<()> {
        let entry = match self.file.as_str() {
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
            let end = found.get(0)?.end();
            let rest = &text[end..entry.find_at(text, end).map_or(text.len(), |next| next.start())];
            Some([found.get(1)?.as_str(), address.or(found.get(2))?.as_str(), rest])
        }))?;
        // pnpm and Bun list their patches in a table. pnpm has no entry for what it only links.
        let patches =
            pattern!(r#"(?m)^(?:patchedDependencies:|  "patchedDependencies": \{)((?:\r?\n  +[^ }].*)*)"#);
        let listed = patches.captures(text).and_then(|found| found.get(1)).map_or("", |table| table.as_str());
        let names = pattern!(r#"(?m)^(?:  '?|    ")(@?[^\s@'":]+)@?([^'":]*)"#).captures_iter(listed);
        for (_, [name, range]) in names.take(MOST).map(|found| found.extract()) {
            self.patched.entry(name.into()).or_default().push(range.into());
        }
        let links = pattern!(r"(?m)^ {6}'?(@?[^\s@':]+)'?: link:").captures_iter(text);
        self.elsewhere.extend(links.take(MOST).map(|found| found[1].to_owned()));
        Ok(())
    }

    /// Each is a name, a version or what stands in the place of one, and a text with any digest.
    fn add_all<'t>(&mut self, packages: impl Iterator<Item = [&'t str; 3]>) -> Result<()> {
        for (count, [name, origin, rest]) in packages.filter(|[name, ..]| is_npm_name(name)).enumerate() {
            if count == MOST {
                return Err(SourceError::new(format!("{} lists more than {MOST} packages", self.file))
                    .with_hint("no server needs so many; nothing of it was run"));
            }
            // pnpm appends peers in brackets, and Yarn its own notes after two colons.
            let version = origin.split(['(', ':']).next().unwrap_or_default();
            if version::is_exact(Ecosystem::Npm, version) {
                self.versions.entry(name.into()).or_default().insert(version.into());
                let digest = pattern!("sha512-[A-Za-z0-9+/]+=*").find(rest);
                self.digests
                    .extend(digest.map(|digest| ((name.into(), version.into()), digest.as_str().into())));
            } else if !origin.starts_with("patch:") {
                self.elsewhere.insert(name.into());
            } else if !pattern!("#[^#&]*builtin<[^>]*>::").is_match(origin) {
                let version = pattern!("::version=([0-9.]+)&").captures(origin).map(|found| found[1].into());
                self.patched.entry(name.into()).or_default().push(version.unwrap_or_default());
            }
        }
        Ok(())
    }
}

fn is_of_a_registry(address: &str) -> bool {
    pattern!("^https?://.*/(-|download)/").is_match(address)
}
