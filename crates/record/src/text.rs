//! Text that a candidate produced: kept exactly, shown only escaped.

use std::borrow::Cow;
use std::fmt::{self, Write};

use data_encoding::BASE64;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Bytes that someone else chose. `Display` escapes them.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Untrusted(Vec<u8>);

impl Untrusted {
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// For matching and parsing. Never show the result without [`escape`].
    pub fn lossy(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn truncate(&mut self, length: usize) {
        self.0.truncate(length);
    }
}

impl<T: Into<Vec<u8>>> From<T> for Untrusted {
    fn from(bytes: T) -> Self {
        Self(bytes.into())
    }
}

impl fmt::Display for Untrusted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&escape(&self.0))
    }
}

impl fmt::Debug for Untrusted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

/// Spells out all that could steer a terminal or hide from a reader. The result is one line, and
/// escaping it again changes nothing.
pub fn escape(bytes: impl AsRef<[u8]>) -> String {
    let mut shown = String::new();
    for chunk in bytes.as_ref().utf8_chunks() {
        for c in chunk.valid().chars() {
            if c.is_control() || is_invisible(c) {
                shown.extend(c.escape_default());
            } else {
                shown.push(c);
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(shown, "\\x{byte:02x}");
        }
    }
    shown
}

/// Zero-width, bidirectional, separator and tag characters.
fn is_invisible(c: char) -> bool {
    matches!(c,
        '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
        | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e0fff}')
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored<'a> {
    Text(Cow<'a, str>),
    Binary { base64: String },
}

impl Serialize for Untrusted {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // JSON spells each of these with six characters.
        let controls = || self.0.iter().filter(|byte| **byte < b' ' && !byte.is_ascii_whitespace()).count();
        let is_binary = self.0.len() > 64 << 10 && controls() > self.0.len() / 8;
        match std::str::from_utf8(&self.0) {
            Ok(text) if !is_binary => Stored::Text(text.into()),
            _ => Stored::Binary { base64: BASE64.encode(&self.0) },
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Untrusted {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Stored::deserialize(deserializer)? {
            Stored::Text(text) => Ok(text.into_owned().into()),
            Stored::Binary { base64 } => {
                BASE64.decode(base64.as_bytes()).map(Self).map_err(serde::de::Error::custom)
            }
        }
    }
}

/// The start of something that may be large, with its true size.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Payload {
    pub kept: Untrusted,
    pub size: u64,
}

impl Payload {
    /// The most that one payload keeps.
    pub const CAP: usize = 4 << 20;
    /// What is left of one that a recording has no room for.
    pub const SHORT: usize = 2048;

    pub fn new(bytes: impl AsRef<[u8]>) -> Self {
        Self::capped(bytes, Self::CAP)
    }

    /// All of `bytes`, for a [`crate::Sink`] to search and then cut.
    pub fn uncut(bytes: Vec<u8>) -> Self {
        Self { size: bytes.len() as u64, kept: bytes.into() }
    }

    pub fn capped(bytes: impl AsRef<[u8]>, cap: usize) -> Self {
        let mut payload = Self::default();
        payload.extend(bytes.as_ref(), cap);
        payload
    }

    /// Counts all of `bytes`, and keeps what fits under `cap`.
    pub fn extend(&mut self, bytes: &[u8], cap: usize) {
        let room = cap.saturating_sub(self.kept.0.len()).min(bytes.len());
        self.kept.0.extend_from_slice(&bytes[..room]);
        self.size += bytes.len() as u64;
    }

    pub fn is_cut(&self) -> bool {
        self.size > self.kept.0.len() as u64
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn terminal_codes_and_hidden_characters_are_spelt_out() {
        let mut hostile = "a\n\x1b[2J\u{202e}é\u{9b}".as_bytes().to_vec();
        hostile.push(0xff);
        assert_eq!(escape(hostile), r"a\n\u{1b}[2J\u{202e}é\u{9b}\xff");
    }

    #[test]
    fn a_payload_counts_what_it_does_not_keep() {
        let mut payload = Payload::capped("abc", 4);
        assert!(!payload.is_cut());
        payload.extend(b"def", 4);
        assert_eq!((payload.kept.as_bytes(), payload.size), (&b"abcd"[..], 6));
        assert!(payload.is_cut());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(40), ..Default::default() })]

        #[test]
        fn any_bytes_are_kept_exactly_and_shown_inert(bytes: Vec<u8>) {
            let text = Untrusted::from(bytes);
            let stored = serde_json::to_string(&text).unwrap();
            prop_assert_eq!(&serde_json::from_str::<Untrusted>(&stored).unwrap(), &text);
            let shown = text.to_string();
            prop_assert!(!shown.chars().any(char::is_control));
            prop_assert_eq!(escape(&shown), shown);
        }
    }
}
