//! The keeper inside the container: the same tracer and clock, on gVisor's kernel.
//!
//! It and its init run as a user of their own, so the candidate can neither signal them nor reach
//! their memory or descriptors.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl;
use nix::unistd::{Gid, Uid, getegid, geteuid, setgroups, setresgid, setresuid};

use crate::boundary::{self, Handles, Init, filter, init};
use crate::error::{Layer, Step};
use crate::keeper::{self, Supervisor};
use crate::limits::{Cgroups, Watch};
use crate::message::{FromInit, Report, ToInit};
use crate::tracer::{self, Tracer};
use crate::{Grants, SetupError, Spec, sys};

const TRACER_ID: u32 = 1;

/// When this process ends, gVisor ends the container.
pub(crate) fn keep(outer: &Supervisor, spec: &Spec) -> io::Result<()> {
    if let Some(grants) = &spec.grants {
        return keep_untraced(outer, spec, grants);
    }
    match build(outer, spec) {
        Err(error) => outer.send(&Report::Init(FromInit::Failed(error))),
        Ok((init, tracer)) => {
            outer.send(&Report::Init(FromInit::Ready(Vec::new())))?;
            keeper::serve(outer, &init, &Cgroups::default(), tracer, Watch::seldom(spec.limits.clone()))
        }
    }
}

fn keep_untraced(outer: &Supervisor, spec: &Spec, grants: &Grants) -> io::Result<()> {
    match start_init(outer, spec, filter::untraced(false, grants)) {
        Err(error) => outer.send(&Report::Init(FromInit::Failed(error))),
        Ok(init) => {
            boundary::leave_standard_streams()?;
            outer.send(&Report::Init(FromInit::Ready(Vec::new())))?;
            boundary::untraced::relay(outer, &init)?;
            outer.send(&Report::Finished)
        }
    }
}

fn start_init(outer: &Supervisor, spec: &Spec, filter: Vec<libc::sock_filter>) -> Result<Init, SetupError> {
    become_tracer().step(Layer::Gvisor, "become the tracer's user")?;
    let ids = (spec.uid, spec.gid);
    let serve = |keeper| {
        boundary::leave_standard_streams()?;
        init::serve(&keeper, spec, filter, move || become_candidate(ids))
    };
    boundary::fork_init(0, outer.as_fd(), serve).step(Layer::Gvisor, "start init in the container")
}

fn build(outer: &Supervisor, spec: &Spec) -> Result<(Init, Tracer), SetupError> {
    let init = start_init(outer, spec, filter::program(false, spec.runtime))?;
    tracer::attach(init.pid).step(Layer::Gvisor, "trace the container")?;
    init.channel.send(&ToInit::Proceed).step(Layer::Gvisor, "reach the container's init")?;
    let handles = handles(spec).step(Layer::Gvisor, "open the container's files")?;
    let tracer = Tracer::new(init.pid, spec, handles).step(Layer::Gvisor, "set the container's clock")?;
    // gVisor lets anyone open these again through `/proc`, and they lead to runsc's log.
    boundary::leave_standard_streams().step(Layer::Gvisor, "let go of runsc's log")?;
    Ok((init, tracer))
}

fn handles(spec: &Spec) -> io::Result<Handles> {
    let scratch = spec.writable.first().map_or(Path::new("/"), |path| path);
    Ok(Handles {
        root: File::open("/")?.into(),
        scratch: File::open(scratch)?.into(),
        uptime: File::options().write(true).open("/proc/uptime")?,
    })
}

fn change_user(id: u32) -> nix::Result<()> {
    let (uid, gid) = (Uid::from_raw(id), Gid::from_raw(id));
    setgroups(&[])?;
    setresgid(gid, gid, gid)?;
    setresuid(uid, uid, uid)
}

/// Leaves nothing to id 0, which the candidate will have.
fn become_tracer() -> io::Result<()> {
    // gVisor sets no limit on its size.
    std::os::unix::fs::chown("/dev", Some(TRACER_ID), Some(TRACER_ID))?;
    prctl::set_keepcaps(true)?;
    change_user(TRACER_ID)?;
    sys::raise_capabilities()?;
    // Else this process's `/proc` files would still be those of id 0.
    Ok(prctl::set_dumpable(true)?)
}

/// The box has one host id, which gVisor's file server knows only as 0. The candidate takes that
/// id without any capability, and sees it as its persona's.
fn become_candidate(ids: (u32, u32)) -> io::Result<()> {
    change_user(0)?;
    enter_user_namespace(ids)?;
    sys::drop_capabilities()
}

/// Enters a new user namespace in which the caller has these ids.
pub(super) fn enter_user_namespace((uid, gid): (u32, u32)) -> io::Result<()> {
    let (outer_uid, outer_gid) = (geteuid(), getegid());
    // A change of user closes a process's own `/proc` files to it.
    prctl::set_dumpable(true)?;
    unshare(CloneFlags::CLONE_NEWUSER)?;
    // gVisor has no such file. Where it is needed and this fails, so does the map of groups.
    let _ = fs::write("/proc/self/setgroups", "deny");
    fs::write("/proc/self/uid_map", format!("{uid} {outer_uid} 1"))?;
    fs::write("/proc/self/gid_map", format!("{gid} {outer_gid} 1"))
}
