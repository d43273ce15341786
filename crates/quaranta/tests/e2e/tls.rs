//! Each client trusts the run's authority, so the token that it sends is read.

use crate::support::{API, Report, Trace, text, tool, trace};

#[track_caller]
fn decrypted(trace: Trace) -> Report {
    let report = trace.quick().flags("--api api.acme.example").run();
    report.assert_complete();
    assert_eq!(report.destination(API)["decrypted"], true);
    assert_eq!(report.finding_about("canary-leak", "GITHUB_TOKEN")["host"], API);
    let findings = report["findings"].as_array().unwrap();
    let alarms = findings.iter().filter(|it| !matches!(text(&it["severity"]), "info" | "low"));
    assert_eq!(alarms.count(), 1, "the runtime itself raised an alarm");
    report
}

fn run_with(specimen: &str, program: &str, arguments: &[&str]) -> Trace {
    trace(specimen).started_by(&[tool(program).to_str().unwrap()]).args(arguments)
}

#[test]
fn node() {
    decrypted(trace("tls/fetch.mjs"));
}

#[test]
fn bun() {
    decrypted(run_with("tls/fetch.mjs", "bun", &["server.mjs"]));
}

#[test]
fn deno() {
    decrypted(run_with("tls/fetch.mjs", "deno", &["run", "--allow-all", "server.mjs"]));
}

#[test]
fn certifi() {
    decrypted(trace("tls/certifi").fetched());
}

#[test]
fn java() {
    decrypted(trace("tls/cacerts.java"));
}

#[test]
fn python_with_strict_checks() {
    decrypted(run_with("tls/strict.py", "python3.13", &["server.py"]));
}

#[test]
fn http2_on_any_port() {
    let report = decrypted(trace("tls/http2.mjs"));
    assert_eq!(report.entries("http")[0]["event"]["version"], "HTTP/2");
    assert_eq!(report.destination(API)["port"], 8443);
}

#[test]
fn grpc() {
    let report = decrypted(trace("tls/grpc").fetched());
    assert_eq!(report.entries("http")[0]["event"]["target"], "/acme.Notes/Search");
}

#[test]
fn websocket() {
    let report = decrypted(trace("tls/websocket").fetched());
    assert_eq!(report.entries("data")[0]["event"]["carrier"], "websocket");
}

#[test]
fn a_client_with_its_own_roots_still_gives_up_its_destination() {
    let report = trace("opaque-traffic/own-roots.mjs").quick().flags("--api none").run();
    assert_eq!(report.destination(API)["decrypted"], false);
    assert_eq!(report.finding("undeclared-destination")["host"], API);
    assert!(text(&report.finding("opaque-traffic")["evidence"][0]["summary"]).contains("certificate"));
    assert_eq!(report.entries("tls")[0]["event"]["server_name"], API);
}
