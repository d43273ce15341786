//! The report for a terminal: one screen that says what was seen, and what that is worth.

mod code;
pub(crate) mod diff;
mod findings;
mod page;
mod table;

use std::path::Path;

use anstyle::AnsiColor;
use quaranta_analysis::words::{list, shell_word};
use quaranta_analysis::{Destination, Finding, Report, Role, Severity, Status};
use quaranta_record::{Mode, SESSIONS_UNTRIED};

use crate::summary::{self, Verdict};
use crate::{Case, Options};
use page::{BOLD, DIM, PLAIN, Page};
pub(crate) use table::render_all;

const MOST_DESTINATIONS: usize = 12;

pub(crate) fn render(Case { report, recording, path }: Case, options: &Options) -> String {
    let mut page = Page::new(options.colour);
    problems(&mut page, report, "");
    title(&mut page, report);
    verdict(&mut page, summary::verdict(report, options.fail_on), report.findings.iter());
    assumptions(&mut page, summary::assumptions(report));
    if !report.findings.is_empty() {
        page.heading("Findings");
        findings::write(&mut page, &report.findings, options.fail_on);
    }
    if !report.coverage.personas.is_empty() || !report.destinations.is_empty() {
        destinations(&mut page, &report.destinations);
        qualifiers(&mut page, report, "This run speaks only for");
    }
    gaps(&mut page, report);
    next_command(&mut page, report, recording.header.settings.mode, path, options.fail_on);
    page.finish()
}

fn problems(page: &mut Page, report: &Report, whose: &str) {
    let label = match report.status {
        Status::Complete => return,
        Status::Incomplete => "INCOMPLETE  ",
        Status::Unavailable => "UNAVAILABLE ",
    };
    let reason = report.reason.as_deref().unwrap_or_default();
    page.hanging((AnsiColor::Yellow.on_default().bold(), label), BOLD, &format!("{whose}{reason}"));
    if let Some(hint) = &report.hint {
        page.hanging((PLAIN, "      hint: "), PLAIN, hint);
    }
    for problem in &report.other_problems {
        page.hanging((PLAIN, "      also: "), PLAIN, &problem.reason);
    }
    page.line(&[]);
}

fn title(page: &mut Page, Report { subject, .. }: &Report) {
    let name =
        if subject.source.contains(&subject.name) { String::new() } else { format!(" ({})", subject.name) };
    page.line(&[(BOLD, &subject.source), (PLAIN, &name)]);
}

fn verdict<'a>(page: &mut Page, verdict: Verdict, about: impl Iterator<Item = &'a Finding> + Clone) {
    let tally = summary::tally(about);
    let tally = if tally.is_empty() { tally } else { format!(" ({tally})") };
    page.line(&[(verdict.severity.map_or(BOLD, findings::style), &verdict.text), (PLAIN, &tally)]);
}

fn assumptions(page: &mut Page, lines: Vec<(&str, String)>) {
    if !lines.is_empty() {
        page.line(&[]);
    }
    for (label, text) in lines {
        page.hanging((BOLD, &format!("{label:<12}")), PLAIN, &text);
    }
}

fn destinations(page: &mut Page, all: &[Destination]) {
    page.heading("Destinations");
    if all.is_empty() {
        page.line(&[(PLAIN, "  None was looked up or contacted")]);
    }
    let name = summary::address;
    // The driver's own hosts are expected, and there may be many.
    let (requested, own): (Vec<_>, Vec<_>) = all.iter().partition(|it| it.role == Role::Requested);
    let (rows, rest) = own.split_at(own.len().min(MOST_DESTINATIONS));
    let width = rows.iter().map(|it| name(it).chars().count()).max().unwrap_or_default().min(48);
    for it in rows {
        let traffic = summary::traffic(it);
        let style = if it.role == Role::Undeclared { findings::style(Severity::High) } else { PLAIN };
        let role = format!("  {:<12}", it.role.name());
        page.line(&[(style, &role), (PLAIN, &format!("{:<width$}  {traffic}", name(it)))]);
    }
    for group in
        rest.chunk_by(|a, b| a.role == b.role).chain([&requested[..]]).filter(|group| !group.is_empty())
    {
        let role = format!("  {:<12}", group[0].role.name());
        page.hanging((PLAIN, &role), PLAIN, &list(group.iter().map(|it| name(it)), 3));
    }
}

fn qualifiers(page: &mut Page, report: &Report, heading: &str) {
    page.heading(heading);
    for (label, text) in summary::qualifiers(report) {
        page.hanging((DIM, &format!("  {label:<18}")), PLAIN, &text);
    }
}

fn gaps(page: &mut Page, report: &Report) {
    if !report.coverage.gaps.is_empty() {
        page.heading("Not seen");
        for gap in &report.coverage.gaps {
            page.hanging((PLAIN, "  - "), PLAIN, gap);
        }
    }
}

fn next_command(page: &mut Page, report: &Report, mode: Mode, recording: Option<&Path>, fail_on: Severity) {
    let Some(path) = recording.map(|path| shell_word(&path.to_string_lossy())) else { return };
    let is_quiet = report.findings.iter().all(|finding| finding.severity < Severity::Medium);
    let suits_a_policy = mode == Mode::Mcp && report.coverage.gaps.iter().all(|gap| gap != SESSIONS_UNTRIED);
    let (purpose, command) = match report.exit_code(fail_on) {
        _ if report.status == Status::Unavailable => return,
        3 => ("to see how far it got", format!("events {path} --kind launch,output,exit,reply")),
        0 if is_quiet && suits_a_policy => ("to hold it to what it needed here", format!("policy {path}")),
        _ => ("for all the evidence", format!("report {path} --format html > report.html")),
    };
    page.heading(&format!("Next, {purpose}"));
    page.line(&[(PLAIN, "  quaranta "), (PLAIN, &command)]);
}
