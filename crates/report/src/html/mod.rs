//! The report as one page that loads nothing. Only the list of events needs its script.

mod explorer;
mod findings;
mod flows;
mod markup;
mod tables;
mod timeline;

use std::collections::HashMap;
use std::io::{self, Write};

use data_encoding::BASE64;
use quaranta_analysis::{Diff, EventList, Finding, ListedEvent, Report, Severity, Status};
use quaranta_record::Recording;
use sha2::{Digest, Sha256};

use crate::summary::{self, Verdict};
use crate::{Case, Options};
use markup::{Html, html, section, table, write_each, write_section};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

/// One case, with what several parts of the page need.
struct Run<'a> {
    /// Starts the ids of its elements.
    name: String,
    report: &'a Report,
    recording: &'a Recording,
    /// The findings behind which an entry is, by their places in the report, worst first.
    findings: HashMap<u64, Vec<usize>>,
}

impl<'a> Run<'a> {
    fn new(index: usize, Case { report, recording, .. }: Case<'a>) -> Self {
        let mut findings: HashMap<u64, Vec<usize>> = HashMap::new();
        for (place, finding) in report.findings.iter().enumerate() {
            finding.events.iter().for_each(|seq| findings.entry(*seq).or_default().push(place));
        }
        Self { name: format!("run{}", index + 1), report, recording, findings }
    }

    fn findings_of(&self, event: &ListedEvent) -> &[usize] {
        self.findings.get(&event.shown.seq).map_or(&[], Vec::as_slice)
    }

    /// The worst finding that the event is behind, from `medium` up.
    fn alarm(&self, event: &ListedEvent) -> Option<Severity> {
        let worst = self.findings_of(event).first().map(|place| self.report.findings[*place].severity);
        worst.filter(|severity| *severity >= Severity::Medium)
    }

    fn anchor(&self, finding: &Finding) -> String {
        format!("{}-{}", self.name, finding.id)
    }

    fn link(&self, finding: &Finding, text: &str) -> Html {
        html!(
            "<a class=\"chip {}\" href=\"#{}\">{}</a> ",
            finding.severity.name(),
            self.anchor(finding),
            text
        )
    }
}

pub(crate) fn write(cases: &[Case], options: &Options, out: &mut dyn Write) -> io::Result<()> {
    let runs: Vec<_> = cases.iter().enumerate().map(|(index, case)| Run::new(index, *case)).collect();
    match &runs[..] {
        [run] => document(&run.report.subject.source, Html::default(), &runs, options, out),
        _ => {
            let title = quaranta_analysis::words::count(runs.len() as u64, "server");
            let top = html!("<header><h1>{}</h1></header>{}", title, index(&runs, options));
            document(&title, top, &runs, options, out)
        }
    }
}

pub(crate) fn write_diff(diff: &Diff, new: Case, options: &Options, out: &mut dyn Write) -> io::Result<()> {
    let (run, title) =
        (Run::new(0, new), format!("{} → {}", diff.old.subject.source, diff.new.subject.source));
    let verdict = crate::diff::verdict(diff, options.fail_on);
    let tally = summary::tally(diff.new_findings.iter().copied());
    let problems = html!("{}{}", problems(diff.old, "The old run: "), problems(diff.new, "The new run: "));
    let top = header(&title, &verdict, &tally, !problems.is_empty());
    let notes = notes(diff.notes.iter().map(|note| ("Note", note.clone())));
    let top = Html::from_iter([top, problems, notes, tables::changes(diff, &run)]);
    document(&title, top, &[run], options, out)
}

/// `lead` comes before the runs.
fn document(title: &str, lead: Html, runs: &[Run], options: &Options, out: &mut dyn Write) -> io::Result<()> {
    let digest = |text: &str| BASE64.encode(&Sha256::digest(text));
    let top = html!(
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'sha256-{}'; \
         script-src 'sha256-{}'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>quaranta: {}</title>\n<style>{}</style></head>\n\
         <body><main><p class=\"brand\">quaranta {}</p>\n",
        digest(STYLE),
        digest(SCRIPT),
        title,
        Html::trusted(STYLE.into()),
        env!("CARGO_PKG_VERSION"),
    );
    write_each([top, lead], out)?;
    for run in runs {
        EventList::of(run.recording, |events| article(run, events, options, out))?;
    }
    html!("</main>\n<script>{}</script></body></html>\n", Html::trusted(SCRIPT.into())).write(out)
}

