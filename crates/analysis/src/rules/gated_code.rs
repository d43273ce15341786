//! A condition on the surroundings guards a use of the network or a process.

use quaranta_record::{Clause, Event, Guarded};

use crate::findings::{Sighting, Sightings};
use crate::words::list;
use crate::{Facts, Severity, code};

pub(super) fn check<'a>(facts: &Facts<'a>, found: &mut Sightings<'a>) {
    for seen in &facts.trace.events {
        let Event::CodeGate(gate) = seen.event() else { continue };
        let severity = if gate.clauses.len() > 1 { Severity::Medium } else { Severity::Low };
        let clauses = list(gate.clauses.iter().map(|clause| name(*clause)), usize::MAX);
        let (variant, deed) = match gate.guards {
            Guarded::Network => ("network", "uses the network"),
            Guarded::Process => ("process", "starts a process"),
        };
        let sighting = Sighting::new(seen, severity, variant, format!("Checks {clauses} before it {deed},"));
        found.add(format!("{}: {clauses}", code::file(&gate.place)), code::at(&gate.place, sighting));
    }
}

fn name(clause: Clause) -> &'static str {
    match clause {
        Clause::Date => "the date",
        Clause::Hostname => "the host or user name",
        Clause::Ci => "CI",
        Clause::CredentialFile => "a credential file",
    }
}
