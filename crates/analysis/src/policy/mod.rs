//! The least policy that a run needed, as a file for a person to review.

mod digests;
mod files;
mod keys;

use std::collections::{BTreeMap, BTreeSet};

use quaranta_policy::{Digest, Endpoint, Variable, quote};
use quaranta_record::{Event, Listed, Listing, Persona, Phase, Recording, WorldFacts, escape};
use serde_json::Value;

pub(crate) use self::digests::wrapped_output;
pub use self::digests::{folder_spellings, older_forms, tool_digest, tool_digest_as_traced, tool_digest_in};
use self::digests::{general_digest, pins};
use crate::network::Network;
use crate::secrets::Secrets;
use crate::trace::{Seen, Trace};
use crate::words::{clip, list};
use crate::{Finding, Report, Role, Rule, Severity, Status};

/// The driver calls no tool with a longer name.
const LONGEST_NAME: usize = 512;

/// `report` is the analysis of `recording`.
pub fn least_policy(recording: &Recording, report: &Report) -> String {
    let trace = Trace::new(recording);
    let mut network = Network::new(&trace);
    report.inference.api.iter().for_each(|api| network.accept_inferred(&api.hosts));
    let secrets = Secrets::new(&trace, &network);
    let mut draft = Draft { trace: &trace, network: &network, report, lines: Vec::new() };
    draft.preamble();
    draft.source();
    draft.tools();
    let hosts = draft.network();
    draft.files();
    draft.variables();
    draft.keys(&secrets, &hosts);
    draft.lines.join("\n") + "\n"
}

/// Such a finding's subject starts with the tool's name, cut short if that is long.
fn about_tool(name: &str) -> impl Fn(&Finding) -> bool {
    let start = escape(name.chars().chain([':']).take(20).collect::<String>());
    move |finding| match finding.rule {
        Rule::ToolDrift => finding.subject.starts_with(&start),
        Rule::ToolPoisoning => finding.subject.strip_prefix("tool ").is_some_and(|it| it.starts_with(&start)),
        _ => false,
    }
}

fn listed_forms<'a>(
    trace: &Trace<'a>,
    counts: impl Fn(&Seen) -> bool,
) -> BTreeMap<&'a str, Vec<(&'a Value, &'a WorldFacts)>> {
    let mut forms: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for seen in trace.events.iter().filter(|seen| counts(seen)) {
        let Event::Listing(Listing { of: Listed::Tools, items }) = seen.event() else { continue };
        for (name, tool) in items.iter().filter_map(|tool| Some((tool["name"].as_str()?, tool))) {
            forms.entry(name).or_default().push((tool, seen.world));
        }
    }
    forms
}

/// Who needed something: tools, or else phases.
#[derive(Default)]
struct Users(BTreeSet<String>);

impl Users {
    fn add(&mut self, seen: &Seen) {
        let phase = || match seen.entry.phase {
            Phase::Call => "its work between calls".into(),
            phase => format!("its {}", phase.name()),
        };
        self.0.insert(seen.tool().map_or_else(phase, |tool| clip(tool.as_bytes(), 60)));
    }

    fn words(&self) -> String {
        list(&self.0, 4)
    }
}

struct Draft<'a> {
    trace: &'a Trace<'a>,
    network: &'a Network<'a>,
    report: &'a Report,
    lines: Vec<String>,
}

impl<'a> Draft<'a> {
    fn line(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }

    /// Escaped, so that no text of the candidate's can end the comment.
    fn comment(&mut self, text: impl AsRef<str>) {
        self.line(format!("# {}", clip(text.as_ref(), 400)));
    }

    fn array(&mut self, key: &str, items: Vec<(String, String)>) {
        if items.is_empty() {
            return self.line(format!("{key} = []"));
        }
        self.line(format!("{key} = ["));
        for (item, why) in items {
            self.line(format!("  {},  # {}", quote(&item), clip(why, 400)));
        }
        self.line("]");
    }

    fn serious(&self) -> impl Iterator<Item = &'a Finding> + use<'a> {
        self.report.findings.iter().filter(|finding| finding.severity >= Severity::Medium)
    }

    /// Why something is not granted, where a finding is about it.
    fn objection(&self, is_about: impl Fn(&Finding) -> bool) -> Option<String> {
        let finding = self.serious().find(|finding| is_about(finding))?;
        Some(format!("a {} finding, {}", finding.severity.name(), finding.rule.name()))
    }

