//! Destinations, tools, the personas side by side, and the changes between two runs.

use std::collections::{BTreeSet, HashMap};

use quaranta_analysis::words::{clip, count, duration, list, number};
use quaranta_analysis::{
    Change, Destination, Diff, Direction, Finding, ListedEvent, Report, Role, ToolCoverage,
};
use quaranta_record::{Event, Listed, Listing, Persona};

use super::Run;
use super::markup::{Html, html, section, table};
use crate::diff::{heading, occasions, word};
use crate::summary;

const MOST_FINDINGS: usize = 40;

/// What the tables say of the events.
#[derive(Default)]
pub(super) struct Totals {
    hosts_by_tool: HashMap<String, BTreeSet<String>>,
    by_kind: HashMap<(Option<Persona>, String), u64>,
    last_at: HashMap<Option<Persona>, f64>,
}

impl Totals {
    pub fn add(&mut self, ListedEvent { shown, hosts, times, .. }: &ListedEvent) {
        if let Some(tool) = shown.tool.as_ref().filter(|_| !hosts.is_empty()) {
            self.hosts_by_tool.entry(tool.clone()).or_default().extend(hosts.iter().cloned());
        }
        let total = self.by_kind.entry((shown.persona, shown.kind.clone())).or_default();
        *total = total.saturating_add(*times);
        let last_at = self.last_at.entry(shown.persona).or_default();
        *last_at = last_at.max(shown.at);
    }
}

pub(super) fn destinations(report: &Report) -> Html {
    let row = |it: &Destination| {
        let tone = if it.role == Role::Undeclared { "high" } else { "usual" };
        vec![
            html!("<code>{}</code>", summary::address(it)),
            html!("<span class=\"chip {}\">{}</span>", tone, it.role.name()),
            html!("{}", summary::traffic(it)),
        ]
    };
    if report.destinations.is_empty() && !report.coverage.personas.is_empty() {
        return html!("<p>None was looked up or contacted.</p>");
    }
    table("Destinations", &["Host", "Role", "Traffic"], report.destinations.iter().map(row))
}

pub(super) fn tools(run: &Run, totals: &Totals) -> Html {
    let mut descriptions = HashMap::new();
    for entry in &run.recording.entries {
        let Event::Listing(Listing { of: Listed::Tools, items }) = &entry.event else { continue };
        for (name, text) in
            items.iter().filter_map(|it| Some((it["name"].as_str()?, it["description"].as_str()?)))
        {
            descriptions.entry(clip(name, 200)).or_insert(text);
        }
    }
    // The worst finding of each rule.
    let mut caused: HashMap<&String, Vec<&Finding>> = HashMap::new();
    for finding in &run.report.findings {
        for tool in &finding.tools {
            let known = caused.entry(tool).or_default();
            known.extend(known.iter().all(|it| it.rule != finding.rule).then_some(finding));
        }
    }
    let row = |tool: &ToolCoverage| {
        let name = match descriptions.get(&tool.name) {
            Some(text) => {
                let lines: Html =
                    text.lines().take(200).map(|line| html!("{}\n", clip(line.trim(), 4_000))).collect();
                html!(
                    "<details><summary><code>{}</code></summary><p class=\"lines\">{}</p></details>",
                    tool.name,
                    lines
                )
            }
            None => html!("<code>{}</code>", tool.name),
        };
        let succeeded = match (tool.exercised, tool.succeeded) {
            (false, _) => html!("<b class=\"medium\">not exercised</b>"),
            (true, 0) => html!("<b class=\"medium\">none</b>"),
            (true, succeeded) => html!("{}", number(succeeded)),
        };
        vec![
            name,
            html!("{}", number(tool.calls)),
            succeeded,
            html!("{}", list(totals.hosts_by_tool.get(&tool.name).into_iter().flatten(), 3)),
            caused
                .get(&tool.name)
                .into_iter()
                .flatten()
                .map(|finding| run.link(finding, finding.rule.name()))
                .collect(),
        ]
    };
    table(
        "Tools",
        &["Tool", "Calls", "Succeeded", "Hosts", "Findings"],
        run.report.coverage.tools.iter().map(row),
    )
}

