//! What a job asks for.

use std::io::{self, Read, Write};

use quaranta_analysis::Severity;
use quaranta_analysis::words::clip;
use quaranta_record::Mode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

#[derive(Debug, PartialEq)]
pub(crate) struct Payload {
    pub(crate) order: Order,
    pub(crate) static_severity: Option<Severity>,
}

/// What to trace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Order {
    pub(crate) place: Place,
    /// In lower case.
    pub(crate) sha256: Option<String>,
    pub(crate) mode: Mode,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Place {
    /// `npm:...` or `pypi:...`.
    Registry(String),
    Url(String),
    Path(String),
}

impl Place {
    pub(crate) fn of(text: &str) -> Result<Self, String> {
        match text.split_once(':') {
            Some(("npm" | "pypi", _)) => Ok(Self::Registry(text.into())),
            Some(("oci", _)) => {
                Err("a worker runs everything on its own image, so it takes no oci: source".into())
            }
            Some((_, rest)) if rest.starts_with("//") => Ok(Self::Url(text.into())),
            _ => Ok(Self::Path(text.into())),
        }
    }

    /// A bundle or a folder, neither of which can be traced as a package.
    fn is_only_a_server(&self) -> bool {
        let is_bundle = |path: &str| path.ends_with(".mcpb") || path.ends_with(".dxt");
        match self {
            Self::Registry(_) => false,
            Self::Url(text) => text.split(['?', '#']).next().is_some_and(is_bundle),
            Self::Path(text) => is_bundle(text) || crate::job::archive_name(text).is_err(),
        }
    }
}

impl Payload {
    /// Fields that it does not know are Warden's own.
    pub(crate) fn parse(json: &str) -> Result<Self, String> {
        let Ok(Value::Object(fields)) = serde_json::from_str(json) else {
            return Err("it is not a JSON object".into());
        };
        let field = |name: &str| match fields.get(name) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) if !text.is_empty() => Ok(Some(text.as_str())),
            Some(_) => Err(format!("`{name}` is empty, or is not a string")),
        };
        let sha256 = field("sha256")?.map(str::to_ascii_lowercase);
        if sha256.as_deref().is_some_and(|hex| !is_sha256(hex)) {
            return Err("`sha256` is not 64 hexadecimal digits".into());
        }
        let place = match (field("artifact")?, field("source")?) {
            (Some(_), Some(_)) => return Err("it has both `artifact` and `source`".into()),
            (None, None) => return Err("it has neither `artifact` nor `source`".into()),
            (Some(text), None) | (None, Some(text)) => Place::of(text)?,
        };
        if sha256.is_none() && (field("artifact")?.is_some() || matches!(place, Place::Url(_))) {
            return Err("an artifact needs its `sha256`".into());
        }
        let mode = match field("mode")? {
            None if place.is_only_a_server() => Mode::Mcp,
            None | Some("package") => Mode::Package,
            Some("mcp") => Mode::Mcp,
            Some(other) => return Err(format!("`mode` is `{}`, not package or mcp", clip(other, 40))),
        };
        let static_severity = field("static_severity")?.map(str::parse).transpose();
        let static_severity = static_severity.map_err(|cause| format!("`static_severity`: {cause}"))?;
        Ok(Self { order: Order { place, sha256, mode }, static_severity })
    }
}

pub(crate) fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Gives the number of bytes, and their SHA-256 in hex.
pub(crate) fn copy_and_hash(mut from: impl Read, mut to: impl Write) -> io::Result<(u64, String)> {
    let (mut hash, mut size, mut buffer) = (Sha256::new(), 0, vec![0; 1 << 16]);
    loop {
        let count = from.read(&mut buffer)?;
        if count == 0 {
            return Ok((size, data_encoding::HEXLOWER.encode(&hash.finalize())));
        }
        hash.update(&buffer[..count]);
        to.write_all(&buffer[..count])?;
        size += count as u64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nulls_and_unknown_fields_are_passed_over() {
        let payload =
            Payload::parse(r#"{"source": "pypi:six", "mode": null, "scan": 7, "static_severity": "HIGH"}"#);
        let order = Order { place: Place::Registry("pypi:six".into()), sha256: None, mode: Mode::Package };
        assert_eq!(payload, Ok(Payload { order, static_severity: Some(Severity::High) }));
    }

    #[test]
    fn a_bundle_or_a_folder_is_a_server_by_default() {
        let mode = |path: &str| Payload::parse(&format!(r#"{{"source": "{path}"}}"#)).unwrap().order.mode;
        assert_eq!(
            ["notes.mcpb", "in/notes", "notes-1.tgz"].map(mode),
            [Mode::Mcp, Mode::Mcp, Mode::Package]
        );
    }

    #[test]
    fn a_bad_payload_names_its_fault() {
        for (json, cause) in [
            ("[]", "object"),
            (&"[".repeat(5000), "object"),
            (r#"{"source": 1}"#, "`source`"),
            (r#"{"artifact": "a.whl"}"#, "needs its `sha256`"),
            (r#"{"source": "https://files.example/a.whl"}"#, "needs its `sha256`"),
            (r#"{"artifact": "a.whl", "sha256": "ab"}"#, "64"),
            (r#"{"artifact": "a.whl", "source": "npm:a"}"#, "both"),
            (r#"{"source": "oci:images.example/a"}"#, "own image"),
            (r#"{"source": "npm:a", "mode": "all"}"#, "`mode`"),
            (r#"{"source": "npm:a", "static_severity": "grave"}"#, "`static_severity`"),
        ] {
            assert!(Payload::parse(json).unwrap_err().contains(cause), "{json}");
        }
    }
}
