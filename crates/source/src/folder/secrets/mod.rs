//! Recognises the files of a project that hold its owner's secrets, and writes their stand-ins.

mod names;
mod settings;
mod values;

use std::cell::LazyCell;
use std::path::Path;

use regex::Captures;
use serde_json::Value;

pub use names::{Treatment, treatment};
pub use values::{is_secret, names_a_secret};

use values::looks_real;

use crate::dotenv;
use crate::error::{Result, without_logins};
use crate::files::{self, pattern};

/// The most that is read of a file that may hold secrets.
const CAP: u64 = 1 << 20;

/// Whether this file or folder of the user's could not enter a box as it is.
pub fn holds_secrets(path: &Path) -> bool {
    let treatment = treatment(path, false);
    treatment == Treatment::LeaveOut
        || path.is_file()
            && (is_private_key(path)
                || is_bare_secret(path, Path::new(&files::name(path)))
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

/// Whether a file holds secrets, and its rewrite would be cut short.
pub fn is_too_long(path: &Path, treatment: Treatment) -> bool {
    treatment != Treatment::Copy
        && path.metadata().is_ok_and(|file| file.len() > CAP)
        && rewrite(path, treatment, &|_| String::new()).is_some()
}

/// Whatever its first bytes say.
fn as_utf_8(path: &Path, cap: u64) -> String {
    encoding_rs::UTF_8.decode_with_bom_removal(&files::head(path, cap).unwrap_or_default()).0.into_owned()
}

/// Whether a file is nothing but a secret, though its name alone does not settle that.
pub fn is_bare_secret(path: &Path, relative: &Path) -> bool {
    let is_program = || crate::runtime::is_binary(path) || files::head(path, 2).as_deref() == Some(b"#!");
    (names::is_bare_secrets_name(relative) || names::is_in_secrets_folder(path, relative)) && !is_program()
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
    let text = LazyCell::new(text);
    match treatment {
        Treatment::Copy | Treatment::LeaveOut => None,
        Treatment::Variables => {
            Some(variables(&text, &|name, value| is_secret(name, value).then(|| stand_in(name))))
        }
        Treatment::Template => {
            Some(variables(&text, &|name, value| looks_real(value).then(|| stand_in(name))))
        }
        Treatment::Manifest => {
            Some(in_tables(&without_keys(&without_logins(&text)))).filter(|clean| *clean != *text)
        }
        Treatment::Data if !lists_servers(&text) => None,
        Treatment::Settings | Treatment::Data => {
            let Ok(mut value) = serde_json::from_str::<Value>(&text) else {
                return Some(settings::in_text(&text, stand_in)).filter(|clean| *clean != *text);
            };
            settings::in_json(&mut value, "", stand_in).then(|| format!("{value}\n"))
        }
    }
}

/// Takes the keys out of web addresses. Scripts stay, since a changed one could hide a leak.
fn without_keys(manifest: &str) -> String {
    let field = |found: &Captures| {
        let is_key = &found[2] == "sig" || names_a_secret(&found[2].replace('-', "_"));
        if is_key { &found[1] } else { &found[0] }.to_owned()
    };
    let key = pattern!(r"([?&]([A-Za-z0-9_.-]+)=)[A-Za-z0-9_.%~+/=:-]{8,}");
    let of_conda = pattern!("/t/[A-Za-z0-9_-]{20,}/");
    let part = |found: &Captures| match &found[0] {
        scripts if scripts.starts_with('"') => scripts.to_owned(),
        address => of_conda.replace(&key.replace_all(address, field), "/").into_owned(),
    };
    let parts = pattern!(r#""scripts"\s*:\s*\{("([^"\\]|\\.)*"|[^"}])*|https?://[^\s"'#]*"#);
    parts.replace_all(manifest, part).into_owned()
}

/// Replaces the secrets in tables of variables and logins. Elsewhere, `tiktoken = "1"` is no secret.
fn in_tables(manifest: &str) -> String {
    let tables = pattern!(concat!(
        r"(?m)^\[\[?([^\]\n]*[._])?(env(-vars)?|pdm\.source)\].*(\n([^\[\n].*)?)*",
        r"|^\[(pypi(-token)?|http-basic|repository)[.\]].*(\n([^\[\n].*)?)*",
        r#"|(^|[ {,.])env(-vars)? *= *\{("([^"\\\n]|\\.)*"|'[^'\n]*'|[^}"'])*"#,
        r"|(^|\.)env(-vars)?\.[A-Za-z0-9_]+ *=.*",
        r"|^(variables:|set_?env *=).*(\n[ \t#].*)*"
    ));
    // A digit is valid without quotes too. Canaries would differ from run to run, and with them the cache's key.
    let clean = |found: &Captures| {
        let (head, rest) =
            found[0].split_at(pattern!("^(set_?env *=)?").find(&found[0]).map_or(0, |it| it.end()));
        head.to_owned() + &settings::in_text(rest, &|_| "0".into())
    };
    let is_json = manifest.trim_start().starts_with('{');
    if is_json { manifest.into() } else { tables.replace_all(manifest, clean).into_owned() }
}

/// What stands for a rewritten manifest in a folder's digest, which policies pin: the whole file, or for
/// the main manifests all but their logins.
pub fn manifest_digest(path: &Path) -> Result<String> {
    let text = as_utf_8(path, CAP);
    match without_logins(&text) {
        _ if !names::is_main_manifest(path) => files::sha256_of(path),
        plain if plain == text => files::sha256_of(path),
        plain => Ok(files::sha256(plain)),
    }
}

fn lists_servers(json: &str) -> bool {
    let list = pattern!(concat!(
        r#""(mcp_?[sS]ervers|context_servers)"\s*:"#,
        r#"|"(servers|mcp)"\s*:\s*\{\s*"[^"]*"\s*:\s*\{[^{}]*"(command|env|environment|headers)""#
    ));
    list.is_match(json)
}

/// Keeps only assignments: a comment is often an old key.
fn variables(text: &str, replacement: &dyn Fn(&str, &str) -> Option<String>) -> String {
    let mut clean = String::new();
    for line in dotenv::assignments(text) {
        let (export, value) =
            (if line.is_exported { "export " } else { "" }, replacement(line.name, line.value()));
        clean.push_str(&format!("{export}{}={}\n", line.name, value.as_deref().unwrap_or(line.written)));
    }
    clean
}

#[cfg(test)]
mod tests;
