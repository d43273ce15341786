//! Bytes spelt out one by one, which is what becomes of a `Buffer` or a `Uint8Array` in JSON.

use super::SHORTEST;
use super::decode::{Layer, Layers, Origin};

fn separates(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b',' | b':' | b';' | b'.' | b'|' | b'-')
}

pub(super) fn decode(bytes: &[u8], offset: usize, layers: &mut dyn Layers) {
    let is_part = |byte: &u8| byte.is_ascii_hexdigit() || matches!(byte, b'x' | b'"') || separates(byte);
    let mut next = offset;
    for run in bytes.split(|byte| !is_part(byte)) {
        let start = Some(next);
        next += run.len() + 1;
        if run.len() < SHORTEST || numbers(run).nth(SHORTEST - 1).is_none() {
            continue;
        }
        if layers.budget().spend(run.len()) {
            for (encoding, radix) in [("decimal", 10), ("hex", 16)] {
                let bytes =
                    numbers(run).filter_map(|number| u8::from_str_radix(number, radix).ok()).collect();
                layers.take(Layer { encoding, start, bytes, origin: Origin::Guess });
            }
        }
    }
}

/// Without the keys that a `Uint8Array` gives them, which stand in quotes.
fn numbers(run: &[u8]) -> impl Iterator<Item = &str> {
    let words = run.split(separates).filter(|word| !matches!(word, [b'"', .., b'"']));
    let words = words.filter_map(|word| str::from_utf8(word).ok());
    words
        .map(|word| word.trim_matches('"').trim_start_matches("0x"))
        .filter(|word| (1..=3).contains(&word.len()))
}
