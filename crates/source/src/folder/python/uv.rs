//! What uv would install for a project, beyond its plain dependencies.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use serde_json::Value;

use super::pyproject::strings;
use crate::files::{self, pattern};
use crate::launcher::UvRun;
use crate::spec::normal_pypi_name;

/// The requirement's name, in its normal form.
pub fn name_of(line: &str) -> Option<String> {
    pattern!("^[A-Za-z0-9][A-Za-z0-9._-]*").find(line.trim()).map(|name| normal_pypi_name(name.as_str()))
}

pub fn extras_of(line: &str) -> BTreeSet<String> {
    let listed = pattern!(r"^[^\[;@]*\[([^\]]*)\]").captures(line).map(|found| found[1].to_owned());
    listed.iter().flat_map(|it| it.split(',')).map(|extra| normal_pypi_name(extra.trim())).collect()
}

/// The project's dependencies, with those of these extras.
pub fn dependencies(manifest: &Value, extras: &BTreeSet<String>) -> Vec<String> {
    let optional = manifest["project"]["optional-dependencies"].as_object().into_iter().flatten();
    let chosen =
        optional.filter(|(name, _)| extras.contains(&normal_pypi_name(name))).map(|(_, lines)| lines);
    [&manifest["project"]["dependencies"]].into_iter().chain(chosen).flat_map(strings).collect()
}

pub fn extras(manifest: &Value, run: &UvRun) -> BTreeSet<String> {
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
    let mut left: HashMap<_, _> =
        groups.into_iter().map(|(name, group)| (normal_pypi_name(name), group)).collect();
    while let Some(name) = wanted.pop() {
        let Some(group) = left.remove(&normal_pypi_name(&name)) else { continue };
        lines.extend(strings(group));
        let included = group.as_array().into_iter().flatten().filter_map(|it| it["include-group"].as_str());
        wanted.extend(included.map(String::from));
    }
    lines
}

/// The packages whose absence or version says nothing against an environment: those that the
/// workspace's root overrules, and the members that uv never installs.
pub fn left_to_lock(root: &Value, lock: &str) -> BTreeSet<String> {
    let overruled =
        ["override-dependencies", "exclude-dependencies"].map(|it| strings(&root["tool"]["uv"][it]));
    let unbuilt =
        pattern!(r#"(?m)^name = "(.+)"\r?\n(?:version = .*\n)?source = \{ virtual"#).captures_iter(lock);
    overruled
        .iter()
        .flatten()
        .filter_map(|line| name_of(line))
        .chain(unbuilt.map(|it| it[1].into()))
        .collect()
}

/// A script's inline metadata, where it has any.
pub fn inline_metadata(script: &Path) -> Option<Value> {
    let code = files::text(script, 1 << 16)?.replace("\r\n", "\n");
    let block = pattern!(r"(?m)^# /// script\n((?:#.*\n)+?)# ///$").captures(&code)?;
    toml::from_str(&pattern!("(?m)^# ?").replace_all(&block[1], "")).ok()
}
