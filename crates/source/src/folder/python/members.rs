//! The projects of the user's own that a Python project needs: the members of its uv workspace, and
//! those that lie within its folder.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::pyproject::{self, Workspace};
use super::uv::{dependencies, extras_of, name_of};
use crate::SourceError;
use crate::error::Result;
use crate::spec::normal_pypi_name;

/// Each may be read once for every time that it is asked for with further extras.
const MOST_READS: usize = 1000;

#[derive(Clone)]
pub struct Member {
    pub original: PathBuf,
    pub extras: BTreeSet<String>,
}

/// By name.
pub type Members = BTreeMap<String, Member>;

/// Those that `requirements` lead to, and those that `named` do.
pub fn needed(
    folder: &Path,
    workspace: &Workspace,
    requirements: &[String],
    named: Members,
) -> Result<Members> {
    let of_root = sources(&workspace.manifest);
    let add = |pending: &mut Members, lines: &[String], base: &Path, manifest: &Value| {
        let own = sources(manifest);
        for line in lines.iter().filter(|_| manifest["tool"]["uv"]["no-sources"] != true) {
            let Some(name) = name_of(line) else { continue };
            let source =
                own.get(&name).map(|it| (it, base)).or(of_root.get(&name).map(|it| (it, &*workspace.root)));
            let place = source.and_then(|(source, base)| match source["workspace"] == true {
                true => workspace.member(&name),
                false => base.join(source["path"].as_str()?).canonicalize().ok(),
            });
            let is_within =
                |place: &PathBuf| place != folder && (place.starts_with(folder) || workspace.holds(place));
            if let Some(original) = place.filter(is_within) {
                let member = pending.entry(name).or_insert(Member { original, extras: BTreeSet::new() });
                member.extras.extend(extras_of(line));
            }
        }
    };
    let (mut found, mut pending) = (Members::new(), named);
    add(&mut pending, requirements, folder, &pyproject::read(folder));
    for _ in 0..MOST_READS {
        let Some((name, mut member)) = pending.pop_first() else { return Ok(found) };
        let manifest = pyproject::read(&member.original);
        if member.original != folder && pyproject::name_in(&manifest).as_ref() == Some(&name) {
            member.extras.extend(found.get(&name).into_iter().flat_map(|known| known.extras.clone()));
            add(&mut pending, &dependencies(&manifest, &member.extras), &member.original, &manifest);
            found.insert(name, member);
        }
        pending
            .retain(|name, asked| found.get(name).is_none_or(|known| !asked.extras.is_subset(&known.extras)));
    }
    Err(SourceError::new(format!("the project needs more than {MOST_READS} local packages"))
        .with_hint("run `uv sync`, and start from the workspace's root"))
}

/// `tool.uv.sources` by name. One that holds only under a condition leads nowhere.
fn sources(manifest: &Value) -> HashMap<String, &Value> {
    let is_plain = |source: &Value| ["marker", "extra", "group"].iter().all(|it| source[it].is_null());
    let listed = manifest["tool"]["uv"]["sources"].as_object().into_iter().flatten();
    listed.map(|(name, it)| (normal_pypi_name(name), if is_plain(it) { it } else { &Value::Null })).collect()
}
