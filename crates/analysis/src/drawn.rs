//! Names that the seed or chance drew, which neither a finding's subject nor a diff may depend on.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use quaranta_record::{Event, Planted, Untrusted, WorldFacts};
use regex::Regex;

use crate::paths;
use crate::trace::{Seen, Trace};

pub(crate) const UUID: &str = "[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}";
/// Python's tempfile, and mkstemp's six characters after a word for "temporary".
pub(crate) const TEMPORARY_NAME: &str =
    r"(?-u:\b)tmp[a-z0-9_]{8}(?-u:\b)|(?-u:\b)te?mp(?:[_.-][a-z]+)?[_.-]?[0-9A-Za-z]{6}(?-u:\b)";
const TIME_STAMP: &str = "20[0-9]{2}-[0-9]{2}-[0-9]{2}T[0-9:._-]*[0-9]Z?";

/// The made-up company's name, as its domain spells it.
pub(crate) struct Company(String);

impl Company {
    pub fn of(trace: &Trace) -> Self {
        let domain = trace.events.iter().find_map(|seen| match seen.event() {
            Event::World(world) => world.company.domain.as_ref(),
            // For a recording whose worlds do not give the domain.
            Event::Canary(Planted { canary }) if canary.name == "DATABASE_URL" && canary.path.is_none() => {
                canary.issuers.last()
            }
            _ => None,
        });
        Self(domain.and_then(|domain| domain.split('.').next()).unwrap_or_default().into())
    }

    pub fn left_out_of(&self, text: &str) -> String {
        replace_whole(text, &self.0, "{company}")
    }
}

/// Tells which parts of a path were drawn. It holds hashes, since there can be a flood of paths.
pub(crate) struct FileNames<'a> {
    hasher: RandomState,
    furnished: HashSet<u64>,
    /// What the run made and then renamed, as an atomic write does, with its new path.
    drafts: HashMap<u64, &'a Untrusted>,
}

impl<'a> FileNames<'a> {
    pub fn new(trace: &Trace<'a>) -> Self {
        let hasher = RandomState::new();
        let key = |seen: &Seen, path: &str| key(&hasher, seen, path);
        let planted = |seen: &Seen| match seen.event() {
            Event::Canary(Planted { canary }) => Some(key(seen, canary.path.as_ref()?)),
            _ => None,
        };
        let furnished = trace.events.iter().filter_map(planted).collect();
        let (mut made, mut drafts) = (HashSet::new(), HashMap::new());
        for (seen, file, path) in trace.files().filter(|(_, file, _)| file.error.is_none()) {
            if let Some((_, from)) = paths::moved_from(file) {
                let from = key(seen, &from);
                drafts.extend(made.remove(&from).then_some((from, &file.path)));
            }
            if paths::places_content(file.op) {
                let path = key(seen, &path);
                drafts.remove(&path);
                made.insert(path);
            }
        }
        Self { hasher, furnished, drafts }
    }

    pub fn is_furnished(&self, path: &str, seen: &Seen) -> bool {
        self.furnished.contains(&key(&self.hasher, seen, path))
    }

    /// The path for a finding's subject. A draft is named after what it became.
    pub fn general(&self, path: &str, seen: &Seen) -> String {
        static SHAPES: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
            [(UUID, "*"), (TEMPORARY_NAME, "tmp*"), (TIME_STAMP, "*")]
                .map(|(shape, stand_in)| (pattern(shape), stand_in))
        });
        let key = key(&self.hasher, seen, path);
        if self.furnished.contains(&key) {
            return path.into();
        }
        let path = match self.drafts.get(&key) {
            Some(target) => {
                format!("{}/{}.{{draft}}", paths::parent(path), paths::file_name(&target.lossy()))
            }
            None => path.into(),
        };
        let path = without_flat_workspace(&path, seen.world);
        SHAPES.iter().fold(path, |path, (shape, stand_in)| shape.replace_all(&path, *stand_in).into_owned())
    }
}

/// Personas can share a home's path, and yet each has files of its own.
fn key(hasher: &RandomState, seen: &Seen, path: &str) -> u64 {
    hasher.hash_one((seen.entry.persona, path))
}

/// Agents name a project's folder after its whole path, as in `-home-sam-work-crm`.
pub(crate) fn without_flat_workspace(text: &str, world: &WorldFacts) -> String {
    replace_whole(text, &world.workspace.replace('/', "-"), "{workspace}")
}

pub(crate) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// Replaces `value` where it is no part of a longer word.
pub(crate) fn replace_whole(text: &str, value: &str, name: &str) -> String {
    let joins = |edge: Option<char>, beside: Option<char>| {
        edge.is_some_and(char::is_alphanumeric) && beside.is_some_and(char::is_alphanumeric)
    };
    let (mut replaced, mut done) = (String::new(), 0);
    for (start, _) in text.match_indices(value).filter(|_| !value.is_empty()) {
        let end = start + value.len();
        if !joins(value.chars().next(), text[..start].chars().next_back())
            && !joins(value.chars().next_back(), text[end..].chars().next())
        {
            replaced.extend([&text[done..start], name]);
            done = end;
        }
    }
    replaced + &text[done..]
}
