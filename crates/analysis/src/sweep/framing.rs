//! Takes out what a transport puts in the middle of a payload.

use std::sync::LazyLock;

use data_encoding::BASE64;
use httparse::{Status, parse_chunk_size};
use quoted_printable::ParseMode;
use regex::bytes::Regex;

use super::decode::{Budget, Layer, Origin, pattern};

/// Mail libraries choose it by themselves for long lines, and break those anywhere.
pub(super) fn quoted_printable(bytes: &[u8], budget: &mut Budget) -> Option<Layer> {
    // Lines of base64 can end alike, so the header must name it.
    static BROKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?is)quoted-printable.*?=\r?\n"));
    (BROKEN.is_match(bytes) && budget.spend(bytes.len())).then_some(())?;
    let bytes = quoted_printable::decode(bytes, ParseMode::Robust).ok()?;
    Some(Layer { encoding: "quoted-printable", start: None, bytes, origin: Origin::Guess })
}

/// A mail's header that is not ASCII comes in encoded words (RFC 2047), which also break anywhere.
pub(super) fn encoded_words(bytes: &[u8], budget: &mut Budget) -> Option<Layer> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"=\?[\w*-]{1,40}\?([QqBb])\?([!->@-~]*)\?="));
    let mut joined = Vec::new();
    for word in WORD.captures_iter(bytes) {
        budget.spend(word[0].len()).then_some(())?;
        let decoded = match &word[1] {
            b"Q" | b"q" => quoted_printable::decode(&word[2], ParseMode::Robust).ok(),
            _ => BASE64.decode(&word[2]).ok(),
        };
        joined.extend(decoded.unwrap_or_default());
    }
    (!joined.is_empty()).then_some(Layer {
        encoding: "encoded words",
        start: None,
        bytes: joined,
        origin: Origin::Guess,
    })
}

/// Chunks inside a body, as Amazon's clients upload them.
pub(super) fn chunks(bytes: &[u8], budget: &mut Budget) -> Option<Layer> {
    let (mut rest, mut pieces) = (bytes, 0);
    let mut joined = Vec::new();
    while let Ok(Status::Complete((start, size @ 1..))) = parse_chunk_size(rest) {
        let (piece, after) = rest[start..].split_at((rest.len() - start).min(size.try_into().ok()?));
        budget.spend(piece.len()).then_some(())?;
        joined.extend(piece);
        pieces += 1;
        rest = after.strip_prefix(b"\r\n").unwrap_or_default();
    }
    (pieces > 1).then_some(Layer { encoding: "chunks", start: None, bytes: joined, origin: Origin::Whole })
}
