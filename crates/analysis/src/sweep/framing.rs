//! Takes out what a transport puts in the middle of a payload.

use std::sync::LazyLock;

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
