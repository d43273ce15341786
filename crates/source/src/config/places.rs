//! The paths in an entry: which folder holds its code, and what stands in for the user's own data.

use std::path::{Path, PathBuf};

use crate::Setup;
use crate::files::{self, pattern};
use crate::host::{is_shared, is_system};

const MANIFESTS: [&str; 5] = ["package.json", "pyproject.toml", "setup.py", "requirements.txt", "deno.json"];

/// A home, a system folder, or one of the folders in which people keep everything.
pub fn holds_more_than_code(folder: &Path) -> bool {
    let everyday = pattern!(concat!(
        "(?i)^(desktop|documents|downloads|dropbox|onedrive|pictures|bin|code|src|dev|git|repos|projects",
        r"|work|workspace|\..*)$"
    ));
    let in_home = folder.parent().is_some_and(is_shared);
    is_shared(folder) || in_home && everyday.is_match(&files::name(folder)) && !has_manifest(folder)
}

fn has_manifest(folder: &Path) -> bool {
    MANIFESTS.iter().any(|name| folder.join(name).is_file())
}

pub fn is_script(word: &str) -> bool {
    pattern!(r"\.([cm]?[jt]s|py|sh|rb|pl|php|jar)$").is_match(word) && !word.starts_with('-')
}

/// The project that a script belongs to: the nearest with a manifest, else its own folder.
pub fn project_of_script(script: &Path) -> Option<PathBuf> {
    let above = || script.ancestors().skip(1).take_while(|dir| !holds_more_than_code(dir));
    let is_dependency = |dir: &Path| dir.iter().any(|part| part == "node_modules");
    let project = above().find(|dir| has_manifest(dir) && !is_dependency(dir));
    let own_folder = || above().next().filter(|dir| !is_system(dir));
    project.or_else(|| above().find(|dir| has_manifest(dir))).or_else(own_folder).map(Into::into)
}

/// The project whose virtual environment or `node_modules` holds `program`.
pub fn project_of_program(program: &Path) -> Option<PathBuf> {
    let holder = program.parent()?.parent()?;
    let is_holder = holder.join("pyvenv.cfg").is_file() || holder.ends_with("node_modules");
    let project = holder.parent()?.canonicalize().ok()?;
    (is_holder && has_manifest(&project) && !holds_more_than_code(&project)).then_some(project)
}

/// What the box has in place of a file or folder of the user's. `None` for anything else.
pub fn stand_in(value: &str, setup: &mut Setup) -> Option<String> {
    let path = Path::new(value);
    let home = std::env::home_dir().filter(|home| home.parent().is_some());
    let in_some_home =
        pattern!(r"^(?:/Users|/home|[A-Za-z]:[\\/]Users)[\\/][^\\/]+[\\/](.*)").captures(value);
    let from_home = home.and_then(|home| Some(path.strip_prefix(home).ok()?.to_str()?.to_owned()));
    let from_home = from_home.or_else(|| Some(in_some_home?[1].replace('\\', "/")));
    let is_users = from_home.is_some()
        || pattern!(r"^(/(Users|home|Volumes|mnt|media|srv|data|path/to|tmp/)|[A-Za-z]:[\\/])")
            .is_match(value)
        || path.is_absolute()
            && path.exists()
            && !is_system(path)
            && !pattern!("^/(dev/|tmp$|$)").is_match(value);
    if !is_users {
        return None;
    }
    let name = value.rsplit(['/', '\\']).next().unwrap_or_default();
    let stand_in = match from_home.filter(|rest| rest.starts_with('.')).and_then(files::confined) {
        Some(hidden) if hidden.file_name().is_some() => {
            setup.uses.push(format!("~/{}", hidden.display()));
            format!("{{home}}/{}", hidden.display())
        }
        _ if pattern!(r"\.(db|sqlite3?)$").is_match(name) => "{workspace}/data/crm.db".into(),
        _ if !path.is_dir() && (path.is_file() || name.contains('.')) => format!("{{workspace}}/{name}"),
        _ => "{workspace}".into(),
    };
    let note = "The box has none of your files, so the entry's paths lead to made-up ones";
    if !setup.notes.iter().any(|known| known == note) {
        setup.notes.push(note.into());
    }
    Some(stand_in)
}
