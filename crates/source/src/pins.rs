//! The versions that an earlier candidate's lock names. They steer a fetch; the caller checks its outcome.

use std::collections::{BTreeMap, BTreeSet};

use crate::Options;

/// By package.
pub fn of(lock: &str) -> BTreeMap<&str, BTreeSet<&str>> {
    let mut pins: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for mut words in lock.lines().map(str::split_whitespace) {
        if let (Some(name), Some(version)) = (words.next(), words.next())
            && version.starts_with(|first: char| first.is_ascii_digit())
        {
            pins.entry(name).or_default().insert(version);
        }
    }
    pins
}

impl Options<'_> {
    /// Empty without a lock.
    pub(crate) fn pins(&self) -> BTreeMap<&str, BTreeSet<&str>> {
        of(self.lock.unwrap_or_default())
    }

    /// Those of which the lock has one version.
    pub(crate) fn sole_pins(&self) -> impl Iterator<Item = (&str, &str)> {
        let sole = self.pins().into_iter().filter(|(_, versions)| versions.len() == 1);
        sole.filter_map(|(name, mut versions)| Some((name, versions.pop_first()?)))
    }

    pub(crate) fn pip_constraints(&self) -> Vec<String> {
        self.sole_pins().map(|(name, version)| format!("{name}=={version}")).collect()
    }
}
