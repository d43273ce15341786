//! Which host user a box runs as.

use std::os::unix::fs::{MetadataExt, lchown};
use std::path::Path;
use std::{fs, io};

use nix::unistd::{Gid, Uid, getegid, geteuid, setgroups, setresgid, setresuid};

use crate::Spec;

/// Above the ranges that distributions give to accounts and containers.
const SPARE_ID: u32 = 2_000_000_040;

#[derive(Clone, Copy)]
pub(crate) struct Identity {
    uid: u32,
    gid: u32,
    /// Root lends the box an id that owns nothing. Others have only their own to give.
    is_spare: bool,
}

impl Identity {
    pub(crate) fn choose() -> Self {
        let spare = |map: &str| spare_id(&fs::read_to_string(format!("/proc/self/{map}")).ok()?);
        match (geteuid().is_root(), spare("uid_map"), spare("gid_map")) {
            (true, Some(uid), Some(gid)) => Self { uid, gid, is_spare: true },
            _ => Self { uid: geteuid().as_raw(), gid: getegid().as_raw(), is_spare: false },
        }
    }

    pub(super) fn spare(self) -> Option<(u32, u32)> {
        self.is_spare.then_some((self.uid, self.gid))
    }

    /// The box would own the kernel's own files, as under `unshare --map-root-user` run by root.
    pub(super) fn owns_kernel_files(self, spec: &Spec) -> bool {
        !self.is_spare && fs::metadata("/proc/version").is_ok_and(|file| file.uid() == spec.uid)
    }

    pub(crate) fn describe(self) -> String {
        let whose = if self.is_spare { "a host id that owns nothing" } else { "the caller's host id" };
        format!("an ordinary user on {whose}, with no capabilities and no new privileges")
    }

    pub(super) fn map(self, init: i32, spec: &Spec) -> io::Result<()> {
        if !self.is_spare {
            fs::write(format!("/proc/{init}/setgroups"), "deny")?;
        }
        fs::write(format!("/proc/{init}/uid_map"), format!("{} {} 1", spec.uid, self.uid))?;
        fs::write(format!("/proc/{init}/gid_map"), format!("{} {} 1", spec.gid, self.gid))
    }

    /// Init keeps its capabilities through this, since no id in the box is root.
    pub(super) fn assume(self, spec: &Spec) -> nix::Result<()> {
        if self.is_spare {
            setgroups(&[])?;
        }
        let (uid, gid) = (Uid::from_raw(spec.uid), Gid::from_raw(spec.gid));
        setresgid(gid, gid, gid)?;
        setresuid(uid, uid, uid)
    }
}

/// An id of this namespace other than root: ours where it is mapped, else the highest.
fn spare_id(map: &str) -> Option<u32> {
    let last_ids = map.lines().filter_map(|line| {
        let numbers: Vec<u64> = line.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        let (first, count) = (*numbers.first()?, *numbers.get(2)?);
        (first <= SPARE_ID.into()).then(|| (first + count).saturating_sub(1).min(SPARE_ID.into()) as u32)
    });
    last_ids.max().filter(|id| *id != 0)
}

/// Makes `tree` the box user's, which an overlay needs if the box is to change it. Gives `false`
/// where the tree is another's and cannot be taken; a copy of it can.
pub fn hand_over(tree: &Path) -> bool {
    let identity = Identity::choose();
    let is_theirs =
        fs::metadata(tree).is_ok_and(|top| (top.uid(), top.gid()) == (identity.uid, identity.gid));
    is_theirs || give(tree, identity).is_ok()
}

/// The top comes last, so that it vouches for the rest.
fn give(path: &Path, identity: Identity) -> io::Result<()> {
    if fs::symlink_metadata(path)?.is_dir() {
        for entry in fs::read_dir(path)? {
            give(&entry?.path(), identity)?;
        }
    }
    lchown(path, Some(identity.uid), Some(identity.gid))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spare_id_is_one_that_this_namespace_has() {
        assert_eq!(spare_id("0 0 4294967295\n"), Some(SPARE_ID));
        assert_eq!(spare_id("0 1000 1\n1 100000 65536\n"), Some(65536));
        assert_eq!(spare_id("0 1000 1\n"), None);
    }
}
