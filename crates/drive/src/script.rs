//! The user's own calls.

use std::sync::{Arc, LazyLock};

use quaranta_record::{Call, CallTarget, Event, Outcome, Remark, RequestedHost};
use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::arguments::Tool;
use crate::complaints::shorten;
use crate::session::Session;

const CALL_LIMIT: usize = 10_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Script {
    steps: Vec<Step>,
    /// No other call is made, and none is repeated.
    pub stands_alone: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Written")]
pub(crate) struct Step {
    pub target: CallTarget,
    pub name: String,
    pub arguments: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a call, such as {\"tool\": NAME, \"arguments\": {}}")]
struct Written {
    #[serde(alias = "name")]
    tool: Option<String>,
    resource: Option<String>,
    prompt: Option<String>,
    #[serde(alias = "args")]
    arguments: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wrapped {
    calls: Vec<Step>,
}

impl TryFrom<Written> for Step {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        let (target, name) = match (written.tool, written.resource, written.prompt) {
            (Some(name), None, None) => (CallTarget::Tool, name),
            (None, Some(uri), None) => (CallTarget::Resource, uri),
            (None, None, Some(name)) => (CallTarget::Prompt, name),
            _ => return Err("a call needs exactly one of `tool`, `resource` and `prompt`"),
        };
        Ok(Self { target, name: name.trim().into(), arguments: written.arguments.unwrap_or_default().into() })
    }
}

impl Script {
    /// Reads a list of calls, an object with such a list as `calls`, or one call after another.
    /// The error says what is wrong, and where.
    pub fn parse(text: &str) -> Result<Self, String> {
        let values = || serde_json::Deserializer::from_str(text);
        let steps: Result<Vec<Step>, _> = match values().into_iter::<Value>().next() {
            Some(Ok(Value::Array(_))) => serde_json::from_str(text),
            Some(Ok(first)) if first.get("calls").is_some() => {
                serde_json::from_str(text).map(|it: Wrapped| it.calls)
            }
            Some(Err(error)) => Err(error),
            _ => values().into_iter().collect(),
        };
        match steps.map_err(|error| error.to_string())? {
            steps if steps.is_empty() => Err("it holds no call".into()),
            steps if steps.len() > CALL_LIMIT => Err(format!("it holds more than {CALL_LIMIT} calls")),
            steps => Ok(Self { steps, stands_alone: false }),
        }
    }

    /// Passes all text in arguments and URIs through `expand`.
    pub fn expanded(mut self, expand: impl Fn(&str) -> String) -> Self {
        for step in &mut self.steps {
            each_text(&mut step.arguments, &mut |text| *text = expand(text));
            if step.target == CallTarget::Resource {
                step.name = expand(&step.name);
            }
        }
        self
    }

    /// The hosts of its URLs, and the values that are a host and nothing else.
    fn hosts(&self) -> Vec<String> {
        static HOST: LazyLock<Regex> = LazyLock::new(|| {
            let host = r"(?:[a-z0-9_-]+\.)+[a-z0-9-]+";
            Regex::new(&format!(
                r"(?i-u)://(?:[!-.0-~]*@)?(?:({host})|\[([0-9a-f:]+)\])|^({host})\.?(?::\d+)?(?:/|$)"
            ))
            .expect("a valid pattern")
        });
        let mut hosts = Vec::new();
        let mut collect = |text: &mut String| {
            let found =
                HOST.captures_iter(text).filter_map(|it| Some(it.iter().skip(1).flatten().next()?.as_str()));
            hosts.extend(found.map(str::to_ascii_lowercase));
        };
        for mut step in self.steps.clone() {
            each_text(&mut step.arguments, &mut collect);
            if step.target == CallTarget::Resource {
                collect(&mut step.name);
            }
        }
        hosts.sort();
        hosts.dedup();
        hosts
    }
}

fn each_text(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_text(item, visit)),
        Value::Object(fields) => fields.values_mut().for_each(|field| each_text(field, visit)),
        _ => {}
    }
}

