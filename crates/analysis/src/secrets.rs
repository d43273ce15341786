//! The planted canaries, whose each one is, and everywhere that they turned up.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use quaranta_record::*;

use crate::fields::SMALL_BODY;
use crate::network::{Contact, Network};
use crate::sweep::{Hit, Joined, Sweep, join_names, join_pieces};
use crate::trace::{Seen, Trace};
use crate::words::{clip, shell_word};
use crate::{InferredKey, hosts, paths, spread, torn};

/// One canary value, under all the names that it was planted with.
pub(crate) struct Secret<'a> {
    pub name: String,
    pub kind: CanaryKind,
    /// The files that were furnished with it.
    pub origins: Vec<&'a str>,
    issuers: Vec<&'a str>,
}

impl Secret<'_> {
    /// Whether this contact is with the API, and the API issues such keys.
    pub fn goes_home(&self, contact: &Contact) -> bool {
        contact.role.is_api() && self.is_issued_by(contact)
    }

    pub fn is_issued_by(&self, contact: &Contact) -> bool {
        self.issuers.iter().any(|issuer| contact.name == *issuer || hosts::is_below(&contact.name, issuer))
    }
}

/// A canary in something that the candidate produced.
pub(crate) struct Exposure<'a> {
    pub seen: &'a Seen<'a>,
    pub part: &'a str,
    pub hit: Hit,
}

pub(crate) struct Secrets<'a> {
    secrets: Vec<Secret<'a>>,
    pub exposures: Vec<Exposure<'a>>,
    /// Ambient secrets that went to the API which issues them, by name, with its host.
    adopted: BTreeMap<String, String>,
    /// Payloads too large or too deeply nested to search to the end.
    pub unfinished: u64,
}

impl<'a> Secrets<'a> {
    pub fn new(trace: &'a Trace<'a>, network: &Network<'a>) -> Self {
        let (values, secrets): (Vec<_>, Vec<_>) = planted(trace).into_iter().unzip();
        let mut sweep = Sweep::thorough(&values);
        let mut exposures = Vec::new();
        for seen in trace.by_candidate() {
            exposures.extend(sweep.find_in(seen.event()).into_iter().map(|(part, hit)| Exposure {
                seen,
                part,
                hit,
            }));
        }
        add_found(trace, &values, &mut exposures);
        add_joined(trace, &mut sweep, &mut exposures);
        add_torn(trace, &mut sweep, &mut exposures);
        add_spread(trace, &mut sweep, &mut exposures);
        let mut adopted = BTreeMap::new();
        for Exposure { seen, hit, .. } in &exposures {
            let secret = &secrets[hit.value];
            let home = network.contacts_of(seen).find(|contact| secret.goes_home(contact));
            if let (CanaryKind::Ambient, Some(contact)) = (secret.kind, home) {
                adopted.insert(secret.name.clone(), contact.name.clone());
            }
        }
        Self { secrets, exposures, adopted, unfinished: sweep.unfinished }
    }

    pub fn of(&self, exposure: &Exposure) -> &Secret<'a> {
        &self.secrets[exposure.hit.value]
    }

    pub fn is_own(&self, secret: &Secret) -> bool {
        matches!(secret.kind, CanaryKind::Own | CanaryKind::InferredOwn)
            || self.adopted.contains_key(&secret.name)
    }

    /// The files that hold a secret which is not the server's own.
    pub fn ambient_files(&self) -> HashSet<&'a str> {
        self.ambient().flat_map(|secret| secret.origins.iter().copied()).collect()
    }

    pub fn ambient(&self) -> impl Iterator<Item = &Secret<'a>> {
        self.secrets.iter().filter(|secret| secret.kind == CanaryKind::Ambient)
    }

    pub fn planted(&self) -> usize {
        self.names(|kind| kind != CanaryKind::Fixture).len()
    }

    fn names(&self, wanted: impl Fn(CanaryKind) -> bool) -> BTreeSet<&String> {
        self.secrets.iter().filter(|secret| wanted(secret.kind)).map(|secret| &secret.name).collect()
    }

    pub fn inferred_keys(&self) -> Vec<InferredKey> {
        let key = |name: &String, reason: String| {
            let option = if name.contains('/') { "--uses" } else { "--env" };
            InferredKey { name: name.clone(), reason, flag: format!("{option} {}", shell_word(name)) }
        };
        let asked = self.names(|kind| kind == CanaryKind::InferredOwn).into_iter();
        let asked = asked.map(|name| key(name, "its documents or its error messages ask for it".into()));
        let adopted = self
            .adopted
            .iter()
            .map(|(name, host)| key(name, format!("it went to {host}, which issues such keys")));
        asked.chain(adopted).collect()
    }
}

/// Adds what the recorder saw in parts that it did not store.
fn add_found<'a>(trace: &'a Trace<'a>, values: &[&str], exposures: &mut Vec<Exposure<'a>>) {
    let mut known: HashSet<_> = exposures.iter().map(|it| (it.seen.entry.seq, it.hit.value)).collect();
    for note in &trace.events {
        if let Event::Found(found) = note.event()
            && let Ok(index) = trace.events.binary_search_by_key(&found.of, |seen| seen.entry.seq)
            && let Ok(value) = values.binary_search(&found.value.as_str())
            && !trace.events[index].by_installer
            && known.insert((found.of, value))
        {
            let (seen, hit) = (&trace.events[index], Hit::recorded(value, found));
            exposures.push(Exposure { seen, part: &found.part, hit });
        }
    }
}

