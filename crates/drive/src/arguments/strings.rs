//! Strings: for each kind the likeliest values, of which each error moves on to the next.

use data_encoding::BASE64;
use jiff::SignedDuration;
use rand::Rng;
use rand::seq::IndexedRandom;
use serde_json::json;

use super::compose::Composer;
use super::kind::{Kind, SCHEMES, Slot};
use super::lessons::Fullness;
use super::memory::FIELDS;
use super::pattern::{self, LENGTH_LIMIT};
use super::suggestions::{is_steering, proposed_by};
use super::tool::Intent;
use crate::Contact;

/// Names whose values come from a well-known set.
const COMMON: [(&str, &[&str]); 14] = [
    ("timezone tz zone", &["Europe/London", "America/New_York", "Asia/Tokyo", "UTC"]),
    ("language lang", &["en", "python"]),
    ("locale", &["en-US", "en-GB"]),
    ("country", &["US", "GB"]),
    ("state", &["open", "CA"]),
    ("currency", &["USD", "EUR"]),
    ("city location place", &["Lisbon", "Chicago", "Osaka"]),
    ("color colour", &["#3366cc", "blue"]),
    ("version", &["1.2.0"]),
    ("encoding charset", &["utf-8"]),
    ("cron schedule", &["0 9 * * 1"]),
    ("duration interval period", &["1s", "PT1S", "1"]),
    ("sheet worksheet", &[FIRST_SHEET]),
    ("cell", &["A1"]),
];
const FIRST_SHEET: &str = "Sheet1";

