//! Each finding, opening onto its evidence with the canaries marked.

use aho_corasick::{AhoCorasick, MatchKind};
use quaranta_analysis::words::{clip, count};
use quaranta_analysis::{Evidence, Finding, Rule, Severity, decoded};
use quaranta_record::{Event, Http, Persona, Recording};

use super::Run;
use super::markup::{Html, html};
use crate::advice::{Advice, advice};
use crate::events::clock;
use crate::{har, summary};

const LONGEST_BODY: usize = 16 << 10;
const MOST_HEADERS: usize = 60;
/// Later findings show an excerpt in place of the whole request, to keep the page light.
const MOST_IN_FULL: usize = 200;

/// Finds planted values in text.
struct Marker<'r> {
    values: Option<AhoCorasick>,
    names: Vec<&'r str>,
}

impl<'r> Marker<'r> {
    fn new(recording: &'r Recording) -> Self {
        let planted = recording.entries.iter().filter_map(|entry| match &entry.event {
            Event::Canary(it) if !it.canary.value.is_empty() => {
                Some((&it.canary.value, it.canary.name.as_str()))
            }
            _ => None,
        });
        let (values, names): (Vec<_>, Vec<_>) = planted.unzip();
        Self {
            values: AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(values).ok(),
            names,
        }
    }

    fn line(&self, text: &str) -> Html {
        let (mut parts, mut done) = (Vec::new(), 0);
        for found in self.values.iter().flat_map(|values| values.find_iter(text)) {
            let (before, name) = (&text[done..found.start()], self.names[found.pattern().as_usize()]);
            parts.push(html!("{}<mark title=\"{}\">{}</mark>", before, name, text[found.range()]));
            done = found.end();
        }
        html!("{}{}\n", Html::from_iter(parts), text[done..])
    }

    fn block(&self, text: &str) -> Html {
        html!(
            "<pre>{}</pre>",
            Html::from_iter(text.replace('\t', "    ").lines().map(|line| self.line(line)))
        )
    }
}

pub(super) fn list(run: &Run, fail_on: Severity) -> impl Iterator<Item = Html> {
    let marker = Marker::new(run.recording);
    let entry = move |(place, finding): (usize, &Finding)| {
        let Advice { meaning, action } = advice(finding.rule);
        let shown = |(index, it)| evidence(run, finding, it, &marker, index == 0 && place < MOST_IN_FULL);
        html!(
            "<details class=\"card finding\" id=\"{0}\"{1}><summary><span class=\"chip {2}\">{3}</span>\
             <span>{4} <span class=\"dim small\">{5}</span></span></summary><div class=\"body\">{6}<p>{7} {8}</p>{9}\
             <p class=\"dim small\">Id <code>{10}</code> <button type=\"button\" data-finding=\"{11}\">List its {12}</button></p>\
             </div></details>\n",
            run.anchor(finding),
            (place == 0 && finding.fails(fail_on)).then_some(" open"),
            if finding.accepted.is_some() { "usual" } else { finding.severity.name() },
            if finding.accepted.is_some() { "accepted" } else { finding.severity.name() },
            finding.message,
            finding.rule.name(),
            finding.accepted.as_ref().map(|it| html!(
                "<p><b>Severity {}. {}</b></p>",
                finding.severity.name(),
                summary::acceptance(it)
            )),
            meaning,
            action,
            Html::from_iter(finding.evidence.iter().enumerate().map(shown)),
            finding.id,
            place,
            count(finding.events.len() as u64, "event")
        )
    };
    run.report.findings.iter().enumerate().map(entry)
}

fn evidence(run: &Run, finding: &Finding, shown: &Evidence, marker: &Marker, in_full: bool) -> Html {
    let context = [
        shown.persona.map(|persona| format!("{} persona", Persona::name(persona))),
        shown.persona.map(|_| format!("{} at {}", shown.phase.name(), clock(shown.at))),
        shown.tool.as_ref().map(|tool| format!("during {tool}")),
        shown.process.as_ref().map(|process| format!("by {}", clip(&process.command, 120))),
    ];
    let entries = &run.recording.entries;
    let entry = entries.binary_search_by_key(&shown.seq, |entry| entry.seq).ok().filter(|_| in_full);
    let request = entry
        .and_then(|at| if let Event::Http(http) = &entries[at].event { Some(request(http)) } else { None });

    // A canary under further encodings shows only in the excerpt.
    let is_in_request = |excerpt: &str| match &request {
        Some((text, _)) if finding.rule == Rule::CanaryLeak => {
            let mut found = marker.values.iter().flat_map(|values| values.find_iter(excerpt)).peekable();
            found.peek().is_some() && found.all(|found| text.contains(&excerpt[found.range()]))
        }
        Some(_) => finding.rule == Rule::UndeclaredDestination,
        None => false,
    };
    let excerpt = shown.content.as_deref().filter(|excerpt| !is_in_request(excerpt));
    html!(
        "<div class=\"evidence\"><p><code>{}</code><br><span class=\"dim small\">{}</span></p>{}{}</div>",
        shown.summary,
        context.into_iter().flatten().collect::<Vec<_>>().join(" · "),
        excerpt.map(|excerpt| html!("{}{}", marker.block(excerpt), undone("Excerpt", &shown.decoded_from))),
        request.as_ref().map(|(text, encodings)| html!(
            "{}{}",
            marker.block(text),
            undone("Body", encodings)
        ))
    )
}

fn undone(what: &str, encodings: &[String]) -> Option<Html> {
    let words = encodings.join(", then ");
    (!words.is_empty()).then(|| html!("<p class=\"dim small\">{} decoded from {}</p>", what, words))
}

/// The request as text, and the encodings that were undone in its body.
fn request(http: &Http) -> (String, Vec<String>) {
    let mut text = format!(
        "{} {} {}\n",
        clip(http.method.as_bytes(), 100),
        clip(http.target.as_bytes(), 4_000),
        http.version
    );
    for (name, value) in http.headers.iter().take(MOST_HEADERS) {
        text += &format!("{}: {}\n", clip(name.as_bytes(), 100), clip(value.as_bytes(), 2_000));
    }
    let (body, encodings) = decoded(&http.body);
    text += &format!("\n{}", har::lines(&body[..body.len().min(LONGEST_BODY)]));
    if body.len() > LONGEST_BODY || http.body.is_cut() {
        text += &format!("… ({} sent)", count(http.body.size, "byte"));
    }
    (text.trim_end().into(), encodings.into_iter().map(String::from).collect())
}
