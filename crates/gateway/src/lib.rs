//! The only thing a box can talk to: DNS, TLS, HTTP and raw traffic.
//!
//! The box's clock is skipped whenever the gateway's one thread and the whole box are asleep. So the
//! gateway sets no timer, and records what it has read before it sleeps. Once a way out is open,
//! time must pass unskipped.

mod addresses;
mod backlog;
mod certificates;
mod datagrams;
mod dns;
mod forward;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod hub;
mod listener;
mod live;
mod mqtt;
mod raw;
mod session;
mod socks;
mod tls;
mod upstream;
mod web;
mod wire;

use std::io;
use std::net::IpAddr;
use std::os::fd::OwnedFd;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::{self, JoinHandle};

use quaranta_record::{NetworkMode, Sink};
use tokio::sync::oneshot;
use tokio::task::{LocalSet, spawn_local};

pub use forward::{Allowed, Key, Outward, Secret};
pub use upstream::{Routes, Shape};

use datagrams::Datagrams;
use hub::Hub;
use upstream::Manner;

/// Sockets that were made inside the box's network namespace.
#[derive(Debug, Default)]
pub struct Sockets {
    /// Listening. Every TCP connection that would leave the box is redirected to one.
    pub tcp: Vec<OwnedFd>,
    /// UDP, bound to port 53 of the wildcard address.
    pub dns: Vec<OwnedFd>,
    /// `SOCK_RAW` for `IPPROTO_UDP`.
    pub raw_udp: Vec<OwnedFd>,
}

#[derive(Clone)]
pub struct Config {
    /// The common name of the authority that the box trusts, which must be its whole subject.
    pub authority_name: String,
    pub authority_key_pem: String,
    pub mode: NetworkMode,
    /// Fixes the made-up addresses.
    pub seed: u64,
    /// The box's own name and addresses. What it sends to itself is not traffic.
    pub hostname: String,
    pub addresses: Vec<IpAddr>,
    /// The marked text that replies carry: letters and digits.
    pub upstream_text: String,
}

/// What the driver's thread sets and reads.
#[derive(Default)]
struct Controls {
    manner: Manner,
    outward: Option<Arc<Outward>>,
    /// A connection with no way out is refused, where it would have been answered.
    is_strict: bool,
}

/// Dropping it records all that is pending, and ends its thread.
pub struct Gateway {
    thread_id: i32,
    is_working: Arc<AtomicBool>,
    controls: Arc<Mutex<Controls>>,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Gateway {
    pub fn start(sockets: Sockets, config: Config, sink: Sink) -> io::Result<Self> {
        let controls = Arc::<Mutex<Controls>>::default();
        let (stop, stopped) = oneshot::channel();
        let (report, started) = mpsc::channel();
        let is_working = Arc::new(AtomicBool::new(true));
        let (shared, flag) = (controls.clone(), is_working.clone());
        let thread = thread::Builder::new().name("gateway".into()).spawn(move || {
            let ready = || _ = report.send(Ok(nix::unistd::gettid().as_raw()));
            let hub = Hub::new(config, sink, shared);
            if let Err(error) = hub.and_then(|hub| run(sockets, &Rc::new(hub), flag, ready, stopped)) {
                _ = report.send(Err(error));
            }
        })?;
        let thread_id = started.recv().map_err(io::Error::other)??;
        Ok(Self { thread_id, is_working, controls, running: Some((stop, thread)) })
    }

    /// The kernel's id of the gateway's thread.
    pub fn thread_id(&self) -> i32 {
        self.thread_id
    }

    /// Set unless the thread waits for the network. To the kernel, one that waits for a lock sleeps too.
    pub fn working_flag(&self) -> Arc<AtomicBool> {
        self.is_working.clone()
    }

    pub fn shape(&self) -> Shape {
        lock(&self.controls).manner.shape
    }

    pub fn set_shape(&self, shape: Shape) {
        lock(&self.controls).manner.shape = shape;
    }

    /// Moves on to the next of [`Shape::ALL`], round and round, and returns it.
    #[deprecated(note = "use `set_shape`")]
    pub fn next_shape(&self) -> Shape {
        self.set_shape(self.shape().next());
        self.shape()
    }

    /// How many requests the fake API has answered.
    pub fn requests(&self) -> u64 {
        lock(&self.controls).manner.requests
    }

    /// The fake API answers from `routes` wherever one fits.
    pub fn answer_from(&self, routes: Arc<Routes>) {
        lock(&self.controls).manner.routes = Some(routes);
    }

    /// Whether any request has been answered from those routes.
    pub fn has_used_routes(&self) -> bool {
        lock(&self.controls).manner.has_used_routes
    }

    /// The requests that follow are those of a new call of `tool`.
    pub fn begin_call(&self, tool: &str) {
        lock(&self.controls).manner.corrections.begin_call(tool);
    }

    /// Takes the call's `error` as a verdict on the last reply. True if the next will differ.
    pub fn learn_from(&self, error: &str) -> bool {
        let manner = &mut lock(&self.controls).manner;
        manner.corrections.learn(manner.shape, error)
    }

    /// From now on, new connections to the allowed hosts are really forwarded.
    pub fn open(&self, outward: Outward) {
        lock(&self.controls).outward = Some(outward.into());
    }

    /// From now on, new connections that are not forwarded are refused.
    pub fn refuse_the_rest(&self) {
        lock(&self.controls).is_strict = true;
    }

    /// The same as dropping it.
    pub fn stop(self) {}
}

impl Drop for Gateway {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}

fn lock(controls: &Mutex<Controls>) -> MutexGuard<'_, Controls> {
    controls.lock().unwrap_or_else(PoisonError::into_inner)
}

fn run(
    sockets: Sockets,
    hub: &Rc<Hub>,
    is_working: Arc<AtomicBool>,
    ready: impl FnOnce(),
    stopped: oneshot::Receiver<()>,
) -> io::Result<()> {
    let set_working = |value: bool| {
        let flag = is_working.clone();
        move || flag.store(value, Ordering::SeqCst)
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .on_thread_park(set_working(false))
        .on_thread_unpark(set_working(true))
        .build()?;
    let tasks = LocalSet::new();
    let outcome = tasks.block_on(&runtime, async {
        for socket in sockets.tcp {
            spawn_local(listener::accept_all(hub.clone(), listener::adopt(socket)?));
        }
        let mut name_servers = Vec::new();
        for socket in sockets.dns {
            let socket = Rc::new(Datagrams::adopt(socket, hub.clone())?);
            name_servers.push(socket.clone());
            spawn_local(async move { socket.serve_dns().await });
        }
        for socket in sockets.raw_udp {
            let socket = Datagrams::adopt(socket, hub.clone())?;
            spawn_local(async move { socket.watch_udp().await });
        }
        ready();

        _ = stopped.await;
        hub.drain().await;
        name_servers.iter().for_each(|socket| socket.ask_for_drops());
        hub.drain().await;
        Ok(())
    });
    // Each task records what it holds as it is dropped.
    drop(tasks);
    // A real lookup may still be waiting on a thread of its own.
    runtime.shutdown_background();
    hub.record_losses();
    outcome
}
