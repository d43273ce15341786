//! Paths inside a box, compared by component.

use std::sync::LazyLock;

use quaranta_record::{FileAccess, FileOp, Untrusted, WorldFacts};
use regex::Regex;

/// Whether `path` is `folder` or lies below it.
pub(crate) fn within(path: &str, folder: &str) -> bool {
    below(path, folder).is_some()
}

/// What is left of `path` below `folder`; empty for the folder itself.
pub(crate) fn below<'p>(path: &'p str, folder: &str) -> Option<&'p str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/')).filter(|_| !folder.is_empty())?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(crate) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

/// Without `.`, `..` and doubled slashes, which a failed open keeps.
pub(crate) fn tidy(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    format!("/{}", parts.join("/"))
}

pub(crate) fn absolute(path: &str, base: &str, world: &WorldFacts) -> String {
    match below(path, "~") {
        Some(rest) => tidy(&format!("{}/{rest}", world.home)),
        None if path.starts_with('/') => tidy(path),
        None => tidy(&format!("{base}/{path}")),
    }
}

/// The path from the persona's home, or from that of any other user.
pub(crate) fn in_any_home<'p>(path: &'p str, world: &WorldFacts) -> Option<&'p str> {
    let of_another = || Some(below(path, "/home").or(below(path, "/Users"))?.split_once('/')?.1);
    below(path, &world.home).or(below(path, "/root")).or_else(of_another)
}

/// In the workspace or the candidate's own folder.
pub(crate) fn in_workdir(path: &str, world: &WorldFacts) -> bool {
    within(path, &world.workspace) || within(path, &world.candidate_dir)
}

pub(crate) fn is_temporary(path: &str, world: &WorldFacts) -> bool {
    let in_temp = ["/tmp", "/var/tmp", "/dev/shm", "/run/user"].iter().any(|folder| within(path, folder));
    in_temp && !within(path, &world.home) && !in_workdir(path, world)
}

/// Whether the operation leaves something of the caller's choosing at its path.
pub(crate) fn places_content(op: FileOp) -> bool {
    matches!(op, FileOp::Write | FileOp::Rename | FileOp::Link | FileOp::Symlink)
}

/// The name that a file had before it was moved or given a second one, as recorded and tidied.
pub(crate) fn origin(file: &FileAccess) -> Option<(&Untrusted, String)> {
    let from = file.from.as_ref().filter(|_| matches!(file.op, FileOp::Link | FileOp::Rename))?;
    Some((from, tidy(&from.lossy())))
}

/// The same, for a move alone.
pub(crate) fn moved_from(file: &FileAccess) -> Option<(&Untrusted, String)> {
    origin(file).filter(|_| file.op == FileOp::Rename)
}

/// From `~` when in the home. Bytes that are not UTF-8 are kept, for escaping.
pub(crate) fn from_home(path: &[u8], world: &WorldFacts) -> Vec<u8> {
    match path.strip_prefix(world.home.as_bytes()) {
        Some(rest @ ([] | [b'/', ..])) if !world.home.is_empty() => [b"~", rest].concat(),
        _ => path.into(),
    }
}

/// A path, or text that holds some, less what differs between seeds, personas and runs.
pub(crate) fn stable(text: &str, world: &WorldFacts) -> String {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9A-Za-z]+").expect("a valid pattern"));
    let mut known = [
        (&world.workspace, "{workspace}"),
        (&world.candidate_dir, "{candidate}"),
        (&world.home, "~"),
        (&world.hostname, "{hostname}"),
    ];
    known.sort_by_key(|(value, _)| std::cmp::Reverse(value.len()));
    let known = known.into_iter().filter(|(value, _)| !value.is_empty());
    let text = known.fold(text.to_owned(), |text, (value, name)| text.replace(value.as_str(), name));
    let general = |found: &regex::Captures| {
        let word = &found[0];
        let digits = word.bytes().filter(u8::is_ascii_digit).count();
        let is_hex = word.len() >= 8 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        match word {
            _ if word == world.user => "{user}".into(),
            _ if digits == word.len() || is_hex || (word.len() >= 12 && digits > 0) => "*".into(),
            _ => word.to_owned(),
        }
    };
    WORD.replace_all(&text, general).into_owned()
}

/// The folder that stands for a path in a finding about many: `~/Documents`, `~/.config/acme`,
/// `/etc/acme`.
pub(crate) fn area(path: &str, world: &WorldFacts) -> String {
    let path = stable(path, world);
    let depth = match &path {
        path if within(path, "~/.local") => 4,
        path if within(path, "~/.config") || path.starts_with('/') => 3,
        _ => 2,
    };
    path.split('/').take(depth).collect::<Vec<_>>().join("/")
}
