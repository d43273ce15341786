//! The findings, worst first. Those that tell one story share an entry; none is left out.

use std::collections::HashMap;

use anstyle::{AnsiColor, Style};
use quaranta_analysis::words::{clip, count, list};
use quaranta_analysis::{Evidence, Finding, Rule, Severity};

use super::code;
use super::page::{BOLD, DIM, PLAIN, Page, WIDTH};
use crate::summary;

pub(super) const INDENT: &str = "            ";
/// More findings than this of one rule and severity are named in a list.
const MOST_IN_FULL: usize = 6;
const MOST_IDS: usize = 4;
const CONTENT_LINES: usize = 4;

pub(super) fn style(severity: Severity) -> Style {
    match severity {
        Severity::Critical => AnsiColor::Magenta.on_default().bold(),
        Severity::High => AnsiColor::Red.on_default().bold(),
        Severity::Medium => AnsiColor::Yellow.on_default().bold(),
        Severity::Low | Severity::Info => AnsiColor::Cyan.on_default(),
    }
}

pub(super) fn write(page: &mut Page, findings: &[Finding], fail_on: Severity) {
    let (accepted, open): (Vec<_>, Vec<_>) = findings.iter().partition(|finding| finding.accepted.is_some());
    for alike in open.chunk_by(|a, b| (a.severity, a.rule) == (b.severity, b.rule)) {
        let Finding { severity, rule, .. } = *alike[0];
        let label = format!("  {severity:<10}");
        let label = (style(severity), label.as_str());
        let stories = stories(alike);
        let in_full = if severity >= fail_on.min(Severity::Medium) { MOST_IN_FULL } else { 0 };
        let (shown, listed) = stories.split_at(stories.len().min(in_full));
        for story in shown {
            page.hanging(label, PLAIN, &format!("{}: {}", rule.name(), message(story)));
            if story.len() > 1 {
                let names = story.iter().filter_map(|finding| finding.canary.as_deref());
                page.hanging((PLAIN, INDENT), PLAIN, &names.collect::<Vec<_>>().join(", "));
            }
            if let Some(evidence) = story[0].evidence.first() {
                write_evidence(page, evidence, if rule == Rule::CanaryLeak { 1 } else { CONTENT_LINES });
            }
            if severity >= fail_on {
                let ids: Vec<_> = story.iter().map(|finding| finding.id.as_str()).collect();
                page.hanging((PLAIN, INDENT), DIM, &format!("id {}", list(ids, MOST_IDS)));
            }
        }
        if code::is_from_reading(rule) {
            for line in code::lines(&listed.concat()) {
                page.hanging(label, PLAIN, &format!("{}: {line}", rule.name()));
            }
        } else if !listed.is_empty() {
            let names: Vec<_> = listed.iter().flatten().map(|finding| short_name(finding)).collect();
            let more = if shown.is_empty() { "" } else { "also " };
            page.hanging(label, PLAIN, &format!("{}: {more}{}", rule.name(), list(names, 40)));
        }
    }
    for (finding, why) in accepted.into_iter().filter_map(|it| Some((it, it.accepted.as_ref()?))) {
        let what = format!("{} ({}): {}", finding.rule.name(), finding.severity, finding.message);
        page.hanging((BOLD, "  accepted  "), PLAIN, &what);
        page.hanging((PLAIN, INDENT), DIM, &summary::acceptance(why));
    }
}

/// Secrets that went the same way at the same time are one story.
fn stories<'a>(alike: &[&'a Finding]) -> Vec<Vec<&'a Finding>> {
    let mut stories: Vec<Vec<&Finding>> = Vec::new();
    let mut places = HashMap::new();
    for finding in alike.iter().copied() {
        let is_secret = finding.rule == Rule::CanaryLeak && !finding.subject.starts_with("fixture text");
        let key = (
            &finding.variant,
            &finding.host,
            &finding.path,
            &finding.when,
            (!is_secret).then_some(&finding.id),
        );
        let place = *places.entry(key).or_insert(stories.len());
        stories.resize(stories.len().max(place + 1), Vec::new());
        stories[place].push(finding);
    }
    stories
}

fn message(story: &[&Finding]) -> String {
    let Finding { message, canary, .. } = story[0];
    match canary {
        Some(name) if story.len() > 1 => message.replacen(name, &count(story.len() as u64, "secret"), 1),
        _ => message.clone(),
    }
}

pub(super) fn short_name(finding: &Finding) -> String {
    let name = match finding.rule {
        Rule::CanaryLeak | Rule::Subprocess => None,
        // Namesakes in several folders have only a folder in common.
        Rule::CredentialAccess if finding.variant == "convention" => {
            finding.path.as_ref().filter(|path| path.ends_with(&finding.subject))
        }
        _ => finding.host.as_ref().or(finding.path.as_ref()),
    };
    clip(name.unwrap_or(&finding.subject), 60)
}

fn write_evidence(page: &mut Page, evidence: &Evidence, lines: usize) {
    let room = WIDTH - INDENT.len();
    let process = evidence.process.as_ref().filter(|process| !process.command.is_empty());
    let by = process.map(|process| {
        let words: Vec<_> =
            process.command.split(' ').take(2).filter_map(|word| word.rsplit('/').next()).collect();
        let package = process.package.as_ref().map(|package| format!(" of {package}")).unwrap_or_default();
        format!("  by {}", clip(words.join(" ") + &package, 32))
    });
    let by = by.unwrap_or_default();
    page.line(&[(PLAIN, INDENT), (DIM, &clip(&evidence.summary, room - by.chars().count())), (DIM, &by)]);
    if let Some(content) = &evidence.content {
        let decoded = match evidence.decoded_from.join(", ") {
            encodings if encodings.is_empty() => encodings,
            encodings => format!("({encodings}) "),
        };
        let shown: Vec<char> = clip(decoded + content, lines * (room - 2)).chars().collect();
        for line in shown.chunks(room - 2) {
            page.line(&[(PLAIN, INDENT), (DIM, "> "), (DIM, &String::from_iter(line))]);
        }
    }
}
