//! Commands whose package manager cannot work in a box: it would download, and the server get the blame.

use std::path::Path;

use serde_json::Value;

use super::python::{has_environment, pipenv};
use crate::error::Result;
use crate::files::{self, MANIFEST_CAP, pattern};
use crate::host::Host;
use crate::runtime::prefix_of;
use crate::{Candidate, Ecosystem, SourceError, npm, version};

const WITH_ARGUMENTS: &str = " \"$@\"";

/// What such a manager would have started.
pub struct Task {
    pub command: Vec<String>,
    /// The Pipfile says what to install.
    pub is_pipenvs: bool,
}

/// `None` for a command that can run as it is. Scripts come from the copy, which has no logins.
pub fn behind(
    command: &[String],
    folder: &Path,
    host: &Host,
    candidate: &mut Candidate,
) -> Result<Option<Task>> {
    let tree = &candidate.tree.clone();
    let Some((program, rest)) = command.split_first() else { return Ok(None) };
    let runs = rest.iter().any(|word| word == "run");
    match (files::name(Path::new(program)).as_str(), rest) {
        ("yarn", _) if is_of_later_yarn(folder) => {
            let manifest = files::json(&tree.join("package.json"))?;
            let yarn = if program.contains('/') { Some(folder.join(program)) } else { host.find(program) };
            let works = yarn.is_some_and(|yarn| is_willing_yarn_1(&yarn, folder));
            (!works).then(|| yarn_task(rest, &manifest, candidate)).transpose()
        }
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
    let start = ["/bin/sh".into(), "-c".into(), format!("{script}{WITH_ARGUMENTS}"), "sh".into()];
    [&start, args].concat()
}

pub fn is_in_shell(command: &[String]) -> bool {
    command.get(2).is_some_and(|line| command[1] == "-c" && line.ends_with(WITH_ARGUMENTS))
}

/// After version 1, Yarn runs nothing without the lock and the settings that stay out of the copy.
fn is_of_later_yarn(folder: &Path) -> bool {
    let lock = folder.ancestors().find_map(|above| files::text(&above.join("yarn.lock"), 1 << 10));
    lock.is_some_and(|start| pattern!("(?m)^__metadata:").is_match(&start))
}

/// Yarn 1 needs neither. But it hands over to a Yarn that the settings name, and its last releases
/// refuse a project that names a later one. It looks for both in every folder above.
fn is_willing_yarn_1(program: &Path, folder: &Path) -> bool {
    let above = |name: &'static str| folder.ancestors().map(move |above| above.join(name));
    let mut settings =
        above(".yarnrc.yml").chain(above(".yarnrc")).filter_map(|it| files::text(&it, MANIFEST_CAP));
    let hands_over = settings.any(|text| pattern!(r#"(?m)^["']?yarn(Path|-path)\b"#).is_match(&text));
    let manager = above("package.json")
        .find_map(|it| Some(files::json(&it).ok()?["packageManager"].as_str()?.to_owned()));
    let willing = if manager.is_none_or(|it| it.starts_with("yarn@1.")) { "<2" } else { "<1.22.21" };
    let own =
        program.canonicalize().ok().and_then(|real| files::json(&prefix_of(&real).join("package.json")).ok());
    let own = own.unwrap_or_default();
    !hands_over
        && own["name"] == "yarn"
        && own["version"].as_str().is_some_and(|it| version::satisfies(Ecosystem::Npm, willing, it))
}

fn yarn_task(words: &[String], manifest: &Value, candidate: &mut Candidate) -> Result<Task> {
    let is_run = words.first().is_some_and(|word| word == "run");
    let command = match &words[usize::from(is_run)..] {
        [name, ..] if name == "node" && !is_run => words.to_vec(),
        [name, args @ ..] if let Some(script) = manifest["scripts"][name].as_str() => in_shell(script, args),
        all @ [name, ..] if npm::has_tool(manifest, &candidate.tree, name) => all.to_vec(),
        _ => {
            return Err(SourceError::new(
                "this Yarn cannot run in the box, and the command is no plain script of the project",
            )
            .with_hint(
                "go into the package's own folder, and write `-- yarn SCRIPT` or the command itself",
            ));
        }
    };
    let fields = ["name", "version"].into_iter().filter_map(|field| Some((field, manifest[field].as_str()?)));
    // An address in the environment would pass for one that the user supplied.
    let fields = fields.filter(|(_, value)| pattern!(r"^(@[\w.-]+/)?[\w.-]+$").is_match(value));
    candidate.env.extend(fields.map(|(field, value)| (format!("npm_package_{field}"), value.into())));
    Ok(Task { command, is_pipenvs: false })
}

fn refusal(manager: &str, hint: &str) -> SourceError {
    SourceError::new(format!("{manager} would download its environment, which it cannot do in the box"))
        .with_hint(hint)
}