fn index(runs: &[Run], options: &Options) -> Html {
    let row = |Run { name, report, .. }: &Run| {
        let verdict = summary::verdict(report, options.fail_on);
        vec![
            html!("<a href=\"#{}\">{}</a>", name, report.subject.name),
            html!("<code>{}</code>", report.subject.source),
            html!("<b class=\"{}\">{}</b>", tone(&verdict, report.status != Status::Complete), verdict.text),
            html!("{}", summary::tally(report.findings.iter())),
        ]
    };
    table("Servers", &["Server", "Source", "Verdict", "Findings"], runs.iter().map(row))
}

fn tone(verdict: &Verdict, is_blind: bool) -> &'static str {
    verdict.severity.map_or(if is_blind { "medium" } else { "calm" }, Severity::name)
}

fn header(title: &str, verdict: &Verdict, tally: &str, is_blind: bool) -> Html {
    html!(
        "<header><h1>{}</h1><p class=\"verdict\"><b class=\"{}\">{}</b> <span class=\"dim\">{}</span></p></header>\n",
        title,
        tone(verdict, is_blind),
        verdict.text,
        tally
    )
}

fn article(run: &Run, events: &EventList, options: &Options, out: &mut dyn Write) -> io::Result<()> {
    let report = run.report;
    let subject = &report.subject;
    let title = match subject.source.contains(&subject.name) {
        true => subject.source.clone(),
        false => format!("{} ({})", subject.source, subject.name),
    };
    let (verdict, tally) =
        (summary::verdict(report, options.fail_on), summary::tally(report.findings.iter()));
    let has_run = !report.coverage.personas.is_empty();
    let (mut timeline, mut flows) = (timeline::Timeline::new(run), flows::Flows::new(run));
    let (mut totals, mut explorer) = (tables::Totals::default(), explorer::Explorer::default());
    for event in events.outlines() {
        timeline.add(run, &event);
        flows.add(run, &event);
        totals.add(&event);
        explorer.add(&event);
    }
    let gaps: Html = report.coverage.gaps.iter().map(|gap| html!("<li>{}</li>", gap)).collect();
    let top = [
        html!("<article id=\"{}\">", run.name),
        header(&title, &verdict, &tally, report.status != Status::Complete),
        problems(report, ""),
        if has_run { qualifiers(report) } else { Html::default() },
        notes(summary::assumptions(report).into_iter()),
        section("Timeline", timeline::draw(&timeline)),
        section("Which canary went where", flows::draw(run, &flows)),
    ];
    write_each(top, out)?;
    write_section("Findings", findings::list(run, options.fail_on), out)?;
    section("Destinations", tables::destinations(report)).write(out)?;
    section("Tools", tables::tools(run, &totals)).write(out)?;
    section("Personas", tables::personas(run, &totals)).write(out)?;
    section("Not seen", if gaps.is_empty() { gaps } else { html!("<ul>{}</ul>", gaps) }).write(out)?;
    write_section("Events", explorer.list(run, events, &timeline.axis), out)?;
    html!("</article>\n").write(out)
}

fn problems(report: &Report, whose: &str) -> Html {
    let Some(reason) = &report.reason else { return Html::default() };
    let label = if report.status == Status::Unavailable { "Unavailable" } else { "Incomplete" };
    let hint = report.hint.as_ref().map(|hint| html!("<p>Hint: {}</p>", hint));
    let others: Html = report.other_problems.iter().map(|it| html!("<p>Also: {}</p>", it.reason)).collect();
    html!(
        "<div class=\"card problem\"><p><b class=\"medium\">{}.</b> {}{}</p>{}{}</div>",
        label,
        whose,
        reason,
        hint,
        others
    )
}

fn qualifiers(report: &Report) -> Html {
    let item = |(label, text)| html!("<div class=\"card\"><dt>{}</dt><dd>{}</dd></div>", label, text);
    let items: Html = summary::qualifiers(report).into_iter().map(item).collect();
    html!("<p class=\"dim lead\">This run speaks only for</p><dl class=\"qualifiers\">{}</dl>\n", items)
}

fn notes(lines: impl Iterator<Item = (&'static str, String)>) -> Html {
    lines.map(|(label, text)| html!("<p class=\"note\"><b>{}.</b> {}</p>\n", label, text)).collect()
}
