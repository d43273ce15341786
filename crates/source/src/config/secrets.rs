//! Puts canaries in place of the real keys in an entry's variables and arguments.

use std::path::{Path, PathBuf};

use regex::Captures;
use serde_json::Value;

use super::places;
use crate::Setup;
use crate::configured::variable_name;
use crate::files::pattern;
use crate::folder::secrets::{is_secret, names_a_secret};

const MAX_DEPTH: u8 = 12;

/// Whether a value under this name is a secret, whatever it looks like.
pub fn is_telling(name: &str) -> bool {
    let name = variable_name(name);
    names_a_secret(&name) && !pattern!("^(NO|SKIP|DISABLE|ENABLE|USE|ALLOW)_").is_match(&name)
}

fn looks_like_a_key(value: &str) -> bool {
    let prefixed =
        pattern!("^((sk|pk|rk|pat|key|gh[pousr]|github_pat|glpat|xox.|ntn|hf)[-_].{6}|AKIA|AIza|eyJ)");
    let worded = pattern!("(?i)secret|passw|(^|[-_])(key|token)[-_].*[0-9]");
    let mixed =
        |run: &str| run.len() >= 10 && pattern!("[0-9][A-Za-z]+[0-9]|[A-Za-z][0-9]+[A-Za-z]").is_match(run);
    let is_word = !value.starts_with('-') && !value.contains(['/', ',', ' ']);
    is_secret("", value)
        || is_word && (prefixed.is_match(value) || worded.is_match(value))
        || value.split(|c: char| !c.is_ascii_alphanumeric()).any(mixed)
}

fn is_plain_setting(name: &str, value: &str) -> bool {
    let is_pin = pattern!("PASS|PWD|PIN").is_match(&variable_name(name));
    pattern!("(?i-u)^(|true|false|yes|no|on|off|none|oauth2?|basic|bearer|stdio|http|sse)$").is_match(value)
        || pattern!("^[0-9]{1,5}$").is_match(value) && !is_pin
}

/// The scheme, host and port. A path may be a key too.
pub fn address_alone(address: &str) -> String {
    let parts = pattern!(r"^([A-Za-z]+://)(?:.*@)?([A-Za-z0-9.:\[\]{}_-]*)").captures(address);
    parts.map_or("an address".into(), |parts| format!("{}{}", &parts[1], &parts[2]))
}

/// Rewrites the values of one entry.
pub struct Scrubber<'a> {
    pub setup: &'a mut Setup,
    /// The folder that the box gets a copy of.
    pub project: Option<PathBuf>,
    /// The real values that were taken out, each with what took its place.
    pub replaced: Vec<(String, String)>,
    depth: u8,
}

impl<'a> Scrubber<'a> {
    pub fn new(setup: &'a mut Setup) -> Self {
        Self { setup, project: None, replaced: Vec::new(), depth: 0 }
    }

