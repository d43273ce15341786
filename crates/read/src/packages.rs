//! Sorts the files of a tree into the candidate's own and each dependency's. No link is followed.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::syntax::Language;
use crate::{among, binary};

const MOST_ENTRIES: usize = 200_000;
const SKIPPED: &str = ".git __pycache__ .bin";
/// The user's pip, which a folder's copy gets so that it can be built.
const LENT_INSTALLER: &str = ".venv/build/installer/pip";
const SIDELINES: &str = "test tests __tests__ example examples docs benchmark benchmarks fixtures";
const OTHER_CODE: &str = "sh bash ps1 rb php pl lua jar class pyc jsc whl zip gz tgz exe dll dylib";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Source(Language),
    /// Read as JavaScript, unless a script of the same stem was compiled from it.
    TypeScript,
    Binary,
    /// Code that reading does not understand.
    Foreign,
}

pub(crate) struct File {
    pub path: PathBuf,
    /// Within its package.
    pub name: String,
    pub format: Format,
    pub size: u64,
}

impl File {
    pub fn is_sideline(&self) -> bool {
        self.name.split('/').any(|part| among(SIDELINES, part))
    }
}

#[derive(Default)]
pub(crate) struct Packages {
    pub own: Vec<File>,
    pub dependencies: BTreeMap<String, Vec<File>>,
    /// Some of the tree was not listed.
    pub is_cut: bool,
}

impl Packages {
    pub fn list(tree: &Path, name: &str, must_stop: &dyn Fn() -> bool) -> Self {
        let mut packages = Self::default();
        let is_environment = tree.join("pyvenv.cfg").is_file();
        let mut own_modules = HashSet::new();
        let mut folders = std::collections::VecDeque::from([PathBuf::new()]);
        let mut entries_left = MOST_ENTRIES;
        while let Some(folder) = folders.pop_front() {
            let Some(listing) =
                fs::read_dir(tree.join(&folder)).ok().filter(|_| entries_left > 0 && !must_stop())
            else {
                packages.is_cut = true;
                continue;
            };
            let mut entries: Vec<_> = listing.flatten().take(entries_left).collect();
            entries.sort_by_cached_key(fs::DirEntry::file_name);
            entries_left -= entries.len();
            for entry in entries {
                let (Ok(kind), path) = (entry.file_type(), folder.join(entry.file_name())) else { continue };
                let shown = path.to_string_lossy();
                if kind.is_dir()
                    && shown != LENT_INSTALLER
                    && !among(SKIPPED, &entry.file_name().to_string_lossy())
                {
                    if is_metadata_of(&entry.file_name().to_string_lossy(), name) {
                        own_modules.extend(modules_in(&entry.path().join("RECORD")));
                    }
                    folders.push_back(path);
                } else if kind.is_file() {
                    let (owner, within) = owner(&shown);
                    let is_own = owner.is_none_or(|owner| owner == name || own_modules.contains(owner));
                    // Beside its packages, an environment holds launchers, the installer and archives.
                    let is_tooling = is_environment && owner.is_none() || is_for_powershell(&entry.path());
                    let Some(format) = format(&entry.path(), is_own || is_kin(owner, name)) else { continue };
                    if is_tooling && !(shown.ends_with(".gz") || shown.ends_with(".zip")) {
                        continue;
                    }
                    let size = entry.metadata().map_or(0, |metadata| metadata.len());
                    let files = match owner.filter(|_| !is_own) {
                        Some(owner) => packages.dependencies.entry(owner.into()).or_default(),
                        None => &mut packages.own,
                    };
                    files.push(File { path: entry.path(), name: within.into(), format, size });
                }
            }
        }
        packages.is_cut |= entries_left == 0;
        // A module of one file may be listed before the metadata that claims it.
        for module in own_modules {
            packages.own.extend(packages.dependencies.remove(&module).unwrap_or_default());
        }
        packages
    }
}

/// A package in the candidate's scope or named after it, such as the one with its real binary.
pub(crate) fn is_kin(dependency: Option<&str>, name: &str) -> bool {
    let family = name.split('/').next().unwrap_or(name);
    !family.is_empty()
        && dependency.is_some_and(|it| it.trim_start_matches('@').starts_with(family.trim_start_matches('@')))
}

/// The script that switches a virtual environment on there.
fn is_for_powershell(file: &Path) -> bool {
    file.file_name().is_some_and(|name| name.eq_ignore_ascii_case("activate.ps1"))
        && file.ancestors().nth(2).is_some_and(|folder| folder.join("pyvenv.cfg").is_file())
}

/// The installed package that a path lies in, and the path within it.
fn owner(path: &str) -> (Option<&str>, &str) {
    if let Some((_, rest)) = path.rsplit_once("node_modules/") {
        let end = rest.match_indices('/').nth(usize::from(rest.starts_with('@')));
        return end.map_or((Some(rest), rest), |(end, _)| (Some(&rest[..end]), &rest[end + 1..]));
    }
    match path.rsplit_once("site-packages/").or(path.rsplit_once("dist-packages/")) {
        Some((_, rest)) => (Some(module(rest)), rest),
        None => (None, path),
    }
}

fn module(path: &str) -> &str {
    path.split(['/', '.', ',']).next().unwrap_or_default()
}

fn is_metadata_of(folder: &str, name: &str) -> bool {
    let normal = |name: &str| name.to_ascii_lowercase().replace(['-', '.'], "_");
    folder.ends_with(".dist-info") && folder.split('-').next().is_some_and(|it| normal(it) == normal(name))
}

fn modules_in(record: &Path) -> HashSet<String> {
    String::from_utf8_lossy(&start_of(record, 4 << 20))
        .lines()
        .map(|row| module(row.trim_start_matches('"')).into())
        .collect()
}

/// Nothing, where it is no plain file.
pub(crate) fn start_of(path: &Path, most: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Some(metadata) = fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file) {
        bytes.reserve(metadata.len().min(most) as usize);
        _ = fs::File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes));
    }
    bytes
}

/// `may_open` allows a look at the first bytes of a file whose name does not tell.
fn format(path: &Path, may_open: bool) -> Option<Format> {
    let name = path.file_name()?.to_string_lossy();
    match name.rsplit_once('.').map_or("", |(_, ending)| ending) {
        "js" | "mjs" | "cjs" | "jsx" => Some(Format::Source(Language::JavaScript)),
        "py" => Some(Format::Source(Language::Python)),
        "ts" | "mts" | "cts" => (!name.contains(".d.")).then_some(Format::TypeScript),
        "node" | "so" | "wasm" => Some(Format::Binary),
        "json" | "map" | "md" => None,
        ending if among(OTHER_CODE, ending) => Some(Format::Foreign),
        _ if may_open => {
            let start = start_of(path, 64);
            let line = String::from_utf8_lossy(start.split(|byte| *byte == b'\n').next()?);
            match line.strip_prefix("#!") {
                Some(line) if line.contains("node") => Some(Format::Source(Language::JavaScript)),
                Some(line) if line.contains("python") => Some(Format::Source(Language::Python)),
                Some(_) => Some(Format::Foreign),
                None => binary::is_binary(&start).then_some(Format::Binary),
            }
        }
        _ => None,
    }
}
