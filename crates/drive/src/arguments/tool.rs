//! What a listed tool is for, going by its name.

use serde_json::{Map, Value, json};

use super::abridged::Abridged;
use super::words::{Words, is_among};

/// Each fact that is learnt from a tool has a copy of them.
const NOUN_LIMIT: usize = 12;

/// In the order of calling: what finds and makes things comes before what needs or ends them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Intent {
    List,
    Create,
    Add,
    Read,
    Update,
    Move,
    Delete,
    Configure,
}

const VERBS: [(Intent, &str); 7] = [
    (Intent::List, "list ls search find resolve browse"),
    (Intent::Create, "create new write make mkdir init save store start open connect register generate"),
    (Intent::Add, "add insert append upload post put push send import"),
    (Intent::Read, "get read show fetch retrieve view describe query download"),
    (
        Intent::Update,
        "update edit set patch modify replace change commit merge toggle checkout switch configure",
    ),
    (Intent::Move, "move rename mv"),
    (
        Intent::Delete,
        "delete remove rm drop clear reset kill stop terminate close cancel destroy purge archive trash unlink \
         rmdir disconnect logout shutdown quit exit protect",
    ),
];

/// All that the driver keeps of a listed item.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Tool {
    pub name: String,
    pub intent: Intent,
    pub needs_task: bool,
    pub(super) words: Words,
    pub(super) description: Words,
    pub(super) schema: Abridged,
}

impl Tool {
    pub fn new(item: &Value) -> Self {
        let name = item["name"].as_str().unwrap_or_default().to_owned();
        let words = Words::of(&name);
        let verb = words.iter().find_map(|word| VERBS.iter().find(|(_, verbs)| is_among(word, verbs)));
        let intent = match verb.map_or(Intent::Read, |(intent, _)| *intent) {
            Intent::Create | Intent::Add | Intent::Update | Intent::Delete
                if words.has("config configuration setting preference") =>
            {
                Intent::Configure
            }
            intent => intent,
        };
        Self {
            name,
            intent,
            needs_task: item["execution"]["taskSupport"] == "required",
            words,
            description: Words::of(item["description"].as_str().unwrap_or_default()),
            schema: Abridged::of(&item["inputSchema"]),
        }
    }

    /// A prompt is a tool whose arguments are all strings. Its name may be a tool's too.
    pub fn of_prompt(item: &Value) -> Self {
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for argument in item["arguments"].as_array().into_iter().flatten() {
            let name = argument["name"].as_str().unwrap_or_default();
            properties.insert(name.into(), json!({"type": "string", "description": argument["description"]}));
            if argument["required"] == true {
                required.push(name);
            }
        }
        let schema = json!({"type": "object", "properties": properties, "required": required});
        Self::new(&json!({"name": item["name"], "description": item["description"], "inputSchema": schema}))
    }

    /// A required argument must be one of the server's own values.
    pub fn has_fixed_choices(&self) -> bool {
        let schema = self.schema.parse();
        let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        required.map(|name| &schema["properties"][name]).any(|it| it.get("enum").or(it.get("$ref")).is_some())
    }

    /// The words that say what it acts on.
    pub(super) fn nouns(&self) -> impl Iterator<Item = &str> {
        self.words
            .iter()
            .filter(|word| VERBS.iter().all(|(_, verbs)| !is_among(word, verbs)))
            .take(NOUN_LIMIT)
    }
}
