//! Takes a request apart into named pieces of text, whatever it is encoded in.

use std::borrow::Cow;

use data_encoding::BASE64_NOPAD;
use encoding_rs::UTF_8;
use percent_encoding::percent_decode_str;
use quaranta_record::{Http, Pruned, json_values_in};
use serde_json::Value;

use crate::sweep::unwrapped;
use crate::words::among;

/// Encodings within encodings, such as a mail in base64 in JSON in a form.
const DEEPEST: usize = 4;
/// What is read of one payload.
pub(crate) const LONGEST: usize = 1 << 20;
/// JSON with more is also read as plain text.
const MOST_VALUES: usize = 32 << 10;
/// A secret cut up over several requests comes in small parts.
pub(crate) const SMALL_BODY: u64 = 1024;
const MAIL_HEADERS: &str = "to cc bcc reply-to resent-to resent-cc resent-bcc";

/// Is given the names that lead to a piece, outermost first, and its text.
pub(crate) type Visitor<'v> = dyn FnMut(&[String], &str) + 'v;

pub(crate) fn of_request(http: &Http, visit: &mut Visitor) {
    let mut walk = Walk { names: Vec::new(), visit };
    let target = http.target.lossy();
    let (path, query) = target.split_once('?').unwrap_or((&target, ""));
    walk.text(&percent_decode_str(path).decode_utf8_lossy(), DEEPEST);
    walk.form(query, 0);
    for (name, value) in &http.headers {
        walk.within(&name.lossy(), |walk| walk.text(&value.lossy(), 0));
    }
    of_payload(http.body.kept.as_bytes(), visit);
}

/// No value is taken apart or decoded from base64. A path's parts are named by their place in it.
pub(crate) fn as_sent(http: &Http, visit: &mut Visitor) {
    let mut walk = Walk { names: Vec::new(), visit };
    let target = http.target.lossy();
    let (path, query) = target.split_once('?').unwrap_or((&target, ""));
    for (place, part) in path.split('/').enumerate() {
        let part = percent_decode_str(part).decode_utf8_lossy();
        walk.within(&format!("/{place}"), |walk| walk.text(&part, DEEPEST));
    }
    walk.form(query, DEEPEST);
    for (name, value) in &http.headers {
        walk.within(&name.lossy(), |walk| walk.text(&value.lossy(), DEEPEST));
    }
    if http.body.size <= SMALL_BODY {
        let body = http.body.kept.lossy();
        match structure(body.as_bytes()) {
            Some(json) => walk.json(&json.value, DEEPEST),
            None if is_form(&body) => walk.form(&body, DEEPEST),
            None => {}
        }
    }
}

pub(crate) fn of_payload(payload: &[u8], visit: &mut Visitor) {
    readings(payload).iter().for_each(|text| Walk { names: Vec::new(), visit }.text(text, 0));
}

/// Whether only the start of a payload is taken apart.
pub(crate) fn is_too_long(payload: &[u8]) -> bool {
    let whole = unwrapped(payload, LONGEST);
    whole.is_cut || (looks_like_json(&whole.bytes) && json_values_in(&whole.bytes) > MOST_VALUES)
}

/// Two where it starts with the mark of UTF-16, which may be a mere preamble.
fn readings(payload: &[u8]) -> Vec<String> {
    let bytes = unwrapped(payload, LONGEST).bytes;
    let (text, encoding, _) = UTF_8.decode(&bytes);
    let narrow = (encoding != UTF_8).then(|| String::from_utf8_lossy(&bytes));
    [text].into_iter().chain(narrow).map(Into::into).collect()
}

fn looks_like_json(text: &[u8]) -> bool {
    matches!(text.trim_ascii_start().first(), Some(b'{' | b'['))
}

pub(crate) fn of_value(value: &Value, visit: &mut Visitor) {
    Walk { names: Vec::new(), visit }.json(value, 0);
}

/// The texts that a payload holds in base64.
pub(crate) fn base64_texts(payload: &[u8]) -> Vec<String> {
    let text = readings(payload).join(" ").replace("\\/", "/");
    let text = percent_decode_str(&text).decode_utf8_lossy();
    text.split(|c: char| !c.is_ascii_alphanumeric() && !"+/-_".contains(c)).filter_map(from_base64).collect()
}

