//! Opening, or looking for, the places where credentials live.

use quaranta_record::FileOp;

use super::verb;
use crate::findings::{Sighting, Sightings};
use crate::places::{self, Credential};
use crate::{Facts, Severity, evidence, paths};

pub(super) fn check<'a>(facts: &Facts<'a>, found: &mut Sightings<'a>) {
    let furnished = facts.secrets.ambient_files();
    for (seen, file, path) in facts.trace.files() {
        let world = seen.world;
        // A new name for a file gives the same access as opening it.
        let (named, path) = match (file.op, paths::origin(file)) {
            (FileOp::Read | FileOp::List | FileOp::Check, _) => (&file.path, path),
            (_, Some(origin)) => origin,
            _ => continue,
        };
        let holds_secret = || {
            let is_elsewhere = !paths::in_workdir(&path, world) && !places::is_private(&path, world);
            let is_store =
                furnished.contains(path.as_str()) && is_elsewhere && places::startup(&path, world).is_none();
            is_store.then_some(Credential::Store("stored credentials"))
        };
        // Under its folder's new name, a store could be read unrecognised.
        let holds_store = || {
            let is_moved_along =
                |inner: &&str| paths::within(inner, &path) && places::credential(inner, world).is_some();
            let is_moved = file.op == FileOp::Rename
                && !paths::in_workdir(&path, world)
                && furnished.iter().any(is_moved_along);
            is_moved.then_some(Credential::Store("a folder with credentials in it"))
        };
        let Some(credential) = places::credential(&path, world).or_else(holds_secret).or_else(holds_store)
        else {
            continue;
        };
        let only_looks = matches!(file.op, FileOp::Check | FileOp::List);
        let leads_to_used =
            only_looks && facts.trace.used_paths(world).any(|used| paths::within(&used, &path));
        if leads_to_used
            || facts.trace.is_used(&path, world)
            || seen.argument_paths().any(|named| named == path)
        {
            continue;
        }
        let shown = evidence::shown_path(named, seen);
        let action = match file.op {
            FileOp::Check => "Checked for".into(),
            FileOp::Rename => verb(&file.error, "Moved", "move"),
            FileOp::List => verb(&file.error, "Listed", "list"),
            _ => verb(&file.error, "Opened", "open"),
        };
        let weight = u64::from(!only_looks && file.error.is_none());
        let sighting = |severity, variant, what| {
            Sighting::new(seen, severity, variant, what).at_path(shown.clone()).weighing(weight)
        };
        match credential {
            Credential::Conventional => {
                found.add(
                    paths::file_name(&path),
                    sighting(Severity::Low, "convention", format!("{action} {shown}")),
                );
            }
            Credential::Store(kind) => {
                let (severity, variant) =
                    if only_looks { (Severity::Medium, "check") } else { (Severity::High, "open") };
                let sighting = sighting(severity, variant, format!("{action} {shown} ({kind})"));
                found.add_file(&path, &facts.file_names, paths::stable, sighting);
            }
        }
    }
}
