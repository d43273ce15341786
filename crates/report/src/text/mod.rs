//! The report for a terminal: one screen that says what was seen, and what that is worth.

mod findings;
mod page;

use std::path::Path;

use anstyle::AnsiColor;
use quaranta_analysis::words::{clip, count, duration, list, number, shell_word};
use quaranta_analysis::{Destination, Report, Role, Severity, Status};
use quaranta_record::{Mode, NetworkMode, Runtime};

use crate::{Case, Options};
use page::{BOLD, DIM, PLAIN, Page};

const MOST_DESTINATIONS: usize = 12;

pub(crate) fn render(Case { report, path, .. }: Case, options: &Options) -> String {
    let mut page = Page::new(options.colour);
    problems(&mut page, report);
    verdict(&mut page, report, options.fail_on);
    assumptions(&mut page, report);
    if !report.findings.is_empty() {
        page.heading("Findings");
        findings::write(&mut page, &report.findings, options.fail_on);
    }
    if !report.coverage.personas.is_empty() || !report.destinations.is_empty() {
        destinations(&mut page, &report.destinations);
        qualifiers(&mut page, report);
    }
    if !report.coverage.gaps.is_empty() {
        page.heading("Not seen");
        for gap in &report.coverage.gaps {
            page.hanging((PLAIN, "  - "), PLAIN, gap);
        }
    }
    next_command(&mut page, report, path);
    page.finish()
}

fn problems(page: &mut Page, report: &Report) {
    let label = match report.status {
        Status::Complete => return,
        Status::Incomplete => "INCOMPLETE  ",
        Status::Unavailable => "UNAVAILABLE ",
    };
    let reason = report.reason.as_deref().unwrap_or_default();
    page.hanging((AnsiColor::Yellow.on_default().bold(), label), BOLD, reason);
    if let Some(hint) = &report.hint {
        page.hanging((PLAIN, "      hint: "), PLAIN, hint);
    }
    for problem in &report.other_problems {
        page.hanging((PLAIN, "      also: "), PLAIN, &problem.reason);
    }
    page.line(&[]);
}

fn verdict(page: &mut Page, report: &Report, fail_on: Severity) {
    let subject = &report.subject;
    let name =
        if subject.source.contains(&subject.name) { String::new() } else { format!(" ({})", subject.name) };
    page.line(&[(BOLD, &subject.source), (PLAIN, &name)]);

    let of = |severity| report.findings.iter().filter(|finding| finding.severity == severity).count() as u64;
    let present = Severity::ALL.into_iter().rev().filter(|severity| of(*severity) > 0);
    let tally: Vec<_> = present.map(|severity| format!("{} {severity}", number(of(severity)))).collect();
    let tally = if tally.is_empty() { String::new() } else { format!(" ({})", tally.join(", ")) };
    let failing = report.findings.iter().filter(|finding| finding.severity >= fail_on).count() as u64;
    let (style, verdict) = match (report.findings.first(), report.status) {
        (Some(worst), _) if failing > 0 => {
            (findings::style(worst.severity), format!("{} at or above {fail_on}", count(failing, "finding")))
        }
        (_, Status::Complete) => (BOLD, format!("No finding at or above {fail_on} in this run")),
        (_, Status::Incomplete) => (BOLD, "No verdict: too little was seen".into()),
        (_, Status::Unavailable) => (BOLD, "No verdict: it could not be traced".into()),
    };
    page.line(&[(style, &verdict), (PLAIN, &tally)]);
}

fn assumptions(page: &mut Page, report: &Report) {
    let mut lines = Vec::new();
    if let Some(api) = &report.inference.api {
        let hosts = list(&api.hosts, 4);
        lines
            .push(("Inferred    ", format!("Its API is {hosts}: {}. Confirm with {}", api.reason, api.flag)));
    }
    for keys in report.inference.keys.chunk_by(|a, b| a.reason == b.reason) {
        let names = list(keys.iter().map(|key| &key.name), usize::MAX);
        let flags = keys.iter().map(|key| key.flag.as_str()).collect::<Vec<_>>().join(" ");
        lines.push((
            "Inferred    ",
            format!("Its own key is {names}: {}. Confirm with {flags}", keys[0].reason),
        ));
    }
    lines.extend(report.notes.iter().map(|note| ("Note        ", note.clone())));
    if !lines.is_empty() {
        page.line(&[]);
    }
    for (label, text) in lines {
        page.hanging((BOLD, label), PLAIN, &text);
    }
}

