//! The native boundary: entering it is one list of steps, and a failure names its step.

pub(crate) mod dial;
pub(crate) mod filter;
pub(crate) mod grants;
pub(crate) mod identity;
pub(crate) mod init;
mod mounts;
mod netlink;
mod network;
pub(crate) mod untraced;

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use nix::sched::CloneFlags;
use nix::sys::prctl;

use crate::channel::Channel;
use crate::error::{Layer, Step};
use crate::limits::Cgroups;
use crate::message::{FromInit, SocketKind, ToInit};
use crate::{SetupError, Spec, sys};
use identity::Identity;

const NAMESPACES: libc::c_int = libc::CLONE_NEWUSER
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWNET
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUTS;

/// The keeper's view into the box.
pub(crate) struct Handles {
    pub(crate) root: OwnedFd,
    /// The file system that holds all that the box writes.
    pub(crate) scratch: OwnedFd,
    /// The file that stands for `/proc/uptime`.
    pub(crate) uptime: File,
}

impl Handles {
    /// Takes the handles off the end of the descriptors that came with [`FromInit::Ready`].
    pub(crate) fn split_off(fds: &mut Vec<OwnedFd>) -> Option<Self> {
        let (uptime, scratch, root) = (fds.pop()?.into(), fds.pop()?, fds.pop()?);
        Some(Self { root, scratch, uptime })
    }
}

/// Process 1 of a box, waiting for [`ToInit::Proceed`].
pub(crate) struct Init {
    pub(crate) pid: i32,
    pub(crate) channel: Channel<ToInit, FromInit>,
}

/// Starts init in new namespaces. The caller has one thread.
pub(crate) fn start(
    spec: &Spec,
    identity: Identity,
    supervisor: BorrowedFd,
    become_init: impl FnOnce(Channel<FromInit, ToInit>) -> io::Result<()>,
) -> Result<Init, SetupError> {
    let init =
        fork_init(NAMESPACES, supervisor, become_init).step(Layer::Namespaces, "create a user namespace")?;
    identity.map(init.pid, spec).step(Layer::Namespaces, "map the box's user")?;
    Ok(init)
}

/// The new process runs `become_init` once it is told to proceed. The caller has one thread.
pub(crate) fn fork_init(
    namespaces: libc::c_int,
    supervisor: BorrowedFd,
    become_init: impl FnOnce(Channel<FromInit, ToInit>) -> io::Result<()>,
) -> io::Result<Init> {
    let (ours, theirs) = UnixStream::pair()?;
    // SAFETY: only a keeper calls this, before it starts any thread.
    let Some(pid) = unsafe { sys::fork_into(namespaces) }? else {
        drop(ours);
        // Nothing in the box may hold a way to the supervisor. This process never returns to its owner.
        let _ = nix::unistd::close(supervisor.as_raw_fd());
        let keeper = Channel::new(theirs);
        std::process::exit(i32::from(keeper.receive().and_then(|_| become_init(keeper)).is_err()));
    };
    Ok(Init { pid, channel: Channel::new(ours) })
}

pub(crate) fn become_init(
    spec: &Spec,
    identity: Identity,
    cgroups: &Cgroups,
    keeper: Channel<FromInit, ToInit>,
) -> io::Result<()> {
    match enter(spec, identity, cgroups) {
        Err(error) => keeper.send(&FromInit::Failed(error)),
        Ok((sockets, handles)) => {
            let (kinds, mut fds): (Vec<SocketKind>, Vec<OwnedFd>) = sockets.into_iter().unzip();
            fds.extend([handles.root, handles.scratch, handles.uptime.into()]);
            keeper.send_with(&FromInit::Ready(kinds), &fds)?;
            drop(fds);
            init::serve(&keeper, spec, filter::program(cgroups.pins_cpus, spec.runtime), || Ok(()))
        }
    }
}

type Entered = (Vec<(SocketKind, OwnedFd)>, Handles);

fn enter(spec: &Spec, identity: Identity, cgroups: &Cgroups) -> Result<Entered, SetupError> {
    let entered = seal(spec, identity, cgroups)?;
    give_up_power().and(Ok(entered))
}

fn give_up_power() -> Result<(), SetupError> {
    use Layer::{Keeper, Namespaces};
    sys::drop_capabilities().step(Namespaces, "drop capabilities")?;
    // The candidate shares init's user, and must not reach its memory or descriptors.
    prctl::set_dumpable(false).step(Keeper, "protect init")?;
    // Set last, because a change of user clears it.
    prctl::set_pdeathsig(nix::sys::signal::SIGKILL).step(Keeper, "tie init to its keeper")
}

/// What both runtimes share: the limits, the network, the user and the files.
pub(crate) fn seal(spec: &Spec, identity: Identity, cgroups: &Cgroups) -> Result<Entered, SetupError> {
    use Layer::{Keeper, Namespaces};
    leave_standard_streams().step(Keeper, "let go of the terminal")?;
    sys::rename_process("/sbin/init", c"systemd").step(Keeper, "rename init")?;
    cgroups.join(&spec.limits).step(Keeper, "enter the box's limits")?;
    nix::sched::unshare(CloneFlags::CLONE_NEWCGROUP).step(Namespaces, "create a cgroup namespace")?;
    nix::unistd::sethostname(&spec.hostname).step(Namespaces, "set the host name")?;
    let sockets = network::build(&spec.network)?;
    let sources = mounts::Sources::open(spec)?;
    identity.assume(spec).step(Namespaces, "become the box's user")?;
    let handles = mounts::build(spec, sources, identity)?;
    Ok((sockets, handles))
}

pub(crate) fn leave_standard_streams() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    nix::unistd::dup2_stdin(&null)?;
    nix::unistd::dup2_stdout(&null)?;
    Ok(nix::unistd::dup2_stderr(&null)?)
}
