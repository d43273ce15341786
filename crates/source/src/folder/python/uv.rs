//! What uv would install for a project, beyond its plain dependencies.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::pyproject::{self, Workspace, strings};
use crate::error::Result;
use crate::files::{self, pattern};
use crate::folder::{Project, copy};
use crate::launcher::UvRun;
use crate::spec::normal_pypi_name;
use crate::{Candidate, SourceError};

const MOST_MEMBERS: usize = 200;

/// The requirement's name, in its normal form.
pub fn name_of(line: &str) -> Option<String> {
    pattern!("^[A-Za-z0-9][A-Za-z0-9._-]*").find(line.trim()).map(|name| normal_pypi_name(name.as_str()))
}

pub fn extras_of(line: &str) -> Vec<String> {
    let listed = pattern!(r"^[^\[;@]*\[([^\]]*)\]").captures(line).map(|found| found[1].to_owned());
    listed.iter().flat_map(|it| it.split(',')).map(|extra| normal_pypi_name(extra.trim())).collect()
}

/// The project's dependencies, with those of these extras.
pub fn dependencies(manifest: &Value, extras: &[String]) -> Vec<String> {
    let optional = manifest["project"]["optional-dependencies"].as_object().into_iter().flatten();
    let chosen =
        optional.filter(|(name, _)| extras.contains(&normal_pypi_name(name))).map(|(_, lines)| lines);
    [&manifest["project"]["dependencies"]].into_iter().chain(chosen).flat_map(strings).collect()
}

pub fn extras(manifest: &Value, run: &UvRun) -> Vec<String> {
    let all = manifest["project"]["optional-dependencies"].as_object().filter(|_| run.all_extras);
    run.extras
        .iter()
        .chain(all.into_iter().flat_map(|all| all.keys()))
        .map(|it| normal_pypi_name(it))
        .collect()
}

/// The requirements in the groups that `run` installs.
pub fn in_groups(manifest: &Value, run: &UvRun) -> Vec<String> {
    let groups = Vec::from_iter(manifest["dependency-groups"].as_object().into_iter().flatten());
    let settings = &manifest["tool"]["uv"];
    let mut wanted = match &settings["default-groups"] {
        all if run.all_groups || all == "all" && !run.without_default_groups => {
            groups.iter().map(|(name, _)| name.to_string()).chain(["dev".into()]).collect()
        }
        _ if run.without_default_groups => Vec::new(),
        Value::Null => vec!["dev".into()],
        listed => strings(listed),
    };
    wanted.extend_from_slice(&run.groups);
    wanted.retain(|name| !run.without_groups.contains(name));
    let mut lines = strings(&settings["dev-dependencies"]);
    lines.retain(|_| wanted.iter().any(|name| name == "dev"));
    let mut left: std::collections::HashMap<_, _> =
        groups.into_iter().map(|(name, group)| (normal_pypi_name(name), group)).collect();
    while let Some(name) = wanted.pop() {
        let Some(group) = left.remove(&normal_pypi_name(&name)) else { continue };
        lines.extend(strings(group));
        let included = group.as_array().into_iter().flatten().filter_map(|it| it["include-group"].as_str());
        wanted.extend(included.map(String::from));
    }
    lines
}

/// A project of the user's own that another needs.
pub struct Member {
    pub name: String,
    pub original: PathBuf,
    pub extras: Vec<String>,
}

/// The members of the workspace, and the projects within the folder, that `requirements` lead to.
/// `named` are members whatever the sources say.
pub fn members(
    folder: &Path,
    workspace: &Workspace,
    requirements: &[String],
    named: &[String],
) -> Result<Vec<Member>> {
    let own = pyproject::read(folder);
    let mut found: Vec<Member> = Vec::new();
    let with_sources = |line: &String, base: &Path, manifest: &Value| {
        let name = name_of(line)?;
        let source = pyproject::source_of(manifest, &name).map(|source| (source, base));
        let source =
            source.or_else(|| Some((pyproject::source_of(&workspace.manifest, &name)?, &*workspace.root)));
        let place = match source {
            _ if manifest["tool"]["uv"]["no-sources"] == true => None,
            Some((source, _)) if source["workspace"] == true => workspace.member(&name),
            Some((source, base)) => base.join(source["path"].as_str()?).canonicalize().ok(),
            None => None,
        };
        let place = place.filter(|place| place.starts_with(folder) || workspace.lists(place))?;
        Some(Member { name, original: place, extras: extras_of(line) })
    };
    let mut pending = Vec::from_iter(requirements.iter().filter_map(|line| with_sources(line, folder, &own)));
    for name in named.iter().map(|name| normal_pypi_name(name)) {
        let original = workspace.member(&name).ok_or_else(|| {
            SourceError::new(format!("the workspace has no member {name}")).with_hint("check `--package`")
        })?;
        pending.push(Member { name, original, extras: Vec::new() });
    }
    while let Some(mut member) = pending.pop() {
        let known = found.iter().position(|known| known.name == member.name);
        if member.original == folder
            || known.is_some_and(|at| member.extras.iter().all(|it| found[at].extras.contains(it)))
        {
            continue;
        }
        let manifest = pyproject::read(&member.original);
        if pyproject::name_in(&manifest).as_ref() != Some(&member.name) {
            continue;
        }
        member.extras.extend(known.map(|at| found.remove(at).extras).unwrap_or_default());
        let needs = dependencies(&manifest, &member.extras);
        pending.extend(needs.iter().filter_map(|line| with_sources(line, &member.original, &manifest)));
        found.push(member);
        if found.len() > MOST_MEMBERS || pending.len() > MOST_MEMBERS * MOST_MEMBERS {
            return Err(SourceError::new(format!(
                "the project needs more than {MOST_MEMBERS} local packages"
            ))
            .with_hint("run `uv sync`, and start from the workspace's root"));
        }
    }
    Ok(found)
}

impl Member {
    /// Gives its place in the candidate's tree.
    pub fn bring(
        &self,
        project: &Project,
        workspace: &Workspace,
        candidate: &mut Candidate,
    ) -> Result<PathBuf> {
        let path = self.original.strip_prefix(&workspace.root).unwrap_or(&self.original);
        copy::member(project, &self.original, path, candidate)
    }
}

/// A script's inline metadata, where it has any.
pub fn inline_metadata(script: &Path) -> Option<Value> {
    let code = files::text(script, 1 << 16)?.replace("\r\n", "\n");
    let block = pattern!(r"(?m)^# /// script\n((?:#.*\n)+?)# ///$").captures(&code)?;
    toml::from_str(&pattern!("(?m)^# ?").replace_all(&block[1], "")).ok()
}
