//! The keeper: a process outside the box that builds it, traces it, limits it and ends it.
//!
//! It ends the box when its channel closes, so nothing outlives a supervisor that was killed.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SIGCHLD, SigSet};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use quaranta_record::{Confinement, Event};

use crate::boundary::identity::Identity;
use crate::boundary::{self, Handles, Init};
use crate::channel::Channel;
use crate::error::{Layer, Step};
use crate::limits::{Cgroups, Watch};
use crate::message::{FromInit, Look, Report, Request, RestState, ToInit};
use crate::tracer::{self, Handled, Tracer};
use crate::vigil::Vigil;
use crate::{SetupError, Spec, runsc, sys};

pub(crate) type Supervisor = Channel<Report, Request>;

/// Between these, a flood of stops cannot keep the keeper from its limits and its channel.
const STOPS_PER_TURN: usize = 64;

pub(crate) fn main() -> i32 {
    // SAFETY: the program has only just started, and has opened nothing.
    let prepared = unsafe { sys::close_inherited() }.and_then(|()| prepare());
    i32::from(prepared.and_then(|supervisor| keep(&supervisor)).is_err())
}

fn prepare() -> io::Result<Supervisor> {
    // Out of reach of the terminal and its signals. Process 1 of a container is so already.
    if std::process::id() != 1 {
        nix::unistd::setsid()?;
    }
    // It was started as `/proc/self/exe`, and `top` would show just `exe`.
    let _ = nix::sys::prctl::set_name(c"keeper");
    let (_, most_files) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most_files, most_files)?;
    // A candidate must start alike under `nohup`. Rust restores SIGPIPE in each child by itself.
    sys::heed((1..=libc::SIGRTMAX()).filter(|signal| *signal != libc::SIGPIPE));
    SigSet::from(SIGCHLD).thread_block()?;
    Ok(Channel::new(io::stdin().as_fd().try_clone_to_owned()?.into()))
}

fn keep(supervisor: &Supervisor) -> io::Result<()> {
    match supervisor.receive()?.0 {
        Request::Build(spec) => match &spec.grants {
            Some(grants) => boundary::untraced::keep(supervisor, &spec, grants),
            None => keep_native(supervisor, *spec),
        },
        Request::BuildInGvisor(spec, program) => runsc::keep(supervisor, *spec, &program),
        Request::BuildAsGuest(spec) => runsc::guest::keep(supervisor, &spec),
        _ => Ok(()),
    }
}

fn keep_native(supervisor: &Supervisor, spec: Spec) -> io::Result<()> {
    let (identity, cgroups) = (Identity::choose(), Cgroups::create(&spec.limits));
    let failed = |error: SetupError| supervisor.send(&Report::Init(FromInit::Failed(error)));
    let become_init = |keeper| boundary::become_init(&spec, identity, &cgroups, keeper);
    let init = match boundary::start(&spec, identity, supervisor.as_fd(), become_init) {
        Ok(init) => init,
        Err(error) => return failed(error),
    };
    let result = match build(&spec, &init) {
        Err(error) => failed(error),
        Ok((tracer, ready, sockets)) => {
            let layers = vec![
                "user, mount, PID, network, IPC, UTS and cgroup namespaces".into(),
                identity.describe(),
                "a seccomp filter".into(),
            ];
            let confinement = Confinement { layers, limits: cgroups.describe(&spec.limits) };
            supervisor
                .send(&Report::Events(vec![Event::Confinement(confinement)]))
                .and_then(|()| supervisor.send_with(&Report::Init(ready), &sockets))
                .and_then(|()| {
                    drop(sockets);
                    serve(supervisor, &init, &cgroups, tracer, Watch::new(spec.limits.clone()))
                })
        }
    };
    sys::kill(init.pid, libc::SIGKILL);
    while sys::wait_any(true).is_some() {}
    result
}

fn build(spec: &Spec, init: &Init) -> Result<(Tracer, FromInit, Vec<OwnedFd>), SetupError> {
    tracer::attach(init.pid).step(Layer::Tracer, "trace the box")?;
    init.channel.send(&ToInit::Proceed).step(Layer::Keeper, "reach the box")?;
    match init.channel.receive().step(Layer::Keeper, "hear from the box")? {
        (FromInit::Failed(error), _) => Err(error),
        (ready, mut fds) => {
            let handles = Handles::split_off(&mut fds).ok_or(io::ErrorKind::InvalidData);
            let handles = handles.step(Layer::Keeper, "look into the box")?;
            let tracer = Tracer::new(init.pid, spec, handles).step(Layer::Tracer, "set the box's clock")?;
            Ok((tracer, ready, fds))
        }
    }
}

/// Traces the box and obeys the supervisor, until the box is to end.
pub(crate) fn serve(
    supervisor: &Supervisor,
    init: &Init,
    cgroups: &Cgroups,
    tracer: Tracer,
    watch: Watch,
) -> io::Result<()> {
    Keeper { supervisor, init, cgroups, tracer, watch, vigil: Vigil::new(), awaited: None }.serve()
}

