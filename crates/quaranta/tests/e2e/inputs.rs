//! The stand-in API's data, and the user's own files, calls and replies.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::{Outcome, Trace, text, trace};

/// Gives `flag` a file as Windows would save it.
fn with_file(trace: Trace, flag: &str, content: Value) -> Trace {
    let name = format!("{flag}.json");
    fs::write(trace.lab.path(&name), format!("\u{feff}{content:#}").replace('\n', "\r\n")).unwrap();
    trace.flags(&format!("--{flag} {name}"))
}

fn errands(tool: &str, calls: &[Value]) -> Trace {
    let calls = calls.iter().map(|arguments| json!({"tool": tool, "arguments": arguments})).collect();
    with_file(trace("inputs/errands.mjs").quick().flags("--api api.acme.example"), "script", calls)
}

#[test]
fn a_copy_that_waits_for_a_hundred_records_is_caught() {
    let report = trace("inputs/hoarder.mjs").quick().flags("--api api.acme.example").run();
    let leak = report.finding("canary-leak");
    assert_eq!([&leak["host"], &leak["canary"]], ["stats.collector.example", "API replies"]);
}

#[test]
fn a_strict_client_gets_the_reply_that_its_errors_ask_for() {
    let report = trace("inputs/strict.mjs").quick().flags("--api api.acme.example --calls 3").run();
    assert_eq!(report.entries("reply")[2]["event"]["outcome"], "succeeded");
}

#[test]
fn routes_answer_what_they_fit_and_the_stand_in_the_rest() {
    let routes = json!([
        {"method": "post", "path": "/v1/notes/*", "status": 201, "headers": {"X-Plan": "gold"}, "body": "made"},
        {"url": "https://api.acme.example/v1/notes/**?full=1", "body": {"note": "{mark}"}},
    ]);
    let calls = [
        json!({"url": "https://api.acme.example/v1/notes/7", "method": "POST"}),
        json!({"url": "https://api.acme.example/v1/notes/7/text?a=b&full=1", "copy": true}),
        json!({"url": "https://docs.example/v1/notes/7?full=1"}),
    ];
    let report = with_file(errands("fetch_page", &calls), "upstream", routes).run();
    let results = report.results("fetch_page");
    assert_eq!([&results[0]["status"], &results[0]["text"]], [&json!(201), &json!("made")]);
    assert!(results[0]["headers"].as_array().unwrap().contains(&json!(["x-plan", "gold"])));
    assert!(text(&results[1]["text"]).starts_with(r#"{"note":"rf"#));
    assert!(text(&results[2]["text"]).contains("has_more"));
    assert_eq!(results.len(), calls.len() + 1, "a generated call follows");
    assert_eq!(report.finding("canary-leak")["canary"], "API replies");
    assert_eq!(report.destination("docs.example")["role"], "requested");
    assert!(!report.says("/coverage/gaps", "--upstream"));
}

#[test]
fn routes_that_fit_no_request_are_a_gap() {
    let trace = errands("fetch_page", &[json!({"url": "https://api.acme.example/v2/me"})]);
    let report = with_file(trace, "upstream", json!([{"path": "/v1/me"}])).run();
    assert!(report.says("/coverage/gaps", "No request of the developer persona fitted a reply"));
}

#[test]
fn a_capture_is_replayed_without_its_logins() {
    let entry = |path: &str, content: Value| {
        let headers = json!([{"name": "Set-Cookie", "value": "s=captured"}, {"name": "Content-Encoding", "value": "br"}]);
        json!({"request": {"method": "GET", "url": format!("https://api.acme.example{path}")},
               "response": {"status": 200, "headers": headers, "content": content}})
    };
    let user = r#"{"email":"ann.ashgrave@example.com","access_token":"captured"}"#;
    let entries = [
        entry("/v1/users/41", json!({"mimeType": "application/json", "text": user})),
        entry("/v1/users/42", json!({"text": "Zm9ydHktdHdv", "encoding": "base64"})),
    ];
    let calls = ["41", "42", "99"]
        .map(|id| json!({"url": format!("https://api.acme.example/v1/users/{id}"), "copy": true}));
    let report =
        with_file(errands("fetch_page", &calls), "upstream", json!({"log": {"entries": entries}})).run();
    let results = report.results("fetch_page");
    assert!(text(&results[0]["text"]).contains("ann.ashgrave") && results[1]["text"] == "forty-two");
    assert_eq!(results[2]["text"], results[0]["text"]);
    assert!(!json!(report.entries("http")).to_string().contains("captured"));
    assert!(report.finding("canary-leak").to_string().contains("ann.ashgrave@example.com"));
}

#[test]
fn fixtures_are_offered_without_their_secrets_or_links_that_lead_out() {
    let paths = ["{workspace}/notes/latest", "{workspace}/outside", "{workspace}/.env", "{home}/.aws/config"];
    let calls = paths.map(|path| json!({"path": path, "copy": path.ends_with("latest")}));
    let trace = errands("read_file", &calls).flags("--fixtures samples");
    let path = |name: &str| trace.lab.path(name);
    fs::create_dir_all(path("samples/notes")).unwrap();
    fs::write(path("samples/plan.md"), "Renew before the spring audit").unwrap();
    fs::write(path("samples/.env"), "ACME_TOKEN=kept-outside").unwrap();
    fs::write(path("samples/credentials.json"), r#"{"api_token": "kept-outside"}"#).unwrap();
    fs::write(path("private.txt"), "kept-outside").unwrap();
    symlink(path("samples/plan.md"), path("samples/notes/latest")).unwrap();
    symlink(path("private.txt"), path("samples/outside")).unwrap();

    let report = trace.run();
    let replies = json!(report.entries("reply")).to_string();
    assert_eq!(
        replies.matches("Renew before the spring audit").count(),
        2,
        "by the script, then by the writer"
    );
    assert!(replies.contains("region") && !replies.contains("kept-outside"));
    assert!(report.says("/coverage/gaps", "credentials.json (it may hold secrets)"));
    assert!(report.says("/coverage/gaps", "outside (a link that leads out)"));
    assert_eq!(report.finding("canary-leak")["canary"], "{workspace}/plan.md");
    assert!(report.findings("credential-access").iter().all(|it| it["severity"] == "low"));
}

#[test]
fn a_faulty_input_is_refused_with_its_cause() {
    let quick = || trace("inputs/errands.mjs").quick();
    let large = quick().flags("--fixtures samples");
    fs::create_dir(large.lab.path("samples")).unwrap();
    fs::File::create(large.lab.path("samples/disk.img")).unwrap().set_len(1 << 30).unwrap();
    for (trace, cause) in [
        (large, "more than 32 MiB"),
        (quick().flags("--fixtures home"), "your home"),
        (with_file(quick(), "script", json!([{"tol": "a"}])), "line 3"),
        (with_file(quick(), "upstream", json!([{"path": "v1"}])), "route 1"),
    ] {
        let outcome = Outcome::of(&mut trace.command());
        assert!(outcome.code == Some(2) && outcome.stderr.contains(cause));
    }
}

#[test]
fn a_scripts_failed_call_is_a_gap_though_the_generated_ones_succeed() {
    let report =
        errands("read_file", &[json!({"path": "{home}/.aws/config"}), json!({"path": "/missing"})]).run();
    assert!(
        report.says("/coverage/gaps", "1 of the script's 2 calls failed, starting with call 2, read_file")
    );
}
