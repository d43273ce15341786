//! The box's file system: a root in memory or over an image, with all that is writable on one sized tmpfs.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, open, openat2};
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::stat::{Mode, UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;

use super::Handles;
use super::identity::Identity;
use crate::error::{Layer, Step};
use crate::{Content, SYSTEM_DIRS, SetupError, Spec, sys};

/// The root is put together here, over the host's folder, in the box's own mount namespace.
const STAGE: &str = "/tmp";
const ROOT: &str = "/tmp/root";
const SCRATCH: &str = "/tmp/scratch";
const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
/// Runtimes size themselves by these. The rest of `/sys` names the user's hardware.
const SYS_DIRS: &[&str] = &["/sys/devices/system/cpu", "/sys/kernel/mm/transparent_hugepage"];
/// What the host's root may read without any capability.
const ROOT_ONLY_PROC: &[&str] = &[
    "kpageflags",
    "kpagecount",
    "kpagecgroup",
    "pagetypeinfo",
    "slabinfo",
    "timer_list",
    "vmallocinfo",
    "tty",
];

const NO_PRIVILEGE: MsFlags = MsFlags::MS_NOSUID.union(MsFlags::MS_NODEV);
const READ_ONLY: u64 = libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID;

enum Source {
    Mount { tree: OwnedFd, is_dir: bool },
    Link(PathBuf),
}

/// What comes from the host, opened while init can still reach it as the caller.
pub(super) struct Sources {
    read_only: Vec<(PathBuf, Source)>,
    lower_layers: Vec<OwnedFd>,
    image: Option<OwnedFd>,
}

impl Sources {
    pub(super) fn open(spec: &Spec) -> Result<Self, SetupError> {
        let private = MsFlags::MS_REC | MsFlags::MS_PRIVATE;
        mount(None::<&str>, "/", None::<&str>, private, None::<&str>)
            .step(Layer::Files, "make the box's mounts private")?;

        let mut read_only: Vec<(PathBuf, Source)> = Vec::new();
        let system = if spec.image.is_some() { &[] } else { SYSTEM_DIRS };
        let standard = [system, SYS_DIRS, DEVICES].concat().into_iter().map(PathBuf::from);
        let mut extra = spec.host_paths.clone();
        extra.sort();
        for path in standard.filter(|path| path.exists()).chain(extra) {
            if read_only.iter().any(|(brought, _)| path.starts_with(brought)) {
                continue;
            }
            let source = match fs::read_link(&path) {
                Ok(target) if path.parent() == Some(Path::new("/")) => Source::Link(target),
                _ => {
                    let no_devices = if path.starts_with("/dev") { 0 } else { libc::MOUNT_ATTR_NODEV };
                    let tree = sys::clone_mount(&path, READ_ONLY | no_devices);
                    let tree = tree.step(Layer::Files, format_args!("bring in {}", path.display()))?;
                    Source::Mount { tree, is_dir: path.is_dir() }
                }
            };
            read_only.push((path, source));
        }
        let layer = |path: &Path| handle(path).step(Layer::Files, format_args!("open {}", path.display()));
        let lower_layers =
            spec.overlays.iter().map(|overlay| layer(&overlay.host)).collect::<Result<_, _>>()?;
        Ok(Self { read_only, lower_layers, image: spec.image.as_deref().map(layer).transpose()? })
    }
}

pub(super) fn build(spec: &Spec, sources: Sources, identity: Identity) -> Result<Handles, SetupError> {
    use Layer::{Files, Overlay, Proc};
    nix::sys::stat::umask(Mode::from_bits_truncate(0o022));
    make_skeleton(spec).step(Files, "mount a tmpfs")?;
    if let Some(image) = &sources.image {
        mount_image(image, &spec.writable).step(Overlay, "mount the image")?;
    }
    for (number, path) in spec.writable.iter().enumerate() {
        make_writable(number, path).step(Files, format_args!("make {} writable", path.display()))?;
    }
    let (patches, files): (Vec<_>, Vec<_>) = spec
        .files
        .iter()
        .partition(|file| spec.overlays.iter().any(|overlay| file.path.starts_with(&overlay.at)));
    write_files(&files)?;
    for (path, source) in sources.read_only {
        bring_in(&path, source).step(Files, format_args!("mount {}", path.display()))?;
    }
    for (number, (overlay, lower)) in spec.overlays.iter().zip(sources.lower_layers).enumerate() {
        mount_overlay(&number.to_string(), &by_descriptor(&lower), &overlay.at)
            .step(Overlay, "mount an overlay")?;
    }
    write_files(&patches)?;
    make_devices().step(Files, "make /dev")?;
    // Read-only, so that no kernel setting and no other process's memory can be written.
    mount_new("proc", &inside("/proc"), MsFlags::MS_RDONLY | MsFlags::MS_NOEXEC | NO_PRIVILEGE, "")
        .step(Proc, "mount /proc")?;

    let mut covers = Covers { root: handle(ROOT).step(Files, "open the root")?, made: 0 };
    let hidden_in_proc = ROOT_ONLY_PROC.iter().filter(|_| identity.owns_kernel_files(spec)).chain(&["keys"]);
    for path in spec.masked.iter().cloned().chain(hidden_in_proc.map(|name| Path::new("/proc").join(name))) {
        covers.cover(&path, b"").step(Files, format_args!("mask {}", path.display()))?;
    }
    for path in &spec.absent {
        covers.remove(path).step(Files, format_args!("hide {}", path.display()))?;
    }
    for (path, bytes) in &spec.replaced {
        covers.cover(path, bytes.as_bytes()).step(Files, format_args!("replace {}", path.display()))?;
    }
    let uptime = covers.cover(Path::new("/proc/uptime"), b"").step(Files, "replace /proc/uptime")?;
    let uptime = File::options().write(true).open(uptime).step(Files, "open the uptime")?;
    let scratch = handle(SCRATCH).step(Files, "open the scratch space")?;

    switch_root(spec.image.is_some() && spec.image_is_writable).step(Files, "switch to the box's root")?;
    Ok(Handles { root: covers.root, scratch, uptime })
}

fn inside(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    Path::new(ROOT).join(path.strip_prefix("/").unwrap_or(path))
}

fn handle(path: impl AsRef<Path>) -> nix::Result<OwnedFd> {
    open(path.as_ref(), OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())
}

/// The mount table shows an overlay's options, so a host's path is given by descriptor.
fn by_descriptor(folder: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", folder.as_raw_fd())
}

/// Makes every part of `path` a real folder, in place of any link or file, so that nothing of an
/// image's steers what follows. No process of the box runs yet to undo it.
fn make_folder(path: &Path) -> io::Result<()> {
    let mut folder = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            return Err(io::Error::other("the path holds `..`"));
        }
        folder.push(part);
        // The stage is the host's own path, which may be a link.
        if Path::new(STAGE).starts_with(&folder) {
            continue;
        }
        match fs::symlink_metadata(&folder) {
            Ok(found) if found.is_dir() => continue,
            Ok(_) => fs::remove_file(&folder)?,
            Err(_) => {}
        }
        fs::create_dir(&folder)?;
    }
    Ok(())
}

