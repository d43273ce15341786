//! What must hold for any policy file and any name in one. See docs/testing.md.

use crate::{Policy, quote};

/// No policy hands over a secret, and no tool's name breaks out of its quotes.
pub fn policy(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    if let Ok(policy) = text.parse::<Policy>() {
        assert!(policy.secrets.keys().all(|name| !policy.env.pass.contains(name)));
    }
    let pinned = format!("version = 1\n[tools]\n{} = \"sha256-{}\"", quote(&text), "0".repeat(64));
    assert!(pinned.parse::<Policy>().unwrap().tools.unwrap().into_keys().eq([text]));
}

#[cfg(test)]
#[path = "../../../fuzz/seeded.rs"]
mod seeded;

#[test]
fn seeded_mutations() {
    seeded::check("policy", 300, |bytes, _| policy(bytes));
}
