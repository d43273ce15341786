//! Paths as the box sees them.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

use nix::fcntl::{OFlag, openat};
use nix::sys::stat::Mode;
use quaranta_record::Untrusted;

use super::tracee::Memory;

/// A path argument: the folder that it is relative to, and its address.
#[derive(Clone, Copy)]
pub(super) struct PathArgument {
    pub(super) folder: i32,
    pub(super) address: u64,
}

impl PathArgument {
    pub(super) fn as_given(self, memory: Memory) -> Option<PathBuf> {
        let bytes = if self.address == 0 { Vec::new() } else { memory.string(self.address, 4096)? };
        Some(OsString::from_vec(bytes).into())
    }

    /// An empty path stands for the descriptor itself.
    pub(super) fn absolute(self, memory: Memory) -> Option<PathBuf> {
        self.anchor(memory.task, &self.as_given(memory)?)
    }

    pub(super) fn anchor(self, task: i32, path: &Path) -> Option<PathBuf> {
        let base = match self.folder {
            _ if path.is_absolute() => PathBuf::new(),
            libc::AT_FDCWD => fs::read_link(format!("/proc/{task}/cwd")).ok()?,
            folder => descriptor(task, folder)?,
        };
        Some(base.join(path))
    }
}

/// What an open descriptor points to.
pub(super) fn descriptor(task: i32, fd: i32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{task}/fd/{fd}")).ok()
}

/// A handle on a normal `path` below `root`. It follows no link, since the keeper would resolve that
/// on the host, and opens no FIFO or device.
pub(super) fn walk(root: &OwnedFd, path: &Path) -> Option<OwnedFd> {
    path.iter().skip(1).try_fold(root.try_clone().ok()?, step)
}

pub(super) fn step(folder: OwnedFd, name: &OsStr) -> Option<OwnedFd> {
    openat(folder, name, OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC, Mode::empty()).ok()
}

pub(super) fn normal(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(result.pop()),
            other => result.push(other),
        }
    }
    result
}

pub(super) fn text(path: PathBuf) -> Untrusted {
    path.into_os_string().into_vec().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_cannot_dress_a_path_up_as_a_routine_one() {
        assert_eq!(normal(Path::new("/usr/../../home/./a//.ssh")), Path::new("/home/a/.ssh"));
    }
}
