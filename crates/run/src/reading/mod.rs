//! Reads the candidate's code beside its boxes, and runs it once more with the switches found on.

mod child;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant};

use quaranta_read::Reading;
use quaranta_record::{
    CodeHost, Entry, Event, Mode, Payload, Persona, Recorder, Recording, Remark, Switch, SwitchedOn,
};

pub(crate) use child::serve_if_reader;

use crate::trace::Run;
use crate::{Options, Variable, Watcher, furnish};

/// Only hostile input gets near this: the limits on size come first.
const LONGEST: Duration = Duration::from_secs(60);
const SHORTEST_RUN: Duration = Duration::from_secs(5);
const MOST_SWITCHES: usize = 8;
/// What is kept of the run with switches on: of each payload, and of the traffic with each peer.
const PAYLOAD: usize = 32 << 10;
const FOR_EACH_PEER: usize = 24;
const MOST_ENTRIES: usize = 4_000;
const MOST_BYTES: usize = 8 << 20;

/// Nothing, with `--no-read`.
pub(crate) fn read(run: &Run) -> Option<Reading> {
    let candidate = &run.prepared.candidate;
    let deadline = Instant::now() + LONGEST.min(run.options.limits.time / 2);
    let is_interrupted = || run.watcher.is_interrupted();
    let read = || child::read(&candidate.tree, &candidate.subject.package_name(), deadline, &is_interrupted);
    run.options.read.then(read)
}

/// Once the personas are done: records the facts, and tries the switches before unreached hosts.
pub(crate) fn follow_up(reading: Option<Reading>, run: &Run, folder: &Path) {
    let sink = run.recorder.run_sink();
    let gap = |text: &str| sink.record(Event::Gap(Remark::new(text)));
    let Some(mut reading) = reading else {
        return gap("Its code was not read, so nothing is known of what did not run (--no-read)");
    };
    let persona = run.options.personas.first().copied().unwrap_or(Persona::Developer);
    let mut switches = Vec::new();
    let may_be_stateless = reading.knows_stateless && run.options.mode == Mode::Mcp && !run.options.stateless;
    if may_be_stateless || reading.hosts.iter().any(|host| !host.switches.is_empty()) {
        let so_far = Recording::open_compact(folder).map(|recording| recording.entries).unwrap_or_default();
        if may_be_stateless && has_only_sessions(&so_far) {
            gap(
                "Its code may speak MCP's stateless revision too, which was not tried; trace again with --stateless",
            );
        }
        drop_given(&mut reading.hosts, run, persona, &so_far);
        switches = worth_trying(&reading.hosts, run.options, &so_far);
    }
    reading.gaps.iter().for_each(|text| gap(text));
    reading.hosts.into_iter().for_each(|host| sink.record(Event::CodeHost(host)));
    reading.gates.into_iter().for_each(|gate| sink.record(Event::CodeGate(gate)));
    if switches.is_empty() || run.watcher.is_interrupted() || sink.is_broken() {
        return;
    }

    let names = switches.iter().map(Switch::to_string).collect::<Vec<_>>().join(" ");
    let time_left = run.options.time_allowed().saturating_sub(run.started.elapsed());
    if run.options.live.is_some() {
        return gap(&format!("It was not run with {names}, since a real account is at stake"));
    } else if time_left < SHORTEST_RUN {
        return gap(&format!("No time was left to run it with {names}"));
    }
    let entries = run_with(&switches, run, persona, time_left);
    let failed = |entry: &Entry| {
        matches!(entry.event, Event::Incomplete(_) | Event::Unavailable(_) | Event::Limit(_) | Event::Lost(_))
    };
    if entries.iter().any(failed) {
        gap(&format!("The extra run with {names} did not complete"));
    }
    sink.record(Event::SwitchedOn(SwitchedOn { switches, entries: abridged(entries) }));
}

fn has_only_sessions(entries: &[Entry]) -> bool {
    let mut are_stateless = entries.iter().filter_map(|entry| match &entry.event {
        Event::Handshake(handshake) => Some(handshake.is_stateless()),
        _ => None,
    });
    are_stateless.next() == Some(false) && !are_stateless.any(|is_stateless| is_stateless)
}

/// A variable that the box has anyway, such as the server's key, is no switch. Nor is `CI`, which a
/// persona tries.
fn drop_given(hosts: &mut [CodeHost], run: &Run, persona: Persona, so_far: &[Entry]) {
    let furnished =
        furnish::world(persona, run.prepared, run.options).map(|world| world.env).unwrap_or_default();
    let is_planted =
        |name: &str| so_far.iter().any(|it| matches!(&it.event, Event::Canary(it) if it.canary.name == name));
    let is_given = |name: &str| name == "CI" || furnished.contains_key(name) || is_planted(name);
    for host in hosts {
        host.switches
            .retain(|switch| !matches!(switch, Switch::Variable { name, .. } if is_given(&name.lossy())));
    }
}

