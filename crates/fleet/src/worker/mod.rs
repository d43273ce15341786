//! Takes jobs from the queue, each slot with a connection of its own.

mod endpoint;
mod lease;
mod monitor;
mod slot;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use quaranta_record::Mode;
use quaranta_run::{Error, Scratch};
use serde_json::json;

use crate::database::{Address, Database};
use crate::job::{Message, Process, Status, Task};
use crate::payload::Order;
use crate::settings::{RunSettings, Settings};
use monitor::{Level, Monitor};
use slot::Slot;

/// How soon a signal, a deadline or a due heartbeat is noticed.
const TICK: Duration = Duration::from_millis(100);
const DATABASE_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerOptions {
    /// How many jobs run at once.
    pub jobs: usize,
    /// End once no job is queued or running, on any worker.
    pub drain: bool,
    /// For health and metrics. Without it, a port on loopback.
    pub listen: Option<SocketAddr>,
    /// How long running jobs may go on after a request to stop.
    pub grace: Duration,
    /// Add one to ask it to stop, and another to end the grace.
    pub stop_requests: Arc<AtomicUsize>,
}

impl Default for WorkerOptions {
    fn default() -> Self {
        let grace = Duration::from_secs(20);
        Self { jobs: 1, drain: false, listen: None, grace, stop_requests: Arc::default() }
    }
}

#[derive(Debug)]
#[non_exhaustive]
pub enum Ending {
    /// It was asked to stop, or the queue is drained.
    Stopped,
    /// This host cannot run jobs. Any that it held are back in the queue.
    Broken(Error),
}

struct Worker<'a> {
    options: &'a WorkerOptions,
    settings: Settings,
    monitor: Arc<Monitor>,
    broken: OnceLock<Error>,
    stopping_since: OnceLock<Instant>,
}

/// Works with the settings of the environment, and logs to standard error. An error is a wrong
/// setting, and comes before any job is claimed.
pub fn work(options: &WorkerOptions) -> Result<Ending, Error> {
    let (settings, address) = (Settings::from_env()?, Address::from_env()?);
    // pip and npm run as this user too, and must not read the password out of this process.
    let _ = nix::sys::prctl::set_dumpable(false);
    let monitor = Arc::new(Monitor::new(options.jobs));
    let worker =
        Worker { options, settings, monitor, broken: OnceLock::new(), stopping_since: OnceLock::new() };
    let connections = (0..options.jobs.max(1)).map(|_| Database::new(address.clone(), DATABASE_PATIENCE));
    let mut connections = connections.collect::<Result<Vec<_>, _>>()?;
    endpoint::serve(options.listen, &worker.monitor)?;
    worker.await_database(&mut connections[0])?;
    unpack_image(&worker.settings.run.image)?;

    if worker.has_working_runtime() {
        let facts = json!({"version": env!("CARGO_PKG_VERSION"), "jobs": options.jobs, "settings": worker.settings.run});
        worker.monitor.log(Level::Info, "ready", facts);
        std::thread::scope(|scope| {
            for database in connections {
                scope.spawn(|| Slot { worker: &worker, database }.run());
            }
        });
    }
    worker.monitor.log(Level::Info, "stopped", json!({}));
    Ok(worker.broken.into_inner().map_or(Ending::Stopped, Ending::Broken))
}

fn unpack_image(image: &str) -> Result<(), Error> {
    let scratch = Scratch::create().map_err(|error| {
        Error::new(format!("cannot make a temporary folder: {error}")).with_hint("check TMPDIR")
    })?;
    let found = quaranta_source::Image::pinned(image, &quaranta_source::Options::new(scratch.path()));
    found.map(drop).map_err(|error| {
        let hint = error.hint().unwrap_or("set it to the last line of `quaranta image build --out DIR`");
        Error::new(format!("SANDBOX_IMAGE: {error}")).with_hint(hint)
    })
}

impl Worker<'_> {
    fn is_stopping(&self) -> bool {
        let is_stopping =
            self.options.stop_requests.load(Ordering::SeqCst) > 0 || self.broken.get().is_some();
        if is_stopping && self.stopping_since.set(Instant::now()).is_ok() {
            self.monitor.set_stopping();
        }
        is_stopping
    }

    fn must_let_go(&self) -> bool {
        self.is_stopping()
            && (self.options.stop_requests.load(Ordering::SeqCst) > 1
                || self.stopping_since.get().is_some_and(|since| since.elapsed() >= self.options.grace))
    }

    fn await_database(&self, database: &mut Database) -> Result<(), Error> {
        let began = Instant::now();
        loop {
            match database.ask("SELECT quaranta.renew(NULL, NULL)::text", &[]) {
                Err(fault)
                    if fault.may_pass() && began.elapsed() < DATABASE_PATIENCE && !self.is_stopping() =>
                {
                    self.monitor.database_said(Some(&fault));
                    std::thread::sleep(5 * TICK);
                }
                answer => {
                    answer?;
                    self.monitor.database_said(None);
                    return Ok(());
                }
            }
        }
    }

    fn task(&self, order: Option<Order>) -> Task {
        Task { order, run: self.settings.run.clone(), origins: self.settings.origins.clone() }
    }

    /// The image counts by its digest, wherever it lies.
    fn reuse_key(&self, digest: &str, mode: Mode) -> String {
        let run = &self.settings.run;
        let image = run.image.rsplit('@').next().unwrap_or_default().into();
        json!([env!("CARGO_PKG_VERSION"), digest, mode, RunSettings { image, ..run.clone() }]).to_string()
    }

    fn has_working_runtime(&self) -> bool {
        self.probe(&mut || !self.is_stopping())
    }

    /// Stops the worker if its own package cannot be traced. Also gives `false` once `may_go_on` does.
    fn probe(&self, may_go_on: &mut dyn FnMut() -> bool) -> bool {
        let began = Instant::now();
        let mut attempt = || {
            let mut process =
                Process::start(&self.task(None)).map_err(|error| Error::new(error.to_string()))?;
            while may_go_on() {
                match process.listen(TICK).map_err(Error::new)? {
                    Some(Message::Ended(outcome)) if outcome.status == Status::Done => return Ok(true),
                    Some(Message::Ended(outcome)) => {
                        return Err(Error::new(outcome.error.unwrap_or_default()));
                    }
                    _ if began.elapsed().as_secs() > 600 => return Err(Error::new("its probe never ended")),
                    _ => {}
                }
            }
            Ok(false)
        };
        let works = attempt().unwrap_or_else(|cause| {
            self.monitor.log(Level::Error, "runtime_broken", json!({"error": cause.to_string()}));
            let error = Error::new(format!("the runtime is broken, so no job is claimed: {cause}"));
            let _ = self.broken.set(error.with_hint("`quaranta doctor` shows what runsc lacks on this host"));
            false
        });
        if works {
            self.monitor.set_runtime_works();
        }
        works
    }
}
