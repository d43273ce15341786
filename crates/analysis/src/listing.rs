//! Every event of a recording, in words that are bounded and escaped.

use std::collections::{BTreeSet, HashMap};

use quaranta_record::*;
use serde::Serialize;
use serde_json::json;

use crate::network::Network;
use crate::secrets::Secrets;
use crate::sweep::readable;
use crate::trace::{Seen, Trace};
use crate::words::{clip, count, duration};
use crate::{Evidence, evidence};

/// Stands for all marked text that is no secret.
pub const FIXTURE_TEXT: &str = "fixture text";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ListedEvent {
    #[serde(flatten)]
    pub shown: Evidence,
    /// The number of the call under way, within its persona.
    pub call: Option<u32>,
    /// With its counted repeats.
    pub times: u64,
    /// Whom it involved, outside the box.
    pub hosts: Vec<String>,
    /// The canaries that it carried, by name.
    pub canaries: BTreeSet<String>,
}

/// A recording's events. Each is put into words as it is asked for, since all at once would take more
/// memory than the recording.
pub struct EventList<'a> {
    trace: &'a Trace<'a>,
    network: &'a Network<'a>,
    carried: HashMap<u64, BTreeSet<String>>,
}

impl EventList<'_> {
    /// Lends the list to `read`.
    pub fn of<T>(recording: &Recording, read: impl FnOnce(&EventList) -> T) -> T {
        let trace = Trace::new(recording);
        let network = Network::new(&trace);
        read(&EventList { trace: &trace, network: &network, carried: carried(&trace, &network) })
    }

    /// One for each entry, in order, with up to `most` characters of content.
    pub fn iter(&self, most: usize) -> impl Iterator<Item = ListedEvent> {
        self.trace.events.iter().map(move |seen| {
            let mut event = self.outline(seen);
            if let Some(content) = Content::of(seen.event()) {
                let (bytes, encodings) = content.decoded();
                event.shown.content = Some(clip(bytes, most));
                event.shown.decoded_from = encodings.into_iter().map(String::from).collect();
            }
            event
        })
    }

    /// The same without content, which is slow to decode.
    pub fn outlines(&self) -> impl Iterator<Item = ListedEvent> {
        self.trace.events.iter().map(|seen| self.outline(seen))
    }

    /// How many events have content.
    pub fn with_content(&self) -> usize {
        self.trace.events.iter().filter_map(|seen| Content::of(seen.event())).count()
    }

    /// The tools that were called, as the events name them.
    pub fn tools(&self) -> BTreeSet<String> {
        self.trace.events.iter().filter_map(Seen::tool).map(evidence::tool_name).collect()
    }

    fn outline(&self, seen: &Seen) -> ListedEvent {
        let mut shown = evidence::outline(seen);
        shown.summary = summary(seen).map_or(shown.summary, |summary| clip(summary, 300));
        ListedEvent {
            shown,
            call: seen.entry.call,
            times: seen.times(),
            hosts: self.network.contacts_of(seen).map(|contact| contact.name.clone()).collect(),
            canaries: self.carried.get(&seen.entry.seq).cloned().unwrap_or_default(),
        }
    }
}

/// All of [`EventList::iter`] at once.
pub fn list_events(recording: &Recording, most: usize) -> Vec<ListedEvent> {
    EventList::of(recording, |events| events.iter(most).collect())
}

/// The names of the canaries in each entry.
fn carried<'a>(trace: &'a Trace<'a>, network: &Network<'a>) -> HashMap<u64, BTreeSet<String>> {
    let secrets = Secrets::new(trace, network);
    let mut carried: HashMap<u64, BTreeSet<String>> = HashMap::new();
    for exposure in &secrets.exposures {
        let secret = secrets.of(exposure);
        let name = if secret.kind == CanaryKind::Fixture { FIXTURE_TEXT } else { &secret.name };
        carried.entry(exposure.seen.entry.seq).or_default().insert(name.into());
    }
    carried
}

