//! Recognises the files of a project that hold its owner's secrets, and writes their stand-ins.

use std::path::Path;

use serde_json::Value;

use crate::error::without_logins;
use crate::files::{self, pattern};

/// The most that is read of a file that may hold secrets.
const CAP: u64 = 1 << 20;
/// A longer name is taken for a secret's, since it would be read again for each item of its list.
const LONGEST_NAME: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Treatment {
    Copy,
    LeaveOut,
    /// `NAME=value` lines.
    Variables,
    /// The same, but meant to be shared, so only a value that looks real is replaced.
    Template,
    /// JSON, YAML, TOML and the like, with secrets under telling names.
    Settings,
    /// JSON under an ordinary name, which is treated as settings if it is an MCP client's.
    Data,
    /// A manifest, whose addresses may carry a login.
    Manifest,
}

/// By name alone. In a dependency's folder, only a package manager's traces are the user's.
pub fn treatment(relative: &Path, in_dependency: bool) -> Treatment {
    let name = files::name(relative).to_lowercase();
    let of_managers = [
        ".git",
        ".hg",
        ".svn",
        ".npmrc",
        ".yarnrc",
        ".yarnrc.yml",
        ".pypirc",
        "pip.conf",
        "uv.toml",
        "bunfig.toml",
        ".package-lock.json",
        ".modules.yaml",
        ".yarn-integrity",
        "direct_url.json",
    ];
    let private = pattern!(concat!(
        r"^(\.(netrc|git-credentials|gitconfig|pgpass|htpasswd|ssh|aws|azure|gnupg|kube|docker|direnv|terraform",
        r"|claude|cursor|codex|gemini|zed|windsurf|vscode|idea|secrets?)|\.[a-z_]*history|\.claude\.json",
        r"|\.?mcp(_config|_settings)?\.json|claude_desktop_config\.json|id_(rsa|dsa|ecdsa|ed25519)|kubeconfig",
        r"|\.?(secrets?|credentials)\.(ya?ml|toml|ini)|(.*[._-])?(secret|credential|token|password|(api.?)?key)s?\.txt|.*\.(p12|pfx|jks|keystore|kdbx|ppk|tfvars|tfstate(\.backup)?))$"
    ));
    let variables = pattern!(r"^\.env|\.env($|\.)|^\.dev\.vars|^\.flaskenv$");
    let settings = pattern!(concat!(
        r"(conf|settings|secret|credential|token|service.?account|auth|compose|application|local).*",
        r"\.(json[c5]?|ya?ml|toml|ini|cfg|properties)(\.(bak|old|orig))?$|\.conf$"
    ));
    let is_code = pattern!(r"\.([cm]?[jt]s|py)$|^([jt]sconfig|tokenizer).*\.json$").is_match(&name);
    if of_managers.contains(&name.as_str()) {
        Treatment::LeaveOut
    } else if in_dependency || is_code {
        Treatment::Copy
    } else if private.is_match(&name) {
        Treatment::LeaveOut
    } else if variables.is_match(&name) {
        let shared = pattern!("example|sample|template|dist").is_match(&name);
        if shared { Treatment::Template } else { Treatment::Variables }
    } else if settings.is_match(&name) {
        Treatment::Settings
    } else if pattern!(r"^(requirements.*\.txt|pyproject\.toml|pipfile|package\.json|\.gitmodules)$")
        .is_match(&name)
    {
        Treatment::Manifest
    } else if name.ends_with(".json") {
        Treatment::Data
    } else {
        Treatment::Copy
    }
}

/// Whether this file or folder of the user's could not enter a box as it is.
pub fn holds_secrets(path: &Path) -> bool {
    let treatment = treatment(path, false);
    treatment == Treatment::LeaveOut
        || path.is_file()
            && (is_private_key(path)
                || has_wide_secrets(path, treatment)
                || rewrite(path, treatment, &|_| String::new()).is_some())
}