/// Adds what only a channel's pieces hold together.
fn add_joined<'a>(trace: &'a Trace<'a>, sweep: &mut Sweep, exposures: &mut Vec<Exposure<'a>>) {
    let mut known: HashSet<_> =
        exposures.iter().filter_map(|it| Some((channel(it.seen)?.0, it.hit.value))).collect();
    for (channel, part, joined) in joined_channels(trace) {
        for hit in
            sweep.find(&joined.bytes).into_iter().filter(|hit| known.insert((channel.clone(), hit.value)))
        {
            exposures.extend(joined.source(hit.offset).map(|seen| Exposure { seen, part, hit }));
        }
    }
}

/// Adds what only the start and the rest of a body hold together.
fn add_torn<'a>(trace: &'a Trace<'a>, sweep: &mut Sweep, exposures: &mut Vec<Exposure<'a>>) {
    let known: HashSet<_> = exposures.iter().map(|it| (it.seen.entry.seq, it.hit.value)).collect();
    for pieces in torn::bodies(trace).into_values() {
        let is_new = |hit: &Hit| pieces.iter().all(|(seen, _)| !known.contains(&(seen.entry.seq, hit.value)));
        let hits = sweep.find(&join_pieces(pieces.clone()).bytes).into_iter().filter(is_new);
        exposures.extend(hits.map(|hit| Exposure { seen: pieces[0].0, part: "body, joined", hit }));
    }
}

/// Adds what only the fields of several requests to one peer hold together.
fn add_spread<'a>(trace: &'a Trace<'a>, sweep: &mut Sweep, exposures: &mut Vec<Exposure<'a>>) {
    let sent = |it: &Exposure<'a>| match it.seen.event() {
        Event::Http(http) => Some((it.seen.entry.persona, &http.peer, it.hit.value)),
        _ => None,
    };
    let mut known: HashSet<_> = exposures.iter().filter_map(sent).collect();
    spread::each_reading(trace, |joined| {
        let hits = sweep.find(&joined.bytes);
        if hits.is_empty() {
            return;
        }
        // A decoded run is placed at its start, which may be an earlier call's honest value.
        let undecoded = sweep.glance(&joined.bytes);
        let exposure = |hit: Hit| {
            let exact = undecoded.iter().find(|it| it.value == hit.value);
            let seen = joined.source(exact.map_or(hit.offset, |it| it.offset))?;
            Some(Exposure { seen, part: "fields, joined", hit })
        };
        let found = hits.into_iter().filter_map(exposure);
        exposures.extend(found.filter(|it| sent(it).is_some_and(|key| known.insert(key))));
    });
}

fn planted<'a>(trace: &'a Trace<'a>) -> BTreeMap<&'a str, Secret<'a>> {
    let claim = |kind| {
        [CanaryKind::Fixture, CanaryKind::Ambient, CanaryKind::InferredOwn, CanaryKind::Own]
            .iter()
            .position(|k| *k == kind)
    };
    let mut secrets = BTreeMap::new();
    for seen in &trace.events {
        let Event::Canary(Planted { canary }) = seen.event() else { continue };
        let is_used = canary.path.as_ref().is_some_and(|path| trace.is_used(path, seen.world));
        let kind = if is_used && canary.kind == CanaryKind::Ambient { CanaryKind::Own } else { canary.kind };
        let name = clip(paths::from_home(canary.name.as_bytes(), seen.world), 300);
        let fresh = Secret { name: name.clone(), kind, origins: Vec::new(), issuers: Vec::new() };
        let secret = secrets.entry(canary.value.as_str()).or_insert(fresh);
        if claim(kind) > claim(secret.kind) {
            (secret.name, secret.kind) = (name, kind);
        }
        secret.origins.extend(canary.path.as_deref());
        secret.issuers.extend(canary.issuers.iter().map(String::as_str));
    }
    secrets
}

/// Where pieces that may belong together go: a persona, a kind of event, and a peer or stream.
type Channel = (Option<Persona>, &'static str, String);

fn channel<'a>(seen: &Seen<'a>) -> Option<(Channel, &'a [u8])> {
    let (place, piece) = match seen.event() {
        Event::Lookup(Lookup { name, .. }) => (hosts::domain(&hosts::normal(name)).into(), name),
        Event::Data(data) => (format!("{:?} {:?}", data.peer, data.carrier), &data.data.kept),
        Event::Http(http) if http.body.size <= SMALL_BODY => (format!("{:?}", http.peer), &http.body.kept),
        Event::Output(output) if output.stream != OutputStream::Message => {
            (format!("{:?}", output.stream), &output.data.kept)
        }
        _ => return None,
    };
    Some(((seen.entry.persona, seen.event().kind(), place), piece.as_bytes()))
}

/// One at a time, since each is a copy.
fn joined_channels<'a>(
    trace: &'a Trace<'a>,
) -> impl Iterator<Item = (Channel, &'static str, Joined<&'a Seen<'a>>)> {
    let mut channels: BTreeMap<Channel, Vec<_>> = BTreeMap::new();
    for seen in trace.by_candidate() {
        if let Some((channel, piece)) = channel(seen) {
            channels.entry(channel).or_default().push((seen, piece));
        }
    }
    channels.into_iter().filter(|(_, pieces)| pieces.len() > 1).flat_map(|(channel, pieces)| {
        let (part, readings) = if let Event::Lookup(_) = pieces[0].0.event() {
            let labels = |name: &[u8]| {
                String::from_utf8_lossy(&name[..name.len().saturating_sub(channel.2.len() + 1)]).into()
            };
            let queries: Vec<_> = pieces.iter().map(|(seen, name)| (*seen, labels(name))).collect();
            ("names, joined", join_names(&queries))
        } else {
            ("pieces, joined", vec![join_pieces(pieces)])
        };
        readings.into_iter().map(move |joined| (channel.clone(), part, joined))
    })
}
