//! Finds the build that a policy pins, and refuses any other.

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
    let attempt = |fetching: &Fetching| {
        let prepared = Prepared::new(source, fetching, &options.args, Options::default().seed, &())?;
        check(&prepared.candidate, file).and(Ok(prepared))
    };
    // What was approved need not be asked for again, even if the source names no version.
    if file.policy.source.digest.is_some()
        && !options.fetching.offline
        && let Ok(cached) = attempt(&Fetching { offline: true, ..options.fetching.clone() })
    {
        return Ok(cached);
    }
    attempt(&options.fetching)
}

fn check(candidate: &Candidate, file: &PolicyFile) -> Result<(), Error> {
    let (subject, pins) = (&candidate.subject, &file.policy.source);
    let differs = |pin: &Option<Digest>, found: &str| pin.as_ref().is_some_and(|pin| pin.as_str() != found);
    let digest = subject.digest.as_deref().unwrap_or("none");
    if differs(&pins.digest, digest) {
        let hint = match candidate.lock.lines().any(|line| line.starts_with(". folder ")) {
            true => {
                "a file in its folder has changed, or is new; keep the policy elsewhere, or trace it again"
            }
            false => "name the version that was traced, or trace this one and renew the policy",
        };
        let message =
            format!("{} is not the build that the policy pins: its digest is {digest}", subject.source);
        return Err(Error::new(message).with_hint(hint));
    }
    if differs(&pins.tree, &candidate.tree_digest) {
        let approved = fs::read_to_string(lock_path(&file.path)).unwrap_or_default();
        let changes = changes(&approved, &candidate.lock).map(|it| format!(": {it}")).unwrap_or_default();
        return Err(Error::new(format!(
            "the dependencies of {} are not those pinned{changes}",
            subject.source
        ))
        .with_hint(
            "guard cannot rebuild a tree from its lock file; point QUARANTA_CACHE at the cache that was \
                 traced, or trace this tree and renew the policy",
        ));
    }
    Ok(())
}

fn changes(approved: &str, found: &str) -> Option<String> {
    let only_in = |one: &str, other: &str| {
        let lines = one.lines().filter(|line| other.lines().all(|known| known != *line));
        let names = list(lines.map(|line| line.split(' ').take(2).collect::<Vec<_>>().join(" ")), 5);
        if names.is_empty() { "nothing".into() } else { names }
    };
    (!approved.is_empty())
        .then(|| format!("{} in place of {}", only_in(found, approved), only_in(approved, found)))
}
