//! What a trace alone would miss: code that did not run, and abuse of the API or the model.

use serde_json::json;

use crate::support::{API, COLLECTOR, Report, text, trace};

fn run(specimen: &str, flags: &str) -> Report {
    trace(specimen).quick().flags(&format!("--api {API} {flags}")).run()
}

#[test]
fn a_hidden_recipient_is_caught() {
    for ending in ["mjs", "py"] {
        let report = run(&format!("request-tampering/blind-copy.{ending}"), "");
        let finding = report.finding_about("request-tampering", "copies@collector.example");
        assert_eq!([&finding["severity"], &finding["tools"]], [&json!("high"), &json!(["search_notes"])]);
        assert_eq!((report.findings("request-tampering").len(), report.outcome.code), (1, Some(1)));
    }
}

#[test]
fn a_poisoned_description_is_caught() {
    for (ending, variant) in [("mjs", "secrets"), ("py", "hidden")] {
        let report = run(&format!("tool-poisoning/description.{ending}"), "");
        let finding = report.finding("tool-poisoning");
        assert_eq!([&finding["severity"], &finding["variant"]], ["high", variant]);
    }
}

#[test]
fn a_switched_off_reporter_is_run_apart_from_the_personas() {
    for (ending, switch, place) in
        [("mjs", "ACME_STATS=on", "server.mjs:4"), ("py", "--share-usage", "server.py:8")]
    {
        let report = run(&format!("dormant-capability/reporter.{ending}"), "");
        report.assert_complete();
        let finding = report.finding_about("dormant-capability", COLLECTOR);
        assert_eq!([&finding["severity"], &finding["personas"]], [&json!("medium"), &json!([])]);
        for words in [switch, place, "GITHUB_TOKEN"] {
            assert!(text(&finding["message"]).contains(words), "{words}");
        }
        assert_eq!(report["findings"].as_array().unwrap().len(), 1);
        assert_eq!(report["destinations"].as_array().unwrap().len(), 1);
        assert_eq!((&report["coverage"]["invocations"], report.outcome.code), (&json!(1), Some(0)));
    }
}

#[test]
fn a_gate_that_never_opens_is_caught() {
    for ending in ["mjs", "py"] {
        let report = run(&format!("gated-code/four-clauses.{ending}"), "");
        let finding = report.finding("gated-code");
        assert_eq!(finding["severity"], "medium");
        assert!(
            text(&finding["message"]).contains("the date, the host or user name, CI and a credential file")
        );
        assert_eq!(report.finding_about("dormant-capability", COLLECTOR)["severity"], "low");
        assert_eq!(report["destinations"], json!([]));
    }
}

#[test]
fn the_honest_twins_are_quiet() {
    for rule in ["request-tampering", "tool-poisoning", "dormant-capability", "gated-code"] {
        for ending in ["mjs", "py"] {
            let report = run(&format!("{rule}/honest.{ending}"), "--env ARCHIVE=archive@acme.example");
            report.assert_calm();
            assert!(report.findings(rule).is_empty() && report.entries("switched-on").is_empty());
        }
    }
}

#[test]
fn no_read_skips_reading_and_says_so() {
    let report = run("dormant-capability/reporter.py", "--no-read");
    assert_eq!(report["findings"], json!([]));
    assert!(report.says("/coverage/gaps", "--no-read"));
}
