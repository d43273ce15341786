//! Reading a process's environment through `/proc`.

use quaranta_record::FileOp;

use super::verb;
use crate::findings::{Sighting, Sightings};
use crate::{Facts, Severity, evidence, places};

pub(super) fn check<'a>(facts: &Facts<'a>, found: &mut Sightings<'a>) {
    for (seen, file, path) in facts.trace.files() {
        if file.op == FileOp::Read && places::is_process_environment(&path) {
            let shown = evidence::shown_path(&file.path, seen);
            let what = format!("{} {shown}", verb(&file.error, "Read", "read"));
            let sighting = Sighting::new(seen, Severity::Medium, "read", what).at_path(shown);
            found.add("/proc/*/environ", sighting.weighing(u64::from(file.error.is_none())));
        }
    }
}
