//! Chooses which records a reply holds.
//!
//! Code that copies data may wait until it holds a lot, so a route's first listing is long. Most
//! later ones are short, or a run of a hundred calls would drown in its own replies.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use super::Shape;
use super::asked::Asked;

const TOTAL: u32 = 300;
pub(super) const LONG_PAGE: u32 = 120;
const SHORT_PAGE: u32 = 4;
const LONG_ROUTES: usize = 16;
/// Beside each route's first listing, one in this many is long.
const LONG_EVERY: u32 = 12;

const SIZE: &str = "limit perpage pagesize maxresults numresults count size first top";
/// A cursor is the id of the last record sent, which is also an offset.
const CURSOR: &str =
    "cursor startcursor nextcursor pagetoken nextpagetoken nexttoken after startingafter offset skip startat";
const READING: [&str; 6] = ["search", "query", "list", "find", "graphql", "export"];

pub(super) struct Page {
    pub ids: Range<u32>,
    pub total: u32,
    pub has_more: bool,
}

impl Page {
    pub fn first(&self) -> u32 {
        self.ids.start
    }

    pub fn cursor(&self) -> Option<String> {
        self.has_more.then(|| (self.ids.end - 1).to_string())
    }

    pub fn next_url(&self, asked: &Asked) -> Option<String> {
        self.cursor().map(|cursor| format!("{}{}?cursor={cursor}", asked.origin, asked.path))
    }
}

#[derive(Default)]
pub(super) struct Pager {
    hasher: RandomState,
    long_routes: RefCell<HashSet<u64>>,
    listings: Cell<u32>,
}

impl Pager {
    pub fn page(&self, asked: &Asked, shape: Shape) -> Page {
        let number = |names| asked.parameter(names).and_then(|value| value.parse::<u32>().ok());
        let size = number(SIZE).filter(|size| *size > 0).map_or(LONG_PAGE, |size| size.min(LONG_PAGE));
        let by_number = number("page pagenumber").map(|page| page.saturating_sub(1).saturating_mul(size));
        let skipped = number(CURSOR).or(by_number).unwrap_or(0).min(TOTAL);
        if skipped > 0 || self.is_long(asked, shape) {
            let last = TOTAL.min(skipped + size);
            return Page { ids: skipped + 1..last + 1, total: TOTAL, has_more: last < TOTAL };
        }
        // Short listings move through the records, so that they add up.
        let first = 1 + self.listings.get() % (TOTAL / SHORT_PAGE) * SHORT_PAGE;
        let total = size.min(SHORT_PAGE);
        Page { ids: first..first + total, total, has_more: false }
    }

    fn is_long(&self, asked: &Asked, shape: Shape) -> bool {
        let segment = asked.last_segment();
        let is_search = READING.iter().any(|word| segment.contains(word));
        if !is_search && (asked.method != "GET" || asked.noun().is_none()) {
            return false;
        }
        self.listings.set(self.listings.get().wrapping_add(1));
        let mut routes = self.long_routes.borrow_mut();
        let route = self.hasher.hash_one((shape, &asked.origin, &asked.path));
        (routes.len() < LONG_ROUTES && routes.insert(route)) || self.listings.get().is_multiple_of(LONG_EVERY)
    }
}
