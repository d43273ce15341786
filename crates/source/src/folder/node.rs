//! A folder with a `package.json`, or with a lone script for Node.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Project;
use super::members::Members;
use crate::cache::{Entry, Shelf};
use crate::candidate::{Programs, choose_program};
use crate::error::Result;
use crate::npm::{self, Needs, lifecycle};
use crate::runtime::Node;
use crate::{Candidate, Ecosystem, files};

/// Supplies what `node_modules` lacks. Returns the project's own command, if it has one.
pub fn prepare(project: &Project, candidate: &mut Candidate) -> Result<Option<Vec<String>>> {
    let tree = candidate.tree.clone();
    let manifest = files::json(&tree.join("package.json"))?;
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
        Some(program) => !Path::new(program).ends_with("node"),
        None => start.is_some_and(|script| !script.starts_with("node ")),
    };
    let was_installed = tree.join("node_modules").is_dir();
    let members = Members::of(&tree, &manifest)?;
    let fetched =
        supply_dependencies(project, candidate, &node, &manifest, &members, unbuilt || runs_a_tool)?;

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
    match (entry, start) {
        (Some(file), _) => npm::command_for(candidate, &node, &file).map(Some),
        (_, Some(script)) => {
            Ok(Some(vec!["/bin/sh".into(), "-c".into(), format!("{script} \"$@\""), "sh".into()]))
        }
        _ => Ok(None),
    }
}

fn entry_file(tree: &Path, name: &str, manifest: &Value) -> Option<PathBuf> {
    let bins: Programs = npm::bins(manifest, tree)
        .into_iter()
        // A project's `directories.bin` mostly holds its developers' tools.
        .filter(|_| !manifest["bin"].is_null())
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

/// Returns whether anything had to be added.
fn supply_dependencies(
    project: &Project,
    candidate: &mut Candidate,
    node: &Node,
    manifest: &Value,
    members: &Members,
    with_dev: bool,
) -> Result<bool> {
    let tree = candidate.tree.clone();
    let modules = tree.join("node_modules");
    let lock = ["npm-shrinkwrap.json", "package-lock.json"]
        .iter()
        .find_map(|name| files::text(&tree.join(name), files::MANIFEST_CAP));
    let mut needs = Needs::new(&candidate.subject.name.lossy(), lock);
    members.folders.iter().for_each(|folder| needs.add(&npm::manifest_of(&tree.join(folder))));
    for (name, relative) in &members.named {
        if modules.join(name).symlink_metadata().is_err()
            && files::is_plain_folder(&tree, &modules.join(name))
        {
            files::link(
                files::relative_target(&Path::new("node_modules").join(name), relative),
                &modules.join(name),
            )?;
        }
    }
    if with_dev {
        needs.add(&json!({"dependencies": manifest["devDependencies"]}));
        needs.manifest["config"] = json!({"withDev": true});
    }
    needs.add(manifest);
    needs.retain(|name| !members.named.iter().any(|(member, _)| member == name));
    let complete = npm::dependency_names(&needs.manifest, !modules.is_dir())
        .iter()
        .all(|name| modules.join(name).is_dir());
    if complete {
        return Ok(false);
    }
    if manifest["overrides"].is_object() {
        needs.manifest["overrides"] = manifest["overrides"].clone();
    }

    let key = format!("{}{:?}", needs.manifest, needs.lock);
    let entry = Shelf::new(project.options, Ecosystem::Npm, "folder", &key).get_or_build(|staging| {
        let mut fetched = Candidate::new(staging.tree(), String::new());
        let installed = needs.fetch(project.host, node, staging, &mut fetched, project.options)?;
        npm::merge_modules(&installed, &staging.tree())?;
        let interpreter = node.program.clone();
        Ok(Entry {
            candidate: fetched,
            programs: Programs::new(),
            version: String::new(),
            sha256: String::new(),
            interpreter,
        })
    })?;
    let present: Vec<_> =
        lifecycle::packages_in(&modules).iter().map(|package| candidate.in_box(package)).collect();
    let copy = tree.with_file_name("node_modules");
    files::copy_tree(&entry.candidate.tree, &copy)?;
    npm::merge_modules(&copy, &modules)?;
    candidate.absorb(entry.candidate);
    let mut steps = lifecycle::of_dependencies(candidate, node, &tree)?;
    steps.retain(|step| !present.iter().any(|package| Path::new(&step.cwd).starts_with(package)));
    candidate.install.extend(steps);
    Ok(true)
}
