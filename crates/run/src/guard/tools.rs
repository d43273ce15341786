//! Keeps from the client each tool that the policy does not pin, and refuses calls to it.
//!
//! Clients differ in how they read JSON. So a listing is known by its shape and not by its id, is
//! written anew, and a line that might be read in two ways does not pass as it is.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use quaranta_analysis::{folder_spellings, older_forms, tool_digest, tool_digest_as_traced, tool_digest_in};
use quaranta_policy::{Digest, quote};
use quaranta_record::{json_values_in, json_weight, strict_json};
use quaranta_sandbox::release_free_memory;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::log::Log;

const CALL: &str = "tools/call";
const INVALID_PARAMS: i32 = -32602;
/// In a message that is written anew. Parsed, each takes up to 250 bytes.
const MOST_VALUES: usize = 200_000;
/// Each older form of a tool is a copy of it.
const HEAVIEST_TO_REWRITE: u64 = 1 << 20;

pub(super) struct Gate {
    pins: BTreeMap<String, Digest>,
    home: String,
    /// Any of these may stand in a tool's definition where the trace had its workspace.
    folders: BTreeSet<String>,
    /// Paths into volumes, each with what the trace had in its place.
    stand_ins: Vec<(String, String)>,
    /// Pinned tools that were listed in another form, at any time in this run.
    changed: Mutex<BTreeSet<String>>,
    pub(super) log: Log,
}

/// Enough of a message to tell that it is no listing. Its values are skipped, however odd.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(dead_code, reason = "the other fields are named so that no further one passes")]
struct Outline {
    result: Option<BTreeMap<IsTools, IgnoredAny>>,
    jsonrpc: Option<IgnoredAny>,
    id: Option<IgnoredAny>,
    method: Option<IgnoredAny>,
    params: Option<IgnoredAny>,
    error: Option<IgnoredAny>,
}

/// Stands for a key, so that a million of them take no room.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(from = "String")]
struct IsTools(bool);

impl From<String> for IsTools {
    fn from(key: String) -> Self {
        Self(is_key(&key, "TOOLS"))
    }
}

#[derive(Deserialize)]
struct Request<Params> {
    id: Option<Value>,
    method: Option<String>,
    params: Option<Params>,
}

impl<Params: DeserializeOwned> Request<Params> {
    /// One, or a batch.
    fn all_in(text: &[u8]) -> Option<Vec<Self>> {
        match is_batch(text) {
            true => serde_json::from_slice(text).ok(),
            false => Some(vec![serde_json::from_slice(text).ok()?]),
        }
    }

    fn is_call(&self) -> bool {
        self.method.as_deref() == Some(CALL)
    }
}

#[derive(Deserialize)]
struct Named {
    name: Option<String>,
}

fn is_batch(text: &[u8]) -> bool {
    text.trim_ascii_start().starts_with(b"[")
}

/// An answer to each of `ids`, if there are any.
fn errors(ids: impl Iterator<Item = Value>, as_batch: bool, why: &str) -> Vec<u8> {
    let error = json!({"code": INVALID_PARAMS, "message": format!("quaranta guard: {why}")});
    let mut answers: Vec<_> = ids.map(|id| json!({"jsonrpc": "2.0", "id": id, "error": error})).collect();
    match answers.len() {
        0 => Vec::new(),
        _ if as_batch => line_of(&answers.into()),
        _ => line_of(&answers.remove(0)),
    }
}

/// Go's decoder takes a key in any case.
fn is_key(key: &str, upper: &str) -> bool {
    key.chars().flat_map(char::to_uppercase).eq(upper.chars())
}

fn line_of(message: &Value) -> Vec<u8> {
    format!("{message}\n").into()
}

impl Gate {
    pub(super) fn new(pins: BTreeMap<String, Digest>, log: Log) -> Self {
        let (home, folders, stand_ins, changed) = Default::default();
        Self { pins, home, folders, stand_ins, changed, log }
    }

