//! Tells JSON values apart by their texts, since equal ones may order their fields differently.

use std::hash::{BuildHasher, Hasher, RandomState};
use std::io;

use serde::Serialize;

/// The digest and the length of the text, which is never held whole.
pub(crate) fn digest_as_written(keys: &RandomState, value: &impl Serialize) -> (u64, usize) {
    let mut text = Digest { hasher: keys.build_hasher(), length: 0 };
    _ = serde_json::to_writer(&mut text, value);
    (text.hasher.finish(), text.length)
}

struct Digest<H> {
    hasher: H,
    length: usize,
}

impl<H: Hasher> io::Write for Digest<H> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.hasher.write(bytes);
        self.length += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
