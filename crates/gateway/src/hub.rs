//! What all of a gateway's tasks share.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::IpAddr;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use quaranta_record::{Carrier, Data, Event, Lost, NetworkMode, Payload, Peer, Remark, Sink};

use crate::addresses::AddressBook;
use crate::backlog::Backlog;
use crate::certificates::Certificates;
use crate::forward::Route;
use crate::listener::Connections;
use crate::upstream::Upstream;
use crate::web::overlaps::Overlaps;
use crate::{Config, Controls};

/// How many bytes of unfinished bodies and messages are held, in all.
const HELD_LIMIT: usize = 4 << 20;
/// One more read still fits a payload.
const LONGEST: usize = Payload::CAP - (256 << 10);
/// Enough turns of the scheduler for a socket's bytes to pass through every layer.
const QUIET_TURNS: u32 = 16;
const DRAIN_LIMIT: Duration = Duration::from_secs(2);

pub(crate) struct Hub {
    pub sink: Sink,
    pub mode: NetworkMode,
    pub hostname: String,
    pub own_addresses: Vec<IpAddr>,
    pub book: AddressBook,
    pub certificates: Certificates,
    pub upstream: Upstream,
    pub connections: Connections,
    /// Each HTTP/2 stream holds a clone, so the count of clones is the count of streams.
    pub streams: Rc<()>,
    pub backlog: Backlog,
    pub overlaps: Overlaps,
    controls: Arc<Mutex<Controls>>,
    held: Cell<usize>,
    reads: Cell<u64>,
    losses: RefCell<BTreeMap<&'static str, u64>>,
    gaps: RefCell<BTreeSet<&'static str>>,
}

impl Hub {
    pub fn new(config: Config, sink: Sink, controls: Arc<Mutex<Controls>>) -> io::Result<Self> {
        Ok(Self {
            certificates: Certificates::new(&config.authority_name, &config.authority_key_pem)?,
            upstream: Upstream::new(&config.upstream_text, controls.clone(), sink.clock().clone()),
            book: AddressBook::new(config.seed),
            mode: config.mode,
            hostname: config.hostname,
            own_addresses: config.addresses,
            sink,
            connections: Connections::default(),
            streams: Rc::default(),
            backlog: Backlog::default(),
            overlaps: Overlaps::default(),
            controls,
            held: Cell::default(),
            reads: Cell::default(),
            losses: RefCell::default(),
            gaps: RefCell::default(),
        })
    }

    /// The way out to `peer`, if one is open. It goes by the name that was looked up.
    pub fn route_to(&self, peer: &Peer) -> Option<Route> {
        let host =
            peer.host.as_ref().map_or_else(|| peer.address.ip().to_string(), |host| host.lossy().into());
        Route::to(crate::lock(&self.controls).outward.as_ref()?, &host, peer.address.port())
    }

    pub fn refuses(&self, peer: &Peer) -> bool {
        let is_strict = crate::lock(&self.controls).is_strict;
        self.mode == NetworkMode::None || is_strict && self.route_to(peer).is_none()
    }

    pub fn record_data(&self, peer: Peer, carrier: Carrier, tls: bool, data: Payload) {
        self.sink.record(Event::Data(Data { peer, carrier, tls, data }));
    }

    /// The first loss of a kind is recorded at once, and the rest as one count at the end.
    pub fn lose(&self, of: &'static str, count: u64) {
        self.losses.borrow_mut().entry(of).and_modify(|later| *later += count).or_insert_with(|| {
            self.sink.record(Event::Lost(Lost { of: of.into(), count }));
            0
        });
    }

    /// Each is recorded once.
    pub fn gap(&self, text: &'static str) {
        if self.gaps.borrow_mut().insert(text) {
            self.sink.record(Event::Gap(Remark::new(text)));
        }
    }

    pub fn record_losses(&self) {
        for (of, count) in self.losses.take().into_iter().filter(|(_, count)| *count > 0) {
            self.sink.record(Event::Lost(Lost { of: of.into(), count }));
        }
    }

    pub fn note_read(&self) {
        self.reads.set(self.reads.get() + 1);
    }

    /// Lets every task read what the kernel still holds for it.
    pub async fn drain(&self) {
        let started = Instant::now();
        let mut quiet = 0;
        while quiet < QUIET_TURNS {
            if started.elapsed() > DRAIN_LIMIT {
                return self.lose("data", 1);
            }
            let before = self.reads.get();
            tokio::task::yield_now().await;
            quiet = if self.reads.get() == before { quiet + 1 } else { 0 };
        }
    }
}

/// An unfinished body or message, counted against the gateway's memory.
pub(crate) struct Held {
    hub: Rc<Hub>,
    payload: Payload,
}

impl Held {
    pub fn new(hub: &Rc<Hub>) -> Self {
        Self { hub: hub.clone(), payload: Payload::default() }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.payload.extend(bytes, usize::MAX);
        self.hub.held.set(self.hub.held.get() + bytes.len());
    }

    /// Whether this is so long, or memory so short, that it should be recorded unfinished.
    pub fn must_go(&self) -> bool {
        self.kept() > LONGEST || self.hub.held.get() > HELD_LIMIT
    }

    pub fn is_empty(&self) -> bool {
        self.payload.size == 0
    }

    pub fn take(&mut self) -> Payload {
        self.hub.held.set(self.hub.held.get() - self.kept());
        std::mem::take(&mut self.payload)
    }

    fn kept(&self) -> usize {
        self.payload.kept.as_bytes().len()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.take();
    }
}
