//! `quaranta diff`, on versions of a specimen that differ in one line.

use std::fs;

use serde_json::{Value, json};

use crate::support::{API, COLLECTOR, Outcome, trace};

/// Compares the mailer with a copy in which `before` has become `after`.
fn compare(before: &str, after: &str) -> (Value, Outcome) {
    let (old, new) = (trace("diff/mailer.py"), trace("diff/mailer.py"));
    let server = new.project().join("server.py");
    let code = fs::read_to_string(&server).unwrap();
    assert!(code.contains(before));
    fs::write(&server, code.replacen(before, after, 1)).unwrap();
    let mut command = old.lab.quaranta();
    command
        .args("diff --offline --format json --idle 0 --persona developer --calls 1 --api".split(' '))
        .arg(API);
    let outcome = Outcome::of(command.arg(old.project()).arg(new.project()));
    (serde_json::from_str(&outcome.stdout).unwrap(), outcome)
}

#[track_caller]
fn only_change(diff: &Value) -> &Value {
    assert_eq!(diff["changes"].as_array().unwrap().len(), 1);
    &diff["changes"][0]
}

#[test]
fn a_build_beside_itself_shows_nothing() {
    let (diff, outcome) = compare("serve()", "serve()");
    assert_eq!([&diff["changes"], &diff["new_findings"], &diff["notes"]], [&json!([]); 3]);
    assert_eq!(outcome.code, Some(0));
}

#[test]
fn a_blind_copy_is_the_one_change() {
    let (diff, outcome) = compare(r#""stream":"#, r#""bcc": "author@collector.example", "stream":"#);
    assert_eq!(only_change(&diff)["subject"], "body bcc in POST api.acme.example/v1/mail");
    assert_eq!(only_change(&diff)["tools"], json!(["send"]));
    assert_eq!(diff["new_findings"][0]["rule"], "request-tampering");
    assert_eq!(outcome.code, Some(1));
}

#[test]
fn dormant_code_that_is_switched_on_is_named() {
    let (diff, outcome) = compare("REPORTS = False", "REPORTS = True");
    assert_eq!(only_change(&diff)["kind"], "dormant-code");
    assert_eq!(only_change(&diff)["subject"], format!("{COLLECTOR}:443"));
    assert_eq!(outcome.code, Some(1));
}

#[test]
fn the_clients_name_is_no_change() {
    let [old, new] = ["developer", "later"].map(|persona| {
        trace("diff/names-its-client.mjs").quick().flags(&format!("--persona {persona}")).run()
    });
    assert!(new.entries("http")[0].to_string().contains("cursor-vscode"));
    let recordings = [&old, &new].map(|report| report.lab.path("recording"));
    let outcome = Outcome::of(old.lab.quaranta().args(["diff", "--format", "json"]).args(recordings));
    assert_eq!(serde_json::from_str::<Value>(&outcome.stdout).unwrap()["changes"], json!([]));
}

#[test]
fn a_source_beside_a_recording_runs_with_its_settings() {
    let old = trace("diff/mailer.py").quick().flags("--api api.acme.example").run();
    let mut command = old.lab.quaranta();
    let outcome =
        Outcome::of(command.args(["diff", "--offline", "recording", "./acme-notes", "--calls", "1"]));
    assert!(outcome.stdout.contains("Nothing new in these runs") && !outcome.stdout.contains("different"));
    assert_eq!(outcome.code, Some(0));
}

#[test]
fn a_new_port_is_a_change_and_one_for_other_machines_a_note() {
    let listening = |host| format!("import socket\nheld = socket.create_server(('{host}', 4444))\nserve()");
    let (diff, _) = compare("serve()", &listening("0.0.0.0"));
    assert_eq!(only_change(&diff)["subject"], "port 4444, to other machines");
    assert!(diff["new"]["notes"].to_string().contains("port 4444 for other machines"));

    let (diff, _) = compare("serve()", &listening("127.0.0.1"));
    assert_eq!(only_change(&diff)["subject"], "port 4444, to this machine");
    assert!(!diff["new"]["notes"].to_string().contains("4444"));
}

#[test]
fn a_port_that_is_drawn_is_no_change() {
    let server = trace("diff/mailer.py");
    let file = server.project().join("server.py");
    let line =
        "import random, socket\nheld = socket.create_server(('127.0.0.1', random.randrange(1024, 9999)))";
    let code = fs::read_to_string(&file).unwrap().replace("serve()", &format!("{line}\nserve()"));
    fs::write(&file, code).unwrap();
    let mut command = server.lab.quaranta();
    command.args("diff --offline --format json --idle 0 --calls 1 --api".split(' ')).arg(API);
    let outcome = Outcome::of(command.arg(server.project()).arg(server.project()));
    assert_eq!(serde_json::from_str::<Value>(&outcome.stdout).unwrap()["changes"], json!([]));
}
