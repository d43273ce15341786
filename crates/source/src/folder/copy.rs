//! A folder's private copy: bounded, without its owner's secrets, and with no link that leads out.

use std::collections::HashMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use data_encoding::HEXLOWER;
use sha2::{Digest, Sha256};

use super::Project;
use super::secrets::{self, Treatment};
use crate::error::{At, Result};
use crate::{Candidate, SourceError, cache, documents, files};

const MAX_ITEMS: usize = 200_000;
const MAX_BYTES: u64 = 2 << 30;
/// For all paths together, which are held in memory.
const MAX_PATH_BYTES: usize = 32 << 20;
const MAX_NAMED: usize = 8;
const MEMBERS: &str = "_members";

enum Item {
    Folder,
    File {
        in_dependency: bool,
    },
    /// To this path, relative to the root.
    Link(PathBuf),
}

/// All that will be copied. It is drawn up first, so that a refusal comes before any work.
struct Plan<'a> {
    root: &'a Path,
    /// Paths that the command names, which are copied even out of a build cache.
    named: &'a [PathBuf],
    ours: Vec<PathBuf>,
    items: Vec<(PathBuf, Item)>,
    /// Files that are reached through a link with a telling name.
    linked_secrets: HashMap<PathBuf, Treatment>,
    left_out: Vec<PathBuf>,
    used: Used,
}

/// What the copy holds so far, with its members.
#[derive(Clone, Copy, Default)]
pub struct Used {
    items: usize,
    bytes: u64,
    path_bytes: usize,
}

/// Gives the place in the copy of a member of the workspace at `root`. One that lies outside the
/// project is copied, and entered in the lock. No link may lead to `original`.
pub fn member(project: &Project, root: &Path, original: &Path, candidate: &mut Candidate) -> Result<PathBuf> {
    if let Ok(inside) = original.strip_prefix(project.folder) {
        return Ok(inside.into());
    }
    if project.folder.join(MEMBERS).symlink_metadata().is_ok() {
        return Err(SourceError::new(format!(
            "the folder has its own {MEMBERS}, where the workspace's members would go"
        ))
        .with_hint("start from the workspace's root"));
    }
    let path = original.strip_prefix(root).unwrap_or(original).to_string_lossy();
    let relative = Path::new(MEMBERS).join(path.replace('/', "+"));
    let place = candidate.tree.join(&relative);
    // Node and Python may both need it.
    if place.is_dir() {
        return Ok(relative);
    }
    fs::create_dir_all(&place).at(&place)?;
    let digest = copy(project, original, &place, &[], candidate)?;
    remove_locks(&documents::own_files(&place))?;
    candidate.lock.push_str(&format!("{} folder sha256-{digest}\n", relative.display()));
    Ok(relative)
}

/// Removes the copies of members that the candidate's lock does not name.
pub fn remove_members(project: &Project, candidate: &Candidate) {
    let is_ours = project.folder.join(MEMBERS).symlink_metadata().is_err();
    for (place, _) in files::children(&candidate.tree.join(MEMBERS)).into_iter().filter(|_| is_ours) {
        if !candidate.lock.contains(&format!("{MEMBERS}/{} folder ", files::name(&place))) {
            let _ = fs::remove_dir_all(place);
        }
    }
}

/// Copies `root` to `place` in the candidate's tree. Returns the hex digest of the files, secrets aside.
pub fn copy(
    project: &Project,
    root: &Path,
    place: &Path,
    named: &[PathBuf],
    candidate: &mut Candidate,
) -> Result<String> {
    let options = project.options;
    let ours = cache::location(options).into_iter().chain([options.scratch.clone()]);
    let mut plan = Plan {
        root,
        named,
        ours: ours.filter_map(|path| path.canonicalize().ok()).collect(),
        items: Vec::new(),
        linked_secrets: HashMap::new(),
        left_out: Vec::new(),
        used: project.used.get(),
    };
    fs::read_dir(root).at(root)?;
    plan.survey(root, false, false)?;
    project.used.set(Used { items: plan.used.items + plan.items.len(), ..plan.used });

    let mut digest = Sha256::new();
    for (relative, item) in &plan.items {
        let (from, to) = (root.join(relative), place.join(relative));
        let content = match item {
            Item::Folder => {
                fs::create_dir(&to).at(&to)?;
                continue;
            }
            Item::Link(target) => {
                files::link(files::relative_target(relative, target), &to)?;
                format!("link {}", target.display())
            }
            Item::File { in_dependency } => {
                let linked = plan.linked_secrets.get(relative).copied();
                let treatment = linked.unwrap_or_else(|| secrets::treatment(relative, *in_dependency));
                let is_private = secrets::has_wide_secrets(&from, treatment)
                    || secrets::is_too_long(&from, treatment)
                    || !in_dependency && secrets::is_bare_secret(&from, relative);
                let treatment = if is_private { Treatment::LeaveOut } else { treatment };
                let stand_in = |name: &str| (options.stand_in)(name, &candidate.in_box(&to));
                if let Some(clean) = secrets::rewrite(&from, treatment, &stand_in) {
                    files::write(&to, &clean)?;
                    if treatment == Treatment::Manifest {
                        secrets::manifest_digest(&from)?
                    } else {
                        "replaced".into()
                    }
                } else if treatment == Treatment::LeaveOut
                    || files::open(&from).is_err()
                    || !in_dependency && secrets::is_private_key(&from)
                {
                    plan.left_out.push(relative.clone());
                    continue;
                } else {
                    files::copy_file(&from, &to)?;
                    files::sha256_of(&to)?
                }
            }
        };
        digest.update([relative.as_os_str().as_bytes(), b"\0", content.as_bytes(), b"\0"].concat());
    }
    if !plan.left_out.is_empty() {
        let names: Vec<_> =
            plan.left_out.iter().take(MAX_NAMED).map(|path| path.display().to_string()).collect();
        let more = plan.left_out.len() - names.len();
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        candidate.gaps.push(format!(
            "Left out of the copy, as private or outside the folder: {}{more}",
            names.join(", ")
        ));
    }
    Ok(HEXLOWER.encode(&digest.finalize()))
}

