//! Replaces the secret values in a settings file, and keeps the rest as it is.

use std::ops::Range;

use regex::Captures;
use serde_json::Value;

use super::values::{is_about_a_secret, is_secret, looks_real, names_a_secret};
use crate::files::pattern;

type StandIn<'a> = &'a dyn Fn(&str) -> String;

/// A longer name is taken for a secret's, since it would be read again for each item of its list.
const LONGEST_NAME: usize = 200;

fn bounded(name: &str) -> &str {
    if name.len() > LONGEST_NAME { "secret" } else { name }
}

/// Each field of such a table is a secret, whatever it is called.
fn is_table_of_secrets(name: &str) -> bool {
    pattern!("(?i-u)^(passwords|secrets|api[_-]?keys)$").is_match(name)
}

/// The name under which a field of a table of secrets is judged.
fn within(table: &str, field: &str) -> String {
    let describes = pattern!("^(description|title|name|external)$").is_match(field);
    if describes { field.into() } else { format!("{table}_{field}") }
}

/// `--no-auth` takes no value.
fn option_name(word: &str) -> Option<&str> {
    let is_option = pattern!("^--[A-Za-z][A-Za-z0-9_.-]*$").is_match(word);
    (is_option && !pattern!("^--(no|skip|disable|enable|use|allow)-").is_match(word))
        .then(|| bounded(&word[2..]))
}

/// What takes a value's place, if it is a secret or a command line with one.
fn replacement(name: &str, value: &str, stand_in: StandIn) -> Option<String> {
    if is_secret(name, value) { Some(stand_in(name)) } else { in_command(name, value, stand_in) }
}

