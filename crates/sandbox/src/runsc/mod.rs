//! The gVisor boundary.
//!
//! The keeper seals the same namespaces, network, files and cgroups as for a native box, and init
//! runs `runsc` in them. A second keeper, the *guest*, runs in the container as tracer and clock.
//! The outer keeper passes messages between it and the supervisor.

mod bundle;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
pub(crate) mod guest;
mod relay;
mod sleep;
mod stage;
mod usage;
mod witness;

use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use quaranta_record::Confinement;

use crate::boundary::identity::Identity;
use crate::boundary::{self, Init};
use crate::error::{Layer, Step};
use crate::keeper::Supervisor;
use crate::limits::Cgroups;
use crate::message::{FromInit, Report, ToInit};
use crate::{Limits, SetupError, Spec, sys};
use relay::Greeting;
use stage::Container;

/// gVisor needs host tasks for itself, and several for each process of the guest.
const OWN_TASKS: u32 = 256;
const TASKS_PER_PROCESS: u32 = 16;

/// The program that `QUARANTA_RUNSC` names, else the `runsc` on `PATH`.
pub(crate) fn locate() -> Result<PathBuf, SetupError> {
    if let Some(named) = std::env::var_os("QUARANTA_RUNSC").filter(|named| !named.is_empty()) {
        return std::fs::canonicalize(&named)
            .step(Layer::Gvisor, format_args!("find runsc at {}", named.display()));
    }
    // A relative entry could name a program of the traced folder's.
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .map(|folder| folder.join("runsc"))
        .find(|file| file.is_absolute() && file.is_file())
        .ok_or(io::Error::other("it is not on PATH"))
        .step(Layer::Gvisor, "find gVisor's runsc")
}

pub(crate) fn keep(supervisor: &Supervisor, spec: Spec, runsc: &Path) -> io::Result<()> {
    let host_tasks = spec.limits.pids.saturating_mul(TASKS_PER_PROCESS).saturating_add(OWN_TASKS);
    let cgroups = Cgroups::create(&Limits { pids: host_tasks, ..spec.limits.clone() });
    let identity = Identity::choose();
    let failed = |error: SetupError| supervisor.send(&Report::Init(FromInit::Failed(error)));
    let started = boundary::grants::lend(&spec, identity).and_then(|lent| {
        let become_init = |keeper| stage::become_init(spec.clone(), lent, runsc, identity, &cgroups, keeper);
        boundary::start(&spec, identity, supervisor.as_fd(), become_init)
    });
    let init = match started {
        Ok(init) => init,
        Err(error) => return failed(error),
    };
    let result = match build(&init, confinement(&spec, identity, &cgroups)) {
        Err(error) => failed(error),
        Ok((container, greeting)) => relay::serve(supervisor, spec, &init, &cgroups, container, greeting),
    };
    sys::kill(init.pid, libc::SIGKILL);
    while sys::wait_any(true).is_some() {}
    result
}

fn build(init: &Init, confinement: Confinement) -> Result<(Container, Greeting), SetupError> {
    init.channel.send(&ToInit::Proceed).step(Layer::Keeper, "reach the box")?;
    match init.channel.receive().step(Layer::Keeper, "hear from the box")? {
        (FromInit::Failed(error), _) => Err(error),
        (ready, mut sockets) => {
            let container = Container::split_off(&mut sockets).ok_or(io::ErrorKind::InvalidData);
            Ok((
                container.step(Layer::Keeper, "look into the box")?,
                Greeting { confinement, ready, sockets },
            ))
        }
    }
}

fn confinement(spec: &Spec, identity: Identity, cgroups: &Cgroups) -> Confinement {
    let root =
        if bundle::has_read_only_root(spec) { "a read-only root" } else { "a private copy of the image" };
    let layers = vec![
        format!("gVisor's kernel, with {root}"),
        "user, mount, PID, network, IPC, UTS and cgroup namespaces around it".into(),
        identity.describe(),
        "a seccomp filter".into(),
    ];
    Confinement { layers, limits: cgroups.describe(&spec.limits) }
}
