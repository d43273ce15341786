//! The workspaces and `file:` dependencies within a Node project's folder.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use regex::RegexSet;
use serde_json::Value;

use crate::error::Result;
use crate::spec::is_npm_name;
use crate::{SourceError, files, npm};

const MOST: usize = 1000;

/// Paths are relative to the project.
#[derive(Default)]
pub struct Members {
    pub named: Vec<(String, PathBuf)>,
    /// Each once, and not the project's own.
    pub folders: Vec<PathBuf>,
}

impl Members {
    pub fn of(tree: &Path, manifest: &Value) -> Result<Self> {
        Self::read(tree, manifest, &manifest["workspaces"], |folder| {
            files::json(&folder.join("package.json"))
        })
    }

    /// `workspaces` is a list of patterns, or has one as `packages`. A faulty manifest is passed over,
    /// since few of them will be needed.
    pub fn listed_by(root: &Path, workspaces: &Value) -> Result<Self> {
        Self::read(root, &Value::Null, workspaces, |folder| Ok(npm::manifest_of(folder)))
    }

    fn read(
        tree: &Path,
        manifest: &Value,
        workspaces: &Value,
        manifest_of: fn(&Path) -> Result<Value>,
    ) -> Result<Self> {
        let all = linked(manifest).chain(packages(tree, workspaces)?.into_iter().map(|path| (None, path)));
        let found: Vec<_> = all.filter(|(_, path)| tree.join(path).is_dir()).take(MOST + 1).collect();
        if found.len() > MOST {
            return Err(too_many());
        }
        let (mut members, mut own_names) = (Self::default(), HashMap::new());
        for (name, path) in found {
            if !own_names.contains_key(&path) {
                let manifest = manifest_of(&tree.join(&path)).map_err(|error| {
                    SourceError::new(format!("in {}, {error}", path.display()))
                        .with_hint(error.hint().unwrap_or_default())
                })?;
                own_names.insert(
                    path.clone(),
                    manifest["name"].as_str().map_or_else(|| files::name(&path), Into::into),
                );
                members.folders.extend(path.file_name().map(|_| path.clone()));
            }
            let name = name.unwrap_or_else(|| own_names[&path].clone());
            members.named.extend(is_npm_name(&name).then_some((name, path)));
        }
        Ok(members)
    }

    pub fn has(&self, name: &str) -> bool {
        self.named.iter().any(|(member, _)| member == name)
    }

    /// Before the others, since one of them needs it.
    pub fn add(&mut self, name: String, path: PathBuf) {
        self.folders.insert(0, path.clone());
        self.named.push((name, path));
    }
}

fn linked(manifest: &Value) -> impl Iterator<Item = (Option<String>, PathBuf)> {
    let listed = ["dependencies", "devDependencies"].iter().filter_map(|field| manifest[field].as_object());
    listed.flatten().filter_map(|(name, spec)| {
        let path = ["file:", "link:", "./"].iter().find_map(|start| spec.as_str()?.strip_prefix(start))?;
        Some((Some(name.clone()), files::confined(path)?))
    })
}

fn too_many() -> SourceError {
    SourceError::new(format!("package.json lists more than {MOST} local packages"))
        .with_hint("start from the server's own folder, or trace its tarball from `npm pack`")
}

/// The folders that a pattern names, and that none with a `!` does.
pub struct Patterns {
    pub named: RegexSet,
    pub excluded: RegexSet,
}

impl Patterns {
    pub fn of(workspaces: &Value) -> Result<Self> {
        Ok(Self {
            named: any_of(listed(workspaces).filter(|pattern| !pattern.starts_with('!')))?,
            excluded: any_of(listed(workspaces).filter_map(|pattern| pattern.strip_prefix('!')))?,
        })
    }

    /// The root is no member of its own workspace.
    pub fn cover(&self, root: &Path, folder: &Path) -> bool {
        let relative = folder.strip_prefix(root).ok().and_then(Path::to_str);
        relative.is_some_and(|it| !it.is_empty() && self.named.is_match(it) && !self.excluded.is_match(it))
    }
}

fn listed(workspaces: &Value) -> impl Iterator<Item = &str> {
    let list = workspaces.as_array().or(workspaces["packages"].as_array());
    list.into_iter().flatten().filter_map(Value::as_str)
}

fn packages(tree: &Path, workspaces: &Value) -> Result<Vec<PathBuf>> {
    if listed(workspaces).next().is_none() {
        return Ok(Vec::new());
    }
    let patterns = Patterns::of(workspaces)?;
    let mut all =
        files::files_under(tree, |folder| !folder.ends_with("node_modules") && !folder.ends_with(".git"));
    let parents: BTreeSet<_> =
        listed(workspaces).filter_map(|it| Some(tree.join(files::confined(it)?.parent()?))).collect();
    // Through links, one folder could be listed for each pattern.
    let parents = parents.iter().filter(|parent| files::is_plain_folder(tree, parent));
    let links = parents.flat_map(|parent| files::children(parent)).filter(|(_, kind)| kind.is_symlink());
    all.extend(links.map(|(link, _)| link.join("package.json")).filter(|file| file.is_file()));
    let manifests = all.iter().filter(|file| file.ends_with("package.json"));
    let folders = manifests.filter_map(|file| file.parent()).filter(|folder| patterns.cover(tree, folder));
    Ok(folders.filter_map(|folder| folder.strip_prefix(tree).ok()).map(PathBuf::from).collect())
}

pub(super) fn any_of<'p>(patterns: impl Iterator<Item = &'p str>) -> Result<RegexSet> {
    let expression = |pattern: PathBuf| {
        let plain = regex::escape(&pattern.to_string_lossy());
        let wild = plain.replace(r"/\*\*", "(/.+)?").replace(r"\*\*", ".*").replace(r"\*", "[^/]*");
        format!("^{wild}$")
    };
    let distinct: BTreeSet<_> = patterns.filter_map(files::confined).map(expression).collect();
    (distinct.len() <= MOST).then(|| RegexSet::new(distinct).ok()).flatten().ok_or_else(too_many)
}
