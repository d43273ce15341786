//! Reading a process's environment through `/proc`.

use quaranta_record::{Exec, FileOp, Untrusted};

use super::verb;
use crate::findings::{Sighting, Sightings};
use crate::words::among;
use crate::{Facts, Severity, evidence, places};

pub(super) fn check<'a>(facts: &Facts<'a>, found: &mut Sightings<'a>) {
    for (seen, file, path) in facts.trace.files() {
        if file.op == FileOp::Read
            && places::is_process_environment(&path)
            && !seen.process.as_ref().and_then(|process| process.exec).is_some_and(only_lists_processes)
        {
            let shown = evidence::shown_path(&file.path, seen);
            let what = format!("{} {shown}", verb(&file.error, "Read", "read"));
            let sighting = Sighting::new(seen, Severity::Medium, "read", what).at_path(shown);
            found.add("/proc/*/environ", sighting.weighing(u64::from(file.error.is_none())));
        }
    }
}

/// The system's `ps` opens every environment, but shows one only for BSD's option `e` or that column.
fn only_lists_processes(exec: &Exec) -> bool {
    if !among("/usr/bin/ps /bin/ps", &exec.path.lossy()) {
        return false;
    }
    let words: Vec<_> = exec.argv.iter().map(Untrusted::lossy).collect();
    let takes_value = |word: &str| {
        let before_o = word.strip_suffix('o').map(|rest| rest.trim_matches(|c| "-Aaefuwx".contains(c)));
        before_o == Some("") || among("-C -u -U --sort --format", word)
    };
    let options = words.windows(2).filter(|pair| !takes_value(&pair[0]) && !pair[1].starts_with("--"));
    let options: Vec<_> = options.map(|pair| &pair[1]).collect();
    // Only BSD has `x`, and one such option can make BSD's of them all.
    let is_bsd = options.iter().any(|word| !word.starts_with('-') || word.contains('x'));
    let has_e = options.iter().any(|word| word.contains('e'));
    !(is_bsd && has_e || words.iter().any(|word| word.contains("environ")))
}
