//! Commands whose package manager cannot work in a box: it would download, and the server get the blame.

use std::path::Path;

use super::python::{has_environment, pipenv};
use crate::SourceError;
use crate::error::Result;
use crate::files::{self, pattern};

/// What such a manager would have started.
pub struct Task {
    pub command: Vec<String>,
    /// The Pipfile says what to install.
    pub is_pipenvs: bool,
}

/// `None` for a command that can run as it is. Scripts come from the copy in `tree`, which has no logins.
pub fn behind(command: &[String], folder: &Path, tree: &Path) -> Result<Option<Task>> {
    let Some((program, rest)) = command.split_first() else { return Ok(None) };
    let runs = rest.iter().any(|word| word == "run");
    match (files::name(Path::new(program)).as_str(), rest) {
        ("yarn", [run, name, args @ ..]) if run == "run" => yarn_script(name, args, folder, tree),
        ("yarn", [name, args @ ..]) => yarn_script(name, args, folder, tree),
        ("pipenv" | "hatch", _) if has_environment(tree) => Ok(None),
        ("pipenv", [run, name, args @ ..]) if run == "run" && !name.starts_with('-') => {
            let script = pipenv::script(tree, name)?;
            let command = script.map_or_else(|| rest[1..].to_vec(), |line| in_shell(&line, args));
            Ok(Some(Task { command, is_pipenvs: true }))
        }
        ("pipenv", _) if runs => Err(refusal("pipenv", "leave out its options")),
        ("hatch", _) if runs => Err(refusal("hatch", "write `uv run` in place of `hatch run`")),
        ("pixi", _) if runs => Err(refusal(
            "pixi",
            "name the environment's program, as in `-- .pixi/envs/default/bin/python server.py`",
        )),
        _ => Ok(None),
    }
}

/// A script is the candidate's text, so the box's shell reads it, and it names no program of the user's.
pub fn in_shell(script: &str, args: &[String]) -> Vec<String> {
    let start = ["/bin/sh".into(), "-c".into(), format!("{script} \"$@\""), "sh".into()];
    [&start, args].concat()
}

/// After version 1, Yarn runs nothing without the lock and the settings that stay out of the copy.
fn yarn_script(name: &str, args: &[String], folder: &Path, tree: &Path) -> Result<Option<Task>> {
    let lock = folder.ancestors().find_map(|above| files::text(&above.join("yarn.lock"), 1 << 10));
    if !lock.is_some_and(|start| pattern!("(?m)^__metadata:").is_match(&start)) {
        return Ok(None);
    }
    let manifest = files::json(&tree.join("package.json"))?;
    let command = match manifest["scripts"][name].as_str() {
        Some(script) => in_shell(script, args),
        None if name == "node" || crate::npm::has_tool(&manifest, tree, name) => {
            [&[name.into()], args].concat()
        }
        None => return Ok(None),
    };
    Ok(Some(Task { command, is_pipenvs: false }))
}

fn refusal(manager: &str, hint: &str) -> SourceError {
    SourceError::new(format!("{manager} would download its environment, which it cannot do in the box"))
        .with_hint(hint)
}
