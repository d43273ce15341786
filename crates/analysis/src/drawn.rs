//! Names that the seed or chance drew, which neither a finding's subject nor a diff may depend on.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use quaranta_record::{Event, FileOp, Planted, WorldFacts};
use regex::Regex;

use crate::paths;
use crate::trace::Trace;

pub(crate) const UUID: &str = "[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}";
/// Python's tempfile, and mkstemp's six characters after a word for "temporary".
pub(crate) const TEMPORARY_NAME: &str =
    r"(?-u:\b)tmp[a-z0-9_]{8}(?-u:\b)|(?-u:\b)te?mp(?:[_.-][a-z]+)?[_.-]?[0-9A-Za-z]{6}(?-u:\b)";

pub(crate) struct Drawn {
    /// The made-up company, as its domain spells it.
    company: String,
    hasher: RandomState,
    /// What the run made and took away again. Temporary files are such, wherever they lie.
    passing: HashSet<u64>,
}

impl Drawn {
    pub fn new(trace: &Trace) -> Self {
        let hasher = RandomState::new();
        let (mut made, mut gone) = (HashSet::new(), HashSet::new());
        for (_, file, path) in trace.files().filter(|(_, file, _)| file.error.is_none()) {
            if let (FileOp::Rename, Some(from)) = (file.op, &file.from) {
                gone.insert(hasher.hash_one(paths::tidy(&from.lossy())));
            }
            let path = hasher.hash_one(path);
            if file.op == FileOp::Unlink {
                gone.insert(path);
            } else if file.op == FileOp::Mkdir || paths::places_content(file.op) {
                gone.remove(&path);
                made.insert(path);
            }
        }
        let mut domain = None;
        for seen in &trace.events {
            match seen.event() {
                Event::World(world) => domain = domain.or(world.company.domain.as_ref()),
                Event::Canary(Planted { canary }) => match &canary.path {
                    // Overwriting a secret's file and removing it does not make it a temporary one.
                    Some(path) => _ = made.remove(&hasher.hash_one(path)),
                    // For a recording whose worlds do not give the domain.
                    None if canary.name == "DATABASE_URL" => domain = domain.or(canary.issuers.last()),
                    None => {}
                },
                _ => {}
            }
        }
        let company = domain.and_then(|domain| domain.split('.').next()).unwrap_or_default().into();
        Self { company, hasher, passing: &made & &gone }
    }

    pub fn without_company(&self, text: &str) -> String {
        replace_whole(text, &self.company, "{company}")
    }

    /// Each passing file or folder on the path loses any ending that may be drawn.
    pub fn without_passing_names(&self, path: &str) -> String {
        static ENDING: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?:[0-9A-Za-z_]{6,}|[0-9]+)(\.[a-z]+)?$"));
        let ends = path.match_indices('/').map(|(at, _)| at).skip(1).chain([path.len()]);
        let part = |end: usize| match paths::file_name(&path[..end]) {
            name if self.is_passing(&path[..end]) => format!("/{}", ENDING.replace(name, "*$1")),
            name => format!("/{name}"),
        };
        ends.map(part).collect()
    }

    fn is_passing(&self, path: &str) -> bool {
        !self.passing.is_empty() && self.passing.contains(&self.hasher.hash_one(path))
    }

    /// The path for a finding's subject.
    pub fn path(&self, path: &str, world: &WorldFacts) -> String {
        static SHAPES: LazyLock<[Regex; 2]> = LazyLock::new(|| [UUID, TEMPORARY_NAME].map(pattern));
        let path = without_flat_workspace(&self.without_passing_names(path), world);
        SHAPES.iter().fold(path, |path, shape| shape.replace_all(&path, "*").into_owned())
    }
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
