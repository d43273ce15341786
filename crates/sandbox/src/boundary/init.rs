//! Process 1 of the box: it launches commands, signals them and reaps orphans.

use std::collections::HashSet;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::SigSet;
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::stat::{Mode, umask};

use crate::channel::Channel;
use crate::message::{FromInit, ToInit};
use crate::{Command, Limits, Signal, Spec, limits, sys};

/// Returns when the keeper has gone, and the kernel then ends every process in the box.
/// Each command runs `change_user` before it starts.
pub(crate) fn serve(
    keeper: &Channel<FromInit, ToInit>,
    spec: &Spec,
    filter: Vec<libc::sock_filter>,
    change_user: impl Fn() -> io::Result<()> + Copy + Send + Sync + 'static,
) -> io::Result<()> {
    if let Some(grants) = &spec.grants {
        umask(Mode::from_bits_truncate(grants.umask));
    }
    let child_signal = SigSet::from(nix::sys::signal::SIGCHLD);
    child_signal.thread_block()?;
    let children = SignalFd::with_flags(&child_signal, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
    let mut launched = HashSet::new();
    loop {
        let mut ready = [keeper.as_fd(), children.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        if poll(&mut ready, PollTimeout::NONE).is_err() {
            continue;
        }
        if ready[0].any() == Some(true) {
            let (message, streams) = keeper.receive()?;
            match message {
                ToInit::Proceed => {}
                ToInit::Socket { ipv6 } => super::dial::hand_out(keeper, ipv6)?,
                ToInit::Signal(group, Signal::Term) => sys::kill(-(group as i32), libc::SIGTERM),
                ToInit::Signal(group, Signal::Kill) => sys::kill(-(group as i32), libc::SIGKILL),
                ToInit::Signal(group, Signal::Other(signal)) => sys::kill(-(group as i32), signal),
                ToInit::Launch(command) => {
                    match launch(&command, streams, spec.limits.clone(), filter.clone(), change_user) {
                        Ok((pid, pipes)) => {
                            launched.insert(pid);
                            keeper.send_with(&FromInit::Launched(pid), &pipes)?;
                        }
                        Err(error) => keeper.send(&FromInit::NotLaunched { errno: error.raw_os_error() })?,
                    }
                }
            }
        }
        children.read_signal()?;
        while let Some((pid, status)) = sys::wait_any(false) {
            if launched.remove(&(pid as u32)) {
                keeper.send(&FromInit::Exited(pid as u32, sys::exit_status(status)))?;
            }
        }
    }
}

fn launch(
    command: &Command,
    streams: Vec<OwnedFd>,
    limits: Limits,
    filter: Vec<libc::sock_filter>,
    change_user: impl Fn() -> io::Result<()> + Send + Sync + 'static,
) -> io::Result<(u32, Vec<OwnedFd>)> {
    let (program, arguments) = command.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut process = std::process::Command::new(program);
    process.args(arguments).env_clear().envs(command.env.iter().cloned()).current_dir(&command.cwd);
    let mut streams = streams.into_iter();
    let mut stream = || streams.next().map_or_else(Stdio::piped, Stdio::from);
    process.stdin(stream()).stdout(stream()).stderr(stream());
    let confine = move || {
        change_user()?;
        nix::unistd::setsid()?;
        SigSet::empty().thread_set_mask()?;
        // The tracer must be able to read the arguments of the `exec` that follows.
        nix::sys::prctl::set_dumpable(true)?;
        limits::set_rlimits(&limits)?;
        sys::make_room_for_descriptors();
        sys::install_filter(&filter)
    };
    // SAFETY: init has one thread, so the closure finds no lock held.
    let child = unsafe { process.pre_exec(confine) }.spawn()?;
    let pid = child.id();
    let pipes =
        [child.stdin.map(OwnedFd::from), child.stdout.map(OwnedFd::from), child.stderr.map(OwnedFd::from)];
    Ok((pid, pipes.into_iter().flatten().collect()))
}
