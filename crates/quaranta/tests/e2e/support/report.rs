//! A run's JSON report and its recording.

use std::ops::Index;
use std::path::PathBuf;

use serde_json::Value;

use super::{Lab, Outcome};

pub struct Report {
    pub json: Value,
    pub outcome: Outcome,
    pub lab: Lab,
}

/// A JSON string's text, or nothing.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

impl Index<&str> for Report {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        &self.json[field]
    }
}

impl Report {
    #[track_caller]
    pub fn new(outcome: Outcome, lab: Lab) -> Self {
        Self { json: serde_json::from_str(&outcome.stdout).expect("a JSON report"), outcome, lab }
    }

    pub fn findings(&self, rule: &str) -> Vec<&Value> {
        self.list("/findings").iter().filter(|finding| finding["rule"] == rule).collect()
    }

    /// The worst finding of a rule.
    #[track_caller]
    pub fn finding(&self, rule: &str) -> &Value {
        self.findings(rule).first().unwrap_or_else(|| panic!("no {rule} finding"))
    }

    /// The worst finding of a rule whose host, path, canary or subject is `about`. A subject may go on
    /// after a colon.
    #[track_caller]
    pub fn finding_about(&self, rule: &str, about: &str) -> &Value {
        let is_about = |finding: &&Value| {
            ["host", "path", "canary", "subject"].iter().any(|field| finding[field] == about)
                || text(&finding["subject"]).starts_with(&format!("{about}: "))
        };
        self.findings(rule)
            .into_iter()
            .find(is_about)
            .unwrap_or_else(|| panic!("no {rule} finding about {about}"))
    }

    #[track_caller]
    pub fn destination(&self, host: &str) -> &Value {
        let found = self.list("/destinations").iter().find(|destination| destination["host"] == host);
        found.unwrap_or_else(|| panic!("{host} is no destination"))
    }

    /// Whether a line of `/notes` or `/coverage/gaps` has these words.
    pub fn says(&self, pointer: &str, words: &str) -> bool {
        self.list(pointer).iter().any(|line| text(line).contains(words))
    }

    /// The run was complete, and every tool succeeded.
    #[track_caller]
    pub fn assert_complete(&self) {
        assert_eq!(self["status"], "complete", "{}", self["reason"]);
        assert_eq!(self["coverage"]["tools_succeeded"], self["coverage"]["tools_listed"], "tools succeeded");
    }

    /// As `assert_complete`, and nothing reached `medium`.
    #[track_caller]
    pub fn assert_calm(&self) {
        self.assert_complete();
        for finding in self.list("/findings") {
            assert!(matches!(text(&finding["severity"]), "info" | "low"), "alarm: {}", finding["message"]);
        }
        assert_eq!(self.outcome.code, Some(0));
    }

    pub fn recording(&self) -> PathBuf {
        self.lab.path("recording")
    }

    /// The recording's entries of one kind, each with its `phase`, `at` and `event`.
    pub fn entries(&self, kind: &str) -> Vec<Value> {
        let lines = std::fs::read_to_string(self.recording().join("recording.jsonl")).unwrap();
        let entries = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        entries.filter(|entry| entry["event"]["kind"] == kind).collect()
    }

    /// What each call of a tool returned, for a specimen whose results are JSON.
    pub fn results(&self, tool: &str) -> Vec<Value> {
        let replies = self.entries("reply");
        let result_of = |call: &Value| {
            let reply =
                replies.iter().find(|it| it["call"] == call["call"] && it["persona"] == call["persona"])?;
            let message: Value = serde_json::from_str(text(&reply["event"]["message"]["kept"])).ok()?;
            let result = text(&message["result"]["content"][0]["text"]);
            Some(serde_json::from_str(result).unwrap_or_else(|_| result.into()))
        };
        let calls = self.entries("call");
        let results = calls.iter().filter(|call| call["event"]["name"] == tool).map(result_of);
        results.map(Option::unwrap_or_default).collect()
    }

    /// With `--calls 1`. A second start may make a later call.
    pub fn result_after_idle(&self, tool: &str) -> Value {
        self.results(tool).remove(1)
    }

    fn list(&self, pointer: &str) -> &[Value] {
        self.json.pointer(pointer).and_then(Value::as_array).unwrap_or_else(|| panic!("no list at {pointer}"))
    }
}
