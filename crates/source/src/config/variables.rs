//! The `${...}` of the clients. The user's environment is never read: a variable becomes a canary.

use std::path::Path;

use regex::Captures;

use super::secrets::is_telling;
use crate::files::{self, pattern};

/// `text` with its folders filled in. `key` gives what takes the place of any other variable.
pub fn expand(text: &str, project: &Path, mut key: impl FnMut(&str) -> String) -> String {
    let home = std::env::home_dir().unwrap_or_default().display().to_string();
    let variable =
        pattern!(r"\$\{(?:([A-Za-z]+):)?([^-}:][^}:]*)(?::-([^}]*))?\}|^\$([A-Z_][A-Z0-9_]*)(/|$)");
    let expanded = variable.replace_all(text, |found: &Captures| {
        let part = |index| found.get(index).map_or("", |part| part.as_str());
        let name = [part(2), part(4)].concat();
        let value = match (part(1), name.as_str()) {
            ("" | "env", "HOME" | "USERPROFILE" | "userHome") => home.clone(),
            ("workspaceFolder", _)
            | ("" | "env", "workspaceFolder" | "workspaceRoot" | "cwd" | "PWD" | "CLAUDE_PROJECT_DIR") => {
                project.display().to_string()
            }
            ("", "workspaceFolderBasename") => files::name(project),
            ("", "pathSeparator" | "/") => "/".into(),
            _ if !part(3).is_empty() && !is_telling(&name) => part(3).into(),
            _ => key(&name),
        };
        value + part(5)
    });
    match expanded.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
        Some(rest) => home + rest,
        None => expanded.into_owned(),
    }
}
