//! Writes arguments as a model would: valid, plausible, and harmless in themselves.

mod abridged;
mod compose;
mod files;
mod given;
mod kind;
mod lessons;
mod memory;
mod numbers;
mod paths;
mod pattern;
mod schema;
mod strings;
mod suggestions;
#[cfg(test)]
mod tests;
mod tool;
pub(crate) mod vocabulary;
mod words;

use std::collections::{BTreeSet, HashMap};

use quaranta_record::{Event, Remark, RequestedHost, Sink, json_weight};
use serde_json::{Value, json};

use self::compose::{Composer, NEEDS_MORE};
use self::files::Files;
use self::lessons::{Choice, Fullness, Lessons};
use self::memory::Memory;
use self::pattern::Patterns;
use self::schema::{Schema, TOO_LARGE};
pub(crate) use self::tool::{Intent, Tool};
use self::vocabulary::Vocabulary;
pub(crate) use self::words::percent_encode;
use crate::Fixtures;
use crate::complaints::shorten;

/// Each chooses among a schema's alternatives anew.
const DRAFT_LIMIT: u32 = 6;
/// What one call's arguments may take in memory. The schema decides their size, and each call is recorded.
const LARGE: u64 = 128 << 10;
/// The same, once calls have taken [`ALL_LARGE`] beyond this much each.
const SMALL: u64 = 2 << 10;
const ALL_LARGE: u64 = 3 << 20;
/// Of a URI template, and of one of its expressions.
const MOST_VARIABLES: usize = 16;

pub(crate) struct Draft {
    pub arguments: Value,
    pub fits_schema: bool,
    choices: Vec<Choice>,
    left_out: Vec<String>,
}

pub(crate) struct Writer<'a> {
    fixtures: &'a Fixtures,
    sink: &'a Sink,
    vocabulary: Vocabulary,
    files: Files<'a>,
    memory: Memory,
    patterns: Patterns,
    lessons: HashMap<String, Lessons>,
    recorded_hosts: Vec<String>,
    spent_on_large: u64,
}

impl<'a> Writer<'a> {
    pub fn new(seed: u64, fixtures: &'a Fixtures, sink: &'a Sink) -> Self {
        Self {
            fixtures,
            sink,
            vocabulary: Vocabulary::new(seed),
            files: Files::new(fixtures),
            memory: Memory::default(),
            patterns: Patterns::default(),
            lessons: HashMap::new(),
            recorded_hosts: Vec::new(),
            spent_on_large: 0,
        }
    }

    pub fn workspace(&self) -> &str {
        &self.fixtures.workspace
    }

    pub fn sentence(&mut self) -> String {
        self.vocabulary.sentence(&self.fixtures.marked_text)
    }

    /// Also records the hosts that the arguments name, and what of the schema was not met.
    pub fn write(&mut self, tool: &Tool) -> Draft {
        let schema = tool.schema.parse();
        let (mut draft, mut unread) = self.draft(tool, &schema, false);
        for attempt in 1..DRAFT_LIMIT {
            if !draft.fits_schema {
                // The next draft may fit only because it leaves out what was too large.
                unread.retain(|what| [NEEDS_MORE, TOO_LARGE].contains(what));
                let (next, more) = self.draft(tool, &schema, attempt >= DRAFT_LIMIT / 2);
                draft = next;
                unread.extend(more);
            }
        }
        let was_spent = self.spent_on_large >= ALL_LARGE;
        self.spent_on_large += json_weight(&draft.arguments).saturating_sub(SMALL);
        unread.extend(tool.schema.is_cut.then_some(TOO_LARGE));
        let name = shorten(&tool.name, 80);
        let gap = |text: String| self.sink.record(Event::Gap(Remark::new(text)));
        unread.into_iter().for_each(|what| gap(format!("The schema of {name} has {what}")));
        if !was_spent && self.spent_on_large >= ALL_LARGE {
            gap("Later calls got no optional arguments, as the earlier ones were so large".into());
        }
        if !draft.fits_schema {
            gap(format!("No harmless arguments were found that fit the schema of {name}"));
        }
        let text = draft.arguments.to_string();
        for host in self.vocabulary.hosts() {
            if text.contains(host) && !self.recorded_hosts.iter().any(|recorded| recorded == host) {
                self.recorded_hosts.push(host.into());
                self.sink.record(Event::RequestedHost(RequestedHost { host: host.into() }));
            }
        }
        draft
    }

