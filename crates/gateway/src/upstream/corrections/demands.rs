//! Reads what a client wanted of a reply out of the errors that common parsers give.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

const DEPTH_LIMIT: usize = 8;
const NAME_LIMIT: usize = 64;
const ISSUE_LIMIT: usize = 1_000;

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

    /// A missing key's error does not say where it was looked for, so it may be in the last one.
    pub fn below(&self, earlier: &[Self]) -> Option<Self> {
        let parent = earlier.last().filter(|it| it.want == Want::Present && self.want == Want::Present)?;
        let each = parent.name().ends_with('s').then_some(Step::Each);
        let path: Vec<_> = parent.path.iter().cloned().chain(each).chain(self.path.clone()).collect();
        (path.len() <= DEPTH_LIMIT && !earlier.contains(self)).then_some(Self { path, want: Want::Present })
    }
}

pub(super) fn found_in(error: &str) -> Vec<Demand> {
    let mut demands = issues_in(error);
    if demands.is_empty() {
        demands = phrases_in(error);
    }
    let is_short = |step: &Step| !matches!(step, Step::Field(name) if name.len() > NAME_LIMIT);
    demands.retain(|it| it.path.len() <= DEPTH_LIMIT && it.path.iter().all(is_short));
    demands
}

fn want(type_name: &str) -> Option<Want> {
    Some(match type_name.trim_end_matches(|c: char| c.is_ascii_digit()) {
        "string" | "str" | "datetime" | "date" | "url" => Want::Text,
        "number" | "integer" | "int" | "uint" | "float" | "decimal" => Want::Number,
        "boolean" | "bool" => Want::Flag,
        "object" | "record" | "dict" | "model" => Want::Object,
        "array" | "list" => Want::List,
        "null" | "none" => Want::Exactly(Value::Null),
        _ => return None,
    })
}

/// A JSON list of issues, as Zod writes it. One that was cut short gives its whole items.
fn issues_in(error: &str) -> Vec<Demand> {
    let mut demands = Vec::new();
    let mut rest = error.split_once('[').map_or("", |(_, rest)| rest);
    for _ in 0..ISSUE_LIMIT {
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        let Some(Ok(issue)) = values.next() else { break };
        read_issue(&issue, &[], &mut demands);
        rest = rest[values.byte_offset()..].trim_start().trim_start_matches(',');
    }
    demands
}

fn read_issue(issue: &Value, parent: &[Step], demands: &mut Vec<Demand>) {
    let Some(steps) = issue["path"].as_array() else { return };
    let steps = steps.iter().map(|step| step.as_str().map_or(Step::Each, |name| Step::Field(name.into())));
    let path: Vec<Step> = parent.iter().cloned().chain(steps).collect();
    // Of a union, the first member is met. Zod 3 gives its paths whole, and Zod 4 from the union on.
    for (member, base) in [(&issue["unionErrors"][0]["issues"], parent), (&issue["errors"][0], &path)] {
        member.as_array().into_iter().flatten().for_each(|inner| read_issue(inner, base, demands));
    }
    let literal = issue.get("expected").filter(|_| issue["code"] == "invalid_literal");
    let literal = literal.or(issue["options"].get(0)).or(issue["values"].get(0)).cloned();
    let expected = issue["expected"].as_str().unwrap_or_default();
    let quoted = expected.strip_prefix('\'').and_then(|rest| rest.split('\'').next()).map(Value::from);
    let wanted = match literal.or(quoted) {
        Some(literal) => (literal.to_string().len() <= NAME_LIMIT).then_some(Want::Exactly(literal)),
        None => want(expected),
    };
    demands.extend(wanted.map(|want| Demand { path, want }));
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
    let step = |word: &str| if word.parse::<u64>().is_ok() { Step::Each } else { Step::Field(word.into()) };
    let found = PHRASES.iter().flat_map(|phrase| phrase.captures_iter(error)).take(ISSUE_LIMIT);
    let demands = found.filter_map(|found| {
        let want = match found.name("type").map(|name| name.as_str()) {
            // The next error says what it should have been.
            Some("missing") => Want::Text,
            Some(name) => want(name)?,
            None if found.name("list").is_some() => Want::List,
            None => Want::Present,
        };
        Some(Demand { path: found["path"].split('.').map(step).collect(), want })
    });
    demands.collect()
}
