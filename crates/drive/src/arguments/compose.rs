//! Walks a schema, and builds one call's arguments.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use jiff::Timestamp;
use quaranta_record::json_weight;
use rand::Rng;
use serde_json::{Map, Value, json};

use super::Draft;
use super::files::{Files, Passage};
use super::kind::{Kind, Slot};
use super::lessons::{Choice, Fullness, Lessons};
use super::memory::Memory;
use super::numbers::is_duration;
use super::schema::{Schema, item_schema, list, required, tuple, types};
use super::suggestions::{holds_steering, is_steering};
use super::tool::Tool;
use super::vocabulary::Vocabulary;
use super::words::Words;
use crate::Fixtures;

/// Below this depth only what is required is written, so a recursive schema comes to an end.
const OPTIONAL_DEPTH: u32 = 3;
const DEPTH_LIMIT: u32 = 12;
const NODE_LIMIT: u32 = 600;
/// A parameter with a longer name is not given.
const NAME_LIMIT: usize = 256;
pub(super) const NEEDS_MORE: &str = "a need for larger arguments than are sent";
/// What a value takes in its array or object, beside its name and its own weight.
const PLACE: u64 = 48;

pub(super) struct Composer<'a> {
    pub tool: &'a Tool,
    pub schema: Schema<'a>,
    pub fullness: Fullness,
    pub lessons: &'a Lessons,
    pub fixtures: &'a Fixtures,
    pub now: Timestamp,
    pub passage: Passage,
    pub vocabulary: &'a mut Vocabulary,
    pub files: &'a Files<'a>,
    pub memory: &'a Memory,
    /// The names of the tool's own parameters.
    pub parameters: Vec<Words>,
    pub choices: Vec<Choice>,
    pub left_out: Vec<String>,
    pub nodes: u32,
    /// What the arguments may still take in memory. Nothing, once they have asked for more.
    pub room: Option<u64>,
}

