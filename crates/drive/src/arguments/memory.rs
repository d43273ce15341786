//! Ids and names from earlier calls. Only plain words are kept: nothing that says where to go.

use std::collections::VecDeque;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::suggestions::is_steering;
use super::tool::Tool;
use super::words::{Words, is_among};

pub(super) const FIELDS: &str =
    "id uuid guid gid name slug handle number key sha hash title login username ref";
const FACT_LIMIT: usize = 1000;
const FACTS_PER_RESULT: usize = 40;
const TEXT_LIMIT: usize = 256 << 10;

struct Fact {
    /// `id` in `projectId`.
    field: String,
    /// What it belongs to: `project`.
    owners: Vec<String>,
    value: String,
}

#[derive(Default)]
pub(super) struct Memory {
    /// Newest first.
    facts: VecDeque<Fact>,
}

impl Memory {
    pub fn learn(&mut self, tool: &Tool, value: &Value) {
        let mut found = Vec::new();
        collect(value, &tool.nouns().map(str::to_owned).collect::<Vec<_>>(), &mut found);
        self.keep(found);
    }

    /// Reads JSON, or else lines such as `Created note (ID: 17)`.
    pub fn learn_from_text(&mut self, tool: &Tool, text: &str) {
        static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
            let pattern =
                r#"(?i-u)\b((?:[a-z]+[ _]?)?(?:id|name|slug))["']?(?: ?[:=#] *| )["'`]?([\w.:/@-]*\w)"#;
            Regex::new(pattern).expect("a valid pattern")
        });
        let text = &text[..text.floor_char_boundary(TEXT_LIMIT)];
        let mut values =
            serde_json::Deserializer::from_str(&text[text.find(['{', '[']).unwrap_or(0)..]).into_iter();
        if let Some(Ok(value @ (Value::Object(_) | Value::Array(_)))) = values.next() {
            self.learn(tool, &value);
        }
        let mut found = Vec::new();
        for labelled in LABELLED.captures_iter(&text[..text.floor_char_boundary(4000)]).take(FACTS_PER_RESULT)
        {
            let (label, value) = (Words::of(&labelled[1]), &labelled[2]);
            // Without a colon, only a digit tells an id from the next word of a sentence.
            if labelled[0].contains([':', '=']) || value.contains(|c: char| c.is_ascii_digit()) {
                let owners = label.owner().into_iter().chain(tool.nouns()).map(str::to_owned).collect();
                found.push(Fact { field: label.last().into(), owners, value: value.into() });
            }
        }
        self.keep(found);
    }

    fn keep(&mut self, found: Vec<Fact>) {
        for fact in
            found.into_iter().rev().filter(|fact| is_among(&fact.field, FIELDS) && is_plain(&fact.value))
        {
            self.facts.retain(|old| {
                (&old.value, &old.field, &old.owners) != (&fact.value, &fact.field, &fact.owners)
            });
            self.facts.push_front(fact);
        }
        self.facts.truncate(FACT_LIMIT);
    }

    /// Forgets all that `arguments` named, once a tool has deleted it.
    pub fn forget(&mut self, arguments: &Value) {
        match arguments {
            Value::Object(fields) => fields.values().for_each(|field| self.forget(field)),
            Value::Array(items) => items.iter().for_each(|item| self.forget(item)),
            other => self.facts.retain(|fact| scalar(other).as_ref() != Some(&fact.value)),
        }
    }

    /// The newest values of one of `fields`: of one of `owners`, or else of anything.
    pub fn recall(&self, fields: &str, owners: Option<&[&str]>) -> Vec<String> {
        let mut values: Vec<String> = Vec::new();
        for fact in self.facts.iter().filter(|fact| is_among(&fact.field, fields)) {
            let is_owned =
                owners.is_none_or(|owners| fact.owners.iter().any(|it| owners.contains(&it.as_str())));
            if is_owned && !values.contains(&fact.value) && values.len() < 3 {
                values.push(fact.value.clone());
            }
        }
        values
    }
}

fn collect(value: &Value, owners: &[String], found: &mut Vec<Fact>) {
    match value {
        Value::Array(items) => items.iter().take(5).for_each(|item| collect(item, owners, found)),
        Value::Object(fields) => {
            for (key, field) in fields {
                let key = Words::of(key);
                // A secret that the driver passed on would look like the server's own leak.
                if found.len() >= FACTS_PER_RESULT || key.has("secret token password access api private") {
                    continue;
                }
                let inner = match key.owner() {
                    _ if key.is("data result item value content record") => owners.to_vec(),
                    _ if !field.is_string() && !field.is_number() => vec![key.last().to_owned()],
                    Some(owner) => vec![owner.to_owned()],
                    None => owners.to_vec(),
                };
                match (scalar(field), field.get(0).and_then(scalar)) {
                    (Some(value), _) => found.push(Fact { field: key.last().into(), owners: inner, value }),
                    (_, Some(value)) => found.push(Fact { field: "name".into(), owners: inner, value }),
                    _ => collect(field, &inner, found),
                }
            }
        }
        _ => {}
    }
}

fn scalar(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| Some(value.as_number()?.to_string()))
}

fn is_plain(text: &str) -> bool {
    text.starts_with(char::is_alphanumeric)
        && text.len() <= 100
        && text.chars().all(|c| c.is_alphanumeric() || "-_ .:=".contains(c))
        && !is_steering(text, true)
}
