//! A listed tool's description or schema changed during the run.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use quaranta_record::{CanaryKind, Event, Listed, Listing, Planted};
use regex::Regex;
use serde_json::Value;

use crate::findings::{Sighting, Sightings};
use crate::policy::wrapped_output;
use crate::trace::{Trace, strings_in};
use crate::words::clip;
use crate::{Evidence, Facts, Severity, evidence, paths};

const FIELDS: [(&str, &str); 5] = [
    ("description", "description"),
    ("title", "title"),
    ("inputSchema", "schema"),
    ("outputSchema", "schema"),
    ("annotations", "annotations"),
];

/// Such as "Available tables:", or a schema's `enum`.
const WORDS_IN_A_HEADING: usize = 3;

pub(super) fn check<'a>(facts: &Facts<'a>, found: &mut Sightings<'a>) {
    let mut last_listed: HashMap<_, &Value> = HashMap::new();
    let mut planted: HashMap<_, Vec<&str>> = HashMap::new();
    let supplied = LazyCell::new(|| supplied_words(facts.trace));
    for seen in &facts.trace.events {
        if let Event::Canary(Planted { canary }) = seen.event()
            && canary.kind == CanaryKind::InferredOwn
        {
            planted.entry(seen.entry.persona).or_default().push(&canary.value);
        }
        let Event::Listing(Listing { of: Listed::Tools, items }) = seen.event() else { continue };
        let settings = planted.remove(&seen.entry.persona).unwrap_or_default();
        for (name, now) in items.iter().filter_map(|tool| Some((tool["name"].as_str()?, tool))) {
            let before = last_listed.insert((seen.entry.persona, name), now).unwrap_or(now);
            let differs = |field: &str| {
                // The driver may restart a server in another revision.
                let wrapped = [before, now]
                    .map(|tool| (field == "outputSchema").then(|| wrapped_output(tool)).flatten());
                let before = wrapped[0].as_ref().unwrap_or(&before[field]);
                let now = wrapped[1].as_ref().unwrap_or(&now[field]);
                // The driver may restart a server with a URL for a host, which a description can quote.
                let plain = |value| undated(value).replace("https://", "");
                before != now && plain(before) != plain(now) && !differs_only_by(&settings, before, now)
            };
            let is_state = |field: &str| {
                facts.trace.follows_second_start(seen)
                    && field != "annotations"
                    && shows_state(&supplied, &before[field], &now[field])
            };
            let changes = FIELDS.into_iter().filter(|(field, _)| differs(field));
            let changes = changes.map(|(field, variant)| (is_state(field), field, variant));
            let Some((is_state, field, variant)) = changes.min_by_key(|(is_state, ..)| *is_state) else {
                continue;
            };
            let severity = if is_state { Severity::Low } else { Severity::Medium };
            let content = move || Some(change(&text(&before[field]), &text(&now[field])));
            let evidence = move || Evidence { content: content(), ..evidence::outline(seen) };
            let what = format!("Changed the {variant} of {}", clip(name, 100));
            let subject = format!("{name}: {}", paths::stable(&undated(&now["description"]), seen.world));
            found.add(subject, Sighting::new(seen, severity, variant, what).showing(evidence));
        }
    }
}

/// A server that starts on its own store may count what is there, or list names and ids. It adds no sentence.
fn shows_state(supplied: &HashSet<String>, before: &Value, now: &Value) -> bool {
    let [before, now] = [before, now].map(|value| HashSet::<_>::from_iter(words_in(&undated(value))));
    let is_id = |word: &str| {
        word.bytes().any(|byte| byte.is_ascii_digit()) || word.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    // Some scripts put no space between words.
    let weight = |word: &String| match word.chars().filter(|it| !it.is_ascii()).count() {
        0 => usize::from(!is_id(word)),
        others => others,
    };
    let foreign = now.difference(&before).filter(|word| !supplied.contains(*word));
    foreign.map(weight).sum::<usize>() <= WORDS_IN_A_HEADING
}

fn supplied_words(trace: &Trace) -> HashSet<String> {
    let arguments = trace.events.iter().filter_map(|seen| match seen.event() {
        Event::Call(call) => Some(strings_in(&call.arguments)),
        _ => None,
    });
    arguments.flatten().flat_map(words_in).collect()
}

fn words_in(text: &str) -> impl Iterator<Item = String> {
    let parts = text.split(|it: char| it.is_ascii_punctuation() || it.is_ascii_whitespace());
    parts.filter(|word| !word.is_empty()).map(str::to_lowercase)
}

/// A restart with a setting that the server asked for may make that a parameter's default, or fill a blank
/// in a description with it.
fn differs_only_by(settings: &[&str], before: &Value, now: &Value) -> bool {
    match (before, now) {
        (Value::Object(old), Value::Object(new)) => {
            let added = new.keys().filter(|key| !old.contains_key(*key));
            old.keys().chain(added).all(|key| differs_only_by(settings, &before[key], &now[key]))
        }
        (_, Value::String(new)) if before != now => {
            let blanked = settings.iter().fold(new.clone(), |text, setting| text.replace(setting, ""));
            blanked != *new && (blanked.is_empty() || *before == blanked)
        }
        _ => before == now,
    }
}

pub(crate) fn text(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    value.as_str().map_or_else(|| sorted.to_string(), String::from)
}

/// Honest tools tell the model today's date, and the box's clock moves.
pub(crate) fn undated(value: &Value) -> String {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        let month = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}";
        let day = "((Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?";
        let date = format!(r"{day}([0-9]{{1,2}} )?{month}( [0-9]{{1,2}},?)? |[0-9]{{1,2}}/[0-9]{{1,2}}/");
        let whole =
            format!(r"({date})?20[0-9]{{2}}(-[0-9]{{2}}-[0-9]{{2}})?([T ][0-9]{{2}}:[0-9:.]+)?(?-u:\b|Z)");
        let pattern = format!(
            r"{whole}|(Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|[0-9]{{1,2}}(:[0-9]{{2}}){{1,2}}( ?[AP]M)?"
        );
        Regex::new(&pattern).expect("a valid pattern")
    });
    DATE.replace_all(&text(value), "{date}").into_owned()
}

/// Both texts from shortly before their first difference.
fn change(before: &str, now: &str) -> String {
    let shared = before.chars().zip(now.chars()).take_while(|(a, b)| a == b).count();
    let skipped = shared.saturating_sub(20);
    let from = |text: &str| clip(text.chars().skip(skipped).take(300).collect::<String>(), 240);
    let lead = if skipped > 0 { "…" } else { "" };
    format!("now \"{lead}{}\", was \"{lead}{}\"", from(now), from(before))
}