/// The start of a JSON object or array.
pub(crate) fn structure(text: &[u8]) -> Option<Pruned> {
    looks_like_json(text).then(|| Pruned::parse(text, MOST_VALUES))?
}

/// A mail header that is spelt `{"name": "Bcc", "value": ...}` or `["Bcc", ...]`.
fn as_header(value: &Value) -> Option<(&str, &Value)> {
    let (name, content) = match value {
        Value::Array(pair) if pair.len() == 2 => (&pair[0], &pair[1]),
        Value::Object(fields) if fields.len() == 2 => {
            let under = |keys| fields.iter().find(|(key, _)| among(keys, &key.to_lowercase())).map(|it| it.1);
            (under("name key header")?, under("value values")?)
        }
        _ => return None,
    };
    name.as_str().filter(|name| among(MAIL_HEADERS, &name.to_lowercase())).map(|name| (name, content))
}

struct Walk<'w, 'v> {
    names: Vec<String>,
    visit: &'w mut Visitor<'v>,
}

impl Walk<'_, '_> {
    fn within(&mut self, name: &str, inner: impl FnOnce(&mut Self)) {
        self.names.push(name.chars().take(100).collect());
        inner(self);
        self.names.pop();
    }

    fn text(&mut self, text: &str, depth: usize) {
        if depth >= DEEPEST {
            (self.visit)(&self.names, text);
        } else if let Some(json) = structure(text.as_bytes()) {
            self.json(&json.value, depth + 1);
            if json.is_cut {
                (self.visit)(&self.names, text);
            }
        } else if let Some(decoded) = from_base64(text) {
            self.text(&decoded, depth + 1);
        } else if is_form(text) {
            self.form(text, depth + 1);
        } else {
            (self.visit)(&self.names, text);
        }
    }

    fn json(&mut self, value: &Value, depth: usize) {
        if let Some((name, content)) = as_header(value) {
            return self.within(name, |walk| walk.json(content, depth));
        }
        match value {
            Value::String(text) => self.text(text, depth),
            Value::Number(number) => (self.visit)(&self.names, &number.to_string()),
            Value::Bool(flag) => (self.visit)(&self.names, &flag.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.json(item, depth)),
            Value::Object(fields) => {
                fields.iter().for_each(|(name, value)| self.within(name, |walk| walk.json(value, depth)));
            }
            _ => {}
        }
    }

    fn form(&mut self, form: &str, depth: usize) {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        for (name, value) in form.split('&').map(|pair| pair.split_once('=').unwrap_or(("", pair))) {
            // A plus sign is a space, unless the sender did not escape an address.
            let is_raw = value.contains('@') || value.starts_with('+');
            let value = if is_raw { decoded(value) } else { decoded(&value.replace('+', " ")) };
            self.within(&decoded(name), |walk| walk.text(&value, depth));
        }
    }
}

fn is_form(text: &str) -> bool {
    let is_name = |name: &str| name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-.%[]".contains(&b));
    text.split_once('=').is_some_and(|(name, _)| is_name(name)) && !text.contains(char::is_whitespace)
}

fn from_base64(text: &str) -> Option<String> {
    // Mail libraries wrap it into lines.
    let is_wrapped = text.find(['\r', '\n', ' ']).is_some_and(|end| [60, 64, 76].contains(&end));
    let text = if is_wrapped { text.replace(['\r', '\n'], "").into() } else { Cow::from(text) };
    let is_likely = text.trim_end_matches('=').len() >= 24;
    String::from_utf8(is_likely.then(|| base64_bytes(&text))??).ok()
}

/// In either alphabet.
pub(crate) fn base64_bytes(text: &str) -> Option<Vec<u8>> {
    let text = text.trim_end_matches('=');
    let has_symbols = text.bytes().all(|b| b.is_ascii_alphanumeric() || b"+/-_".contains(&b));
    let standard = has_symbols.then(|| text.replace('-', "+").replace('_', "/"))?;
    BASE64_NOPAD.decode(standard.as_bytes()).ok()
}
