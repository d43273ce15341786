//! Joins the fields of the latest requests, where analysis will not have them all.

use std::collections::VecDeque;
use std::net::SocketAddr;

use quaranta_record::{Entry, Event};

use super::{Canaries, fresh};
use crate::spread::{Request, read_together};
use crate::sweep::Hit;

/// Each request that is not stored whole costs a reading of all of these.
const MOST_REQUESTS: usize = 64;
const MOST_WEIGHT: usize = 96 << 10;
/// Of one field: a canary in any plain encoding, and a few pieces that have overtaken it.
const TAIL: usize = 1024;

struct Sent {
    to: SocketAddr,
    is_whole: bool,
    request: Request<()>,
}

#[derive(Default)]
pub(super) struct Requests {
    latest: VecDeque<Sent>,
    weight: usize,
}

impl Requests {
    /// The canaries whose last piece this entry brings.
    pub fn follow(&mut self, entry: &Entry, is_whole: bool, canaries: &mut Canaries) -> Vec<Hit> {
        let Event::Http(http) = &entry.event else { return Vec::new() };
        self.push(Sent { to: http.peer.address, is_whole, request: Request::new((), entry, http) });
        let series: Vec<_> = self.latest.iter().filter(|sent| sent.to == http.peer.address).collect();
        if series.iter().all(|sent| sent.is_whole) {
            return Vec::new();
        }
        let sweep = canaries.sweep();
        let among_first = |count: usize| {
            let (requests, mut hits) = (series[..count].iter().map(|sent| &sent.request), Vec::new());
            read_together(requests, TAIL, &mut |joined| hits.extend(sweep.glance(&joined.bytes)));
            hits
        };
        fresh(among_first(series.len()), || among_first(series.len() - 1))
    }

    fn push(&mut self, sent: Sent) {
        self.weight += sent.request.weight();
        self.latest.push_back(sent);
        while (self.latest.len() > MOST_REQUESTS || self.weight > MOST_WEIGHT)
            && let Some(oldest) = self.latest.pop_front()
        {
            self.weight -= oldest.request.weight();
        }
    }
}
