//! What a Pipfile and its lock have Pipenv install and start.

use std::path::Path;

use serde_json::Value;

use super::pyproject::strings;
use super::requirements::check_count;
use crate::config::document;
use crate::error::Result;
use crate::files;
use crate::pypi::Job;
use crate::{Candidate, SourceError};

const PLACES: [&str; 6] = ["git", "hg", "svn", "bzr", "file", "path"];

fn pipfile(tree: &Path) -> Result<Value> {
    let file = tree.join("Pipfile");
    if !file.is_file() {
        return Err(
            SourceError::new("the folder has no Pipfile").with_hint("start from the folder that has it")
        );
    }
    document::read_toml(&file)
}

/// As a line for the shell. Pipenv only splits it into words.
pub fn script(tree: &Path, name: &str) -> Result<Option<String>> {
    let manifest = pipfile(tree)?;
    let Some(script) = manifest["scripts"].get(name) else { return Ok(None) };
    let words = script.as_str().and_then(shlex::split).filter(|words| !words.is_empty());
    let quoted = words.map(|words| Vec::from_iter(words.iter().map(|word| for_shell(word))).join(" "));
    quoted.map(Some).ok_or_else(|| {
        SourceError::new(format!("the Pipfile's script `{name}` is no plain command"))
            .with_hint("write the command itself after `pipenv run`")
    })
}

/// Variables are still filled in, as Pipenv does.
fn for_shell(word: &str) -> String {
    format!("\"{}\"", files::pattern!(r#"["\\`]|\$\("#).replace_all(word, r"\$0"))
}

/// Gives the version of Python that it asks for.
pub fn add_to(job: &mut Job, project: &Path, candidate: &mut Candidate) -> Result<Option<String>> {
    let tree = candidate.tree.clone();
    let (manifest, lock_file) = (pipfile(&tree)?, tree.join("Pipfile.lock"));
    let lock = files::long_json(&lock_file)?;
    let packages = if lock.is_null() { &manifest["packages"] } else { &lock["default"] };
    for (name, entry) in packages.as_object().into_iter().flatten() {
        let is_itself = [&entry["path"], &entry["file"]].iter().any(|path| *path == "." || *path == "./");
        if is_itself {
            job.folder = Some(tree.clone());
        }
        job.requirements.push(requirement(if is_itself { "." } else { name }, entry));
        check_count(job.requirements.len(), Path::new("the Pipfile"))?;
    }
    match lock.is_null() {
        true => candidate.gaps.push(
            "There is no Pipfile.lock, so the packages are those of pip's index, whatever source the Pipfile names".into(),
        ),
        false => job.locks.push(lock_file),
    }
    if project.join(".env").is_file() {
        candidate.gaps.push("The .env file that Pipenv loads was not read; use --env".into());
    }
    Ok(manifest["requires"]["python_version"].as_str().map(String::from))
}

fn requirement(name: &str, entry: &Value) -> String {
    let extras = strings(&entry["extras"]).join(",");
    let mut line = if extras.is_empty() { name.to_owned() } else { format!("{name}[{extras}]") };
    if name == "." {
        return line;
    }
    match PLACES.into_iter().find(|place| !entry[place].is_null()) {
        // The lock still has its passwords, so the place is not quoted.
        Some(place) => line += &format!(" @ {place}://pipfile"),
        None => match entry.as_str().or(entry["version"].as_str()).unwrap_or_default().trim() {
            "" | "*" => {}
            range if range.starts_with(['=', '<', '>', '!', '~']) => line += range,
            version => line += &format!("=={version}"),
        },
    }
    let is_marker = |key: &str| files::pattern!("^(os|sys|platform|python|implementation)_").is_match(key);
    let short = entry.as_object().into_iter().flatten().filter(|(key, _)| is_marker(key));
    let short = short.filter_map(|(key, test)| Some(format!("{key} {}", test.as_str()?)));
    let markers =
        Vec::from_iter(entry["markers"].as_str().map(|it| format!("({it})")).into_iter().chain(short));
    if markers.is_empty() { line } else { format!("{line} ; {}", markers.join(" and ")) }
}
