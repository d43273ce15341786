//! Prepared trees. An entry appears by one rename and never changes, so readers need no lock.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::candidate::Programs;
use crate::error::{At, Result};
use crate::{Candidate, Ecosystem, Options, SourceError, files, pins, runtime};

/// Changes whenever older entries would be misread.
const LAYOUT: &str = "v1";
/// Leaves a new staging folder time to take its lock.
const GRACE: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub candidate: Candidate,
    pub programs: Programs,
    pub version: String,
    /// Of the artifact, in hex.
    pub sha256: String,
    /// The tree is of use only while this exists.
    pub interpreter: PathBuf,
}

/// The entries of one package, file or set of dependencies.
pub struct Shelf {
    /// Any side cache, the cache, then the run's scratch folder, which serves when those are read-only.
    roots: Vec<PathBuf>,
    name: PathBuf,
}

/// A private folder in which an entry is made. It goes when dropped.
pub struct Staging {
    folder: TempDir,
    shelf: PathBuf,
    _in_use: File,
}

pub fn location(options: &Options) -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let chosen = options.cache.clone().or_else(|| variable("QUARANTA_CACHE")).or_else(|| {
        let base = variable("XDG_CACHE_HOME").filter(|path| path.is_absolute());
        Some(base.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("quaranta"))
    });
    std::path::absolute(chosen?).ok()
}

impl Shelf {
    /// `key` holds all that sets these entries apart from others of the same `label`.
    pub fn new(options: &Options, ecosystem: Ecosystem, label: &str, key: &str) -> Self {
        let lock = options.lock.unwrap_or_default();
        let key = files::sha256(format!("{label}\0{key}{lock}\0{:?}", runtime::chosen(ecosystem)));
        let label: String = label.replace('/', "+").chars().take(100).collect();
        let name = Path::new(ecosystem.name()).join(format!("{label}-{}", &key[..24]));
        let mut shelf = Self::named(options, name);
        if let Some(side) = options.side_cache.and_then(|side| std::path::absolute(side).ok()) {
            shelf.roots.insert(0, side.join(LAYOUT));
        }
        shelf
    }

    pub fn of_image(options: &Options, name: &str) -> Self {
        Self::named(options, Path::new("oci").join(name))
    }

    fn named(options: &Options, name: PathBuf) -> Self {
        let spare = std::path::absolute(options.scratch.join("cache")).ok();
        Self {
            roots: location(options).into_iter().chain(spare).map(|root| root.join(LAYOUT)).collect(),
            name,
        }
    }

    /// Its place in the cache.
    pub fn folder(&self) -> Option<PathBuf> {
        Some(self.roots.first()?.join(&self.name))
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        let folders = self.roots.iter().flat_map(|root| files::children(&root.join(&self.name)));
        folders.filter_map(|(folder, _)| load(&folder))
    }

    pub fn stage(&self) -> Result<Staging> {
        let mut staged = Err(SourceError::new("there is no cache folder"));
        for root in &self.roots {
            staged = stage_in(root, root.join(&self.name));
            if staged.is_ok() {
                break;
            }
        }
        staged.map_err(|error| error.with_hint("set QUARANTA_CACHE to a folder that you can write"))
    }

    /// For a folder's dependencies. Offline, an entry of another folder's shelf that holds just what
    /// a policy's lock names will do: it may have been shelved by another release.
    pub fn get_or_build_for(
        &self,
        options: &Options,
        mount_point: &str,
        build: impl FnOnce(&Staging) -> Result<Entry>,
    ) -> Result<Entry> {
        self.get_or_build(build).or_else(|error| {
            let Some(lock) = options.lock.filter(|_| options.offline) else { return Err(error) };
            let is_approved = |entry: &Entry| {
                entry.candidate.mount_point == mount_point
                    && pins::of(&entry.candidate.lock) == pins::of(lock)
            };
            let kind = self.name.parent().unwrap_or(&self.name);
            let shelves = self.roots.iter().flat_map(|root| files::children(&root.join(kind)));
            let shelves = shelves.filter(|(shelf, _)| files::name(shelf).starts_with("folder-"));
            let mut entries =
                shelves.flat_map(|(shelf, _)| files::children(&shelf)).filter_map(|(it, _)| load(&it));
            entries.find(is_approved).ok_or(error)
        })
    }

