//! Supplies what the copy's `node_modules` lacks: members of its workspace, and packages of the registry.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::origins::{Origin, Origins};
use crate::cache::{Entry, Shelf};
use crate::candidate::Programs;
use crate::error::Result;
use crate::folder::members::Members;
use crate::folder::{Project, copy};
use crate::npm::{self, Needs, lifecycle};
use crate::runtime::Node;
use crate::spec::is_npm_name;
use crate::{Candidate, Ecosystem, files, version};

/// A package of the project's own, whose dependencies count.
struct Importer {
    /// The user's folder.
    original: PathBuf,
    copy: PathBuf,
    manifest: Value,
}

/// Adds the members that it brings in to `members`. Returns whether anything had to be added.
pub fn supply(
    project: &Project,
    candidate: &mut Candidate,
    node: &Node,
    manifest: &Value,
    members: &mut Members,
    with_dev: bool,
) -> Result<bool> {
    let tree = candidate.tree.clone();
    members.folders.extend(started_member(project, &tree));
    let importer = |relative: &Path, manifest| Importer {
        original: project.folder.join(relative),
        copy: tree.join(relative),
        manifest,
    };
    let mut importers =
        Vec::from_iter(members.folders.iter().map(|it| importer(it, npm::manifest_of(&tree.join(it)))));
    if with_dev {
        importers.push(importer(Path::new(""), json!({"dependencies": manifest["devDependencies"]})));
    }
    importers.push(importer(Path::new(""), manifest.clone()));
    if is_installed(&tree, &importers, members)? {
        return Ok(false);
    }

    let lock = npm::lock_in(&tree).filter(|lock| npm::is_of_npm(lock));
    let lock = lock.and_then(|lock| files::text(&lock, files::MANIFEST_CAP));
    let mut needs = Needs::new(&candidate.subject.name.lossy(), lock);
    let origins = Origins::new(project, needs.lock.is_some())?;
    let importers = follow(importers, &origins, project, candidate, members)?;
    if is_installed(&tree, &importers, members)? {
        return Ok(true);
    }
    for importer in &importers {
        needs.add(&importer.manifest);
    }
    needs.retain(|name| !members.has(name));
    if with_dev {
        needs.manifest["config"] = json!({"withDev": true});
    }
    if manifest["overrides"].is_object() {
        needs.manifest["overrides"] = manifest["overrides"].clone();
    }
    needs.locked = origins.locked;
    fetch(&needs, project, candidate, node)?;
    candidate.gaps.extend(importers.iter().find_map(|importer| clash(importer, &tree, members)));
    Ok(true)
}

/// In a pnpm workspace that is not installed, the member whose file the command names.
fn started_member(project: &Project, tree: &Path) -> Option<PathBuf> {
    let is_bare = tree.join("pnpm-workspace.yaml").is_file() && !tree.join("node_modules").is_dir();
    let named = project.command.iter().filter_map(|word| project.relative(word));
    let script = named.filter(|_| is_bare).find(|path| tree.join(path).is_file())?;
    let mut above = script.ancestors().skip(1).filter(|dir| dir.file_name().is_some());
    above.find(|dir| tree.join(dir).join("package.json").is_file()).map(Into::into)
}

/// Links the members, and tells whether nothing else is missing.
fn is_installed(tree: &Path, importers: &[Importer], members: &Members) -> Result<bool> {
    let modules = tree.join("node_modules");
    for (name, relative) in &members.named {
        files::link_if_free(tree, &Path::new("node_modules").join(name), relative)?;
    }
    let mut names = importers.iter().flat_map(|it| npm::dependency_names(&it.manifest, !modules.is_dir()));
    Ok(names.all(|name| members.has(&name) || modules.join(name).is_dir()))
}

/// Puts each missing dependency as the registry is to be asked for it, and brings in the members
/// that are needed. Those come first in the result, so that the project's own ranges prevail.
fn follow(
    mut importers: Vec<Importer>,
    origins: &Origins,
    project: &Project,
    candidate: &mut Candidate,
    members: &mut Members,
) -> Result<Vec<Importer>> {
    let (owner, mut done) = (candidate.subject.name.lossy().into_owned(), Vec::new());
    while let Some(mut importer) = importers.pop() {
        for (field, name, spec) in npm::dependencies(&importer.manifest) {
            let is_there = |folder: &Path| folder.join("node_modules").join(&name).is_dir();
            if members.has(&name) || !is_npm_name(&name) {
                continue;
            }
            let wanted = match origins.of(&name, &spec, &importer.original) {
                Origin::Registry(spec) => {
                    candidate.gaps.extend(origins.locked.doubt_about(&name, &spec));
                    Some(spec)
                }
                _ if is_there(&importer.copy) || is_there(&candidate.tree) => None,
                Origin::Linked => {
                    let place = "a link to a folder outside the project";
                    candidate.unfetched.push(format!("{name} ({place}), needed by {owner}"));
                    None
                }
                Origin::Member(original) => {
                    let relative = copy::member(project, &origins.workspace.root, &original, candidate)?;
                    let copy = candidate.tree.join(&relative);
                    importers.insert(0, Importer { manifest: npm::manifest_of(&copy), original, copy });
                    members.add(name.clone(), relative);
                    None
                }
            };
            if let Some(listed) = importer.manifest[field].as_object_mut() {
                match wanted {
                    Some(spec) => listed.insert(name, spec.into()),
                    None => listed.shift_remove(&name),
                };
            }
        }
        done.push(importer);
    }
    done.reverse();
    Ok(done)
}

fn fetch(needs: &Needs, project: &Project, candidate: &mut Candidate, node: &Node) -> Result<()> {
    let (tree, modules) = (candidate.tree.clone(), candidate.tree.join("node_modules"));
    let shelf = Shelf::new(project.options, Ecosystem::Npm, "folder", &needs.key());
    let entry = shelf.get_or_build_for(project.options, "", |staging| {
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
    Ok(())
}

/// All members share one version of each dependency, which may not be the one that each asks for.
fn clash(importer: &Importer, tree: &Path, members: &Members) -> Option<String> {
    let own =
        npm::dependencies(&importer.manifest).into_iter().filter(|(field, ..)| *field == "dependencies");
    own.filter(|(_, name, _)| importer.copy != tree && is_npm_name(name) && !members.has(name)).find_map(
        |(_, name, spec)| {
            let places = [&importer.copy, tree].map(|folder| folder.join("node_modules").join(&name));
            let got = npm::text(&npm::manifest_of(places.iter().find(|place| place.is_dir())?)["version"]);
            let member = files::name(&importer.copy);
            (!version::satisfies(Ecosystem::Npm, &spec, &got)).then(|| {
                format!(
                    "{member} asks for {name} {spec}, but got {got}; install and trace the whole workspace"
                )
            })
        },
    )
}