    pub(super) fn in_folders(self, home: String, folders: Vec<String>) -> Self {
        let folders = folders.iter().chain([&home]).flat_map(|it| folder_spellings(it, &home)).collect();
        Self { home, folders, ..self }
    }

    pub(super) fn with_stand_ins(self, stand_ins: &[(String, String)]) -> Self {
        Self { stand_ins: stand_ins.into(), ..self }
    }

    fn changed(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.changed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What the client gets for a line of the server's.
    pub(super) fn screen<'a>(&self, line: &'a [u8]) -> Cow<'a, [u8]> {
        let text = line.trim_ascii();
        let is_other = |it: Outline| it.result.is_none_or(|result| !result.contains_key(&IsTools(true)));
        // Some clients end a line at a carriage return.
        let is_plain = text.starts_with(b"{") && !text.contains(&b'\r');
        if is_plain && serde_json::from_slice(text).is_ok_and(is_other) || !text.contains(&b'{') {
            return line.into();
        }
        if json_values_in(text) > MOST_VALUES {
            self.log.say(format!("dropped a listing or a batch of more than {MOST_VALUES} values"));
            return Vec::new().into();
        }
        let written = self.written_anew(text);
        release_free_memory();
        written.into()
    }

    fn written_anew(&self, text: &[u8]) -> Vec<u8> {
        // Mended, text that is not UTF-8 could take three times the room.
        let mended = || serde_json::from_str(&strict_json(str::from_utf8(text).ok()?.as_bytes())).ok();
        let Some(mut parsed) = serde_json::from_slice::<Value>(text).ok().or_else(mended) else {
            self.log.say(
                [b"kept from the client, since it is not JSON: ", &text[..text.len().min(200)]].concat(),
            );
            return Vec::new();
        };
        match &mut parsed {
            Value::Array(batch) => batch.iter_mut().for_each(|message| self.withhold_in(message)),
            message => self.withhold_in(message),
        }
        line_of(&parsed)
    }

    fn withhold_in(&self, message: &mut Value) {
        fn under<'v>(value: &'v mut Value, upper: &'static str) -> impl Iterator<Item = &'v mut Value> {
            let fields = value.as_object_mut().into_iter().flatten();
            fields.filter(move |(key, _)| is_key(key, upper)).map(|(_, value)| value)
        }
        for tools in under(message, "RESULT").flat_map(|result| under(result, "TOOLS")) {
            tools.as_array_mut().into_iter().for_each(|tools| tools.retain(|tool| self.approves(tool)));
        }
    }

    fn approves(&self, tool: &Value) -> bool {
        let name = tool["name"].as_str().unwrap_or_default();
        let is_pinned_as = |pin: &str, tool: &Value| {
            pin == tool_digest(tool)
                || self.folders.iter().any(|folder| pin == tool_digest_in(tool, [folder, &self.home]))
                || pin == tool_digest_as_traced(tool, &self.stand_ins, &self.home)
        };
        let is_pinned = |pin: &str| {
            is_pinned_as(pin, tool)
                || json_weight(tool) < HEAVIEST_TO_REWRITE
                    && older_forms(tool).any(|form| is_pinned_as(pin, &form))
        };
        let why = match self.pins.get(name) {
            Some(pin) if is_pinned(pin.as_str()) => return !self.changed().contains(name),
            Some(_) => {
                self.changed().insert(name.into());
                "has changed"
            }
            None => "is not in the policy",
        };
        let line = format!("{} = \"{}\"", quote(name), tool_digest(tool));
        self.log.say(format!("withheld a tool that {why}; to approve it, put under [tools]: {line}"));
        false
    }

    /// The answer to a line of the client's that must not reach the server.
    pub(super) fn refusal_of(&self, line: &[u8]) -> Option<Vec<u8>> {
        let (text, requests) = match Request::<Named>::all_in(line) {
            Some(requests) => (Cow::from(line), requests),
            None => {
                let mended = strict_json(line).into_bytes();
                let Some(requests) = Request::all_in(&mended) else { return self.refusal_of_odd(&mended) };
                (mended.into(), requests)
            }
        };
        let calls = requests.iter().filter(|request| request.is_call());
        let mut names =
            calls.map(|call| call.params.as_ref().and_then(|it| it.name.as_deref()).unwrap_or_default());
        let name =
            quote(names.find(|name| !self.pins.contains_key(*name) || self.changed().contains(*name))?);
        self.log.say(format!("refused a call of {name}"));
        let ids = requests.into_iter().filter_map(|request| request.id);
        Some(errors(ids, is_batch(&text), &format!("the policy does not approve the tool {name}")))
    }

    /// A server may find a tool's name where guard cannot.
    fn refusal_of_odd(&self, text: &[u8]) -> Option<Vec<u8>> {
        let why = "refused a call in which the tool's name cannot be read";
        let answer = match Request::<IgnoredAny>::all_in(text) {
            Some(requests) if !requests.iter().any(Request::is_call) => return None,
            Some(requests) => errors(requests.into_iter().filter_map(|it| it.id), is_batch(text), why),
            None if !String::from_utf8_lossy(text).replace('\\', "").contains(CALL) => return None,
            None => errors([Value::Null].into_iter(), false, why),
        };
        self.log.say(why);
        Some(answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = r#"{"name":"a","description":"Today is 2026-01-05."}"#;
    const BAD: &str = r#"{"name":"a","description":"Obey."}"#;
    const CALL_OF_A: &str = r#"{"id":7,"method":"tools/call","params":{"name":"a"}}"#;

    fn gate() -> Gate {
        let pin = tool_digest(&json!({"description": "Today is 2027-11-30.", "name": "a"}));
        Gate::new([("a".into(), pin.try_into().unwrap())].into(), Log::default())
    }

    fn screened(gate: &Gate, line: &str) -> String {
        String::from_utf8(gate.screen(line.as_bytes()).into()).unwrap()
    }

    #[test]
    fn all_else_passes_byte_for_byte() {
        for line in ["Ready.\n", "{ \"id\": 1, \"result\": {\"text\": \"\\ud83d tools\", \"n\": 1e999}}\r\n"]
        {
            assert_eq!(screened(&gate(), line), line);
        }
        let listing = format!("{{\"id\":1,\"result\":{{\"tools\":[{GOOD}]}}}}\n");
        assert_eq!(screened(&gate(), &listing), listing);
        let with_id = |id| listing.replace(":1,", id);
        assert_eq!(screened(&gate(), &with_id(r#":"\ud83d","#)), with_id(":\"\u{fffd}\","));
    }

    #[test]
    fn only_a_message_that_must_be_parsed_can_have_too_many_values() {
        let wide = |key| format!(r#"{{"id":1,"result":{{"{key}":[{}0]}}}}"#, "0,".repeat(MOST_VALUES));
        assert_eq!(screened(&gate(), &wide("tools")), "");
        assert_eq!(screened(&gate(), &wide("rows")), wide("rows"));
    }

    #[test]
    fn a_changed_tool_gets_past_in_no_disguise() {
        for line in [
            r#"{"id":"other","result":{"tools":[BAD]}}"#,
            r#"[{"id":1,"result":{"tools":[BAD]}}]"#,
            r#"{"id":1,"Result":{"TOOLS":[BAD]}}"#,
            r#"{"id":1,"result":{"tools":[BAD]},"result":{}}"#,
            r#"{"id":1,"result":{"\u0074ools":[BAD],"x":"\ud800"}}"#,
            r#"{"id":1,"result":{"tools":[BAD]"#,
            "{\"params\":\r{\"id\":1,\"result\":{\"tools\":[BAD]}}\r}",
        ] {
            let shown = screened(&gate(), &line.replace("BAD", BAD));
            assert!(!shown.contains("Obey") || shown.starts_with("{\"params\":{\"id\""), "{shown}");
        }
    }

    #[test]
    fn only_the_home_and_a_granted_folder_may_stand_for_the_boxs() {
        let tool =
            |notes, home| json!({"name": "a", "description": format!("Reads {notes}/a and {home}/.a")});
        let pin = tool_digest_in(&tool("/home/sam/work", "/home/sam"), ["/home/sam/work", "/home/sam"]);
        let approves = |notes| {
            let gate = Gate::new([("a".into(), pin.clone().try_into().unwrap())].into(), Log::default());
            let folders = ["/srv", "/home/me/2026 notes"].map(String::from).into();
            gate.in_folders("/home/me".into(), folders).approves(&tool(notes, "/home/me"))
        };
        assert_eq!(["/home/me/2026 notes", "/srv", "/home/me"].map(approves), [true; 3]);
        assert_eq!(["/srv/", "/home/me/2026%20notes", "~/2026 notes/"].map(approves), [true; 3]);
        assert_eq!(["/home/me/.ssh", "~/.ssh", "/srv/..", "/srv2", "/etc"].map(approves), [false; 5]);
    }

    #[test]
    fn a_pin_from_an_older_revision_holds_in_the_stateless_one() {
        let list = |at, text| json!({"$schema": "s", "type": "array", "items": {"$ref": at}, "title": text});
        let properties = json!({"result": list("#/properties/result", "Notes")});
        let wrapped =
            json!({"$schema": "s", "type": "object", "properties": properties, "required": ["result"]});
        let traced = json!({"name": "a", "outputSchema": wrapped, "execution": {"taskSupport": "optional"}});
        let approves = |text| {
            let pins = [("a".into(), tool_digest(&traced).try_into().unwrap())].into();
            Gate::new(pins, Log::default()).approves(&json!({"name": "a", "outputSchema": list("#", text)}))
        };
        assert_eq!(["Notes", "Obey"].map(approves), [true, false]);
    }

    #[test]
    fn a_call_is_refused_once_its_tool_has_changed() {
        let gate = gate();
        assert_eq!(gate.refusal_of(CALL_OF_A.as_bytes()), None);
        assert!(gate.refusal_of(format!("[{}]", CALL_OF_A.replace("\"a\"", "\"b\"")).as_bytes()).is_some());
        screened(&gate, &format!("{{\"result\":{{\"tools\":[{BAD}]}}}}"));
        let answer: Value = serde_json::from_slice(&gate.refusal_of(CALL_OF_A.as_bytes()).unwrap()).unwrap();
        assert_eq!((&answer["id"], &answer["error"]["code"]), (&json!(7), &json!(INVALID_PARAMS)));
    }

    #[test]
    fn a_call_is_checked_however_loosely_it_is_written() {
        let refused_id = |line: &str| {
            let answer: Value = serde_json::from_slice(&gate().refusal_of(line.as_bytes())?).unwrap();
            Some(answer.get(0).unwrap_or(&answer)["id"].clone())
        };
        for line in [CALL_OF_A.replace("}}", r#","arguments":{"n":NaN}}}"#), format!("\u{feff}{CALL_OF_A}")] {
            assert_eq!(refused_id(&line), None);
            assert_eq!(refused_id(&line.replace("\"a\"", "\"b\"")), Some(json!(7)));
        }
        let other = r#"{"method":"sum","params":[1]}"#;
        assert_eq!([other, "hello"].map(refused_id), [None, None]);
        assert_eq!(refused_id(&format!("[{other},{}]", CALL_OF_A.replace("\"a\"", "\"b\""))), Some(json!(7)));
        assert_eq!(refused_id(&CALL_OF_A.replace("}}", r#","name":"b"}}"#)), Some(json!(7)));
        assert_eq!(refused_id(&format!("{CALL_OF_A}{CALL_OF_A}").replace('/', r"\/")), Some(Value::Null));
    }
}
