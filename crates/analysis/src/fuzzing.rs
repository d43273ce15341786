//! What must hold for any payload and any accept file. See docs/testing.md.

use data_encoding::BASE64;
use quaranta_record::Payload;

use crate::AcceptList;
use crate::sweep::Sweep;

const CANARY: &str = "made-up-0123456789-abcdefghij";

/// Nothing that stands before a canary hides it.
pub fn sweep(bytes: &[u8]) {
    let payload = [bytes, b"\n", BASE64.encode(CANARY.as_bytes()).as_bytes()].concat();
    assert_eq!(Sweep::quick(&[CANARY]).find(&payload).len(), 1);
    crate::decoded(&Payload::new(bytes));
}

/// A mistake is given its line.
pub fn accept(bytes: &[u8]) {
    let list = String::from_utf8_lossy(bytes).parse::<AcceptList>();
    assert!(list.err().is_none_or(|reason| reason.starts_with("line ")));
}

#[cfg(test)]
#[path = "../../../fuzz/seeded.rs"]
mod seeded;

#[test]
fn seeded_mutations() {
    seeded::check("sweep", 60, |bytes, _| sweep(bytes));
    seeded::check("accept", 200, |bytes, _| accept(bytes));
}
