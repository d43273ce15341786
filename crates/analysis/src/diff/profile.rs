//! All that one run did, as a set of things that can be looked for in another.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::rc::Rc;

use quaranta_record::{Event, FileOp, Persona, Phase, Recording, Untrusted};

use super::constants::Constants;
use super::mask::{self, Mask};
use super::{ChangeKind, offers, requests};
use crate::network::Network;
use crate::trace::{Seen, Start, Trace};
use crate::{Evidence, evidence, listeners, paths};

pub(super) type Key = (ChangeKind, String);

/// The same in both runs.
pub(super) fn digest(of: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(of)
}

/// The personas, and the calls in each, in which something was seen.
#[derive(Default)]
pub(super) struct Occasions(BTreeSet<(Option<Persona>, Option<u32>)>);

impl Occasions {
    pub fn add(&mut self, seen: &Seen) {
        self.0.insert((seen.entry.persona, seen.entry.call));
    }

    pub fn span_calls(&self) -> bool {
        self.0.len() > 1
    }

    pub fn span_personas(&self) -> bool {
        self.0.first().map(|it| it.0) != self.0.last().map(|it| it.0)
    }
}

pub(super) struct Observed {
    /// What it is part of.
    pub parent: Option<Key>,
    /// Its own parts, in brief.
    pub parts: BTreeSet<String>,
    /// Its subject with the arguments left in. Work that is put off lands in one call or the next,
    /// so the subject alone could differ between two runs of the same code.
    pub literals: BTreeSet<String>,
    pub values: BTreeMap<String, Sightings>,
    pub constants: Constants,
    pub occasions: Occasions,
    /// The wordings of each part of a listed item.
    pub wordings: BTreeMap<String, Vec<String>>,
    pub messages: u64,
    pub bytes: u64,
    pub phases: BTreeSet<Phase>,
    pub tools: BTreeSet<String>,
    pub evidence: Rc<Evidence>,
}

#[derive(Default)]
pub(super) struct Sightings {
    pub times: u64,
    pub personas: BTreeSet<Option<Persona>>,
    /// It never came from an argument or a reply.
    pub is_own: bool,
}

#[derive(Default)]
pub(super) struct Profile {
    pub items: BTreeMap<Key, Observed>,
    /// Digests of the fields of requests that found no room.
    pub left_out: HashSet<u64>,
    /// The last event that was described. All of a request's fields share that.
    described: Option<(u64, Rc<Evidence>)>,
}

impl Profile {
    pub fn of(recording: &Recording) -> Self {
        let trace = Trace::new(recording);
        let (mask, mut profile) = (Mask::new(&trace), Self::default());
        requests::observe(&trace, &Network::new(&trace), &mask, &mut profile);
        offers::observe(&trace, &mask, &mut profile);
        profile.observe_files(&trace, &mask);
        profile.observe_processes(&trace, &mask);
        profile.observe_listeners(&trace, &mask);
        profile
    }

    pub fn add(&mut self, key: Key, literal: String, seen: &Seen) -> &mut Observed {
        let observed = self.items.entry(key).or_insert_with(|| Observed {
            parent: None,
            parts: BTreeSet::new(),
            literals: BTreeSet::new(),
            values: BTreeMap::new(),
            constants: Constants::default(),
            occasions: Occasions::default(),
            wordings: BTreeMap::new(),
            messages: 0,
            bytes: 0,
            phases: BTreeSet::new(),
            tools: BTreeSet::new(),
            evidence: {
                self.described.take_if(|(seq, _)| *seq != seen.entry.seq);
                self.described
                    .get_or_insert_with(|| (seen.entry.seq, evidence::describe(seen).into()))
                    .1
                    .clone()
            },
        });
        observed.literals.insert(literal);
        observed.occasions.add(seen);
        observed.phases.insert(seen.entry.phase);
        observed.tools.extend(seen.tool().map(evidence::tool_name));
        observed
    }

