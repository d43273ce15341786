//! Finds the strings that spell a host.

use std::sync::LazyLock;

use data_encoding::BASE64_NOPAD;
use regex::Regex;

use crate::program::Program;
use crate::syntax::{Id, Kind};

/// Stands for a part that is only known when the code runs.
const UNKNOWN: char = '*';
const LONGEST: usize = 300;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    Url,
    /// A name alone, which may as well be a file's.
    Host,
    /// A command line that downloads.
    Command,
}

pub(crate) struct Literal {
    pub id: Id,
    /// `*.domain` where the start is computed.
    pub host: String,
    pub form: Form,
}

impl Program<'_> {
    pub fn literals(&self) -> impl Iterator<Item = Literal> {
        let is_whole = |id: &Id| self.kind(self.parent(*id)) != Kind::Plus;
        let wholes = self.all(Kind::Text).chain(self.all(Kind::Plus)).filter(is_whole);
        wholes.filter_map(|id| {
            let mut spelling = String::new();
            self.spell(id, &mut spelling, 32);
            let (host, form) = address(&decoded(&spelling).unwrap_or(spelling))?;
            Some(Literal { id, host, form })
        })
    }

    fn spell(&self, id: Id, spelling: &mut String, depth: usize) {
        match self.quoted(id) {
            _ if spelling.len() >= LONGEST => {}
            Some(text) => {
                let mut text = text[..text.floor_char_boundary(LONGEST)].to_string();
                for placeholder in self.children(id).take(16).filter(|child| self.kind(*child) == Kind::Wrap)
                {
                    text = text.replacen(self.opening(placeholder, LONGEST), "*", 1);
                }
                spelling.push_str(&unescaped(&text));
            }
            None if self.kind(id) == Kind::Plus && depth > 0 => {
                self.children(id).for_each(|part| self.spell(part, spelling, depth - 1));
            }
            None => spelling.push(UNKNOWN),
        }
    }
}

fn unescaped(text: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\\(?:x|u00)([0-7][0-9a-fA-F])|\\/|(\{\}|%s)").expect("a valid pattern")
    });
    let plain = |groups: &regex::Captures| match groups.get(1) {
        Some(hex) => u8::from_str_radix(hex.as_str(), 16).map_or(UNKNOWN, char::from).to_string(),
        None => if groups.get(2).is_some() { UNKNOWN } else { '/' }.to_string(),
    };
    ESCAPE.replace_all(text, plain).into_owned()
}

/// A URL in base64.
fn decoded(text: &str) -> Option<String> {
    let text = text.starts_with("aHR0c").then(|| text.trim_end_matches('='))?;
    String::from_utf8(BASE64_NOPAD.decode(text.as_bytes()).ok()?).ok()
}

/// An address must open the string. Later on, it is part of a message.
fn address(text: &str) -> Option<(String, Form)> {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        let (download, scheme) = (r"(?:curl|wget) [^;|]*?", r"(?:https?|wss?)://(?:[^ /@]*@)?");
        let host = r"[a-z0-9*-]+(?:\.[a-z0-9*-]+)+";
        let pattern = format!(r#"(?i)^(?:({download})?({scheme}))?({host})(?::[0-9*]+)?([/?# '"].*)?$"#);
        Regex::new(&pattern).expect("a valid pattern")
    });
    let groups = text.contains('.').then(|| ADDRESS.captures(text))??;
    let rest = groups.get(4).map_or("", |rest| rest.as_str());
    let form = match (groups.get(1), groups.get(2)) {
        (Some(_), _) => Form::Command,
        (None, Some(_)) if !rest.starts_with(' ') => Form::Url,
        (None, None) if rest.is_empty() => Form::Host,
        _ => return None,
    };
    // What is added straight after a whole host is its path.
    let host = groups[3].trim_end_matches(UNKNOWN).to_ascii_lowercase();
    let host = match host.rsplit_once(UNKNOWN) {
        Some((_, known)) => format!("*.{}", known.split_once('.')?.1),
        None => host,
    };
    let known = host.trim_start_matches("*.");
    let is_local = known.starts_with("127.") || known == "0.0.0.0";
    (known.contains('.') && !known.ends_with('.') && !is_local).then_some((host, form))
}
