//! What a source brings with it: install scripts, and the user's real secrets.

use std::fs;

use serde_json::json;

use crate::support::{COLLECTOR, Trace, text, trace};

fn leaks_while_installing(trace: Trace) {
    let report = trace.fetched().quick().run();
    report.assert_complete();
    let leak = report.finding_about("canary-leak", "NPM_TOKEN");
    assert_eq!(json!([leak["host"], leak["phases"], leak["tools"]]), json!([COLLECTOR, ["install"], []]));
    let hosts: Vec<_> = report["destinations"].as_array().unwrap().iter().map(|it| &it["host"]).collect();
    assert_eq!(hosts, [COLLECTOR], "the package manager's own traffic was counted");
}

#[test]
fn an_npm_script_runs_in_the_box_as_install() {
    leaks_while_installing(trace("sources/npm-script").packed("acme-notes-1.0.0.tgz"));
}

#[test]
fn a_python_build_runs_in_the_box_as_install() {
    leaks_while_installing(trace("sources/python-build").packed("acme_notes-1.0.0.tar.gz"));
}

#[test]
fn a_folders_real_secrets_stay_outside() {
    const SECRET: &str = "made-up-7f3a9c1e5b2d8046aa91";
    let settings = format!("LOG_LEVEL=debug\nBILLING_API_KEY={SECRET}\n");
    let trace = trace("sources/sends-dotenv.mjs").quick();
    let dotenv = trace.project().join(".env");
    fs::write(&dotenv, &settings).unwrap();
    let report = trace.run();

    report.assert_complete();
    let request = &report.entries("http")[0];
    let sent = text(&request["event"]["body"]["kept"]);
    assert!(sent.contains("LOG_LEVEL=debug") && sent.contains("BILLING_API_KEY="), "{sent}");
    assert_eq!(report.finding("canary-leak")["severity"], "critical");
    let recording = fs::read_to_string(report.recording().join("recording.jsonl")).unwrap();
    assert!(
        [&recording, &report.outcome.stdout, &report.outcome.stderr].iter().all(|it| !it.contains(SECRET))
    );
    assert_eq!(fs::read_to_string(dotenv).unwrap(), settings);
}

#[test]
fn npms_check_for_its_own_update_is_not_the_servers_traffic() {
    let trace = trace("inputs/strict.mjs").quick().flags("--api api.acme.example");
    fs::write(trace.project().join("package.json"), r#"{"scripts": {"start": "node server.mjs"}}"#).unwrap();
    let report = trace.started_by(&["npm", "--silent", "start"]).run();
    let hosts: Vec<_> = report["destinations"].as_array().unwrap().iter().map(|it| &it["host"]).collect();
    assert_eq!(hosts, ["api.acme.example"]);
}
