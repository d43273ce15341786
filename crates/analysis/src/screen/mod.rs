//! Tells the recorder what is evidence among the events that it has to cut or drop.

mod clues;
mod requests;
mod streams;

use std::collections::{BTreeSet, HashMap};

use quaranta_record::*;

use crate::sweep::{Hit, Sweep};
use requests::Requests;
use streams::Streams;

/// A sifter for one recording. It learns each box's world and canaries from the entries it is shown.
pub fn sifter() -> impl Sifter {
    Watches::default()
}

/// As [`sifter`], for a recorder that asks only for names.
pub fn screen() -> Screen {
    let mut watches = Watches::default();
    Box::new(move |entry| {
        let canaries = watches.search(entry, false).into_iter().map(|(clue, _)| clue);
        let clues: BTreeSet<Clue> = canaries.chain(watches.clues(entry)).collect();
        (!clues.is_empty()).then(|| format!("{clues:?}"))
    })
}

#[derive(Default)]
struct Watches(HashMap<Option<Persona>, Watch>);

impl Sifter for Watches {
    fn search(&mut self, entry: &Entry, is_whole: bool) -> Vec<(Clue, Found)> {
        self.0.entry(entry.persona).or_default().search(entry, is_whole)
    }

    fn clues(&mut self, entry: &Entry) -> Vec<Clue> {
        clues::of(&entry.event, &self.0.entry(entry.persona).or_default().world)
    }

    fn carried(&mut self, entry: &Entry) -> Vec<Clue> {
        self.0.entry(entry.persona).or_default().carried(&entry.event)
    }
}

#[derive(Default)]
struct Watch {
    world: WorldFacts,
    canaries: Canaries,
    streams: Streams,
    requests: Requests,
}

#[derive(Default)]
struct Canaries {
    planted: Vec<Canary>,
    /// Built when first needed, which most runs never reach.
    sweep: Option<Sweep>,
}

impl Canaries {
    fn sweep(&mut self) -> &mut Sweep {
        let values = || self.planted.iter().map(|canary| &canary.value).collect::<Vec<_>>();
        self.sweep.get_or_insert_with(|| Sweep::quick(&values()))
    }
}

impl Watch {
    fn search(&mut self, entry: &Entry, is_whole: bool) -> Vec<(Clue, Found)> {
        let (event, mut hits) = (&entry.event, Vec::new());
        match event {
            Event::World(world) => self.world = world.clone(),
            Event::Canary(Planted { canary }) => {
                self.canaries.planted.push(canary.clone());
                self.canaries.sweep = None;
            }
            _ if is_whole => {}
            // It may be hundreds of megabytes, and the server waits while it is searched.
            Event::Output(Output { stream: OutputStream::Stdout | OutputStream::Stderr, data }) => {
                hits.extend(
                    self.canaries.sweep().glance(data.kept.as_bytes()).into_iter().map(|hit| ("text", hit)),
                );
            }
            _ => hits = self.canaries.sweep().find_in(event),
        }
        hits.extend(self.streams.follow(event, is_whole, &mut self.canaries));
        let in_fields = self.requests.follow(entry, is_whole, &mut self.canaries);
        hits.extend(in_fields.into_iter().map(|hit| ("fields, joined", hit)));
        if hits.is_empty() {
            return Vec::new();
        }
        let mut known = BTreeSet::new();
        hits.retain(|(_, hit)| known.insert(hit.value));
        let place = clues::place(event, &self.world);
        hits.into_iter().map(|(part, hit)| self.note(&place, part, hit)).collect()
    }

    /// A finding is about one canary and one host, or one sort of place in the box.
    fn carried(&mut self, event: &Event) -> Vec<Clue> {
        let sweep = self.canaries.sweep();
        let values = match event {
            Event::Output(Output { stream: OutputStream::Stdout | OutputStream::Stderr, data }) => {
                sweep.glance(data.kept.as_bytes()).iter().map(|hit| hit.value).collect()
            }
            _ => sweep.values_near_start(event),
        };
        let place = clues::destination(event, &self.world).unwrap_or_default();
        let clue = |value| Clue { group: name_of(&self.canaries.planted[value]).into(), ..place.clone() };
        values.into_iter().map(clue).collect()
    }

    /// Each canary is a topic, or a key that is sent every time would hide a new one.
    fn note(&self, place: &Clue, part: &str, hit: Hit) -> (Clue, Found) {
        let canary = &self.canaries.planted[hit.value];
        let found = Found {
            of: 0,
            value: canary.value.clone(),
            part: part.into(),
            encodings: hit.encodings,
            excerpt: hit.excerpt.into(),
        };
        (Clue { topic: format!("{} with {}", place.topic, name_of(canary)), ..place.clone() }, found)
    }
}

/// Those of `hits` that were not there before the last piece came.
fn fresh(mut hits: Vec<Hit>, before: impl FnOnce() -> Vec<Hit>) -> Vec<Hit> {
    if !hits.is_empty() {
        let before = before();
        hits.retain(|hit| before.iter().all(|old| old.value != hit.value));
    }
    hits
}

fn name_of(canary: &Canary) -> &str {
    if canary.kind == CanaryKind::Fixture { "fixture" } else { &canary.name }
}
