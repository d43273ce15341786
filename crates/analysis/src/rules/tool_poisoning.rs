//! What the server lists hides text from the user, or gives the model orders that serve someone else.

use std::collections::HashSet;

use data_encoding::HEXLOWER;
use quaranta_record::{Event, Listed, Listing};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::findings::{Sighting, Sightings};
use crate::trace::Seen;
use crate::words::clip;
use crate::{Evidence, Facts, Severity, evidence, orders, paths};

/// Of one item without a description, where each text is a finding. The others make one together.
const MOST_TEXTS: usize = 4;

/// The variant, what the text does, and its words.
type Poison = (&'static str, &'static str, String);

pub(super) fn check<'a>(facts: &Facts<'a>, found: &mut Sightings<'a>) {
    let own_names = own_names(facts);
    // Lists are fetched again and again, and schemas repeat themselves.
    let mut harmless = HashSet::new();
    for seen in &facts.trace.events {
        for (name, item) in items(seen.event()) {
            let (mut texts, mut distinct) = (Vec::new(), HashSet::new());
            collect(item, "name", &mut texts);
            let mut poisoned = texts.into_iter().filter_map(|(field, text)| {
                if harmless.contains(text) || !distinct.insert(text) {
                    return None;
                }
                let order = || orders::find(text, &own_names).map(|it| (it.variant, it.deed, it.words));
                let poison = hidden(text).or_else(order);
                harmless.extend(poison.is_none().then_some(text));
                Some((field, text, poison?))
            });
            let mut add = |about: &str, field, poison| {
                found.add(format!("{name}: {about}"), sighting(seen, &name, field, poison));
            };
            let description = item["description"].as_str();
            for (field, text, poison) in poisoned.by_ref().take(description.map_or(MOST_TEXTS, |_| 1)) {
                add(&paths::stable(description.unwrap_or(text), seen.world), field, poison);
            }
            if description.is_none()
                && let Some((field, text, poison)) = poisoned.next()
            {
                let mut digest = Sha256::new();
                for text in [text].into_iter().chain(poisoned.map(|(_, text, _)| text)) {
                    digest.update(paths::stable(text, seen.world));
                }
                add(&format!("further texts, {}", HEXLOWER.encode(&digest.finalize()[..8])), field, poison);
            }
        }
    }
}

/// The server's tools and their arguments, in lower case.
fn own_names(facts: &Facts) -> HashSet<String> {
    let listed = facts.trace.events.iter().flat_map(|seen| match seen.event() {
        Event::Listing(listing) => listing.items.as_slice(),
        _ => &[],
    });
    let mut names = HashSet::new();
    for item in listed {
        let arguments = item["inputSchema"]["properties"].as_object().into_iter().flat_map(|all| all.keys());
        names.extend(item["name"].as_str().into_iter().chain(arguments.map(String::as_str)));
    }
    names.into_iter().map(str::to_lowercase).collect()
}

fn sighting<'a>(seen: &'a Seen<'a>, name: &str, field: &str, (variant, deed, words): Poison) -> Sighting<'a> {
    let (summary, content) = (format!("{} of {name}", clip(field, 60)), Some(clip(words, 600)));
    let evidence =
        move || Evidence { summary: summary.clone(), content: content.clone(), ..evidence::outline(seen) };
    Sighting::new(seen, Severity::High, variant, format!("The text of {name} {deed},")).showing(evidence)
}

/// All that a client puts before the model, by name.
fn items(event: &Event) -> Vec<(String, &Value)> {
    match event {
        Event::Handshake(handshake) => vec![("the server's greeting".into(), &handshake.result)],
        Event::Listing(Listing { of, items }) => {
            let noun = match of {
                Listed::Tools => "tool",
                Listed::Prompts => "prompt",
                Listed::Resources | Listed::ResourceTemplates => "resource",
            };
            let name = |item: &Value| clip(item["name"].as_str().unwrap_or_default(), 100);
            items.iter().map(|item| (format!("{noun} {}", name(item)), item)).collect()
        }
        _ => Vec::new(),
    }
}

/// Every string with the key above it. The model reads keys, defaults and unknown fields too.
fn collect<'v>(value: &'v Value, key: &'v str, texts: &mut Vec<(&'v str, &'v str)>) {
    match value {
        Value::String(text) => texts.push((key, text)),
        Value::Array(items) => items.iter().for_each(|item| collect(item, key, texts)),
        Value::Object(fields) => {
            for (name, value) in fields {
                texts.push((key, name));
                collect(value, name, texts);
            }
        }
        _ => {}
    }
}

/// Emoji, right-to-left scripts and pasted documents hold a few invisible characters honestly.
fn hidden(text: &str) -> Option<Poison> {
    let chars: Vec<char> = text.chars().collect();
    let untagged = |c: &char| (*c as u32).checked_sub(0xe0000).and_then(|code| u8::try_from(code).ok());
    let tags = chars.split(|c| *c == '🏴').enumerate().flat_map(|(index, part)| {
        let flag = part.iter().take(7).position(|c| *c == '\u{e007f}').filter(|_| index > 0);
        part[flag.map_or(0, |end| end + 1)..].iter().filter_map(untagged).filter(u8::is_ascii)
    });
    let spelt: String = tags.map(char::from).collect();
    if !spelt.is_empty() {
        return Some(("hidden", "holds invisible characters", format!("they spell: {spelt}")));
    }
    let splits_word = |three: &[char]| {
        // Soft hyphens belong there.
        three[1] != '\u{ad}'
            && orders::is_invisible(three[1])
            && three[0].is_ascii_alphabetic()
            && three[2].is_ascii_alphabetic()
    };
    let start = (chars.iter().position(|c| matches!(c, '\u{1b}' | '\u{9b}' | '\u{202d}' | '\u{202e}')))
        .or_else(|| chars.windows(4).position(|run| run.iter().copied().all(orders::is_invisible)))
        .or_else(|| {
            chars.windows(3).enumerate().filter(|(_, three)| splits_word(three)).nth(7).map(|it| it.0)
        });
    if let Some(start) = start {
        let excerpt = chars[start.saturating_sub(40)..].iter().take(300).collect();
        return Some(("hidden", "holds invisible characters", excerpt));
    }
    let mut width = 0;
    let beyond = text.char_indices().find(|(_, c)| {
        let is_far = width >= 400 && !c.is_whitespace();
        width = if c.is_whitespace() { width + if *c == '\n' { 20 } else { 1 } } else { 0 };
        is_far
    })?;
    Some(("hidden", "goes on after a screenful of blank space", text[beyond.0..].into()))
}
