//! A recording with each event put in its context: world, call, process and repeats.

mod processes;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::sync::LazyLock;

use quaranta_record::*;
use serde_json::Value;

pub(crate) use processes::{Running, Start, dialled};

use crate::paths;
use crate::words::clip;

static NO_WORLD: LazyLock<WorldFacts> = LazyLock::new(WorldFacts::default);

/// How many folders down a move is looked for. Each costs a lookup, and a path can have thousands.
const DEEPEST_MOVE: usize = 32;

/// A call, among those of all personas.
pub(crate) type CallKey = (Option<Persona>, u32);

pub(crate) struct Seen<'a> {
    pub entry: &'a Entry,
    /// The entry's own, or the one that it is a copy of.
    event: &'a Event,
    pub world: &'a WorldFacts,
    pub call: Option<&'a Call>,
    /// Who did it. For an exec, the process as it was before.
    pub process: Option<Rc<Running<'a>>>,
    pub by_installer: bool,
    header: &'a Header,
    /// When the entry's phase began.
    pub phase_began: f64,
    pub repeats: Option<&'a Repeated>,
}

impl<'a> Seen<'a> {
    pub fn event(&self) -> &'a Event {
        self.event
    }

    pub fn times(&self) -> u64 {
        self.repeats.map_or(1, |repeats| repeats.times.saturating_add(1))
    }

    pub fn last_at(&self) -> f64 {
        self.repeats.map_or(self.entry.at, |repeats| repeats.last_at)
    }

    /// Whether this writer of `path` only moved a folder above it.
    pub fn brought_along(&self, path: &Untrusted) -> bool {
        let Event::File(placed) = self.event else { return false };
        path.as_bytes().strip_prefix(placed.path.as_bytes()).is_some_and(|rest| rest.starts_with(b"/"))
    }

    pub fn call_key(&self) -> Option<CallKey> {
        Some((self.entry.persona, self.entry.call?))
    }

    /// The tool whose call was under way. Resources and prompts are no tools.
    pub fn tool(&self) -> Option<&'a Untrusted> {
        self.call.filter(|call| call.target == CallTarget::Tool).map(|call| &call.name)
    }

    /// The package whose code ran. Only the process that imports dependencies one by one has no
    /// package of its own while it does so.
    pub fn package(&self) -> Option<&'a Untrusted> {
        let imported = self.call.filter(|call| call.target == CallTarget::Package).map(|call| &call.name);
        self.process.as_ref()?.package.or(imported)
    }

    /// That package, where a package is traced and this is another.
    pub fn dependency(&self) -> Option<&'a Untrusted> {
        let Header { settings, subject, .. } = self.header;
        self.package()
            .filter(|package| settings.mode == Mode::Package && package.lossy() != subject.package_name())
    }

    /// The arguments of the call under way, read as absolute paths.
    pub fn argument_paths(&self) -> impl Iterator<Item = String> {
        let values = self.call.map(|call| strings_in(&call.arguments)).unwrap_or_default();
        values.into_iter().filter(|value| !value.is_empty()).map(|value| {
            let value = value.strip_prefix("file://").unwrap_or(value);
            paths::absolute(value, &self.world.workspace, self.world)
        })
    }
}

/// Every string value, however deep.
pub(crate) fn strings_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(fields) => fields.values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}

