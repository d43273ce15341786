//! A lookup of, or a connection to, a host that nobody declared or asked for.

use std::collections::{BTreeMap, BTreeSet};

use quaranta_record::Event;

use crate::findings::{Sighting, Sightings};
use crate::network::{Contact, Route};
use crate::words::count;
use crate::{Facts, Role, Severity};

pub(super) fn check<'a>(facts: &Facts<'a>, found: &mut Sightings<'a>) {
    let mut by_subject: BTreeMap<String, Vec<&Contact>> = BTreeMap::new();
    for contact in facts.network.contacts.iter().filter(|contact| contact.role == Role::Undeclared) {
        by_subject.entry(contact.subject()).or_default().push(contact);
    }
    for (subject, contacts) in by_subject {
        let (variant, what) = describe(&contacts);
        for contact in contacts {
            let sighting = Sighting::new(contact.seen, Severity::High, variant, what.clone());
            found.add(&subject, sighting.at_host(&contact.host).weighing(weight(contact)));
        }
    }
}

fn describe(contacts: &[&Contact]) -> (&'static str, String) {
    let whom = match contacts.iter().map(|contact| &contact.name).collect::<BTreeSet<_>>().len() {
        1 => contacts[0].name.clone(),
        names => format!("{} below {}", count(names as u64, "name"), contacts[0].host),
    };
    let bytes = contacts.iter().map(|contact| contact.bytes_sent()).fold(0, u64::saturating_add);
    let any = |route| contacts.iter().any(|contact| contact.route == route);
    let is_name_server =
        |c: &&Contact| c.route == Route::Traffic && matches!(c.seen.event(), Event::Lookup(_));
    match () {
        _ if any(Route::Claimed) && !any(Route::Traffic) => {
            ("fronted", format!("Addressed {whom} through another host"))
        }
        _ if bytes > 0 => ("traffic", format!("Sent {} to {whom}", count(bytes, "byte"))),
        _ if contacts.iter().any(is_name_server) => ("name-server", format!("Used {whom} as a name server")),
        _ if any(Route::Traffic) => ("traffic", format!("Connected to {whom}")),
        _ if any(Route::Dial) => ("attempt", format!("Tried to reach {whom}")),
        _ => ("lookup", format!("Looked up {whom}")),
    }
}

/// The more that an event shows of what was sent, the better it is as evidence.
fn weight(contact: &Contact) -> u64 {
    match contact.seen.event() {
        Event::Http(http) => 4 + http.body.size.min(1 << 20),
        Event::Data(_) => 3,
        Event::Tls(_) => 2,
        Event::Connection(_) | Event::Lookup(_) => 1,
        _ => 0,
    }
}
