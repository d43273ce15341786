//! Finds the build that a policy pins, and refuses any other.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use quaranta_analysis::words::list;
use quaranta_policy::Digest;
use quaranta_source::{Candidate, Source};

use super::{GuardOptions, PolicyFile};
use crate::prepare::Prepared;
use crate::{Error, Fetching, Options};

/// Where the resolved packages of the policy at `path` are listed.
pub fn lock_path(path: &Path) -> PathBuf {
    path.with_added_extension("lock")
}

pub(super) fn prepare(source: &Source, file: &PolicyFile, options: &GuardOptions) -> Result<Prepared, Error> {
    let pins = &file.policy.source;
    let lock = pins.tree.as_ref().and_then(|_| fs::read_to_string(lock_path(&file.path)).ok());
    let lock = lock.map(|lock| lock.trim_start_matches('\u{feff}').replace('\r', ""));
    let find = |offline: bool, lock: &Option<String>| {
        let fetching = Fetching { offline, lock: lock.clone(), ..options.fetching.clone() };
        Prepared::new(source, &fetching, &options.args, Options::default().seed, &())
    };
    let approve = |prepared: Prepared| check(&prepared.candidate, file, lock.as_deref()).and(Ok(prepared));
    if pins.digest.is_none() && pins.tree.is_none() {
        return find(options.fetching.offline, &None);
    }
    // What was traced or rebuilt before need not be asked for, even if the source names no version.
    let rebuilt_before = || lock.as_ref().and_then(|_| find(true, &lock).and_then(approve).ok());
    match find(true, &None).and_then(approve).or_else(|error| rebuilt_before().ok_or(error)) {
        Err(_) if !options.fetching.offline => find(false, &lock).and_then(approve),
        found => found,
    }
}

fn check(candidate: &Candidate, file: &PolicyFile, lock: Option<&str>) -> Result<(), Error> {
    let (subject, pins) = (&candidate.subject, &file.policy.source);
    let differs = |pin: &Option<Digest>, found: &str| pin.as_ref().is_some_and(|pin| pin.as_str() != found);
    let digest = subject.digest.as_deref().unwrap_or("none");
    if differs(&pins.digest, digest) {
        let hint = match candidate.lock.lines().any(|line| line.starts_with(". folder ")) {
            true => {
                "a file in its folder has changed, or is new; keep the policy elsewhere, or trace it again"
            }
            false if subject.source.as_bytes().starts_with(b"oci:") => {
                "name the image that was traced, as NAME@sha256:..., or trace this one and renew the policy"
            }
            false => "name the version that was traced, or trace this one and renew the policy",
        };
        let message =
            format!("{} is not the build that the policy pins: its digest is {digest}", subject.source);
        return Err(Error::new(message).with_hint(hint));
    }
    if differs(&pins.tree, &candidate.tree_digest) {
        let changes = lock.map(|approved| changes(approved, &candidate.lock)).unwrap_or_default();
        let hint = match lock {
            Some(_) => {
                "without --offline they are fetched again; if that fails, trace anew and renew the policy"
            }
            None => "`quaranta policy RECORDING --out FILE` writes the lock file from which they are rebuilt",
        };
        let message = format!("the dependencies of {} are not those pinned{changes}", subject.source);
        return Err(Error::new(message).with_hint(hint));
    }
    Ok(())
}

fn changes(approved: &str, found: &str) -> String {
    let only_in = |one: &str, other: &str| {
        let known: HashSet<_> = other.lines().collect();
        let lines = one.lines().filter(|line| !known.contains(line));
        let names = list(lines.map(|line| line.split(' ').take(2).collect::<Vec<_>>().join(" ")), 5);
        if names.is_empty() { "nothing".into() } else { names }
    };
    format!(": {} in place of {}", only_in(found, approved), only_in(approved, found))
}