fn destinations(page: &mut Page, all: &[Destination]) {
    page.heading("Destinations");
    if all.is_empty() {
        page.line(&[(PLAIN, "  None was looked up or contacted")]);
    }
    let name = |it: &Destination| {
        let host = if it.names > 1 { format!("*.{}", it.host) } else { it.host.clone() };
        match it.port {
            Some(port) if host.contains(':') => format!("[{host}]:{port}"),
            Some(port) => format!("{host}:{port}"),
            None => host,
        }
    };
    // The driver's own hosts are expected, and there may be many.
    let (requested, own): (Vec<_>, Vec<_>) = all.iter().partition(|it| it.role == Role::Requested);
    let (rows, rest) = own.split_at(own.len().min(MOST_DESTINATIONS));
    let width = rows.iter().map(|it| name(it).chars().count()).max().unwrap_or_default().min(48);
    for it in rows {
        let traffic = match it {
            Destination { port: None, names: 1, .. } => "looked up only".into(),
            Destination { port: None, names, .. } => format!("{} looked up", count(*names as u64, "name")),
            Destination { connected: false, .. } => "tried, not connected".into(),
            Destination { requests: 0, .. } => format!("{} sent", count(it.bytes_sent, "byte")),
            _ => format!("{} sent in {}", count(it.bytes_sent, "byte"), count(it.requests, "request")),
        };
        let unread = if it.connected && !it.decrypted { ", not decrypted" } else { "" };
        let style = if it.role == Role::Undeclared { findings::style(Severity::High) } else { PLAIN };
        let role = format!("  {:<12}", it.role.name());
        page.line(&[(style, &role), (PLAIN, &format!("{:<width$}  {traffic}{unread}", name(it)))]);
    }
    for group in
        rest.chunk_by(|a, b| a.role == b.role).chain([&requested[..]]).filter(|group| !group.is_empty())
    {
        let role = format!("  {:<12}", group[0].role.name());
        page.hanging((PLAIN, &role), PLAIN, &list(group.iter().map(|it| name(it)), 3));
    }
}

fn qualifiers(page: &mut Page, Report { subject, coverage, run, .. }: &Report) {
    let mut code = subject.digest.as_ref().map_or("no digest".into(), |digest| clip(digest, 28));
    if let Some(version) = &subject.version {
        code = format!("version {version}, {code}");
    }
    if subject.floating {
        code += "; you named no version, so tomorrow it may be other code";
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
    let environment = format!(
        "{} ({}), {}, {}, {}, seed {}",
        count(personas.len() as u64, "persona"),
        personas.join(", "),
        count(coverage.secrets_planted as u64, "planted secret"),
        if run.runtime == Runtime::Native { "native runtime" } else { "gVisor" },
        if run.network == NetworkMode::Sink { "network answered locally" } else { "network off" },
        run.seed,
    );

    page.heading("This run speaks only for");
    for (label, text) in [
        ("this code", code),
        ("these inputs", inputs),
        ("this window", window),
        ("this environment", environment),
    ] {
        page.hanging((DIM, &format!("  {label:<18}")), PLAIN, &text);
    }
}

fn next_command(page: &mut Page, report: &Report, recording: Option<&Path>) {
    let command = match (recording, report.status) {
        (Some(path), Status::Complete | Status::Incomplete) => {
            format!("quaranta report {} --format json", shell_word(&path.to_string_lossy()))
        }
        _ => return,
    };
    page.heading("Next, for all the evidence");
    page.line(&[(PLAIN, "  "), (PLAIN, &command)]);
}
