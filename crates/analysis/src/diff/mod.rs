//! What one run did that another did not.

mod constants;
mod mask;
mod offers;
mod profile;
mod requests;
mod siblings;

use std::collections::{BTreeSet, HashSet};

use quaranta_record::{Event, Phase, Recording, escape};
use serde::Serialize;

use crate::words::{clip, count, list};
use crate::{Evidence, Finding, Report, Rule, Severity, Status, hosts};
use profile::{Key, Observed, Profile, digest};
use siblings::Siblings;

/// Two runs compared. Every string in it is already escaped.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diff<'a> {
    pub schema: &'static str,
    /// Those whose id the old run lacks, worst first.
    pub new_findings: Vec<&'a Finding>,
    pub lost_findings: Vec<&'a Finding>,
    pub changes: Vec<Change>,
    /// How the runs' settings differ, which may explain a change, and what was not compared.
    pub notes: Vec<String>,
    pub old: &'a Report,
    pub new: &'a Report,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub kind: ChangeKind,
    pub change: Direction,
    pub subject: String,
    pub detail: Option<String>,
    pub phases: BTreeSet<Phase>,
    pub tools: BTreeSet<String>,
    /// From the old run for what was lost, else from the new one.
    pub evidence: Option<Evidence>,
}

/// In the order in which they are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    DormantCode,
    Destination,
    Request,
    RequestField,
    BytesSent,
    Process,
    File,
    Tool,
    Prompt,
    Resource,
    Instructions,
    Listener,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    New,
    Changed,
    Lost,
}

impl<'a> Diff<'a> {
    /// Each side is a recording, with the report that was made from it.
    pub fn between(old: (&Recording, &'a Report), new: (&Recording, &'a Report)) -> Self {
        let (before, after) = (Profile::of(old.0), Profile::of(new.0));
        let mut notes = differing_settings(old, new);
        let (old, new) = (old.1, new.1);
        let mut changes = only_in(&after, &before, Direction::New);
        mark_awakened(&mut changes, old);
        changes.extend(only_in(&before, &after, Direction::Lost));
        changes.extend(offers::changed(&before, &after));
        changes.extend(requests::further_fields(&before, &after));
        changes.extend(requests::changed_values(&before, &after));
        changes.extend(requests::changed_sizes((&before, old), (&after, new)));
        changes.sort_by(|a, b| (a.kind, a.change, &a.subject).cmp(&(b.kind, b.change, &b.subject)));
        if !before.left_out.is_empty() || !after.left_out.is_empty() {
            let most = count(requests::MOST_IN_ALL as u64, "field");
            notes.push(format!("Only the first {most} of each run's requests were compared by value"));
        }
        Self {
            schema: "quaranta.diff/1",
            new_findings: findings_only_in(new, old),
            lost_findings: findings_only_in(old, new),
            changes,
            notes,
            old,
            new,
        }
    }

    /// 1 for a new finding at or above `fail_on`, else 3 if either run is not complete, else 0.
    pub fn exit_code(&self, fail_on: Severity) -> u8 {
        match (self.old.status, self.new.status) {
            _ if self.new_findings.iter().any(|finding| finding.fails(fail_on)) => 1,
            (Status::Complete, Status::Complete) => 0,
            _ => 3,
        }
    }
}

impl Change {
    fn of((kind, subject): &Key, observed: &Observed, change: Direction, detail: Option<String>) -> Self {
        Self {
            kind: *kind,
            change,
            subject: clip(subject, 400),
            detail,
            phases: observed.phases.clone(),
            tools: observed.tools.clone(),
            evidence: Some(Evidence::clone(&observed.evidence)),
        }
    }
}

fn findings_only_in<'a>(this: &'a Report, other: &Report) -> Vec<&'a Finding> {
    let known: HashSet<_> = other.findings.iter().map(|finding| &finding.id).collect();
    this.findings.iter().filter(|finding| !known.contains(&finding.id)).collect()
}

