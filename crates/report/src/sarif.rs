//! SARIF 2.1.0, as GitHub's code scanning reads it.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use quaranta_analysis::{Finding, Report, Rule, Severity, Status};
use quaranta_record::{Actor, CodeGate, CodeHost, Event};
use serde::Serialize;
use serde_json::{Value, json};

use crate::advice::{Advice, advice};
use crate::json::Lazy;
use crate::{Case, Options, summary};

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'@');

/// All cases share one run, since code scanning refuses several of one tool in an upload.
pub(crate) fn write(cases: &[Case], options: &Options, out: &mut dyn Write) -> io::Result<()> {
    let mut worst: BTreeMap<Rule, Severity> = BTreeMap::new();
    for finding in cases.iter().flat_map(|case| &case.report.findings) {
        let severity = worst.entry(finding.rule).or_insert(finding.severity);
        *severity = finding.severity.max(*severity);
    }
    let tool = json!({ "driver": {
        "name": "quaranta",
        "semanticVersion": env!("CARGO_PKG_VERSION"),
        "rules": worst.into_iter().map(rule).collect::<Vec<_>>(),
    }});
    let invocations = cases.iter().map(|case| invocation(case.report)).collect();
    let results = Lazy(|| {
        cases.iter().flat_map(|case| {
            let files = Files::of(case, options);
            case.report.findings.iter().map(move |finding| result(finding, case.report, &files))
        })
    });
    let runs = [Run { tool, invocations, results }];
    crate::json::write(
        Log { schema: "https://json.schemastore.org/sarif-2.1.0.json", version: "2.1.0", runs },
        out,
    )
}

#[derive(Serialize)]
struct Log<R> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    version: &'static str,
    runs: [Run<R>; 1],
}

#[derive(Serialize)]
struct Run<R> {
    tool: Value,
    invocations: Vec<Value>,
    results: R,
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Critical | Severity::High => "error",
        Severity::Medium => "warning",
        Severity::Low | Severity::Info => "note",
    }
}

/// Code scanning takes the security severity from the rule, so it is that of the rule's worst result.
fn rule((rule, worst): (Rule, Severity)) -> Value {
    let Advice { meaning, action } = advice(rule);
    let score = match worst {
        Severity::Critical => "9.5",
        Severity::High => "8.0",
        Severity::Medium => "5.5",
        Severity::Low => "2.0",
        Severity::Info => "0.1",
    };
    json!({
        "id": rule.name(),
        "name": format!("{rule:?}"),
        "shortDescription": { "text": meaning },
        "fullDescription": { "text": format!("{meaning} {action}") },
        "help": { "text": action },
        "defaultConfiguration": { "level": level(worst) },
        "properties": { "tags": ["security"], "security-severity": score },
    })
}

/// In a message, brackets would make a link and braces a placeholder.
fn message(text: &str) -> Value {
    let text = text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({ "text": text.replace('{', "{{").replace('}', "}}") })
}

fn result(finding: &Finding, report: &Report, files: &Files) -> Value {
    let name = &report.subject.name;
    let shown = finding.evidence.first().map(|it| format!(" Evidence: {}", it.summary)).unwrap_or_default();
    let (file, line) = files.place_of(finding);
    let mut result = json!({
        "ruleId": finding.rule.name(),
        "level": level(finding.severity),
        "message": message(&format!("{name}: {}.{shown}", finding.message)),
        "locations": [{ "physicalLocation": {
            "artifactLocation": { "uri": utf8_percent_encode(&file, IN_PATH).to_string() },
            "region": { "startLine": line.max(1) },
        }}],
        // Many findings share a line, and code scanning tells alerts apart by the first of these.
        "partialFingerprints": {
            "primaryLocationLineHash": format!("{}:{name}", finding.id),
            "quarantaFindingId/v1": finding.id,
        },
        "properties": { "source": report.subject.source, "finding": finding },
    });
    if let Some(accepted) = &finding.accepted {
        let justification = summary::acceptance(accepted);
        result["suppressions"] =
            json!([{ "kind": "external", "status": "accepted", "justification": justification }]);
    }
    result
}