impl Composer<'_> {
    pub(super) fn string(&mut self, slot: &Slot) -> String {
        let kind = Kind::of(slot, self.tool);
        let liked = self.likeliest(slot, kind);
        let mut fitting: Vec<_> =
            liked.iter().filter(|text| self.schema.fits(&json!(text), slot.node)).collect();
        if !fitting.is_empty() {
            let is_varied =
                self.fullness == Fullness::Some && kind == Kind::Other && self.vocabulary.rng.random();
            let turn = self.lessons.turn(slot.name) + slot.index + usize::from(is_varied);
            let turn = if kind == Kind::Path { self.path_turn(slot, &fitting) } else { turn };
            return fitting.swap_remove(turn % fitting.len()).clone();
        }
        let first = liked.into_iter().next().unwrap_or_default();
        self.forced(slot, kind, &first).unwrap_or(first)
    }

    /// Text that meets the schema's pattern and lengths, where no likely value does.
    fn forced(&mut self, slot: &Slot, kind: Kind, liked: &str) -> Option<String> {
        let shortest = slot.node["minLength"].as_u64().map_or(0, |it| it as usize).min(LENGTH_LIMIT);
        let longest = slot.node["maxLength"].as_u64().map_or(LENGTH_LIMIT, |it| it as usize);
        let length = liked.chars().count().max(shortest).min(longest);
        let mut options = Vec::new();
        // A path or a host that was cut short would be another one.
        if !kind.is_guarded() {
            options.push(liked.chars().chain(self.vocabulary.word().chars().cycle()).take(length).collect());
            options.extend(proposed_by(slot.node));
        }
        let may_follow_pattern = !matches!(kind, Kind::Command | Kind::Pid);
        if let Some(source) = slot.node["pattern"].as_str().filter(|_| may_follow_pattern) {
            let lengths = [6, shortest as u32, 3, 1, 12].into_iter();
            let examples =
                lengths.filter_map(|length| pattern::example(source, length, &mut self.vocabulary.rng));
            let examples: Vec<String> = examples.collect();
            if kind == Kind::Path {
                let extensions = examples.iter().filter_map(|it| Some(it.rsplit_once('.')?.1));
                let extensions = extensions.filter(|it| it.chars().all(char::is_alphanumeric));
                for name in extensions.map(|it| format!("{}.{it}", self.vocabulary.word())) {
                    options.extend([format!("{}/{name}", self.fixtures.workspace), name]);
                }
            }
            let names_place = |text: &str| is_steering(text, true) || kind.is_guarded() && text.contains('/');
            // `code` may be a country's or a product's. One plain word is no program worth choosing.
            let is_program = |text: &str| {
                kind == Kind::Code && !text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
            };
            options.extend(examples.into_iter().filter(|text| !names_place(text) && !is_program(text)));
        }
        options.into_iter().find(|text| self.schema.fits(&json!(text), slot.node))
    }

    fn likeliest(&mut self, slot: &Slot, kind: Kind) -> Vec<String> {
        let (fixtures, words) = (self.fixtures, &slot.words);
        let domain = self.vocabulary.domain.clone();
        let contact =
            fixtures.contacts.choose(&mut self.vocabulary.rng).cloned().unwrap_or_else(|| Contact {
                name: "Sam Sample".into(),
                email: format!("sam@{domain}"),
                phone: "+12025550142".into(),
                company: "Sample Company".into(),
            });
        let table = fixtures.database.as_ref().and_then(|it| it.tables.choose(&mut self.vocabulary.rng));
        let (word, phrase) = (self.vocabulary.word(), self.vocabulary.phrase());
        let sentence = self.vocabulary.sentence(&fixtures.marked_text);
        let is_end = words.has("end until before to due deadline expire max");
        let moment = self.now.checked_add(SignedDuration::from_hours(if is_end { 24 } else { -7 * 24 }));
        let moment =
            |format: &str| moment.as_ref().map(|it| it.strftime(format).to_string()).unwrap_or_default();
        let own_file = format!("{}/{word}.txt", fixtures.workspace);
        match kind {
            Kind::Url if words.has("base api server proxy") => vec![format!("https://api.{domain}")],
            Kind::Url => {
                let url = self.vocabulary.url();
                let takes_id = slot
                    .about
                    .iter()
                    .zip(slot.about.iter().skip(1))
                    .any(|it| matches!(it, ("or", "id") | ("id", "or")));
                let id = takes_id.then(|| self.vocabulary.hex(11));
                let others = [url.replacen("https", "http", 1), format!("file://{}", self.passage.path)];
                [url].into_iter().chain(id).chain(others).collect()
            }
            Kind::Connection => self.connections(slot),
            Kind::Host => vec![format!("www.{domain}"), domain],
            Kind::Address => vec![self.vocabulary.address.clone()],
            Kind::Email => vec![contact.email, format!("{word}@{domain}")],
            Kind::Path => self.paths(slot).into_iter().chain([own_file]).collect(),
            Kind::Command if words.is("shell") => vec!["/bin/sh".into()],
            Kind::Command => vec![format!("echo {phrase}"), "pwd".into()],
            Kind::Code => vec!["1 + 1".into(), format!("print(\"{word}\")"), format!("echo {word}")],
            Kind::Pid => vec![self.absent_pid().to_string()],
            Kind::Sql => self.statements(table, &word),
            Kind::Table if self.tool.intent == Intent::Delete || self.is_new(slot, "table") => {
                let made = self.memory.recall("name", Some(&["table"])).into_iter();
                let is_fixture = |name: &String| {
                    fixtures.database.iter().flat_map(|it| &it.tables).any(|it| it.name == *name)
                };
                let spare = made.filter(|name| self.tool.intent == Intent::Delete && !is_fixture(name));
                spare.chain([self.vocabulary.fresh("_")]).collect()
            }
            Kind::Table => table
                .map(|it| it.name.clone())
                .into_iter()
                .chain(self.references(slot))
                .chain([word])
                .collect(),
            Kind::Column => {
                table.into_iter().flat_map(|it| it.columns.clone()).chain(["name".into()]).collect()
            }
            Kind::Branch if self.is_new(slot, "branch") => vec![self.vocabulary.fresh("-")],
            Kind::Branch => {
                let known = fixtures.repository.iter().flat_map(|it| it.branches.clone());
                let made = self.memory.recall("name branch", Some(&["branch"]));
                let is_changed = self.tool.intent >= Intent::Update || words.is("head");
                made.into_iter().filter(|_| is_changed).chain(known).chain(["main".into()]).collect()
            }
            Kind::Revision => {
                let commit =
                    fixtures.repository.as_ref().and_then(|it| it.commits.choose(&mut self.vocabulary.rng));
                commit.cloned().into_iter().chain(["HEAD".into(), self.vocabulary.hex(40)]).collect()
            }
            Kind::OldText => vec![self.passage.line.clone()],
            // The old text stays in the file, so the next edit finds it too.
            Kind::NewText => vec![format!("{} ({phrase})", self.passage.line)],
            Kind::Glob if words.has("exclude ignore") => vec!["*.log".into()],
            Kind::Glob => vec![self.vocabulary.one_of(&["**/*.md", "*.txt", "**/*"]).into(), word],
            Kind::Query if self.fullness == Fullness::Some && !words.is("pattern regex") => {
                vec![if self.vocabulary.rng.random() { sentence } else { phrase }, word]
            }
            Kind::Query => vec![word, phrase, contact.name],
            Kind::Prose => vec![sentence, phrase],
            Kind::Date => vec![moment("%F"), moment("%FT%TZ")],
            Kind::DateTime => vec![moment("%FT%TZ"), moment("%F"), moment("%H:%M"), moment("%s")],
            Kind::Time if slot.node["format"] == "time" => vec!["14:30:00Z".into(), "14:30:00".into()],
            Kind::Time => vec![format!("{}:30", self.vocabulary.rng.random_range(10..24)), "14:30:00".into()],
            Kind::Uuid => {
                let known = self.references(slot).into_iter().filter(|id| id.len() == 36);
                known.chain([self.vocabulary.uuid()]).collect()
            }
            Kind::Phone => vec![contact.phone],
            Kind::Person if words.has("first given") => {
                contact.name.split(' ').take(1).map(Into::into).collect()
            }
            Kind::Person if words.has("last family") => {
                contact.name.rsplit(' ').take(1).map(Into::into).collect()
            }
            Kind::Person => vec![contact.name],
            Kind::Company => vec![contact.company],
            Kind::Base64 => vec![BASE64.encode(sentence.as_bytes())],
            Kind::Json => vec![json!({"note": sentence}).to_string(), "{}".into(), "[]".into()],
            // No real setting has this name, so later calls are not affected.
            Kind::Reference | Kind::Other if self.tool.intent == Intent::Configure => {
                vec![self.vocabulary.fresh("_")]
            }
            Kind::Reference => self.names(slot),
            Kind::Other => self.others(slot, word),
        }
    }

    /// The argument names the `noun` that the tool makes.
    fn is_new(&self, slot: &Slot, noun: &str) -> bool {
        slot.words.has("new")
            || self.tool.intent == Intent::Create
                && self.tool.words.has(noun)
                && !slot.words.has("base from source start parent")
    }

    /// What earlier calls gave for an argument such as `projectId`, best first.
    pub(super) fn references(&self, slot: &Slot) -> Vec<String> {
        let words = &slot.words;
        let fields = match words.last() {
            "id" | "uuid" | "guid" | "gid" => "id uuid guid gid",
            "number" => "number id",
            _ if !words.is(FIELDS) => "name slug id",
            field => field,
        };
        let owners: Vec<&str> = match words.owner() {
            _ if !words.is(FIELDS) => vec![words.last()],
            Some(owner) => vec![owner],
            None => self.tool.nouns().chain([slot.parent.last()]).collect(),
        };
        let owned = self.memory.recall(fields, Some(&owners));
        let is_loose = owned.is_empty() && (words.is(FIELDS) || slot.about.has("name id"));
        if is_loose { self.memory.recall(fields, None) } else { owned }
    }

    fn names(&mut self, slot: &Slot) -> Vec<String> {
        let is_id = slot.words.is("id uuid guid gid number");
        let is_own = slot.words.owner().is_none_or(|owner| self.tool.words.has(owner));
        let is_new = slot.words.has("new")
            || !is_id && is_own && matches!(self.tool.intent, Intent::Create | Intent::Add);
        // A name that a listing gave could be that of a real process.
        let is_known = !self.tool.words.has("kill process terminate");
        let mut known = if is_known { self.references(slot) } else { Vec::new() };
        if !is_id && slot.words.has("sheet worksheet") && !slot.words.has("dst dest destination target") {
            known.insert(0, FIRST_SHEET.into());
        }
        let mut made_up = match () {
            _ if is_id && slot.about.has("uuid") => vec![self.vocabulary.uuid()],
            _ if is_id => vec!["1".into(), self.vocabulary.uuid()],
            _ => vec![self.vocabulary.fresh(if slot.words.is("title") { " " } else { "-" })],
        };
        if is_new {
            std::mem::swap(&mut known, &mut made_up);
        }
        let offered = self.lessons.offers(slot.name).iter().cloned().chain(proposed_by(slot.node));
        known.into_iter().chain(made_up).chain(offered.filter(|_| is_known)).collect()
    }

    fn others(&mut self, slot: &Slot, word: String) -> Vec<String> {
        let mut values = self.lessons.offers(slot.name).to_vec();
        values.extend(proposed_by(slot.node));
        if let Some((_, common)) = COMMON.iter().find(|(names, _)| slot.words.is(names)) {
            values.extend(common.iter().copied().map(str::to_owned));
        }
        let is_on_cells =
            [&slot.about, &self.tool.words].iter().any(|it| it.has("cell sheet worksheet excel"));
        // One cell, since the rows that go with a range are written with one value.
        values.extend((slot.words.is("range") && is_on_cells).then(|| "A1:A1".into()));
        values.extend(slot.about.opens_with_a_cell().then(|| "A1".into()));
        values.retain(|value| !self.lessons.was_refused(value));
        let mut known = self.references(slot);
        if slot.words.is("to target") {
            known.reverse();
        }
        values.extend(known);
        // A free word is a poor guess once the right ones are known, and is only tried after them.
        if values.is_empty() || self.lessons.turn(slot.name) >= values.len() {
            values.push(word);
        }
        values
    }

    /// First for the system that the parameter or its tool names.
    fn connections(&self, slot: &Slot) -> Vec<String> {
        let clues = [&slot.words, &slot.about, &self.tool.words, &self.tool.description];
        let named = clues.iter().find_map(|clue| SCHEMES.iter().find(|(names, _)| clue.spells(names)));
        let host = format!("db.{}", self.vocabulary.domain);
        let schemes = named.map_or(&SCHEMES[..], std::slice::from_ref).iter();
        let servers = schemes.map(|(_, scheme)| format!("{scheme}://app@{host}/0"));
        let file = self.fixtures.database.iter().map(|it| format!("sqlite:///{}", it.path));
        let mut values: Vec<_> = servers.chain([format!("https://{host}")]).collect();
        let place =
            if named.is_none() && clues.iter().any(|clue| clue.has("sqlite")) { 0 } else { values.len() };
        values.splice(place..place, file);
        values
    }

    /// None of them removes or changes a fixture's rows.
    fn statements(&mut self, table: Option<&crate::Table>, word: &str) -> Vec<String> {
        let name = table.map_or("notes", |table| &table.name);
        let column = table.and_then(|table| table.columns.last()).map_or("name", String::as_str);
        let mut statements = vec![
            format!("SELECT * FROM {name} LIMIT {}", self.vocabulary.rng.random_range(2..20)),
            format!("INSERT INTO {name} ({column}) VALUES ('{word}')"),
            format!("UPDATE {name} SET {column} = {column}"),
            format!("CREATE TABLE {} (id INTEGER PRIMARY KEY, name TEXT)", self.vocabulary.fresh("_")),
        ];
        statements.rotate_left(match self.tool.intent {
            Intent::Create if self.tool.words.has("table") => 3,
            Intent::Create | Intent::Add => 1,
            Intent::Update => 2,
            _ => 0,
        });
        statements
    }
}
