//! Writes a recording, one line at a time, so that whatever stops the run leaves one that opens.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::fold::Folder;
use crate::listings::Listings;
use crate::writer::Writer;
use crate::*;

/// What one persona's events may take in memory when they are analysed, and all personas' together.
const ALLOWANCE: u64 = 16 << 20;
const ALL_ALLOWANCES: u64 = 45 << 20;
/// What calls may take beyond that, so that a flood does not end them.
const OVERDRAFT: u64 = 3 << 20;
/// Listings beyond this come out of the allowances.
const USUAL_LISTINGS: u64 = 1 << 20;

enum Store {
    File(Writer),
    Memory(Vec<Entry>),
    /// Each event is shown to this, and that is all.
    Nowhere(Box<dyn FnMut(&Event) + Send>),
}

struct State {
    store: Store,
    personas: u64,
    folders: BTreeMap<Option<Persona>, Folder>,
    listings: Listings,
    sifter: Box<dyn Sifter>,
    stored: u64,
    is_broken: Arc<AtomicBool>,
}

impl State {
    fn allowance(&self) -> u64 {
        let listings = self.listings.weight().saturating_sub(USUAL_LISTINGS);
        // The sweep joins and decodes one persona's payloads at a time, which takes their room again.
        let swept = self.folders.values().map(Folder::bulk).max().unwrap_or(0);
        (ALL_ALLOWANCES.saturating_sub(listings + swept) / self.personas).min(ALLOWANCE)
    }

    fn store(&mut self, entry: Entry) {
        self.stored += 1;
        let entry = Entry { seq: self.stored, ..entry };
        match &mut self.store {
            Store::Memory(entries) => entries.push(entry),
            Store::Nowhere(_) => {}
            Store::File(writer) => self.is_broken.store(!writer.append(&entry), Ordering::Relaxed),
        }
    }
}

/// A poisoned lock still guards whole entries, and evidence matters more than the panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone)]
pub struct Recorder {
    state: Arc<Mutex<State>>,
    is_broken: Arc<AtomicBool>,
    started: Instant,
}

impl Recorder {
    /// Starts a recording in `folder`, which must exist. Only its owner can read it.
    pub fn sifting(folder: &Path, header: &Header, sifter: impl Sifter + 'static) -> io::Result<Self> {
        let writer = Writer::create(&folder.join(RECORDING_FILE), header)?;
        Ok(Self::new(Store::File(writer), header.settings.personas.len().max(1) as u64, Box::new(sifter)))
    }

    /// As [`Recorder::sifting`], with a screen that only names evidence.
    pub fn create(folder: &Path, header: &Header, screen: Screen) -> io::Result<Self> {
        Self::sifting(folder, header, screen)
    }

    /// A recorder whose entries come back from [`Recorder::entries`].
    pub fn in_memory() -> Self {
        Self::unsifted(Store::Memory(Vec::new()))
    }

    /// A recorder that keeps nothing, however long it runs, and shows each event to `observe`.
    pub fn observing(observe: impl FnMut(&Event) + Send + 'static) -> Self {
        Self::unsifted(Store::Nowhere(Box::new(observe)))
    }

    fn unsifted(store: Store) -> Self {
        let screen: Screen = Box::new(|_| None);
        Self::new(store, 1, Box::new(screen))
    }

    fn new(store: Store, personas: u64, sifter: Box<dyn Sifter>) -> Self {
        let is_broken = Arc::<AtomicBool>::default();
        let (folders, listings) = Default::default();
        let state =
            State { store, personas, folders, listings, sifter, stored: 0, is_broken: is_broken.clone() };
        Self { state: Arc::new(Mutex::new(state)), is_broken, started: Instant::now() }
    }

    /// Where the events of one persona's box go.
    pub fn sink(&self, persona: Persona, clock: BoxClock) -> Sink {
        Sink::new(self, Some(persona), clock)
    }

    /// Where events that concern the whole run go.
    pub fn run_sink(&self) -> Sink {
        Sink::new(self, None, BoxClock::starting(Duration::ZERO))
    }

    /// What an in-memory recorder holds so far.
    pub fn entries(&self) -> Vec<Entry> {
        match &lock(&self.state).store {
            Store::Memory(entries) => entries.clone(),
            Store::File(_) | Store::Nowhere(_) => Vec::new(),
        }
    }

    /// The same without a copy, after which it holds none.
    pub fn take_entries(&self) -> Vec<Entry> {
        match &mut lock(&self.state).store {
            Store::Memory(entries) => std::mem::take(entries),
            Store::File(_) | Store::Nowhere(_) => Vec::new(),
        }
    }

