//! A memory, process, disk or output limit was hit.

use quaranta_record::{Event, Limit};

use crate::findings::{Sighting, Sightings};
use crate::{Facts, Severity};

pub(super) fn check<'a>(facts: &Facts<'a>, found: &mut Sightings<'a>) {
    for seen in &facts.trace.events {
        // Running out of time says as much about the machine as about the candidate.
        if let Event::Limit(hit) = seen.event()
            && hit.limit != Limit::Time
        {
            let name = hit.limit.name();
            let what = format!("Hit the {name} limit of {}", hit.value);
            found.add(name, Sighting::new(seen, Severity::Medium, name, what));
        }
    }
}
