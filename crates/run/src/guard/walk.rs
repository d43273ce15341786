//! A bounded look through a granted folder.

use std::collections::VecDeque;
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

pub(crate) const MOST_ENTRIES: usize = 200_000;
const MOST_SETTINGS: usize = 1000;
/// These are large, and hold nothing that the user's own tools obey.
const PASSED_OVER: [&str; 5] = ["node_modules", "site-packages", "__pycache__", ".cache", ".venv"];

/// Shows `visit` each folder and its entries, shallowest first, following no link. Gives `false` if
/// there were too many to finish.
pub(crate) fn walk(top: &Path, visit: impl FnMut(&Path, &[DirEntry])) -> bool {
    walk_some(top, MOST_ENTRIES, visit)
}

/// The links near the top of a folder of settings.
pub(crate) fn links_in(folder: &Path) -> Vec<PathBuf> {
    let mut links = Vec::new();
    walk_some(folder, MOST_SETTINGS, |_, entries| {
        let found = entries.iter().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        links.extend(found.map(DirEntry::path));
    });
    links
}

fn walk_some(top: &Path, most: usize, mut visit: impl FnMut(&Path, &[DirEntry])) -> bool {
    let (mut pending, mut seen) = (VecDeque::from([PathBuf::from(top)]), 0);
    while let Some(folder) = pending.pop_front() {
        let entries: Vec<_> = fs::read_dir(&folder).into_iter().flatten().flatten().take(most).collect();
        visit(&folder, &entries);
        seen += entries.len();
        if seen >= most {
            return false;
        }
        let is_git = is_git_folder(&folder, &entries);
        for entry in entries.iter().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
            let name = entry.file_name();
            if !(PASSED_OVER.iter().any(|it| name == *it) || is_git && name == "objects") {
                pending.push_back(entry.path());
            }
        }
    }
    true
}

/// A repository's own folder, under any name: `.git`, a bare one, a submodule's or a work tree's.
/// A server may have removed `HEAD` in an earlier run, to pass it off as something else.
pub(crate) fn is_git_folder(folder: &Path, entries: &[DirEntry]) -> bool {
    let has = |name: &str| entries.iter().any(|entry| entry.file_name() == name);
    let is_in_git = folder.iter().any(|part| part == ".git");
    folder.ends_with(".git")
        || has("commondir")
        || has("HEAD") && has("objects")
        || is_in_git && has("config")
}
