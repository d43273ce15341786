//! Reads the user's folder of fixtures into memory, within bounds and without its secrets.

use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;
use quaranta_record::escape;
use quaranta_world::{Content, File};

use crate::Error;

const ENTRY_LIMIT: usize = 2_000;
const SIZE_LIMIT: u64 = 32 << 20;

#[derive(Debug, Default)]
pub(crate) struct Fixtures {
    /// By their paths in the folder, each folder before its contents.
    pub files: Vec<File>,
    /// Each as its path, and the reason.
    pub left_out: Vec<String>,
    size: u64,
}

impl Fixtures {
    pub(super) fn read(folder: &Path) -> Result<Self, Error> {
        let fault = |cause: String| {
            Error::new(format!("{}: {cause}", folder.display()))
                .with_hint("give --fixtures a small folder of sample files")
        };
        let root = folder.canonicalize().map_err(|error| fault(error.to_string()))?;
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        if root.parent().is_none() || home.is_some_and(|home| home.starts_with(&root)) {
            return Err(fault("it is your home, or above it".into()));
        }
        let mut fixtures = Self::default();
        fixtures.add_folder(&root, &root).map_err(|error| fault(error.to_string()))?;
        Ok(fixtures)
    }

    fn add_folder(&mut self, root: &Path, folder: &Path) -> io::Result<()> {
        let entries = fs::read_dir(folder)?.take(ENTRY_LIMIT + 1).map(|entry| Ok(entry?.path()));
        let mut paths = entries.collect::<io::Result<Vec<PathBuf>>>()?;
        paths.sort();
        for path in paths {
            if self.files.len() + self.left_out.len() >= ENTRY_LIMIT {
                return Err(io::Error::other(format!("it holds more than {ENTRY_LIMIT} files and folders")));
            }
            let relative = path.strip_prefix(root).unwrap_or(&path);
            let about = fs::symlink_metadata(&path)?;
            let content = self.content(root, relative, &about);
            match content.map_err(|error| io::Error::other(format!("{}: {error}", relative.display())))? {
                Ok(content) => {
                    let mode = if about.is_dir() || about.mode() & 0o100 != 0 { 0o755 } else { 0o644 };
                    let mtime = about.mtime().try_into().unwrap_or(0);
                    self.files.push(File { path: relative.to_string_lossy().into(), content, mode, mtime });
                    if about.is_dir() {
                        self.add_folder(root, &path)?;
                    }
                }
                Err(reason) => self
                    .left_out
                    .push(format!("{} ({reason})", escape(relative.as_os_str().as_encoded_bytes()))),
            }
        }
        Ok(())
    }

    /// The inner error says why it is left out.
    fn content(
        &mut self,
        root: &Path,
        relative: &Path,
        about: &fs::Metadata,
    ) -> io::Result<Result<Content, &'static str>> {
        let path = root.join(relative);
        Ok(if relative.to_str().is_none() {
            Err("its name is not UTF-8")
        } else if about.is_symlink() {
            let target =
                path.canonicalize().ok().and_then(|target| Some(target.strip_prefix(root).ok()?.to_owned()));
            let up = "../".repeat(relative.components().count() - 1);
            target
                .map(|target| Content::Symlink(format!("./{up}{}", target.display())))
                .ok_or("a link that leads out")
        } else if !about.is_dir() && !about.is_file() {
            Err("not a plain file")
        } else if quaranta_source::holds_secrets(&path) {
            Err("it may hold secrets")
        } else if about.is_dir() {
            Ok(Content::Dir)
        } else {
            let mut bytes = Vec::new();
            let file = fs::File::options().read(true).custom_flags(OFlag::O_NOFOLLOW.bits()).open(&path)?;
            self.size += file.take(SIZE_LIMIT + 1 - self.size).read_to_end(&mut bytes)? as u64;
            if self.size > SIZE_LIMIT {
                return Err(io::Error::other(format!(
                    "with this file it holds more than {} MiB",
                    SIZE_LIMIT >> 20
                )));
            }
            Ok(Content::Bytes(bytes))
        })
    }
}
