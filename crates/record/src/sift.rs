//! How a recorder learns which events are evidence, so that a flood cannot push them out.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use crate::{Entry, Found};

/// Looks at every canary and world event, and at each event that is about to be dropped. It names
/// the evidence in one that must be kept; a few are kept for each name.
pub type Screen = Box<dyn FnMut(&Entry) -> Option<String> + Send>;

/// A reason to keep an event. Room is shared out level by level, so that many subjects cannot crowd
/// out another group, nor many groups another topic.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Clue {
    /// The sort of evidence, such as one canary in a request.
    pub topic: String,
    /// Such as a domain.
    pub group: String,
    /// Such as a host.
    pub subject: String,
}

impl Clue {
    /// What a finding would be about, whichever sort of event points to it.
    pub(crate) fn place(&self) -> (&str, &str) {
        (&self.group, &self.subject)
    }
}

pub trait Sifter: Send {
    /// Is shown every entry but exact repeats, in order and uncut. Gives the canaries that a search of
    /// the recording could miss; `is_whole` says that the recording will hold all of this entry.
    fn search(&mut self, entry: &Entry, is_whole: bool) -> Vec<(Clue, Found)>;

    /// What else makes the entry evidence.
    fn clues(&mut self, entry: &Entry) -> Vec<Clue>;

    /// The canaries that analysis is likely to find in the entry, each of which will take memory.
    fn carried(&mut self, _entry: &Entry) -> Vec<Clue> {
        Vec::new()
    }
}

impl Sifter for Screen {
    fn search(&mut self, entry: &Entry, _: bool) -> Vec<(Clue, Found)> {
        if matches!(entry.event, crate::Event::Canary(_) | crate::Event::World(_)) {
            self(entry);
        }
        Vec::new()
    }

    fn clues(&mut self, entry: &Entry) -> Vec<Clue> {
        Vec::from_iter(self(entry).map(|name| Clue { topic: name, ..Clue::default() }))
    }
}

const GROUPS: u32 = 16;
/// So many groups of each topic get in even when the reserve is spent.
const SURE_GROUPS: u32 = 4;
const SUBJECTS: u32 = 4;
const TIMES: u32 = 2;
const RESERVE: u64 = 3 << 20;
/// Far more topics than a sifter has, in case its names are not bounded.
const MOST_COUNTS: usize = 8192;

/// One persona's room for evidence that its ordinary allowance does not take.
#[derive(Default)]
pub(crate) struct Reserve {
    hasher: RandomState,
    counts: HashMap<u64, u32>,
    spent: u64,
}

impl Reserve {
    pub(crate) fn takes(&mut self, clue: &Clue, entry: &Entry, weight: u64) -> bool {
        let Clue { topic, group, .. } = clue;
        let h = &self.hasher;
        let keys = [h.hash_one(topic), h.hash_one((topic, group)), h.hash_one((clue, entry.phase))];
        let [groups, subjects, times] = keys.map(|key| self.counts.get(&key).copied().unwrap_or(0));
        let (is_new_group, is_new_subject) = (subjects == 0, times == 0);
        let has_turn =
            times < TIMES && (!is_new_subject || subjects < SUBJECTS) && (!is_new_group || groups < GROUPS);
        let is_sure = is_new_group && groups < SURE_GROUPS && self.counts.len() < MOST_COUNTS;
        if !has_turn || !is_sure && self.spent + weight > RESERVE {
            return false;
        }
        self.spent += weight;
        for (key, is_new) in keys.into_iter().zip([is_new_group, is_new_subject, true]) {
            *self.counts.entry(key).or_default() += u32::from(is_new);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Event, Mark, Phase};

    #[test]
    fn many_subjects_groups_or_topics_do_not_crowd_out_another() {
        let entry = Entry {
            seq: 1,
            persona: None,
            phase: Phase::Call,
            call: None,
            at: 0.0,
            event: Event::Phase(Mark {}),
        };
        let mut reserve = Reserve::default();
        let mut takes = |[topic, group, subject]: [u32; 3]| {
            let clue =
                Clue { topic: topic.to_string(), group: group.to_string(), subject: subject.to_string() };
            reserve.takes(&clue, &entry, RESERVE / 100)
        };
        assert_eq!((0..1000).filter(|subject| takes([0, 0, *subject])).count(), SUBJECTS as usize);
        assert_eq!((1..1000).filter(|group| takes([0, *group, 0])).count(), GROUPS as usize - 1);
        let others = (1..20).flat_map(|topic| (0..GROUPS).map(move |group| [topic, group, 0]));
        assert!(others.filter(|clue| takes(*clue)).count() < 19 * GROUPS as usize);
        assert!(takes([20, 0, 0]) && !takes([20, 0, 1]));
    }
}
