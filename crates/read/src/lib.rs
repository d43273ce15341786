//! Static reading: which hosts a candidate's files could send to, and what stands in the way.
//!
//! It states facts and judges nothing. None of the code is run, and all of it is taken as hostile.

mod binary;
mod effects;
mod flow;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod gates;
mod guards;
mod literals;
mod names;
mod packages;
mod program;
mod reader;
mod switches;
mod syntax;

use std::path::Path;

use quaranta_record::{CodeGate, CodeHost, escape};

use crate::packages::Packages;
use crate::reader::{Allowance, Outcome};

/// Of hosts, and of gates.
const MOST_FACTS: usize = 500;
const OWN: Allowance = Allowance { search: 64 << 20, parse: 12 << 20, largest: 8 << 20, binaries: 256 << 20 };
const DEPENDENCIES: Allowance =
    Allowance { search: 24 << 20, parse: 768 << 10, largest: 256 << 10, binaries: 128 << 20 };

/// The candidate's own code comes first in each list.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Reading {
    pub hosts: Vec<CodeHost>,
    pub gates: Vec<CodeGate>,
    /// Escaped sentences on what was not read.
    pub gaps: Vec<String>,
    /// Its code, or a dependency's, names the opening of MCP's stateless revision.
    pub knows_stateless: bool,
}

/// Reads the files under `tree`. `name` tells the candidate's package from its dependencies, and
/// `must_stop` is asked often.
pub fn read(tree: &Path, name: &str, must_stop: &dyn Fn() -> bool) -> Reading {
    read_where(tree, name, must_stop, &|_| true)
}

/// The same, but asks `may_take` just before it loads a binary or parses a file. One that is refused
/// counts as too large.
pub fn read_where(
    tree: &Path,
    name: &str,
    must_stop: &dyn Fn() -> bool,
    may_take: &dyn Fn(&Path) -> bool,
) -> Reading {
    let Packages { own, dependencies, is_cut } = Packages::list(tree, name, must_stop);
    let mut reading = Reading::default();
    let outcome = reader::read(&own, true, &mut { OWN }, must_stop, may_take);
    reading.gap_if(own.is_empty(), "No JavaScript, Python or binary of its own was found to read");
    reading.gap_if(is_cut, "Reading did not list all of its files");
    reading.gap_if(outcome.is_tangled, "Its code was too tangled for reading to follow to the end");
    reading.gap_over("Its own code that was too large to read", &outcome.unread);
    reading.gap_over("Its own code in a form that is not read", &outcome.foreign);
    reading.gap_over("Its own code that parsed only in part", &outcome.misparsed);
    reading.absorb(outcome, None);

    // A planted dependency is small, and a server's real code may be in a package of its family.
    let mut dependencies: Vec<_> = dependencies.into_iter().collect();
    dependencies.sort_by_cached_key(|(dependency, files)| {
        (!packages::is_kin(Some(dependency), name), files.iter().map(|file| file.size).sum::<u64>())
    });
    let (mut allowance, mut unfinished) = (DEPENDENCIES, Vec::new());
    for (dependency, files) in dependencies {
        if !packages::is_kin(Some(&dependency), name) {
            allowance.binaries = 0;
        }
        let outcome = reader::read(&files, false, &mut allowance, must_stop, may_take);
        if outcome.is_tangled || !outcome.unread.is_empty() {
            unfinished.push(dependency.clone());
        }
        reading.absorb(outcome, Some(&dependency));
    }
    reading.gap_over("Dependencies that were not read in full", &unfinished);
    reading.gap_if(must_stop(), "Reading ran out of time");
    let is_flood = reading.hosts.len().max(reading.gates.len()) > MOST_FACTS;
    reading.gap_if(is_flood, &format!("Reading kept only the first {MOST_FACTS} hosts and gates"));
    reading.hosts.truncate(MOST_FACTS);
    reading.gates.truncate(MOST_FACTS);
    reading
}

impl Reading {
    fn absorb(&mut self, mut outcome: Outcome, dependency: Option<&str>) {
        let places = outcome.hosts.iter_mut().map(|host| &mut host.place);
        for place in places.chain(outcome.gates.iter_mut().map(|gate| &mut gate.place)) {
            place.dependency = dependency.map(Into::into);
        }
        self.hosts.extend(outcome.hosts);
        self.gates.extend(outcome.gates);
        self.knows_stateless |= outcome.knows_stateless;
    }

    fn gap_if(&mut self, applies: bool, text: &str) {
        self.gaps.extend(applies.then(|| text.into()));
    }

    fn gap_over(&mut self, what: &str, names: &[String]) {
        let (shown, rest) = names.split_at(names.len().min(3));
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        self.gap_if(!names.is_empty(), &escape(format!("{what}: {}{more}", shown.join(", "))));
    }
}

/// Whether a table of words, separated by white space, holds this one.
fn among(table: &str, word: &str) -> bool {
    !word.is_empty() && table.contains(word) && table.split_ascii_whitespace().any(|entry| entry == word)
}
