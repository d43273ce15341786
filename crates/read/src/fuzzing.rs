//! What must hold for any file of a candidate's. See docs/testing.md.

use std::path::Path;

/// It is read as each language, or as a binary, and each host found is fit for a recording.
pub fn code(bytes: &[u8], scratch: &Path) {
    for name in ["server.js", "server.py", "server"] {
        std::fs::write(scratch.join(name), bytes).unwrap();
    }
    for found in crate::read(scratch, "acme-notes", &|| false).hosts {
        let host = found.host.as_bytes();
        assert!(!host.is_empty() && host == host.to_ascii_lowercase());
    }
}

#[cfg(test)]
#[path = "../../../fuzz/seeded.rs"]
mod seeded;

#[test]
fn seeded_mutations() {
    seeded::check("code", 60, code);
}
