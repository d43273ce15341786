//! What a string argument is, going by its format, its name and its description.

use std::cell::OnceCell;

use serde_json::Value;

use super::memory::FIELDS;
use super::tool::{Intent, Tool};
use super::words::Words;

/// Database systems by their names, each with the scheme of its connection strings. [`Words`] drops
/// a final `s`.
pub(super) const SCHEMES: [(&str, &str); 5] = [
    ("postgre postgresql pg", "postgresql"),
    ("mysql mariadb", "mysql"),
    ("mongo mongodb", "mongodb"),
    ("redi valkey", "redis"),
    ("mssql sqlserver", "sqlserver"),
];

/// The place of one value in a call's arguments.
pub(super) struct Slot<'a> {
    pub name: &'a str,
    pub words: Words,
    /// The name of the object that holds it.
    pub parent: &'a Words,
    /// Its description and title.
    pub about: Words,
    /// Its flattened schema.
    pub node: &'a Value,
    /// Its place in an array.
    pub index: usize,
    /// Slow to work out, and asked for several times.
    pub kind: OnceCell<Kind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Url,
    /// Where a database is, and how to log in.
    Connection,
    Host,
    Address,
    Email,
    Path,
    Command,
    Code,
    Pid,
    Sql,
    Table,
    Column,
    Branch,
    Revision,
    OldText,
    NewText,
    Glob,
    Query,
    Prose,
    Date,
    DateTime,
    Time,
    Uuid,
    Phone,
    Person,
    Company,
    Base64,
    Json,
    /// The id or the name of something.
    Reference,
    Other,
}

impl Kind {
    /// The driver alone chooses such a value.
    pub fn is_guarded(self) -> bool {
        use Kind::*;
        matches!(self, Url | Connection | Host | Address | Email | Path | Command | Code | Pid | Sql)
    }

    pub fn of(slot: &Slot, tool: &Tool) -> Self {
        *slot.kind.get_or_init(|| {
            is_connection(slot)
                .then_some(Self::Connection)
                .or_else(|| Self::by_format(slot))
                .or_else(|| Self::by_name(slot, tool))
                .unwrap_or_else(|| Self::by_description(slot))
        })
    }

    fn by_format(slot: &Slot) -> Option<Self> {
        Some(match slot.node["format"].as_str().unwrap_or_default() {
            "uri" | "url" | "iri" | "uri-reference" => Self::Url,
            "hostname" | "idn-hostname" => Self::Host,
            "ipv4" => Self::Address,
            "email" | "idn-email" => Self::Email,
            "path" | "file-path" | "directory-path" | "binary" => Self::Path,
            "date" => Self::Date,
            "date-time" => Self::DateTime,
            "time" => Self::Time,
            "uuid" => Self::Uuid,
            "byte" | "base64" => Self::Base64,
            "json" => Self::Json,
            _ if slot.node["contentEncoding"] == "base64" => Self::Base64,
            _ if slot.node["default"].as_str().is_some_and(|default| default.contains("://")) => Self::Url,
            _ => return None,
        })
    }

