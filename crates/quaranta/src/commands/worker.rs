use std::net::SocketAddr;
use std::sync::atomic::Ordering;
use std::time::Duration;

use clap::Args;
use quaranta_fleet::{Ending, WorkerOptions};
use quaranta_run::Error;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::{NOT_COMPLETE, console, values};

const SETTINGS: &str = "\
Settings, from the environment:
  DATABASE_URL             PostgreSQL, as the role quaranta_worker
  SANDBOX_ENABLED          must be true
  SANDBOX_IMAGE            the last line of `quaranta image build`
  SANDBOX_ARTIFACT_DIR     where a job's path may lie
  SANDBOX_REGISTRY_HOSTS   where a job's URL may point

docs/fleet.md has the rest.

Exit codes:
  0  stopped by a signal, or drained
  2  a wrong setting; no job was claimed
  3  the runtime is broken";

#[derive(Args)]
#[command(after_help = SETTINGS)]
pub struct Arguments {
    /// Exit once no job is queued or running
    #[arg(long)]
    drain: bool,
    /// Jobs to run at once
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: u16,
    /// Where /healthz, /livez and /metrics are served [default: 127.0.0.1:9440, or a free port]
    #[arg(long, value_name = "ADDRESS:PORT")]
    listen: Option<SocketAddr>,
    /// How long running jobs may go on after SIGTERM, before they are handed back [default: 20s]
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    grace: Option<Duration>,
}

pub fn run(arguments: Arguments) -> Result<u8, Error> {
    let mut options = WorkerOptions::default();
    (options.drain, options.jobs, options.listen) =
        (arguments.drain, arguments.jobs.into(), arguments.listen);
    options.grace = arguments.grace.unwrap_or(options.grace);

    let signals = Signals::new([SIGINT, SIGTERM]);
    let mut signals = signals.map_err(|error| Error::new(format!("cannot catch signals: {error}")))?;
    let requests = options.stop_requests.clone();
    std::thread::spawn(move || signals.forever().for_each(|_| _ = requests.fetch_add(1, Ordering::SeqCst)));

    if let Ending::Broken(error) = quaranta_fleet::work(&options)? {
        console::print_error(&error.to_string(), error.hint());
        return Ok(NOT_COMPLETE);
    }
    Ok(0)
}