fn in_command(name: &str, value: &str, stand_in: StandIn) -> Option<String> {
    let is_command = pattern!("(?i-u)command|cmd|entrypoint|args|opts|options|flags").is_match(name);
    let pair = pattern!(r#"(--[A-Za-z][\w.-]*)(?:=| +)("[^"]*"|'[^']*'|[^\s"'$-][^\s"']*)"#);
    let replace = |found: &Captures| match option_name(&found[1]).filter(|name| is_secret(name, &found[2])) {
        Some(name) => format!("{}{}", &found[0][..found[0].len() - found[2].len()], stand_in(name)),
        None => found[0].into(),
    };
    is_command.then(|| pair.replace_all(value, replace).into_owned()).filter(|clean| clean != value)
}

/// The same for an item of the list `name`, which may be an option's value.
fn item_replacement(name: &str, before: &str, item: &str, stand_in: StandIn) -> Option<String> {
    match option_name(before).filter(|option| !item.starts_with('-') && is_secret(option, item)) {
        Some(option) => Some(stand_in(option)),
        None if names_a_secret(name) && !is_about_a_secret(name.to_lowercase().trim_end_matches('s')) => {
            (!is_count(item)).then(|| replacement(name, item, stand_in))?
        }
        None => in_command(name, item, stand_in),
    }
}

/// A small number under a telling name is a size or a count.
fn is_count(value: &str) -> bool {
    value.parse::<u16>().is_ok()
}

/// A value that may hold assignments in turn.
fn in_value(value: &str, stand_in: StandIn) -> Option<String> {
    Some(Pass::new(value, stand_in, true).run()).filter(|clean| clean != value)
}

/// Gives whether there were any.
pub(super) fn in_json(value: &mut Value, name: &str, stand_in: StandIn) -> bool {
    let (name, mut any) = (bounded(name), false);
    match value {
        Value::Object(fields) => {
            let label = fields.get("name").or(fields.get("key")).and_then(Value::as_str).map(String::from);
            for (field, value) in fields {
                let field = match &label {
                    Some(label) if field == "value" => label.clone(),
                    _ if value.is_string() && is_table_of_secrets(name) => within(name, field),
                    _ => field.clone(),
                };
                any |= in_json(value, &field, stand_in);
            }
        }
        Value::Array(items) => {
            let mut before = String::new();
            for item in items {
                let Value::String(text) = item else {
                    any |= in_json(item, if item.is_object() { "" } else { name }, stand_in);
                    continue;
                };
                let clean = replacement(name, text, stand_in)
                    .or_else(|| item_replacement(name, &before, text, stand_in))
                    .or_else(|| in_value(text, stand_in));
                before.clone_from(text);
                any |= clean.map(|clean| *text = clean).is_some();
            }
        }
        Value::String(text) => any = replacement(name, text, stand_in).map(|clean| *text = clean).is_some(),
        _ => {}
    }
    any
}

/// For any syntax that gives a name, then `:` or `=`, then its value: YAML, TOML, INI, JSON with comments.
pub(super) fn in_text(text: &str, stand_in: StandIn) -> String {
    Pass::new(text, stand_in, false).run()
}

struct Pass<'a> {
    text: &'a str,
    stand_in: StandIn<'a>,
    /// `text` is itself a value, whose values are not taken apart again.
    is_nested: bool,
    clean: String,
    /// How much of `text` is accounted for in `clean`.
    copied: usize,
    /// The last `name`, under which a `value` is judged.
    label: &'a str,
    /// The name and column of a table of secrets that has begun, and the column of its fields.
    table: Option<(&'a str, usize, Option<usize>)>,
}

impl<'a> Pass<'a> {
    fn new(text: &'a str, stand_in: StandIn<'a>, is_nested: bool) -> Self {
        Self { text, stand_in, is_nested, clean: String::new(), copied: 0, label: "", table: None }
    }

    fn run(mut self) -> String {
        let word = pattern!(r#"([A-Za-z0-9_+/.-]+)(?:://[^\s"',\]}]*|(["']?[ \t]*[:=][ \t]*))?"#);
        let (mut at, mut line_start, mut counted) = (0, 0, 0);
        while let Some(found) = word.captures_at(self.text, at) {
            let whole = found.get_match();
            line_start =
                self.text[counted..whole.start()].rfind('\n').map_or(line_start, |end| counted + end + 1);
            (at, counted) = (whole.end(), whole.start());
            if whole.as_str() == "-----BEGIN" {
                let public = pattern!(r"\A (CERTIFICATE|PUBLIC KEY)-----[A-Za-z0-9+/=\s]*-----END");
                at += public.find(&self.text[at..]).map_or(0, |lines| lines.end());
            } else if let (Some(name), Some(_)) = (found.get(1), found.get(2)) {
                at = self.assignment(name.range(), name.start() - line_start, at);
            } else if pattern!("[0-9:]").is_match(whole.as_str()) && looks_real(whole.as_str()) {
                // As in a comment, which is often an old key. With letters alone it may be a tool's name.
                self.put(whole.range(), Some((self.stand_in)("SECRET")));
            }
        }
        self.clean + &self.text[self.copied..]
    }

    fn in_value(&self, value: &str) -> Option<String> {
        if self.is_nested { None } else { in_value(value, self.stand_in) }
    }

    fn put(&mut self, place: Range<usize>, new: Option<String>) {
        if let Some(new) = new {
            self.clean.extend([&self.text[self.copied..place.start], &new]);
            self.copied = place.end;
        }
    }

    /// Comments between a name and its value may hold further names, so they are not read far.
    fn just_after(&self, at: usize) -> &'a str {
        &self.text[at..self.text.floor_char_boundary(at + 1024)]
    }

    /// Reads the value that starts at `at`, and gives where to go on.
    fn assignment(&mut self, name: Range<usize>, column: usize, at: usize) -> usize {
        let (before, rest) = (&self.text[..name.start], &self.text[at..]);
        let is_yaml = self.text[name.end..at].contains(':');
        let field = bounded(self.text[name].trim_start_matches(['-', '/']));
        self.table = self.table.filter(|(_, start, _)| column > *start);
        let table = self
            .table
            .as_mut()
            .and_then(|(table, _, fields)| (*fields.get_or_insert(column) == column).then_some(*table));
        let name = match table {
            _ if field == "value" && !self.label.is_empty() => self.label.into(),
            Some(table) => within(table, field),
            None => field.into(),
        };
        if let Some(end) = self.block(&name, column, at).or_else(|| self.list(&name, at)) {
            return end;
        }
        let is_inline = before.ends_with(['"', '\'']) || before.trim_end_matches(' ').ends_with(['{', ',']);
        let Some(place) = scalar(rest, is_inline, is_yaml) else {
            if is_table_of_secrets(field) {
                self.table = Some((field, column, None));
            }
            return at;
        };
        let value = &rest[place.clone()];
        self.label = if ["name", "key"].contains(&field) { bounded(value) } else { "" };
        let is_text = value.contains('\n') && !names_a_secret(&name) && !value.contains("PRIVATE KEY");
        let clean = match is_text {
            true => self.in_value(value),
            false if is_count(value) => None,
            false => replacement(&name, value, self.stand_in),
        };
        self.put(at + place.start..at + place.end, clean);
        at + place.end
    }

    /// YAML's `|` or `>`. One under an ordinary name may be a file of settings in turn, and is read as such.
    fn block(&mut self, name: &str, column: usize, at: usize) -> Option<usize> {
        let opening = pattern!(r"\A[|>][-+0-9]*[ \t]*(#.*)?\r?\n").find(self.just_after(at));
        let start = at + opening.filter(|_| names_a_secret(name))?.end();
        let is_inside = |line: &&str| line.trim().is_empty() || line.len() - line.trim_start().len() > column;
        let length: usize =
            self.text[start..].split_inclusive('\n').take_while(is_inside).map(str::len).sum();
        let end = at + self.text[at..start + length].trim_end().len();
        self.put(at..end, Some((self.stand_in)(name)));
        Some(end)
    }

    /// The plain items at the start of a list, in brackets or one to a line.
    fn list(&mut self, name: &str, start: usize) -> Option<usize> {
        if self.is_nested {
            return None;
        }
        let is_inline = self.text[start..].starts_with('[');
        let lead = match is_inline {
            true => pattern!(r#"\A["']*[ \t]*[\[,](\s|#.*\n|//.*\n)*"#),
            false => pattern!(r#"\A["']*([ \t]*(#.*)?\r?\n)+[ \t]*-[ \t]+"#),
        };
        let (mut at, mut before) = (start, "");
        while let Some(rest) = lead.find(self.just_after(at)).map(|lead| &self.text[at + lead.end()..])
            && !pattern!(r#"\A["']?[\w.-]+["']?:\s"#).is_match(rest)
            && let Some(place) = scalar(rest, is_inline, true)
        {
            let (item, offset) = (&rest[place.clone()], self.text.len() - rest.len());
            // A comment between items is often an old one.
            let comments = &self.text[at..offset];
            if comments.contains(['#', '/']) {
                self.put(at..offset, self.in_value(comments));
            }
            at = offset + place.end;
            let clean = item_replacement(name, before, item, self.stand_in).or_else(|| self.in_value(item));
            self.put(offset + place.start..at, clean);
            before = item;
        }
        (at > start).then_some(at)
    }
}

/// Where the value at the start of `text` lies, without its quotes. A reference to another is none.
fn scalar(text: &str, is_inline: bool, is_yaml: bool) -> Option<Range<usize>> {
    let anchor = pattern!(r"\A&[\w-]+[ \t]+").find(text).filter(|_| is_yaml);
    let start = anchor.map_or(0, |anchor| anchor.end());
    let text = &text[start..];
    let quoted = pattern!(r#"\A(?:"{3}(?s:(.*?))"{3}|'{3}(?s:(.*?))'{3}|"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)')"#);
    if let Some(found) = quoted.captures(text) {
        return found.iter().skip(1).flatten().next().map(|value| start + value.start()..start + value.end());
    }
    if pattern!(r#"\A([\s"'\[{]|\$[{(]|\$[A-Z_][A-Z0-9_]*(\s|\z))"#).is_match(text)
        || is_yaml && pattern!(r"\A(#|([&*][A-Za-z_-]+|[|>][-+0-9]*)(\s|\z))").is_match(text)
    {
        return None;
    }
    let end = match is_inline {
        true => pattern!(r"[\r\n,\]}]|[ \t]#"),
        false => pattern!(r#"[\r\n]|[ \t](#|//)|,[ \t]*["']?[\w.-]+["']?(:[\s"']|[ \t]*=)"#),
    };
    let value =
        text[..end.find(text).map_or(text.len(), |end| end.start())].trim_end_matches([' ', '\t', ',', ';']);
    (!value.is_empty()).then_some(start..start + value.len())
}
