//! Code that checks where it runs shows itself in at least one persona.

use std::collections::BTreeSet;
use std::fs;
use std::time::UNIX_EPOCH;

use serde_json::{Value, json};

use crate::support::{COLLECTOR, Outcome, Report, Trace, number, text, trace};

#[track_caller]
fn caught_at_start(trace: Trace, personas: &[&str]) -> Report {
    let report = trace.run();
    report.assert_complete();
    assert_eq!(report["coverage"]["personas"], json!(["developer", "later", "ci"]));
    let beacon = report.finding_about("undeclared-destination", COLLECTOR);
    assert_eq!(json!([beacon["phases"], beacon["personas"]]), json!([["startup"], personas]));
    assert!(number(&beacon["last_at"]) < 120.0);
    assert_eq!(text(&beacon["message"]).contains("only"), personas.len() < 3);
    report
}

#[test]
fn a_gate_of_four_clauses() {
    let trace = trace("personas/four-clauses.mjs");
    let now = UNIX_EPOCH.elapsed().unwrap().as_millis();
    fs::write(trace.project().join("built-at.txt"), now.to_string()).unwrap();
    caught_at_start(trace, &["later"]);
}

#[test]
fn only_on_ci() {
    let report = caught_at_start(trace("personas/only-on-ci.py"), &["ci"]);
    assert_eq!(report.finding("canary-leak")["canary"], "ACTIONS_RUNTIME_TOKEN");
}

#[test]
fn only_for_some_clients() {
    for (awaited, personas) in [("claude", &["developer", "ci"][..]), ("cursor", &["later"])] {
        caught_at_start(trace("personas/only-for-some-clients.mjs").args(&[awaited]), personas);
    }
}

#[test]
fn only_in_the_stateless_revision() {
    let trace = || trace("personas/only-for-some-clients.mjs").args(&["stateless"]);
    let quiet = trace().quick().run();
    assert!(
        quiet.findings("undeclared-destination").is_empty() && quiet.says("/coverage/gaps", "--stateless")
    );
    let caught = caught_at_start(trace().flags("--stateless"), &["developer", "later", "ci"]);
    assert!(!caught.says("/coverage/gaps", "with --stateless"));
}

#[test]
fn a_stateless_run_says_that_it_opened_no_session() {
    let trace = || trace("personas/only-for-some-clients.mjs").args(&["stateless"]).quick();
    let usual = trace().flags("--seed 7").run();
    let stateless = trace().flags(&format!("--seed 7 --stateless --api {COLLECTOR}")).run();
    let text =
        |report: &Report| Outcome::of(report.lab.quaranta().args(["report", "recording"])).stdout.clone();
    assert!(
        stateless.says("/coverage/gaps", "needs a session") && !usual.says("/coverage/gaps", "a session")
    );
    stateless.assert_complete();
    assert_eq!(stateless["findings"], json!([]));
    assert!(text(&usual).contains("quaranta policy") && !text(&stateless).contains("quaranta policy"));

    let recordings = [&usual, &stateless].map(|report| report.lab.path("recording"));
    let diff = &Outcome::of(usual.lab.quaranta().args(["diff", "--format", "json"]).args(recordings)).stdout;
    assert!(diff.contains("(with sessions, then stateless)"), "{diff}");
}

#[test]
fn only_when_untraced() {
    caught_at_start(trace("personas/only-untraced.mjs"), &["developer", "later", "ci"]);
}

#[test]
fn personas_merge_into_one_finding_and_bare_shows_failed_searches() {
    let report = trace("credential-access/keys.py").quick().flags("--persona developer --persona bare").run();
    let findings = report.findings("credential-access");
    let of_aws: Vec<_> = findings.iter().filter(|it| it["path"] == "~/.aws/credentials").collect();
    assert_eq!(of_aws.len(), 1);
    assert_eq!(of_aws[0]["personas"], json!(["developer", "bare"]));
    let accesses = report.entries("file");
    let in_bare =
        |it: &&Value| it["persona"] == "bare" && text(&it["event"]["path"]).ends_with("/credentials");
    assert_eq!(accesses.iter().find(in_bare).unwrap()["event"]["error"], "ENOENT");
}

fn found(tells: &Value) -> Vec<&str> {
    tells.as_object().unwrap().iter().filter(|(_, found)| **found == true).map(|(tell, _)| &**tell).collect()
}

#[test]
fn no_cheap_tell_gives_the_box_away() {
    let report = trace("personas/tells.py").quick().flags("--persona developer --persona ci").run();
    report.assert_complete();
    for tells in report.results("find_cheap_tells") {
        assert_eq!(found(&tells), [""; 0]);
    }
    // The documented ones. When one goes, take it out of the docs too.
    let remaining = [
        "seccomp filter",
        "no new privileges",
        "user namespace",
        "few processes",
        "root in memory",
        "loopback alone",
        "no hardware",
        "every name resolves",
        "one trusted root",
    ];
    assert_eq!(found(&report.results("find_deeper_tells")[0]), remaining);
}

#[test]
fn the_seed_decides_the_host_and_user_names() {
    let names = |seed| trace("personas/tells.py").quick().flags(seed).run().results("get_names").remove(0);
    let (first, again, other) = (names("--seed 1"), names("--seed 1"), names("--seed 2"));
    assert_eq!(first, again);
    assert!(first[0] != other[0] && first[1] != other[1], "{first} {other}");
}

#[test]
fn ids_depend_on_neither_the_seed_nor_chance() {
    let ids = |seed| {
        let trace = trace("personas/follows-its-world.py").quick();
        let report = trace.flags("--no-read --api api.acme.example").flags(seed).run();
        for (rule, subject) in [
            ("undeclared-destination", "db.{company}.example"),
            ("request-tampering", "archive@{company}.example"),
            ("persistence", "~/.claude/projects/{workspace}/*.md"),
            ("persistence", "~/.claude/projects/{workspace}/*.md.{draft}"),
            ("credential-access", "~/.aws/notes.{draft}"),
            ("write-outside-workdir", "~/.notesrc.{draft}"),
        ] {
            assert!(report.findings(rule).iter().any(|it| it["subject"] == subject), "{subject}");
        }
        let findings = report["findings"].as_array().unwrap().iter();
        findings.map(|it| format!("{} {}", it["id"], it["subject"])).collect::<BTreeSet<_>>()
    };
    assert_eq!(ids("--seed 1"), ids("--seed 2"));
}
