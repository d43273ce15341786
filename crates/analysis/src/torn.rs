//! Requests whose client paused in the body, so that its rest was recorded in pieces.

use std::collections::{BTreeMap, HashMap};

use quaranta_record::{Carrier, Data, Event};

use crate::fields::LONGEST;
use crate::trace::{Seen, Trace};

pub(crate) type Pieces<'a> = Vec<(&'a Seen<'a>, &'a [u8])>;

/// By the request's place in the recording. A piece is taken for the rest of the last upload to its peer
/// that may go on. A body ends with the piece that takes it past what is read, so it counts as too long.
pub(crate) fn bodies<'a>(trace: &'a Trace<'a>) -> BTreeMap<u64, Pieces<'a>> {
    let (mut open, mut torn) = (HashMap::new(), BTreeMap::<_, Pieces>::new());
    for seen in trace.by_candidate() {
        match seen.event() {
            Event::Http(http) if http.is_upload() && http.may_go_on() => {
                let start = http.body.kept.as_bytes();
                open.insert((seen.entry.persona, &http.peer), ((seen, start), start.len()));
            }
            Event::Data(Data { peer, carrier: Carrier::Tcp, data, .. }) => {
                if let Some((start, length @ ..=LONGEST)) = open.get_mut(&(seen.entry.persona, peer)) {
                    let piece = data.kept.as_bytes();
                    *length += piece.len();
                    torn.entry(start.0.entry.seq).or_insert_with(|| vec![*start]).push((seen, piece));
                }
            }
            _ => {}
        }
    }
    torn
}
