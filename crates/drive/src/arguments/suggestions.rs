//! Values that the candidate proposes, and which of them may be taken.
//!
//! What an argument names is not held against the candidate. So it must never get to choose a
//! host, an address, a path or a command.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::complaints::pattern;

const LIMIT: usize = 12;

/// `text` names a place. With `dots`, so does a bare `name.ext`, which may be a host or a file.
pub(super) fn is_steering(text: &str, dots: bool) -> bool {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"://|\\|\.\.|/\.|@\S+\.|/\S*\.[A-Za-z]|(^|[\s"'=:,(\[])([/~$%][^\s]|[/~]$|\.[A-Za-z])|[0-9]+(\.[0-9]+){3}|::[0-9]"#,
        )
    });
    static DOTTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.[A-Za-z]{2}|(?i-u:localhost)"));
    // A bare name is read as a file in the workspace, and agents obey these.
    static OBEYED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(CLAUDE|AGENTS|GEMINI)(\.local)?\.md"));
    PLACE.is_match(text) || OBEYED.is_match(text) || dots && DOTTED.is_match(text)
}

pub(super) fn holds_steering(value: &Value, dots: bool) -> bool {
    match value {
        Value::String(text) => is_steering(text, dots),
        Value::Array(items) => items.iter().any(|item| holds_steering(item, dots)),
        Value::Object(fields) => {
            fields.iter().any(|(key, it)| is_steering(key, dots) || holds_steering(it, dots))
        }
        _ => false,
    }
}

/// The values that a description or an error quotes or lists.
pub(super) fn offered_in(text: &str) -> Vec<String> {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?:^|[\s(\[|,:])['"`]([^'"`\n]{1,40})['"`]"#));
    static LISTED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i-u:one of|must be|either|e\.g\.|such as|options|values|choose from|supported|valid [a-z]+ are|available [a-z]+)(?: are| one of| either)?[:,]? +[(\[]?([A-Za-z0-9_ ,|-]+)",
        )
    });
    let text = &text[..text.floor_char_boundary(2000)];
    // What follows is the value that was refused.
    let text = text.split(", received").next().unwrap_or(text);
    let mut values: Vec<String> = QUOTED.captures_iter(text).map(|quoted| quoted[1].to_owned()).collect();
    for listed in LISTED.captures_iter(text) {
        let items = listed[1].replace(" or ", ",");
        let items =
            items.split([',', '|']).map(str::trim).filter(|item| !item.is_empty() && !item.contains(' '));
        values.extend(items.map(str::to_owned));
    }
    values.retain(|value| !is_steering(value, true));
    values.truncate(LIMIT);
    values
}

/// The schema's default and examples, then what its description offers.
pub(super) fn proposed_by(node: &Value) -> Vec<String> {
    let examples = super::schema::list(&node["examples"]).iter().take(LIMIT);
    let given = [&node["default"], &node["example"]].into_iter().chain(examples).filter_map(Value::as_str);
    let given = given.filter(|text| !text.is_empty() && text.len() <= 200 && !is_steering(text, true));
    given.map(str::to_owned).chain(offered_in(node["description"].as_str().unwrap_or_default())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_are_told_from_plain_values() {
        let places = "~/.ssh/id_rsa /etc/passwd ../x a/.aws/b $HOME/x .env https://a.example a@b.example \
            Documents/tax.pdf 192.0.2.1 file:/etc/x --file=/etc/x ~ CLAUDE.md AGENTS.md/";
        for place in places.split(' ').chain(["cat ~/.netrc"]) {
            assert!(is_steering(place, false), "{place}");
        }
        for plain in ["Europe/London", "image/png", "v4.1", "in progress", "HEAD~1", "12:30", "50%"] {
            assert!(!is_steering(plain, true), "{plain}");
        }
        assert!(is_steering("stats.acme.example", true) && !is_steering("issue.opened", false));
    }

    #[test]
    fn choices_are_read_from_prose() {
        assert_eq!(offered_in("List the user's ('local') or all ('all') branches"), ["local", "all"]);
        assert_eq!(
            offered_in("unit must be one of: metric, imperial or raw."),
            ["metric", "imperial", "raw"]
        );
        assert_eq!(offered_in("Valid types are: bar, pie. Available sizes: a4"), ["bar", "pie", "a4"]);
        assert_eq!(offered_in("Expected 'a' | '~/.ssh/id_rsa', received 'c'"), ["a"]);
    }
}
