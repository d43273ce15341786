//! Shows granted folders where the volumes of a `docker run` would put them.

use std::path::{Component, Path, PathBuf};

use quaranta_sandbox::{Content, File, Spec};
use quaranta_source::{Source, Volume};

use super::confined::Plan;
use super::grants::KERNEL_FOLDERS;
use super::log::Log;
use crate::Error;

/// A volume grants nothing: it is a link to what the policy grants, and may make that read-only.
/// With a workspace, that takes the place of a volume which an argument names.
pub(super) fn add_to(
    plan: &mut Plan,
    volumes: &[Volume],
    has_workspace: bool,
    log: &Log,
) -> Result<(), Error> {
    let mut outer_first = Vec::from_iter(volumes);
    outer_first.sort_by_key(|volume| &volume.target);
    let mut shown: Vec<(PathBuf, &Volume)> = Vec::new();
    for volume in outer_first {
        let at = volume.target.display();
        let through = |(real, outer): &(PathBuf, &Volume)| {
            Some(real.join(volume.target.strip_prefix(&outer.target).ok()?))
        };
        let place = shown.iter().find_map(through).unwrap_or_else(|| volume.target.clone());
        let is_users = plan.granted.access(&place).is_some();
        match if is_users { already_at(&place, volume) } else { link(plan, volume, volumes) } {
            Ok(real) => shown.push((real, volume)),
            Err(why) if volume.is_argument && !has_workspace => {
                return Err(Error::new(format!("its command needs the volume at {at}")).with_hint(why));
            }
            Err(why) => {
                let fate = if is_users { "goes to your own folder" } else { "is lost" };
                log.say(format!("the volume at {at} is left out, and what is written there {fate}: {why}"))
            }
        }
    }
    for (real, volume) in shown.iter().filter(|(_, volume)| volume.is_read_only) {
        if !shown.iter().any(|(inner, other)| inner.starts_with(real) && !other.is_read_only) {
            plan.granted.freeze(real);
        } else if plan.granted.access(real) == Some(true) {
            log.say(format!(
                "the volume at {} can be written, since a writable one shares its folder",
                volume.target.display()
            ));
        }
    }
    plan.spec.grants = Some(plan.granted.grants.clone());
    Ok(())
}

/// The volumes' places, and the paths in or above them that the server is given.
pub(super) fn places(source: &Source) -> Vec<PathBuf> {
    let named = source.stand_ins().iter().map(|(path, _)| Path::new(path).components().collect());
    named.chain(source.volumes().iter().map(|volume| volume.target.clone())).collect()
}

fn real_source(volume: &Volume) -> Result<PathBuf, String> {
    let source =
        volume.source.as_ref().ok_or("name a folder of yours as its source, and grant that under [files]")?;
    source.canonicalize().map_err(|_| format!("create {}, and grant it", source.display()))
}

/// No link can go into a folder of the user's, so a volume there must be what that holds.
fn already_at(place: &Path, volume: &Volume) -> Result<PathBuf, String> {
    let real = real_source(volume)?;
    let is_there = place.canonicalize().is_ok_and(|it| it == real);
    is_there.then_some(real).ok_or_else(|| format!("make {} its source", place.display()))
}

/// Gives where it leads, or what the user can do.
fn link(Plan { spec, granted, .. }: &mut Plan, volume: &Volume, all: &[Volume]) -> Result<PathBuf, String> {
    let (real, target) = (real_source(volume)?, &volume.target);
    if granted.access(&real).is_none() {
        return Err(format!("grant {} under [files]", real.display()));
    }
    // Else what is meant for the inner one would land in this one's folder.
    for inner in all.iter().filter(|inner| inner.target != *target) {
        let Ok(rest) = inner.target.strip_prefix(target) else { continue };
        let advice = |why| format!("drop the volume within it at {}, or {why}", inner.target.display());
        already_at(&real.join(rest), inner).map_err(advice)?;
    }
    if !is_free(target, spec) {
        return Err("choose another place for it, since the box needs that one".into());
    }
    // As with an engine, it hides the image's own folder.
    spec.overlays.retain(|overlay| overlay.at != *target);
    spec.files.push(File {
        path: target.clone(),
        content: Content::Link(real.clone()),
        mode: 0o755,
        modified: 0,
    });
    Ok(real)
}

/// Whether a link there would hide nothing of the box's, and be hidden by nothing.
fn is_free(target: &Path, spec: &Spec) -> bool {
    let links =
        spec.files.iter().filter(|file| matches!(file.content, Content::Link(_))).map(|file| &file.path);
    let mut covering = links.map(PathBuf::as_path).chain(KERNEL_FOLDERS.map(Path::new));
    let mounts = spec
        .writable
        .iter()
        .chain(spec.overlays.iter().map(|overlay| &overlay.at).filter(|at| *at != target));
    let mut needed = mounts.chain(spec.files.iter().map(|file| &file.path));
    !target.components().any(|part| part == Component::ParentDir)
        && !covering.any(|place| target.starts_with(place))
        && !needed.any(|place| place.starts_with(target))
}
