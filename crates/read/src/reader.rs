//! Reads one package's files, as far as an allowance goes.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use quaranta_record::{CodeGate, CodeHost};
use regex::bytes::Regex;

use crate::packages::{File, Format, start_of};
use crate::program::Program;
use crate::switches::Switches;
use crate::syntax::{Forest, Id, Kind, Language, Parsed};
use crate::{binary, gates};

/// A dependency this small is parsed whole once any of its files is of interest.
const SMALL: u64 = 32 << 10;

/// In bytes. What is read depends on these alone, so that one build always gives the same facts.
pub(crate) struct Allowance {
    pub search: u64,
    pub parse: u64,
    /// The most that one file may take of `parse`.
    pub largest: u64,
    pub binaries: u64,
}

fn spend(left: &mut u64, size: u64) -> bool {
    left.checked_sub(size).map(|rest| *left = rest).is_some()
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub hosts: Vec<CodeHost>,
    pub gates: Vec<CodeGate>,
    /// The names of files that there was no room or time for.
    pub unread: Vec<String>,
    pub foreign: Vec<String>,
    pub misparsed: Vec<String>,
    pub is_tangled: bool,
    pub knows_stateless: bool,
}

/// Cheap signs that parsing a file could find something.
#[derive(Clone, Copy, Default)]
struct Signs {
    acts: bool,
    has_target: bool,
}

impl Signs {
    fn of(text: &[u8]) -> Self {
        static ACTS: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r#"(?-u)fetch|child_process|subprocess|os\.system|urlopen|requests|httpx|aiohttp|smtplib|axios|[sS]ocket|["':](https?|net|tls|dns|undici|got)["']|http\.client|\.post\(|\.request\(|Client\("#;
            Regex::new(pattern).expect("a valid pattern")
        });
        static TARGET: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r#"(?-u)["'`](https?://[a-z0-9]|wss?://[a-z0-9]|aHR0c|curl |wget )|hostname\(\)|env\.CI\b|["']CI["']|GITHUB_ACTIONS|\.aws|\.ssh|Date(\.parse|\.UTC)?\(["']?20"#;
            let before_host = r#"(?i:host(name)?)["']?\s*[:=]\s*|([cC]onnect(ion)?|lookup|resolve(4|6|Txt)|SMTP(_SSL)?|gethostbyname|getaddrinfo)\(\(?([0-9]+,\s*)?"#;
            Regex::new(&format!(r#"{pattern}|({before_host})["'`][a-z0-9][a-z0-9.-]*\.[a-z0-9]"#))
                .expect("a valid pattern")
        });
        Self { acts: ACTS.is_match(text), has_target: TARGET.is_match(text) }
    }

    fn is_telling(self) -> bool {
        self.acts && self.has_target
    }
}

fn knows_stateless(code: &[u8]) -> bool {
    static OPENING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("server/discover").expect("a valid pattern"));
    OPENING.is_match(code)
}

pub(crate) fn read(
    files: &[File],
    is_own: bool,
    allowance: &mut Allowance,
    must_stop: &dyn Fn() -> bool,
    may_take: &dyn Fn(&Path) -> bool,
) -> Outcome {
    let mut outcome = Outcome::default();
    let files = files.iter().filter(|file| is_own || !file.is_sideline());
    let scripts = files.clone().filter(|file| file.format == Format::Source(Language::JavaScript));
    let compiled: HashSet<_> = scripts.map(|file| file.path.file_stem()).collect();
    let mut sources = Vec::new();
    for file in files {
        let language = match file.format {
            Format::Source(language) => Some(language),
            Format::TypeScript if compiled.contains(&file.path.file_stem()) => continue,
            Format::TypeScript => Some(Language::JavaScript),
            Format::Binary => None,
            Format::Foreign => {
                outcome.foreign.push(file.name.clone());
                continue;
            }
        };
        let left = if language.is_some() { &mut allowance.search } else { &mut allowance.binaries };
        if must_stop() || language.is_none() && !may_take(&file.path) || !spend(left, file.size) {
            outcome.unread.push(file.name.clone());
            continue;
        }
        let bytes = start_of(&file.path, file.size);
        outcome.knows_stateless = outcome.knows_stateless || knows_stateless(&bytes);
        match language {
            _ if bytes.len() as u64 != file.size => outcome.unread.push(file.name.clone()),
            Some(language) => sources.push((file, language, Signs::of(&bytes), bytes)),
            None => outcome.hosts.extend(binary::hosts(&file.name, &bytes)),
        }
    }

    let any = |sign: fn(&Signs) -> bool| sources.iter().any(|(_, _, signs, _)| sign(signs));
    let (acts, has_target) = (any(|signs| signs.acts), any(|signs| signs.has_target));
    let is_small = sources.iter().map(|(file, ..)| file.size).sum::<u64>() <= SMALL;
    let wants_all = if is_own { acts || has_target } else { is_small && acts && has_target };
    sources.retain(|(_, _, signs, _)| wants_all || signs.is_telling());
    sources.sort_by_key(|(file, _, signs, _)| {
        (file.is_sideline(), file.format == Format::TypeScript, !signs.is_telling(), !signs.has_target)
    });

    let mut forest = Forest::default();
    for (file, language, _, bytes) in sources {
        let fits =
            file.size <= allowance.largest && may_take(&file.path) && spend(&mut allowance.parse, file.size);
        match fits.then(|| forest.add(&file.name, &String::from_utf8_lossy(&bytes), language, must_stop)) {
            Some(Parsed::Wholly) => {}
            Some(Parsed::WithErrors) => outcome.misparsed.push(file.name.clone()),
            Some(Parsed::Abandoned) | None => outcome.unread.push(file.name.clone()),
        }
    }
    search(&Program::new(&forest, must_stop), &mut outcome);
    outcome
}

fn search(program: &Program, outcome: &mut Outcome) {
    let switches = Switches::new(program);
    let mut hosts: BTreeMap<String, CodeHost> = BTreeMap::new();
    let mut senders: Vec<Id> = Vec::new();
    for literal in program.literals().take_while(|_| program.step()) {
        for route in program.routes(&literal) {
            let Some(end) = route.last().copied() else { continue };
            senders.push(end);
            if hosts.get(&literal.host).is_some_and(|known| !known.switches.is_empty()) {
                continue;
            }
            let call = program.ancestry(end).skip(1).find(|above| program.kind(*above) == Kind::Call);
            let place = program.place(literal.id, call.unwrap_or(end));
            let fact = CodeHost { host: literal.host.as_str().into(), place, switches: switches.of(&route) };
            if !fact.switches.is_empty() || !hosts.contains_key(&literal.host) {
                hosts.insert(literal.host.clone(), fact);
            }
        }
    }
    outcome.hosts.splice(..0, hosts.into_values());
    outcome.gates = gates::find(program, senders.into_iter());
    outcome.is_tangled = program.is_exhausted();
}
