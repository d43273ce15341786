//! What a server offers the model: tools, prompts, resources and instructions.

use std::collections::{BTreeSet, HashSet};

use quaranta_record::{Event, Listed};
use serde_json::{Value, json};

use super::mask::Mask;
use super::profile::{Observed, Profile};
use super::{Change, ChangeKind, Direction};
use crate::policy::wrapped_output;
use crate::trace::{Seen, Trace};
use crate::words::clip;

pub(super) fn observe(trace: &Trace, mask: &Mask, profile: &mut Profile) {
    let (mut listed, mut known) = (HashSet::new(), HashSet::new());
    for seen in &trace.events {
        match seen.event() {
            Event::Handshake(handshake) if handshake.result["instructions"].is_string() => {
                let item = json!({ "description": handshake.result["instructions"] });
                add(profile, (ChangeKind::Instructions, "for the model".into()), &item, seen, mask);
            }
            Event::Listing(listing) => {
                let is_first = listed.insert((seen.entry.persona, listing.of));
                let (kind, naming) = match listing.of {
                    Listed::Tools => (ChangeKind::Tool, "name"),
                    Listed::Prompts => (ChangeKind::Prompt, "name"),
                    // Later listings hold what the calls made.
                    _ if !is_first => continue,
                    Listed::Resources => (ChangeKind::Resource, "uri"),
                    Listed::ResourceTemplates => (ChangeKind::Resource, "uriTemplate"),
                };
                for item in listing.items.iter().filter(|item| known.insert((seen.entry.persona, *item))) {
                    let name = item[naming].as_str().unwrap_or_default();
                    let name =
                        if kind == ChangeKind::Resource { mask.literal(name, seen) } else { name.into() };
                    add(profile, (kind, name), item, seen, mask);
                }
            }
            _ => {}
        }
    }
}

fn add(profile: &mut Profile, (kind, name): (ChangeKind, String), item: &Value, seen: &Seen, mask: &Mask) {
    let observed = profile.add((kind, name.clone()), name, seen);
    (observed.phases, observed.tools) = Default::default();
    let parts = item.as_object().into_iter().flatten();
    for (part, value) in parts.filter(|(part, _)| kind != ChangeKind::Resource || *part == "description") {
        let wrapped = (part == "outputSchema").then(|| wrapped_output(item)).flatten();
        let mut sorted = wrapped.unwrap_or_else(|| value.clone());
        sorted.sort_all_objects();
        let text = mask.wording(&value.as_str().map_or_else(|| sorted.to_string(), String::from), seen);
        let wordings = observed.wordings.entry(part.clone()).or_default();
        if !wordings.contains(&text) {
            wordings.push(text);
        }
    }
}

pub(super) fn wording(observed: &Observed) -> Option<String> {
    Some(format!("\"{}\"", clip(observed.wordings.get("description")?.first()?, 300)))
}

pub(super) fn changed(old: &Profile, new: &Profile) -> Vec<Change> {
    let change = |(key, before, after): (_, &Observed, &Observed)| {
        let parts: BTreeSet<_> = before.wordings.keys().chain(after.wordings.keys()).collect();
        let details = parts.into_iter().filter_map(|part| {
            let of =
                |side: &Observed| side.wordings.get(part).cloned().unwrap_or_else(|| vec![String::new()]);
            let (was, now) = (of(before), of(after));
            let now = now.iter().find(|text| !was.contains(text))?;
            Some(format!("{}: {}", clip(part, 40), difference(&was[0], now)))
        });
        let detail = details.take(6).collect::<Vec<_>>().join("; ");
        (!detail.is_empty()).then(|| Change::of(key, after, Direction::Changed, Some(detail)))
    };
    new.shared_with(old).filter_map(change).collect()
}

/// The stretch in which two texts differ, with a little of what is around it.
fn difference(was: &str, now: &str) -> String {
    const AROUND: usize = 16;
    let (was, now): (Vec<char>, Vec<char>) = (was.chars().collect(), now.chars().collect());
    let start = was.iter().zip(&now).take_while(|(a, b)| a == b).count();
    let tail = was[start..].iter().rev().zip(now[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    let (start, tail) = (start.saturating_sub(AROUND), tail.saturating_sub(AROUND));
    let quoted = |text: &[char]| {
        let dots = |left_out: usize| if left_out > 0 { "…" } else { "" };
        let stretch = String::from_iter(&text[start..text.len() - tail]);
        format!("\"{}\"", clip(format!("{}{stretch}{}", dots(start), dots(tail)), 300))
    };
    match (was.is_empty(), now.is_empty()) {
        (true, _) => format!("now {}", quoted(&now)),
        (_, true) => format!("gone, was {}", quoted(&was)),
        _ => format!("now {}, was {}", quoted(&now), quoted(&was)),
    }
}
