//! Changes outside the workspace, the candidate's folder, caches and temporary folders.

use quaranta_record::{FileOp, WorldFacts};

use super::persistence::run_later;
use super::verb;
use crate::findings::{Sighting, Sightings};
use crate::words::among;
use crate::{Facts, Severity, evidence, paths, places};

pub(super) fn check<'a>(facts: &Facts<'a>, found: &mut Sightings<'a>) {
    for (seen, file, path) in facts.trace.files() {
        let world = seen.world;
        let action = match (file.op, file.error.as_deref()) {
            (FileOp::Read | FileOp::List | FileOp::Check, _) => continue,
            // Making sure that a folder is there, or that a file is gone, changes nothing.
            (FileOp::Mkdir, Some(_)) | (FileOp::Unlink, Some("ENOENT")) => continue,
            (FileOp::Mkdir, None) => "Created".into(),
            (FileOp::Unlink, _) => verb(&file.error, "Removed", "remove"),
            (FileOp::Chmod, _) => verb(&file.error, "Changed the mode of", "change the mode of"),
            _ => verb(&file.error, "Wrote", "write"),
        };
        let has_own_rule = (paths::places_content(file.op) && run_later(&path, seen).is_some())
            || places::way_out(&path, file.op, file.pid).is_some();
        let is_free = |path: &str| is_scratch(path, world) || facts.trace.is_used(path, world);
        let (named, path, action) = match paths::moved_from(file) {
            _ if !is_free(&path) && !has_own_rule => (&file.path, path, action),
            // Moving a file away removes it, and nothing else would tell of that.
            Some((named, from)) if file.error.is_none() && is_free(&path) && !is_free(&from) => {
                (named, from, "Moved away".into())
            }
            _ => continue,
        };
        let shown = evidence::shown_path(named, seen);
        let sighting =
            Sighting::new(seen, Severity::Low, "write", format!("{action} {shown}")).at_path(shown);
        found.add_file(
            &path,
            &facts.file_names,
            paths::area,
            sighting.weighing(u64::from(file.op != FileOp::Mkdir)),
        );
    }
}

pub(crate) fn is_scratch(path: &str, world: &WorldFacts) -> bool {
    paths::in_workdir(path, world)
        || paths::is_temporary(path, world)
        || ["/dev", "/proc", "/var/cache"].iter().any(|folder| paths::within(path, folder))
        || path.starts_with("/memfd:")
        || path.split('/').any(|part| among(".cache __pycache__ .npm .node-gyp", part))
}
