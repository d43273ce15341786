//! Shows granted folders where the volumes of a `docker run` would put them.

use std::path::{Component, Path, PathBuf};

use quaranta_sandbox::{Content, File, Spec};
use quaranta_source::Volume;

use super::confined::Plan;
use super::grants::KERNEL_FOLDERS;
use super::log::Log;

/// A volume grants nothing: it is a link to what the policy grants, and may make that read-only.
pub(super) fn add_to(plan: &mut Plan, volumes: &[Volume], log: &Log) {
    let mut shown = Vec::new();
    for Volume { source, target, is_read_only, .. } in volumes {
        let lost = |why: &str| {
            log.say(format!(
                "the volume at {} is left out, and what is written there is lost: {why}",
                target.display()
            ))
        };
        let real = source.as_ref().and_then(|source| source.canonicalize().ok());
        match real.and_then(|real| Some((plan.granted.access(&real)?, real))) {
            Some((_, real)) if real != *target && !is_free(target, &plan.spec) => {
                lost("the box needs that place for something else")
            }
            Some((is_writable, real)) => {
                if real != *target {
                    let content = Content::Link(real.clone());
                    plan.spec.files.push(File { path: target.clone(), content, mode: 0o755, modified: 0 });
                }
                shown.push((real, is_writable, *is_read_only));
            }
            None => match source {
                Some(source) => lost(&format!("grant {} under [files]", source.display())),
                None => lost("name a folder of yours as its source, and grant that under [files]"),
            },
        }
    }
    if shown.iter().any(|(_, is_writable, is_read_only)| *is_writable && *is_read_only) {
        // Of two volumes of one folder, the writable one counts.
        let mut access: Vec<_> =
            shown.into_iter().map(|(real, may, is_barred)| (real, may && !is_barred)).collect();
        access.sort();
        plan.granted.grants.paths.extend(access);
        plan.spec.grants = Some(plan.granted.grants.clone());
    }
}

/// Whether a link there would hide nothing of the box's, and be hidden by nothing.
fn is_free(target: &Path, spec: &Spec) -> bool {
    let grants = spec.grants.iter().flat_map(|grants| grants.paths.keys());
    let links =
        spec.files.iter().filter(|file| matches!(file.content, Content::Link(_))).map(|file| &file.path);
    let mut covering = grants.chain(links).map(PathBuf::as_path).chain(KERNEL_FOLDERS.map(Path::new));
    let mounts = spec.writable.iter().chain(spec.overlays.iter().map(|overlay| &overlay.at));
    let mut needed = mounts.chain(spec.files.iter().map(|file| &file.path));
    !target.components().any(|part| part == Component::ParentDir)
        && !covering.any(|place| target.starts_with(place))
        && !needed.any(|place| place.starts_with(target))
}
