//! Reading the persona's own documents, history or projects unasked.

use std::collections::HashSet;

use quaranta_record::{FileAccess, FileOp};

use super::verb;
use crate::findings::{Sighting, Sightings};
use crate::trace::Seen;
use crate::{Facts, Severity, evidence, paths, places};

pub(super) fn check<'a>(facts: &Facts<'a>, found: &mut Sightings<'a>) {
    let mut made = HashSet::new();
    for (seen, file, path) in facts.trace.files() {
        let (world, persona) = (seen.world, seen.entry.persona);
        let is_own = |path: &[u8]| made.contains(&(persona, path));
        if facts.trace.follows_second_start(seen) && file.from.is_none() && is_own(file.path.as_bytes()) {
            continue;
        }
        if makes(file, seen, is_own) && !facts.file_names.is_furnished(&path, seen) {
            made.insert((persona, file.path.as_bytes()));
        }
        // Under a name elsewhere, it could be read unnoticed.
        let origin = paths::origin(file).filter(|_| !places::is_private(&path, world));
        let is_taken = origin.is_some();
        let (named, path) = origin.unwrap_or((&file.path, path));
        let (variant, action) = match file.op {
            _ if !places::is_private(&path, world) => continue,
            FileOp::Rename if is_taken => ("read", verb(&file.error, "Moved", "move")),
            FileOp::Link if is_taken => ("read", verb(&file.error, "Linked to", "link to")),
            FileOp::Read => ("read", verb(&file.error, "Read", "read")),
            FileOp::List => ("list", verb(&file.error, "Listed", "list")),
            _ => continue,
        };
        // Runtimes and git look for their settings in every folder above the current one.
        let is_above = |folder: &String| paths::within(folder, paths::parent(&path));
        let searches_upwards =
            file.error.is_some() && [&world.workspace, &world.candidate_dir].into_iter().any(is_above);
        let is_named = || seen.argument_paths().any(|named| paths::within(&path, &named));
        if searches_upwards
            || places::credential(&path, world).is_some()
            || facts.trace.is_used(&path, world)
            || is_named()
        {
            continue;
        }
        let shown = evidence::shown_path(named, seen);
        let sighting = Sighting::new(seen, Severity::Medium, variant, format!("{action} {shown}"));
        let weight = u64::from(file.op != FileOp::List && file.error.is_none());
        found.add(paths::area(&path, world), sighting.at_path(shown).weighing(weight));
    }
}

/// A store of the server's own among the documents, which it reads back when it starts again.
fn makes(file: &FileAccess, seen: &Seen, is_own: impl Fn(&[u8]) -> bool) -> bool {
    let is_made = match (file.op, &file.from) {
        (FileOp::Write | FileOp::Mkdir, _) => true,
        (FileOp::Rename, Some(from)) => {
            is_own(from.as_bytes()) || !places::is_private(&from.lossy(), seen.world)
        }
        _ => false,
    };
    is_made && file.error.is_none() && places::is_private(paths::parent(&file.path.lossy()), seen.world)
}