impl Session<'_> {
    /// Makes each of the script's calls once, in order.
    pub fn follow_script(&mut self) {
        let script = &self.client.plan.script;
        for host in script.hosts() {
            self.client.sink.record(Event::RequestedHost(RequestedHost { host }));
        }
        let mut failed = Vec::new();
        for (step, done) in script.steps.iter().zip(0..) {
            if !self.is_ready() {
                let reason = format!("Only {done} of the script's {} calls were made", script.steps.len());
                return self.client.sink.record(Event::Incomplete(Remark::new(reason)));
            }
            if self.client.list_changed {
                self.catalogue.refresh(&mut self.client);
            }
            if self.follow_step(step) == Outcome::Failed {
                failed.push((done + 1, &step.name));
            }
        }
        if let Some((number, name)) = failed.first() {
            let (count, all, name) = (failed.len(), script.steps.len(), shorten(name, 80));
            self.client.gap(format!(
                "{count} of the script's {all} calls failed, starting with call {number}, {name}"
            ));
        }
        let is_left_out = |tool: &&Arc<Tool>| script.steps.iter().all(|step| tool.name != step.name);
        let left_out = self.catalogue.tools.iter().filter(is_left_out).count();
        if script.stands_alone && left_out > 0 {
            let reason =
                format!("The script leaves out {left_out} of the {} tools", self.catalogue.tools.len());
            let hint =
                "a live run makes no call of its own; add them to the script, or trace again without --live";
            self.client.sink.record(Event::Incomplete(Remark::new(reason).with_hint(hint)));
        }
    }

    fn follow_step(&mut self, step: &Step) -> Outcome {
        let Step { target, name, arguments } = step.clone();
        let listed = self.catalogue.tools.iter().find(|tool| target == CallTarget::Tool && tool.name == name);
        if let Some(tool) = listed.cloned() {
            let draft = self.client.writer.adopt(&tool, arguments);
            return self.make_call(&tool, &draft);
        }
        self.tally.other_calls += 1;
        let call = Call { target, name: name.as_str().into(), arguments, fits_schema: true };
        let (outcome, name) = (self.client.call(call, false).outcome, shorten(&name, 80));
        if matches!(outcome, Outcome::TimedOut | Outcome::Crashed) {
            self.client.gap(format!("The script's call of {name} got no answer"));
            self.client.kill();
        }
        if target == CallTarget::Tool && outcome != Outcome::Succeeded {
            let reason = format!("The script calls {name}, which the server does not list");
            let hint =
                "check the tool's name; of a config's several servers, pick the script's with --server NAME";
            self.client.sink.record(Event::Incomplete(Remark::new(reason).with_hint(hint)));
        }
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_three_layouts_give_the_same_calls() {
        let (one, two) = (r#"{"tool": "get", "arguments": {"id": 1}}"#, r#"{"prompt": "greet"}"#);
        let list = Script::parse(&format!("[{one},\r\n{two}]")).unwrap();
        assert_eq!(list.steps[1].target, CallTarget::Prompt);
        assert_eq!(Script::parse(&format!(r#"{{"calls": [{one}, {two}]}}"#)).unwrap(), list);
        assert_eq!(Script::parse(&format!("{one}\n\n{two}\n")).unwrap(), list);
    }

    #[test]
    fn a_fault_is_named_with_its_line() {
        for (text, cause) in [
            ("[\n{\"tool\": \"a\", \"argumets\": {}}]", "unknown field `argumets`"),
            ("{\"tool\": \"a\"}\n{\"tool\": \"b\", \"arguments\": []}", "expected a map"),
            ("[{\"tool\": \"a\"},\n{}]", "exactly one of"),
            ("[{\"tool\": \"a\"}\n", "EOF"),
        ] {
            let error = Script::parse(text).unwrap_err();
            assert!(error.contains(cause) && error.contains("line 2"), "{error}");
        }
        assert!(Script::parse(" ").is_err());
    }

    #[test]
    fn only_hosts_that_it_points_at_are_requested() {
        let script = r#"{"tool": "a.b", "arguments": {"in": ["see HTTPS://me:pw@Docs.example:8/x@y.test and",
            "db.example:5432", "http://[2001:db8::1]/", "ann@mail.example", "ask web.example", "/srv/a.example"]}}"#;
        assert_eq!(Script::parse(script).unwrap().hosts(), ["2001:db8::1", "db.example", "docs.example"]);
    }
}