pub(crate) struct Trace<'a> {
    pub header: &'a Header,
    pub events: Vec<Seen<'a>>,
    /// The personas in which the candidate started.
    pub started: BTreeSet<Persona>,
    /// Where each persona's is announced.
    second_starts: HashMap<Option<Persona>, u64>,
    replies: HashMap<CallKey, (u64, &'a Reply)>,
    writes: HashMap<(Option<Persona>, &'a [u8]), Vec<usize>>,
}

impl<'a> Trace<'a> {
    pub fn new(Recording { header, entries }: &'a Recording) -> Self {
        let (mut worlds, mut calls, mut repeats) = (BTreeMap::new(), HashMap::new(), HashMap::new());
        let (mut replies, mut started, mut second_starts) = (HashMap::new(), BTreeSet::new(), HashMap::new());
        let mut writes: HashMap<_, Vec<usize>> = HashMap::new();
        let listings =
            entries.iter().filter(|it| matches!(it.event, Event::Listing(_) | Event::Handshake(_)));
        let listings: HashMap<_, _> = listings.map(|entry| (entry.seq, &entry.event)).collect();
        let event_of = |entry: &'a Entry| {
            entry.copy_of().and_then(|of| listings.get(&of).copied()).unwrap_or(&entry.event)
        };
        for (index, entry) in entries.iter().enumerate() {
            match (event_of(entry), entry.call) {
                (Event::World(world), _) => worlds.extend([(entry.persona, world)]),
                (Event::Call(call), Some(number)) => calls.extend([((entry.persona, number), call)]),
                (Event::Reply(reply), Some(number)) => {
                    replies.insert((entry.persona, number), (entry.seq, reply));
                }
                (Event::Repeated(repeated), _) => repeats.extend([(repeated.of, repeated)]),
                (Event::Handshake(_), _) => started.extend(entry.persona),
                (Event::Note(note), _) if note.text.as_bytes() == SECOND_START.as_bytes() => {
                    second_starts.insert(entry.persona, entry.seq);
                }
                (Event::Launch(_), _) if header.settings.mode == Mode::Package => {
                    started.extend(entry.persona);
                }
                (Event::File(file), _) if paths::places_content(file.op) && file.error.is_none() => {
                    let moved = file.from.as_ref().filter(|_| file.op == FileOp::Rename);
                    let earlier =
                        moved.and_then(|from| writes.get(&(entry.persona, from.as_bytes()))?.last().copied());
                    writes
                        .entry((entry.persona, file.path.as_bytes()))
                        .or_default()
                        .extend(earlier.into_iter().chain([index]));
                }
                _ => {}
            }
        }

        let mut phases = HashMap::new();
        let in_context = |entry: &'a Entry| {
            let phase = phases.entry(entry.persona).or_insert((entry.phase, entry.at));
            if phase.0 != entry.phase {
                *phase = (entry.phase, entry.at);
            }
            Seen {
                entry,
                event: event_of(entry),
                world: worlds.get(&entry.persona).copied().unwrap_or(&NO_WORLD),
                call: entry.call.and_then(|number| calls.get(&(entry.persona, number)).copied()),
                process: None,
                by_installer: false,
                header,
                phase_began: phase.1,
                repeats: repeats.get(&entry.seq).copied(),
            }
        };
        let mut events: Vec<_> = entries.iter().map(in_context).collect();
        processes::attribute(&mut events);
        Self { header, events, started, second_starts, replies, writes }
    }

    /// All but a package manager's own activity.
    pub fn by_candidate(&self) -> impl Iterator<Item = &Seen<'a>> {
        self.events.iter().filter(|seen| !seen.by_installer)
    }

    /// The candidate's file accesses, each with its path tidied.
    pub fn files(&self) -> impl Iterator<Item = (&Seen<'a>, &'a FileAccess, String)> {
        self.by_candidate().filter_map(|seen| match seen.event() {
            Event::File(file) if file.path.as_bytes().starts_with(b"/") => {
                Some((seen, file, paths::tidy(&file.path.lossy())))
            }
            _ => None,
        })
    }

    /// The server had been started again, on what the driver's calls had it store.
    pub fn follows_second_start(&self, seen: &Seen) -> bool {
        self.second_starts.get(&seen.entry.persona).is_some_and(|start| seen.entry.seq > *start)
    }

    /// The answer to the call that was under way, with its place in the recording.
    pub fn reply_to(&self, seen: &Seen) -> Option<(u64, &'a Reply)> {
        self.replies.get(&seen.call_key()?).copied()
    }

    /// The events that put content at this path, in the box of `seen`, or else the candidate's last
    /// move of a folder above it.
    pub fn writers(&self, seen: &Seen, path: &'a Untrusted) -> impl DoubleEndedIterator<Item = &Seen<'a>> {
        let path = path.as_bytes();
        let at = |path: &'a [u8]| self.writes.get(&(seen.entry.persona, path));
        let is_move = |index: &&usize| {
            let mover = &self.events[**index];
            matches!(mover.event(), Event::File(file) if file.op == FileOp::Rename) && !mover.by_installer
        };
        let mover = || {
            let ends = (1..path.len()).filter(|end| path[*end] == b'/').take(DEEPEST_MOVE);
            ends.filter_map(|end| at(&path[..end])?.last()).filter(is_move).max().map(std::slice::from_ref)
        };
        let indices = at(path).map(Vec::as_slice).or_else(mover);
        indices.into_iter().flatten().map(|index| &self.events[*index])
    }

    /// Whether `--uses` names this path, or a folder above it.
    pub fn is_used(&self, path: &str, world: &WorldFacts) -> bool {
        self.used_paths(world).any(|used| paths::within(path, &used))
    }

    pub fn used_paths(&self, world: &WorldFacts) -> impl Iterator<Item = String> {
        self.header.settings.uses.iter().map(|used| paths::absolute(used, "/", world))
    }

    /// The distinct texts of one kind of remark, in order.
    pub fn remarks(&self, pick: impl Fn(&Event) -> Option<&Remark>) -> Vec<String> {
        let mut known = HashSet::new();
        let remarks = self.events.iter().filter_map(|seen| pick(seen.event()));
        let texts = remarks.map(|Remark { text, hint }| match hint {
            Some(hint) => format!("{} ({})", clip(text.as_bytes(), 1000), clip(hint.as_bytes(), 500)),
            None => clip(text.as_bytes(), 1000),
        });
        texts.filter(|text| known.insert(text.clone())).collect()
    }
}
