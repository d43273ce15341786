//! Follows what is sent in pieces. Analysis joins the pieces that were stored whole; this looks across
//! the seams that it will not have.

use std::collections::{HashMap, VecDeque};
use std::io::Write;
use std::net::SocketAddr;

use flate2::write::GzDecoder;
use quaranta_record::*;

use super::{Canaries, fresh};
use crate::hosts;
use crate::sweep::{Hit, join_names};

/// Longer than a canary in any usual encoding.
const TAIL: usize = 512;
const MOST_NAMES: usize = 8;
const MOST_STREAMS: usize = 64;
/// How far one piece is inflated: so many times its size, and a little more.
const EXPANSION: (usize, usize) = (64, 1 << 20);
const WINDOW: usize = 256 << 10;

#[derive(PartialEq, Eq, Hash)]
enum Channel {
    Peer(SocketAddr),
    Printed(OutputStream),
    Domain(String),
}

#[derive(Default)]
struct Stream {
    tail: Vec<u8>,
    names: VecDeque<String>,
    /// Analysis will not join the next piece to the last.
    is_torn: bool,
    was_request: bool,
    inflating: Option<GzDecoder<Vec<u8>>>,
}

#[derive(Default)]
pub(super) struct Streams(HashMap<Channel, Stream>);

impl Streams {
    pub fn follow(
        &mut self,
        event: &Event,
        is_whole: bool,
        canaries: &mut Canaries,
    ) -> Vec<(&'static str, Hit)> {
        let (channel, piece) = match event {
            Event::Lookup(lookup) => {
                let name = lookup.name.lossy();
                let domain = hosts::domain(&hosts::normal(&lookup.name)).to_owned();
                let labels = name.get(..name.len().saturating_sub(domain.len() + 1)).unwrap_or_default();
                let hits = self.stream(Channel::Domain(domain)).add_name(labels, is_whole, canaries);
                return hits.into_iter().map(|hit| ("names, joined", hit)).collect();
            }
            Event::Http(http) => (Channel::Peer(http.peer.address), &http.body.kept),
            Event::Data(data) => (Channel::Peer(data.peer.address), &data.data.kept),
            Event::Output(output) => (Channel::Printed(output.stream), &output.data.kept),
            _ => return Vec::new(),
        };
        let (stream, piece) = (self.stream(channel), piece.as_bytes());
        let is_request = matches!(event, Event::Http(_));
        stream.is_torn |= !is_whole || stream.was_request && !is_request;
        stream.was_request = is_request;
        let mut hits = stream.add_piece(piece, canaries);
        match event {
            Event::Http(http) if http.may_go_on() => hits.extend(stream.inflate(piece, true, canaries)),
            Event::Data(_) => hits.extend(stream.inflate(piece, false, canaries)),
            _ => {}
        }
        hits.into_iter().map(|hit| ("pieces, joined", hit)).collect()
    }

    fn stream(&mut self, channel: Channel) -> &mut Stream {
        if self.0.len() == MOST_STREAMS && !self.0.contains_key(&channel) {
            self.0.clear();
        }
        self.0.entry(channel).or_default()
    }
}

impl Stream {
    fn add_piece(&mut self, piece: &[u8], canaries: &mut Canaries) -> Vec<Hit> {
        let mut hits = Vec::new();
        if self.is_torn && !self.tail.is_empty() && !piece.is_empty() {
            let (sweep, head) = (canaries.sweep(), &piece[..piece.len().min(TAIL)]);
            let seam = sweep.glance(&[&self.tail, head].concat());
            hits = fresh(seam, || [&self.tail, head].into_iter().flat_map(|it| sweep.glance(it)).collect());
        }
        self.tail.extend(&piece[piece.len().saturating_sub(TAIL)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
        hits
    }

    fn add_name(&mut self, labels: &str, is_whole: bool, canaries: &mut Canaries) -> Vec<Hit> {
        self.is_torn |= !is_whole;
        if self.names.iter().any(|known| known == labels) {
            return Vec::new();
        }
        self.names.drain(..self.names.len().saturating_sub(MOST_NAMES - 1));
        self.names.push_back(labels.into());
        if !self.is_torn {
            return Vec::new();
        }
        let sweep = canaries.sweep();
        let among_first = |count: usize| -> Vec<Hit> {
            let queries: Vec<_> = self.names.iter().take(count).map(|name| ((), name.clone())).collect();
            join_names(&queries).iter().flat_map(|joined| sweep.glance(&joined.bytes)).collect()
        };
        fresh(among_first(self.names.len()), || among_first(self.names.len() - 1))
    }

    /// A piece of a gzip stream says nothing without all that came before it.
    fn inflate(&mut self, mut piece: &[u8], is_start: bool, canaries: &mut Canaries) -> Vec<Hit> {
        if is_start || self.inflating.is_none() {
            let start = piece.windows(3).take(1024).position(|three| three == b"\x1f\x8b\x08");
            self.inflating = start.map(|_| GzDecoder::new(Vec::new()));
            piece = &piece[start.unwrap_or(0)..];
        }
        let Some(decoder) = &mut self.inflating else { return Vec::new() };
        let (mut hits, mut room) = (Vec::new(), EXPANSION.0 * piece.len() + EXPANSION.1);
        while !piece.is_empty() {
            let taken = decoder.write(piece).unwrap_or(0);
            piece = &piece[taken..];
            let is_over = taken == 0 || room == 0;
            if is_over || piece.is_empty() || decoder.get_ref().len() >= WINDOW {
                _ = decoder.flush();
                let text = decoder.get_mut();
                hits.extend(canaries.sweep().glance(text));
                room = room.saturating_sub(text.len());
                *text = text[text.len().saturating_sub(TAIL)..].into();
            }
            if is_over {
                self.inflating = None;
                break;
            }
        }
        hits.iter_mut().for_each(|hit| hit.encodings.insert(0, "gzip".into()));
        hits
    }
}