fn invocation(report: &Report) -> Value {
    let notice = |level, text: &String| json!({ "level": level, "message": message(&format!("{}: {text}", report.subject.name)) });
    let problems = report.reason.iter().chain(report.other_problems.iter().map(|problem| &problem.reason));
    let notes = summary::assumptions(report);
    let notes = notes.iter().map(|(_, text)| text).chain(&report.coverage.gaps);
    let notices = problems.map(|text| notice("error", text)).chain(notes.map(|text| notice("note", text)));
    json!({
        "executionSuccessful": report.status == Status::Complete,
        "toolExecutionNotifications": notices.collect::<Vec<_>>(),
        "properties": { "subject": report.subject, "status": report.status, "coverage": report.coverage },
    })
}

/// Where a candidate's files are, seen from the folder in which quaranta runs.
struct Files {
    /// Empty, or ending in a slash.
    folder: String,
    /// The file that was started, which stands in where behaviour has no line.
    entry: String,
    /// The entry, host and line of each thing that reading found.
    read: Vec<(u64, Option<String>, Option<u32>)>,
}

impl Files {
    fn of(Case { report, recording, .. }: &Case, options: &Options) -> Self {
        let source = &report.subject.source;
        let below_here = options.here.as_ref().and_then(|here| Path::new(source).strip_prefix(here).ok());
        let folder = match below_here.map(|folder| folder.to_string_lossy()) {
            Some(folder) if folder.is_empty() => String::new(),
            Some(folder) => format!("{folder}/"),
            None if source.starts_with("-- ") => String::new(),
            None => format!("{}/", relative(&report.subject.name)),
        };
        let events = || recording.entries.iter().map(|entry| &entry.event);
        let root = events().find_map(|event| match event {
            Event::World(world) => Some(format!("{}/", world.candidate_dir)),
            _ => None,
        });
        let words = events().filter_map(|event| match event {
            Event::Launch(launch) if launch.actor == Actor::Candidate => {
                Some(launch.argv.iter().take(2).rev())
            }
            _ => None,
        });
        let entry = words.flatten().find_map(|word| {
            let word = word.to_string();
            let is_relative_file = !word.starts_with(['/', '-']) && word.contains('.');
            let inside = word.strip_prefix(root.as_deref()?).or(is_relative_file.then_some(&word))?;
            let installed = format!("node_modules/{}/", recording.header.subject.package_name());
            // An environment is not in the repository, and the manifest names its scripts.
            if inside.starts_with(".venv/") || inside.starts_with("venv/") {
                return Some("pyproject.toml".into());
            }
            Some(relative(inside.strip_prefix(&installed).unwrap_or(inside)))
        });
        let read = recording.entries.iter().filter_map(|entry| match &entry.event {
            // A dependency's files are not in the repository.
            Event::CodeHost(CodeHost { place, .. }) | Event::CodeGate(CodeGate { place, .. })
                if place.dependency.is_some() =>
            {
                None
            }
            Event::CodeHost(found) => Some((entry.seq, Some(found.host.to_string()), found.place.line)),
            Event::CodeGate(found) => Some((entry.seq, None, found.place.line)),
            _ => None,
        });
        Self { read: read.collect(), folder, entry: entry.unwrap_or_else(|| relative(&report.subject.name)) }
    }

    fn place_of(&self, finding: &Finding) -> (String, u32) {
        let read =
            self.read.iter().find(|(seq, ..)| finding.evidence.first().is_some_and(|it| it.seq == *seq));
        // What an extra run showed has the path of the code that reading found.
        let woken = || {
            let is_of_host = |host: &Option<String>| host.is_some() && *host == finding.host;
            self.read.iter().find(|(_, host, _)| finding.variant == "switched-on" && is_of_host(host))
        };
        match (read.or_else(woken), &finding.path) {
            (Some((.., line)), Some(path)) => {
                (format!("{}{}", self.folder, relative(path)), line.unwrap_or(1))
            }
            _ => (format!("{}{}", self.folder, self.entry), 1),
        }
    }
}

/// A path that cannot lead out of the folder that it starts from.
fn relative(path: &str) -> String {
    let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | "." | "..")).collect();
    if parts.is_empty() { "candidate".into() } else { parts.join("/") }
}