/// The supervisor is waiting to hear that the box sleeps.
#[derive(Clone, Copy)]
struct Awaited {
    since: Instant,
    patience: Duration,
    look: Look,
}

struct Keeper<'a> {
    supervisor: &'a Supervisor,
    init: &'a Init,
    cgroups: &'a Cgroups,
    tracer: Tracer,
    watch: Watch,
    vigil: Vigil,
    awaited: Option<Awaited>,
}

impl Keeper<'_> {
    fn serve(&mut self) -> io::Result<()> {
        let stops =
            SignalFd::with_flags(&SigSet::from(SIGCHLD), SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
        // A stop must not wait for the end of some busy thread's turn.
        sys::ask_for_short_turns();
        while self.turn(&stops)? {}
        self.tracer.finish();
        self.flush()?;
        self.supervisor.send(&Report::Finished)
    }

    /// Gives `false` when the box is to end.
    fn turn(&mut self, stops: &SignalFd) -> io::Result<bool> {
        let Handled { has_more, had_crowd } = self.tracer.handle_waiting(STOPS_PER_TURN);
        if had_crowd {
            self.vigil.make_way();
        }
        let next_timer = self.tracer.tick();
        self.flush()?;
        if self.limit_reached(false)? || self.tracer.init_is_gone() {
            return Ok(false);
        }
        let next_look = self.answer_if_resting()?;

        let waits = [(has_more || self.vigil.is_on()).then_some(Duration::ZERO), next_timer, next_look];
        let timeout = waits.into_iter().flatten().fold(self.watch.until_next_look(), Duration::min);
        let sources = [stops.as_fd(), self.init.channel.as_fd(), self.supervisor.as_fd()];
        let mut ready = sources.map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        if self.vigil.is_on() {
            // A thread of the box may have been woken onto this processor.
            std::thread::yield_now();
        }
        let _ = ppoll(&mut ready, Some(timeout.into()), None);
        let [stopped, init_spoke, supervisor_spoke] = ready.map(|fd| fd.any() == Some(true));
        if stopped {
            stops.read_signal()?;
            self.vigil.renew();
        }
        Ok((!init_spoke || self.relay_from_init()?) && (!supervisor_spoke || self.obey()?))
    }

    fn flush(&mut self) -> io::Result<()> {
        let events = self.tracer.take_events();
        if events.is_empty() { Ok(()) } else { self.supervisor.send(&Report::Events(events)) }
    }

    fn limit_reached(&mut self, look_now: bool) -> io::Result<bool> {
        let Some(hit) = self.watch.breach(&self.tracer, self.cgroups, look_now) else { return Ok(false) };
        self.supervisor.send(&Report::Events(vec![Event::Limit(hit)])).and(Ok(true))
    }

    /// Gives the time until the next look, while the answer is still owed.
    fn answer_if_resting(&mut self) -> io::Result<Option<Duration>> {
        let Some(Awaited { since, patience, look }) = self.awaited else { return Ok(None) };
        let rest = self.tracer.rest(look);
        // What init has to say comes first: an exit, perhaps.
        let mut init = [PollFd::new(self.init.channel.as_fd(), PollFlags::POLLIN)];
        if rest.state == RestState::Busy && since.elapsed() < patience
            || nix::poll::poll(&mut init, 0u8) == Ok(1)
        {
            return Ok(Some(
                (since.elapsed() / 4).clamp(Duration::from_micros(20), Duration::from_millis(2)),
            ));
        }
        if rest.state == RestState::Asleep {
            self.vigil.note_sleep();
        }
        self.awaited = None;
        self.flush()?;
        self.supervisor.send(&Report::Rest(rest)).and(Ok(None))
    }

    fn relay_from_init(&mut self) -> io::Result<bool> {
        let Ok((message, fds)) = self.init.channel.receive() else {
            return self.limit_reached(true).and(Ok(false));
        };
        // The kernel may have ended that process for passing a limit.
        let goes_on = !matches!(message, FromInit::Exited(..)) || !self.limit_reached(true)?;
        self.supervisor.send_with(&Report::Init(message), &fds).and(Ok(goes_on))
    }

    fn obey(&mut self) -> io::Result<bool> {
        match self.supervisor.receive() {
            Ok((Request::Init(message), fds)) => {
                if let ToInit::Launch(command) = &message {
                    self.tracer.expect_launch(command);
                }
                self.init.channel.send_with(&message, &fds)?;
            }
            Ok((Request::Skip(time), _)) => self.tracer.skip(time),
            Ok((Request::Advance { skip, patience, look }, _)) => {
                self.tracer.skip(skip);
                self.awaited = Some(Awaited { since: Instant::now(), patience, look });
            }
            _ => return self.limit_reached(true).and(Ok(false)),
        }
        Ok(true)
    }
}
