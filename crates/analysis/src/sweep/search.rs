//! The search of one payload, down through its layers, holding few of them at a time.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::decode::{self, Budget, Layer, Layers, Origin};
use super::needles::Needles;
use super::{DEEPEST, Hit, SHORTEST};
use crate::words::clip;

/// Bytes of context on each side of a canary.
const CONTEXT: (usize, usize) = (24, 120);
/// The size of a layer's parts, before and after this much is held.
const WINDOW: usize = 4 << 20;
const SMALL_WINDOW: usize = 512 << 10;
/// Layers wait until this much of them is ready, so that the first cannot use up the others' budget.
const BATCH: usize = 1 << 20;

pub(super) struct Search<'s> {
    needles: &'s Needles,
    pub budget: Budget,
    trail: Vec<&'static str>,
    /// Digests of encoded runs, which unescaping would otherwise offer again.
    visited: HashSet<u64>,
    /// The size of the layers on the trail.
    held: usize,
    pub hits: BTreeMap<usize, Hit>,
}

impl<'s> Search<'s> {
    pub fn new(needles: &'s Needles, budget: usize) -> Self {
        let budget = Budget::new(budget);
        Self { needles, budget, trail: Vec::new(), visited: HashSet::new(), held: 0, hits: BTreeMap::new() }
    }

    /// `anchor` is where the outermost encoded stretch began, once inside one.
    pub fn visit(&mut self, bytes: &[u8], anchor: Option<usize>, origin: Origin) {
        self.look(bytes, anchor);
        let mut batch = Batch { search: self, anchor, layers: Vec::new(), size: 0 };
        decode::peel(bytes, origin, &mut batch);
        batch.descend();
    }

    /// Decodes nothing.
    pub fn look(&mut self, bytes: &[u8], anchor: Option<usize>) {
        for (value, encoding, range) in self.needles.find(bytes) {
            // A later, decoded sighting makes the better excerpt.
            if self.hits.get(&value).is_some_and(|hit| hit.is_decoded || encoding.is_some()) {
                continue;
            }
            let around = range.start.saturating_sub(CONTEXT.0)..bytes.len().min(range.end + CONTEXT.1);
            let hit = Hit {
                value,
                encodings: self.trail.iter().copied().chain(encoding).map(String::from).collect(),
                excerpt: clip(&bytes[around], 300),
                offset: anchor.unwrap_or(range.start),
                is_decoded: encoding.is_none(),
            };
            self.hits.insert(value, hit);
        }
    }
}

struct Batch<'b, 's> {
    search: &'b mut Search<'s>,
    anchor: Option<usize>,
    layers: Vec<Layer>,
    size: usize,
}

impl Batch<'_, '_> {
    fn descend(&mut self) {
        let (search, size) = (&mut *self.search, std::mem::take(&mut self.size));
        search.held += size;
        for Layer { encoding, start, bytes, origin } in self.layers.drain(..) {
            if search.trail.len() == DEEPEST {
                search.budget.ran_out |= origin == Origin::Whole;
                continue;
            }
            search.trail.push(encoding);
            search.visit(&bytes, self.anchor.or(start), origin);
            search.trail.pop();
        }
        search.held -= size;
    }
}

impl Layers for Batch<'_, '_> {
    fn budget(&mut self) -> &mut Budget {
        &mut self.search.budget
    }

    fn window(&self) -> usize {
        if self.search.held <= WINDOW { WINDOW } else { SMALL_WINDOW }
    }

    fn take(&mut self, layer: Layer) {
        if layer.bytes.len() >= SHORTEST {
            self.size += size_of::<Layer>() + layer.bytes.len();
            self.layers.push(layer);
        }
        if self.size >= BATCH {
            self.descend();
        }
    }

    fn is_new(&mut self, run: &[u8]) -> bool {
        self.search.visited.insert(BuildHasherDefault::<DefaultHasher>::new().hash_one(run))
    }
}
