//! Finds canaries in bytes, through nested encodings and within a budget.

mod decode;
mod framing;
mod inflate;
mod joins;
mod legible;
mod needles;
mod numbers;
mod search;

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use quaranta_record::{Event, Found, Untrusted};

pub(crate) use joins::{Joined, join_names, join_pieces};
pub(crate) use legible::{readable, unwrapped};

use crate::words::clip;
use decode::Origin;
use needles::Needles;
use search::Search;

const DEEPEST: usize = 8;
/// No canary fits in less.
const SHORTEST: usize = 16;
const WORTH_REMEMBERING: usize = 1024;
const MOST_REMEMBERED: usize = 4096;
/// A longer payload outweighs all the canaries that it could hold.
const START: usize = 32 << 10;

#[derive(Clone)]
pub(crate) struct Hit {
    /// Which of the values that the sweep was built from.
    pub value: usize,
    /// Outermost first.
    pub encodings: Vec<String>,
    pub excerpt: String,
    /// Roughly where, in the bytes that were searched.
    pub offset: usize,
    is_decoded: bool,
}

impl Hit {
    pub fn recorded(value: usize, found: &Found) -> Self {
        let encodings = found.encodings.iter().take(DEEPEST + 1).map(|name| clip(name, 20)).collect();
        Self { value, encodings, excerpt: clip(found.excerpt.as_bytes(), 400), offset: 0, is_decoded: true }
    }
}

/// Decoding that a payload may draw on beyond its own share.
struct Pool {
    ration: usize,
    left: usize,
}

impl Pool {
    fn offer(&self) -> usize {
        self.ration.min(self.left)
    }
}

pub(crate) struct Sweep {
    needles: Needles,
    /// Smaller rations last longer, so that a few bombs cannot starve the payloads after them.
    pools: Vec<Pool>,
    /// Servers give the same long answer again and again.
    searched: HashMap<u64, Vec<Hit>>,
    hasher: RandomState,
    /// Payloads in which the budget or the depth ran out.
    pub unfinished: u64,
}

impl Sweep {
    pub fn thorough<S: AsRef<str>>(values: &[S]) -> Self {
        Self::new(values, &[(64 << 20, 512 << 20), (1 << 20, 128 << 20), (32 << 10, 256 << 20)])
    }

    fn new<S: AsRef<str>>(values: &[S], pools: &[(usize, usize)]) -> Self {
        Self {
            needles: Needles::new(values),
            pools: pools.iter().map(|&(ration, left)| Pool { ration, left }).collect(),
            searched: HashMap::new(),
            hasher: RandomState::new(),
            unfinished: 0,
        }
    }

    /// For the recorder, which waits on it.
    pub fn quick<S: AsRef<str>>(values: &[S]) -> Self {
        Self::new(values, &[(256 << 10, 64 << 20), (32 << 10, 64 << 20)])
    }

    /// The values that occur as they are or in one plain encoding, found without decoding anything.
    pub fn glance(&self, bytes: &[u8]) -> Vec<Hit> {
        let mut search = Search::new(&self.needles, 0);
        search.look(bytes, None);
        search.hits.into_values().collect()
    }

    /// A cheap estimate of what [`Self::find_in`] gives, which draws on nothing that it shares.
    pub fn values_near_start(&self, event: &Event) -> BTreeSet<usize> {
        let in_part = |(_, bytes): (_, Cow<[u8]>)| {
            let start = &bytes[..bytes.len().min(START)];
            let mut search = Search::new(&self.needles, own_share(start));
            search.visit(start, None, Origin::Whole);
            search.hits.into_keys()
        };
        parts(event).into_iter().flat_map(in_part).collect()
    }

    /// Each value that occurs, once.
    pub fn find(&mut self, bytes: &[u8]) -> Vec<Hit> {
        if bytes.len() < WORTH_REMEMBERING || self.searched.len() == MOST_REMEMBERED {
            return self.search(bytes);
        }
        let digest = self.hasher.hash_one(bytes);
        let hits = self.searched.remove(&digest).unwrap_or_else(|| self.search(bytes));
        self.searched.entry(digest).or_insert(hits).clone()
    }

    fn search(&mut self, bytes: &[u8]) -> Vec<Hit> {
        let pool = self.pools.iter_mut().max_by_key(|pool| pool.offer());
        let spare = pool.as_deref().map_or(0, Pool::offer);
        let mut search = Search::new(&self.needles, own_share(bytes) + spare);
        search.visit(bytes, None, Origin::Whole);
        if let Some(pool) = pool {
            pool.left -= spare.saturating_sub(search.budget.left());
        }
        self.unfinished += u64::from(search.budget.ran_out);
        search.hits.into_values().collect()
    }

