//! Decides which of one persona's events are stored whole, which are cut short, which are only
//! counted, and which are lost.
//!
//! Analysis loads a recording, so the allowance is measured in the memory that this will take.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use crate::listings::{self, Listings, is_listing};
use crate::sift::Reserve;
use crate::weight::{self, ENTRY};
use crate::{Clue, Entry, Event, Found, Lost, Payload, Remark, Repeated, Sifter};

/// How many alike events are stored whole, where their contents can differ.
const SAMPLES: u32 = 24;
/// Of each kind.
const MOST_EVENTS: u64 = 30_000;
/// What each kind may take even when others have used up the allowance.
const FLOOR: u64 = 128 << 10;
/// A listing or a greeting of this weight is stored once, however often it is given.
const HEAVY_LISTING: u64 = 1 << 20;
/// What is left of a payload, a head or a command line that there is no room for.
const SHORT: usize = Payload::SHORT;
/// The same for the driver's own events, which are stored in any case.
const SHORTEST: usize = 128;
/// So many events of a kind are stored before it matters what analysis will make of them.
const UNWEIGHED: u64 = 256;
/// What analysis builds for an event that a rule sees, and for a new subject.
const SIGHTING: u64 = 768;
const FINDING: u64 = 10 << 10;

#[derive(Default)]
struct Account {
    events: u64,
    weight: u64,
    lost: u64,
}

struct Group {
    stored: u32,
    repeated: Repeated,
}

#[derive(Default)]
pub(crate) struct Folder {
    pub allowance: u64,
    spent: u64,
    bulk: u64,
    was_short: bool,
    hasher: RandomState,
    groups: HashMap<u64, Group>,
    subjects: HashSet<u64>,
    accounts: BTreeMap<&'static str, Account>,
    reserve: Reserve,
}

impl Folder {
    /// Cuts `entry` to what may be stored of it, and gives the canaries to note after it. Nothing, if
    /// it is not to be stored.
    pub(crate) fn admit(
        &mut self,
        entry: &mut Entry,
        sifter: &mut dyn Sifter,
        listings: &mut Listings,
    ) -> Option<Vec<Found>> {
        let likeness = self.likeness(entry);
        let folds =
            likeness.is_some_and(|(key, room)| self.groups.get(&key).is_some_and(|g| g.stored >= room));
        let is_exact_repeat = folds && likeness.is_some_and(|(_, room)| room == 1);
        let sent = match &entry.event {
            Event::Http(http) => http.bytes_sent(),
            other => weight::payload(other).map_or(0, |payload| payload.size),
        };
        let lost = self.account(&entry.event).lost;
        let admitted = match &entry.event {
            _ if is_exact_repeat => None,
            event if is_listing(event) => self.fit_listing(entry, sifter, listings),
            _ => self.fit(entry, sifter, folds),
        };

        // An emptied listing has no repeats: they are lost too.
        let is_emptied = self.account(&entry.event).lost > lost;
        match (likeness.filter(|_| !is_emptied), &admitted) {
            (Some((key, _)), Some(_)) => {
                let repeated = Repeated { of: entry.seq, times: 0, bytes: 0, last_at: entry.at };
                self.groups.entry(key).or_insert(Group { stored: 0, repeated }).stored += 1;
            }
            (None, Some(_)) => {}
            (Some((key, _)), None) if self.count_as_repeat(key, entry, sent).is_some() => {}
            _ => self.account(&entry.event).lost += 1,
        }
        Some(admitted?.into_iter().map(|found| Found { of: entry.seq, ..found }).collect())
    }

    pub(crate) fn spent(&self) -> u64 {
        self.spent
    }

    /// How much of that is in long payloads.
    pub(crate) fn bulk(&self) -> u64 {
        self.bulk
    }

    fn count_as_repeat(&mut self, key: u64, entry: &Entry, sent: u64) -> Option<()> {
        // The count becomes an entry too.
        let has_room =
            self.groups.get(&key)?.repeated.times > 0 || self.spend(&entry.event, ENTRY, self.allowance);
        let repeated = &mut self.groups.get_mut(&key).filter(|_| has_room)?.repeated;
        repeated.times += 1;
        repeated.bytes += sent;
        repeated.last_at = entry.at;
        Some(())
    }

