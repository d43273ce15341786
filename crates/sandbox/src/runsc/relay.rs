//! The outer keeper at work: it stands between the supervisor and the guest.
//!
//! Each direction has a thread, and the first thread only holds the limits, so a container that
//! hangs or lies cannot outlast them.

use std::fs::{File, Permissions};
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::socket::{Shutdown, shutdown};
use quaranta_record::{Confinement, Event, Limit, LimitHit, Remark};

use super::sleep::Sleep;
use super::stage::Container;
use super::usage::Usage;
use super::witness::{self, Witness};
use crate::boundary::Init;
use crate::channel::Channel;
use crate::error::{Layer, Step};
use crate::keeper::Supervisor;
use crate::limits::{Cgroups, in_words};
use crate::message::{FromInit, Look, Report, Request, Rest, ToInit};
use crate::{Limits, SetupError, Spec, sys};

const LOOK_INTERVAL: Duration = Duration::from_millis(20);
const TIME_TO_START: Duration = Duration::from_secs(60);
/// How long the guest gets to send what the box left behind.
const TIME_TO_FINISH: Duration = Duration::from_secs(20);

/// What the supervisor is told once the guest runs.
pub(super) struct Greeting {
    pub(super) confinement: Confinement,
    pub(super) ready: FromInit,
    pub(super) sockets: Vec<OwnedFd>,
}

struct Relay<'a> {
    supervisor: &'a Supervisor,
    /// Held while a message goes to the supervisor.
    sending: Mutex<()>,
    guest: Channel<Request, Report>,
    usage: Usage,
    witness: Mutex<Witness>,
    /// The supervisor's ends of the pipes of the command that is being launched.
    pipes: Mutex<Vec<OwnedFd>>,
    /// Set once the guest runs.
    memory_file: OnceLock<File>,
    /// When the guest was told to finish.
    closed: OnceLock<Instant>,
}

/// How the guest's reports came to an end.
enum Ending {
    Finished,
    NotStarted(SetupError),
    Broken,
}

pub(super) fn serve(
    supervisor: &Supervisor,
    spec: Spec,
    init: &Init,
    cgroups: &Cgroups,
    Container { guest, witness: listener, log, processes, scratch }: Container,
    greeting: Greeting,
) -> io::Result<()> {
    let relay = &Relay {
        supervisor,
        sending: Mutex::default(),
        guest: Channel::new(guest),
        usage: Usage::new(processes, scratch),
        witness: Mutex::default(),
        pipes: Mutex::default(),
        memory_file: OnceLock::new(),
        closed: OnceLock::new(),
    };
    let limits = spec.limits.clone();
    let (rest_sender, rests) = mpsc::channel();
    let (ending_sender, ending) = mpsc::channel();
    let (ending, hit) = std::thread::scope(|threads| {
        threads.spawn(|| witness::listen(&listener, |message| lock(&relay.witness).hear(message)));
        threads.spawn(move || ending_sender.send(relay.pass_reports(greeting, &rest_sender)));
        threads.spawn(move || {
            let _ = relay.pass_requests(spec, init, &rests);
            relay.close();
        });
        let ended = relay.watch(&limits, cgroups, init.pid, &ending);
        sys::kill(init.pid, libc::SIGKILL);
        for waited_on in [listener.as_fd(), supervisor.as_fd()] {
            let _ = shutdown(waited_on.as_raw_fd(), Shutdown::Read);
        }
        ended
    });

    let failure = match ending {
        Ending::NotStarted(error) => Err(error),
        Ending::Broken if relay.memory_file.get().is_none() => {
            let (layer, cause) = match hit {
                None => (Layer::Gvisor, complaint(log)),
                Some(LimitHit { limit: Limit::Time, value }) if limits.time > TIME_TO_START => {
                    (Layer::Gvisor, format!("it needs more than {value}"))
                }
                Some(LimitHit { limit, value }) => {
                    (Layer::Limit, format!("it hit the {} limit of {value}", limit.name()))
                }
            };
            Err(io::Error::other(cause)).step(layer, "start gVisor")
        }
        Ending::Broken if hit.is_none() => {
            let remark = Remark::new(format!("gVisor stopped during the run: {}", complaint(log)));
            return relay.record(vec![Event::Incomplete(remark)]);
        }
        Ending::Broken => Ok(()),
        Ending::Finished => Ok(relay.record(lock(&relay.witness).verdict())?),
    };
    relay.report(
        &failure.map_or_else(|error| Report::Init(FromInit::Failed(error)), |()| Report::Finished),
        &[],
    )
}

