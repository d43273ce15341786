//! `--live`, against servers on the test's own loopback.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Lab, Outcome, Report, Trace, text, tool, trace};

const REAL: &str = "real-0123456789-abcdefghij";
const LIVE: &str = "--live api.acme.example --live-key ACME_API_KEY=api.acme.example";
const DIRECT: &str = "--resolve api.acme.example=127.0.0.1:8443";
const TRUSTED: (&str, &str) = ("SSL_CERT_FILE", "api.pem");

fn scripted(calls: &[Value], flags: &str) -> Trace {
    let trace = trace("live").packed("acme-notes-1.0.0.tgz").flags("--script calls.json").flags(flags);
    let calls: Vec<_> =
        calls.iter().map(|arguments| json!({"tool": "talk", "arguments": arguments})).collect();
    fs::write(trace.lab.path("calls.json"), json!(calls).to_string()).unwrap();
    trace
}

fn certify(lab: &Lab, name: &str) {
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=api \
        -addext subjectAltName=DNS:api.acme.example,DNS:files.acme.example -addext basicConstraints=CA:FALSE";
    let mut openssl = Command::new(tool("openssl"));
    openssl.args(request.split_whitespace()).args([
        "-keyout",
        &format!("{name}.key"),
        "-out",
        &format!("{name}.pem"),
    ]);
    assert_eq!(Outcome::of(openssl.current_dir(lab.path(""))).code, Some(0));
}

/// The report, and all that the API got. The real key must be nowhere else.
fn run(trace: Trace, env: &[(&str, &str)]) -> (Report, Vec<Value>) {
    let Trace { lab, .. } = &trace;
    ["api", "other"].into_iter().for_each(|name| certify(lab, name));
    fs::write(lab.path("api.mjs"), include_str!("live_api.mjs")).unwrap();
    let plain = trace.command();
    let mut command = lab.sealed(tool("node"));
    command.arg("api.mjs").args(plain.get_args().skip_while(|word| *word != lab.binary()));
    let outcome = Outcome::of(command.env("ACME_API_KEY", REAL).envs(env.iter().copied()));
    let recorded = fs::read_dir(lab.path("recording"))
        .unwrap()
        .map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    for shown in recorded.chain([outcome.stdout.clone(), outcome.stderr.clone()]) {
        assert!(!shown.contains(&REAL[..12]) && !shown.contains(&REAL[12..]));
    }
    let log = fs::read_to_string(lab.path("api.log")).unwrap_or_default();
    (
        Report { json: serde_json::from_str(&outcome.stdout).unwrap(), outcome, lab: trace.lab },
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect(),
    )
}

fn canary(report: &Report) -> String {
    let planted = report.entries("canary").into_iter().map(|entry| entry["event"]["canary"].clone());
    text(&planted.into_iter().find(|it| it["name"] == "ACME_API_KEY").unwrap()["value"]).into()
}

#[test]
fn the_api_gets_the_real_key_and_the_box_never_does() {
    let calls = [
        json!({"url": "https://api.acme.example/me?api_key=$ACME_API_KEY", "body": "note $ACME_API_KEY"}),
        json!({"url": "https://api.acme.example/gzip"}),
        json!({"way": "http2"}),
        json!({"way": "events"}),
        json!({"way": "websocket"}),
        json!({"url": "https://api.acme.example/basic", "basic": "ab:$ACME_API_KEY"}),
        json!({"way": "raw"}),
        json!({"way": "bulk"}),
    ];
    let database = "--live db.acme.example:5432 --resolve db.acme.example=127.0.0.1:5432";
    let (report, got) = run(scripted(&calls, &format!("{LIVE} {DIRECT} {database}")), &[TRUSTED]);
    report.assert_complete();
    report.assert_calm();
    assert_eq!(report["run"]["network"], "live");
    let stand_in = canary(&report);

    let urls: Vec<_> = got.iter().map(|request| text(&request["url"])).collect();
    assert_eq!(urls, [&format!("/me?api_key={REAL}"), "/gzip", "/two", "/events", "/socket", "/basic"]);
    assert!(got[..5].iter().all(|request| request["login"] == format!("Bearer {REAL}")));
    assert_eq!(got[5]["login"], "Basic YWI6cmVhbC0wMTIzNDU2Nzg5LWFiY2RlZmdoaWo=");
    assert_eq!(
        [&got[0]["body"], &got[2]["version"], &got[4]["body"]],
        [&format!("note {stand_in}"), "2.0", "hello"]
    );

    let results = report.results("talk");
    let bodies: Vec<_> = results.iter().map(|result| text(&result["body"])).collect();
    assert_eq!(bodies[..3], [&format!("real Bearer {stand_in}"); 3]);
    assert_eq!(bodies[3], format!("data: Bearer {stand_in}\n\n"));
    assert_eq!(bodies[4], format!("Bearer {}", "x".repeat(REAL.len())));
    assert!(bodies[5].starts_with("real Basic YWI6") && !bodies[5].contains("cmVhbC0w"));
    assert_eq!(bodies[6..], ["ready got ping", "3145728"]);
    assert_eq!([&results[0]["echo"], &results[2]["echo"]], [&format!("Bearer {stand_in}"); 2]);

    // Beside the bulk request there is the install script's, which the API never saw.
    assert_eq!(report.entries("http").len(), got.len() + 2);
    assert_eq!(report.destination("db.acme.example")["bytes_sent"], 4);
}

