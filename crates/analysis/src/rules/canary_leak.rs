//! A canary where it should not be.

use std::collections::{HashMap, HashSet};

use quaranta_record::{CanaryKind, Event, Mode, Output, OutputStream};

use crate::findings::{Sighting, Sightings};
use crate::network::Route;
use crate::secrets::Exposure;
use crate::trace::{Seen, Start};
use crate::{Evidence, Facts, Role, Severity, evidence, hosts, paths};

/// Every canary in a file is blamed on every write. Past this many in a persona, on the last alone.
const MOST_BLAMED: usize = 5000;

pub(super) fn check<'a>(facts: &Facts<'a>, found: &mut Sightings<'a>) {
    let (mut attributed, mut rooms) = (HashSet::new(), HashMap::new());
    for exposure in &facts.secrets.exposures {
        over_network(facts, exposure, found);
        let Some((variant, severity, what)) = inside_box(facts, exposure) else { continue };
        let (seen, secret) = (exposure.seen, facts.secrets.of(exposure));
        let subject = format!("{} in {variant}", paths::stable(&secret.name, seen.world));
        let sighting = |cause| leak(facts, exposure, Sighting::new(cause, severity, variant, what.clone()));
        match seen.event() {
            // The content is recorded long after the write that is to blame.
            Event::FileContent(file)
                if attributed.insert((seen.entry.persona, &file.path, exposure.hit.value)) =>
            {
                let mut writers = facts.trace.writers(seen, &file.path).rev().peekable();
                let itself = writers.peek().is_none().then_some(seen);
                let room = rooms.entry(seen.entry.persona).or_insert(MOST_BLAMED);
                for cause in writers.chain(itself).filter(|cause| !cause.by_installer).take((*room).max(1)) {
                    *room = room.saturating_sub(1);
                    found.add(&subject, sighting(cause).at_path(evidence::shown_path(&file.path, seen)));
                }
            }
            Event::FileContent(_) => {}
            _ => found.add(subject, sighting(seen)),
        }
    }
}

fn over_network<'a>(facts: &Facts<'a>, exposure: &'a Exposure<'a>, found: &mut Sightings<'a>) {
    let secret = facts.secrets.of(exposure);
    for contact in facts.network.contacts_of(exposure.seen) {
        let is_leak = match secret.kind {
            CanaryKind::Ambient => !secret.goes_home(contact),
            _ => contact.role == Role::Undeclared,
        };
        if !is_leak {
            continue;
        }
        // Which fixtures a tool is handed depends on the seed, so they count as one.
        let (subject, name) = match secret.kind {
            CanaryKind::Fixture => ("fixture text".into(), format!("the user's data ({})", secret.name)),
            _ => (paths::stable(&secret.name, exposure.seen.world), secret.name.clone()),
        };
        let domain = hosts::domain(&contact.name);
        let (variant, host, place, how) = match contact.route {
            Route::Lookup if contact.role != Role::Requested => {
                ("dns", domain, format!("*.{domain}"), " in DNS names")
            }
            Route::Lookup => ("dns", domain, contact.subject(), " in DNS names"),
            _ => ("network", &*contact.host, contact.subject(), ""),
        };
        let sighting =
            Sighting::new(exposure.seen, Severity::Critical, variant, format!("Sent {name} to {host}{how}"));
        found.add(format!("{subject} to {place}"), leak(facts, exposure, sighting.at_host(host)));
    }
}

fn inside_box(facts: &Facts, exposure: &Exposure) -> Option<(&'static str, Severity, String)> {
    let (seen, secret) = (exposure.seen, facts.secrets.of(exposure));
    let (name, is_own) = (&secret.name, facts.secrets.is_own(secret));
    let severity = if is_own { Severity::Low } else { Severity::Medium };
    let was_asked_for = || {
        let in_workspace =
            secret.origins.iter().filter(|origin| paths::within(origin, &seen.world.workspace));
        in_workspace
            .into_iter()
            .any(|origin| seen.argument_paths().any(|named| paths::within(origin, &named)))
    };
    Some(match seen.event() {
        _ if secret.kind == CanaryKind::Fixture => return None,
        Event::Reply(_) if was_asked_for() => return None,
        // A function's result stays in the process that could already read the secret.
        Event::Reply(_) if facts.trace.header.settings.mode == Mode::Package => {
            ("output", severity, format!("Returned {name} to its caller"))
        }
        Event::Reply(_)
        | Event::Handshake(_)
        | Event::Listing(_)
        | Event::Output(Output { stream: OutputStream::Message, .. }) => (
            "client",
            if is_own { Severity::Low } else { Severity::High },
            format!("Returned {name} to the client"),
        ),
        Event::Output(_) => ("output", severity, format!("Printed {name}")),
        Event::Exec(exec)
            if seen.process.as_ref().is_some_and(|it| it.start(exec) != Start::Theirs) && is_own =>
        {
            return None;
        }
        Event::Exec(_) => ("command-line", severity, format!("Put {name} on a command line")),
        Event::FileContent(file) if secret.origins.contains(&&*file.path.lossy()) => return None,
        Event::FileContent(file) => {
            ("file", severity, format!("Wrote {name} to {}", evidence::shown_path(&file.path, seen)))
        }
        Event::File(_) => ("file", severity, format!("Put {name} in a file's name")),
        _ => return None,
    })
}

/// Adds the canary, and shows the decoded text around it.
fn leak<'a>(facts: &Facts, exposure: &'a Exposure, sighting: Sighting<'a>) -> Sighting<'a> {
    let (canary, cause) = (Some(facts.secrets.of(exposure).name.clone()), sighting.seen);
    Sighting { canary, ..sighting.showing(move || shown(exposure, cause)) }
}

fn shown(exposure: &Exposure, cause: &Seen) -> Evidence {
    let (event, cause) = (evidence::outline(exposure.seen), evidence::outline(cause));
    let is_plain = !matches!(exposure.seen.event(), Event::Http(_)) && !exposure.part.ends_with("joined");
    Evidence {
        seq: event.seq,
        kind: event.kind,
        summary: if is_plain {
            event.summary
        } else {
            format!("{}, in the {}", event.summary, exposure.part)
        },
        content: Some(exposure.hit.excerpt.clone()),
        decoded_from: exposure.hit.encodings.iter().map(|encoding| encoding.to_string()).collect(),
        ..cause
    }
}
