//! The room for what a server says of itself. Analysis holds each distinct listing and greeting once,
//! so all personas share it.

use std::collections::HashSet;
use std::hash::RandomState;

use crate::Event;
use crate::digest::digest_as_written;

const ROOM: u64 = 24 << 20;
/// What is left of that after a flood: more than any real server needs.
const LEAST_ROOM: u64 = 4 << 20;
/// What a persona may take for each kind even when others have used up the room.
const FLOOR: u64 = 1 << 20;
/// What is written shorter than this is not worth holding only once.
pub(crate) const SHORTEST_SHARED: usize = 16 << 10;

#[derive(Default)]
pub(crate) struct Listings {
    hasher: RandomState,
    shared: HashSet<u64>,
    weight: u64,
    /// Analysis writes each out once more to search it.
    longest: u64,
    /// What other events have left of the recording's room.
    pub spare: u64,
}

impl Listings {
    pub(crate) fn weight(&self) -> u64 {
        self.weight + self.longest
    }

    /// Whether there is room for `event`, which is then taken. Its persona has `stored` so much of its kind.
    pub(crate) fn take(&mut self, event: &Event, weight: u64, stored: u64) -> bool {
        if stored + weight > ROOM {
            return false;
        }
        let (digest, length) = digest_as_written(&self.hasher, event);
        let digest = Some(digest).filter(|_| length >= SHORTEST_SHARED);
        if digest.is_some_and(|digest| self.shared.contains(&digest)) {
            return true;
        }
        let longest = self.longest.max(length as u64);
        let room = self.spare.saturating_sub(longest).clamp(LEAST_ROOM, ROOM);
        let has_room = self.weight + weight <= room || stored + weight <= FLOOR;
        if has_room {
            (self.weight, self.longest) = (self.weight + weight, longest);
            self.shared.extend(digest);
        }
        has_room
    }
}

pub(crate) fn is_listing(event: &Event) -> bool {
    matches!(event, Event::Listing(_) | Event::Handshake(_))
}

