//! What must hold for any recording that opens. See docs/testing.md.

use std::path::Path;

use quaranta_analysis::{Diff, analyse, least_policy, list_events};
use quaranta_record::Recording;

use crate::{Case, Format, Options, event_text, render};

/// It is analysed and shown in every format, none of which can steer a terminal, and has no
/// finding that it lacks itself.
pub fn recording(bytes: &[u8], scratch: &Path) {
    let path = scratch.join("recording");
    std::fs::write(&path, bytes).unwrap();
    let Ok(recording) = Recording::open(&path) else { return };
    let report = analyse(&recording);
    let case = Case { report: &report, recording: &recording, path: None };
    let mut shown: Vec<_> =
        Format::ALL.iter().map(|format| render(case, *format, &Options::default())).collect();
    shown.extend(list_events(&recording, 500).iter().map(event_text));
    shown.push(least_policy(&recording, &report));
    for text in shown {
        assert!(!text.contains(['\x1b', '\u{202e}']), "{}", text.escape_debug());
    }
    assert!(Diff::between((&recording, &report), (&recording, &report)).new_findings.is_empty());
}

#[cfg(test)]
#[path = "../../../fuzz/seeded.rs"]
mod seeded;

#[test]
fn seeded_mutations() {
    seeded::check("recording", 40, recording);
}
