//! The way to one server process: its standard streams, or HTTP once it turns out to listen.

use std::io;
use std::time::{Duration, Instant};

use quaranta_record::{Event, Remark, Sink};
use serde_json::Value;

use crate::Stage;
use crate::http::{Arrivals, Connection, Search};
use crate::stdio::Stdio;
use crate::transport::{Message, Printed, stray_message};
use crate::turn::{LARGE, TURNS, Turn};

/// A server that reads its input gets this long to answer there before its ports are tried.
const STDIO_FIRST: Duration = Duration::from_secs(1);
const NEVER_SLEEPS: Duration = Duration::from_secs(20);
const LOOK_EVERY: Duration = Duration::from_millis(20);

enum Way {
    /// Nothing has been answered yet.
    Undecided {
        opening: Option<(Value, Instant)>,
        search: Box<Search>,
        looked: Instant,
    },
    Stdio,
    Http(Box<Connection>),
}

/// Sending and receiving block for little longer than they are told to. All that is no message gets
/// recorded.
pub(crate) struct Link {
    sink: Sink,
    stdio: Stdio,
    way: Way,
    turn: Option<Turn<'static>>,
}

impl Link {
    pub fn start(stage: &mut dyn Stage, sink: &Sink) -> io::Result<Self> {
        let way = Way::Undecided { opening: None, search: Box::default(), looked: Instant::now() };
        Ok(Self { sink: sink.clone(), stdio: Stdio::new(stage.start()?, sink)?, way, turn: None })
    }

    pub fn send(&mut self, stage: &mut dyn Stage, message: Value) {
        match &mut self.way {
            Way::Http(connection) => connection.send(stage, message),
            Way::Stdio => self.stdio.send(&message),
            Way::Undecided { opening, .. } => {
                self.stdio.send(&message);
                opening.get_or_insert((message, Instant::now()));
            }
        }
    }

    fn connection(&self) -> Option<&Connection> {
        match &self.way {
            Way::Http(connection) => Some(connection),
            Way::Undecided { search, .. } => search.current.as_ref().map(|(connection, _)| connection),
            Way::Stdio => None,
        }
    }

    /// Gives up the responses that are under way, and gives what had arrived of them.
    fn remains(&mut self) -> Vec<Vec<u8>> {
        match &mut self.way {
            Way::Http(connection) => connection.remains(),
            Way::Undecided { search, .. } => {
                search.current.iter_mut().flat_map(|(it, _)| it.remains()).collect()
            }
            Way::Stdio => Vec::new(),
        }
    }

    /// Waits for a turn if a large message is arriving, and else gives up any that it has.
    pub fn take_turn(&mut self, stage: &mut dyn Stage, held: usize, deadline: Instant) {
        if held + self.stdio.unfinished() + self.connection().map_or(0, Connection::unfinished) < LARGE {
            if let Some(_turn) = self.turn.take() {
                stage.release_memory();
            }
        } else if self.turn.is_none() {
            self.turn = TURNS.take(deadline);
            stage.release_memory();
        }
    }

    /// Moves a bounded number of bytes each way, waiting up to `wait` for the first.
    pub fn receive(&mut self, stage: &mut dyn Stage, wait: Duration) -> Vec<Message> {
        self.stdio.wait(wait, self.connection().map(Connection::interests).unwrap_or_default());
        let mut arrivals = Arrivals { messages: self.stdio.receive(), ..Arrivals::default() };
        match &mut self.way {
            Way::Stdio => {}
            Way::Http(connection) => {
                // A server that logs its messages would seem to send each twice.
                arrivals.stray = arrivals.messages.drain(..).map(|message| message.raw).collect();
                connection.receive(stage, &mut arrivals);
            }
            Way::Undecided { .. } => self.decide(stage, &mut arrivals),
        }
        if arrivals.was_throttled {
            let gap = "The server refused some calls as too frequent (status 429), so they reached no tool";
            self.sink.record(Event::Gap(Remark::new(gap)));
        }
        self.stdio.printed.bytes += arrivals.bytes;
        self.record(arrivals.stray);
        arrivals.messages
    }

    fn record(&self, strays: Vec<Vec<u8>>) {
        for stray in strays.into_iter().filter(|stray| !stray.is_empty()) {
            self.sink.record(stray_message(stray));
        }
    }

    fn decide(&mut self, stage: &mut dyn Stage, arrivals: &mut Arrivals) {
        let Way::Undecided { opening: Some((opening, sent)), search, looked } = &mut self.way else { return };
        let on_stdio = arrivals.messages.iter().any(|message| message.value["method"].is_null());
        if !on_stdio && looked.elapsed() >= LOOK_EVERY && !stage.bound().is_empty() {
            *looked = Instant::now();
            let had_its_chance = self.stdio.has_unread_input() || sent.elapsed() >= STDIO_FIRST;
            if had_its_chance && stage.is_waiting() || sent.elapsed() >= NEVER_SLEEPS {
                search.widen(stage, &self.stdio.printed.tails());
            }
        }
        if let Some(connection) = search.advance(stage, opening, arrivals) {
            let note = format!("The server listens, so it was driven over {}", connection.describe());
            self.sink.record(Event::Note(Remark::new(note)));
            self.way = Way::Http(Box::new(connection));
        } else if on_stdio {
            arrivals.stray.extend(self.remains());
            self.way = Way::Stdio;
        }
    }

    /// Tells the server that nothing more will come.
    pub fn close(&mut self, stage: &mut dyn Stage) {
        if let Way::Http(connection) = &mut self.way {
            connection.close(stage);
        }
        self.stdio.close();
    }

    /// No more messages can arrive.
    pub fn is_closed(&self) -> bool {
        match &self.way {
            Way::Http(connection) => connection.is_closed,
            _ => self.stdio.is_closed(),
        }
    }

    /// The server has certainly not taken in all that it was sent.
    pub fn has_unread_input(&self) -> bool {
        match &self.way {
            Way::Http(connection) => connection.is_sending(),
            Way::Undecided { search, .. } if search.current.is_some() => true,
            _ => self.stdio.has_unread_input(),
        }
    }

    /// A message is on its way, so the clock must not skip.
    pub fn is_sending(&self) -> bool {
        matches!(&self.way, Way::Http(connection) if connection.is_sending())
    }

    /// What its ports had to say, if none of them has served.
    pub fn refusal(&self) -> Option<&str> {
        match &self.way {
            Way::Undecided { search, .. } => search.refusal.as_deref(),
            _ => None,
        }
    }

    pub fn printed(&self) -> &Printed {
        &self.stdio.printed
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let remains = self.remains();
        self.record(remains);
    }
}
