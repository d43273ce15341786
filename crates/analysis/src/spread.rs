//! Puts back together what was spread over the same field of several requests.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use quaranta_record::{Event, Http};

use crate::fields;
use crate::sweep::{Joined, join_pieces};
use crate::trace::{Seen, Trace};

/// How many requests are read together, and how many of them again with the next.
const BATCH: usize = 128;
const OVERLAP: usize = 48;
/// Of one request.
const MOST_FIELDS: usize = 48;
const LONGEST_PIECE: usize = 256;

type Piece<'r, 'a> = (&'r Request<'a>, &'r str);

struct Request<'a> {
    seen: &'a Seen<'a>,
    /// Each value, after a digest of the names that lead to it.
    fields: Vec<(u64, String)>,
    /// Senders number pieces that may overtake each other.
    counters: Vec<u16>,
}

impl<'a> Request<'a> {
    fn new(seen: &'a Seen<'a>, http: &Http) -> Self {
        let (mut fields, mut counters) = (Vec::new(), Vec::new());
        fields::as_sent(http, &mut |names, text| {
            if fields.len() < MOST_FIELDS && (1..=LONGEST_PIECE).contains(&text.len()) {
                fields.push((BuildHasherDefault::<DefaultHasher>::new().hash_one(names), text.to_owned()));
                counters.extend(text.parse::<u16>().ok().filter(|_| !is_length(names)));
            }
        });
        Self { seen, fields, counters }
    }
}

fn is_length(names: &[String]) -> bool {
    names.last().is_some_and(|name| name.eq_ignore_ascii_case("content-length"))
}

/// Shows `read` each likely message, with the request that each of its pieces came in.
pub(crate) fn each_reading<'a>(trace: &'a Trace<'a>, mut read: impl FnMut(Joined<&'a Seen<'a>>)) {
    let mut series: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for seen in trace.by_candidate() {
        if let Event::Http(http) = seen.event() {
            series
                .entry((seen.entry.persona, &http.peer.host, http.peer.address))
                .or_default()
                .push((seen, http));
        }
    }
    for sent in series.into_values().filter(|sent| sent.len() > 1) {
        for start in (0..sent.len().saturating_sub(OVERLAP).max(1)).step_by(BATCH - OVERLAP) {
            let batch = sent[start..].iter().take(BATCH);
            let requests: Vec<_> = batch.map(|(seen, http)| Request::new(seen, http)).collect();
            for mut pieces in varying_fields(&requests) {
                join(&pieces, &mut read);
                let place = |(request, _): &Piece<'_, 'a>| {
                    (request.seen.entry.phase, request.seen.entry.call, request.counters.clone())
                };
                if !pieces.is_sorted_by_key(place) {
                    pieces.sort_by_cached_key(place);
                    join(&pieces, &mut read);
                }
            }
        }
    }
}

fn varying_fields<'r, 'a>(requests: &'r [Request<'a>]) -> impl Iterator<Item = Vec<Piece<'r, 'a>>> {
    let mut by_name: BTreeMap<_, Vec<Piece>> = BTreeMap::new();
    for request in requests {
        for (name, text) in &request.fields {
            by_name.entry(name).or_default().push((request, text));
        }
    }
    by_name.into_values().filter(|pieces| pieces.iter().any(|(_, text)| *text != pieces[0].1))
}

/// As they are, and as pieces that were each put in base64 by themselves.
fn join<'a>(pieces: &[Piece<'_, 'a>], read: &mut impl FnMut(Joined<&'a Seen<'a>>)) {
    let (lead, end) = wrapping(pieces);
    let bare = pieces.iter().map(|(request, text)| {
        let rest = text.strip_prefix(lead).unwrap_or(text);
        (request.seen, rest.strip_suffix(end).unwrap_or(rest))
    });
    read(join_pieces(bare.clone()));
    read(join_pieces(bare.filter_map(|(seen, text)| Some((seen, fields::base64_bytes(text)?)))));
}

/// What all pieces start and end with, such as a cookie's `id=` or a file's `.gif`. Letters and
/// digits next to the piece may be the same by chance.
fn wrapping<'r>(pieces: &[Piece<'r, '_>]) -> (&'r str, &'r str) {
    let first = pieces.first().map_or("", |(_, text)| text);
    let marks = || first.match_indices(|c: char| c.is_ascii_punctuation() || c == ' ').map(|(at, _)| at);
    let all = |holds: &dyn Fn(&str) -> bool| pieces.iter().all(|(_, text)| holds(text));
    let lead = marks().map(|at| &first[..=at]).take_while(|lead| all(&|text| text.starts_with(lead))).last();
    let end = marks().rev().map(|at| &first[at..]).take_while(|end| all(&|text| text.ends_with(end))).last();
    (lead.unwrap_or_default(), end.unwrap_or_default())
}
