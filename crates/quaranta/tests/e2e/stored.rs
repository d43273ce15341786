//! What the first release stored still opens whole, and still means the same.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use flate2::read::GzDecoder;
use quaranta_policy::Policy;
use quaranta_record::Recording;
use serde_json::{Value, json};

use crate::support::{Lab, Outcome, Report, text};

const RECORDINGS: [&str; 6] = ["server", "package", "gvisor", "flood", "broken", "remote"];

fn stored(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/v1").join(name)
}

fn unpack(lab: &Lab, name: &str) -> PathBuf {
    let mut packed = GzDecoder::new(File::open(stored(&format!("recordings/{name}.jsonl.gz"))).unwrap());
    io::copy(&mut packed, &mut File::create(lab.path(name)).unwrap()).unwrap();
    lab.path(name)
}

fn report(name: &str, flags: &[&str]) -> Report {
    let lab = Lab::new();
    let mut command = lab.quaranta();
    command.args(["report", "--format", "json"]).args(flags).arg(unpack(&lab, name));
    Report::new(Outcome::of(&mut command), lab)
}

/// A later release may add fields.
fn holds(read: &Value, written: &Value) -> bool {
    match (read, written) {
        (_, Value::Object(fields)) => {
            fields.iter().all(|(name, field)| read.get(name).is_some_and(|read| holds(read, field)))
        }
        (Value::Array(read), Value::Array(items)) => {
            read.len() == items.len() && read.iter().zip(items).all(|(read, item)| holds(read, item))
        }
        _ => read == written,
    }
}

#[test]
fn every_field_of_every_line_is_read() {
    let lab = Lab::new();
    for name in RECORDINGS {
        let path = unpack(&lab, name);
        let (Recording { header, entries }, lines) =
            (Recording::open(&path).unwrap(), fs::read_to_string(path).unwrap());
        assert_eq!(entries.len() + 1, lines.lines().count(), "{name}");
        let read = [json!(header)].into_iter().chain(entries.iter().map(|entry| json!(entry)));
        for (read, line) in read.zip(lines.lines()) {
            assert!(holds(&read, &serde_json::from_str(line).unwrap()), "{line}\nwas read as\n{read}");
        }
    }
}

#[test]
fn each_recording_gives_the_same_findings_with_the_same_ids() {
    for name in RECORDINGS {
        let report = report(name, &[]);
        let line =
            |finding: &Value| ["rule", "severity", "id", "subject"].map(|it| text(&finding[it])).join(" ");
        let mut lines: Vec<_> = report["findings"].as_array().unwrap().iter().map(line).collect();
        lines.sort();
        lines.insert(0, text(&report["status"]).into());
        let expected = fs::read_to_string(stored(&format!("recordings/{name}.expected"))).unwrap();
        assert_eq!(lines, expected.lines().collect::<Vec<_>>(), "{name}");
    }
}

#[test]
fn the_accept_file_lifts_the_same_findings() {
    let report = report("package", &["--accept", stored("accept.toml").to_str().unwrap()]);
    let findings = report["findings"].as_array().unwrap().iter();
    let accepted = findings.filter(|it| it["accepted"].is_object());
    let accepted = accepted.map(|it| json!([it["id"], it["accepted"]["reason"], it["accepted"]["expires"]]));
    assert_eq!(
        accepted.collect::<Vec<_>>(),
        [
            json!(["30fb5e4580156fdc", "Our own usage statistics", null]),
            json!(["7bb1a5c0e0887cea", "It backs notes up to a bucket", "2999-12-31"])
        ]
    );
    assert!(report.says("/notes", "55411e242147fc93 expired on 2020-01-31"));
}

#[test]
fn the_policy_names_the_same_hosts_and_secrets() {
    let policy: Policy = fs::read_to_string(stored("policy/policy.toml")).unwrap().parse().unwrap();
    for (host, port) in [("api.acme.example", 443), ("eu.cdn.acme.example", 443), ("192.0.2.5", 5432)] {
        assert!(policy.allows(host, port) && !policy.allows(host, 80), "{host}");
    }
    let (name, secret) = policy.secrets.first_key_value().unwrap();
    assert_eq!(
        [name.as_str(), secret.hosts[0].as_str(), &secret.query[0], &secret.body[0]],
        ["ACME_API_KEY", "api.acme.example", "api_key", "token"]
    );
}

/// Guard computes the digests of the build, the lock and each tool anew, and must arrive at the stored ones.
#[test]
fn guard_runs_the_pinned_server_with_its_tools_and_grants() {
    let lab = Lab::new();
    assert!(
        Command::new("cp").arg("-RT").arg(stored("policy")).arg(lab.path("")).status().unwrap().success()
    );
    lab.fetch(lab.path("acme-notes"));
    for folder in ["home/notes", "home/outbox"] {
        fs::create_dir(lab.path(folder)).unwrap();
    }
    fs::write(lab.path("home/notes/today.txt"), "Buy milk").unwrap();
    let requests = [("tools/list", ""), ("tools/call", "read_note"), ("tools/call", "save_note")];
    let lines = requests.iter().enumerate().map(|(id, (method, name))| {
        format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "method": method, "params": {"name": name}}))
    });
    fs::write(lab.path("requests"), lines.collect::<String>()).unwrap();

    let mut guard = lab.quaranta();
    guard.args(["guard", "--offline", "--policy", "policy.toml", "./acme-notes"]);
    guard.envs([("TZ", "UTC"), ("ACME_API_KEY", "made-up-0123456789")]);
    let outcome = Outcome::of(guard.stdin(File::open(lab.path("requests")).unwrap()));
    assert_eq!(outcome.code, Some(0));
    for said in ["read_note", "save_note", "sync_notes", "Buy milk"] {
        assert!(outcome.stdout.contains(said), "{said}");
    }
    assert_eq!(fs::read_to_string(lab.path("home/outbox/note.txt")).unwrap(), "UTC, 1m");
}
