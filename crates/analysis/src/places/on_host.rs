//! The same places, as paths on the user's own machine.

use std::path::{Path, PathBuf};

pub use super::startup::git_setting;
use super::startup::{PROJECT_AGENT_FILES, PROJECT_FOLDERS, STARTUP, SYSTEM_STARTUP};
use super::{STORES, SYSTEM_STORES, Table};

const LOGINS: Table = &[("stored credentials", ".netrc|.npmrc|.pgpass|.my.cnf")];

fn listed(tables: &[Table], home: &Path) -> Vec<(&'static str, PathBuf)> {
    let rows = tables.iter().copied().flatten();
    rows.flat_map(|(what, paths)| paths.split('|').map(move |path| (*what, home.join(path)))).collect()
}

/// Where credentials are kept, each with what it holds.
pub fn credential_paths(home: &Path) -> Vec<(&'static str, PathBuf)> {
    listed(&[STORES, LOGINS, SYSTEM_STORES], home)
}

/// What is run or obeyed later, in the home and on the system.
pub fn startup_paths(home: &Path) -> Vec<(&'static str, PathBuf)> {
    const GIT: Table = &[("git's settings", ".gitconfig|.config/git")];
    listed(&[STARTUP, SYSTEM_STARTUP, GIT], home)
}

/// What an agent or an editor obeys, from a project's folder.
pub fn project_startup_files() -> impl Iterator<Item = &'static Path> {
    PROJECT_AGENT_FILES.split_ascii_whitespace().map(|file| Path::new(file.trim_start_matches('/')))
}

/// The folders of hooks, rules and the like, from a project's folder.
pub fn project_startup_folders() -> impl Iterator<Item = &'static Path> {
    PROJECT_FOLDERS.iter().flat_map(|(_, folders)| folders.split('|')).map(Path::new)
}

pub fn is_engine_socket(path: &Path) -> bool {
    super::is_engine_socket(&path.to_string_lossy())
}
