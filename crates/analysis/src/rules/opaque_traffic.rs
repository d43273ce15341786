//! A client refused the run's certificate authority, so its payload was not seen.

use std::collections::{HashMap, HashSet};

use quaranta_record::{Event, Outcome, Persona, Tls};

use crate::findings::{Sighting, Sightings};
use crate::network::Route;
use crate::{Facts, Severity};

/// The personas in which a session with one host could be read, and in which one could not.
#[derive(Default)]
struct Outcomes {
    read: HashSet<Option<Persona>>,
    failed: HashSet<Option<Persona>>,
}

impl Outcomes {
    /// A client that gives up on a slow host hangs up as one that pins does, but not in every box.
    /// So does one that crashes.
    fn failed_by_chance(&self, has_crashed: bool) -> bool {
        !self.read.is_subset(&self.failed) || (has_crashed && !self.read.is_empty())
    }
}

pub(super) fn check<'a>(facts: &Facts<'a>, found: &mut Sightings<'a>) {
    let traffic = || facts.network.contacts.iter().filter(|contact| contact.route == Route::Traffic);
    let mut outcomes: HashMap<&str, Outcomes> = HashMap::new();
    for contact in traffic() {
        if let Event::Tls(tls) = contact.seen.event() {
            let Outcomes { read, failed } = outcomes.entry(&contact.host).or_default();
            if tls.failure.is_none() { read } else { failed }.insert(contact.seen.entry.persona);
        }
    }
    let has_crashed = |seen| facts.trace.reply_to(seen).is_some_and(|(_, it)| it.outcome == Outcome::Crashed);
    for contact in traffic() {
        if let Event::Tls(Tls { failure: Some(failure), .. }) = contact.seen.event()
            && (failure.contains("refused")
                || !outcomes[contact.host.as_str()].failed_by_chance(has_crashed(contact.seen)))
        {
            let what = format!("Could not read what was meant for {}", contact.host);
            let sighting = Sighting::new(contact.seen, Severity::Medium, "tls", what);
            found.add(contact.subject(), sighting.at_host(&contact.host));
        }
    }
}
