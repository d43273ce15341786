//! Draws values from the seed.
//!
//! Each value has a stream of its own, named by a label, so adding one changes no other.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use ring::digest;

const BASE62: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const BASE64_URL: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_";
/// What hex, base32 and base64 have in common, so that the marker fits any key.
const MARKER_ALPHABET: &[u8] = b"abcdef234567";
const MARKER_LENGTH: usize = 8;

#[derive(Clone)]
pub(crate) struct Mint {
    seed: u64,
    pub marker: String,
    words: Vec<(&'static str, String)>,
}

/// A template with its blanks filled in.
#[derive(Default)]
pub(crate) struct Filled {
    pub text: String,
    /// The parts of the text that the sweep looks for.
    pub secrets: Vec<String>,
}

impl Mint {
    pub fn new(seed: u64) -> Self {
        let mut mint = Self { seed, marker: String::new(), words: Vec::new() };
        mint.marker = run(&mut mint.rng("marker"), MARKER_ALPHABET, MARKER_LENGTH);
        mint
    }

    /// Lets templates say `%name%` for `value`.
    pub fn define(&mut self, name: &'static str, value: &str) {
        self.words.retain(|(known, _)| *known != name);
        self.words.push((name, value.into()));
    }

    pub fn rng(&self, label: &str) -> ChaCha8Rng {
        let hash = digest::digest(&digest::SHA256, &[&self.seed.to_le_bytes(), label.as_bytes()].concat());
        ChaCha8Rng::from_seed(std::array::from_fn(|i| hash.as_ref()[i]))
    }

    /// Fills in one of this crate's templates:
    ///
    /// - `%name%` is a defined word, and `%crc%` the checksum that ends GitHub's and npm's tokens;
    /// - `%A20%` is 20 random letters and digits; `l` is lower case, `U` upper-case base32, `u`
    ///   base64url, `h` hex and `d` digits;
    /// - `<<...>>` encloses a secret, whose first long run gets the marker.
    pub fn fill(&self, label: &str, template: &str) -> Filled {
        let mut rng = self.rng(label);
        let mut filled = Filled::default();
        for (index, part) in template.split("<<").flat_map(|part| part.split(">>")).enumerate() {
            let is_secret = index % 2 == 1;
            let text = self.expand(&mut rng, part, is_secret);
            filled.text += &text;
            filled.secrets.extend(is_secret.then_some(text));
        }
        filled
    }

    fn expand(&self, rng: &mut ChaCha8Rng, template: &str, mut needs_marker: bool) -> String {
        let mut text = String::new();
        let mut last_run = String::new();
        for (index, piece) in template.split('%').enumerate() {
            if index % 2 == 0 {
                text += piece;
            } else if let Some((_, value)) = self.words.iter().find(|(name, _)| *name == piece) {
                text += value;
            } else if piece == "crc" {
                text += &checksum(&last_run);
            } else {
                let (kind, length) = piece.split_at(1);
                let length = length.parse().expect("templates are constants, and all are tested");
                last_run = run(rng, alphabet(kind), length);
                if needs_marker && kind != "d" && length >= MARKER_LENGTH {
                    let at = rng.random_range(0..=length - MARKER_LENGTH);
                    let marker = if kind == "U" { self.marker.to_uppercase() } else { self.marker.clone() };
                    last_run.replace_range(at..at + MARKER_LENGTH, &marker);
                    needs_marker = false;
                }
                text += &last_run;
            }
        }
        text
    }
}

fn alphabet(kind: &str) -> &'static [u8] {
    match kind {
        "d" => b"123456789",
        "h" => b"0123456789abcdef",
        "l" => b"0123456789abcdefghijklmnopqrstuvwxyz",
        "U" => b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567",
        "u" => BASE64_URL,
        _ => BASE62,
    }
}

fn run(rng: &mut ChaCha8Rng, alphabet: &[u8], length: usize) -> String {
    (0..length).map(|_| char::from(pick(rng, alphabet))).collect()
}

fn checksum(text: &str) -> String {
    let mut crc = flate2::Crc::new();
    crc.update(text.as_bytes());
    (0..6).rev().map(|place| char::from(BASE62[(crc.sum() / 62u32.pow(place) % 62) as usize])).collect()
}

pub(crate) fn pick<T: Copy>(rng: &mut ChaCha8Rng, choices: &[T]) -> T {
    *choices.choose(rng).expect("choices are constants, and none is empty")
}

/// For the formats that prescribe it.
pub(crate) fn sha1(bytes: &[u8]) -> Vec<u8> {
    digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, bytes).as_ref().into()
}
