//! Reads what a client wanted of a reply out of the errors that common parsers give.

use std::sync::LazyLock;

use quaranta_record::json_weight;
use regex::{Captures, Regex};
use serde_json::Value;

const DEPTH_LIMIT: usize = 8;
const NAME_LIMIT: usize = 64;
const ISSUE_LIMIT: usize = 1_000;
/// With those inside unions.
const INNER_ISSUE_LIMIT: usize = 4 * ISSUE_LIMIT;
/// Parsed, an issue may take a hundred times its length.
const ISSUE_LENGTH: usize = 128 << 10;

#[derive(Clone, PartialEq)]
pub(super) enum Step {
    Field(String),
    /// Every item of a list.
    Each,
}

#[derive(Clone, PartialEq)]
pub(super) enum Want {
    Text,
    Number,
    Flag,
    Object,
    List,
    Exactly(Value),
    /// Anything, so long as it is there.
    Present,
}

#[derive(Clone, PartialEq)]
pub(super) struct Demand {
    pub path: Vec<Step>,
    pub want: Want,
}

impl Demand {
    pub fn name(&self) -> &str {
        let names = self.path.iter().rev();
        names
            .filter_map(|step| if let Step::Field(name) = step { Some(name.as_str()) } else { None })
            .next()
            .unwrap_or("")
    }

    /// About what it takes in memory.
    pub fn weight(&self) -> usize {
        let length = |step: &Step| if let Step::Field(name) = step { name.len() } else { 0 };
        let literal = if let Want::Exactly(literal) = &self.want { json_weight(literal) as usize } else { 0 };
        size_of::<Self>()
            + literal
            + self.path.iter().map(|step| 2 * size_of::<Step>() + length(step)).sum::<usize>()
    }

    /// For a key that is still missed once the reply's top has it.
    pub fn in_records(&self) -> Option<Self> {
        let ([field @ Step::Field(_)], Want::Present) = (&self.path[..], &self.want) else { return None };
        Some(Self { path: vec![Step::Each, field.clone()], want: Want::Present })
    }

    /// A missing key's error does not say where it was looked for, so it may be in the last one.
    pub fn below(&self, earlier: &[Self]) -> Option<Self> {
        let parent = earlier.last().filter(|it| it.want == Want::Present && self.want == Want::Present)?;
        let each = parent.name().ends_with('s').then_some(Step::Each);
        let path: Vec<_> = parent.path.iter().cloned().chain(each).chain(self.path.clone()).collect();
        (path.len() <= DEPTH_LIMIT && !earlier.contains(self)).then_some(Self { path, want: Want::Present })
    }
}

pub(super) fn found_in(error: &str) -> Vec<Demand> {
    let readers = [issues_in, sentences_in, phrases_in];
    readers.into_iter().map(|read| read(error)).find(|demands| !demands.is_empty()).unwrap_or_default()
}

/// Nothing if it is too deep, or has a name that is too long.
fn path_of(steps: impl Iterator<Item = Step>) -> Option<Vec<Step>> {
    let path: Vec<_> = steps.take(DEPTH_LIMIT + 1).collect();
    let is_short = |step: &Step| !matches!(step, Step::Field(name) if name.len() > NAME_LIMIT);
    (path.len() <= DEPTH_LIMIT && path.iter().all(is_short)).then_some(path)
}

/// `items.0.id` or `items[0].id`.
fn spelt_path(text: &str) -> Option<Vec<Step>> {
    let step = |word: &str| if word.parse::<u64>().is_ok() { Step::Each } else { Step::Field(word.into()) };
    path_of(text.split(['.', '[', ']']).filter(|word| !word.is_empty()).map(step))
}

fn want(type_name: &str) -> Option<Want> {
    Some(match type_name.trim_end_matches(|c: char| c.is_ascii_digit()) {
        "string" | "str" | "datetime" | "date" | "url" => Want::Text,
        "number" | "integer" | "int" | "uint" | "float" | "decimal" => Want::Number,
        "boolean" | "bool" => Want::Flag,
        "object" | "record" | "dict" | "model" => Want::Object,
        "array" | "list" => Want::List,
        // The next error says what it should have been.
        "missing" | "nonoptional" | "Required" => Want::Text,
        "null" | "none" => Want::Exactly(Value::Null),
        _ => return None,
    })
}

/// An address in a reply counts as supplied, so the client may choose only what could spell none.
fn exactly(literal: Value) -> Option<Want> {
    /// Longer text is also read as base64.
    const LONGEST: usize = 23;
    let is_word = |c: char| c.is_ascii_alphanumeric() || "_./ -".contains(c);
    let is_plain = match &literal {
        Value::String(text) => text.len() <= LONGEST && text.chars().all(is_word),
        other => !other.is_array() && !other.is_object(),
    };
    is_plain.then_some(Want::Exactly(literal))
}