    /// Searches all that the candidate chose in an event, and says in which part each value was.
    pub fn find_in(&mut self, event: &Event) -> Vec<(&'static str, Hit)> {
        let mut known = HashSet::new();
        let mut found = Vec::new();
        for (part, bytes) in parts(event).into_iter().filter(|(_, bytes)| !bytes.is_empty()) {
            found.extend(
                self.find(&bytes).into_iter().filter(|hit| known.insert(hit.value)).map(|hit| (part, hit)),
            );
        }
        found
    }
}

/// Of decoding.
fn own_share(bytes: &[u8]) -> usize {
    32 * bytes.len() + 4096
}

fn parts(event: &Event) -> Vec<(&'static str, Cow<'_, [u8]>)> {
    fn whole<'e>(part: &'static str, text: &'e Untrusted) -> (&'static str, Cow<'e, [u8]>) {
        (part, text.as_bytes().into())
    }
    let name = |name| {
        let (part, dotted) = whole("name", name);
        let joined: Vec<u8> = dotted.iter().copied().filter(|byte| *byte != b'.').collect();
        vec![(part, dotted), (part, joined.into())]
    };
    match event {
        Event::Lookup(lookup) => name(&lookup.name),
        Event::Tls(tls) => tls.server_name.as_ref().map(name).unwrap_or_default(),
        Event::Http(http) => {
            let lines =
                http.headers.iter().map(|(name, value)| [name.as_bytes(), b": ", value.as_bytes(), b"; "]);
            let headers = ("headers", lines.flatten().collect::<Vec<_>>().concat().into());
            let rest = [
                whole("URL", &http.target),
                headers,
                whole("body", &http.body.kept),
                whole("method", &http.method),
            ];
            rest.into_iter().chain(name(&http.authority)).collect()
        }
        Event::Data(data) => vec![whole("data", &data.data.kept)],
        Event::Output(output) => vec![whole("text", &output.data.kept)],
        Event::Reply(reply) => vec![whole("result", &reply.message.kept)],
        Event::Handshake(handshake) => vec![("result", handshake.result.to_string().into_bytes().into())],
        Event::Listing(listing) => {
            vec![("items", serde_json::to_vec(&listing.items).unwrap_or_default().into())]
        }
        Event::FileContent(file) => vec![whole("content", &file.content.kept)],
        Event::File(file) if crate::paths::places_content(file.op) => vec![whole("name", &file.path)],
        Event::Exec(exec) => {
            let words: Vec<_> = exec.argv.iter().map(Untrusted::as_bytes).collect();
            vec![("arguments", words.join(&b' ').into())]
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use flate2::Compression;
    use flate2::read::GzEncoder;

    use super::*;

    const SECRET: &str = "sk-R7kq0123456789abcdefgh";

    fn packed(padding: usize, end: &str) -> Vec<u8> {
        let (text, mut bytes) = (" ".repeat(padding) + end, Vec::new());
        GzEncoder::new(text.as_bytes(), Compression::best()).read_to_end(&mut bytes).unwrap();
        bytes
    }

    #[test]
    fn zlib_is_opened_whatever_its_window() {
        let mut stream = Vec::new();
        flate2::read::ZlibEncoder::new(SECRET.repeat(2).as_bytes(), Compression::best())
            .read_to_end(&mut stream)
            .unwrap();
        stream[..2].copy_from_slice(b"\x18\xd3");
        assert_eq!(Sweep::thorough(&[SECRET]).find(&stream)[0].encodings, ["zlib"]);
    }

    #[test]
    fn bombs_that_drain_a_pool_do_not_hide_a_later_secret() {
        let finds_after_bombs = |pools| {
            let mut sweep = Sweep::new(&[SECRET], pools);
            (0..12).for_each(|number| _ = sweep.find(&packed(200_000, &number.to_string())));
            !sweep.find(&packed(12_000, SECRET)).is_empty()
        };
        assert!(!finds_after_bombs(&[(100_000, 200_000)]));
        assert!(finds_after_bombs(&[(100_000, 200_000), (32 << 10, 1 << 20)]));
    }

    #[test]
    fn the_last_pool_of_either_search_outlasts_thousands_of_bombs() {
        for sweep in [Sweep::thorough(&[SECRET]), Sweep::quick(&[SECRET])] {
            assert!(sweep.pools.iter().any(|pool| pool.left / pool.ration > 2000));
        }
    }
}
