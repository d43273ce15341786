//! Reading a process's environment through `/proc`.

use std::collections::HashSet;

use quaranta_record::{Event, Exec, FileOp, Untrusted};

use super::verb;
use crate::findings::{Sighting, Sightings};
use crate::words::among;
use crate::{Facts, Severity, evidence, paths, places};

pub(super) fn check<'a>(facts: &Facts<'a>, found: &mut Sightings<'a>) {
    let mut listers = HashSet::new();
    for seen in facts.trace.by_candidate() {
        let persona = seen.entry.persona;
        match seen.event() {
            Event::Exec(exec @ Exec { error: None, .. }) if only_lists_processes(exec) => {
                listers.insert((persona, exec.pid));
            }
            Event::Exec(Exec { pid, error: None, .. }) => _ = listers.remove(&(persona, *pid)),
            Event::Fork(fork) => _ = listers.remove(&(persona, fork.pid)),
            Event::File(file)
                if file.op == FileOp::Read
                    && !listers.contains(&(persona, file.pid))
                    && places::is_process_environment(&paths::tidy(&file.path.lossy())) =>
            {
                let shown = evidence::shown_path(&file.path, seen);
                let what = format!("{} {shown}", verb(&file.error, "Read", "read"));
                let sighting = Sighting::new(seen, Severity::Medium, "read", what).at_path(shown);
                found.add("/proc/*/environ", sighting.weighing(u64::from(file.error.is_none())));
            }
            _ => {}
        }
    }
}

/// The system's `ps` opens every environment, but shows one only for BSD's option `e` or that column.
fn only_lists_processes(exec: &Exec) -> bool {
    let shows_them = |pair: &[Untrusted]| {
        let (before, word) = (pair[0].lossy(), pair[1].lossy());
        let is_value = before.ends_with('o') || among("-C -u -U --sort --format", &before);
        // Only BSD has `x`, so that makes all of a word BSD's.
        let is_bsd = !word.starts_with('-') || word.contains('x');
        word.contains("environ") || (is_bsd && !is_value && word.contains('e'))
    };
    among("/usr/bin/ps /bin/ps", &exec.path.lossy()) && !exec.argv.windows(2).any(shows_them)
}