    pub fn variable(&mut self, name: &str, value: &str) -> String {
        // Settings in a syntax that we cannot tell are not taken apart.
        let mut fields = pattern!(r#"([A-Za-z_-]+)["']? *[:=]"#).captures_iter(value);
        if value.contains('\n')
            && fields.any(|it| is_telling(&it[1]))
            && serde_json::from_str::<Value>(value).is_err()
        {
            return self.replace(name, value);
        }
        self.value(name, name, value)
    }

    pub fn arguments(&mut self, words: &[String]) -> Vec<String> {
        let before = |index: usize| index.checked_sub(1).map_or("", |before| words[before].as_str());
        // MySQL's clients take `-uNAME -pPASSWORD`.
        let has_user = words.iter().any(|word| word.starts_with("-u"));
        let scrub = |(index, word): (usize, &String)| match word.strip_prefix("-p") {
            Some(password) if has_user && !pattern!("^([a-z.-]*=|$)").is_match(password) => {
                format!("-p{}", self.word("-p", password))
            }
            _ => self.word(before(index), word),
        };
        words.iter().enumerate().map(scrub).collect()
    }

    /// A key that gave itself away in one place may stand unmarked in another.
    pub fn everywhere(&self, text: &str) -> String {
        let long = self.replaced.iter().filter(|(real, _)| real.len() >= 8);
        long.fold(text.into(), |text: String, (real, stand_in)| text.replace(real, stand_in))
    }

    fn word(&mut self, before: &str, word: &str) -> String {
        if let Some(parts) = pattern!("^(-{0,2}[A-Za-z][A-Za-z0-9_.-]*)=([^=](?s:.*))").captures(word)
            && (word.starts_with('-') || !is_telling(before) && !looks_like_a_key(&parts[1]))
            && (word.starts_with('-') || !word.contains([' ', ';']))
        {
            let option = format!("--{}", parts[1].trim_start_matches('-'));
            return format!("{}={}", &parts[1], self.nested(&parts[2], |it| it.word(&option, &parts[2])));
        }
        let is_option = |word: &str| pattern!("^--?[A-Za-z][A-Za-z0-9_.-]*$").is_match(word);
        let name = match before {
            _ if is_option(word) && (word.starts_with("--") || word.len() == 2) => return word.into(),
            "-p" | "-k" | "-t" if !pattern!("^([0-9]*|[a-z-]*)$").is_match(word) => "KEY",
            "Bearer" | "Basic" => "TOKEN",
            _ if is_option(before) || before.ends_with(':') => before,
            _ => "",
        };
        let key = if name.is_empty() { "KEY".into() } else { variable_name(name) };
        self.value(name, &format!("ARG_{key}"), word)
    }

    /// `name` is what the value was given as, and `key` the name for its canary.
    fn value(&mut self, name: &str, key: &str, value: &str) -> String {
        self.nested(value, |it| it.take_apart(name, key, value))
    }

    /// What lies too deep to be judged counts as a key.
    fn nested(&mut self, value: &str, scrub: impl FnOnce(&mut Self) -> String) -> String {
        self.depth += 1;
        let clean = if self.depth > MAX_DEPTH { self.replace("ARG_KEY", value) } else { scrub(self) };
        self.depth -= 1;
        clean
    }

    fn take_apart(&mut self, name: &str, key: &str, value: &str) -> String {
        let in_project = |project: &Path| {
            let mut paths = value.split(':').map(|path| project.join(path).canonicalize());
            paths.all(|path| path.is_ok_and(|real| real.starts_with(project)))
        };
        let is_placeholder = pattern!(r"^\{(key:[^}]*\}$|(workspace|home)\})").is_match(value);
        if is_placeholder || is_plain_setting(name, value) || self.project.as_deref().is_some_and(in_project)
        {
            return value.into();
        }
        if let Some(stand_in) = places::stand_in(value, self.setup) {
            return stand_in;
        }
        if let Some(path) = value.strip_prefix("sqlite:///").and_then(|it| places::stand_in(it, self.setup)) {
            return format!("sqlite:///{path}");
        }
        if let Ok(mut json @ (Value::Object(_) | Value::Array(_))) = serde_json::from_str(value) {
            self.json(name, key, &mut json);
            return json.to_string();
        }
        if let Some(address) = self.address(name, key, value) {
            return address;
        }
        if let Some(parts) = pattern!("^((?:Bearer|Basic|Token) +)([^ ]+)$").captures(value) {
            return format!("{}{}", &parts[1], self.value("TOKEN", &format!("{key}_TOKEN"), &parts[2]));
        }
        let is_odd_address = pattern!("^[A-Za-z][A-Za-z0-9+.:-]*://[^ /@]*:[^@]*@").is_match(value);
        if is_telling(name) || is_odd_address || value.contains("PRIVATE KEY") {
            return self.replace(key, value);
        }
        let is_port = |text: &str| pattern!("^[0-9]{1,5}(/[a-z0-9/]*)?$").is_match(text);
        if let Some((user, password)) = value.split_once(':')
            && pattern!("(?i)^-u$|(user(name)?|login|account)$").is_match(name)
            && !user.contains('{')
            && !is_port(password)
        {
            let user = self.value("", key, user);
            return format!("{user}:{}", self.value("PASSWORD", &format!("{key}_PASSWORD"), password));
        }
        if let Some(parts) = pattern!("^([A-Za-z][A-Za-z0-9_-]*)(: *)(/?[^/ ].*)$").captures(value)
            && is_telling(&parts[1])
            && !is_port(&parts[3])
        {
            let key = format!("{key}_{}", variable_name(&parts[1]));
            return format!("{}{}{}", &parts[1], &parts[2], self.value(&parts[1], &key, &parts[3]));
        }
        if value.contains(|c: char| c.is_whitespace() || c == ';') {
            return self.line(value);
        }
        if pattern!("HOST(NAME)?$").is_match(&variable_name(name)) && !value.contains('@') {
            self.setup
                .hosts
                .push(value.split([':', ',', '/', '?']).next().unwrap_or_default().to_lowercase());
            let end = value.find([',', '/', '?', '&']).map_or(value.len(), |at| at + 1);
            return format!("{}{}", &value[..end], self.value("", key, &value[end..]));
        }
        let has_key = pattern!("([A-Za-z_-]+)=[^,&]").captures_iter(value).any(|pair| is_telling(&pair[1]));
        let has_login = pattern!("^[^ /:@]+:[^ ]+@").is_match(value);
        if has_key || has_login || looks_like_a_key(value) { self.replace(key, value) } else { value.into() }
    }

    fn replace(&mut self, key: &str, real: &str) -> String {
        if let Some((_, known)) =
            self.replaced.iter().find(|(known, _)| known == real && key.starts_with("ARG_"))
        {
            return known.clone();
        }
        let stand_in = self.setup.key(key);
        self.replaced.push((real.into(), stand_in.clone()));
        stand_in
    }

    fn json(&mut self, name: &str, key: &str, value: &mut Value) {
        match value {
            Value::Object(fields) => fields.iter_mut().for_each(|(field, value)| {
                self.json(field, &format!("{key}_{}", variable_name(field)), value);
            }),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(name, key, item)),
            Value::String(text) => *text = self.value(name, key, text),
            Value::Number(number) if is_telling(name) && !is_plain_setting(name, &number.to_string()) => {
                *value = self.replace(key, &number.to_string()).into();
            }
            _ => {}
        }
    }

