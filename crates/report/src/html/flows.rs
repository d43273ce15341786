//! Which canary went where: secrets on the left, places on the right, a line for each journey.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use quaranta_analysis::words::{clip, count};
use quaranta_analysis::{FIXTURE_TEXT, Finding, ListedEvent, Rule, Severity};

use super::Run;
use super::markup::{Html, html};

const USER_DATA: &str = "the user's data";
const MOST_ROWS: usize = 12;
const ROW: f64 = 30.0;
const WIDTH: f64 = 1076.0;
const BOX: f64 = 310.0;

/// A canary and a place, with the severity of the finding about it, if there is one.
pub(super) struct Flows(BTreeMap<(String, String), Option<Severity>>);

fn place(finding: &Finding) -> String {
    match (&finding.host, &*finding.variant) {
        (Some(host), "dns") => format!("{host} (in DNS names)"),
        (Some(host), _) => host.clone(),
        (None, "client") => "the client, and so the model".into(),
        (None, "output") => "its own output".into(),
        (None, "command-line") => "a command line".into(),
        (None, _) => finding.path.clone().unwrap_or("a file".into()),
    }
}

impl Flows {
    /// Those that are findings.
    pub fn new(run: &Run) -> Self {
        let mut flows = Self(BTreeMap::new());
        for finding in run.report.findings.iter().filter(|finding| finding.rule == Rule::CanaryLeak) {
            let canary = finding.canary.as_ref().filter(|_| !finding.subject.starts_with(FIXTURE_TEXT));
            flows.join(canary.unwrap_or(&finding.subject), place(finding), Some(finding.severity));
        }
        flows
    }

    /// Adds those of an event that is no leak.
    pub fn add(&mut self, run: &Run, event: &ListedEvent) {
        let is_leak = |place: &usize| run.report.findings[*place].rule == Rule::CanaryLeak;
        let is_listed = |host: &&String| run.report.destinations.iter().any(|it| it.host == **host);
        if !event.canaries.is_empty() && !run.findings_of(event).iter().any(is_leak) {
            for host in event.hosts.iter().filter(is_listed) {
                event.canaries.iter().for_each(|canary| self.join(canary, host.clone(), None));
            }
        }
    }

    fn join(&mut self, canary: &str, place: String, severity: Option<Severity>) {
        let canary = if canary.starts_with(FIXTURE_TEXT) { USER_DATA } else { canary };
        let worst = self.0.entry((canary.into(), place)).or_default();
        *worst = severity.max(*worst);
    }
}

/// One side's boxes, worst first. Those past the last row share it.
struct Side<'f> {
    names: Vec<(&'f str, Option<Severity>)>,
    noun: &'static str,
}

impl<'f> Side<'f> {
    fn new(flows: &'f Flows, noun: &'static str, pick: fn(&'f (String, String)) -> &'f str) -> Self {
        let mut worst = BTreeMap::new();
        for (flow, severity) in &flows.0 {
            let known: &mut Option<Severity> = worst.entry(pick(flow)).or_default();
            *known = (*severity).max(*known);
        }
        let mut names = Vec::from_iter(worst);
        names.sort_by_key(|(_, severity)| Reverse(*severity));
        Self { names, noun }
    }

    fn rows(&self) -> usize {
        self.names.len().min(MOST_ROWS)
    }

    fn middle_of(&self, row: usize, height: f64) -> f64 {
        (height - self.rows() as f64 * ROW) / 2.0 + (row.min(MOST_ROWS - 1) as f64 + 0.5) * ROW
    }

    fn middle(&self, name: &str, height: f64) -> f64 {
        self.middle_of(
            self.names.iter().take(MOST_ROWS).take_while(|(known, _)| *known != name).count(),
            height,
        )
    }

    fn draw(&self, x: f64, height: f64) -> Html {
        let node = |(row, (name, severity)): (usize, &(&str, Option<Severity>))| {
            let label = match self.names.len() - row {
                rest if row == MOST_ROWS - 1 && rest > 1 => {
                    count(rest as u64, &format!("other {}", self.noun))
                }
                _ => clip(name, 37),
            };
            let y = self.middle_of(row, height);
            html!(
                "<g class=\"node {}\"><rect x=\"{}\" y=\"{}\" width=\"{}\" height=\"24\" rx=\"5\"/><text x=\"{}\" y=\"{}\">{}</text></g>",
                tone(*severity),
                x,
                y - 12.0,
                BOX,
                x + 10.0,
                y + 4.5,
                label
            )
        };
        self.names.iter().take(MOST_ROWS).enumerate().map(node).collect()
    }
}

fn tone(severity: Option<Severity>) -> &'static str {
    severity.map_or("usual", Severity::name)
}

pub(super) fn draw(run: &Run, flows: &Flows) -> Html {
    let planted = count(run.report.coverage.secrets_planted as u64, "planted secret");
    if flows.0.is_empty() {
        let none = html!("<p>Of {}, none was seen to go anywhere. Encryption would hide one.</p>", planted);
        return if run.report.coverage.personas.is_empty() { Html::default() } else { none };
    }
    let (from, to) = (Side::new(flows, "secret", |flow| &flow.0), Side::new(flows, "place", |flow| &flow.1));
    let height = from.rows().max(to.rows()) as f64 * ROW;
    let mut lines = BTreeMap::new();
    for ((canary, place), severity) in &flows.0 {
        let (start, end) = (from.middle(canary, height), to.middle(place, height));
        let words = format!("{canary} went to {place} ({})", severity.map_or("no finding", Severity::name));
        let line = html!(
            "<path class=\"flow {0}\" d=\"M{1} {2}C{3} {2} {3} {4} {5} {4}\"><title>{6}</title></path>",
            tone(*severity),
            BOX + 1.0,
            start,
            WIDTH / 2.0,
            end,
            WIDTH - BOX - 1.0,
            words
        );
        lines.entry((*severity, start as u32, end as u32)).or_insert((line, words));
    }
    let label =
        lines.values().rev().take(MOST_ROWS).map(|(_, words)| words.as_str()).collect::<Vec<_>>().join("; ");
    html!(
        "<div class=\"card scroll\" tabindex=\"0\"><svg class=\"flows\" role=\"img\" aria-label=\"{}\" viewBox=\"0 0 {} {}\">{}{}{}</svg></div>\
         <p class=\"dim small\">Of {} and the marked text. A dashed line is expected, such as its own key going to its API.</p>",
        label,
        WIDTH,
        height,
        Html::from_iter(lines.into_values().map(|(line, _)| line)),
        from.draw(1.0, height),
        to.draw(WIDTH - BOX - 1.0, height),
        planted
    )
}
