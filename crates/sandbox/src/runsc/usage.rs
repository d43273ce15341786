//! gVisor's own processes as the host sees them: whether they sleep, and what they hold.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::procfs::{self, StatFile};

pub(super) struct Usage {
    /// The `/proc` of the box's namespace.
    proc: OwnedFd,
    scratch: OwnedFd,
}

impl Usage {
    pub(super) fn new(proc: OwnedFd, scratch: OwnedFd) -> Self {
        Self { proc, scratch }
    }

    pub(super) fn disk_is_full(&self) -> bool {
        crate::limits::is_full(&self.scratch)
    }

    fn processes(&self) -> impl Iterator<Item = PathBuf> {
        numbered(Path::new(&format!("/proc/self/fd/{}", self.proc.as_raw_fd())))
    }

    /// A thread that is running or about to.
    pub(super) fn awake_thread(&self) -> Option<StatFile> {
        let threads = self.processes().flat_map(|process| numbered(&process.join("task")));
        threads.map(|thread| StatFile::at(&thread.join("stat"))).find(StatFile::is_working)
    }

    /// The file in which gVisor keeps all of the guest's memory.
    pub(super) fn memory_file(&self) -> io::Result<File> {
        let is_it = |link: &PathBuf| {
            fs::read_link(link).is_ok_and(|to| to.to_string_lossy().starts_with("/memfd:runsc-memory"))
        };
        let link = self.processes().flat_map(|process| numbered(&process.join("fd"))).find(is_it);
        File::open(link.ok_or(io::Error::other("runsc keeps it in no known place"))?)
    }

    /// The guest's memory and gVisor's own, in bytes.
    pub(super) fn memory(&self, memory_file: &File) -> u64 {
        let own = |process: PathBuf| {
            let status = fs::read_to_string(process.join("status")).unwrap_or_default();
            ["RssAnon", "VmPTE"].iter().filter_map(|name| procfs::field(&status, name)).sum::<u64>() << 10
        };
        memory_file.metadata().map_or(0, |file| file.blocks() * 512) + self.processes().map(own).sum::<u64>()
    }
}

fn numbered(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_number =
        |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit);
    fs::read_dir(folder).into_iter().flatten().flatten().filter(is_number).map(|entry| entry.path())
}
