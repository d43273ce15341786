//! The supervisor's hold on one box.

use std::collections::HashMap;
use std::io;
use std::net::{SocketAddr, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use quaranta_record::{
    Event, Exit, ExitStatus, FileAccess, FileOp, Remark, Runtime, Sink, SocketAddress, SocketCall, SocketOp,
};

use crate::channel::Channel;
use crate::error::{Layer, Step};
use crate::message::{FromInit, Look, Report, Request, Rest, SocketKind, ToInit};
use crate::{Command, KEEPER_ARGUMENT, SetupError, Signal, Spec, runsc};

type Keeper = Channel<Request, Report>;
type Answer = (Report, Vec<OwnedFd>);

const MOST_BOUND: usize = 16;

/// Sockets in the box's network namespace, for the gateway to serve.
#[derive(Default)]
pub struct Sockets {
    /// Listeners to which every outward connection is redirected.
    pub tcp: Vec<OwnedFd>,
    pub dns: Vec<OwnedFd>,
    /// These get a copy of every datagram.
    pub raw_udp: Vec<OwnedFd>,
}

pub struct Process {
    /// Its id inside the box.
    pub pid: u32,
    pub stdin: OwnedFd,
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
}

#[derive(Default)]
struct Shared {
    exits: Mutex<HashMap<u32, ExitStatus>>,
    ended: AtomicBool,
    closing: AtomicBool,
    activity: AtomicU64,
    has_changed_files: AtomicBool,
    /// TCP addresses bound since the last launch.
    bound: Mutex<Vec<SocketAddr>>,
}

/// A running box. Dropping it kills all that is in it, and returns once its last event is recorded.
pub struct Sandbox {
    keeper: Child,
    channel: Arc<Keeper>,
    answers: Receiver<Answer>,
    reader: Option<JoinHandle<()>>,
    shared: Arc<Shared>,
    sink: Sink,
}

impl Sandbox {
    /// The program must call [`crate::serve_if_keeper`] when it starts.
    pub fn start(spec: Spec, sink: &Sink) -> Result<(Self, Sockets), SetupError> {
        crate::support::check()?;
        let request = match spec.runtime {
            Runtime::Native => Request::Build(Box::new(spec)),
            Runtime::Runsc => Request::BuildInGvisor(Box::new(spec), runsc::locate()?),
        };
        let sandbox = Self::start_keeper(sink).step(Layer::Keeper, "start the keeper")?;
        match sandbox.ask(&request).step(Layer::Keeper, "build the box")? {
            (Report::Init(FromInit::Ready(kinds)), fds) => {
                let mut sockets = Sockets::default();
                for (kind, fd) in kinds.into_iter().zip(fds) {
                    match kind {
                        SocketKind::Tcp => sockets.tcp.push(fd),
                        SocketKind::Dns => sockets.dns.push(fd),
                        SocketKind::RawUdp => sockets.raw_udp.push(fd),
                    }
                }
                Ok((sandbox, sockets))
            }
            (Report::Init(FromInit::Failed(error)), _) => Err(error),
            _ => Err(io::ErrorKind::InvalidData).step(Layer::Keeper, "build the box"),
        }
    }

    fn start_keeper(sink: &Sink) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = std::process::Command::new("/proc/self/exe");
        command.arg0("quaranta").arg(KEEPER_ARGUMENT).env_clear().current_dir("/");
        let keeper = command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).spawn()?;
        let (channel, shared) = (Arc::new(Channel::new(ours)), Arc::<Shared>::default());
        let (sender, answers) = mpsc::channel();
        let listener =
            Listener { channel: channel.clone(), shared: shared.clone(), sink: sink.clone(), sender };
        let reader = Some(std::thread::Builder::new().spawn(move || listener.run())?);
        Ok(Self { keeper, channel, answers, reader, shared, sink: sink.clone() })
    }

    fn ask(&self, request: &Request) -> io::Result<Answer> {
        self.channel.send(request)?;
        self.answers.recv().map_err(|_| io::Error::other("the box has ended"))
    }

    pub fn launch(&self, command: Command) -> io::Result<Process> {
        let _ = self.shared.bound.lock().map(|mut bound| bound.clear());
        match self.ask(&Request::Init(ToInit::Launch(command)))? {
            (Report::Init(FromInit::Launched(pid)), fds) => {
                let [stdin, stdout, stderr] = fds.try_into().map_err(|_| io::ErrorKind::InvalidData)?;
                Ok(Process { pid, stdin, stdout, stderr })
            }
            (Report::Init(FromInit::NotLaunched { errno: Some(errno) }), _) => {
                Err(io::Error::from_raw_os_error(errno))
            }
            _ => Err(io::ErrorKind::InvalidInput.into()),
        }
    }

    /// The TCP addresses that the box has bound since the last launch.
    pub fn bound(&self) -> Vec<SocketAddr> {
        self.shared.bound.lock().map(|bound| bound.clone()).unwrap_or_default()
    }

    /// An unconnected socket in the box's network, which can reach nothing else.
    pub fn socket(&self, ipv6: bool) -> io::Result<TcpStream> {
        match self.ask(&Request::Init(ToInit::Socket { ipv6 }))? {
            (Report::Init(FromInit::Socket), mut fds) => fds.pop().map(TcpStream::from),
            _ => None,
        }
        .ok_or_else(|| io::Error::other("the box gave no socket"))
    }

    /// Signals the process group of a launched process.
    pub fn signal(&self, pid: u32, signal: Signal) {
        let _ = self.channel.send(&Request::Init(ToInit::Signal(pid, signal)));
    }

    pub fn exit_status(&self, pid: u32) -> Option<ExitStatus> {
        self.shared.exits.lock().ok()?.get(&pid).copied()
    }

    /// A limit was reached, or the keeper died.
    pub fn has_ended(&self) -> bool {
        self.shared.ended.load(Ordering::SeqCst)
    }

    /// Whether a later start could find something of an earlier one.
    pub fn has_changed_files(&self) -> bool {
        self.shared.has_changed_files.load(Ordering::SeqCst)
    }

    /// Whether any process but init is alive.
    pub fn has_processes(&self) -> bool {
        self.advance(Duration::ZERO, Duration::ZERO, Look::Thorough).is_some_and(|rest| !rest.is_empty)
    }

    /// Moves the clock on, and waits for the box to sleep. All its events are recorded by then.
    pub(crate) fn advance(&self, skip: Duration, patience: Duration, look: Look) -> Option<Rest> {
        self.sink.clock().skip(skip);
        match self.ask(&Request::Advance { skip, patience, look }) {
            Ok((Report::Rest(rest), _)) => Some(rest),
            _ => None,
        }
    }

    /// Rises whenever the box starts a program or uses a socket.
    pub(crate) fn activity(&self) -> u64 {
        self.shared.activity.load(Ordering::SeqCst)
    }

    /// On the box's clock, since 1970.
    pub(crate) fn date(&self) -> Duration {
        self.sink.clock().now().duration_since(std::time::UNIX_EPOCH).unwrap_or_default()
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.sink.clock().elapsed()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.shared.closing.store(true, Ordering::SeqCst);
        self.channel.close();
        let _ = self.reader.take().map(JoinHandle::join);
        let _ = self.keeper.wait();
    }
}

