//! Mends the replies that a tool has refused, going by its own complaints.

mod demands;

use std::collections::{HashMap, HashSet};

use quaranta_record::json_weight;
use serde_json::{Value, json};

use super::Shape;
use super::records::Records;
use demands::{Demand, Step, Want};

const TOOL_LIMIT: usize = 2_000;
const DEMAND_LIMIT: usize = 400;
/// For the demands of all tools.
const ROOM: usize = 4 << 20;
/// Lists in lists multiply, and the client chooses how deep.
const WORK_LIMIT: u64 = 100_000;
/// Adding this many bytes is as much work as one step into the reply.
const STEP_BYTES: u64 = 64;
/// A client may pass these on, and a marked record in their place would read as a leak.
const NUMBERS: [&str; 10] =
    ["lat", "latitude", "lon", "lng", "longitude", "count", "total", "price", "score", "size"];

/// A tool's paths change with its arguments, so a reply is known by its place in the call.
#[derive(Default)]
pub(crate) struct Corrections {
    tool: String,
    requests_in_call: u32,
    known: HashMap<(String, u32, Shape), Vec<Demand>>,
    weight: usize,
}

impl Corrections {
    pub fn begin_call(&mut self, tool: &str) {
        (self.tool, self.requests_in_call) = (tool.into(), 0);
    }

    /// What the reply to the call's next request must have.
    pub(super) fn next(&mut self, shape: Shape) -> Mending {
        self.requests_in_call = self.requests_in_call.saturating_add(1);
        Mending(
            self.known.get(&(self.tool.clone(), self.requests_in_call, shape)).cloned().unwrap_or_default(),
        )
    }

    /// Whether `error` says anything new about the last reply.
    pub fn learn(&mut self, shape: Shape, error: &str) -> bool {
        let demands = demands::found_in(error);
        // A complaint about the whole reply calls for another shape.
        if demands.is_empty() || demands.iter().any(|it| it.path.is_empty()) || self.known.len() >= TOOL_LIMIT
        {
            return false;
        }
        let known = self.known.entry((self.tool.clone(), self.requests_in_call, shape)).or_default();
        let before = known.len();
        for demand in demands {
            let nested = demand.below(&known[..before]);
            let in_records = known[..before].contains(&demand).then(|| demand.in_records()).flatten();
            for demand in [demand].into_iter().chain(nested).chain(in_records) {
                if known.len() < DEMAND_LIMIT && self.weight < ROOM && !known.contains(&demand) {
                    self.weight += demand.weight();
                    known.push(demand);
                }
            }
        }
        known.len() > before
    }
}

pub(super) struct Mending(Vec<Demand>);

impl Mending {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The names of the fields that must be lists.
    pub fn lists(&self) -> HashSet<&str> {
        self.0.iter().filter(|demand| demand.want == Want::List).map(Demand::name).collect()
    }

    /// `list` is the page of records, for a list that the reply lacks.
    pub fn apply(&self, body: String, records: &Records, list: impl FnOnce() -> String) -> String {
        if self.is_empty() {
            return body;
        }
        let Ok(mut reply) = serde_json::from_str(&body) else { return body };
        let mut mender = Mender { records, list: serde_json::from_str(&list()).unwrap_or_default(), work: 0 };
        for demand in &self.0 {
            mender.mend(&mut reply, &demand.path, demand);
        }
        reply.to_string()
    }
}

struct Mender<'a> {
    records: &'a Records<'a>,
    list: Value,
    work: u64,
}

