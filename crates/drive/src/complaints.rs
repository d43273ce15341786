//! Reads what a server says is wrong.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

pub(crate) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// The variables that `text` names as missing, in order.
pub(crate) fn missing_variables(text: &str) -> Vec<String> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)\b[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)*\b"));
    const COMPLAINTS: &str = "missing|require|not set|unset|not defined|undefined|not found|not provided|\
        not configured|must be|must set|must provide|please set|please provide|set the|set your|keyerror|\
        is empty|notpresent|needs";
    const SURE_SIGNS: &str = "env var|environment|env.|environ|keyerror|not set|must be set";
    const ENDINGS: &str = "KEY|APIKEY|TOKEN|SECRET|PASSWORD|PASS|PAT|CREDENTIALS|URL|URI|DSN|HOST|ENDPOINT|ID|\
        USER|USERNAME|EMAIL|REGION|DOMAIN|PATH|DIR|STRING";
    // Advice on a setting that has a default. A made-up value would lead the server away from its API.
    const HAS_VALUE: &str = " points | is correct| is reachable";
    // Error codes, and variables that would change the runtime rather than the server.
    const OTHER_STARTS: &str = "ERR_|ERROR_|INVALID_|MISSING_|MODULE_|LD_|NODE_|PYTHON|SSL_|XDG_";
    const OTHER_NAMES: &str = "PATH|HOME|USER|ERROR|FATAL|WARN|WARNING|INFO|DEBUG|CRITICAL|HTTP|HTTPS|JSON|\
        README|NOTE|ENOENT|HTTP_PROXY|HTTPS_PROXY";

    let lines: Vec<&str> = text.lines().take(2000).collect();
    let lower: Vec<String> = lines.iter().map(|line| line.to_lowercase()).collect();
    let says = |index: usize, phrases: &str| phrases.split('|').any(|phrase| lower[index].contains(phrase));
    let mut names = Vec::new();
    let (mut under_heading, mut has_complained) = (false, false);
    for (index, line) in lines.iter().enumerate() {
        let complains = says(index, COMPLAINTS);
        has_complained |= complains;
        under_heading &= line.starts_with([' ', '\t', '-', '*']) || line.starts_with(char::is_uppercase);
        let is_sure = complains && says(index, SURE_SIGNS);
        // Validators print the name and the complaint on lines of their own.
        let is_near =
            (index.saturating_sub(2)..lines.len().min(index + 3)).any(|near| says(near, COMPLAINTS));
        for found in NAME.find_iter(line) {
            let name = found.as_str();
            let has_ending = ENDINGS.split('|').any(|ending| name.rsplit('_').next() == Some(ending));
            let is_quoted = line[..found.start()].ends_with(['\'', '"', '`', '$']);
            let is_shown = line[..found.start()].ends_with("export ") && line[found.end()..].starts_with('=');
            let has_value = HAS_VALUE.split('|').any(|words| line[found.end()..].starts_with(words));
            let is_variable = match name.contains('_') {
                _ if has_value => false,
                _ if has_complained && is_shown => true,
                true => is_sure || under_heading || is_near && has_ending,
                false => is_sure && name.len() > 3 && (has_ending || is_quoted),
            };
            let is_other = OTHER_STARTS.split('|').any(|start| name.starts_with(start))
                || OTHER_NAMES.split('|').any(|other| other == name);
            if is_variable
                && !is_other
                && name.len() <= 80
                && names.len() < 64
                && !names.iter().any(|n| n == name)
            {
                names.push(name.to_owned());
            }
        }
        under_heading |= is_sure && line.trim_end().ends_with(':');
        // Pydantic's settings name the field, whose variable is the same in upper case.
        let is_field = !line.is_empty() && line.chars().all(|c| c.is_ascii_lowercase() || c == '_');
        if is_field
            && lower.get(index + 1).is_some_and(|next| next.contains("field required"))
            && lower[index.saturating_sub(40)..index].iter().any(|line| line.contains("settings"))
        {
            names.push(line.to_uppercase());
        }
    }
    names
}

/// The server wants roots, sampling or elicitation, and will not ask unless they are declared.
pub(crate) fn wants_client_feature(reply: &Value, text: &str) -> bool {
    let text = text.to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| text.contains(word));
    reply["error"]["code"] == -32021
        || says(&["sampling", "elicitation", "roots"]) && says(&["support", "capabilit"])
}

