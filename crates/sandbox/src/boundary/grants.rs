//! The user's own files in a box. They go on top once the root is switched, and nothing here makes
//! or removes a file.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;

use super::Entered;
use super::identity::Identity;
use crate::error::{Layer, Step};
use crate::limits::Cgroups;
use crate::{Grants, SetupError, Spec, sys};

const NO_PRIVILEGE: u64 = libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_NODEV;

/// A detached mount for each granted path.
pub(crate) struct Opened(Vec<OwnedFd>);

/// Only the host's root can lend files to a spare id, so the keeper does that before init starts.
pub(crate) fn lend(spec: &Spec, identity: Identity) -> Result<Option<Opened>, SetupError> {
    spec.grants.as_ref().zip(identity.spare()).map(|(grants, ids)| Opened::new(grants, Some(ids))).transpose()
}

/// [`super::seal`], and then the grants.
pub(crate) fn seal(
    lent: Option<Opened>,
    spec: &Spec,
    identity: Identity,
    cgroups: &Cgroups,
) -> Result<Entered, SetupError> {
    let Some(grants) = &spec.grants else { return super::seal(spec, identity, cgroups) };
    let opened = lent.map_or_else(|| Opened::new(grants, None), Ok)?;
    let entered = super::seal(spec, identity, cgroups)?;
    opened.attach(grants).and(Ok(entered))
}

impl Opened {
    /// With `spare` ids, the files of each path's owner appear as theirs. The caller has one thread.
    fn new(grants: &Grants, spare: Option<(u32, u32)>) -> Result<Self, SetupError> {
        let open = |(path, writable): (&std::path::PathBuf, &bool)| {
            let attributes = NO_PRIVILEGE | if *writable { 0 } else { libc::MOUNT_ATTR_RDONLY };
            let Some(spare) = spare else {
                return clone(path, attributes, None)
                    .step(Layer::Files, format_args!("grant {}", path.display()));
            };
            let ids = fs::metadata(path).and_then(|it| id_map((it.uid(), it.gid()), spare));
            ids.and_then(|ids| clone(path, attributes, Some(&ids))).step(
                Layer::Files,
                format_args!(
                    "grant {} as root, which takes an id-mapped mount (an ordinary user needs none)",
                    path.display()
                ),
            )
        };
        grants.paths.iter().map(open).collect::<Result<_, _>>().map(Self)
    }

    fn attach(self, grants: &Grants) -> Result<(), SetupError> {
        for (path, tree) in grants.paths.keys().zip(self.0) {
            attach(&tree, path).step(Layer::Files, format_args!("mount {}", path.display()))?;
        }
        // A mount point cannot be renamed, so nothing can be moved aside for a copy that is writable.
        let is_writable = |folder: &&Path| {
            folder.ancestors().find_map(|above| grants.paths.get(above)).is_some_and(|writable| *writable)
        };
        let kept = grants.frozen.iter().chain(grants.paths.keys());
        let folders = kept.flat_map(|path| path.ancestors().skip(1)).filter(is_writable);
        let pinned: BTreeSet<&Path> = folders.filter(|folder| !grants.paths.contains_key(*folder)).collect();
        let frozen = grants.frozen.iter().map(|path| (path.as_path(), libc::MOUNT_ATTR_RDONLY));
        for (path, attributes) in pinned.into_iter().map(|folder| (folder, 0)).chain(frozen) {
            clone(path, attributes, None)
                .and_then(|tree| attach(&tree, path))
                .step(Layer::Files, format_args!("protect {}", path.display()))?;
        }
        Ok(())
    }
}

fn attach(tree: &OwnedFd, at: &Path) -> io::Result<()> {
    let onto = open(at, OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC, Mode::empty())?;
    sys::attach_mount(tree.as_fd(), onto.as_fd())
}

/// A private copy of the mounts at `path`, so that what is put on it never shows on the host. A link
/// is taken as it is.
fn clone(path: &Path, attributes: u64, ids: Option<&File>) -> io::Result<OwnedFd> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let lookup = (libc::AT_RECURSIVE | libc::AT_SYMLINK_NOFOLLOW) as u32;
    let flags = libc::OPEN_TREE_CLONE | libc::OPEN_TREE_CLOEXEC | lookup;
    // SAFETY: the path outlives the call, which returns a new descriptor.
    let tree = unsafe {
        let fd = sys::check(libc::syscall(libc::SYS_open_tree, libc::AT_FDCWD, path.as_ptr(), flags))?;
        OwnedFd::from_raw_fd(fd as i32)
    };
    let change = libc::mount_attr {
        attr_set: attributes | ids.map_or(0, |_| libc::MOUNT_ATTR_IDMAP),
        attr_clr: 0,
        propagation: libc::MS_PRIVATE,
        userns_fd: ids.map_or(0, |ids| ids.as_raw_fd() as u64),
    };
    let (fd, flags) = (tree.as_raw_fd(), libc::AT_EMPTY_PATH | libc::AT_RECURSIVE);
    // SAFETY: both pointers outlive the call, and the size is the structure's.
    sys::check(unsafe {
        libc::syscall(libc::SYS_mount_setattr, fd, c"".as_ptr(), flags, &change, size_of_val(&change))
    })?;
    Ok(tree)
}

/// A user namespace that maps `owner` to `spare`. A child holds it until it is open.
fn id_map(owner: (u32, u32), spare: (u32, u32)) -> io::Result<File> {
    let (mut reader, writer) = io::pipe()?;
    // SAFETY: only a keeper calls this, before it starts any thread.
    let Some(child) = unsafe { sys::fork_into(libc::CLONE_NEWUSER) }? else {
        drop(writer);
        let _ = io::copy(&mut reader, &mut io::sink());
        std::process::exit(0);
    };
    let namespace = fs::write(format!("/proc/{child}/uid_map"), format!("{} {} 1", owner.0, spare.0))
        .and_then(|()| fs::write(format!("/proc/{child}/gid_map"), format!("{} {} 1", owner.1, spare.1)))
        .and_then(|()| File::open(format!("/proc/{child}/ns/user")));
    drop(writer);
    sys::wait_any(true);
    namespace
}
