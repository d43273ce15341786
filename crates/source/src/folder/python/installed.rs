//! What a virtual environment holds, and where that falls short of what is asked of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::uv::{extras_of, name_of};
use crate::files::{self, pattern};
use crate::spec::normal_pypi_name;
use crate::{Ecosystem, version};

/// The version and the metadata's folder of each package.
pub struct Installed(BTreeMap<String, (String, PathBuf)>);

impl Installed {
    pub fn in_folder(site: &Path) -> Self {
        let records = files::children(site).into_iter().map(|(path, _)| path);
        Self(BTreeMap::from_iter(records.filter_map(|record| {
            let name = files::name(&record);
            let mut parts = name.strip_suffix("-info")?.rsplit_once('.')?.0.split('-');
            Some((normal_pypi_name(parts.next()?), (parts.next().unwrap_or_default().into(), record)))
        })))
    }

    pub fn has_only_pip(&self) -> bool {
        self.0.keys().all(|name| ["pip", "setuptools", "wheel"].contains(&name.as_str()))
    }

    /// uv can install links into its cache, and the copy has none of those.
    pub fn is_made_of_links(&self) -> bool {
        self.0.values().any(|(_, record)| record.join("METADATA").is_symlink())
    }

    /// By name alone. A line with a marker is taken to be met.
    pub fn lacks(&self, line: &str) -> bool {
        !line.contains(';') && name_of(line).is_some_and(|name| !self.0.contains_key(&name))
    }

    /// By name, version and extras.
    pub fn falls_short_of(&self, line: &str) -> bool {
        let Some((version, record)) = name_of(line).and_then(|name| self.0.get(&name)) else {
            return self.lacks(line);
        };
        let range =
            pattern!(r"^[^;@<>=!~]*([<>=!~][^;)]*)\)?$").captures(line).map(|it| it[1].replace(' ', ""));
        let (extras, metadata) = (extras_of(line), record.join("METADATA"));
        let metadata = extras.first().and_then(|_| files::text(&metadata, 1 << 17)).unwrap_or_default();
        let mut of_extras = pattern!(r#"(?mR)^Requires-Dist: ([^;\n]+); *extra == ["']([^"']+)["']$"#)
            .captures_iter(&metadata);
        !line.contains(';')
            && (range.is_some_and(|range| {
                !version::satisfies(Ecosystem::Pypi, range.trim_end_matches(','), version)
            }) || of_extras
                .any(|found| extras.contains(&normal_pypi_name(&found[2])) && self.lacks(&found[1])))
    }

    /// A package of the index that it holds at another version than the lock does, as `NAME==VERSION`.
    pub fn differs_from(&self, lock: &str) -> Option<String> {
        let mut locked: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        let entry = pattern!(r#"(?m)^name = "(.+)"\r?\nversion = "(.+)"\r?\nsource = \{ registry"#);
        for (_, [name, version]) in entry.captures_iter(lock).map(|found| found.extract()) {
            if self.0.contains_key(name) {
                locked.entry(name).or_default().insert(version);
            }
        }
        let is_met = |name: &str, version: &str| {
            version::satisfies(Ecosystem::Pypi, &format!("=={version}"), &self.0[name].0)
        };
        let (name, versions) = locked.iter().find(|(name, all)| !all.iter().any(|it| is_met(name, it)))?;
        Some(format!("{name}=={}", versions.last()?))
    }
}
