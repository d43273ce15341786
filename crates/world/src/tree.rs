//! Files, held in memory.

use std::collections::BTreeMap;

use rand::Rng;
use rand_chacha::ChaCha8Rng;

use crate::DAY;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// Absolute, inside the box.
    pub path: String,
    pub content: Content,
    /// Permission bits.
    pub mode: u32,
    /// Seconds since 1970, some time before the box starts.
    pub mtime: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    Bytes(Vec<u8>),
    Symlink(String),
    Dir,
}

pub(crate) struct Tree {
    files: BTreeMap<String, File>,
    starts_at: u64,
    rng: ChaCha8Rng,
}

impl Tree {
    pub fn new(home: &str, starts_at: u64, rng: ChaCha8Rng) -> Self {
        let mut tree = Self { files: BTreeMap::new(), starts_at, rng };
        tree.insert(home, Content::Dir, 0o750);
        tree.insert("/etc", Content::Dir, 0o755);
        tree
    }

    pub fn file(&mut self, path: &str, bytes: impl Into<Vec<u8>>, mode: u32) {
        self.add(path, Content::Bytes(bytes.into()), mode);
    }

    pub fn symlink(&mut self, path: &str, target: &str) {
        self.add(path, Content::Symlink(target.into()), 0o777);
    }

    pub fn dir(&mut self, path: &str, mode: u32) {
        self.add(path, Content::Dir, mode);
    }

    pub fn into_files(self) -> Vec<File> {
        self.files.into_values().collect()
    }

    fn add(&mut self, path: &str, content: Content, mode: u32) {
        if let Some((parent, _)) = path.rsplit_once('/')
            && !self.files.contains_key(parent)
        {
            self.dir(parent, 0o755);
        }
        self.insert(path, content, mode);
    }

    fn insert(&mut self, path: &str, content: Content, mode: u32) {
        let mtime = self.starts_at.saturating_sub(self.rng.random_range(3_600..240 * DAY));
        self.files.insert(path.into(), File { path: path.into(), content, mode, mtime });
    }
}
