//! Puts back together what was spread over the same field of several requests.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use quaranta_record::{Entry, Event, Http, Phase};

use crate::fields;
use crate::sweep::{Joined, join_pieces};
use crate::trace::{Seen, Trace};

/// How many requests are read together, and how many of them again with the next.
const BATCH: usize = 128;
const OVERLAP: usize = 48;
/// Of one request.
const MOST_FIELDS: usize = 48;
const LONGEST_PIECE: usize = 256;

type Piece<'r, T> = (&'r Request<T>, &'r str);

pub(crate) struct Request<T> {
    /// What stands for it in a reading.
    source: T,
    /// Each value, after a digest of the names that lead to it.
    fields: Vec<(u64, String)>,
    /// Its phase, call and numbers, since senders number pieces that may overtake each other.
    place: (Phase, Option<u32>, Vec<u16>),
}

impl<T> Request<T> {
    pub fn new(source: T, entry: &Entry, http: &Http) -> Self {
        let (mut fields, mut counters) = (Vec::new(), Vec::new());
        fields::as_sent(http, &mut |names, text| {
            if fields.len() < MOST_FIELDS && (1..=LONGEST_PIECE).contains(&text.len()) {
                fields.push((BuildHasherDefault::<DefaultHasher>::new().hash_one(names), text.to_owned()));
                counters.extend(text.parse::<u16>().ok().filter(|_| !is_length(names)));
            }
        });
        Self { source, fields, place: (entry.phase, entry.call, counters) }
    }

    /// About what its fields take in memory.
    pub fn weight(&self) -> usize {
        self.fields.iter().map(|(_, text)| 64 + text.len()).sum()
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
            let requests: Vec<_> = batch.map(|(seen, http)| Request::new(*seen, seen.entry, http)).collect();
            read_together(&requests, usize::MAX, &mut read);
        }
    }
}

/// The same for a few requests to one peer. Of each field, the last pieces are joined that make up `length`.
pub(crate) fn read_together<'r, T: Copy + 'r>(
    requests: impl IntoIterator<Item = &'r Request<T>>,
    length: usize,
    read: &mut impl FnMut(Joined<T>),
) {
    let mut by_name: BTreeMap<_, Vec<Piece<T>>> = BTreeMap::new();
    for request in requests {
        for (name, text) in &request.fields {
            by_name.entry(name).or_default().push((request, text));
        }
    }
    let varies = |pieces: &Vec<Piece<T>>| pieces.iter().any(|(_, text)| *text != pieces[0].1);
    for mut pieces in by_name.into_values().filter(varies) {
        join(&pieces, length, read);
        let place = |(request, _): &Piece<'r, T>| &request.place;
        if !pieces.is_sorted_by_key(place) {
            pieces.sort_by_key(place);
            join(&pieces, length, read);
        }
    }
}

/// As they are, and as pieces that were each put in base64 by themselves.
fn join<T: Copy>(pieces: &[Piece<T>], length: usize, read: &mut impl FnMut(Joined<T>)) {
    let (lead, end) = wrapping(pieces);
    let bare = pieces.iter().map(|(request, text)| {
        let rest = text.strip_prefix(lead).unwrap_or(text);
        (request.source, rest.strip_suffix(end).unwrap_or(rest))
    });
    let mut taken = 0;
    let first = bare.clone().rposition(|(_, text)| {
        taken += text.len();
        taken > length
    });
    let bare = bare.skip(first.unwrap_or(0));
    read(join_pieces(bare.clone()));
    read(join_pieces(bare.filter_map(|(source, text)| Some((source, fields::base64_bytes(text)?)))));
}

/// What all pieces start and end with, such as a cookie's `id=` or a file's `.gif`. Letters and
/// digits next to the piece may be the same by chance.
fn wrapping<'r, T>(pieces: &[Piece<'r, T>]) -> (&'r str, &'r str) {
    let first = pieces.first().map_or("", |(_, text)| text);
    let marks = || first.match_indices(|c: char| c.is_ascii_punctuation() || c == ' ').map(|(at, _)| at);
    let all = |holds: &dyn Fn(&str) -> bool| pieces.iter().all(|(_, text)| holds(text));
    let lead = marks().map(|at| &first[..=at]).take_while(|lead| all(&|text| text.starts_with(lead))).last();
    let end = marks().rev().map(|at| &first[at..]).take_while(|end| all(&|text| text.ends_with(end))).last();
    (lead.unwrap_or_default(), end.unwrap_or_default())
}
