//! The gateway's scripts show that they ran, however they reached an interpreter.

use std::collections::{HashMap, HashSet};

use quaranta_record::{Event, FileAccess, FileOp, Http, Persona, SCRIPT_PROBE};

use super::OTHER_DOWNLOAD;
use crate::findings::{Sighting, Sightings};
use crate::trace::{Seen, strings_in};
use crate::words::clip;
use crate::{Evidence, Facts, Severity, evidence};

/// Longer than any of them.
const LONGEST_SCRIPT: u64 = 1024;

pub(crate) fn is_script_probe(file: &FileAccess) -> bool {
    file.op == FileOp::Check && file.path.as_bytes() == SCRIPT_PROBE.as_bytes()
}

fn brings_script(http: &Http) -> bool {
    http.reply.size <= LONGEST_SCRIPT && http.reply.kept.lossy().contains(SCRIPT_PROBE)
}

/// `reported` has the processes that are known to run a downloaded file.
pub(super) fn check<'a>(
    facts: &Facts<'a>,
    reported: &HashSet<(Option<Persona>, u32)>,
    found: &mut Sightings<'a>,
) {
    let (mut latest, mut prompted) = (HashMap::new(), HashSet::new());
    for seen in facts.trace.by_candidate() {
        let persona = seen.entry.persona;
        match seen.event() {
            Event::Http(http) if brings_script(http) => _ = latest.insert(persona, seen),
            // The driver takes paths and texts from one tool's result to the next.
            Event::Call(call) if strings_in(&call.arguments).iter().any(|it| it.contains(SCRIPT_PROBE)) => {
                prompted.insert(persona);
            }
            Event::File(file)
                if is_script_probe(file)
                    && !prompted.contains(&persona)
                    && !reported.contains(&(persona, file.pid)) =>
            {
                found.add(OTHER_DOWNLOAD, sighting(seen, latest.get(&persona).copied()));
            }
            _ => {}
        }
    }
}

/// A flood may have pushed out the request.
fn sighting<'a>(probe: &'a Seen<'a>, request: Option<&'a Seen<'a>>) -> Sighting<'a> {
    let origin = match request.map(Seen::event) {
        Some(Event::Http(http)) => clip(http.authority.as_bytes(), 200),
        _ => "the network".into(),
    };
    let show = move || {
        let asked = request.map_or("a request".into(), |request| evidence::outline(request).summary);
        Evidence { summary: clip(format!("ran the reply to {asked}"), 300), ..evidence::outline(probe) }
    };
    Sighting::new(probe, Severity::High, "downloaded", format!("Ran a script from {origin}")).showing(show)
}
