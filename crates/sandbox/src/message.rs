//! What the supervisor, the keeper and init say to each other.

use std::path::PathBuf;
use std::time::Duration;

use quaranta_record::{Event, ExitStatus};
use serde::{Deserialize, Serialize};

use crate::{Command, SetupError, Signal, Spec};

/// From the supervisor to the keeper. Closing the channel ends the box.
#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Build(Box<Spec>),
    /// With the path of `runsc`.
    BuildInGvisor(Box<Spec>, PathBuf),
    /// From that keeper to the one in its container.
    BuildAsGuest(Box<Spec>),
    Init(ToInit),
    /// Moves the clock on, and has no answer.
    Skip(Duration),
    /// Moves the clock on, and then answers with `Rest` once the box sleeps or patience ends.
    Advance {
        skip: Duration,
        patience: Duration,
        look: Look,
    },
}

/// From the keeper to the supervisor.
#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    Events(Vec<Event>),
    Init(FromInit),
    Rest(Rest),
    /// All that the keeper saw has been sent.
    Finished,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToInit {
    /// Ids are mapped and the tracer is attached.
    Proceed,
    /// May carry standard input, output and error. Else init makes pipes.
    Launch(Command),
    /// To the process group of a launched process.
    Signal(u32, Signal),
    /// Asks for an unconnected TCP socket.
    Socket { ipv6: bool },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum FromInit {
    /// Carries the gateway's sockets in this order, then those of [`crate::boundary::Handles`].
    Ready(Vec<SocketKind>),
    Failed(SetupError),
    /// Carries the other ends of standard input, output and error.
    Launched(u32),
    NotLaunched {
        errno: Option<i32>,
    },
    Exited(u32, ExitStatus),
    /// Carries the socket, if one could be made.
    Socket,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum SocketKind {
    Tcp,
    Dns,
    RawUdp,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Rest {
    pub(crate) state: RestState,
    /// The nearest first.
    pub(crate) timers: Vec<Timer>,
    /// No process is left but init.
    pub(crate) is_empty: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum RestState {
    #[default]
    Busy,
    Asleep,
    /// Asleep but for threads that never sleep.
    Restless,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Timer {
    pub(crate) remaining: Duration,
    /// What it was set for. A short one is a heartbeat.
    pub(crate) length: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Look {
    /// It can take a thread that was killed in a wait for one that sleeps, so no skip may rest on it.
    Quick,
    Thorough,
}
