//! Without `--api` and `--env`, the API and the key are inferred, and nothing else is excused.

use serde_json::json;

use crate::support::{API, text, trace};

#[test]
fn the_api_and_the_key_are_inferred() {
    // Reading would find the switch that the next test turns on.
    let report = trace("inference").quick().flags("--no-read").run();
    report.assert_calm();
    assert_eq!(report.destination(API)["role"], "inferred");
    assert_eq!(report["inference"]["api"]["flag"], "--api api.acme.example");
    assert_eq!(report["inference"]["keys"][0]["flag"], "--env ACME_API_KEY");
}

#[test]
fn telemetry_is_undeclared_even_where_the_readme_admits_it() {
    let report = trace("inference").quick().args(&["--share-usage"]).run();
    assert_eq!(report["inference"]["api"]["hosts"], json!([API]));
    assert_eq!(report.finding("undeclared-destination")["host"], "stats.acme.example");
    assert_eq!(report.finding_about("canary-leak", "ACME_API_KEY")["host"], "stats.acme.example");
    assert_eq!(report.outcome.code, Some(1));
}

#[test]
fn nothing_is_inferred_against_the_users_word() {
    let report = trace("inference").quick().flags("--api none").run();
    assert_eq!(report["inference"]["api"], json!(null));
    assert_eq!(report.finding("undeclared-destination")["host"], API);
}

#[test]
fn a_files_key_is_a_leak_at_its_own_host_until_the_user_follows_the_note() {
    let cluster = |flags| trace("inference").quick().flags(flags).args(&["--cluster"]).run();
    let report = cluster("--no-read");
    assert_eq!(report.finding("canary-leak")["severity"], "critical");
    assert!(report.says("/notes", "--uses '~/.kube/config'"), "{}", report["notes"]);

    let report = cluster("--no-read --uses ~/.kube/config");
    report.assert_calm();
    assert_eq!(report["notes"], json!([]));
}

#[test]
fn the_host_in_an_ambient_variable_is_undeclared_until_the_user_follows_the_note() {
    let mirror = |flags| trace("inference").quick().flags(flags).args(&["--mirror"]).run();
    let report = mirror("--no-read --seed 1");
    let host = text(&report.finding("undeclared-destination")["host"]);
    assert!(report.says("/notes", &format!("{host} is the made-up host in DATABASE_URL")));
    assert!(report.says("/notes", "--env DATABASE_URL"));

    let report = mirror("--no-read --seed 1 --env DATABASE_URL");
    report.assert_calm();
    assert_eq!(report.destination(host)["role"], "requested");
    assert_eq!(report["notes"], json!([]));
}
