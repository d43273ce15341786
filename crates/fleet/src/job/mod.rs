//! One job, in a process of its own, so that whatever goes wrong ends that job alone.
//!
//! The worker sends a [`Task`] as a line of JSON, and gets [`Message`]s back in the same way. The job's
//! process ends when its input closes, as it does when the worker dies.

mod artifact;
mod outcome;
mod probe;
mod process;
mod trace;

use std::io::{self, Write};
use std::path::PathBuf;

use nix::sys::signal::{Signal, killpg};
use serde::{Deserialize, Serialize};

pub(crate) use artifact::{archive_name, web_address};
pub(crate) use outcome::{Outcome, Status};
pub(crate) use process::Process;

use crate::payload::Order;
use crate::settings::{Origins, RunSettings};

const ARGUMENT: &str = "--quaranta-job";

#[derive(Serialize, Deserialize)]
pub(crate) struct Task {
    /// Without one, it traces a package of our own to show that the runtime works.
    pub(crate) order: Option<Order>,
    pub(crate) run: RunSettings,
    pub(crate) origins: Origins,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Message {
    /// What is to be traced has this digest. The job goes on when it is sent an empty line.
    Verified(String),
    Fetched,
    /// A download failed in a way that may pass. With what to store if it was the last attempt.
    TryLater(Outcome),
    Ended(Outcome),
}

/// The worker starts its own program again for each job. In those copies this function never returns.
pub fn serve_if_job() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != ARGUMENT) {
        return;
    }
    let (sender, lines) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        io::stdin().lines().map_while(Result::ok).for_each(|line| _ = sender.send(line));
        // The group holds pip and npm too. Each box ends with its channel to this process.
        let _ = killpg(nix::unistd::getpid(), Signal::SIGKILL);
    });
    let task = lines.recv().ok().and_then(|line| serde_json::from_str::<Task>(&line).ok());
    let Some((task, folder)) = task.zip(arguments.next().map(PathBuf::from)) else { std::process::exit(2) };
    let wait_for_word = |digest| {
        send(&Message::Verified(digest));
        let _ = lines.recv();
    };
    send(&match &task.order {
        Some(order) => trace::run(order, &task, &folder, &wait_for_word),
        None => Message::Ended(probe::run(&task.run, &folder)),
    });
    std::process::exit(0)
}

fn send(message: &Message) {
    let _ = writeln!(io::stdout(), "{}", serde_json::json!(message));
}