/// These hold the addresses of the user's registries, and nothing in the box needs them.
pub fn remove_locks(own_files: &[PathBuf]) -> Result<()> {
    let names = files::pattern!(concat!(
        r"^((package-lock|npm-shrinkwrap)\.json|(pnpm|conda)-lock\.ya?ml|pylock\.(.*\.)?toml|bun\.lockb",
        r"|(yarn|bun|uv|poetry|Pipfile|pdm|pixi|.*\.py)\.lock)$"
    ));
    let mut locks = own_files.iter().filter(|path| names.is_match(&files::name(path)));
    locks.try_for_each(|lock| fs::remove_file(lock).at(lock))
}

impl Plan<'_> {
    fn survey(&mut self, folder: &Path, in_dependency: bool, in_cache: bool) -> Result<()> {
        for (path, kind) in files::children(folder) {
            let relative = path.strip_prefix(self.root).unwrap_or(&path).to_owned();
            let asked_for =
                self.named.iter().any(|named| named.starts_with(&relative) || relative.starts_with(named));
            if self.ours.contains(&path) || in_cache && !asked_for {
                continue;
            }
            self.used.path_bytes += relative.as_os_str().len();
            let treatment = secrets::treatment(&relative, in_dependency);
            if kind.is_symlink() {
                self.add_link(&path, relative, treatment, in_dependency);
            } else if treatment == Treatment::LeaveOut {
                self.left_out.extend((!in_dependency && !relative.ends_with(".git")).then_some(relative));
            } else if kind.is_file() {
                self.used.bytes += path.metadata().at(&path)?.len();
                self.items.push((relative, Item::File { in_dependency }));
            } else if kind.is_dir() {
                let is_venv = path.join("pyvenv.cfg").is_file();
                let is_cache = !is_venv && path.join("CACHEDIR.TAG").is_file();
                self.items.push((relative, Item::Folder));
                self.survey(
                    &path,
                    in_dependency || is_venv || path.ends_with("node_modules"),
                    in_cache || is_cache,
                )?;
            }
            let Used { items, bytes, path_bytes } = self.used;
            if items + self.items.len() > MAX_ITEMS || bytes > MAX_BYTES || path_bytes > MAX_PATH_BYTES {
                let limit = format!(
                    "{MAX_ITEMS} files or {} GiB, or {} MiB of paths",
                    MAX_BYTES >> 30,
                    MAX_PATH_BYTES >> 20
                );
                let others = if items > 0 { ", with the rest of the project," } else { "" };
                return Err(SourceError::new(format!(
                    "{}{others} holds more than {limit}",
                    self.root.display()
                ))
                .with_hint("the folder is copied for the run; start from one that holds only the server"));
            }
        }
        Ok(())
    }

    fn add_link(&mut self, path: &Path, relative: PathBuf, treatment: Treatment, in_dependency: bool) {
        let real = path.canonicalize().ok();
        match real.as_deref().and_then(|real| real.strip_prefix(self.root).ok()) {
            Some(target) => {
                if treatment != Treatment::Copy && self.root.join(target).is_file() {
                    self.linked_secrets.insert(target.to_owned(), treatment);
                }
                self.items.push((relative, Item::Link(target.to_owned())));
            }
            None => self.left_out.extend((!in_dependency).then_some(relative)),
        }
    }
}