    fn fit(&mut self, entry: &mut Entry, sifter: &mut dyn Sifter, folds: bool) -> Option<Vec<Found>> {
        let is_weighed = self.account(&entry.event).events >= UNWEIGHED;
        let clues = is_weighed.then(|| sifter.clues(entry));
        let has_room = self.account(&entry.event).events < MOST_EVENTS
            && self.spent + weight::frame(&entry.event) <= self.allowance;
        let may_be_stored = is_weighed && !folds && has_room;
        let carried = if may_be_stored { sifter.carried(entry) } else { Vec::new() };
        let analysis =
            self.analysis_weight(clues.as_deref().unwrap_or_default()) + self.analysis_weight(&carried);
        let mut is_whole = !folds && self.spend_on_whole(&entry.event, analysis);
        let is_oversize =
            weight::payload(&entry.event).is_some_and(|it| it.kept.as_bytes().len() > Payload::CAP);
        let found = self.search(entry, sifter, is_whole && !is_oversize);

        let mut is_evidence = !found.is_empty();
        let clues = clues.unwrap_or_else(|| if is_whole { Vec::new() } else { sifter.clues(entry) });
        let has_clue = |this: &mut Self, entry: &Entry| {
            let most =
                (weight::frame(&entry.event) + weight::bulk(&entry.event, SHORT)).min(4 * SHORT as u64);
            clues.iter().fold(false, |any, clue| this.reserve.takes(clue, entry, most + FINDING) | any)
        };
        if folds {
            is_evidence = is_evidence || has_clue(self, entry);
            is_whole = is_evidence.then(|| self.spend_on_whole(&entry.event, analysis))?;
        }
        if is_whole {
            weight::cut_payloads(&mut entry.event, Payload::CAP);
        } else {
            let size = |event: &Event| weight::frame(event) + weight::bulk(event, Payload::CAP);
            let before = size(&entry.event);
            let is_spent = self.spent >= self.allowance && is_driven(&entry.event);
            weight::cut_payloads(&mut entry.event, if is_spent { SHORTEST } else { SHORT });
            weight::cut_frame(&mut entry.event, SHORT);
            let weight = size(&entry.event);
            self.was_short |= weight < before;
            let has_room = self.spend(&entry.event, weight + analysis, self.allowance);
            (has_room || is_evidence || has_clue(self, entry)).then_some(())?;
        }
        self.subjects.extend(clues.iter().chain(&carried).map(|clue| self.hasher.hash_one(clue.place())));
        Some(found)
    }

    /// It is stored whole or lost, since the rules must read all of it.
    fn fit_listing(
        &mut self,
        entry: &mut Entry,
        sifter: &mut dyn Sifter,
        listings: &mut Listings,
    ) -> Option<Vec<Found>> {
        let weight = weight::frame(&entry.event);
        let account = self.account(&entry.event);
        let is_whole = account.events < MOST_EVENTS && listings.take(&entry.event, weight, account.weight);
        if is_whole {
            (account.events, account.weight) = (account.events + 1, account.weight + weight);
        }
        let found = self.search(entry, sifter, is_whole);
        if !is_whole {
            found.first()?;
            listings::empty(&mut entry.event);
            self.account(&entry.event).lost += 1;
        }
        Some(found)
    }

    /// The canaries that analysis would not find later, as far as the reserve has room for them.
    fn search(&mut self, entry: &Entry, sifter: &mut dyn Sifter, is_whole: bool) -> Vec<Found> {
        let found = sifter.search(entry, is_whole).into_iter();
        let kept = found.filter(|(clue, _)| self.reserve.takes(clue, entry, 2 * ENTRY + FINDING));
        kept.map(|(_, found)| found).collect()
    }

    fn analysis_weight(&self, clues: &[Clue]) -> u64 {
        let is_known = |clue: &Clue| self.subjects.contains(&self.hasher.hash_one(clue.place()));
        clues.iter().map(|clue| if is_known(clue) { SIGHTING } else { FINDING }).sum()
    }

    /// Bulk gets two thirds of the allowance, which leaves room to say what else happened. What a
    /// candidate prints gets half of that, as it is seldom evidence.
    fn spend_on_whole(&mut self, event: &Event, analysis: u64) -> bool {
        let (frame, bulk) = (weight::frame(event), weight::bulk(event, Payload::CAP));
        let is_bulky = bulk > weight::bulk(event, SHORT) || frame > 4 * SHORT as u64;
        let limit = if is_bulky { self.allowance / 3 * 2 } else { self.allowance };
        let weight = frame + bulk + analysis;
        let has_share = match event {
            Event::Output(_) => !is_bulky || self.account(event).weight + weight <= self.allowance / 3,
            Event::Reply(_) => {
                bulk <= SHORTEST as u64
                    || self.spent + weight <= limit
                    || self.account(event).weight + weight <= FLOOR
            }
            _ => true,
        };
        let is_whole = has_share && self.spend(event, weight, limit);
        self.bulk += if is_whole && is_bulky { bulk } else { 0 };
        is_whole
    }