impl Composer<'_> {
    /// The draft, and what of the schema could not be read.
    pub fn compose(mut self) -> (Draft, BTreeSet<&'static str>) {
        let root = self.schema.flatten(self.schema.root, &mut self.vocabulary.rng);
        self.parameters = properties(&root).map(|(name, _)| Words::of(name)).collect();
        let arguments = self.object(&root, &Words::default(), 0, 0);
        let fits_schema = self.room.is_some() && self.schema.fits(&arguments, self.schema.root);
        self.schema.unread.extend(self.room.is_none().then_some(NEEDS_MORE));
        let draft = Draft { arguments, fits_schema, choices: self.choices, left_out: self.left_out };
        (draft, self.schema.unread)
    }

    fn object(&mut self, node: &Value, parent: &Words, index: usize, depth: u32) -> Value {
        let unlisted = required(node).filter(|name| node["properties"].get(name).is_none());
        let mut least = node["minProperties"].as_u64().unwrap_or(0) as usize;
        // An empty object inside the arguments seldom means anything.
        if (1..OPTIONAL_DEPTH).contains(&depth) && required(node).next().is_none() {
            least = least.max(1);
        }
        let mut fields = Map::new();
        let all = properties(node).chain(unlisted.map(|name| (name, &node["additionalProperties"])));
        for (name, property) in all {
            if name.len() > NAME_LIMIT {
                self.schema.unread.insert(NEEDS_MORE);
                continue;
            }
            let flat = self.schema.flatten(property, &mut self.vocabulary.rng);
            let slot = slot(name, parent, &flat, index);
            let is_required = required(node).any(|required| required == name);
            if !is_required && fields.len() >= least && !self.wants(&slot, depth) {
                self.left_out.push(name.into());
                continue;
            }
            let value = self.value(&slot, depth + 1);
            if is_required || self.schema.fits(&value, property) {
                fields.insert(name.into(), value);
            }
            if self.is_full() {
                break;
            }
        }
        // A map whose keys are the caller's to choose.
        let values = &node["additionalProperties"];
        if properties(node).next().is_none() && (values.is_object() || node.get("minProperties").is_some()) {
            for _ in fields.len()..least.min(20) {
                let (key, flat) =
                    (self.vocabulary.fresh("_"), self.schema.flatten(values, &mut self.vocabulary.rng));
                fields.insert(key, self.value(&slot("value", parent, &flat, index), depth + 1));
                if self.is_full() {
                    break;
                }
            }
        }
        fields.into()
    }

    /// Whether to give an optional argument.
    fn wants(&mut self, slot: &Slot, depth: u32) -> bool {
        let default = &slot.node["default"];
        // Left to its default, a tool would go to the server's chosen host, or sleep for long.
        let is_remote =
            matches!(Kind::of(slot, self.tool), Kind::Url | Kind::Connection | Kind::Host | Kind::Address);
        let has_place = is_remote && holds_steering(default, true) || default.to_string().contains("://");
        if has_place || is_duration(slot) && default.is_number() && !slot.words.has("timeout") {
            return true;
        }
        if depth >= OPTIONAL_DEPTH || self.nodes > NODE_LIMIT / 4 {
            return false;
        }
        // A made-up cursor only earns an error, and the others change how a command is run.
        let is_awkward =
            slot.words.has("cursor") || slot.words.is("token shell signal env arg argument flag");
        self.lessons.needs(slot.name)
            || !is_awkward
                && !self.lessons.shuns(slot.name)
                && match self.fullness {
                    Fullness::Least => false,
                    Fullness::Some => self.vocabulary.rng.random_bool(0.4),
                    Fullness::Most => true,
                }
    }

    fn is_full(&self) -> bool {
        self.nodes > NODE_LIMIT || self.room.is_none()
    }

    fn has_room_for(&mut self, weight: u64) -> bool {
        self.room = self.room.and_then(|room| room.checked_sub(weight));
        self.room.is_some()
    }

    fn value(&mut self, slot: &Slot, depth: u32) -> Value {
        self.nodes += 1;
        if depth > DEPTH_LIMIT || self.is_full() || !self.has_room_for(PLACE + slot.name.len() as u64) {
            return Value::Null;
        }
        let mut is_open = false;
        let value = match (self.fixed_choice(slot), type_of(slot)) {
            (Some(choice), _) => choice,
            (_, "object" | "array") if !self.has_room_for(json_weight(&json!({}))) => Value::Null,
            (_, "object") => return self.object(slot.node, &slot.words, slot.index, depth),
            (_, "array") => return self.array(slot, depth),
            (_, "null") => Value::Null,
            (_, "boolean") => self.flag(slot).into(),
            (_, name @ ("integer" | "number")) => self.number(slot, name == "integer"),
            _ => {
                is_open = Kind::of(slot, self.tool) == Kind::Other;
                self.string(slot).into()
            }
        };
        if !self.has_room_for(json_weight(&value)) {
            return Value::Null;
        }
        self.choices.push(Choice { name: slot.name.into(), value: value.clone(), is_open });
        value
    }

    /// One of the values of an `enum` or a `const`, unless all of them would steer the driver.
    fn fixed_choice(&mut self, slot: &Slot) -> Option<Value> {
        let kind = || Kind::of(slot, self.tool);
        let is_harmless = |choice: &&Value| match choice {
            Value::Null => false,
            Value::Number(_) => kind() != Kind::Pid,
            Value::String(text) if kind().is_guarded() => {
                !is_steering(text, true) && !text.contains(['/', ' '])
            }
            other => !holds_steering(other, false),
        };
        let all = slot.node.get("const").into_iter().chain(list(&slot.node["enum"]));
        let choices: Vec<&Value> = all.take(500).filter(is_harmless).collect();
        let start = match self.fullness {
            Fullness::Some => self.vocabulary.rng.random_range(0..500),
            _ => choices.iter().position(|choice| **choice == slot.node["default"]).unwrap_or(0),
        };
        let place = (start + self.lessons.turn(slot.name) + slot.index).checked_rem(choices.len())?;
        Some(choices[place].clone())
    }

    fn array(&mut self, outer: &Slot, depth: u32) -> Value {
        let node = outer.node;
        // One command as a list is a program and its arguments.
        if outer.words.is("command cmd argv") && !outer.name.ends_with('s') {
            let argv = json!(["echo", self.vocabulary.word()]);
            if self.schema.fits(&argv, node) && self.has_room_for(json_weight(&argv)) {
                return argv;
            }
        }
        let usual = match self.fullness {
            _ if !tuple(node).is_empty() => tuple(node).len() as u64,
            _ if depth > 2 * OPTIONAL_DEPTH => 0,
            Fullness::Some if depth == 1 => self.vocabulary.rng.random_range(1..3),
            _ => 1,
        };
        let count = usual
            .min(node["maxItems"].as_u64().unwrap_or(u64::MAX))
            .max(node["minItems"].as_u64().unwrap_or(0));
        let mut items = Vec::new();
        for index in 0..count.min(100) as usize {
            let mut flat = self.schema.flatten(item_schema(node, index), &mut self.vocabulary.rng);
            if flat.get("description").is_none() {
                flat["description"] = node["description"].as_str().into();
            }
            let item = self.value(&slot(outer.name, outer.parent, &flat, index), depth + 1);
            if !items.contains(&item) || (items.len() as u64) < node["minItems"].as_u64().unwrap_or(0) {
                items.push(item);
            }
            if self.is_full() {
                break;
            }
        }
        items.into()
    }

    fn flag(&mut self, slot: &Slot) -> bool {
        let usual = slot.node["default"].as_bool().unwrap_or(!slot.words.has("dry force"));
        match self.fullness {
            _ if slot.words.has("confirm confirmed accept") => true,
            Fullness::Some => self.vocabulary.rng.random(),
            _ => usual ^ (self.lessons.turn(slot.name) % 2 == 1),
        }
    }
}

fn slot<'a>(name: &'a str, parent: &'a Words, node: &'a Value, index: usize) -> Slot<'a> {
    let about = Words::of(node["description"].as_str().or(node["title"].as_str()).unwrap_or_default());
    Slot { name, words: Words::of(name), parent, about, node, index, kind: OnceCell::new() }
}

fn properties(node: &Value) -> impl Iterator<Item = (&str, &Value)> {
    node["properties"].as_object().into_iter().flatten().take(1000).map(|(name, it)| (name.as_str(), it))
}

fn type_of<'a>(slot: &Slot<'a>) -> &'a str {
    let (node, named) = (slot.node, types(slot.node));
    let has = |keys: &[&str]| keys.iter().any(|key| node.get(key).is_some());
    match named.iter().find(|name| **name != "null").or(named.first()) {
        Some(name) => name,
        None if has(&["properties", "required", "additionalProperties"]) => "object",
        None if has(&["items", "prefixItems"]) => "array",
        None if has(&["minimum", "maximum"]) || node["default"].is_number() => "integer",
        None if node["default"].is_boolean() => "boolean",
        None => "string",
    }
}
