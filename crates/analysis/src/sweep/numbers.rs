//! Bytes spelt out one by one, which is what becomes of a `Buffer` or a `Uint8Array` in JSON.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::decode::{Layer, Layers, Origin, pattern};

/// Hexadecimal or decimal, between separators. A `Uint8Array` gives each its index as a key.
const LIST: &str = r#"\b(?:(?:0x)?[0-9a-fA-F]{1,3}[\s,:;.|-]+(?:"[0-9]+":\s*)?){15,}(?:0x)?[0-9a-fA-F]{1,3}"#;

pub(super) fn decode(bytes: &[u8], offset: usize, layers: &mut dyn Layers) {
    static RUN: LazyLock<Regex> = LazyLock::new(|| pattern(LIST));
    for run in RUN.find_iter(bytes) {
        if !layers.is_new(run.as_bytes()) || !layers.budget().spend(run.len()) {
            continue;
        }
        let text = String::from_utf8_lossy(run.as_bytes());
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '"');
        let numbers = words.filter(|word| !word.is_empty() && !word.starts_with('"'));
        for (encoding, radix) in [("decimal", 10), ("hex", 16)] {
            let byte = |number: &str| u8::from_str_radix(number.trim_start_matches("0x"), radix).ok();
            let bytes = numbers.clone().filter_map(byte).collect();
            layers.take(Layer { encoding, start: Some(offset + run.start()), bytes, origin: Origin::Guess });
        }
    }
}
