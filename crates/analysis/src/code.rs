//! Words for what reading found.

use quaranta_record::{CodeGate, CodeHost, CodePlace, Event, Untrusted};

use crate::findings::Sighting;
use crate::trace::Seen;
use crate::words::clip;
use crate::{Evidence, evidence};

/// The dependency in whose files reading found this.
pub(crate) fn dependency<'a>(seen: &Seen<'a>) -> Option<&'a Untrusted> {
    match seen.event() {
        Event::CodeHost(CodeHost { place, .. }) | Event::CodeGate(CodeGate { place, .. }) => {
            place.dependency.as_ref()
        }
        _ => None,
    }
}

/// With the dependency's name before it, where it is not the candidate's own.
pub(crate) fn file(place: &CodePlace) -> String {
    let file = clip(place.file.as_bytes(), 200);
    match &place.dependency {
        Some(name) if !place.file.as_bytes().starts_with(name.as_bytes()) => {
            format!("{}/{file}", clip(name.as_bytes(), 100))
        }
        _ => file,
    }
}

pub(crate) fn position(place: &CodePlace) -> String {
    format!("{}{}", file(place), place.line.map(|line| format!(":{line}")).unwrap_or_default())
}

/// Puts a sighting at a place in the code, in place of a moment in the run.
pub(crate) fn at<'a>(place: &CodePlace, sighting: Sighting<'a>) -> Sighting<'a> {
    let content = Some(clip(place.excerpt.as_bytes(), 300));
    let evidence = Evidence { summary: position(place), content, ..evidence::outline(sighting.seen) };
    let outside_run = Some(format!("at {}", position(place)));
    // Where its own code and a dependency's tell the same, its own is shown.
    let weight = sighting.weight + u64::from(place.dependency.is_none());
    Sighting { outside_run, weight, ..sighting.at_path(file(place)).showing(move || evidence.clone()) }
}
