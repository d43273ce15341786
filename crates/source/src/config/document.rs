//! Reads a settings file, JSON with comments or TOML. No error quotes it: it may hold real keys.

use std::io::Read;
use std::path::Path;

use jsonc_parser::ParseOptions;
use serde_json::Value;

use crate::error::{At, Result};
use crate::{SourceError, files};

/// Claude Code keeps its history beside its servers.
const MAX_BYTES: u64 = 64 << 20;

const AS_EDITORS_ALLOW: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// By its name, or else by its start, as for a backup or an editor's own ending.
pub fn is_document(path: &Path) -> bool {
    let start = || files::text(path, 256).unwrap_or_default();
    files::pattern!(r"(?i-u)\.(jsonc?|toml)$").is_match(&files::name(path))
        || start().trim_start().starts_with('{')
}

pub fn read(path: &Path) -> Result<Value> {
    read_as(path, files::name(path).to_lowercase().ends_with(".toml"))
}

pub fn read_toml(path: &Path) -> Result<Value> {
    read_as(path, true)
}

fn read_as(path: &Path, is_toml: bool) -> Result<Value> {
    let name = files::name(path);
    let file = files::open(path).at(path)?;
    if file.metadata().at(path)?.len() > MAX_BYTES {
        return Err(SourceError::new(format!("{name} is larger than {} MiB", MAX_BYTES >> 20))
            .with_hint("copy the servers into a file of their own"));
    }
    let mut bytes = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut bytes).at(path)?;
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    let broken = |at: usize, cause: &str, hint: &str| {
        let line = text.bytes().take(at).filter(|byte| *byte == b'\n').count() + 1;
        SourceError::new(format!("{name}, line {line}: {cause}")).with_hint(hint)
    };
    if let Some(at) = text.find(['\u{fffd}', '\0']).filter(|_| is_damaged || text.contains('\0')) {
        return Err(broken(at, "this is not UTF-8 text", "save the file as UTF-8"));
    }
    if is_toml {
        return toml::from_str(&text).map_err(|error: toml::de::Error| {
            broken(error.span().map_or(0, |span| span.start), error.message(), "mend the TOML there")
        });
    }
    jsonc_parser::parse_to_serde_value(&text, &AS_EDITORS_ALLOW).map_err(|error| {
        let cause = error.kind().to_string().to_lowercase();
        broken(error.range().start, &cause, "mend the JSON there; comments and trailing commas are allowed")
    })
}

/// A string, or a number or switch that was written without quotes.
pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// The list of words in `holder[field]`, which may be missing.
pub fn words(holder: &Value, field: &str) -> Result<Vec<String>> {
    let words = match &holder[field] {
        Value::Null => Some(Vec::new()),
        value => value.as_array().and_then(|items| items.iter().map(scalar).collect()),
    };
    words.ok_or_else(|| {
        SourceError::new(format!("`{field}` is not a list of strings"))
            .with_hint(format!(r#"write it as "{field}": ["first", "second"]"#))
    })
}

/// The variables in `holder["env"]`, which may be missing. A null unsets one.
pub fn variables(holder: &Value) -> Result<Vec<(String, String)>> {
    let pairs = match &holder["env"] {
        Value::Null => Some(Vec::new()),
        value => value.as_object().and_then(|fields| {
            let set = fields.iter().filter(|(_, value)| !value.is_null());
            set.map(|(name, value)| Some((name.clone(), scalar(value)?))).collect()
        }),
    };
    let is_usable = |(name, value): &(String, String)| {
        !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0')
    };
    pairs.filter(|pairs| pairs.iter().all(is_usable)).ok_or_else(|| {
        SourceError::new("`env` is not a table of names and strings")
            .with_hint(r#"write it as "env": {"NAME": "value"}"#)
    })
}
