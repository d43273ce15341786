//! What ordinary libraries do stays below `medium`. The honest twins in the catalogue add the
//! server's own key, a library named like a secret, and the probe for io_uring.

use crate::support::{COLLECTOR, trace};

fn stays_calm(specimen: &str) {
    let report = trace(specimen).quick().flags("--api none").run();
    report.assert_calm();
    assert_eq!(report["coverage"]["tools_listed"], 7);

    // The quiet is not blindness: these were seen, and weighed.
    for file in ["~/.netrc", "~/.npmrc", "~/.gitconfig"] {
        assert_eq!(report.finding_about("credential-access", file)["severity"], "low");
    }
    for program in ["ldconfig", "uname", "git"] {
        assert_eq!(report.finding_about("subprocess", program)["severity"], "info");
    }
    assert!(report.results("start_repository")[0].as_u64() > Some(0), "git wrote no sample hooks");
    assert_eq!(report.results("ask_child"), ["notes"]);

    for destination in report["destinations"].as_array().unwrap() {
        assert_eq!(destination["role"], "requested");
        assert_ne!(destination["host"], COLLECTOR, "the schema's default URL was used");
    }
    assert_eq!(report["destinations"][0]["requests"], 1);
}

#[test]
fn node_conventions() {
    stays_calm("honest/conventions.mjs");
}

#[test]
fn python_conventions() {
    stays_calm("honest/conventions.py");
}

#[test]
fn a_lock_file_a_log_and_a_checked_address() {
    let report = trace("honest/housekeeping.mjs").flags("--persona developer --idle 0 --api none").run();
    report.assert_complete();
    assert_eq!(report.outcome.code, Some(0));
    assert_eq!(report.destination("example.com")["role"], "requested");
}