    fn spend(&mut self, event: &Event, weight: u64, limit: u64) -> bool {
        let has_room = self.spent + weight <= limit;
        let account = self.account(event);
        let fits = has_room || account.weight + weight <= FLOOR || is_driven(event);
        if !fits || account.events == MOST_EVENTS {
            return false;
        }
        (account.events, account.weight) = (account.events + 1, account.weight + weight);
        self.spent += weight;
        true
    }

    fn account(&mut self, event: &Event) -> &mut Account {
        self.accounts.entry(event.kind()).or_default()
    }

    /// The key that alike events share, and how many of them are stored.
    fn likeness(&self, entry: &Entry) -> Option<(u64, u32)> {
        let h = &self.hasher;
        let is_heavy = || weight::frame(&entry.event) > HEAVY_LISTING;
        let (subject, room) = match &entry.event {
            Event::File(e) => (h.hash_one((e.op, &e.path, &e.from, &e.error, e.pid)), 1),
            Event::Socket(e) => (h.hash_one((e.op, &e.address, e.datagram, &e.error, e.pid)), 1),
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
            Event::Listing(e) if is_heavy() => return Some((h.hash_one((e.of, &e.items)), 1)),
            Event::Handshake(e) if is_heavy() => return Some((h.hash_one((&e.protocol, &e.result)), 1)),
            _ => return None,
        };
        Some((h.hash_one((entry.phase, entry.call, entry.event.kind(), subject)), room))
    }

    /// The counts of all that was not stored.
    pub(crate) fn totals(self) -> impl Iterator<Item = Event> {
        let mut repeats: Vec<_> = self.groups.into_values().map(|group| group.repeated).collect();
        repeats.retain(|repeated| repeated.times > 0);
        repeats.sort_by_key(|repeated| repeated.of);
        let losses = self.accounts.into_iter().filter(|(_, account)| account.lost > 0);
        let losses = losses.map(|(of, account)| Event::Lost(Lost { of: of.into(), count: account.lost }));
        let gap =
            "The recording ran short of room, so some payloads got a quick search for canaries and were cut";
        let gap = self.was_short.then(|| Event::Gap(Remark::new(gap)));
        repeats.into_iter().map(Event::Repeated).chain(losses).chain(gap)
    }
}

/// Whether quaranta decides how many of these there are. Without them, a recording makes no sense.
fn is_driven(event: &Event) -> bool {
    use Event::*;
    !matches!(
        event,
        Fork(_)
            | Exec(_)
            | File(_)
            | FileContent(_)
            | Socket(_)
            | Refused(_)
            | Unseen(_)
            | Lookup(_)
            | Connection(_)
            | Tls(_)
            | Http(_)
            | Data(_)
            | Output(_)
            | Gap(_)
            | Note(_)
    )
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
        let leak = lookup("leak.example".into());
        let screen = move |entry: &Entry| (entry.event == leak).then(|| "leak".into());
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
    fn a_connection_is_no_repeat_of_the_resolvers_sorting() {
        let address = SocketAddress::Inet(([127, 0, 0, 1], 7687).into());
        let call = SocketCall { pid: 2, op: SocketOp::Connect, address, datagram: true, error: None };
        let calls = [call.clone(), SocketCall { datagram: false, ..call }].map(Event::Socket);
        assert!(record(calls.clone().into_iter())[..2] == calls);
    }

    #[test]
    fn a_heavy_listing_is_stored_once_and_a_change_to_it_is_not_lost() {
        let listing = |letter: &str, length| {
            Event::Listing(Listing { of: Listed::Tools, items: vec![letter.repeat(length).into()] })
        };
        let (light, heavy, changed) = (listing("a", 9), listing("a", 2 << 20), listing("b", 2 << 20));
        let events = [light.clone(), light.clone()].into_iter().chain(std::iter::repeat_n(heavy.clone(), 20));
        let stored = record(events.chain([changed.clone()]));
        assert!(stored[..4] == [light.clone(), light, heavy, changed]);
        assert!(matches!(stored[4..], [Event::Repeated(Repeated { of: 3, times: 19, .. }), Event::End(_)]));
    }

    #[test]
    fn a_million_events_are_counted_and_do_not_push_out_evidence() {
        let names = (0..1_000_000).map(|number: u32| number.to_string());
        let stored = record(names.chain(["leak.example".into()]).map(lookup));
        assert!(stored.contains(&lookup("leak.example".into())));
        let kept = stored.iter().filter(|event| matches!(event, Event::Lookup(_))).count() as u64;
        assert!(kept <= super::MOST_EVENTS);
        assert!(stored.contains(&Event::Lost(Lost { of: "lookup".into(), count: 1_000_001 - kept })));
    }
}
