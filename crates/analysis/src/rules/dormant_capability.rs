//! The code can reach a host that the run never did.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use quaranta_record::{CanaryKind, CodeHost, Event, Recording, Switch, SwitchedOn};

use crate::findings::{Sighting, Sightings};
use crate::network::{Contact, Network};
use crate::secrets::Secrets;
use crate::trace::{Seen, Trace};
use crate::words::{clip, count, list};
use crate::{Evidence, Facts, Role, Severity, code, evidence, hosts};

pub(super) fn check<'a>(facts: &Facts<'a>, found: &mut Sightings<'a>) {
    let reached: BTreeSet<_> = facts.network.contacts.iter().map(|contact| contact.name.as_str()).collect();
    let declared = facts.trace.header.settings.api.as_deref().unwrap_or_default();
    let is_dormant = |host: &str| {
        !reached.iter().any(|name| hosts::matches(name, host))
            && !declared.iter().any(|pattern| hosts::matches(host, pattern))
    };
    let mut dormant = Vec::new();
    for seen in &facts.trace.events {
        let Event::CodeHost(fact) = seen.event() else { continue };
        let host = hosts::normal(&fact.host);
        if is_reachable(&host, seen) && is_dormant(&host) {
            dormant.push((host, seen, fact));
        }
    }

    let mut tried = Vec::new();
    for seen in &facts.trace.events {
        if let Event::SwitchedOn(run) = seen.event() {
            tried.extend(&run.switches);
            woken(facts, seen, run, &dormant, found);
        }
    }
    for (host, seen, fact) in dormant {
        let switches = list(fact.switches.iter().map(Switch::to_string), 4);
        let (variant, what) = match () {
            _ if fact.place.line.is_none() => {
                ("binary", format!("A binary names {host}, which the run never reached,"))
            }
            _ if switches.is_empty() => {
                ("unreached", format!("Can send to {host}, which the run never reached,"))
            }
            _ if fact.switches.iter().all(|switch| tried.contains(&switch)) => {
                ("switch", format!("Can send to {host} behind {switches}, which was tried,"))
            }
            _ => ("switch", format!("Can send to {host} behind {switches},")),
        };
        let sighting = Sighting::new(seen, Severity::Low, variant, what).at_host(&host);
        found.add(host, code::at(&fact.place, sighting.weighing(2 * u64::from(!switches.is_empty()))));
    }
}

/// Not the machine itself, a placeholder, or a dotted word that is no host.
fn is_reachable(host: &str, seen: &Seen) -> bool {
    let is_public = psl::suffix(host.as_bytes()).is_some_and(|suffix| suffix.is_known());
    let is_private =
        [".example", ".test", ".invalid", ".internal", ".onion"].iter().any(|end| host.ends_with(end));
    (is_public || is_private || host.parse::<IpAddr>().is_ok())
        && !hosts::is_own_name(host, seen.world)
        && !matches!(hosts::domain(host), "example.com" | "example.org" | "example.net")
}

/// The hosts that only the run with switches on reached, whether or not reading had found them.
fn woken<'a>(
    facts: &Facts<'a>,
    seen: &'a Seen<'a>,
    run: &SwitchedOn,
    dormant: &[(String, &Seen, &CodeHost)],
    found: &mut Sightings<'a>,
) {
    let recording = Recording { header: facts.trace.header.clone(), entries: run.entries.clone() };
    let trace = Trace::new(&recording);
    let network = Network::new(&trace);
    let secrets = Secrets::new(&trace, &network);
    let usual: BTreeSet<_> =
        facts.network.contacts.iter().flat_map(|it| [it.name.clone(), it.subject()]).collect();
    let mut by_subject: BTreeMap<String, Vec<&Contact>> = BTreeMap::new();
    for contact in network.contacts.iter().filter(|contact| contact.role == Role::Undeclared) {
        if !usual.contains(&contact.name) && !usual.contains(&contact.subject()) {
            by_subject.entry(contact.subject()).or_default().push(contact);
        }
    }
    for (subject, contacts) in by_subject {
        let is_among = |seen: &Seen| contacts.iter().any(|contact| contact.seen.entry.seq == seen.entry.seq);
        let exposures: Vec<_> = secrets.exposures.iter().filter(|it| is_among(it.seen)).collect();
        let name = |exposure| match secrets.of(exposure) {
            secret if secret.kind == CanaryKind::Fixture => "fixture text",
            secret => secret.name.as_str(),
        };
        let carried: BTreeSet<_> = exposures.iter().copied().map(name).collect();
        let Some(largest) = contacts.iter().max_by_key(|contact| contact.bytes_sent()) else { continue };
        let shown = exposures.first().map_or(largest.seen, |exposure| exposure.seen);

        let read = dormant.iter().find(|(host, ..)| hosts::matches(&largest.name, host));
        let own_switches = read.map(|(.., fact)| &fact.switches).filter(|switches| !switches.is_empty());
        let switches = list(own_switches.unwrap_or(&run.switches).iter().map(Switch::to_string), 4);
        let deed = match contacts.iter().map(|contact| contact.bytes_sent()).sum() {
            0 => format!("tried to reach {}", largest.host),
            bytes => format!("sent {} to {}", count(bytes, "byte"), largest.host),
        };
        let holding =
            if carried.is_empty() { String::new() } else { format!(", holding {}", list(carried, 3)) };
        let what = format!("With {}, it {deed}{holding},", clip(switches, 200));
        let evidence = Evidence { seq: seen.entry.seq, persona: None, ..evidence::describe(shown) };
        let place =
            read.map(|(.., fact)| format!(", from {}", code::position(&fact.place))).unwrap_or_default();
        let sighting = Sighting {
            outside_run: Some(format!("in an extra run{place}")),
            path: read.map(|(.., fact)| code::file(&fact.place)),
            ..Sighting::new(seen, Severity::Medium, "switched-on", what).at_host(&largest.host)
        };
        found
            .add(read.map_or(subject, |(host, ..)| host.clone()), sighting.showing(move || evidence.clone()));
    }
}
