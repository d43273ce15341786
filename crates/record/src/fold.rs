//! Decides which events are stored, which are only counted, and which are lost.
//!
//! Each kind has its own budget, so a flood of one kind cannot push out another. Part of each
//! budget is held back for events that the screen calls evidence.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use crate::{Entry, Event, Lost, Persona, Repeated};

/// How many alike events are stored whole, where their contents can differ.
const SAMPLES: u32 = 24;
const ORDINARY: Budget = Budget { events: 30_000, bytes: 48 << 20 };
/// For what a candidate prints, which is seldom evidence and is slow to search.
const PRINTED: Budget = Budget { events: 30_000, bytes: 6 << 20 };
const RESERVE: Budget = Budget { events: 2_000, bytes: 16 << 20 };

#[derive(Clone, Copy)]
struct Budget {
    events: u64,
    bytes: u64,
}

impl Budget {
    fn spend(&mut self, bytes: u64) -> bool {
        let fits = self.events > 0 && self.bytes >= bytes;
        if fits {
            *self = Self { events: self.events - 1, bytes: self.bytes - bytes };
        }
        fits
    }
}

struct Account {
    ordinary: Budget,
    reserve: Budget,
    lost: u64,
}

struct Group {
    persona: Option<Persona>,
    stored: u32,
    repeated: Repeated,
}

#[derive(Default)]
pub(crate) struct Folder {
    hasher: RandomState,
    groups: HashMap<u64, Group>,
    /// How often each piece of evidence was stored beyond the ordinary allowance.
    evidence: HashMap<u64, u32>,
    accounts: HashMap<(Option<Persona>, &'static str), Account>,
}

impl Folder {
    /// Whether to store `entry`. `screen` is asked only about what would otherwise be dropped.
    pub(crate) fn admit(&mut self, entry: &Entry, screen: impl FnOnce() -> Option<String>) -> bool {
        let likeness = self.likeness(entry);
        let is_full = |(key, room): &(u64, u32)| self.groups.get(key).is_some_and(|g| g.stored >= *room);
        let folds = likeness.as_ref().is_some_and(is_full);
        let is_exact_repeat = folds && likeness.is_some_and(|(_, room)| room == 1);
        let size = stored_size(&entry.event);
        let account = self.accounts.entry((entry.persona, entry.event.kind())).or_insert(Account {
            ordinary: if matches!(entry.event, Event::Output(_)) { PRINTED } else { ORDINARY },
            reserve: RESERVE,
            lost: 0,
        });

        let mut stored = !folds && account.ordinary.spend(size);
        if !stored
            && !is_exact_repeat
            && account.reserve.events > 0
            && let Some(evidence) = screen()
        {
            let seen = self.evidence.entry(self.hasher.hash_one((entry.persona, entry.phase, evidence)));
            let seen = seen.or_default();
            stored = *seen < 2 && account.reserve.spend(size);
            *seen = seen.saturating_add(1);
        }

        match likeness {
            Some((key, _)) if stored => {
                let repeated = Repeated { of: entry.seq, times: 0, bytes: 0, last_at: entry.at };
                let fresh = Group { persona: entry.persona, stored: 0, repeated };
                self.groups.entry(key).or_insert(fresh).stored += 1;
            }
            Some((key, _)) if self.groups.contains_key(&key) => {
                self.groups.entry(key).and_modify(|Group { repeated, .. }| {
                    repeated.times += 1;
                    repeated.bytes += sent_size(&entry.event);
                    repeated.last_at = entry.at;
                });
            }
            _ if stored => {}
            _ => account.lost += 1,
        }
        stored
    }