    fn by_name(slot: &Slot, tool: &Tool) -> Option<Self> {
        let Slot { words, about, .. } = slot;
        let is_git = tool.words.has("git commit branch");
        let is_on_files = tool.words.has("file directory folder dir") || about.has("path file directory");
        let is_in_sql = [about, &tool.words, &tool.description].iter().any(|it| it.has("sql sqlite"));
        let is_process = tool.words.has("process kill") && words.len() == 1 || words.has("process");
        Some(match () {
            _ if words.is("pid ppid pgid") || is_process && words.is("id process") => Self::Pid,
            _ if words.is("base64 b64") => Self::Base64,
            _ if words.is("url uri link href endpoint webhook website callback proxy") => Self::Url,
            _ if words.is("host hostname domain site server") => Self::Host,
            _ if words.has("ip ipv4") => Self::Address,
            _ if words.is("email mail cc bcc recipient attendee") && !words.has("id") => Self::Email,
            _ if words.is("address to from sender") && (words.has("email") || about.has("email")) => {
                Self::Email
            }
            _ if words.is("to from") && tool.words.has("email mail") => Self::Email,
            _ if words.is("path filepath file filename dir directory folder cwd workdir root") => Self::Path,
            _ if words.is("name") && words.has("file directory folder") => Self::Path,
            _ if words.is("source src destination dest dst target output input") && is_on_files => Self::Path,
            _ if words.is("repo repository database db workspace project") && about.has("path") => Self::Path,
            _ if words.is("command cmd commandline shell executable program") => Self::Command,
            _ if words.is("input") && tool.words.has("process terminal shell") => Self::Command,
            _ if words.is("sql") || words.is("query statement") && is_in_sql => Self::Sql,
            _ if words.is("script expression snippet") || words.len() == 1 && words.is("code") => Self::Code,
            _ if words.is("table") || words.is("name") && words.has("table") => Self::Table,
            _ if words.is("column") || words.is("name") && words.has("column") => Self::Column,
            _ if words.is("branch") || words.is("name") && words.has("branch") => Self::Branch,
            _ if words.is("head base target") && (is_git || about.has("branch")) => Self::Branch,
            _ if words.is("revision rev sha commit ref") || words.has("commit") && words.is("id hash") => {
                Self::Revision
            }
            _ if words.has("old original find search")
                && words.is("text string str content")
                && tool.intent == Intent::Update =>
            {
                Self::OldText
            }
            _ if words.has("new replace") && words.is("text string str") || words.is("replacement") => {
                Self::NewText
            }
            _ if words.is("glob")
                || words.is("pattern") && (words.has("file exclude") || tool.description.has("glob")) =>
            {
                Self::Glob
            }
            _ if words.is("query q search keyword term pattern regex topic") => Self::Query,
            _ if words.is(
                "content text body message description note comment summary prompt question observation \
                thought instruction reason input markdown html context detail feedback caption",
            ) =>
            {
                Self::Prose
            }
            _ if words.is("time") && about.has("hh") && !about.has("yyyy") => Self::Time,
            _ if words.is("timestamp datetime time since until")
                || words.is("at") && !about.opens_with_a_cell() =>
            {
                Self::DateTime
            }
            _ if words.is("date day deadline due") => Self::Date,
            _ if words.has("phone mobile") => Self::Phone,
            _ if words.is("company employer") || words.is("name") && words.has("company") => Self::Company,
            _ if words.is("name") && words.has("first last full given family display") => Self::Person,
            _ if words.is(FIELDS) => Self::Reference,
            _ => return None,
        })
    }

    fn by_description(slot: &Slot) -> Self {
        let opening = slot.about.opening(8);
        match () {
            _ if opening.has("url uri") => Self::Url,
            _ if opening.has("hostname") => Self::Host,
            _ if opening.has("email") && opening.has("address") => Self::Email,
            _ if opening.has("path") => Self::Path,
            _ if opening.has("command") => Self::Command,
            _ if opening.has("pid") => Self::Pid,
            _ if opening.has("sha") => Self::Revision,
            _ if opening.has("base64") => Self::Base64,
            _ if opening.has("json") => Self::Json,
            _ if slot.about.has("yyyy") => Self::Date,
            _ if slot.about.has("8601 3339") => Self::DateTime,
            _ => Self::Other,
        }
    }
}

/// Database clients read any other text as a path on a default host, which nobody asked them to call.
fn is_connection(Slot { words, about, .. }: &Slot) -> bool {
    let is_of_database = words.has("database db") || SCHEMES.iter().any(|(names, _)| words.has(names));
    let is_described =
        about.iter().zip(about.iter().skip(1)).take(4).any(|it| it == ("connection", "string"));
    words.is("dsn conninfo connstr")
        || words.has("connection conn") && words.is("string str")
        || words.is("url uri") && is_of_database
        || words.is("url uri connection conn source target database db") && is_described
}