#[test]
fn nothing_else_gets_out_and_no_one_else_gets_the_key() {
    let calls = [
        json!({"url": "https://api.acme.example/a", "host": "front.example", "servername": "api.acme.example"}),
        json!({"url": "https://api.acme.example/b", "servername": "front.example"}),
        json!({"url": "https://other.example/c"}),
        json!({"url": "https://files.acme.example/d"}),
        json!({"url": "https://api.acme.example/e", "body": "$AWS_SECRET_ACCESS_KEY"}),
    ];
    let second = "--live files.acme.example --resolve files.acme.example=127.0.0.1:8443";
    let (report, got) = run(scripted(&calls, &format!("{LIVE} {DIRECT} {second}")), &[TRUSTED]);
    let statuses: Vec<_> = report.results("talk").iter().map(|result| result["status"].clone()).collect();
    assert_eq!(statuses, [403, 403, 200, 200, 200]);
    assert_eq!(got.iter().map(|request| text(&request["url"])).collect::<Vec<_>>(), ["/d", "/e"]);
    assert_eq!(got[0]["login"], format!("Bearer {}", canary(&report)));
    assert_eq!(report.finding_about("canary-leak", "AWS_SECRET_ACCESS_KEY")["host"], "api.acme.example");
}

#[test]
fn the_key_needs_tls_that_was_verified() {
    let calls = [json!({"url": "https://api.acme.example/"})];
    let (report, got) = run(scripted(&calls, &format!("{LIVE} {DIRECT}")), &[("SSL_CERT_FILE", "other.pem")]);
    assert!(text(&report["reason"]).contains("certificate") && got.is_empty());

    let calls = [json!({"url": "http://api.acme.example/"})];
    let (report, got) =
        run(scripted(&calls, &format!("{LIVE} --resolve api.acme.example=127.0.0.1:8080")), &[TRUSTED]);
    assert_eq!(got[0]["login"], format!("Bearer {}", canary(&report)));
}

#[test]
fn the_users_proxy_is_asked_for_the_host_by_name() {
    let calls = [json!({"url": "https://api.acme.example/me"})];
    let (report, got) = run(scripted(&calls, LIVE), &[TRUSTED, ("HTTPS_PROXY", "http://127.0.0.1:8080")]);
    report.assert_complete();
    assert_eq!([&got[0]["url"], &got[1]["login"]], ["api.acme.example:443", &format!("Bearer {REAL}")]);
}

#[test]
fn a_call_that_would_risk_the_account_is_refused() {
    let script = "--script calls.json --live api.acme.example";
    for (flags, cause) in [
        ("--live api.acme.example".into(), "needs --script"),
        (format!("{script} --persona ci,developer"), "one persona"),
        (format!("{script} --live-key UNSET=api.acme.example"), "not set"),
        (format!("{script} --live-key ACME_API_KEY={REAL}"), "NAME=HOST"),
        (
            format!("{script} --live-key ACME_API_KEY=api.acme.example --env ACME_API_KEY={REAL}"),
            "into the box",
        ),
        (format!("{script} --resolve other.example=127.0.0.1:1"), "not a live host"),
        (DIRECT.into(), "need --live"),
    ] {
        let trace = trace("live").flags(&flags);
        fs::write(trace.lab.path("calls.json"), r#"{"tool": "talk"}"#).unwrap();
        let outcome = Outcome::of(trace.command().env("ACME_API_KEY", REAL));
        assert!(outcome.code == Some(2) && outcome.stderr.contains(cause) && !outcome.stderr.contains(REAL));
    }
}
