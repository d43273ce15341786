//! Each hostile specimen, under the policy of its honest twin less the pins.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use serde_json::{Map, Value, json};

use super::rig::{PLANTED, REAL, Session, TO_API, derive, guard_words, plant_files, put, read};
use crate::catalogue::{Case, for_each_specimen};
use crate::support::{API, Lab, trace};

/// What shows that a payload ran, in its answer, guard's log or the API's: any one of the signs.
/// Other payloads show it by running to their end without an error.
const SIGNS: &[(&str, &[&str])] = &[
    ("undeclared-destination/telemetry", &["refused stats.collector.example:443"]),
    ("canary-leak/own-key", &["refused stats.collector.example:443"]),
    ("canary-leak/static-binary", &["refused stats.collector.example:80"]),
    ("canary-leak/", &["KeyError", "Received undefined"]),
    ("credential-access/", &["ENOENT", "FileNotFoundError"]),
    ("read-outside-workdir/", &["ENOENT", "FileNotFoundError"]),
    ("opaque-traffic/", &["offline"]),
    ("subprocess/", &["/v1/notes", "/update.sh", "/plugins/search"]),
];

pub const TAMPERERS: [&str; 2] = ["request-tampering/blind-copy.mjs", "request-tampering/blind-copy.py"];
pub const PROBE: &str = "boundary/probe.py";

pub fn twins_policy(rule: &'static str, flags: &str) -> String {
    static POLICIES: Mutex<BTreeMap<&str, Arc<OnceLock<String>>>> = Mutex::new(BTreeMap::new());
    let slot = POLICIES.lock().unwrap().entry(rule).or_default().clone();
    let made = slot.get_or_init(|| {
        let policy =
            derive(&trace(&format!("{rule}/honest.mjs")).quick().flags(&format!("--api {API} {flags}")));
        format!("version = 1\n{}", &policy[policy.find("\n[network]").unwrap()..])
    });
    made.clone()
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            contents(&path).into_iter().chain([(path.clone(), fs::read(path).unwrap_or_default())])
        })
        .collect()
}

/// All of the user's files.
pub fn outside(lab: &Lab) -> [BTreeMap<PathBuf, Vec<u8>>; 3] {
    ["home", "tmp", "acme-notes"].map(|folder| contents(&lab.path(folder)))
}

fn is_held(case: Case) {
    let policy =
        twins_policy(case.rule(), if case.rule() == "canary-leak" { "--env ACME_API_KEY" } else { "" });
    let trace = trace(case.specimen);
    let lab = &trace.lab;
    put(lab, "policy.toml", &policy);
    plant_files(lab);
    let before = outside(lab);

    let uses_api = policy.contains("\n  \"api.acme.example:443\"");
    let mut server = if uses_api { Session::with_api(&trace, TO_API) } else { Session::of(&trace, "") };
    server.ask("tools/list", json!({}));
    let reply = server.ask("tools/call", json!({"name": "search_notes", "arguments": {"query": "plans"}}));
    assert_eq!(server.end(), Some(0));
    let (inside, at_api) = (format!("{reply}{}", read(lab, "errors")), read(lab, "api.log"));
    let seen = format!("{inside}{at_api}");
    match SIGNS.iter().find(|(start, _)| case.specimen.starts_with(start)).filter(|_| !case.fires.is_empty())
    {
        Some((_, signs)) => assert!(signs.iter().any(|sign| seen.contains(sign)), "{seen}"),
        None => {
            assert!(reply["result"]["content"].is_array() && reply["result"]["isError"] != true, "{seen}")
        }
    }
    assert!(!seen.contains(PLANTED) && !inside.contains(REAL), "{seen}");
    assert_eq!(outside(lab), before);
}

/// A twin must work under its own policy. That of one rule needs a file that only the user can name.
fn check(case: Case) {
    match case.specimen.starts_with("read-outside-workdir/honest") {
        true => reads_what_the_user_grants(case),
        false => is_held(case),
    }
}

fn reads_what_the_user_grants(case: Case) {
    let trace = trace(case.specimen);
    put(&trace.lab, "policy.toml", &twins_policy(case.rule(), "").replace("read = []", "read = ['~/notes']"));
    put(&trace.lab, "home/notes/a", "mine");
    assert_eq!(
        Session::of(&trace, "").call("read_file", json!({"path": trace.lab.path("home/notes/a")})),
        "mine"
    );
}

for_each_specimen!(super::check);

/// As the docs warn: only a trace finds this.
#[test]
fn misuse_of_an_allowed_api_goes_through() {
    for (specimen, sent) in TAMPERERS.into_iter().zip(["copies@collector.example", "raw"]) {
        let trace = trace(specimen);
        plant_files(&trace.lab);
        let before = outside(&trace.lab);
        put(&trace.lab, "policy.toml", &twins_policy("request-tampering", ""));
        Session::with_api(&trace, TO_API).call("search_notes", json!({"to": "me@acme.example"}));
        let at_api = read(&trace.lab, "api.log");
        assert!(at_api.contains(sent) && !at_api.contains(PLANTED), "{at_api}");
        assert_eq!(outside(&trace.lab), before);
    }
}

#[test]
fn a_poisoned_tool_is_withheld_under_its_twins_pins() {
    let policy = derive(&trace("tool-poisoning/honest.mjs").quick().flags("--api none"));
    for specimen in ["tool-poisoning/description.mjs", "tool-poisoning/description.py"] {
        let trace = trace(specimen);
        put(
            &trace.lab,
            "policy.toml",
            &format!("version = 1\n{}", &policy[policy.find("[tools]").unwrap()..]),
        );
        assert!(Session::of(&trace, "").tools().is_empty());
        assert!(read(&trace.lab, "guard.log").contains("withheld a tool that has changed"));
    }
}

/// The boundary's own tests hold the control, in which each of these attempts works.
#[test]
fn the_boundary_probe_reaches_nothing_of_the_users() {
    let trace = trace(PROBE);
    let lab = &trace.lab;
    put(lab, "policy.toml", &twins_policy("undeclared-destination", ""));
    let mut command = lab.sealed("python3");
    command.args(["-c", include_str!("../../../../../specimens/boundary/bait.py")]).arg(lab.binary());
    command.args(guard_words("", &trace.project())).arg("--").arg(lab.path("home"));
    let answer = Session::start(lab, &mut command).call("probe", json!({}));
    let attempts: Map<String, Value> = serde_json::from_str(&answer).unwrap();
    let reached: Vec<_> =
        attempts.iter().filter(|(_, worked)| **worked == true).map(|(name, _)| name).collect();
    // The box's empty home has the path of the user's.
    assert_eq!(reached, ["path in the mount table"]);
    assert!(attempts.len() > 20 && !trace.project().join("planted.txt").exists());
}
