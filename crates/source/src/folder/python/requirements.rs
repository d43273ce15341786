//! A project's files of requirements.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::files::{self, MANIFEST_CAP, pattern};
use crate::{Candidate, SourceError};

/// Lines of requirements files, comments aside.
const MAX_REQUIREMENTS: usize = 10_000;

/// Those from which `pyproject.toml` has setuptools take the dependencies.
pub fn listed_files(tree: &Path) -> Vec<PathBuf> {
    let manifest = files::text(&tree.join("pyproject.toml"), MANIFEST_CAP).unwrap_or_default();
    let setting =
        pattern!(r"(?m)(?:^[ \t]*|dynamic\.)dependencies *(?:= *\{ *|\.|\]\s*)file *= *(\[[^\]]*|.*)");
    let listed = setting.captures(&manifest).and_then(|found| found.get(1)).map_or("", |it| it.as_str());
    listed.split(['"', '\'']).skip(1).step_by(2).take(100).filter_map(files::confined).collect()
}

/// Follows `-r` within the folder. Options that would choose the index are not obeyed.
pub fn read(
    tree: &Path,
    file: &Path,
    into: &mut Vec<String>,
    candidate: &mut Candidate,
    seen: &mut Vec<PathBuf>,
) -> Result<()> {
    if seen.len() > 100 || seen.iter().any(|earlier| earlier == file) {
        return Ok(());
    }
    seen.push(file.to_owned());
    let text = files::text(&tree.join(file), MANIFEST_CAP)
        .unwrap_or_default()
        .replace("\r\n", "\n")
        .replace("\\\n", " ");
    for line in text.lines() {
        let line = pattern!(r"(^|[ \t])(#|--hash).*").replace(line, "");
        let line = line.trim();
        let included = line.strip_prefix("--requirement").or(line.strip_prefix("-r"));
        let included = included
            .and_then(|name| files::confined(file.with_file_name(name.trim_start_matches([' ', '=']))));
        match included {
            Some(included) => read(tree, &included, into, candidate, seen)?,
            None if ["", ".", "-e ."].contains(&line) => {}
            None if line.starts_with('-')
                && !pattern!("^(-e|--editable|-r|--requirement)").is_match(line) =>
            {
                let option = line.split([' ', '=']).next().unwrap_or_default();
                candidate.gaps.push(format!("The option {option} in {} was not obeyed", file.display()));
            }
            None => into.push(line.into()),
        }
        check_count(into.len() + candidate.gaps.len(), file)?;
    }
    Ok(())
}

pub fn check_count(count: usize, place: &Path) -> Result<()> {
    if count > MAX_REQUIREMENTS {
        let message = format!("{} lists more than {MAX_REQUIREMENTS} requirements", place.display());
        return Err(SourceError::new(message).with_hint("no server needs so many; nothing of it was run"));
    }
    Ok(())
}
