//! Writes a recording, one line at a time, so that whatever stops the run leaves one that opens.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::fold::Folder;
use crate::*;

/// Looks at every canary and world event, and at each event that is about to be dropped. It names
/// the evidence in one that must be kept; a few are kept for each name.
pub type Screen = Box<dyn FnMut(&Entry) -> Option<String> + Send>;

enum Store {
    File(File),
    Memory(Vec<Entry>),
    /// Each event goes to the screen alone.
    Nowhere,
}

struct State {
    store: Store,
    folder: Folder,
    screen: Screen,
    stored: u64,
    failure: Option<io::Error>,
}

impl State {
    fn store(&mut self, entry: Entry) {
        self.stored = entry.seq;
        match &mut self.store {
            Store::Memory(entries) => entries.push(entry),
            Store::Nowhere => {}
            // Nothing may follow a torn line.
            Store::File(_) if self.failure.is_some() => {}
            Store::File(file) => self.failure = write_line(file, &entry).err(),
        }
    }
}

fn write_line(file: &mut File, value: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    file.write_all(&line)
}

/// A poisoned lock still guards whole entries, and evidence matters more than the panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone)]
pub struct Recorder {
    state: Arc<Mutex<State>>,
    started: Instant,
}

impl Recorder {
    /// Starts a recording in `folder`, which must exist.
    pub fn create(folder: &Path, header: &Header, screen: Screen) -> io::Result<Self> {
        let mut file = File::create_new(folder.join(RECORDING_FILE))?;
        write_line(&mut file, header)?;
        Ok(Self::new(Store::File(file), screen))
    }

    /// A recorder whose entries come back from [`Recorder::entries`].
    pub fn in_memory() -> Self {
        Self::new(Store::Memory(Vec::new()), Box::new(|_| None))
    }

    /// A recorder that keeps nothing, however long it runs, and shows each event to `observe`.
    pub fn observing(mut observe: impl FnMut(&Event) + Send + 'static) -> Self {
        let screen = move |entry: &Entry| {
            observe(&entry.event);
            None
        };
        Self::new(Store::Nowhere, Box::new(screen))
    }

    fn new(store: Store, screen: Screen) -> Self {
        let state = State { store, folder: Folder::default(), screen, stored: 0, failure: None };
        Self { state: Arc::new(Mutex::new(state)), started: Instant::now() }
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
            Store::File(_) | Store::Nowhere => Vec::new(),
        }
    }

    /// Writes the counts and the last line, and reports the first write that failed.
    pub fn finish(&self) -> io::Result<()> {
        let mut state = lock(&self.state);
        let mut closing = state.folder.totals();
        closing.push((None, Event::End(End { wall_seconds: self.started.elapsed().as_secs_f64() })));
        for (persona, event) in closing {
            let seq = state.stored + 1;
            state.store(Entry { seq, persona, phase: Phase::Shutdown, call: None, at: 0.0, event });
        }
        state.failure.take().map_or(Ok(()), Err)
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

    pub fn record(&self, event: Event) {
        self.record_in(&lock(&self.context), event);
    }

    fn record_in(&self, context: &Context, event: Event) {
        let state = &mut *lock(&self.recorder.state);
        let entry = Entry {
            seq: state.stored + 1,
            persona: self.persona,
            phase: context.phase,
            call: context.call,
            at: self.clock.elapsed().as_micros() as f64 / 1e6,
            event,
        };
        if matches!(state.store, Store::Nowhere) {
            return drop((state.screen)(&entry));
        }
        if matches!(entry.event, Event::Canary(_) | Event::World(_)) {
            (state.screen)(&entry);
        }
        if state.folder.admit(&entry, || (state.screen)(&entry)) {
            state.store(entry);
        }
    }
}