/// An HTTP client was given something that does not begin like a URL.
pub(crate) fn lacks_scheme(text: &str) -> bool {
    ["Invalid URL", "Failed to parse URL", "unknown url type", "unsupported protocol scheme"]
        .iter()
        .any(|phrase| text.contains(phrase))
}

/// The words of a reply: its error, or the text that it holds.
pub(crate) fn text_of(reply: &Value) -> String {
    let (error, result) = (&reply["error"], &reply["result"]);
    let blocks = ["content", "contents"].into_iter().filter_map(|key| result[key].as_array()).flatten();
    let mut parts: Vec<String> =
        blocks.filter_map(|block| Some(block["text"].as_str()?.to_owned())).collect();
    parts.extend(error["message"].as_str().or(error.as_str()).map(str::to_owned));
    parts.extend(error.get("data").map(|data| data.as_str().map_or_else(|| data.to_string(), str::to_owned)));
    parts.join("\n")
}

/// The line near the end of some output that best says what went wrong.
pub(crate) fn last_words(output: &[u8]) -> Option<String> {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;]*m"));
    static ERROR: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i-u:^(\w+ )?[\w.]*(error|exception|fatal|panic)\b).*: "));
    let text = String::from_utf8_lossy(output);
    let text = COLOUR.replace_all(&text, "");
    let lines = text.lines().map(|line| line.trim_matches([' ', '\t', '|']));
    let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
    let last = lines.len().checked_sub(1)?;
    // Node ends with a stack and its version, where Python ends with the error.
    let start = (0..=last).rev().take(40).find(|index| ERROR.is_match(lines[*index])).unwrap_or(last);
    let end = if lines[start].ends_with(['[', '{']) { last } else { start };
    Some(shorten(&lines[start..=end].join(" "), 300))
}

pub(crate) fn shorten(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_variables_are_found_in_the_usual_wordings() {
        for (text, expected) in [
            ("Error: ACME_API_KEY environment variable is required", &["ACME_API_KEY"][..]),
            ("Please set ACME_TOKEN and ACME_TEAM_ID", &["ACME_TOKEN", "ACME_TEAM_ID"]),
            ("KeyError: 'TENANT'", &["TENANT"]),
            (
                "Missing environment variables:\n - A_SITE\n - A_ORG\n - A_ZONE",
                &["A_SITE", "A_ORG", "A_ZONE"],
            ),
            ("path: [ 'ACME_URL' ],\nmessage: 'Required'", &["ACME_URL"]),
            ("1 validation error for Settings\nacme_key\n  Field required [type=missing]", &["ACME_KEY"]),
            ("1 validation error for Arguments\nquery\n  Field required [type=missing]", &[]),
            ("Error: Cannot find module 'x'\n code: 'MODULE_NOT_FOUND',\n requireStack: []", &[]),
            ("INVALID_ARGUMENT: title is required", &[]),
            ("ERROR: environment variable LD_PRELOAD is not set", &[]),
            ("A database is required.\n\n1. Pass --demo\n2. Pass --dsn\n3. export DSN=x", &["DSN"]),
            ("For more output, export ACME_LOG=debug", &[]),
            ("The reply was missing a token. Check that ACME_URL points at the API", &[]),
            ("Using ACME_API_KEY from the environment", &[]),
        ] {
            assert_eq!(missing_variables(text), expected, "{text}");
        }
    }

    #[test]
    fn the_error_is_picked_out_of_a_stack() {
        let node = b"throw err;\n\x1b[31mError: Cannot find module 'x'\x1b[0m\n    at load (a.js:1)\n\nNode.js v20\n";
        assert_eq!(last_words(node).as_deref(), Some("Error: Cannot find module 'x'"));
        assert_eq!(last_words(b"one\nusage: x FILE\n\n").as_deref(), Some("usage: x FILE"));
        let issues = b"Server error: [\n  {\n    \"path\": \"url\"\n  }\n]\n";
        assert_eq!(last_words(issues).as_deref(), Some(r#"Server error: [ { "path": "url" } ]"#));
        assert_eq!(last_words(b" \n"), None);
    }
}