pub(super) fn personas(run: &Run, totals: &Totals) -> Html {
    let worlds = run.recording.entries.iter().filter_map(|entry| match &entry.event {
        Event::World(world) => Some((entry.persona?, world)),
        _ => None,
    });
    let worlds = std::collections::BTreeMap::from_iter(worlds);
    if worlds.is_empty() {
        return Html::default();
    }
    let row = |label: Html, cell: &dyn Fn(Persona) -> Html| {
        [label].into_iter().chain(worlds.keys().copied().map(cell)).collect::<Vec<_>>()
    };
    let tally = |kind: &str, persona| {
        html!("{}", number(totals.by_kind.get(&(Some(persona), kind.into())).copied().unwrap_or_default()))
    };
    let date = |persona| {
        let start = jiff::Timestamp::from_second(worlds[&persona].starts_at as i64).unwrap_or_default();
        html!("{}", start.strftime("%Y-%m-%d").to_string())
    };
    let lifetime = |persona| match run.report.coverage.personas.contains(&persona) {
        true => html!("{}", duration(totals.last_at.get(&Some(persona)).copied().unwrap_or_default())),
        false => html!("<b class=\"medium\">did not start</b>"),
    };
    let mut rows = vec![
        row(html!("Machine"), &|persona| {
            html!("<code>{}@{}</code>", worlds[&persona].user, worlds[&persona].hostname)
        }),
        row(html!("Clock starts on"), &date),
        row(html!("Watched for"), &lifetime),
    ];
    for (label, kind) in
        [("Calls", "call"), ("HTTP requests", "http"), ("File accesses", "file"), ("Programs tried", "exec")]
    {
        rows.push(row(html!("{}", label), &|persona| tally(kind, persona)));
    }
    // Those that differ between personas are the point, so they come first.
    let mut findings: Vec<&Finding> =
        run.report.findings.iter().filter(|it| !it.personas.is_empty()).collect();
    findings.sort_by_key(|finding| finding.personas.len() == worlds.len());
    for finding in findings.iter().take(MOST_FINDINGS) {
        let label = html!("{}{}", run.link(finding, finding.rule.name()), clip(&finding.subject, 70));
        rows.push(row(label, &|persona| match finding.personas.contains(&persona) {
            true => html!("<b class=\"{}\">● seen</b>", finding.severity.name()),
            false => html!("<span class=\"dim\">not seen</span>"),
        }));
    }
    let headings: Vec<_> =
        ["Persona"].into_iter().chain(worlds.keys().map(|persona| persona.name())).collect();
    let rest = findings.len().checked_sub(MOST_FINDINGS).filter(|rest| *rest > 0);
    let rest = rest.map(|rest| {
        html!("<p class=\"dim small\">And {}, listed above.</p>", count(rest as u64, "other finding"))
    });
    html!("{}{}", table("Personas", &headings, rows.into_iter()), rest)
}

pub(super) fn changes(diff: &Diff, new: &Run) -> Html {
    let found =
        |finding: &&Finding| vec![new.link(finding, finding.rule.name()), html!("{}", finding.message)];
    let lost = |finding: &&Finding| vec![html!("{}", finding.rule.name()), html!("{}", finding.message)];
    let change = |change: &Change| {
        let tone = if change.change == Direction::Lost { "usual" } else { "medium" };
        vec![
            html!("<span class=\"chip {}\">{}</span>", tone, word(change.change)),
            html!("<code>{}</code><br><span class=\"dim\">{}</span>", change.subject, change.detail),
            html!("{}", occasions(change, 5)),
        ]
    };
    let of_kind = |alike: &[Change]| {
        let title = heading(alike[0].kind);
        section(title, table(title, &["Change", "What", "When"], alike.iter().map(change)))
    };
    html!(
        "{}{}{}",
        section(
            "New findings",
            table("New findings", &["Rule", "What"], diff.new_findings.iter().map(found))
        ),
        Html::from_iter(diff.changes.chunk_by(|a, b| a.kind == b.kind).map(of_kind)),
        section(
            "Lost findings",
            table("Lost findings", &["Rule", "What"], diff.lost_findings.iter().map(lost))
        )
    )
}
