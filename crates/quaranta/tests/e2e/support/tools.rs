//! Finds the programs that the tests need.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::lab::succeed;

pub(super) const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin";

pub(super) fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// A program that `scripts/test` installed, or else the one on `PATH`.
#[track_caller]
pub fn tool(name: &str) -> PathBuf {
    let path = format!("{}:{SYSTEM_PATH}", env::var("PATH").unwrap_or_default());
    let folders = [repository().join("target/tools/bin")].into_iter().chain(env::split_paths(&path));
    let found = folders.map(|folder| folder.join(name)).find(|program| program.is_file());
    found.unwrap_or_else(|| panic!("`{name}` is missing\nhint: scripts/test installs what the tests need"))
}

/// A `PATH` for a scratch home, where the shims of version managers would not work.
pub(super) fn search_path() -> &'static str {
    static PATH: LazyLock<String> = LazyLock::new(|| {
        let python = folder_of("python3", ["-c", "import os, sys; print(os.path.realpath(sys.executable))"]);
        format!("{python}:{}:{SYSTEM_PATH}", folder_of("node", ["-p", "process.execPath"]))
    });
    &PATH
}

fn folder_of(interpreter: &str, print_own_path: [&str; 2]) -> String {
    let outcome = succeed(Command::new(tool(interpreter)).args(print_own_path));
    Path::new(outcome.stdout.trim()).parent().unwrap().display().to_string()
}