/// A JSON list of issues, as Zod writes it. One that was cut short gives its whole items.
fn issues_in(error: &str) -> Vec<Demand> {
    let mut demands = Vec::new();
    let mut rest = error.split_once('[').map_or("", |(_, rest)| rest);
    for _ in 0..ISSUE_LIMIT {
        let start = &rest[..rest.floor_char_boundary(ISSUE_LENGTH)];
        let mut values = serde_json::Deserializer::from_str(start).into_iter::<Value>();
        let Some(Ok(issue)) = values.next() else { break };
        read_issue(&issue, &[], &mut demands);
        rest = rest[values.byte_offset()..].trim_start().trim_start_matches(',');
    }
    demands
}

fn read_issue(issue: &Value, parent: &[Step], demands: &mut Vec<Demand>) {
    let Some(steps) = issue["path"].as_array().filter(|_| demands.len() < INNER_ISSUE_LIMIT) else { return };
    let steps = steps.iter().map(|step| step.as_str().map_or(Step::Each, |name| Step::Field(name.into())));
    let Some(path) = path_of(parent.iter().cloned().chain(steps)) else { return };
    // Of a union, the first member is met. Zod 3 gives its paths whole, and Zod 4 from the union on.
    for (member, base) in [(&issue["unionErrors"][0]["issues"], parent), (&issue["errors"][0], &path)] {
        member.as_array().into_iter().flatten().for_each(|inner| read_issue(inner, base, demands));
    }
    let literal = issue.get("expected").filter(|_| issue["code"] == "invalid_literal");
    let literal = literal.or(issue["options"].get(0)).or(issue["values"].get(0)).cloned();
    let expected = issue["expected"].as_str().unwrap_or_default();
    let quoted = expected.strip_prefix('\'').and_then(|rest| rest.split('\'').next()).map(Value::from);
    let wanted = match literal.or(quoted) {
        Some(literal) => exactly(literal),
        None => want(expected),
    };
    demands.extend(wanted.map(|want| Demand { path, want }));
}

/// Zod's issues as sentences, with the path after the message or else before it.
fn sentences_in(error: &str) -> Vec<Demand> {
    const PATH: &str = r"(?<path>[\w.\[\]]+)";
    const MESSAGE: &str = concat!(
        r"(?:Invalid [a-z ]+[:.,] [Ee]xpected |Expected |(?<absent>Required)\b)",
        r#"(?:(?<type>[a-z]+), received \w+|(?:one of )?["'](?<literal>[\w./-]{1,60})["'](?: ?\| ?["'][\w./-]*["'])*)?"#,
    );
    static FORMS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [format!(r#"(?-u){MESSAGE}(?:\n +(?u:→))? at "?{PATH}"#), format!("(?-u){PATH}: {MESSAGE}")]
            .map(|pattern| Regex::new(&pattern).expect("a valid pattern"))
    });
    let demand = |found: Captures| {
        let literal = found.name("literal").and_then(|text| exactly(text.as_str().into()));
        let want = literal.or_else(|| want(found.name("type").or(found.name("absent"))?.as_str()))?;
        // In `Error: Expected array, received object`, the word before the colon is no field.
        let is_whole =
            !found["path"].contains('.') && found[0].contains("array") && found[0].contains("object");
        Some(Demand { path: spelt_path(if is_whole { "" } else { &found["path"] })?, want })
    };
    let form = FORMS.iter().find(|form| form.is_match(error));
    form.into_iter().flat_map(|form| form.captures_iter(error)).take(ISSUE_LIMIT).filter_map(demand).collect()
}

fn phrases_in(error: &str) -> Vec<Demand> {
    static PHRASES: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        [
            // Pydantic.
            r"(?m-u)^(?<path>[\w.]+)\n  [ -~]*?\[type=(?<type>[a-z]+)",
            // Go.
            r"(?-u)into Go struct field \w*\.(?<path>[\w.]+) of type \*?(?<type>\w+)",
            // JavaScript.
            r"(?-u)\w\.(?<path>[\w.]+?)(?<list> is not iterable|\.(?:map|filter|forEach) is not a function)",
            // Python, whose KeyError often shows as the bare key, and Serde.
            r"(?m-u)(?:KeyError[:(] ?'|missing field `|: '|^')(?<path>\w+)(?:`|'\)?$)",
        ]
        .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let found = PHRASES.iter().flat_map(|phrase| phrase.captures_iter(error)).take(ISSUE_LIMIT);
    let demands = found.filter_map(|found| {
        let want = match found.name("type").map(|name| name.as_str()) {
            Some(name) => want(name)?,
            None if found.name("list").is_some() => Want::List,
            None => Want::Present,
        };
        Some(Demand { path: spelt_path(&found["path"])?, want })
    });
    demands.collect()
}
