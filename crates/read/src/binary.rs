//! Looks for URLs among the bytes of a compiled program.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use quaranta_record::{CodeHost, CodePlace};
use regex::bytes::Regex;

/// Where compilers, standard libraries, licences and formats point to.
const REFERENCES: &str = "go.dev golang.org rust-lang.org docs.rs crates.io llvm.org gnu.org python.org nodejs.org \
    w3.org ietf.org rfc-editor.org unicode.org apache.org opensource.org json-schema.org mozilla.org wikipedia.org \
    openssl.org github.com";

pub(crate) fn is_binary(start: &[u8]) -> bool {
    start.starts_with(b"\x7fELF") || start.starts_with(b"\0asm")
}

pub(crate) fn hosts(path: &str, bytes: &[u8]) -> Vec<CodeHost> {
    // Compilers lay strings end to end, so only a path, a port or a zero shows where a host stops.
    static URL: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"(?-u)(?:https?|wss?)://([a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63}){1,8})(?:[/:][!-~]{0,60}|\x00)";
        Regex::new(pattern).expect("a valid pattern")
    });
    let mut found = BTreeMap::new();
    let mut at = 0;
    while let Some(groups) = URL.captures_at(bytes, at).filter(|_| found.len() <= crate::MOST_FACTS) {
        let (url, host) = (groups.get_match(), String::from_utf8_lossy(&groups[1]).into_owned());
        at = url.start() + host.len();
        let is_in_message = bytes[..url.start()].last().is_some_and(|before| b" (<".contains(before));
        let is_reference =
            REFERENCES.split_ascii_whitespace().any(|site| host.trim_start_matches("www.") == site)
                || ["doc.", "docs.", "pkg.", "bugs."].iter().any(|start| host.starts_with(start));
        if !is_in_message && !is_reference {
            let excerpt = url.as_bytes().strip_suffix(b"\0").unwrap_or(url.as_bytes());
            found.entry(host).or_insert(excerpt);
        }
    }
    let fact = |(host, excerpt): (String, &[u8])| CodeHost {
        host: host.into(),
        place: CodePlace { file: path.into(), excerpt: excerpt.into(), ..CodePlace::default() },
        switches: Vec::new(),
    };
    found.into_iter().map(fact).collect()
}