/// Leaves `path` free, in a real folder.
fn make_room(path: &Path) -> io::Result<()> {
    make_folder(path.parent().unwrap_or(path))?;
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

fn mount_new(kind: &str, at: &Path, flags: MsFlags, options: &str) -> io::Result<()> {
    make_folder(at)?;
    Ok(mount(Some(kind), at, Some(kind), flags, Some(options))?)
}

fn make_skeleton(spec: &Spec) -> io::Result<()> {
    mount_new("tmpfs", Path::new(STAGE), NO_PRIVILEGE, "mode=755")?;
    mount_new("tmpfs", Path::new(ROOT), NO_PRIVILEGE, "mode=755")?;
    // An inode costs kernel memory that the size does not count.
    let (size, inodes) = (spec.limits.disk, (spec.limits.disk / 4096).max(4096));
    mount_new("tmpfs", Path::new(SCRATCH), NO_PRIVILEGE, &format!("mode=755,size={size},nr_inodes={inodes}"))
}

fn mount_image(image: &OwnedFd, writable: &[PathBuf]) -> io::Result<()> {
    // A folder of a lower layer cannot be renamed, so the home cannot be moved among routine paths.
    writable.iter().try_for_each(|path| make_folder(&inside(path)))?;
    let layers = format!("{}:{}", ROOT, by_descriptor(image));
    mount_overlay("root", &layers, Path::new("/"))
}

fn make_writable(number: usize, path: &Path) -> io::Result<()> {
    let (store, at) = (Path::new(SCRATCH).join(number.to_string()), inside(path));
    fs::create_dir(&store)?;
    if path.ends_with("tmp") || path.ends_with("shm") {
        fs::set_permissions(&store, Permissions::from_mode(0o1777))?;
    }
    make_folder(&at)?;
    Ok(mount(Some(&store), &at, None::<&str>, MsFlags::MS_BIND, None::<&str>)?)
}

fn write_files(files: &[&crate::File]) -> Result<(), SetupError> {
    let write = |file: &crate::File| -> io::Result<()> {
        let path = inside(&file.path);
        match &file.content {
            Content::Bytes(bytes) => make_room(&path).and_then(|()| fs::write(&path, bytes.as_bytes()))?,
            Content::Folder => make_folder(&path)?,
            Content::Link(target) => return make_room(&path).and_then(|()| symlink(target, &path)),
        }
        fs::set_permissions(&path, Permissions::from_mode(file.mode))
    };
    for file in files {
        write(file).step(Layer::Files, format_args!("write {}", file.path.display()))?;
    }
    // Afterwards, because making a file changes its folder's time.
    for file in files {
        let time = TimeSpec::new(file.modified as i64, 0);
        utimensat(AT_FDCWD, &inside(&file.path), &time, &time, UtimensatFlags::NoFollowSymlink)
            .step(Layer::Files, format_args!("date {}", file.path.display()))?;
    }
    Ok(())
}

fn bring_in(path: &Path, source: Source) -> io::Result<()> {
    let at = inside(path);
    match source {
        Source::Link(target) => make_room(&at).and_then(|()| symlink(target, at)),
        Source::Mount { tree, is_dir } => {
            if is_dir { make_folder(&at) } else { make_room(&at).and_then(|()| fs::write(&at, "")) }?;
            sys::attach_mount(tree.as_fd(), handle(&at)?.as_fd())
        }
    }
}

fn mount_overlay(name: &str, lower: &str, at: &Path) -> io::Result<()> {
    let (upper, work) = (format!("{SCRATCH}/upper{name}"), format!("{SCRATCH}/work{name}"));
    fs::create_dir(&upper)?;
    fs::create_dir(&work)?;
    let options = format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr");
    mount_new("overlay", &inside(at), NO_PRIVILEGE, &options)
}

fn make_devices() -> io::Result<()> {
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NOEXEC;
    mount_new("devpts", &inside("/dev/pts"), flags, "newinstance,ptmxmode=0666,mode=620,max=64")?;
    let links = [
        ("ptmx", "pts/ptmx"),
        ("fd", "/proc/self/fd"),
        ("stdin", "/proc/self/fd/0"),
        ("stdout", "/proc/self/fd/1"),
        ("stderr", "/proc/self/fd/2"),
    ];
    links
        .into_iter()
        .try_for_each(|(name, target)| bring_in(&Path::new("/dev").join(name), Source::Link(target.into())))
}

/// Read-only stand-ins, mounted over what the box must not see.
struct Covers {
    root: OwnedFd,
    made: usize,
}

impl Covers {
    fn next_stand_in(&mut self) -> PathBuf {
        self.made += 1;
        Path::new(STAGE).join(self.made.to_string())
    }

    /// Nothing for a path that leads nowhere in the box.
    fn find(&self, path: &Path) -> io::Result<Option<File>> {
        let how =
            OpenHow::new().flags(OFlag::O_PATH | OFlag::O_CLOEXEC).resolve(ResolveFlag::RESOLVE_IN_ROOT);
        match openat2(&self.root, path, how) {
            Ok(target) => Ok(Some(target.into())),
            Err(nix::Error::ENOENT | nix::Error::ENOTDIR | nix::Error::EACCES | nix::Error::ELOOP) => {
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }

    fn remove(&mut self, file: &Path) -> io::Result<()> {
        let Some(target) = self.find(file)? else { return Ok(()) };
        let stand_in = self.next_stand_in();
        symlink("/nonexistent", &stand_in)?;
        sys::attach_mount(sys::clone_link(&stand_in)?.as_fd(), target.as_fd())
    }

    /// Gives the stand-in's own path. What does not exist in the box needs no cover.
    fn cover(&mut self, path: &Path, bytes: &[u8]) -> io::Result<PathBuf> {
        let stand_in = self.next_stand_in();
        let Some(target) = self.find(path)? else { return Ok(stand_in) };
        if target.metadata()?.is_dir() { fs::create_dir(&stand_in) } else { fs::write(&stand_in, bytes) }?;
        sys::attach_mount(sys::clone_mount(&stand_in, READ_ONLY)?.as_fd(), target.as_fd())?;
        Ok(stand_in)
    }
}

fn switch_root(stays_writable: bool) -> nix::Result<()> {
    nix::unistd::chdir(ROOT)?;
    nix::unistd::pivot_root(".", ".")?;
    umount2(".", MntFlags::MNT_DETACH)?;
    nix::unistd::chdir("/")?;
    if stays_writable {
        return Ok(());
    }
    let read_only = MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_RDONLY | NO_PRIVILEGE;
    mount(None::<&str>, "/", None::<&str>, read_only, None::<&str>)
}