    /// A shell line or a connection string, word by word.
    fn line(&mut self, line: &str) -> String {
        let (line, mut before) = (&self.connection_string(line), String::new());
        let words = pattern!(r#"([A-Za-z0-9_-]+=)?(?:"([^"]*)"|'([^']*)'|([^ \t\r\n;]+))"#);
        let scrubbed = words.replace_all(line, |found: &Captures| {
            let Some(inner) = (2..=4).find_map(|index| found.get(index)) else { return String::new() };
            let before = std::mem::replace(&mut before, inner.as_str().into());
            let name =
                found.get(1).map_or(before, |name| format!("--{}", name.as_str().trim_end_matches('=')));
            let whole = found.get_match();
            let (opening, closing) = (&line[whole.start()..inner.start()], &line[inner.end()..whole.end()]);
            format!("{opening}{}{closing}", self.word(&name, inner.as_str()))
        });
        scrubbed.into_owned()
    }

    /// Its password may have spaces, and in braces a `;`.
    fn connection_string(&mut self, line: &str) -> String {
        if !pattern!("(?i-u)^(server|host|data source|driver|dsn|provider|user id|uid|database) ?=")
            .is_match(line)
        {
            return line.into();
        }
        let password = pattern!(r#"(; *(?i-u:pwd|password)=)(\{[^{}]*;[^{}]*\}|[^;"'{][^;]*)"#);
        let replace = |found: &Captures| format!("{}{}", &found[1], self.word("--password", &found[2]));
        password.replace_all(line, replace).into_owned()
    }

    /// Keeps the host, and whatever else is no key.
    fn address(&mut self, name: &str, key: &str, value: &str) -> Option<String> {
        // The shortest login after which hosts follow, and an `@` only in a parameter's value.
        let form = pattern!(concat!(
            r"^([A-Za-z][A-Za-z0-9+.:-]*://)(?:([^ ]*?|[^ :/]*:.*?)@)??",
            r"((?:[^/?#;@ :=&]|:[0-9]+,|:?\{key:[^}]*\}|\[[^\] ]*\])*(?::[0-9]+)?)",
            r"((?:[/?#;][^@ ]*)?(?:[?&;,][^=@ ]+=[^ ]*)?)$"
        ));
        let parts = form.captures(value)?;
        let login = match parts.get(2).map(|login| login.as_str().split_once(':').ok_or(login.as_str())) {
            None => String::new(),
            Some(Err(user)) => format!("{}@", self.value("", &format!("{key}_TOKEN"), user)),
            Some(Ok((user, password))) => {
                let user = self.value("", &format!("{key}_TOKEN"), user);
                format!("{user}:{}@", self.replace(&format!("{key}_PASSWORD"), password))
            }
        };
        let host = pattern!(":[0-9]+$").replace(&parts[3], "").trim_matches(['[', ']']).to_lowercase();
        self.setup.hosts.extend((!host.is_empty() && !host.contains('{')).then_some(host));
        // Whoever knows a webhook's path may use it, however much it looks like words.
        let is_private = pattern!("(?i)secret|hook|private|signed|(token|key)$").is_match(name)
            || pattern!("(?i)^[^?]*(hooks?[./]|webhook)").is_match(value);
        if is_private && parts[1].starts_with("http") && parts[4].len() > 1 {
            let (mark, path) = parts[4].split_at(1);
            let path = self.replace(&format!("{key}_KEY"), path);
            return Some(format!("{}{login}{}{mark}{path}", &parts[1], &parts[3]));
        }
        let rest =
            pattern!("(?:([^/?&#;=]+)=([^&#;]+))|[^/?&#;]+").replace_all(&parts[4], |piece: &Captures| {
                let (name, value) = piece.get(1).map_or(("", &piece[0]), |name| (name.as_str(), &piece[2]));
                let is_key = (is_telling(name) || name == "sig" || looks_like_a_key(value))
                    && !value.contains("{key:");
                match is_key && !is_plain_setting(name, value) {
                    true => piece[0].replace(value, &self.replace(&format!("{key}_KEY"), value)),
                    false => piece[0].into(),
                }
            });
        Some(format!("{}{login}{}{rest}", &parts[1], &parts[3]))
    }
}