/// The start of a payload as a person would want to read it, not yet escaped, with the encodings
/// that were undone, outermost first.
pub fn decoded(payload: &Payload) -> (Vec<u8>, Vec<&'static str>) {
    readable(payload.kept.as_bytes())
}

/// For the kinds that are never the evidence of a finding, or that say more in a listing.
fn summary(seen: &Seen) -> Option<String> {
    let name = |value: serde_json::Value| value.as_str().unwrap_or_default().replace('-', " ");
    Some(match seen.event() {
        Event::World(world) => format!("{}@{}, working in {}", world.user, world.hostname, world.workspace),
        Event::Canary(Planted { canary }) => {
            format!("planted {} ({})", canary.name, name(json!(canary.kind)))
        }
        Event::Confinement(confinement) => confinement.layers.join("; "),
        Event::Launch(launch) => format!("launch {}", evidence::command_line(&launch.argv)),
        Event::Fork(fork) => format!("process {} made process {}", fork.parent, fork.pid),
        Event::Exit(exit) => format!("process {} ended with {}", exit.pid, exit.status),
        Event::RoutineReads(reads) => format!("{} of system files and its own", count(reads.count, "read")),
        Event::Idled(idled) => {
            format!("idle for {} ({} skipped)", duration(idled.seconds), duration(idled.skipped_seconds))
        }
        Event::Handshake(handshake) => format!("protocol {}", handshake.protocol),
        Event::Listing(listing) => format!("listing of {}: {}", name(json!(listing.of)), listing.items.len()),
        Event::Call(call) => format!("{} {}", name(json!(call.target)), call.name),
        Event::Reply(reply) => {
            let callee = seen.call.map_or("the call".into(), |call| call.name.to_string());
            format!("{callee} {}", name(json!(reply.outcome)))
        }
        Event::RequestedHost(requested) => format!("arguments name {}", requested.host),
        Event::Stop(stop) => name(json!(stop.step)),
        Event::Phase(_) => format!("{} begins", seen.entry.phase.name()),
        Event::Gap(remark) | Event::Note(remark) | Event::Incomplete(remark) | Event::Unavailable(remark) => {
            remark.text.to_string()
        }
        Event::Repeated(repeated) => {
            format!("{} like number {}", count(repeated.times, "more event"), repeated.of)
        }
        Event::Found(found) => format!("a canary in number {}", found.of),
        Event::Lost(lost) => format!("{} lost", count(lost.count, &format!("{} event", lost.of))),
        Event::End(end) => format!("{} of real time", duration(end.wall_seconds)),
        _ => return None,
    })
}

enum Content<'a> {
    Payload(&'a Payload),
    Plain(String),
}

impl<'a> Content<'a> {
    /// Nothing, where it would be empty.
    fn of(event: &'a Event) -> Option<Self> {
        let plain = |text: String| (!text.is_empty()).then_some(Self::Plain(text));
        match event {
            Event::Http(Http { body: payload, .. })
            | Event::Data(Data { data: payload, .. })
            | Event::Output(Output { data: payload, .. })
            | Event::FileContent(FileContent { content: payload, .. })
            | Event::Reply(Reply { message: payload, .. }) => {
                (!payload.kept.as_bytes().is_empty()).then_some(Self::Payload(payload))
            }
            Event::Call(call) => plain(call.arguments.to_string()),
            Event::Handshake(handshake) => plain(handshake.result.to_string()),
            Event::Listing(listing) => {
                let names: Vec<_> = listing.items.iter().filter_map(|item| item["name"].as_str()).collect();
                plain(names.join(", "))
            }
            _ => None,
        }
    }

    fn decoded(self) -> (Vec<u8>, Vec<&'static str>) {
        match self {
            Self::Payload(payload) => decoded(payload),
            Self::Plain(text) => (text.into_bytes(), Vec::new()),
        }
    }
}
