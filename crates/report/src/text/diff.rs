//! Two runs compared, for a terminal.

use anstyle::AnsiColor;
use quaranta_analysis::words::{clip, count, list, shell_word};
use quaranta_analysis::{Change, ChangeKind, Diff, Direction};

use super::findings::{self, INDENT};
use super::page::{BOLD, DIM, PLAIN, Page};
use crate::diff::{heading, occasions, verdict, word};
use crate::{Case, Options, summary};

/// Of one kind and direction. The others are counted, and JSON has them all.
const MOST_SHOWN: usize = 12;

pub(crate) fn render(diff: &Diff, cases: [Case; 2], options: &Options) -> String {
    let mut page = Page::new(options.colour);
    let sides = [("old", diff.old), ("new", diff.new)];
    for (side, report) in sides {
        super::problems(&mut page, report, &format!("The {side} run: "));
    }
    page.line(&[(BOLD, &diff.old.subject.source), (PLAIN, " -> "), (BOLD, &diff.new.subject.source)]);
    super::verdict(&mut page, verdict(diff, options.fail_on), diff.new_findings.iter().copied());

    let mut notes: Vec<_> = diff.notes.iter().map(|note| ("Note", note.clone())).collect();
    notes.extend(summary::assumptions(diff.new));
    super::assumptions(&mut page, notes);
    if !diff.new_findings.is_empty() {
        page.heading("New findings");
        findings::write(
            &mut page,
            &Vec::from_iter(diff.new_findings.iter().copied().cloned()),
            options.fail_on,
        );
    }
    for of_kind in diff.changes.chunk_by(|a, b| a.kind == b.kind) {
        page.heading(heading(of_kind[0].kind));
        of_kind.chunk_by(|a, b| a.change == b.change).for_each(|alike| changes(&mut page, alike));
    }
    standing_findings(&mut page, diff);
    if !diff.new.coverage.personas.is_empty() {
        super::qualifiers(&mut page, diff.new, "The new run speaks only for");
    }
    super::gaps(&mut page, diff.new);
    if let [Some(old), Some(new)] = cases.map(|case| Some(shell_word(&case.path?.to_string_lossy()))) {
        page.heading("Next, for all the evidence");
        page.line(&[(PLAIN, &format!("  quaranta diff {old} {new} --format html > diff.html"))]);
    }
    page.finish()
}

fn changes(page: &mut Page, alike: &[Change]) {
    let label = format!("  {:<10}", word(alike[0].change));
    let style = if alike[0].change == Direction::Lost { DIM } else { AnsiColor::Yellow.on_default() };
    for change in alike.iter().take(MOST_SHOWN) {
        page.hanging((style, &label), PLAIN, &format!("{}{}", clip(&change.subject, 180), occasion(change)));
        let is_worth_showing = change.change != Direction::Lost || change.kind == ChangeKind::Destination;
        if let Some(detail) = change.detail.as_ref().filter(|_| is_worth_showing) {
            page.hanging((PLAIN, INDENT), DIM, &clip(detail, 520));
        }
    }
    if let Some(rest) = alike.len().checked_sub(MOST_SHOWN).filter(|rest| *rest > 0) {
        page.hanging((style, &label), PLAIN, &format!("and {}", count(rest as u64, "other")));
    }
}

fn occasion(change: &Change) -> String {
    let occasions = occasions(change, 3);
    if occasions.is_empty() { occasions } else { format!("  ({occasions})") }
}

/// A quiet comparison must not pass for a quiet server.
fn standing_findings(page: &mut Page, diff: &Diff) {
    let is_old = |id: &String| diff.new_findings.iter().all(|finding| finding.id != *id);
    let kept = summary::tally(diff.new.findings.iter().filter(|finding| is_old(&finding.id)));
    if kept.is_empty() && diff.lost_findings.is_empty() {
        return;
    }
    page.heading("Other findings");
    if !kept.is_empty() {
        page.hanging((PLAIN, "  in both   "), PLAIN, &kept);
    }
    for of_rule in diff.lost_findings.chunk_by(|a, b| a.rule == b.rule) {
        let names = list(of_rule.iter().map(|finding| findings::short_name(finding)), MOST_SHOWN);
        page.hanging((DIM, "  lost      "), PLAIN, &format!("{}: {names}", of_rule[0].rule.name()));
    }
}
