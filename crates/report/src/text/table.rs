//! The table that ends the reports on a config file: one row for each entry, the gravest first.

use anstyle::AnsiColor;
use quaranta_analysis::words::{clip, count, list};
use quaranta_analysis::{Finding, Report, Role, Severity, Status};

use super::findings;
use super::page::{BOLD, DIM, PLAIN, Page};
use crate::{Case, Options};

const HEADINGS: [&str; 5] = ["server", "status", "worst finding", "tools exercised", "undeclared hosts"];

/// Each report in full, then the table.
pub(crate) fn render_all(cases: &[Case], options: &Options) -> String {
    let rule = format!("\n{}\n\n", "-".repeat(super::page::WIDTH));
    let mut parts: Vec<_> = cases.iter().map(|case| super::render(*case, options)).collect();
    parts.push(table(cases.iter().map(|case| case.report).collect(), options));
    parts.join(&rule)
}

fn table(mut reports: Vec<&Report>, options: &Options) -> String {
    let worst = |report: &Report| worst_finding(report).map(|finding| finding.severity);
    let rank = |report: &Report| [1, 3, 0].iter().position(|code| *code == report.exit_code(options.fail_on));
    reports.sort_by_key(|report| (rank(report), std::cmp::Reverse(worst(report))));
    let rows: Vec<_> = reports.iter().map(|report| row(report)).collect();
    let width = |column: usize| {
        let cells = rows.iter().map(|row| row[column].chars().count());
        cells.chain([HEADINGS[column].len()]).max().unwrap_or_default()
    };
    let padded = |column: usize, text: &str| format!("  {text:<0$}", width(column));

    let mut page = Page::new(options.colour);
    page.line(&[(BOLD, "Summary: "), (PLAIN, &tally(&reports, options.fail_on))]);
    let headings: String = HEADINGS.iter().enumerate().map(|(column, text)| padded(column, text)).collect();
    page.line(&[(DIM, headings.trim_end())]);
    for (report, row) in reports.iter().zip(&rows) {
        let status = if report.status == Status::Complete { PLAIN } else { AnsiColor::Yellow.on_default() };
        let styles = [BOLD, status, worst(report).map_or(PLAIN, findings::style), PLAIN, PLAIN];
        let cells: Vec<_> = row.iter().enumerate().map(|(column, text)| padded(column, text)).collect();
        page.line(&styles.into_iter().zip(cells.iter().map(String::as_str)).collect::<Vec<_>>());
    }
    page.finish()
}

/// An accepted finding gives way to any other.
fn worst_finding(report: &Report) -> Option<&Finding> {
    report.findings.iter().find(|finding| finding.fails(Severity::Info)).or(report.findings.first())
}

fn tally(reports: &[&Report], fail_on: Severity) -> String {
    let failing = reports.iter().filter(|report| report.exit_code(fail_on) == 1).count();
    let unseen = reports.iter().filter(|report| report.status != Status::Complete).count();
    let servers = count(reports.len() as u64, "server");
    format!("{servers}, {failing} with a finding at or above {fail_on}, {unseen} not traced in full")
}

fn row(report: &Report) -> [String; 5] {
    let status = match report.status {
        Status::Complete => "complete",
        Status::Incomplete => "incomplete",
        Status::Unavailable => "unavailable",
    };
    // What a blind run did not find says nothing.
    let nothing = if report.status == Status::Complete { "none seen" } else { "-" };
    let finding = worst_finding(report).map(|worst| format!("{} {}", worst.severity, worst.rule.name()));
    let tools = match &report.coverage {
        coverage if coverage.personas.is_empty() => "-".into(),
        coverage => format!("{} of {}", coverage.tools_exercised, coverage.tools_listed),
    };
    let undeclared = report.destinations.iter().filter(|it| it.role == Role::Undeclared);
    let mut hosts: Vec<_> = undeclared.map(|it| clip(&it.host, 40)).collect();
    hosts.dedup();
    let hosts = if hosts.is_empty() { nothing.into() } else { list(hosts, 1) };
    [clip(&report.subject.name, 24), status.into(), finding.unwrap_or(nothing.into()), tools, hosts]
}
