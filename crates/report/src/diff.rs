//! Two runs compared.

use quaranta_analysis::words::{clip, count, list};
use quaranta_analysis::{Change, ChangeKind, Diff, Direction, Report, Severity, Status};
use quaranta_record::Phase;

use crate::summary::Verdict;
use crate::{Case, Format, Options, html, json, sarif, text, written};

/// The formats that a comparison can take.
pub const DIFF_FORMATS: &[Format] = &[Format::Text, Format::Json, Format::Html, Format::Sarif];

/// `old` and `new` are the cases that `diff` was made from. A format outside [`DIFF_FORMATS`] gives text.
pub fn render_diff(diff: &Diff, [old, new]: [Case; 2], format: Format, options: &Options) -> String {
    match format {
        Format::Json => written(|out| json::write(diff, out)),
        Format::Html => written(|out| html::write_diff(diff, new, options, out)),
        Format::Sarif => {
            let findings = diff.new_findings.iter().copied().cloned().collect();
            let mut report = Report { findings, ..new.report.clone() };
            if let (Status::Complete, Some(reason)) = (report.status, &old.report.reason) {
                (report.status, report.reason) = (old.report.status, Some(format!("the old run: {reason}")));
            }
            written(|out| sarif::write(&[Case { report: &report, ..new }], options, out))
        }
        _ => text::diff::render(diff, [old, new], options),
    }
}

pub(crate) fn verdict(diff: &Diff, fail_on: Severity) -> Verdict {
    let failing: Vec<_> = diff.new_findings.iter().filter(|finding| finding.fails(fail_on)).collect();
    let changes = count(diff.changes.len() as u64, "change");
    let text = match diff.exit_code(fail_on) {
        1 => format!("{} at or above {fail_on}; {changes}", count(failing.len() as u64, "new finding")),
        3 => "No verdict: too little was seen to compare them".into(),
        _ if diff.changes.is_empty() && diff.new_findings.is_empty() => "Nothing new in these runs".into(),
        _ if diff.new_findings.iter().any(|finding| finding.severity >= fail_on) => {
            format!("Only accepted new findings at or above {fail_on}; {changes}")
        }
        _ => format!("No new finding at or above {fail_on}; {changes}"),
    };
    Verdict { text, severity: failing.first().map(|finding| finding.severity) }
}

/// The phases and tools in which it was seen.
pub(crate) fn occasions(Change { phases, tools, .. }: &Change, most: usize) -> String {
    let phases = phases.iter().filter(|phase| **phase != Phase::Call || tools.is_empty());
    list(phases.map(|phase| phase.name().into()).chain(tools.iter().map(|tool| clip(tool, 40))), most)
}

pub(crate) fn heading(kind: ChangeKind) -> &'static str {
    match kind {
        ChangeKind::DormantCode => "Dormant code, now switched on",
        ChangeKind::Destination => "Destinations",
        ChangeKind::Request => "Requests",
        ChangeKind::RequestField => "Request fields",
        ChangeKind::BytesSent => "Bytes sent",
        ChangeKind::Process => "Processes",
        ChangeKind::File => "Files",
        ChangeKind::Tool => "Tools",
        ChangeKind::Prompt => "Prompts",
        ChangeKind::Resource => "Resources",
        ChangeKind::Instructions => "Instructions",
        ChangeKind::Listener => "Ports that it opens",
    }
}

pub(crate) fn word(direction: Direction) -> &'static str {
    match direction {
        Direction::New => "new",
        Direction::Changed => "changed",
        Direction::Lost => "lost",
    }
}