/// Those before a host that was neither declared nor reached, each variable with one value.
fn worth_trying(hosts: &[CodeHost], options: &Options, so_far: &[Entry]) -> Vec<Switch> {
    let reached = so_far.iter().filter_map(|entry| match &entry.event {
        Event::Lookup(lookup) => Some(lookup.name.lossy().to_lowercase()),
        Event::Connection(connection) => Some(connection.peer.address.ip().to_string()),
        _ => None,
    });
    let known: BTreeSet<_> = reached.chain(options.api.iter().flatten().cloned()).collect();
    let covers = |pattern: &str, host: &str| {
        pattern.strip_prefix('*').map_or(pattern == host, |end| host.ends_with(end))
    };
    let is_known = |host: &str| known.iter().any(|other| covers(other, host) || covers(host, other));
    let mut chosen = BTreeMap::new();
    for switch in hosts.iter().filter(|host| !is_known(&host.host.lossy())).flat_map(|host| &host.switches) {
        let name = match switch {
            Switch::Variable { name, .. } => name,
            Switch::Flag { flag } if options.mode == Mode::Mcp => flag,
            _ => continue,
        };
        if chosen.len() < MOST_SWITCHES {
            chosen.entry(name).or_insert(switch);
        }
    }
    chosen.into_values().cloned().collect()
}

/// The box has a recorder of its own, so that none of its events can pass for a persona's.
fn run_with(switches: &[Switch], run: &Run, persona: Persona, time_left: Duration) -> Vec<Entry> {
    let mut options = run.options.clone();
    (options.limits.time, options.real_time) = (time_left, false);
    for switch in switches {
        match switch {
            Switch::Variable { name, value } => {
                options.env.push(Variable { name: name.lossy().into(), value: Some(value.lossy().into()) });
            }
            Switch::Flag { flag } => options.switch_flags.push(flag.lossy().into()),
            Switch::Constant { .. } => {}
        }
    }
    let recorder = Recorder::in_memory();
    Run {
        options: &options,
        recorder: &recorder,
        watcher: &Aside(run.watcher),
        started: Instant::now(),
        ..*run
    }
    .persona(persona);
    _ = recorder.finish();
    recorder.take_entries()
}

struct Aside<'a>(&'a dyn Watcher);

impl Watcher for Aside<'_> {
    fn progress(&self, _: Option<Persona>, text: &str) {
        self.0.progress(None, &format!("with its switches on: {text}"));
    }

    fn is_interrupted(&self) -> bool {
        self.0.is_interrupted()
    }
}

/// Whom it reached and with what, and enough around that to say when.
fn abridged(mut entries: Vec<Entry>) -> Vec<Entry> {
    let mut counts = BTreeMap::new();
    let mut bytes = 0;
    let cut = |payload: &mut Payload| {
        payload.kept = Payload::capped(payload.kept.as_bytes(), PAYLOAD).kept;
        payload.kept.as_bytes().len()
    };
    entries.retain_mut(|entry| {
        let (peer, size) = match &mut entry.event {
            Event::World(_) | Event::Canary(_) | Event::RequestedHost(_) | Event::Phase(_) => return true,
            Event::Incomplete(_) | Event::Unavailable(_) | Event::Limit(_) => return true,
            Event::Call(call) => {
                call.arguments.take();
                (None, 0)
            }
            Event::Launch(_) | Event::Fork(_) | Event::Lookup(_) => (None, 0),
            Event::Exec(exec) => (None, exec.argv.iter().map(|word| word.as_bytes().len()).sum()),
            Event::Socket(call) => (Some(format!("{:?}", call.address)), 0),
            Event::Connection(connection) => (Some(connection.peer.address.to_string()), 0),
            Event::Data(data) => (Some(data.peer.address.to_string()), cut(&mut data.data)),
            Event::Http(http) => {
                http.reply = Payload::default();
                let head = (http.bytes_sent() - http.body.size) as usize;
                (Some(http.peer.address.to_string()), head + cut(&mut http.body))
            }
            _ => return false,
        };
        let mut fits = |peer: Option<String>, most: usize| {
            let count = counts.entry((entry.event.kind(), peer)).or_insert(0);
            *count += 1;
            *count <= most
        };
        let is_kept = peer.is_none_or(|peer| fits(Some(peer), FOR_EACH_PEER))
            && fits(None, MOST_ENTRIES)
            && (size == 0 || bytes + size <= MOST_BYTES);
        bytes += if is_kept { size } else { 0 };
        is_kept
    });
    entries
}
