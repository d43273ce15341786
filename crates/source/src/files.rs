//! Small file operations that never follow a link.

use std::fs::{self, File, FileType};
use std::io::{self, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use data_encoding::HEXLOWER;
use nix::fcntl::OFlag;
use quaranta_record::{json_values_in, strict_json};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::SourceError;
use crate::error::{At, Result};

/// A literal regular expression, compiled once.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("a valid literal pattern"));
        &*PATTERN
    }};
}
pub(crate) use pattern;

/// The most that is read of a manifest or lock file.
pub const MANIFEST_CAP: u64 = 32 << 20;
/// Parsed, a value takes a hundred times the room of its shortest text.
const MANIFEST_VALUES: usize = 200_000;
const LOCK_VALUES: usize = 1_000_000;

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    HEXLOWER.encode(&Sha256::digest(bytes))
}

pub fn hash_file<D: Digest + io::Write>(path: &Path) -> Result<Vec<u8>> {
    let mut hasher = D::new();
    open(path).and_then(|mut file| io::copy(&mut file, &mut hasher)).at(path)?;
    Ok(hasher.finalize().to_vec())
}

pub fn sha256_of(path: &Path) -> Result<String> {
    Ok(HEXLOWER.encode(&hash_file::<Sha256>(path)?))
}

/// Opens a regular file, without waiting on a pipe that has taken its place.
pub fn open(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("not a regular file")) }
}

pub fn head(path: &Path, cap: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path).ok()?.take(cap).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// Whether no link lies on the way to `path`: a relative link made there would start elsewhere.
pub fn is_plain_folder(tree: &Path, path: &Path) -> bool {
    path.ancestors().take_while(|dir| *dir != tree).all(|dir| !dir.is_symlink())
}

pub fn text(path: &Path, cap: u64) -> Option<String> {
    Some(encoding_rs::UTF_8.decode(&head(path, cap)?).0.into_owned())
}

/// `Null` when there is no such file.
pub fn json(path: &Path) -> Result<Value> {
    json_within(path, MANIFEST_VALUES)
}

/// The same for what a package manager wrote.
pub fn long_json(path: &Path) -> Result<Value> {
    json_within(path, LOCK_VALUES)
}

fn json_within(path: &Path, most_values: usize) -> Result<Value> {
    let Some(text) = text(path, MANIFEST_CAP) else { return Ok(Value::Null) };
    if json_values_in(text.as_bytes()) > most_values {
        return Err(SourceError::new(format!("{} holds more than {most_values} values", name(path)))
            .with_hint("no package needs so many; nothing of it was run"));
    }
    serde_json::from_str(&text).or_else(|_| serde_json::from_str(&strict_json(text.as_bytes()))).map_err(
        |error| {
            SourceError::new(format!("{} is not valid JSON: {error}", name(path)))
                .with_hint("mend the file; it must be UTF-8, without comments or trailing commas")
        },
    )
}

pub fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn make_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), |parent| fs::create_dir_all(parent).at(parent))
}

pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    make_parent(path)?;
    fs::write(path, content).at(path)
}

pub fn set_executable(path: &Path, executable: bool) -> Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(if executable { 0o755 } else { 0o644 })).at(path)
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

/// Makes `at` a link to `target`, in place of any file or link that was there.
pub fn link(target: impl AsRef<Path>, at: &Path) -> Result<()> {
    make_parent(at)?;
    let _ = fs::remove_file(at);
    symlink(target, at).at(at)
}

/// Links `place` to `target`, both relative to `tree`, unless something is there or a link lies on the way.
pub fn link_if_free(tree: &Path, place: &Path, target: &Path) -> Result<()> {
    let at = tree.join(place);
    if at.symlink_metadata().is_err() && is_plain_folder(tree, &at) {
        link(relative_target(place, target), &at)?;
    }
    Ok(())
}

/// What a folder holds, sorted; nothing if it cannot be read.
pub fn children(folder: &Path) -> Vec<(PathBuf, FileType)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut found: Vec<_> =
        entries.filter_map(|entry| Some((entry.path(), entry.file_type().ok()?))).collect();
    found.sort_by(|a, b| a.0.cmp(&b.0));
    found
}

/// The regular files below `root`, shallowest first, in the folders that `enter` accepts.
pub fn files_under(root: &Path, enter: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let (mut found, mut pending) = (Vec::new(), std::collections::VecDeque::from([root.to_owned()]));
    while let Some(folder) = pending.pop_front() {
        for (path, kind) in children(&folder) {
            if kind.is_dir() && enter(&path) {
                pending.push_back(path);
            } else if kind.is_file() {
                found.push(path);
            }
        }
    }
    found
}

/// Keeps the time of change, on which Python's compiled files depend.
pub fn copy_file(from: &Path, to: &Path) -> Result<()> {
    let mut source = open(from).at(from)?;
    let facts = source.metadata().at(from)?;
    let mode = if facts.permissions().mode() & 0o111 == 0 { 0o644 } else { 0o755 };
    let mut copy = File::options().write(true).create_new(true).mode(mode).open(to).at(to)?;
    io::copy(&mut source, &mut copy).and_then(|_| copy.set_modified(facts.modified()?)).at(to)
}

pub fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to).at(to)?;
    for (path, kind) in children(from) {
        let copy = to.join(path.file_name().unwrap_or_default());
        if kind.is_dir() {
            copy_tree(&path, &copy)?;
        } else if kind.is_symlink() {
            link(fs::read_link(&path).at(&path)?, &copy)?;
        } else if kind.is_file() {
            copy_file(&path, &copy)?;
        }
    }
    Ok(())
}

/// Resolves `.` and `..` by name alone. `None` if the path is absolute or climbs above its start.
pub fn confined(path: impl AsRef<Path>) -> Option<PathBuf> {
    let mut plain = PathBuf::new();
    for part in path.as_ref().components() {
        match part {
            Component::Normal(name) => plain.push(name),
            Component::CurDir => {}
            Component::ParentDir if plain.pop() => {}
            _ => return None,
        }
    }
    Some(plain)
}

/// The target of a link at `at` that leads to `to`. Both are relative to one root.
pub fn relative_target(at: &Path, to: &Path) -> PathBuf {
    let up: PathBuf = at.components().skip(1).map(|_| Component::ParentDir).collect();
    Path::new(".").join(up).join(to)
}