    /// The shelf's entry, made by `build` if there is none yet.
    pub fn get_or_build(&self, build: impl FnOnce(&Staging) -> Result<Entry>) -> Result<Entry> {
        if let Some(entry) = self.entries().next() {
            return Ok(entry);
        }
        let staging = self.stage()?;
        staging.publish(build(&staging)?)
    }
}

fn load(folder: &Path) -> Option<Entry> {
    let mut entry: Entry = serde_json::from_slice(&fs::read(folder.join("entry.json")).ok()?).ok()?;
    entry.candidate.tree = folder.join("tree");
    (entry.candidate.tree.is_dir() && entry.interpreter.exists()).then_some(entry)
}

fn stage_in(root: &Path, shelf: PathBuf) -> Result<Staging> {
    let temporary = root.join("tmp");
    fs::create_dir_all(&temporary).at(&temporary)?;
    sweep(&temporary);
    let folder = tempfile::tempdir_in(&temporary).at(&temporary)?;
    let in_use = File::open(folder.path()).at(folder.path())?;
    // On a file system without locks, `sweep` cannot take one either.
    let _ = in_use.try_lock();
    let staging = Staging { folder, shelf, _in_use: in_use };
    fs::create_dir_all(staging.tree()).at(root)?;
    Ok(staging)
}

/// Removes what killed processes left behind.
fn sweep(temporary: &Path) {
    for (path, _) in files::children(temporary) {
        let Ok(folder) = File::open(&path) else { continue };
        let age = folder.metadata().and_then(|facts| facts.modified()).ok().and_then(|at| at.elapsed().ok());
        if age.is_some_and(|age| age > GRACE) && folder.try_lock().is_ok() {
            let _ = fs::remove_dir_all(&path);
        }
    }
}

impl Staging {
    pub fn tree(&self) -> PathBuf {
        self.folder.path().join("entry/tree")
    }

    /// A new, empty folder that will not be part of the entry.
    pub fn workspace(&self) -> Result<PathBuf> {
        Ok(tempfile::tempdir_in(self.folder.path()).at(self.folder.path())?.keep())
    }

    pub fn publish(&self, mut entry: Entry) -> Result<Entry> {
        entry.candidate.finish();
        let made = self.folder.path().join("entry");
        let json = serde_json::to_vec(&entry).map_err(std::io::Error::other).at(&made)?;
        files::write(&made.join("entry.json"), json)?;
        let identity = files::sha256(format!("{} {} {:?}", entry.version, entry.sha256, entry.interpreter));
        let place = self.shelf.join(&identity[..16]);
        files::make_parent(&place)?;
        if fs::rename(&made, &place).is_err() && load(&place).is_none() {
            // No other process got there first: what is in the way is a damaged entry.
            let _ = fs::rename(&place, self.folder.path().join("damaged"));
            fs::rename(&made, &place).at(&place)?;
        }
        load(&place).ok_or_else(|| SourceError::new(format!("{} vanished from the cache", place.display())))
    }
}

pub fn offline_miss(what: &str) -> SourceError {
    SourceError::new(format!("the cache does not hold {what}"))
        .with_hint("run `quaranta fetch` on this source first, or leave out --offline")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_abandoned_staging_folders_are_swept() {
        let root = tempfile::tempdir().unwrap();
        let busy = stage_in(root.path(), PathBuf::new()).unwrap();
        let abandoned = root.path().join("tmp/abandoned");
        fs::create_dir(&abandoned).unwrap();
        for folder in [busy.folder.path(), &abandoned] {
            File::open(folder).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        }
        stage_in(root.path(), PathBuf::new()).unwrap();
        assert!(busy.tree().exists() && !abandoned.exists());
    }
}