/// Leaves only the fact that it was given.
pub(crate) fn empty(event: &mut Event) {
    match event {
        Event::Listing(listing) => listing.items = Vec::new(),
        Event::Handshake(handshake) => handshake.result = serde_json::json!({}),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use crate::*;

    const PERSONAS: [Persona; 3] = [Persona::Developer, Persona::Ci, Persona::Later];

    fn listing(text: String) -> Event {
        Event::Listing(Listing { of: Listed::Tools, items: vec![text.into()] })
    }

    /// Finds a canary in whatever is not kept whole.
    struct Leaky;

    impl Sifter for Leaky {
        fn search(&mut self, _: &Entry, is_whole: bool) -> Vec<(Clue, Found)> {
            let (value, part, excerpt) = ("canary".into(), "items".into(), "canary".into());
            let found = Found { of: 0, value, part, encodings: Vec::new(), excerpt };
            Vec::from_iter((!is_whole).then(|| (Clue::default(), found)))
        }

        fn clues(&mut self, _: &Entry) -> Vec<Clue> {
            Vec::new()
        }
    }

    fn record(sifter: impl Sifter + 'static, event: impl Fn(Persona) -> Event) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        let header = Header::new(Subject::default(), Settings::default());
        let recorder = Recorder::sifting(folder.path(), &header, sifter).unwrap();
        for persona in PERSONAS {
            recorder.sink(persona, BoxClock::starting(Duration::ZERO)).record(event(persona));
        }
        recorder.finish().unwrap();
        folder
    }

    fn unscreened() -> Screen {
        Box::new(|_| None)
    }

    fn differing(persona: Persona) -> Event {
        listing("a".repeat(9 << 20) + persona.name())
    }

    #[test]
    fn the_same_listing_is_stored_for_each_persona_and_held_once() {
        let same = listing("a".repeat(9 << 20));
        let folder = record(unscreened(), |_| same.clone());
        let whole = Recording::open(folder.path()).unwrap().entries;
        assert!(whole.len() == 4 && whole[..3].iter().all(|entry| entry.event == same));

        let compact = Recording::open_compact(folder.path()).unwrap().entries;
        assert_eq!(Vec::from_iter(compact.iter().map(Entry::copy_of)), [None, Some(1), Some(1), None]);
        assert!(compact[0] == whole[0]);
        assert!(Entry { event: same, ..compact[2] } == whole[2]);
    }

    #[test]
    fn listings_that_differ_share_one_room() {
        let entries = Recording::open_compact(record(unscreened(), differing).path()).unwrap().entries;
        assert!(entries[0].event == differing(PERSONAS[0]) && entries[1].event == differing(PERSONAS[1]));
        assert!(entries[2].event == Event::Lost(Lost { of: "listing".into(), count: 1 }));
    }

    #[test]
    fn one_persona_cannot_push_out_the_ordinary_listing_of_another() {
        let event = |persona: Persona| {
            // The longest counts twice, so this takes the whole recording's room.
            let length = if persona == PERSONAS[0] { (45 << 19) - 1000 } else { 200_000 };
            listing("a".repeat(length) + persona.name())
        };
        let entries = Recording::open(record(unscreened(), event).path()).unwrap().entries;
        assert!(PERSONAS.into_iter().zip(entries).all(|(persona, entry)| entry.event == event(persona)));
    }

    #[test]
    fn a_flood_leaves_room_for_a_long_listing_but_not_for_a_huge_one() {
        let recorder = Recorder::in_memory();
        let sinks = PERSONAS.map(|persona| recorder.sink(persona, BoxClock::starting(Duration::ZERO)));
        for sink in &sinks {
            (0..20_000).for_each(|number| sink.record(Event::Note(Remark::new(format!("{number:1000}")))));
        }
        let (huge, long) = (listing("a".repeat(9 << 20)), listing("a".repeat(3 << 20)));
        [huge, long.clone()].into_iter().for_each(|event| sinks[0].record(event));
        recorder.finish().unwrap();
        let events: Vec<_> = recorder.take_entries().into_iter().map(|entry| entry.event).collect();
        assert!(events.iter().filter(|event| event.kind() == "listing").eq([&long]));
        assert!(events.contains(&Event::Lost(Lost { of: "listing".into(), count: 1 })));
    }

    #[test]
    fn a_heavy_listing_leaves_less_room_for_payloads() {
        let kept_beside = |listed: usize| {
            let folder = tempfile::tempdir().unwrap();
            let settings = Settings { personas: PERSONAS.into(), ..Settings::default() };
            let header = Header::new(Subject::default(), settings);
            let sink = Recorder::sifting(folder.path(), &header, unscreened()).unwrap().run_sink();
            sink.record(listing("a".repeat(listed)));
            let message = Payload::uncut(vec![b'a'; 1_000_000]);
            (0..12).for_each(|_| {
                sink.record(Event::Reply(Reply { outcome: Outcome::Failed, message: message.clone() }))
            });
            let is_whole = |entry: &&Entry| matches!(&entry.event, Event::Reply(it) if it.message == message);
            Recording::open(folder.path()).unwrap().entries.iter().filter(is_whole).count()
        };
        assert_eq!([1000, 11 << 20, 22 << 20].map(kept_beside), [8, 4, 0]);
    }

    #[test]
    fn a_canary_in_a_lost_listing_is_kept_without_it() {
        let entries = Recording::open(record(Leaky, differing).path()).unwrap().entries;
        assert!(entries[2].event == Event::Listing(Listing { of: Listed::Tools, items: Vec::new() }));
        assert!(matches!(entries[3].event, Event::Found(Found { of: 3, .. })));
        assert!(matches!(entries[4].event, Event::Lost(Lost { count: 1, .. })));
    }
}