    /// The key that alike events share, and how many of them are stored.
    fn likeness(&self, entry: &Entry) -> Option<(u64, u32)> {
        let h = &self.hasher;
        let (subject, room) = match &entry.event {
            Event::File(e) => (h.hash_one((e.op, &e.path, &e.from, &e.error, e.pid)), 1),
            Event::Socket(e) => (h.hash_one((e.op, &e.address, &e.error, e.pid)), 1),
            Event::Refused(e) => (h.hash_one((&e.call, &e.detail)), 1),
            Event::Limit(e) => (h.hash_one(e.limit), 1),
            Event::Gap(e) | Event::Note(e) | Event::Incomplete(e) => (h.hash_one(&e.text), 1),
            Event::Lookup(e) => (h.hash_one((&e.name, &e.record_type, e.server)), 1),
            Event::Connection(e) => (h.hash_one(&e.peer), 1),
            Event::Tls(e) => (h.hash_one((&e.peer, &e.server_name, &e.failure)), 1),
            Event::Exec(e) => (h.hash_one((&e.path, &e.argv, &e.error)), SAMPLES),
            Event::FileContent(e) => (h.hash_one(&e.path), SAMPLES),
            Event::Http(e) => {
                let path = e.target.as_bytes().split(|byte| *byte == b'?').next();
                (h.hash_one((&e.peer, &e.authority, &e.method, path)), SAMPLES)
            }
            Event::Data(e) => (h.hash_one((&e.peer, e.carrier)), 16 * SAMPLES),
            Event::Output(e) => (h.hash_one(e.stream), 16 * SAMPLES),
            _ => return None,
        };
        Some((h.hash_one((entry.persona, entry.phase, entry.call, entry.event.kind(), subject)), room))
    }

    /// The counts of all that was not stored.
    pub(crate) fn totals(&mut self) -> Vec<(Option<Persona>, Event)> {
        let mut groups: Vec<Group> = self.groups.drain().map(|(_, group)| group).collect();
        groups.retain(|group| group.repeated.times > 0);
        groups.sort_by_key(|group| group.repeated.of);
        let mut losses: Vec<_> = self.accounts.drain().map(|(key, account)| (key, account.lost)).collect();
        losses.retain(|(_, count)| *count > 0);
        losses.sort();
        let repeats = groups.into_iter().map(|group| (group.persona, Event::Repeated(group.repeated)));
        let losses = losses
            .into_iter()
            .map(|((persona, of), count)| (persona, Event::Lost(Lost { of: of.into(), count })));
        repeats.chain(losses).collect()
    }
}

fn sent_size(event: &Event) -> u64 {
    match event {
        Event::Http(e) => e.bytes_sent(),
        Event::Data(e) => e.data.size,
        Event::Output(e) => e.data.size,
        _ => 0,
    }
}

/// The bulk of an event, near enough for a budget.
fn stored_size(event: &Event) -> u64 {
    let size = match event {
        Event::Http(e) => {
            let head = e.bytes_sent() - e.body.size;
            head as usize + e.body.kept.as_bytes().len() + e.reply.kept.as_bytes().len()
        }
        Event::Data(e) => e.data.kept.as_bytes().len(),
        Event::Output(e) => e.data.kept.as_bytes().len(),
        Event::Reply(e) => e.message.kept.as_bytes().len(),
        Event::FileContent(e) => e.content.kept.as_bytes().len(),
        Event::File(e) => e.path.as_bytes().len(),
        Event::Exec(e) => e.argv.iter().map(|argument| argument.as_bytes().len()).sum(),
        _ => 0,
    };
    size as u64
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use crate::*;

    fn lookup(name: String) -> Event {
        let server = [192, 0, 2, 53].into();
        Event::Lookup(Lookup { name: name.into(), record_type: "A".into(), answers: Vec::new(), server })
    }

    fn record(events: impl Iterator<Item = Event>) -> Vec<Event> {
        let folder = tempfile::tempdir().unwrap();
        let screen = |entry: &Entry| (entry.event == lookup("leak.example".into())).then(|| "leak".into());
        let header = Header::new(Subject::default(), Settings::default());
        let recorder = Recorder::create(folder.path(), &header, Box::new(screen)).unwrap();
        let sink = recorder.sink(Persona::Ci, BoxClock::starting(Duration::ZERO));
        events.for_each(|event| sink.record(event));
        recorder.finish().unwrap();
        Recording::open(folder.path()).unwrap().entries.into_iter().map(|entry| entry.event).collect()
    }

    #[test]
    fn a_repeat_is_counted() {
        let stored = record(std::iter::repeat_n(lookup("a.example".into()), 1000));
        assert!(matches!(
            stored[..],
            [Event::Lookup(_), Event::Repeated(Repeated { of: 1, times: 999, .. }), Event::End(_)]
        ));
    }

    #[test]
    fn a_flood_is_counted_as_lost_and_does_not_push_out_evidence() {
        let names = (0..super::ORDINARY.events + 7).map(|number| format!("{number}.example"));
        let stored = record(names.chain(["leak.example".into()]).map(lookup));
        assert!(stored.contains(&lookup("leak.example".into())));
        assert!(stored.contains(&Event::Lost(Lost { of: "lookup".into(), count: 7 })));
    }
}