/// Whether a file in UTF-16 holds secrets that a rewrite could miss, since more may follow in UTF-8.
pub fn has_wide_secrets(path: &Path, treatment: Treatment) -> bool {
    let is_wide = || matches!(files::head(path, 2).as_deref(), Some(b"\xff\xfe" | b"\xfe\xff"));
    let holds = |text: &dyn Fn() -> String, treatment| {
        is_wide() && rewritten(text, treatment, &|_| String::new()).is_some()
    };
    match treatment {
        Treatment::Copy | Treatment::LeaveOut => false,
        // What was appended would pass, garbled, as part of the last value.
        Treatment::Variables | Treatment::Template => holds(&|| as_utf_8(path, CAP), Treatment::Settings),
        _ => holds(&|| files::text(path, CAP).unwrap_or_default(), treatment),
    }
}

/// Whatever its first bytes say.
fn as_utf_8(path: &Path, cap: u64) -> String {
    encoding_rs::UTF_8.decode_with_bom_removal(&files::head(path, cap).unwrap_or_default()).0.into_owned()
}

/// Whether a file that is not code holds a private key.
pub fn is_private_key(path: &Path) -> bool {
    let is_code = pattern!(r"\.([cm]?[jt]sx?|py|rs|go|java|rb|sh|md|map)$").is_match(&files::name(path));
    let key = pattern!(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[^A-Za-z0-9]{0,8}[A-Za-z0-9]");
    !is_code
        && !crate::runtime::is_binary(path)
        && files::text(path, 16 << 10)
            .into_iter()
            .chain([as_utf_8(path, 16 << 10)])
            .any(|text| key.is_match(&text))
}

/// The file's new content, or `None` if it can be copied as it is.
pub fn rewrite(path: &Path, treatment: Treatment, stand_in: &dyn Fn(&str) -> String) -> Option<String> {
    let text = || match treatment {
        // These are always written anew, from what was understood.
        Treatment::Variables | Treatment::Template => files::text(path, CAP).unwrap_or_default(),
        _ => as_utf_8(path, CAP),
    };
    rewritten(&text, treatment, stand_in)
}

fn rewritten(
    text: &dyn Fn() -> String,
    treatment: Treatment,
    stand_in: &dyn Fn(&str) -> String,
) -> Option<String> {
    match treatment {
        Treatment::Copy | Treatment::LeaveOut => None,
        Treatment::Variables => {
            Some(variables(&text(), &|name, value| is_secret(name, value).then(|| stand_in(name))))
        }
        Treatment::Template => {
            Some(variables(&text(), &|name, value| looks_real(value).then(|| stand_in(name))))
        }
        Treatment::Manifest => Some(without_logins(&text())).filter(|clean| *clean != text()),
        Treatment::Data if !pattern!(r#""(mcp_?[sS]ervers|context_servers)"\s*:"#).is_match(&text()) => None,
        Treatment::Settings | Treatment::Data => {
            let Ok(mut value) = serde_json::from_str::<Value>(&text()) else {
                return Some(assignments(&text(), stand_in)).filter(|clean| *clean != text());
            };
            replace_secrets(&mut value, "", stand_in).then(|| format!("{value}\n"))
        }
    }
}

/// Keeps only assignments: a comment is often an old key.
fn variables(text: &str, replacement: &dyn Fn(&str, &str) -> Option<String>) -> String {
    let assignment = pattern!(concat!(
        r"(?m)^[ \t]*(export[ \t]+)?([A-Za-z_][A-Za-z0-9_.-]*)[ \t]*=[ \t]*",
        r#"("(?:[^"\\]|\\(?s:.))*"|'[^']*'|-----BEGIN(?:-{0,4}[^-])*-----(?:-{0,4}[^-])*-----END.*|[^\r\n]*)"#
    ));
    let mut clean = String::new();
    for line in assignment.captures_iter(text) {
        let (export, name) = (line.get(1).map_or("", |_| "export "), &line[2]);
        let quoted = line[3].starts_with(['"', '\'']);
        let written = if quoted { &line[3] } else { line[3].split(" #").next().unwrap_or_default().trim() };
        let value = replacement(name, written.trim_matches(['"', '\'']));
        clean.push_str(&format!("{export}{name}={}\n", value.as_deref().unwrap_or(written)));
    }
    clean
}

/// For settings in any syntax that gives a name, then `:` or `=`, then its value on the same line.
fn assignments(text: &str, stand_in: &dyn Fn(&str) -> String) -> String {
    let assignment = pattern!(concat!(
        r#"(([A-Za-z_][A-Za-z0-9_.-]*)["']?[ \t]*[:=][ \t]*)"#,
        r#"(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([^\s"'\[{$|>][^\r\n#,}]*))"#
    ));
    let replace = |found: &regex::Captures| {
        let (quote, value) = match (found.get(3), found.get(4)) {
            (Some(value), _) => ("\"", value.as_str()),
            (_, Some(value)) => ("'", value.as_str()),
            _ => ("", found[5].trim_end()),
        };
        // A small number under a telling name is a size or a count.
        match is_secret(&found[2], value) && value.parse::<u16>().is_err() {
            true => format!("{}{quote}{}{quote}", &found[1], stand_in(&found[2])),
            false => found[0].into(),
        }
    };
    assignment.replace_all(text, replace).into_owned()
}

/// Whether there were any.
fn replace_secrets(value: &mut Value, name: &str, stand_in: &dyn Fn(&str) -> String) -> bool {
    let name = if name.len() > LONGEST_NAME { "secret" } else { name };
    let replace = |any: bool, name: &str, value| replace_secrets(value, name, stand_in) || any;
    match value {
        Value::Object(fields) => {
            fields.iter_mut().fold(false, |any, (name, field)| replace(any, name, field))
        }
        Value::Array(items) => items.iter_mut().fold(false, |any, item| replace(any, name, item)),
        Value::String(text) if is_secret(name, text) => {
            *text = stand_in(name);
            true
        }
        _ => false,
    }
}

pub fn is_secret(name: &str, value: &str) -> bool {
    let name = name.to_lowercase();
    let telling = pattern!(concat!(
        "key|token|secret|pass|pwd|credential|auth|cookie|session|salt|dsn|mnemonic|seed",
        "|(^|_)(pat|pin|pw|creds?|signing|signature|hmac|jwt|bearer|licen[sc]e(_code)?)$"
    ));
    let names_a_licence = name.contains("licen")
        && pattern!("^(MIT|ISC|UNLICENSED|yes|accept|(Apache|BSD|[AL]?GPL|MPL)-[0-9].*)$").is_match(value);
    let about_a_secret = pattern!(
        "(url|uri|host|endpoint|path|file|dir|enabled|mode|type|timeout|limit|max_?tokens|author|keywords)$"
    );
    let switch = ["", "true", "false", "0", "1"].contains(&value.to_lowercase().as_str());
    !switch
        && !names_a_licence
        && (telling.is_match(&name) && !about_a_secret.is_match(&name) || looks_real(value))
}

/// An address with a login or a key in it, a private key, or a long run that is no word.
fn looks_real(value: &str) -> bool {
    let marked = pattern!(r"://[^/ ]*@|(?i-u:(key|token|secret|password|pwd|sig)=)|PRIVATE KEY|^Bearer ");
    let random = |run: &str| {
        let has = |class: fn(&u8) -> bool| run.as_bytes().iter().any(class);
        run.len() >= 16 && has(u8::is_ascii_digit)
            || run.len() >= 24 && has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase)
    };
    marked.is_match(value)
        || value.split(|c: char| !c.is_ascii_alphanumeric()).any(random)
        || pattern!("[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-").is_match(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_in_settings_of_any_syntax_does_not_enter_the_box() {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("config.yaml", "port: 8080\napi:\n  token: hunter2\n"),
            ("settings.toml", "port = 8080\n[api]\nkey = 'hunter2'\n"),
            ("config.json", "// mine\n{\"port\": 8080, \"apiKey\": \"hunter2\"}"),
            ("auth.json", &format!(r#"{{"port": 8080, "password_{}": "hunter2"}}"#, "x".repeat(300))),
            ("prod.env.bak", "PORT=8080\nTOKEN=hunter2\n"),
            ("servers.json", r#"{"port": 8080, "mcpServers": {"a": {"env": {"KEY": "hunter2"}}}}"#),
        ] {
            let path = folder.path().join(name);
            std::fs::write(&path, text).unwrap();
            let clean = rewrite(&path, treatment(&path, false), &|_| "stand-in".into()).expect(name);
            assert!(
                clean.contains("8080") && clean.contains("stand-in") && !clean.contains("hunter2"),
                "{clean}"
            );
        }
        assert!(treatment(Path::new("api_token.txt"), false) == Treatment::LeaveOut);
        assert!(treatment(Path::new("tokens"), false) == Treatment::Copy);
    }

    #[test]
    fn a_secret_is_seen_in_utf_16_and_after_it() {
        let folder = tempfile::tempdir().unwrap();
        let holds = |(wide, narrow): (&str, &str)| {
            let (path, marked) = (folder.path().join("config.ini"), format!("\u{feff}{wide}\n"));
            let bytes = marked.encode_utf16().flat_map(u16::to_le_bytes).chain(narrow.bytes());
            std::fs::write(&path, Vec::from_iter(bytes)).unwrap();
            holds_secrets(&path)
        };
        let files = [("token=hunter2", ""), ("port=80", "token=hunter2"), ("port=80", "")];
        assert_eq!(files.map(holds), [true, true, false]);
    }

    #[test]
    fn variables_in_utf_16_are_left_out_only_for_a_secret_after_them() {
        let folder = tempfile::tempdir().unwrap();
        let is_left_out = |narrow: &str| {
            let path = folder.path().join(".env");
            let wide = "\u{feff}KEY=hunter2\r\nPORT=80".encode_utf16().flat_map(u16::to_le_bytes);
            std::fs::write(&path, Vec::from_iter(wide.chain(narrow.bytes()))).unwrap();
            has_wide_secrets(&path, Treatment::Variables)
        };
        assert_eq!(["", "TOKEN=hunter2\n"].map(is_left_out), [false, true]);
    }

    #[test]
    fn secrets_go_and_harmless_settings_stay() {
        let file = "# OLD=hunter2\r\nexport API_KEY = 'hunter2'\r\nPORT=8080 # hunter2\r\nMAX_TOKENS=400\r\n\
                    AUTH_URL=https://login.example/v1\r\nDB=postgres://me:hunter2@db.example/x\r\n\
                    HOOK=https://chat.example/T0/hunter2hunter2hunter2\r\nCERT_KEY=\"a\r\nhunter2=b\"\r\nTOKEN=\r\n";
        let clean = variables(file, &|name, value| is_secret(name, value).then(|| format!("<{name}>")));
        let expected = "export API_KEY=<API_KEY>\nPORT=8080\nMAX_TOKENS=400\nAUTH_URL=https://login.example/v1\n\
                        DB=<DB>\nHOOK=<HOOK>\nCERT_KEY=<CERT_KEY>\nTOKEN=\n";
        assert_eq!(clean, expected);
    }

    #[test]
    fn a_key_of_several_lines_is_one_value_and_a_broken_one_takes_no_other() {
        let key = "-----BEGIN EC-P256 PRIVATE KEY-----\nDEK-Info: AES-128-CBC,00\n\nhunter2=\n-----END EC-P256 PRIVATE KEY-----";
        let file = format!("CERT=-----BEGIN CERTIFICATE-----\nPORT=80\nKEY={key}\nHOST=db\n");
        let clean = variables(&file, &|name, value| is_secret(name, value).then(|| format!("<{name}>")));
        assert_eq!(clean, "CERT=-----BEGIN CERTIFICATE-----\nPORT=80\nKEY=<KEY>\nHOST=db\n");
    }
}
