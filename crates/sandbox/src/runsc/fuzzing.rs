//! What must hold for any message of gVisor's and any socket address. See docs/testing.md.

use quaranta_record::{Event, SocketCall, SocketOp};

use super::witness::Witness;

#[cfg(fuzzing)]
impl crate::Sandbox {
    /// This module is private, so the fuzzer enters here.
    pub const FUZZ_WITNESS: fn(&[u8]) = witness;
}

/// A message shows one call at most, and a call that only the tracer saw is no finding.
pub fn witness(bytes: &[u8]) {
    let mut witness = Witness::default();
    if let Some(address) = crate::tracer::parse_address(bytes) {
        let call = SocketCall { pid: 2, op: SocketOp::Connect, address, datagram: false, error: None };
        witness.compare_with(&[Event::Socket(call)]);
        assert_eq!(witness.verdict(), []);
    }
    witness.hear(bytes);
    assert!(witness.verdict().iter().filter(|event| matches!(event, Event::Unseen(_))).count() <= 1);
}

#[cfg(test)]
#[path = "../../../../fuzz/seeded.rs"]
mod seeded;

#[test]
fn seeded_mutations() {
    seeded::check("witness", 300, |bytes, _| witness(bytes));
}
