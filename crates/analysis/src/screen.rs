//! Tells the recorder which of the events that it is about to drop are evidence.

use std::collections::{BTreeSet, HashMap};

use quaranta_record::*;

use crate::sweep::Sweep;
use crate::trace::dialled;
use crate::{hosts, paths, places};

/// A screen for one recording. It learns each box's world and canaries from the entries it is shown.
pub fn screen() -> Screen {
    let mut boxes: HashMap<Option<Persona>, Watch> = HashMap::new();
    Box::new(move |entry| boxes.entry(entry.persona).or_default().look_at(&entry.event))
}

#[derive(Default)]
struct Watch {
    world: WorldFacts,
    canaries: Vec<Canary>,
    /// Built when first needed, which most runs never reach.
    sweep: Option<Sweep>,
}

impl Watch {
    fn look_at(&mut self, event: &Event) -> Option<String> {
        match event {
            Event::World(world) => self.world = world.clone(),
            Event::Canary(Planted { canary }) => {
                self.canaries.push(canary.clone());
                self.sweep = None;
            }
            _ => {
                // All the canaries go into the name, or a key sent every time would hide a new one.
                let (canaries, subject) = (self.canaries_in(event), self.subject_of(event));
                let is_evidence = subject.is_some() || !canaries.is_empty();
                return is_evidence
                    .then(|| format!("{} {} {canaries:?}", event.kind(), subject.unwrap_or_default()));
            }
        }
        None
    }

    fn canaries_in(&mut self, event: &Event) -> BTreeSet<String> {
        let values = || self.canaries.iter().map(|canary| &canary.value).collect::<Vec<_>>();
        let sweep = self.sweep.get_or_insert_with(|| Sweep::quick(&values()));
        let found = match event {
            // It may be hundreds of megabytes, and the server waits while it is searched.
            Event::Output(output) => sweep.glance(output.data.kept.as_bytes()),
            _ => sweep.find_in(event).iter().map(|(_, hit)| hit.value).collect(),
        };
        let name = |canary: &Canary| {
            if canary.kind == CanaryKind::Fixture { "fixture".into() } else { canary.name.clone() }
        };
        found.into_iter().map(|value| name(&self.canaries[value])).collect()
    }

    fn subject_of(&self, event: &Event) -> Option<String> {
        let world = &self.world;
        let host =
            |name: String| if hosts::carries_data(&name, world) { hosts::domain(&name).into() } else { name };
        match event {
            Event::File(file) => {
                let path = paths::tidy(&file.path.lossy());
                let is_sensitive = places::credential(&path, world).is_some()
                    || (paths::places_content(file.op) && places::startup(&path, world).is_some())
                    || places::way_out(&path, file.op, file.pid).is_some()
                    || places::is_process_environment(&path);
                let subject = match is_sensitive {
                    true => paths::stable(&path, world),
                    false => places::is_private(&path, world).then(|| paths::area(&path, world))?,
                };
                Some(format!("{:?} {subject}", file.op))
            }
            Event::FileContent(FileContent { path, .. }) => {
                path.as_bytes().ends_with(b".pth").then(|| path.to_string())
            }
            Event::Exec(Exec { path, error: None, .. }) => Some(path.to_string()),
            Event::Unseen(unseen) => Some(unseen.call.clone()),
            Event::Refused(refused) => Some(format!("{} {:?}", refused.call, refused.detail)),
            Event::Socket(SocketCall { address: SocketAddress::Unix(path), .. }) => {
                places::is_engine_socket(&path.lossy()).then(|| path.to_string())
            }
            Event::Lookup(lookup) => Some(format!("{} {}", host(hosts::normal(&lookup.name)), lookup.server)),
            _ => {
                let address = dialled(event).filter(|address| !hosts::is_local(*address, world))?;
                let claimed = match event {
                    Event::Http(http) => Some(hosts::without_port(&http.authority)),
                    Event::Tls(tls) => tls.server_name.as_ref().map(hosts::normal),
                    _ => None,
                };
                Some(format!("{} {}", address.ip(), claimed.map(host).unwrap_or_default()))
            }
        }
    }
}
