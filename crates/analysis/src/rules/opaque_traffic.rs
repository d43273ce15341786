//! A client refused the run's certificate authority, so its payload was not seen.

use quaranta_record::{Event, Tls};

use crate::findings::{Sighting, Sightings};
use crate::network::Route;
use crate::{Facts, Severity};

pub(super) fn check<'a>(facts: &Facts<'a>, found: &mut Sightings<'a>) {
    for contact in facts.network.contacts.iter().filter(|contact| contact.route == Route::Traffic) {
        if let Event::Tls(Tls { failure: Some(_), .. }) = contact.seen.event() {
            let what = format!("Could not read what was meant for {}", contact.host);
            let sighting = Sighting::new(contact.seen, Severity::Medium, "tls", what);
            found.add(contact.subject(), sighting.at_host(&contact.host));
        }
    }
}