    fn preamble(&mut self) {
        self.comment(format!("The least that {} needed in one trace.", self.report.subject.source));
        if let (Status::Incomplete | Status::Unavailable, Some(why)) =
            (self.report.status, &self.report.reason)
        {
            self.comment(format!("That trace was not complete, so it may need more: {why}"));
        }
        for finding in self.serious().take(20) {
            self.comment(format!("Found ({}): {}", finding.severity.name(), finding.message));
        }
        self.line("version = 1");
    }

    fn source(&mut self) {
        let subject = &self.trace.header.subject;
        self.line("\n[source]");
        for (key, digest) in [("digest", &subject.digest), ("tree", &subject.tree)] {
            match digest.clone().and_then(|digest| Digest::try_from(digest).ok()) {
                Some(digest) => self.line(format!("{key} = {}", quote(digest.as_str()))),
                None => self.comment(format!("The recording holds no {key} to pin; trace it again.")),
            }
        }
    }

    fn tools(&mut self) {
        // A second start shows the trace's own state, so it counts only for tools that it adds.
        let is_later = |seen: &Seen| self.trace.follows_second_start(seen);
        let mut forms = listed_forms(self.trace, is_later);
        forms.extend(listed_forms(self.trace, |seen| !is_later(seen)));
        self.line("\n[tools]");
        for (name, forms) in forms {
            if name.len() > LONGEST_NAME {
                self.comment(format!("Withheld, as its name is too long: {}", clip(name, 60)));
                continue;
            }
            let (general, literal) =
                (pins(&forms, general_digest), pins(&forms, |tool, _| tool_digest(tool)));
            // The runner's home is not drawn, so a fixed text can name it.
            let is_fixed = literal.len() < general.len() || self.trace.started.iter().eq([&Persona::Ci]);
            let digests = if is_fixed { literal } else { general };
            let is_bare =
                !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it));
            let key = if is_bare { name.into() } else { quote(name) };
            let line = format!("{key} = {}", quote(digests.first().map_or("", |digest| digest)));
            let objection = self.objection(about_tool(name));
            match objection.or((digests.len() > 1).then(|| "it was listed in more than one form".into())) {
                Some(why) => self.comment(format!("{line}  # withheld: {why}")),
                None => self.line(line),
            }
        }
    }

    /// Gives the hosts that were granted.
    fn network(&mut self) -> BTreeSet<String> {
        let mut needs: BTreeMap<(Role, Endpoint), Users> = BTreeMap::new();
        for contact in &self.network.contacts {
            if let Some(endpoint) = contact.port.and_then(|port| Endpoint::new(&contact.host, port).ok()) {
                needs.entry((contact.role, endpoint)).or_default().add(contact.seen);
            }
        }
        self.line("\n[network]");
        let (mut granted, mut hosts, mut left_out) = (Vec::new(), BTreeSet::new(), 0);
        if needs.keys().any(|(role, _)| *role == Role::Requested) {
            self.comment(
                "It fetches the addresses that it is given. Add the hosts that you will ask it for.",
            );
        }
        for ((role, endpoint), users) in needs {
            let host = endpoint.host.as_str();
            let objection = match role {
                Role::Requested => continue,
                Role::Inferred => Some(format!("only inferred; confirm it by tracing with --api {host}")),
                Role::Undeclared => Some("undeclared".into()),
                Role::Declared => self.objection(|finding| finding.host.as_deref() == Some(host)),
            };
            left_out += usize::from(objection.is_some());
            match objection {
                Some(_) if left_out > 50 => {}
                Some(why) => {
                    self.comment(format!("Not granted: \"{endpoint}\", for {} ({why})", users.words()))
                }
                None => {
                    hosts.insert(host.to_owned());
                    granted.push((endpoint.to_string(), format!("needed by {}", users.words())));
                }
            }
        }
        self.array("allow", granted);
        hosts
    }

    fn variables(&mut self) {
        let names = self.trace.header.settings.variables.iter();
        let names = names.filter(|name| Variable::try_from(name.to_string()).is_ok());
        self.line("\n[env]");
        let why = |name: &str| match keys::authenticates(name) {
            true => {
                format!("the server gets the real value; for a stand-in, trace with `--env {name}` alone")
            }
            false => "set with --env in the trace".into(),
        };
        self.array("pass", names.map(|name| (name.clone(), why(name))).collect());
    }
}
