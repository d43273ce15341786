//! A folder with a `package.json`, or with a lone script for Node.

pub mod deno;
mod dependencies;
mod origins;
mod workspace;

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Project;
use super::members::Members;
use crate::candidate::{Programs, choose_program};
use crate::error::Result;
use crate::npm::{self, lifecycle};
use crate::runtime::Node;
use crate::spec::Request;
use crate::{Candidate, files};

/// Supplies what `node_modules` lacks. Returns the project's own command, if it has one.
pub fn prepare(project: &Project, candidate: &mut Candidate) -> Result<Option<Vec<String>>> {
    let tree = candidate.tree.clone();
    let mut manifest = files::json(&tree.join("package.json"))?;
    let is_runner_missing = add_runner(project, &tree, &mut manifest)?;
    let node = Node::find(project.host)?;
    candidate.path_dirs.push(format!("{}/node_modules/.bin", candidate.mount_point));
    node.expose(candidate);
    let name = manifest["name"].as_str().map_or_else(|| files::name(project.folder), String::from);
    npm::describe(candidate, &name, &tree);
    candidate.subject.version = manifest["version"].as_str().map(Into::into);

    let entry = entry_file(&tree, &name, &manifest);
    let has_script = |word: &String| project.in_copy(word, candidate).is_some_and(|file| file.is_file());
    let unbuilt = entry.as_ref().is_some_and(|file| !file.exists())
        && !manifest["scripts"]["build"].is_null()
        && !(project.is_bundle && project.command.iter().take(2).any(has_script));
    let start = manifest["scripts"]["start"].as_str().filter(|_| entry.is_none());
    let runs_a_tool = match project.command.first() {
        _ if is_runner_missing => false,
        Some(program) => !Path::new(program).ends_with("node"),
        None => start.is_some_and(|script| !script.starts_with("node ")),
    };
    let was_installed = tree.join("node_modules").is_dir();
    let mut members = Members::of(&tree, &manifest)?;
    let fetched =
        dependencies::supply(project, candidate, &node, &manifest, &mut members, unbuilt || runs_a_tool)?;

    if fetched || project.command.is_empty() {
        for folder in members.folders.iter().map(|folder| tree.join(folder)) {
            let theirs = lifecycle::of_package(candidate, &node, &folder, &lifecycle::INSTALL_EVENTS, true);
            candidate.install.extend(theirs);
        }
        let own = lifecycle::of_package(candidate, &node, &tree, &lifecycle::INSTALL_EVENTS, false);
        candidate.install.extend(own);
    }
    if unbuilt || !was_installed && project.command.is_empty() {
        let event = if unbuilt { "build" } else { "prepare" };
        let own = lifecycle::of_package(candidate, &node, &tree, &[event], true);
        candidate.install.extend(own);
    }
    link_own_program(project, &tree, &manifest)?;
    if tree.join("node_modules/.pnpm").is_dir() {
        // The copy has no lock, so pnpm would take it for out of date, and install.
        candidate.env.push(("pnpm_config_verify_deps_before_run".into(), "false".into()));
    }
    let is_npm_start = project.command.is_empty() && manifest["bin"].is_null();
    if is_npm_start && manifest["scripts"]["prestart"].is_string() {
        candidate
            .gaps
            .push("The prestart script did not run; `-- npm start` in the folder includes it".into());
    }
    match (entry, start) {
        (Some(file), _) => npm::command_for(candidate, &node, &file).map(Some),
        (_, Some(script)) => Ok(Some(super::tasks::in_shell(script, &[]))),
        _ => Ok(None),
    }
}

/// Makes the launcher's runner a dependency, unless the project has it. Returns whether it did.
fn add_runner(project: &Project, tree: &Path, manifest: &mut Value) -> Result<bool> {
    let Some(runner) = project.runner.map(Request::npm).transpose()? else { return Ok(false) };
    if npm::has_tool(manifest, tree, &runner.name) {
        return Ok(false);
    }
    let mut needs = manifest["dependencies"].as_object().cloned().unwrap_or_default();
    needs.insert(runner.name, if runner.wanted.is_empty() { "latest".into() } else { runner.wanted.into() });
    let mut fields = manifest.as_object().cloned().unwrap_or_default();
    fields.insert("dependencies".into(), needs.into());
    *manifest = fields.into();
    Ok(true)
}

/// `npx NAME` starts the project's own program of that name, and so does NAME after `npm link`.
fn link_own_program(project: &Project, tree: &Path, manifest: &Value) -> Result<()> {
    let mut own = npm::project_bins(manifest, tree).into_iter();
    match own.find(|(name, _)| project.command.first() == Some(name)) {
        Some((name, file)) => files::link_if_free(tree, &Path::new("node_modules/.bin").join(name), &file),
        None => Ok(()),
    }
}

fn entry_file(tree: &Path, name: &str, manifest: &Value) -> Option<PathBuf> {
    let bins: Programs = npm::project_bins(manifest, tree)
        .into_iter()
        .map(|(name, file)| (name, vec![file.display().to_string()]))
        .collect();
    let bin = choose_program(name, &bins, None).ok().map(|file| tree.join(&file[0]));
    let started = manifest["scripts"]["start"]
        .as_str()
        .map(|script| script.strip_prefix("node ").filter(|rest| !rest.contains(' ')));
    let declared = |file: Option<&str>| {
        let relative = files::confined(file?).filter(|path| !path.as_os_str().is_empty())?;
        Some(npm::file_run_for(&tree.join(&relative)).unwrap_or(tree.join(relative)))
    };
    bin.or_else(|| match started {
        Some(Some("." | "./")) => declared(manifest["main"].as_str()).or_else(|| declared(Some("index.js"))),
        Some(file) => declared(file),
        None => {
            let main = declared(manifest["main"].as_str());
            let buildable = !manifest["scripts"]["build"].is_null();
            let is_exact = manifest["main"].as_str().is_some_and(|main| tree.join(main).is_file());
            let usual = || super::usual_script(tree, &["js", "mjs", "cjs"]);
            main.clone().filter(|_| is_exact || buildable).or_else(usual).or(main.filter(|it| it.is_file()))
        }
    })
}
