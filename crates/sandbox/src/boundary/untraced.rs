//! The boundary alone, for a server that runs for real: no tracer, no clock and no deadline.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use nix::mount::{MntFlags, umount2};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::identity::Identity;
use super::{Init, filter, grants, init};
use crate::channel::Channel;
use crate::error::{Layer, Step};
use crate::keeper::Supervisor;
use crate::limits::Cgroups;
use crate::message::{FromInit, Report, Request, SocketKind, ToInit};
use crate::{Grants, SetupError, Spec, sys};

pub(crate) fn keep(supervisor: &Supervisor, spec: &Spec, granted: &Grants) -> io::Result<()> {
    let (identity, cgroups) = (Identity::choose(), Cgroups::create(&spec.limits));
    let started = grants::lend(spec, identity).and_then(|lent| {
        super::start(spec, identity, supervisor.as_fd(), |keeper| {
            let entered = grants::seal(lent, spec, identity, &cgroups);
            let sockets = entered.and_then(|(sockets, _)| {
                // Its cover is the clock's to write, and would stay empty.
                umount2("/proc/uptime", MntFlags::MNT_DETACH).step(Layer::Files, "uncover /proc/uptime")?;
                super::give_up_power().and(Ok(sockets))
            });
            serve(spec, sockets, filter::untraced(cgroups.pins_cpus, granted), &keeper)
        })
    });
    let init = match started {
        Ok(init) => init,
        Err(error) => return supervisor.send(&Report::Init(FromInit::Failed(error))),
    };
    let result = relay(supervisor, &init);
    sys::kill(init.pid, libc::SIGKILL);
    while sys::wait_any(true).is_some() {}
    result.and_then(|()| supervisor.send(&Report::Finished))
}

type Sockets = Vec<(SocketKind, OwnedFd)>;

fn serve(
    spec: &Spec,
    entered: Result<Sockets, SetupError>,
    filter: Vec<libc::sock_filter>,
    keeper: &Channel<FromInit, ToInit>,
) -> io::Result<()> {
    let (kinds, fds): (Vec<SocketKind>, Vec<OwnedFd>) = match entered {
        Ok(sockets) => sockets.into_iter().unzip(),
        Err(error) => return keeper.send(&FromInit::Failed(error)),
    };
    keeper.send_with(&FromInit::Ready(kinds), &fds)?;
    drop(fds);
    init::serve(keeper, spec, filter, || Ok(()))
}

/// Passes messages both ways, until either side has gone.
pub(crate) fn relay(supervisor: &Supervisor, init: &Init) -> io::Result<()> {
    init.channel.send(&ToInit::Proceed)?;
    loop {
        let mut ready =
            [init.channel.as_fd(), supervisor.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        let _ = poll(&mut ready, PollTimeout::NONE);
        let [init_spoke, supervisor_spoke] = ready.map(|fd| fd.any() == Some(true));
        if init_spoke {
            let (message, fds) = init.channel.receive()?;
            supervisor.send_with(&Report::Init(message), &fds)?;
        }
        if supervisor_spoke {
            let Ok((Request::Init(message), fds)) = supervisor.receive() else { return Ok(()) };
            init.channel.send_with(&message, &fds)?;
        }
    }
}
