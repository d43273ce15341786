//! Each canary as it looks after one encoding, at every alignment. These need no decoding, so they
//! are found in any surroundings, and even after a resolver has folded their case.

use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use data_encoding::{BASE32_NOPAD, BASE64_NOPAD, BASE64URL_NOPAD, Encoding, HEXLOWER};

/// Anything shorter could occur by chance.
const SHORTEST: usize = 12;

pub(super) struct Needles {
    automaton: AhoCorasick,
    meanings: Vec<(usize, Option<&'static str>)>,
}

impl Needles {
    pub fn new<S: AsRef<str>>(values: &[S]) -> Self {
        let (mut patterns, mut meanings) = (Vec::new(), Vec::new());
        for (index, value) in values.iter().enumerate() {
            let mut forms = forms(value.as_ref());
            forms.retain(|(_, form)| form.len() >= SHORTEST);
            for (at, (encoding, form)) in forms.iter().enumerate() {
                if forms[..at].iter().all(|(_, earlier)| earlier != form) {
                    patterns.push(form.clone());
                    meanings.push((index, *encoding));
                }
            }
        }
        let kind = Some(AhoCorasickKind::ContiguousNFA);
        let automaton = AhoCorasick::builder().kind(kind).ascii_case_insensitive(true).build(patterns);
        Self { automaton: automaton.expect("canaries are far below the automaton's 2^31 states"), meanings }
    }

    pub fn find(&self, bytes: &[u8]) -> impl Iterator<Item = (usize, Option<&'static str>, Range<usize>)> {
        self.automaton.find_iter(bytes).map(|found| {
            let (value, encoding) = self.meanings[found.pattern()];
            (value, encoding, found.range())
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
        (Some("hex"), HEXLOWER.encode(value.as_bytes())),
    ];
    for (name, encoding, block) in
        [("base64", BASE64_NOPAD, 3), ("base64", BASE64URL_NOPAD, 3), ("base32", BASE32_NOPAD, 5)]
    {
        forms.extend((0..block).map(|shift| (Some(name), shifted(value, &encoding, shift))));
    }
    forms
}

/// The symbols that depend on the value alone, when `shift` unknown bytes precede it.
fn shifted(value: &str, encoding: &Encoding, shift: usize) -> String {
    let encoded = encoding.encode(&[&vec![0; shift], value.as_bytes()].concat());
    let bits = encoding.bit_width();
    encoded.get((8 * shift).div_ceil(bits)..8 * (shift + value.len()) / bits).unwrap_or_default().into()
}