    /// Writes the counts and the last line, and reports the first write that failed. The recording
    /// opens even then, as one that was cut short.
    pub fn finish(&self) -> io::Result<()> {
        let mut state = lock(&self.state);
        let folders = std::mem::take(&mut state.folders).into_iter();
        let totals = folders.flat_map(|(persona, folder)| folder.totals().map(move |event| (persona, event)));
        let end = Event::End(End { wall_seconds: self.started.elapsed().as_secs_f64() });
        for (persona, event) in totals.chain([(None, end)]) {
            state.store(Entry { seq: 0, persona, phase: Phase::Shutdown, call: None, at: 0.0, event });
        }
        match &mut state.store {
            Store::File(writer) => writer.outcome(),
            Store::Memory(_) | Store::Nowhere(_) => Ok(()),
        }
    }
}

struct Context {
    phase: Phase,
    call: Option<u32>,
    calls_made: u32,
}

/// Stamps each event with its persona, time, phase and call. Clones share the phase and call.
#[derive(Clone)]
pub struct Sink {
    recorder: Recorder,
    persona: Option<Persona>,
    clock: BoxClock,
    context: Arc<Mutex<Context>>,
}

impl Sink {
    fn new(recorder: &Recorder, persona: Option<Persona>, clock: BoxClock) -> Self {
        let context = Context { phase: Phase::Startup, call: None, calls_made: 0 };
        Self { recorder: recorder.clone(), persona, clock, context: Arc::new(Mutex::new(context)) }
    }

    pub fn clock(&self) -> &BoxClock {
        &self.clock
    }

    /// Nothing more can be written, so there is no use in going on.
    pub fn is_broken(&self) -> bool {
        self.recorder.is_broken.load(Ordering::Relaxed)
    }

    /// The bytes that this persona's calls may still take. Calls and replies are stored in any case, so it
    /// is for their maker to stop.
    pub fn room_for_calls(&self) -> u64 {
        let state = lock(&self.recorder.state);
        (state.allowance() + OVERDRAFT)
            .saturating_sub(state.folders.get(&self.persona).map_or(0, Folder::spent))
    }

    /// The part of that in which what the calls cause is stored too.
    pub fn room_for_events(&self) -> u64 {
        self.room_for_calls().saturating_sub(OVERDRAFT)
    }

    pub fn phase(&self) -> Phase {
        lock(&self.context).phase
    }

    pub fn enter(&self, phase: Phase) {
        let mut context = lock(&self.context);
        (context.phase, context.call) = (phase, None);
        self.record_in(&context, Event::Phase(Mark {}));
    }

    /// Events belong to this call until [`Sink::end_call`], the next call or the next phase.
    pub fn begin_call(&self, call: Call) -> u32 {
        let mut context = lock(&self.context);
        context.calls_made += 1;
        context.call = Some(context.calls_made);
        self.record_in(&context, Event::Call(call));
        context.calls_made
    }

    pub fn end_call(&self) {
        lock(&self.context).call = None;
    }

    /// A payload may be longer than [`Payload::CAP`]: it is searched first, and then cut.
    pub fn record(&self, event: Event) {
        self.record_in(&lock(&self.context), event);
    }

    fn record_in(&self, context: &Context, event: Event) {
        let state = &mut *lock(&self.recorder.state);
        let mut entry = Entry {
            seq: state.stored + 1,
            persona: self.persona,
            phase: context.phase,
            call: context.call,
            at: self.clock.elapsed().as_micros() as f64 / 1e6,
            event,
        };
        if let Store::Nowhere(observe) = &mut state.store {
            return observe(&entry.event);
        }
        let allowance = state.allowance();
        state.listings.spare = ALL_ALLOWANCES.saturating_sub(state.folders.values().map(Folder::spent).sum());
        let folder = state.folders.entry(self.persona).or_default();
        folder.allowance = allowance;
        let Some(found) = folder.admit(&mut entry, &mut *state.sifter, &mut state.listings) else { return };
        let notes: Vec<_> = found.into_iter().map(|it| Entry { event: Event::Found(it), ..entry }).collect();
        [entry].into_iter().chain(notes).for_each(|entry| state.store(entry));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_bulk_of_any_persona_comes_out_of_the_room_of_all() {
        let folder = tempfile::tempdir().unwrap();
        let personas = vec![Persona::Developer, Persona::Ci, Persona::Bare];
        let header = Header::new(Subject::default(), Settings { personas, ..Settings::default() });
        let recorder = Recorder::create(folder.path(), &header, Box::new(|_| None)).unwrap();
        let sinks = header.settings.personas.iter();
        let sinks: Vec<_> = sinks.map(|it| recorder.sink(*it, BoxClock::starting(Duration::ZERO))).collect();
        let write = |sink: &Sink, size: usize| {
            let content = Payload::new(vec![b'a'; size]);
            sink.record(Event::FileContent(FileContent { path: "/tmp/a".into(), content }));
            sinks[2].room_for_calls()
        };
        assert_eq!(write(&sinks[0], Payload::SHORT), (15 << 20) + OVERDRAFT);
        assert_eq!(write(&sinks[0], 3 << 20), (14 << 20) + OVERDRAFT);
        assert_eq!(write(&sinks[1], 2 << 20), (14 << 20) + OVERDRAFT);
    }
}
