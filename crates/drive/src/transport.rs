//! Messages, whichever way they travel.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// Leaves room for a message to be stored inside a recording's entry and parsed again.
const DEPTH_LIMIT: usize = 100;

/// One JSON-RPC message from the server.
pub(crate) struct Message {
    pub value: Value,
    pub raw: Vec<u8>,
}

/// What one server process has written.
#[derive(Default)]
pub(crate) struct Printed {
    pub bytes: u64,
    /// The part of `bytes` that was standard output, and no message.
    pub stray_bytes: u64,
    pub stdout_tail: Vec<u8>,
    pub stderr_tail: Vec<u8>,
}

impl Printed {
    /// The end of all that it printed beside its messages.
    pub fn tails(&self) -> String {
        String::from_utf8_lossy(&[&self.stdout_tail[..], &self.stderr_tail].join(&b'\n')).into_owned()
    }
}

/// The messages in one line or event: one, or a batch. `None` if it is something else.
pub(crate) fn parse(raw: &[u8]) -> Option<Vec<Message>> {
    // JavaScript writes half a surrogate pair when it cuts a string, and its clients accept that.
    static SURROGATE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}").expect("a valid pattern"));

    let json = raw.strip_prefix("\u{feff}".as_bytes()).unwrap_or(raw).trim_ascii();
    if !json.starts_with(b"{") && !json.starts_with(b"[{") {
        return None;
    }
    let value: Value = serde_json::from_slice(json)
        .or_else(|_| serde_json::from_str(&SURROGATE.replace_all(&String::from_utf8_lossy(json), r"\ufffd")))
        .ok()
        .filter(|value| depth(value) <= DEPTH_LIMIT)?;
    match value {
        Value::Array(batch) if batch.iter().all(is_message) => {
            Some(batch.into_iter().map(|value| Message { raw: value.to_string().into(), value }).collect())
        }
        value if is_message(&value) => Some(vec![Message { value, raw: raw.trim_ascii_end().into() }]),
        _ => None,
    }
}

/// A JSON log line may well have an `id`, a `method` or an `error`, but it has no version.
fn is_message(value: &Value) -> bool {
    let has = |key| value.get(key).is_some();
    has("jsonrpc") && (value["method"].is_string() || has("result") || has("error"))
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_told_from_other_lines() {
        let count = |line: &str| parse(line.as_bytes()).map(|messages| messages.len());
        assert_eq!(count("\u{feff}{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\r\n"), Some(1));
        assert_eq!(count(r#"{"jsonrpc":"2.0","id":1,"result":"cut \ud83d"}"#), Some(1));
        assert_eq!(count(r#"[{"jsonrpc":"2.0","method":"a"},{"jsonrpc":"2.0","method":"b"}]"#), Some(2));
        assert_eq!(count(r#"{"level":30,"id":1,"method":"GET","error":null}"#), None);
        let deep = format!(r#"{{"jsonrpc":"2.0","result":{}{}}}"#, "[".repeat(110), "]".repeat(110));
        assert_eq!(count(&deep), None);
    }
}
