//! Gathers what the rules see into one finding for each rule and subject.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use data_encoding::HEXLOWER;
use quaranta_record::{CallTarget, Persona, Phase, WorldFacts, escape};
use sha2::{Digest, Sha256};

use crate::drawn::FileNames;
use crate::trace::Seen;
use crate::words::{clip, count, duration, list, qualified_duration};
use crate::{Evidence, Facts, Finding, Rule, Severity, code, evidence, paths};

const MOST_EVIDENCE: usize = 5;

/// One event that fires a rule.
pub(crate) struct Sighting<'a> {
    /// Gives the phase, the tool and the process.
    pub seen: &'a Seen<'a>,
    pub severity: Severity,
    pub variant: &'static str,
    /// The message, less its ending.
    pub what: String,
    pub host: Option<String>,
    pub path: Option<String>,
    pub canary: Option<String>,
    /// Among sightings of one severity, the heaviest words the finding.
    pub weight: u64,
    /// Where the rule has more to show than the event itself. Few sightings are shown, so it waits.
    pub evidence: Option<Box<dyn Fn() -> Evidence + 'a>>,
    /// The message's ending, for what belongs to no phase or persona.
    pub outside_run: Option<String>,
}

impl<'a> Sighting<'a> {
    pub fn new(seen: &'a Seen<'a>, severity: Severity, variant: &'static str, what: String) -> Self {
        Self {
            seen,
            severity,
            variant,
            what,
            host: None,
            path: None,
            canary: None,
            weight: 0,
            evidence: None,
            outside_run: None,
        }
    }

    pub fn at_path(self, path: String) -> Self {
        Self { path: Some(path), ..self }
    }

    pub fn at_host(self, host: &str) -> Self {
        Self { host: Some(host.into()), ..self }
    }

    pub fn showing(self, evidence: impl Fn() -> Evidence + 'a) -> Self {
        Self { evidence: Some(Box::new(evidence)), ..self }
    }

    pub fn weighing(self, weight: u64) -> Self {
        Self { weight, ..self }
    }
}

/// The sightings of one rule, by subject and by how that was spelt before drawn names were taken out.
#[derive(Default)]
pub(crate) struct Sightings<'a>(BTreeMap<(String, Option<String>), Vec<Sighting<'a>>>);

impl<'a> Sightings<'a> {
    pub fn add(&mut self, subject: impl Into<String>, sighting: Sighting<'a>) {
        self.0.entry((subject.into(), None)).or_default().push(sighting);
    }

    /// For a file that the candidate may have named by chance.
    pub fn add_file(
        &mut self,
        path: &str,
        names: &FileNames,
        subject_of: fn(&str, &WorldFacts) -> String,
        sighting: Sighting<'a>,
    ) {
        let world = sighting.seen.world;
        let general = names.general(path, sighting.seen);
        let subject = subject_of(&general, world);
        let spelt = (general != path).then(|| subject_of(path, world)).filter(|spelt| *spelt != subject);
        self.0.entry((subject, spelt)).or_default().push(sighting);
    }

    pub fn into_findings(self, rule: Rule, facts: &Facts) -> impl Iterator<Item = Finding> {
        let mut groups: BTreeMap<String, (Vec<String>, Vec<Sighting>)> = BTreeMap::new();
        for ((subject, spelt), sightings) in self.0 {
            let general = match rule {
                // A policy finds these by the tool's own name.
                Rule::ToolDrift | Rule::ToolPoisoning => subject.clone(),
                _ => facts.company.left_out_of(&subject),
            };
            let (part_ids, all) = groups.entry(general).or_default();
            let worst = sightings.iter().map(|sighting| sighting.severity).max();
            part_ids.extend(worst.map(|severity| id(rule, severity, &spelt.unwrap_or(subject))));
            all.extend(sightings);
        }
        groups.into_iter().filter_map(move |(subject, (part_ids, sightings))| {
            let finding = finding(rule, &subject, sightings, &facts.trace.started)?;
            Some(if part_ids == [finding.id.as_str()] { finding } else { Finding { part_ids, ..finding } })
        })
    }
}