/// Records the keeper's events as they come, and passes its answers on.
struct Listener {
    channel: Arc<Keeper>,
    shared: Arc<Shared>,
    sink: Sink,
    sender: Sender<Answer>,
}

impl Listener {
    fn note_bind(&self, event: &Event) {
        if let Event::Socket(SocketCall { op: SocketOp::Bind, datagram: false, error: None, address, .. }) =
            event
            && let (SocketAddress::Inet(address), Ok(mut bound)) = (address, self.shared.bound.lock())
            && bound.len() < MOST_BOUND
            && !bound.contains(address)
        {
            bound.push(*address);
        }
    }

    fn run(self) {
        let (mut is_whole, mut hit_limit) = (false, false);
        while let Ok((report, fds)) = self.channel.receive() {
            match report {
                Report::Events(events) => {
                    for event in events {
                        hit_limit |= matches!(event, Event::Limit(_));
                        let is_activity = matches!(event, Event::Exec(_) | Event::Socket(_));
                        self.shared.activity.fetch_add(is_activity.into(), Ordering::SeqCst);
                        self.shared.has_changed_files.fetch_or(leaves_a_mark(&event), Ordering::SeqCst);
                        self.note_bind(&event);
                        self.sink.record(event);
                    }
                    self.shared.ended.fetch_or(hit_limit, Ordering::SeqCst);
                }
                Report::Init(FromInit::Exited(pid, status)) => {
                    self.sink.record(Event::Exit(Exit { pid, status }));
                    let _ = self.shared.exits.lock().map(|mut exits| exits.insert(pid, status));
                }
                Report::Finished => is_whole = hit_limit || self.shared.closing.load(Ordering::SeqCst),
                report => {
                    is_whole |= matches!(report, Report::Init(FromInit::Failed(_)));
                    let _ = self.sender.send((report, fds));
                }
            }
        }
        if !is_whole {
            self.sink
                .record(Event::Incomplete(Remark::new("the box or its tracer was killed during the run")));
        }
        self.shared.ended.store(true, Ordering::SeqCst);
    }
}

/// Python's compiled modules are none: it would write them for any server.
fn leaves_a_mark(event: &Event) -> bool {
    let Event::File(FileAccess { op, path, error: None, .. }) = event else { return false };
    let is_routine = |path: &str| {
        let is_device = path.starts_with("/dev/") && !path.starts_with("/dev/shm/");
        let cached = path.split_once("/__pycache__").map(|(_, rest)| rest);
        is_device
            || path.starts_with("/proc/")
            || cached.is_some_and(|it| it.is_empty() || it.contains(".pyc"))
    };
    !matches!(op, FileOp::Read | FileOp::List | FileOp::Check) && !is_routine(&path.lossy())
}
