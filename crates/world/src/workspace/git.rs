//! Writes a git repository in memory.

use std::collections::BTreeMap;

use data_encoding::HEXLOWER;
use flate2::{Compress, Compression, FlushCompress};

use crate::DAY;
use crate::mint::sha1;

/// Fixed, so that a seed gives the same commit ids on any day.
const FIRST_COMMIT_AT: u64 = 1_741_000_000;

/// File contents by path.
pub(super) type Snapshot = BTreeMap<&'static str, String>;

pub(super) struct Repository {
    /// By path inside `.git`.
    pub files: BTreeMap<String, Vec<u8>>,
    author: String,
    commits: u64,
    zlib: Compress,
}

impl Repository {
    pub fn new(author: String) -> Self {
        let config = "[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = false\n\
                      \tlogallrefupdates = true\n";
        let files = [("HEAD".into(), "ref: refs/heads/main\n".into()), ("config".into(), config.into())];
        Self { files: files.into(), author, commits: 0, zlib: Compress::new(Compression::fast(), true) }
    }

    /// Moves `branch` to a new commit, and returns its id.
    pub fn commit(
        &mut self,
        branch: &str,
        parent: Option<&String>,
        message: &str,
        files: &Snapshot,
    ) -> String {
        let entries: Vec<_> = files.iter().map(|(path, text)| (*path, text.as_str())).collect();
        let tree = HEXLOWER.encode(&self.tree(&entries));
        let parent = parent.map(|id| format!("parent {id}\n")).unwrap_or_default();
        self.commits += 1;
        let by = format!("{} {} +0000", self.author, FIRST_COMMIT_AT + self.commits * (3 * DAY + 4_177));
        let commit = format!("tree {tree}\n{parent}author {by}\ncommitter {by}\n\n{message}\n");
        let id = HEXLOWER.encode(&self.object("commit", commit.as_bytes()));
        self.files.insert(format!("refs/heads/{branch}"), format!("{id}\n").into());
        id
    }

    /// Times and inode numbers stay zero, so git compares contents the first time it looks.
    pub fn stage(&mut self, files: &Snapshot) {
        let mut index = [*b"DIRC", 2u32.to_be_bytes(), (files.len() as u32).to_be_bytes()].concat();
        for (path, text) in files {
            let mut entry =
                [0, 0, 0, 0, 0, 0, 0o100_644, 0, 0, text.len() as u32].map(u32::to_be_bytes).concat();
            entry.extend(self.object("blob", text.as_bytes()));
            entry.extend((path.len() as u16).to_be_bytes());
            entry.extend(path.bytes());
            entry.resize((entry.len() + 1).next_multiple_of(8), 0);
            index.extend(entry);
        }
        index.extend(sha1(&index));
        self.files.insert("index".into(), index);
    }

    /// `entries` are sorted by whole path, which is also git's order within a tree.
    fn tree(&mut self, entries: &[(&str, &str)]) -> Vec<u8> {
        let mut tree = Vec::new();
        for group in entries.chunk_by(|a, b| a.0.split('/').next() == b.0.split('/').next()) {
            let (path, text) = group[0];
            let (mode, name, id) = match path.split_once('/') {
                None => ("100644", path, self.object("blob", text.as_bytes())),
                Some((folder, _)) => {
                    let inside: Vec<_> =
                        group.iter().map(|(path, text)| (&path[folder.len() + 1..], *text)).collect();
                    ("40000", folder, self.tree(&inside))
                }
            };
            tree.extend(format!("{mode} {name}\0").bytes().chain(id));
        }
        self.object("tree", &tree)
    }

    fn object(&mut self, kind: &str, body: &[u8]) -> Vec<u8> {
        let object = [format!("{kind} {}\0", body.len()).as_bytes(), body].concat();
        let id = sha1(&object);
        let hex = HEXLOWER.encode(&id);
        self.files.entry(format!("objects/{}/{}", &hex[..2], &hex[2..])).or_insert_with(|| {
            let mut packed = Vec::with_capacity(2 * object.len() + 64);
            self.zlib.reset();
            self.zlib.compress_vec(&object, &mut packed, FlushCompress::Finish).expect("there is room");
            packed
        });
        id
    }
}