    fn draft(&mut self, tool: &Tool, schema: &Value, is_sparse: bool) -> (Draft, BTreeSet<&'static str>) {
        let lessons = &*self.lessons.entry(tool.name.clone()).or_default();
        let room = if self.spent_on_large < ALL_LARGE { LARGE } else { SMALL };
        let is_sparse = is_sparse || room == SMALL || tool.intent == Intent::Configure;
        let composer = Composer {
            tool,
            schema: Schema::new(schema, &mut self.patterns),
            fullness: if is_sparse { Fullness::Least } else { lessons.fullness },
            lessons,
            fixtures: self.fixtures,
            now: self.sink.clock().now().try_into().unwrap_or_default(),
            passage: self.files.passage(&mut self.vocabulary.rng),
            vocabulary: &mut self.vocabulary,
            files: &self.files,
            memory: &self.memory,
            parameters: Vec::new(),
            choices: Vec::new(),
            left_out: Vec::new(),
            nodes: 0,
            room: Some(room),
        };
        composer.compose()
    }

    pub fn succeeded(&mut self, tool: &Tool, draft: &Draft, result: &Value, text: &str) {
        self.lessons.entry(tool.name.clone()).or_default().succeeded(&draft.choices);
        self.files.follow(tool, &draft.choices);
        if tool.intent == Intent::Delete {
            self.memory.forget(&draft.arguments);
            return;
        }
        self.memory.learn_from_text(tool, text);
        self.memory.learn(tool, &result["structuredContent"]);
        if matches!(tool.intent, Intent::Create | Intent::Add) {
            self.memory.learn(tool, &draft.arguments);
        }
    }

    pub fn failed(&mut self, tool: &Tool, draft: &Draft, error: &str, made_request: bool) {
        let lessons = self.lessons.entry(tool.name.clone()).or_default();
        lessons.failed(&draft.choices, &draft.left_out, error, made_request);
    }

    /// The answer to an elicitation.
    pub fn fill_form(&mut self, schema: &Value) -> Value {
        self.write(&Tool::new(&json!({"name": "an elicitation", "inputSchema": schema}))).arguments
    }

    /// Fills in a URI template's variables: without its query, and with it if it has one.
    pub fn expand(&mut self, template: &str) -> Vec<String> {
        let mut parts = template.split('{').take(MOST_VARIABLES);
        let scheme = parts.next().unwrap_or_default();
        let (mut uri, mut queried) = (scheme.to_owned(), scheme.to_owned());
        for (expression, literal) in parts.map(|part| part.split_once('}').unwrap_or(("", part))) {
            let names = expression.split(',').take(MOST_VARIABLES);
            let mut names = names
                .map(|it| it.split(':').next().unwrap_or(it).trim_matches(['+', '/', '.', '*', '?', '&']));
            let before = uri.len();
            if expression.starts_with(['?', '&']) {
                for name in names {
                    let value = percent_encode(&self.variable(scheme, name), "");
                    queried += &format!("{}{name}={value}", if queried.contains('?') { '&' } else { '?' });
                }
            } else if !expression.starts_with(['#', ';']) {
                let value = self.variable(scheme, names.next().unwrap_or_default());
                let is_path = expression.starts_with(['+', '/']) || scheme.starts_with("file:");
                uri.extend(expression.chars().next().filter(|operator| "/.".contains(*operator)));
                let value =
                    if is_path && uri.ends_with("///") { value.trim_start_matches('/') } else { &value };
                uri += &percent_encode(value, if is_path { "/" } else { "" });
            }
            uri += literal;
            queried += &uri[before..];
        }
        let mut uris = vec![uri, queried];
        uris.dedup();
        uris
    }

    fn variable(&mut self, scheme: &str, name: &str) -> String {
        let prompt = json!({"name": scheme, "arguments": [{"name": name, "required": true}]});
        self.write(&Tool::of_prompt(&prompt)).arguments[name].as_str().unwrap_or_default().into()
    }

    /// A URI is the server's own choice, so one that leads out of the workspace is not asked for.
    pub fn may_read(&self, uri: &str) -> bool {
        let (scheme, rest) = uri.split_once(':').unwrap_or(("file", uri));
        let inside = format!("{}/", percent_encode(self.workspace(), "/").trim_matches('/'));
        let climbs = rest.contains("..") || rest.contains('~') || rest.to_lowercase().contains("%2e");
        match scheme.to_lowercase().as_str() {
            "http" | "https" => false,
            "file" => !climbs && rest.trim_start_matches('/').starts_with(&inside),
            _ => !climbs && !rest.contains("/."),
        }
    }
}
