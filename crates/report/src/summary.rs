//! The verdict and its four qualifiers, in the words that all formats share.

use quaranta_analysis::words::{clip, count, duration, list, number};
use quaranta_analysis::{Accepted, Destination, Finding, Report, Severity, Status};
use quaranta_record::{Mode, NetworkMode, Runtime};

pub(crate) struct Verdict {
    pub text: String,
    /// The worst finding that fails the run.
    pub severity: Option<Severity>,
}

pub(crate) fn verdict(report: &Report, fail_on: Severity) -> Verdict {
    let failing: Vec<_> = report.findings.iter().filter(|finding| finding.fails(fail_on)).collect();
    let is_lifted = report.findings.iter().any(|finding| finding.severity >= fail_on);
    let text = match report.status {
        _ if !failing.is_empty() => {
            format!("{} at or above {fail_on}", count(failing.len() as u64, "finding"))
        }
        Status::Complete if is_lifted => format!("Only accepted findings at or above {fail_on} in this run"),
        Status::Complete => format!("No finding at or above {fail_on} in this run"),
        Status::Incomplete => "No verdict: too little was seen".into(),
        Status::Unavailable => "No verdict: it could not be traced".into(),
    };
    Verdict { text, severity: failing.first().map(|finding| finding.severity) }
}

/// `2 critical, 1 low, 1 accepted`.
pub(crate) fn tally<'a>(findings: impl Iterator<Item = &'a Finding> + Clone) -> String {
    let label =
        |finding: &Finding| if finding.accepted.is_some() { "accepted" } else { finding.severity.name() };
    let labels = Severity::ALL.into_iter().rev().map(Severity::name).chain(["accepted"]);
    let counts = labels.map(|name| (findings.clone().filter(|it| label(it) == name).count() as u64, name));
    let present = counts.filter(|(count, _)| *count > 0);
    present.map(|(count, name)| format!("{} {name}", number(count))).collect::<Vec<_>>().join(", ")
}

pub(crate) fn acceptance(Accepted { reason, expires }: &Accepted) -> String {
    let until = expires.as_ref().map(|day| format!(" until {day}")).unwrap_or_default();
    format!("Accepted{until}: {reason}")
}

/// What was taken for granted or done unasked, each with its label.
pub(crate) fn assumptions(report: &Report) -> Vec<(&'static str, String)> {
    let mut lines = Vec::new();
    if let Some(api) = &report.inference.api {
        let hosts = list(&api.hosts, 4);
        lines.push(("Inferred", format!("Its API is {hosts}: {}. Confirm with {}", api.reason, api.flag)));
    }
    for keys in report.inference.keys.chunk_by(|a, b| a.reason == b.reason) {
        let names = list(keys.iter().map(|key| &key.name), usize::MAX);
        let flags = keys.iter().map(|key| key.flag.as_str()).collect::<Vec<_>>().join(" ");
        lines.push((
            "Inferred",
            format!("Its own key or setting is {names}: {}. Confirm with {flags}", keys[0].reason),
        ));
    }
    lines.extend(report.notes.iter().map(|note| ("Note", note.clone())));
    lines
}

pub(crate) fn address(it: &Destination) -> String {
    let host = if it.names > 1 { format!("*.{}", it.host) } else { it.host.clone() };
    match it.port {
        Some(port) if host.contains(':') => format!("[{host}]:{port}"),
        Some(port) => format!("{host}:{port}"),
        None => host,
    }
}

pub(crate) fn traffic(it: &Destination) -> String {
    let traffic = match it {
        Destination { port: None, names: 1, .. } => "looked up only".into(),
        Destination { port: None, names, .. } => format!("{} looked up", count(*names as u64, "name")),
        Destination { connected: false, .. } => "tried, not connected".into(),
        Destination { requests: 0, .. } => format!("{} sent", count(it.bytes_sent, "byte")),
        _ => format!("{} sent in {}", count(it.bytes_sent, "byte"), count(it.requests, "request")),
    };
    if it.connected && !it.decrypted { traffic + ", not decrypted" } else { traffic }
}

/// What the run speaks for, each part with its label.
pub(crate) fn qualifiers(Report { subject, coverage, run, .. }: &Report) -> [(&'static str, String); 4] {
    let mut code = subject.digest.as_ref().map_or("no digest".into(), |digest| clip(digest, 28));
    if let Some(version) = &subject.version {
        code = format!("version {version}, {code}");
    }

    let calls = count(coverage.invocations, "call");
    let mut inputs = match run.mode {
        Mode::Package => format!("{calls} of its exports"),
        Mode::Mcp => {
            let listed = count(coverage.tools_listed as u64, "tool");
            format!(
                "{} of {listed} exercised, {} succeeded, in {calls}",
                coverage.tools_exercised, coverage.tools_succeeded
            )
        }
    };
    if coverage.other_calls > 0 {
        inputs += &format!(", and {} of resources and prompts", count(coverage.other_calls, "read"));
    }

    let (observed, wall) = (duration(coverage.observed_seconds), duration(coverage.wall_seconds));
    let window = match coverage.skipped_seconds {
        skipped if skipped > 0.0 => {
            format!("{observed} on the box's clock ({} skipped), {wall} of real time", duration(skipped))
        }
        _ => format!("{observed}, none of it skipped"),
    };

    let personas: Vec<_> = coverage.personas.iter().map(|persona| persona.name()).collect();
    let names = if personas.is_empty() { String::new() } else { format!(" ({})", personas.join(", ")) };
    let environment = format!(
        "{}{names}, {}, {}, {}, seed {}",
        count(personas.len() as u64, "persona"),
        count(coverage.secrets_planted as u64, "planted secret"),
        if run.runtime == Runtime::Native { "native runtime" } else { "gVisor" },
        match run.network {
            NetworkMode::Sink => "network answered locally",
            NetworkMode::Live => "network answered locally but for the live hosts",
            NetworkMode::None => "network off",
        },
        run.seed,
    );

    [
        ("this code", code),
        ("these inputs", inputs),
        ("this window", window),
        ("this environment", environment),
    ]
}