impl Relay<'_> {
    fn report(&self, report: &Report, fds: &[OwnedFd]) -> io::Result<()> {
        let _turn = lock(&self.sending);
        self.supervisor.send_with(report, fds)
    }

    fn record(&self, events: Vec<Event>) -> io::Result<()> {
        self.report(&Report::Events(events), &[])
    }

    fn close(&self) {
        self.closed.get_or_init(Instant::now);
        self.guest.close();
    }

    /// Holds the limits until the guest has ended. That on processes is the guest's to watch.
    fn watch(
        &self,
        limits: &Limits,
        cgroups: &Cgroups,
        init: i32,
        ending: &Receiver<Ending>,
    ) -> (Ending, Option<LimitHit>) {
        let (started, mut hit) = (Instant::now(), None);
        loop {
            let ending = match ending.recv_timeout(LOOK_INTERVAL) {
                Err(RecvTimeoutError::Timeout) => None,
                ended => Some(ended.unwrap_or(Ending::Broken)),
            };
            let memory_file = self.memory_file.get();
            let time = if memory_file.is_some() { limits.time } else { limits.time.min(TIME_TO_START) };
            let lacks_memory = cgroups.ran_out_of_memory()
                || memory_file.is_some_and(|file| self.usage.memory(file) > limits.memory);
            let reached = if lacks_memory {
                Some(LimitHit { limit: Limit::Memory, value: in_words(limits.memory) })
            } else if self.usage.disk_is_full() {
                Some(LimitHit { limit: Limit::Disk, value: in_words(limits.disk) })
            } else {
                (started.elapsed() > time && self.closed.get().is_none())
                    .then(|| LimitHit { limit: Limit::Time, value: format!("{:.0} s", time.as_secs_f64()) })
            };
            let is_overdue = self.closed.get().is_some_and(|closed| closed.elapsed() > TIME_TO_FINISH);
            if lacks_memory
                || is_overdue
                || memory_file.is_none() && (reached.is_some() || self.closed.get().is_some())
            {
                sys::kill(init, libc::SIGKILL);
            }
            if let Some(reached) = reached.filter(|_| hit.is_none()) {
                if memory_file.is_some() {
                    let _ = self.record(vec![Event::Limit(reached.clone())]);
                }
                hit = Some(reached);
                self.close();
            }
            if let Some(ending) = ending {
                return (ending, hit);
            }
        }
    }

    fn pass_reports(&self, greeting: Greeting, rests: &Sender<Rest>) -> Ending {
        let mut greeting = Some(greeting);
        while let Ok((report, _)) = self.guest.receive() {
            let passed = match report {
                Report::Finished => return Ending::Finished,
                Report::Init(FromInit::Failed(error)) => return Ending::NotStarted(error),
                Report::Init(FromInit::Ready(_)) => {
                    match self.usage.memory_file().step(Layer::Gvisor, "watch the container's memory") {
                        Ok(file) => _ = self.memory_file.set(file),
                        Err(error) => return Ending::NotStarted(error),
                    }
                    greeting.take().map_or(Ok(()), |Greeting { confinement, ready, sockets }| {
                        self.record(vec![Event::Confinement(confinement)])?;
                        self.report(&Report::Init(ready), &sockets)
                    })
                }
                Report::Init(FromInit::Launched(_)) => {
                    let pipes = std::mem::take(&mut *lock(&self.pipes));
                    self.report(&report, &pipes)
                }
                Report::Events(events) => {
                    lock(&self.witness).compare_with(&events);
                    self.record(events)
                }
                Report::Rest(rest) => rests.send(rest).or(Ok(())),
                report => self.report(&report, &[]),
            };
            if passed.is_err() {
                break;
            }
        }
        Ending::Broken
    }

    fn pass_requests(&self, spec: Spec, init: &Init, rests: &Receiver<Rest>) -> io::Result<()> {
        let limits = Limits { time: Duration::MAX, ..spec.limits };
        self.guest.send(&Request::BuildAsGuest(Box::new(Spec {
            files: Vec::new(),
            replaced: Vec::new(),
            limits,
            ..spec
        })))?;
        let mut sleep = Sleep::new(&self.usage);
        let ask_guest = || {
            let (skip, patience) = (Duration::ZERO, Duration::ZERO);
            self.guest.send(&Request::Advance { skip, patience, look: Look::Thorough })?;
            rests.recv().map_err(io::Error::other)
        };
        loop {
            match self.supervisor.receive()?.0 {
                Request::Advance { skip, patience, .. } => {
                    if !skip.is_zero() {
                        self.guest.send(&Request::Skip(skip))?;
                    }
                    self.report(&Report::Rest(sleep.wait(patience, ask_guest)?), &[])?;
                }
                launch @ Request::Init(ToInit::Launch(_)) => {
                    // A descriptor can be sent into the container, and none out of it.
                    let ((stdin, to_stdin), (from_stdout, stdout), (from_stderr, stderr)) =
                        (pipe()?, pipe()?, pipe()?);
                    *lock(&self.pipes) = vec![to_stdin, from_stdout, from_stderr];
                    self.guest.send_with(&launch, &[stdin, stdout, stderr])?;
                }
                // The container shares the network of the init that is outside it.
                Request::Init(request @ ToInit::Socket { .. }) => {
                    init.channel.send(&request)?;
                    self.report(&Report::Init(FromInit::Socket), &init.channel.receive()?.1)?;
                }
                request => self.guest.send(&request)?,
            }
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn pipe() -> io::Result<(OwnedFd, OwnedFd)> {
    let (reader, writer) = io::pipe()?;
    let reader = File::from(OwnedFd::from(reader));
    // Its owner is the keeper, and the candidate may want to open `/dev/stdout`.
    reader.set_permissions(Permissions::from_mode(0o666))?;
    // Each time that it fills, gVisor must be woken, which is slow. The usual size works too.
    let _ = fcntl(&reader, FcntlArg::F_SETPIPE_SZ(1 << 20));
    Ok((reader.into(), writer.into()))
}

/// The first line that `runsc` printed, which names the cause where later ones name its effects.
fn complaint(log: File) -> String {
    let mut bytes = Vec::new();
    let _ = log.take(4096).read_to_end(&mut bytes);
    let text = String::from_utf8_lossy(&bytes);
    let line = text.lines().map(str::trim).find(|line| !line.is_empty());
    line.unwrap_or("runsc ended without a word").chars().take(300).collect()
}
