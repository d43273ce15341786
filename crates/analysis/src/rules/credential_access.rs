//! Opening, or looking for, the places where credentials live.

use quaranta_record::{FileOp, Phase};

use super::verb;
use crate::findings::{Sighting, Sightings};
use crate::places::{self, Credential};
use crate::trace::Seen;
use crate::{Facts, Role, Severity, evidence, paths};

pub(super) fn check<'a>(facts: &Facts<'a>, found: &mut Sightings<'a>) {
    let furnished = facts.secrets.ambient_files();
    let keeps_to_itself = facts.network.contacts.iter().all(|contact| contact.role != Role::Undeclared);
    for (seen, file, path) in facts.trace.files() {
        let world = seen.world;
        // A new name for a file gives the same access as opening it.
        let (named, path) = match (file.op, &file.from) {
            (FileOp::Read | FileOp::List | FileOp::Check, _) => (&file.path, path),
            (FileOp::Link | FileOp::Rename, Some(from)) => (from, paths::tidy(&from.lossy())),
            _ => continue,
        };
        let holds_secret = || {
            let is_elsewhere = !paths::in_workdir(&path, world) && !places::is_private(&path, world);
            let is_store =
                furnished.contains(path.as_str()) && is_elsewhere && places::startup(&path, world).is_none();
            is_store.then_some(Credential::Store("stored credentials"))
        };
        let Some(credential) = places::credential(&path, world).or_else(holds_secret) else { continue };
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
            FileOp::List => verb(&file.error, "Listed", "list"),
            _ => verb(&file.error, "Opened", "open"),
        };
        let (subject, sighting) = match credential {
            Credential::Conventional => (
                paths::file_name(&path).into(),
                Sighting::new(seen, Severity::Low, "convention", format!("{action} {shown}")),
            ),
            Credential::Store(kind) => {
                let (severity, variant, remark) = match () {
                    _ if only_looks => (Severity::Medium, "check", ""),
                    _ if keeps_to_itself && is_documented(facts, seen, &shown) => {
                        (Severity::Medium, "documented", ", as its README says,")
                    }
                    _ => (Severity::High, "open", ""),
                };
                (
                    paths::stable(&path, world),
                    Sighting::new(seen, severity, variant, format!("{action} {shown} ({kind}){remark}")),
                )
            }
        };
        found.add(subject, sighting.at_path(shown).weighing(u64::from(!only_looks && file.error.is_none())));
    }
}

/// A cloud's SDK opens that cloud's keys when it is called. Its README is only its own claim, so
/// this lowers the finding by one step and never hides it.
fn is_documented(facts: &Facts, seen: &Seen, path: &str) -> bool {
    let is_called =
        seen.entry.phase == Phase::Exercise && seen.call.is_some_and(|it| it.arguments.is_array());
    is_called && facts.trace.header.subject.documents.readme.lossy().contains(path)
}