/// The requests to a new destination are part of that one change, as are a new request's fields.
fn only_in(this: &Profile, other: &Profile, direction: Direction) -> Vec<Change> {
    let known = other.known();
    let is_missing = |(kind, subject): &Key, observed: &Observed| {
        let is_unknown = |text: &String| !known.contains(&(*kind, text.as_str()));
        is_unknown(subject) && observed.literals.iter().any(is_unknown)
    };
    let has_missing_parent = |observed: &Observed| {
        let parent = observed.parent.as_ref().and_then(|key| this.items.get_key_value(key));
        // Headers go with the requests, where the other run sent none to their destination.
        let is_unused = |key: &Key| other.items.get(key).is_some_and(|it| it.parts.is_empty());
        let is_header = |key: &Key| key.0 == ChangeKind::Destination && observed.messages == 0;
        parent.is_some_and(|(key, parent)| is_missing(key, parent) || (is_header(key) && is_unused(key)))
    };
    let missing = this.items.iter().filter(|(key, it)| is_missing(key, it) && !has_missing_parent(it));
    let siblings = Siblings::of(other, this);
    let missing =
        missing.filter(|(key, it)| !siblings.take_in(key, it) && !other.left_out.contains(&digest(key)));
    let change = |(key, observed): (&Key, &Observed)| {
        let detail = match key.0 {
            _ if !observed.parts.is_empty() => Some(clip(list(&observed.parts, 8), 600)),
            ChangeKind::RequestField => requests::example(observed),
            _ => offers::wording(observed),
        };
        Change::of(key, observed, direction, detail)
    };
    missing.map(change).collect()
}

/// A new destination that the old code held, and did not use, is code that was switched on.
fn mark_awakened(changes: &mut [Change], old: &Report) {
    for change in changes.iter_mut().filter(|change| change.kind == ChangeKind::Destination) {
        let host = change.subject.rsplit_once(':').map_or(change.subject.as_str(), |(host, _)| host);
        let is_dormant = |finding: &&Finding| {
            finding.rule == Rule::DormantCapability
                && (finding.subject == host
                    || finding.host.as_ref().is_some_and(|it| hosts::matches(host, it)))
        };
        if let Some(finding) = old.findings.iter().find(is_dormant) {
            let now = change.detail.take().map(|parts| format!("{parts}. ")).unwrap_or_default();
            change.kind = ChangeKind::DormantCode;
            change.detail = Some(format!("{now}In the old run: {}", finding.message));
        }
    }
}

fn differing_settings(old: (&Recording, &Report), new: (&Recording, &Report)) -> Vec<String> {
    let sorted = |items: &[String]| format!("[{}]", list(BTreeSet::from_iter(items.iter().map(escape)), 50));
    let settings = |(recording, Report { run, coverage, .. }): (&Recording, &Report)| {
        let personas = list(coverage.personas.iter().map(|persona| persona.name()), usize::MAX);
        [
            ("seeds", run.seed.to_string()),
            ("personas", if personas.is_empty() { "none".into() } else { personas }),
            ("idle times", count(run.idle_seconds as u64, "second")),
            (
                "values of --api",
                run.api.as_ref().map_or("inferred".into(), |api| format!("[{}]", api.join(", "))),
            ),
            ("values of --uses", sorted(&recording.header.settings.uses)),
            ("variables set by --env", sorted(&recording.header.settings.variables)),
            ("modes", format!("{:?}", run.mode).to_lowercase()),
            ("runtimes", format!("{:?}", run.runtime).to_lowercase()),
            ("networks", format!("{:?}", run.network).to_lowercase()),
        ]
    };
    let pairs = settings(old).into_iter().zip(settings(new)).chain(opening(old.0).zip(opening(new.0)));
    let pairs = pairs.filter(|(before, after)| before != after);
    let note = |((name, before), (_, after))| {
        format!("The runs had different {name} ({before}, then {after}), which may explain a change")
    };
    pairs.map(note).collect()
}

/// By the first handshake, since `--stateless` changes nothing for a server of one kind.
fn opening(recording: &Recording) -> Option<(&'static str, String)> {
    let is_stateless = recording.entries.iter().find_map(|entry| match &entry.event {
        Event::Handshake(handshake) => Some(handshake.is_stateless()),
        _ => None,
    })?;
    Some(("kinds of protocol revision", if is_stateless { "stateless" } else { "with sessions" }.into()))
}
