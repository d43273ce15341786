//! What the driver needs from the box.

use std::io;
use std::net::{SocketAddr, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use quaranta_record::ExitStatus;

/// The driver's ends of the server's standard streams. The driver makes them non-blocking, and
/// closing `stdin` must close the last writer.
#[derive(Debug)]
pub struct Pipes {
    pub stdin: OwnedFd,
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Term,
    Kill,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Reached,
    Pending,
}

/// One box, in which one server can be started again and again.
pub trait Stage {
    /// Starts the server. Any earlier one has exited or been sent [`Signal::Kill`]. The stage
    /// records the launch and the exit.
    fn start(&mut self) -> io::Result<Pipes>;

    /// Where the server that was started last may be listening. Port 0 is one that the system chose.
    fn bound(&mut self) -> Vec<SocketAddr> {
        Vec::new()
    }

    /// An unconnected socket in the box's network, fit for `address`. While the driver holds it,
    /// what arrives on it counts as printed.
    fn socket(&mut self, _address: SocketAddr) -> io::Result<Arc<TcpStream>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// The server's command line, which may name the path that it serves.
    fn arguments(&mut self) -> String {
        String::new()
    }

    /// The values of its own keys, one of which it may expect from its clients.
    fn own_keys(&mut self) -> Vec<String> {
        Vec::new()
    }

    /// Signals the server's process group.
    fn signal(&mut self, signal: Signal);

    /// How the server that was started last ended, once it has.
    fn exit_status(&mut self) -> Option<ExitStatus>;

    /// A limit or the deadline has ended the box, and the stage has recorded why.
    fn ended(&mut self) -> bool;

    /// Lets the box's clock run towards `until`, skipping whenever everything sleeps. Returns
    /// within about 20 ms, or as soon as the server has printed something. Never used while a
    /// request is in flight.
    fn pass_time(&mut self, until: Duration) -> Progress;

    /// The idle period, which began with phase `idle`, is over. The stage records how it went.
    fn idle_ended(&mut self);

    /// Returns once the box is quiet and its events are recorded, or after a short while.
    fn settle(&mut self);

    /// Every process in the box is asleep.
    fn is_waiting(&mut self) -> bool;

    /// Some process of the candidate's is alive.
    fn has_processes(&mut self) -> bool {
        false
    }

    /// A later start could find something of an earlier one.
    fn has_changed_files(&mut self) -> bool {
        false
    }

    /// Sets a variable that the server named as missing. True if it is new, and will be there at
    /// the next start. The driver records the note.
    fn plant(&mut self, name: &str) -> bool;

    /// Puts `https://` before the made-up host in the server's settings that `complaint` quotes bare,
    /// for the next start. Returns the variables that changed.
    fn turn_hosts_into_urls(&mut self, _complaint: &str) -> Vec<String> {
        Vec::new()
    }

    /// How many requests the fake API has answered.
    fn upstream_requests(&mut self) -> u64;

    /// The shape in which the fake API answers, below [`Stage::reply_shapes`].
    fn reply_shape(&mut self) -> usize;

    fn set_reply_shape(&mut self, shape: usize);

    fn reply_shapes(&mut self) -> usize;

    /// The fake API's next requests come from a new call of this tool.
    fn begin_call(&mut self, _tool: &str) {}

    /// Shows the fake API how that call failed. True if it will answer otherwise next time.
    fn learn_from(&mut self, _error: &str) -> bool {
        false
    }

    /// A large message is arriving or has been dealt with, so the allocator should give back what is free.
    fn release_memory(&mut self) {}

    /// What is going on, as one escaped line.
    fn progress(&mut self, text: &str);
}