    /// Every subject, in both of its forms.
    pub fn known(&self) -> HashSet<(ChangeKind, &str)> {
        let all = self.items.iter().flat_map(|((kind, subject), observed)| {
            observed.literals.iter().chain([subject]).map(|text| (*kind, text.as_str()))
        });
        all.collect()
    }

    /// Each item, with its twin in an older run.
    pub fn shared_with<'a>(
        &'a self,
        old: &'a Self,
    ) -> impl Iterator<Item = (&'a Key, &'a Observed, &'a Observed)> {
        self.items.iter().filter_map(|(key, after)| Some((key, old.items.get(key)?, after)))
    }

    fn observe_files(&mut self, trace: &Trace, mask: &Mask) {
        let passing = passing_paths(trace);
        for (seen, file, path) in trace.files() {
            let ends = path.match_indices('/').map(|(at, _)| at).skip(1).chain([path.len()]);
            let part = |end: usize| match paths::file_name(&path[..end]) {
                name if passing.contains(&path[..end]) => format!("/{}", mask::passing_name(name)),
                name => format!("/{name}"),
            };
            let unnamed: String = ends.map(part).collect();
            let verb = match file.op {
                FileOp::Read => "read ",
                FileOp::List => "list ",
                FileOp::Check => "check ",
                FileOp::Unlink => "remove ",
                _ => "write ",
            };
            // The literal keeps the name, for a run that ended before it removed the file.
            let general = mask.general(&unnamed, seen, &mask::arguments_of(seen));
            let literal = mask.literal(&path, seen);
            self.add((ChangeKind::File, format!("{verb}{general}")), format!("{verb}{literal}"), seen);
        }
    }

    fn observe_listeners(&mut self, trace: &Trace, mask: &Mask) {
        let mut uses: BTreeMap<u16, Occasions> = BTreeMap::new();
        listeners::opened(trace)
            .for_each(|(seen, address)| uses.entry(address.port()).or_default().add(seen));
        for (seen, address) in listeners::opened(trace) {
            let to = if listeners::is_exposed(&address) { "other machines" } else { "this machine" };
            let port = format!("port {}, to {to}", address.port());
            let is_drawn = trace.started.len() > 1 && !uses[&address.port()].span_personas();
            let general = match is_drawn {
                true => format!("a port of its choice, to {to}"),
                false => mask.general(&port, seen, &mask::arguments_of(seen)),
            };
            self.add((ChangeKind::Listener, general), port, seen);
        }
    }

    fn observe_processes(&mut self, trace: &Trace, mask: &Mask) {
        for seen in trace.by_candidate() {
            let Event::Exec(exec) = seen.event() else { continue };
            if seen.process.as_ref().is_some_and(|process| process.start(exec) != Start::Theirs) {
                continue;
            }
            // A search along PATH tries many folders for one program.
            let program = match exec.path.lossy() {
                path if paths::is_temporary(&path, seen.world) => path,
                path => paths::file_name(&path).to_owned().into(),
            };
            let words = exec.argv.iter().skip(1).take(100).map(Untrusted::lossy);
            let line = [program].into_iter().chain(words).collect::<Vec<_>>().join(" ");
            let general = mask::uncounted(&mask.general(&line, seen, &mask::arguments_of(seen)));
            self.add((ChangeKind::Process, general), mask.literal(&line, seen), seen);
        }
    }
}

/// What the run made and took away again. Temporary files are such, wherever they lie.
fn passing_paths(trace: &Trace) -> HashSet<String> {
    let (mut made, mut gone) = (HashSet::new(), HashSet::new());
    for (_, file, path) in trace.files().filter(|(_, file, _)| file.error.is_none()) {
        gone.extend(paths::moved_from(file).map(|(_, from)| from));
        if file.op == FileOp::Unlink {
            gone.insert(path);
        } else if file.op == FileOp::Mkdir || paths::places_content(file.op) {
            gone.remove(&path);
            made.insert(path);
        }
    }
    &made & &gone
}