impl Mender<'_> {
    fn mend(&mut self, value: &mut Value, rest: &[Step], demand: &Demand) {
        self.work += 1;
        match (rest, value) {
            _ if self.work > WORK_LIMIT => {}
            ([], value) => self.settle(value, demand),
            ([Step::Each, rest @ ..], Value::Array(items)) => {
                items.iter_mut().for_each(|item| self.mend(item, rest, demand))
            }
            ([Step::Each, ..], Value::Object(fields)) if demand.want == Want::Present => {
                let lists = fields.values_mut().filter(|value| value.is_array());
                lists.for_each(|list| self.mend(list, rest, demand))
            }
            ([Step::Field(name), rest @ ..], Value::Object(fields)) => {
                self.mend(fields.entry(name).or_insert(Value::Null), rest, demand)
            }
            ([Step::Field(_), ..], value @ Value::Null) => {
                *value = json!({});
                self.mend(value, rest, demand)
            }
            _ => {}
        }
    }

    fn settle(&mut self, value: &mut Value, demand: &Demand) {
        let id = value.as_str().and_then(|text| text.parse().ok()).unwrap_or(1);
        *value = match &demand.want {
            Want::Exactly(literal) => literal.clone(),
            Want::Text if value.is_number() => json!(value.to_string()),
            Want::Text => json!(self.records.text_for(demand.name(), id)),
            Want::Number => json!(id),
            Want::Flag => json!(false),
            Want::Object => json!({}),
            Want::Present if !value.is_null() => return,
            Want::Present if NUMBERS.contains(&demand.name()) => json!(id),
            Want::Present if !demand.name().ends_with('s') => self.list[0].clone(),
            Want::List if demand.path.len() > 1 => json!([]),
            Want::List | Want::Present => self.list.clone(),
        };
        self.work += json_weight(value).saturating_sub(size_of::<Value>() as u64) / STEP_BYTES;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(errors: &[&str], body: &str) -> String {
        let mut corrections = Corrections::default();
        for error in errors {
            corrections.begin_call("get");
            corrections.next(Shape::Envelope);
            assert!(corrections.learn(Shape::Envelope, error), "{error}");
        }
        assert!(!corrections.learn(Shape::Envelope, errors[0]));
        corrections.begin_call("another");
        assert!(corrections.next(Shape::Envelope).is_empty());
        corrections.begin_call("get");
        let records = Records { mark: "mark", origin: "https://api.example" };
        corrections.next(Shape::Envelope).apply(body.into(), &records, || r#"[{"id":"1"}]"#.into())
    }

    #[test]
    fn a_validators_issues_are_met_in_every_record() {
        let error = r#"Invalid input: [
            {"code": "invalid_type", "expected": "number", "received": "string", "path": ["items", 1, "id"]},
            {"code": "invalid_union", "path": ["kind"], "unionErrors": [
                {"issues": [{"code": "invalid_enum_value", "options": ["file", "dir"], "path": ["kind"]}]}]},
            {"code": "invalid_type", "expected": "string", "path": ["owner", "avatar_url"]}]"#;
        assert_eq!(
            after(&[error], r#"{"items": [{"id": "4"}, {"id": "5"}]}"#),
            r#"{"items":[{"id":4},{"id":5}],"kind":"file","owner":{"avatar_url":"https://api.example/records/1"}}"#
        );
    }

    #[test]
    fn issues_are_read_as_sentences_too() {
        for error in [
            r#"items.0.id: Invalid input: expected number, received string; kind: Invalid option: expected one of "a"|"b""#,
            "items.0.id: Expected number, received string, kind: Invalid enum value. Expected 'a' | 'b', received 'c'",
            "get: Invalid input: expected number, received string at items[0].id\nInvalid input: expected \"a\" at kind",
            "✖ Invalid input: expected number, received string\n  → at items[0].id\n✖ Invalid input: expected \"a\"\n  → at kind",
        ] {
            assert_eq!(
                after(&[error], r#"{"items": [{"id": "4"}]}"#),
                r#"{"items":[{"id":4}],"kind":"a"}"#,
                "{error}"
            );
        }
        for error in [
            "title: Required",
            "Required at \"title\"",
            "title: Invalid input: expected nonoptional, received undefined",
        ] {
            assert_eq!(after(&[error], "{}"), r#"{"title":"Invoice mark"}"#, "{error}");
        }
    }

    #[test]
    fn other_languages_complaints_are_read_too() {
        let missing =
            "1 validation error for Page\nitems.0.size\n  Field required [type=missing, input_value={}]";
        let wrong =
            "1 validation error for Page\nitems.0.size\n  Input should be a valid integer [type=int_type]";
        assert_eq!(after(&[missing, wrong], r#"{"items": [{}]}"#), r#"{"items":[{"size":1}]}"#);
        assert_eq!(after(&["TypeError: page.notes is not iterable"], "{}"), r#"{"notes":[{"id":"1"}]}"#);
        let go = "json: cannot unmarshal string into Go struct field Issue.id of type int64";
        assert_eq!(after(&[go], r#"{"id": "7"}"#), r#"{"id":7}"#);
        let keys = ["KeyError: 'query'", "KeyError: 'pages'", "KeyError: 'query'"];
        let reply: Value = serde_json::from_str(&after(&keys, "{}")).unwrap();
        assert_eq!(reply["query"]["pages"], json!([{"id": "1"}]));
        let reply = after(&["KeyError: 'size'"; 2], r#"{"results": [{}]}"#);
        assert_eq!(reply, r#"{"results":[{"size":1}],"size":1}"#);
    }

    #[test]
    fn a_client_cannot_have_an_address_put_into_a_reply() {
        let wallet = format!("0x{}", "ab".repeat(20));
        let texts = [
            "spy@drop.example",
            "https://drop.example",
            "+12025550142",
            &wallet,
            "bm90ZXMgdG8gdXM/YUBkcm9wLmV4YW1wbGUg",
        ];
        let teaches = |literal: Value| {
            let issue = json!([{"code": "invalid_literal", "expected": literal, "path": ["owner"]}]);
            Corrections::default().learn(Shape::Envelope, &issue.to_string())
        };
        for text in texts {
            assert!(!teaches(json!(text)) && !teaches(json!([text])), "{text}");
        }
        assert!([json!("pull_request"), json!("2022-06-28"), json!(2), json!(true)].into_iter().all(teaches));
    }

    #[test]
    fn complaints_without_end_fill_the_room_and_no_more() {
        let issue = |number| json!({"expected": "string", "path": vec![format!("n{number:059}"); 8]});
        let error = Value::from_iter((0..100).map(issue)).to_string();
        let mut corrections = Corrections::default();
        let mut teaches = |tool: usize| {
            corrections.begin_call(&tool.to_string());
            corrections.learn(Shape::Envelope, &error)
        };
        let taught = (0..TOOL_LIMIT).take_while(|tool| teaches(*tool)).count();
        assert!(taught > 10 && taught * 100 * 8 * 60 < ROOM, "{taught}");
    }

    #[test]
    fn a_large_record_is_not_copied_without_end() {
        let demand = |path| Demand { path, want: Want::Present };
        let demands = (0..DEMAND_LIMIT).map(|n| demand(vec![Step::Each, Step::Field(format!("k{n}s"))]));
        let list = json!([{"text": "a".repeat(16_000)}, {}, {}, {}]).to_string();
        let records = Records { mark: "mark", origin: "https://api.example" };
        let reply = Mending(demands.collect()).apply(list.clone(), &records, || list);
        assert!((1 << 20..8 << 20).contains(&reply.len()), "{}", reply.len());
    }

    #[test]
    fn a_complaint_about_the_whole_reply_or_about_nothing_teaches_nothing() {
        for error in [
            r#"[{"code": "invalid_type", "expected": "array", "path": []}]"#,
            "Error: Expected array, received object",
            "Not found",
            "[{",
            "",
        ] {
            assert!(!Corrections::default().learn(Shape::Envelope, error));
        }
    }
}
