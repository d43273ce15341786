//! What must hold for any line between a guarded server and its client. See docs/testing.md.

use serde_json::Value;

use super::log::Log;
use super::tools::Gate;

/// Where the policy pins no tool, the client is shown none.
pub fn guard(line: &[u8]) {
    let gate = Gate::new(Default::default(), Log::default());
    gate.refusal_of(line);
    let shown: Value = serde_json::from_slice(&gate.screen(line)).unwrap_or_default();
    for message in shown.as_array().into_iter().flatten().chain([&shown]) {
        assert!(message["result"]["tools"].as_array().is_none_or(Vec::is_empty));
    }
}

#[cfg(test)]
#[path = "../../../../fuzz/seeded.rs"]
mod seeded;

#[test]
fn seeded_mutations() {
    seeded::check("guard", 300, |bytes, _| guard(bytes));
}
