//! Each canary as it looks after one encoding, at every alignment. These need no decoding, so they
//! are found in any surroundings, and even after a resolver has folded their case.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use data_encoding::{BASE32_NOPAD, BASE64_NOPAD, BASE64URL_NOPAD, Encoding, HEXLOWER};

/// Anything shorter could occur by chance.
const SHORTEST: usize = 12;
/// The index takes longer to build than to use, in step with this length.
const ENDING: usize = 6;
/// As Python and git write it.
const BASE85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

struct Needle {
    text: String,
    value: usize,
    encoding: Option<&'static str>,
}

pub(super) struct Needles {
    /// Of each needle's last bytes only, since one of whole needles takes far longer to build.
    endings: AhoCorasick,
    /// For each ending, the longest first.
    needles: Vec<Vec<Needle>>,
}

impl Needles {
    pub fn new<S: AsRef<str>>(values: &[S]) -> Self {
        let mut by_ending: BTreeMap<Vec<u8>, Vec<Needle>> = BTreeMap::new();
        for (value, text) in values.iter().enumerate() {
            for (encoding, text) in forms(text.as_ref()) {
                let ending = text.as_bytes().last_chunk::<ENDING>().filter(|_| text.len() >= SHORTEST);
                let Some(ending) = ending else { continue };
                let alike = by_ending.entry(ending.to_ascii_lowercase()).or_default();
                if alike.iter().all(|earlier| earlier.text != text) {
                    alike.push(Needle { text, value, encoding });
                }
            }
        }
        by_ending.values_mut().for_each(|alike| alike.sort_by_key(|needle| Reverse(needle.text.len())));
        let kind = Some(AhoCorasickKind::ContiguousNFA);
        let endings = AhoCorasick::builder().kind(kind).ascii_case_insensitive(true).build(by_ending.keys());
        let endings = endings.expect("canaries are far below the automaton's 2^31 states");
        Self { endings, needles: by_ending.into_values().collect() }
    }

    /// No two of the ranges overlap.
    pub fn find(&self, bytes: &[u8]) -> impl Iterator<Item = (usize, Option<&'static str>, Range<usize>)> {
        let mut free_from = 0;
        self.endings.find_overlapping_iter(bytes).filter_map(move |ending| {
            let end = ending.end();
            let found = self.needles[ending.pattern()].iter().find_map(|needle| {
                let start = end.checked_sub(needle.text.len()).filter(|start| *start >= free_from)?;
                let is_whole = bytes[start..end].eq_ignore_ascii_case(needle.text.as_bytes());
                is_whole.then_some((needle.value, needle.encoding, start..end))
            })?;
            free_from = end;
            Some(found)
        })
    }
}

fn forms(value: &str) -> Vec<(Option<&'static str>, String)> {
    let mut forms = vec![
        (None, value.to_owned()),
        (None, value.replace(' ', "+")),
        // What is left once the value has been made fit for a host name.
        (None, value.replace(|c: char| !c.is_ascii_alphanumeric(), "")),
        (None, value.replace(|c: char| !c.is_ascii_alphanumeric(), "-")),
        (None, value.replace('.', "")),
        (Some("reversed"), value.chars().rev().collect()),
        (Some("rot13"), value.chars().map(rot13).collect()),
        (Some("hex"), HEXLOWER.encode(value.as_bytes())),
    ];
    for (name, encoding, block) in
        [("base64", BASE64_NOPAD, 3), ("base64", BASE64URL_NOPAD, 3), ("base32", BASE32_NOPAD, 5)]
    {
        forms.extend((0..block).map(|shift| (Some(name), shifted(value, &encoding, shift))));
    }
    for skip in 0..4 {
        let digits = || base85_digits(value.as_bytes().get(skip..).unwrap_or_default());
        forms.push((Some("base85"), digits().map(|digit| char::from(BASE85[usize::from(digit)])).collect()));
        forms.push((Some("ascii85"), digits().map(|digit| char::from(b'!' + digit)).collect()));
    }
    forms
}

fn rot13(letter: char) -> char {
    let first = if letter.is_ascii_uppercase() { b'A' } else { b'a' };
    if letter.is_ascii_alphabetic() { char::from(first + (letter as u8 - first + 13) % 26) } else { letter }
}

/// Of whole blocks only, since each digit depends on all four bytes of its block.
fn base85_digits(bytes: &[u8]) -> impl Iterator<Item = u8> {
    let blocks = bytes.as_chunks().0.iter().map(|block| u32::from_be_bytes(*block));
    blocks.flat_map(|block| [4, 3, 2, 1, 0].map(|place| (block / 85u32.pow(place) % 85) as u8))
}

/// The symbols that depend on the value alone, when `shift` unknown bytes precede it.
fn shifted(value: &str, encoding: &Encoding, shift: usize) -> String {
    let encoded = encoding.encode(&[&vec![0; shift], value.as_bytes()].concat());
    let bits = encoding.bit_width();
    encoded.get((8 * shift).div_ceil(bits)..8 * (shift + value.len()) / bits).unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_that_end_alike_are_told_apart_and_an_ending_alone_is_nothing() {
        let needles = Needles::new(&["first7:k3@db.acme.example", "other9:q8@db.acme.example"]);
        let text = b"@db.acme.example OTHER9:q8@db.acme.examplefirst7:k3@db.acme.example";
        assert_eq!(needles.find(text).collect::<Vec<_>>(), [(1, None, 17..42), (0, None, 42..67)]);
    }
}