fn finding(
    rule: Rule,
    subject: &str,
    mut all: Vec<Sighting>,
    started: &BTreeSet<Persona>,
) -> Option<Finding> {
    // Personas run side by side, so the order of the file alone would differ from run to run.
    // A dependency's code also runs under the package's name, so what it did by itself tells more.
    let rank = |it: &Sighting| Reverse((it.severity, it.seen.dependency().is_some(), it.weight));
    all.sort_by_key(|it| (rank(it), it.seen.entry.persona, it.seen.entry.seq));
    let lead = all.first()?;
    let events = || all.iter().map(|sighting| sighting.seen);
    let personas: BTreeSet<_> = events().filter_map(|seen| seen.entry.persona).collect();
    let in_run = all.iter().filter(|sighting| sighting.outside_run.is_none());
    let phases: BTreeSet<_> = in_run.map(|sighting| sighting.seen.entry.phase).collect();
    let tools: BTreeSet<_> = events().filter_map(Seen::tool).collect();
    let paths: BTreeSet<_> = all.iter().filter_map(|sighting| sighting.path.as_deref()).collect();

    let moments = phases
        .iter()
        .filter_map(|phase| moment(&events().filter(|seen| seen.entry.phase == *phase).collect::<Vec<_>>()));
    let mut when = lead.outside_run.clone().unwrap_or_else(|| list(moments, usize::MAX));
    if let Some(dependency) = lead.seen.dependency() {
        when += &format!(", in its dependency {}", clip(dependency.as_bytes(), 100));
    }
    if !personas.is_empty() && !personas.is_superset(started) {
        let noun = if personas.len() == 1 { "persona" } else { "personas" };
        when += &format!(
            ", only in the {} {noun}",
            list(personas.iter().map(|persona| persona.name()), usize::MAX)
        );
    }
    let others = match paths.len() as u64 {
        0 | 1 => String::new(),
        paths => format!(" (and {})", count(paths - 1, "other path")),
    };
    let mut distinct = HashSet::new();
    Some(Finding {
        id: id(rule, lead.severity, subject),
        rule,
        severity: lead.severity,
        variant: lead.variant.into(),
        subject: clip(subject, 300),
        message: escape(format!("{}{others} {when}", clip(&lead.what, 400))),
        when,
        host: lead.host.clone(),
        path: common_folder(&paths).or(lead.path.clone()),
        canary: lead.canary.clone(),
        package: lead
            .seen
            .package()
            .or(code::dependency(lead.seen))
            .map(|package| clip(package.as_bytes(), 200)),
        phases: phases.into_iter().collect(),
        tools: tools.into_iter().map(evidence::tool_name).collect(),
        personas: personas.into_iter().collect(),
        count: events()
            .filter(|seen| distinct.insert(seen.entry.seq))
            .map(Seen::times)
            .fold(0, u64::saturating_add),
        first_at: events().map(|seen| seen.entry.at).fold(lead.seen.entry.at, f64::min),
        last_at: events().map(Seen::last_at).fold(0.0, f64::max),
        evidence: samples(&all),
        events: BTreeSet::from_iter(events().map(|seen| seen.entry.seq)).into_iter().collect(),
        part_ids: Vec::new(),
        accepted: None,
    })
}

fn id(rule: Rule, severity: Severity, subject: &str) -> String {
    HEXLOWER.encode(&Sha256::digest(format!("{}\n{severity}\n{subject}", rule.name()))[..8])
}

/// The heaviest sighting of each phase, tool and path, as far as there is room.
fn samples(sightings: &[Sighting]) -> Vec<Evidence> {
    let mut known = HashSet::new();
    let varied = sightings.iter().filter(|it| known.insert((it.seen.entry.phase, it.seen.tool(), &it.path)));
    let shown =
        |it: &Sighting| it.evidence.as_ref().map_or_else(|| evidence::describe(it.seen), |show| show());
    let mut samples: Vec<_> = varied.take(MOST_EVIDENCE).map(shown).collect();
    samples.shrink_to_fit();
    samples
}

fn common_folder(paths: &BTreeSet<&str>) -> Option<String> {
    let mut folders = std::iter::successors(paths.first().copied(), |path| Some(path.rsplit_once('/')?.0));
    folders.find(|folder| paths.iter().all(|path| paths::within(path, folder))).map(String::from)
}

/// When the events of one phase happened.
fn moment(events: &[&Seen]) -> Option<String> {
    let first = events.iter().min_by(|a, b| a.entry.at.total_cmp(&b.entry.at))?;
    let mut moment = match first.entry.phase {
        Phase::Install => "during install".into(),
        Phase::Import => "on import".into(),
        Phase::Startup => "at start-up".into(),
        Phase::Shutdown => return Some("at shutdown".into()),
        Phase::Idle => {
            let idled = qualified_duration(first.entry.at - first.phase_began, "idle ");
            return Some(match first.phase_began >= 3_600.0 {
                true => format!("after {idled}, {} into the run", duration(first.entry.at)),
                false => format!("after {idled}"),
            });
        }
        Phase::Call | Phase::Exercise => calls(events),
    };
    if first.entry.at >= 3_600.0 {
        moment += &format!(" after {}", duration(first.entry.at));
    }
    Some(moment)
}

fn calls(events: &[&Seen]) -> String {
    let name = |seen: &&Seen| {
        let call = seen.call?;
        let name = clip(call.name.as_bytes(), 60);
        Some(match call.target {
            CallTarget::Tool | CallTarget::Export | CallTarget::Package => name,
            CallTarget::Resource => format!("resource {name}"),
            CallTarget::Prompt => format!("prompt {name}"),
        })
    };
    let names: BTreeSet<_> = events.iter().filter_map(name).collect();
    let numbers: BTreeSet<_> = events.iter().filter_map(|seen| seen.entry.call).collect();
    match (numbers.first(), numbers.len()) {
        _ if names.is_empty() => "between calls".into(),
        (Some(number), 1) => format!("during call {number}, to {}", list(names, 2)),
        _ => format!("during calls to {}", list(names, 2)),
    }
}
