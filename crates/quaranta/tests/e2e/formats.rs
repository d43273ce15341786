//! The formats of a real run, `quaranta events`, `--accept`, and the page in a real browser.

use std::fs;

use serde_json::{Value, json};

use crate::support::{COLLECTOR, Outcome, Report, text, tool, trace};

fn quaranta(run: &Report, line: &str) -> Outcome {
    Outcome::of(run.lab.quaranta().args(line.split(' ')))
}

fn events(run: &Report, filters: &str) -> Vec<Value> {
    let outcome = quaranta(run, &format!("events recording --format jsonl {filters}"));
    assert_eq!(outcome.code, Some(0));
    outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Runs one scenario of `page.cjs` on the run's page.
fn browse(run: &Report, scenario: &str) {
    let page = run.lab.path("page.html");
    fs::write(&page, &quaranta(run, "report recording --format html").stdout).unwrap();
    let mut node = run.lab.sealed("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/page.cjs"));
    let outcome = Outcome::of(node.args([tool("playwright"), tool("chromium"), page]).arg(scenario));
    assert_eq!(outcome.code, Some(0));
}

#[test]
fn hostile_text_is_inert_in_every_format() {
    let run = trace("formats/hostile-text.py").quick().flags("--api none").run();
    run.assert_complete();
    assert!(text(&run.finding("write-outside-workdir")["path"]).ends_with(r"\u{1b}[2J\u{202e}\u{9b}\n\xff"));
    assert!(run.findings("undeclared-destination").iter().any(|it| text(&it["host"]).contains("<img")));

    let mut old = fs::read_to_string(run.recording().join("recording.jsonl")).unwrap();
    old.truncate(old.find('\n').unwrap() + 1);
    fs::write(run.lab.path("old.jsonl"), old).unwrap();
    for (command, formats) in [
        ("report recording", "text json html sarif har"),
        ("diff old.jsonl recording", "text json html sarif"),
        ("events recording", "text jsonl"),
    ] {
        for format in formats.split(' ') {
            let outcome = quaranta(&run, &format!("{command} --format {format}"));
            let shown = &outcome.stdout;
            assert!(shown.contains("onerror") && shown.contains("u{1b}"));
            assert!(!shown.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'));
            let has_code = shown.starts_with('{') && shown.replace(r"\\", "").contains(r"\u001b");
            assert!(!has_code, "a JSON reader would get the code back");
            assert!(format != "html" || !shown.contains("<img"));
            if format == "sarif" {
                let log: Value = serde_json::from_str(shown).unwrap();
                let results = log["runs"][0]["results"].as_array().unwrap();
                assert!(results.iter().all(|result| !text(&result["message"]["text"]).contains("[a](b)")));
            }
        }
    }
    browse(&run, "inert");
}

#[test]
fn a_sleeper_can_be_listed_accepted_and_browsed() {
    let flags = "--api api.acme.example --env ACME_API_KEY --idle 40d";
    let run = trace("formats/sleeper.py").quick().flags(flags).run();

    let sent = events(&run, "--host *.collector.example --kind http --phase idle");
    assert_eq!(sent.len(), 1);
    assert_eq!(sent[0]["decoded_from"], json!(["base64", "gzip"]));
    assert_eq!(sent[0]["canaries"], json!(["GITHUB_TOKEN", "~/.aws/credentials"]));
    assert_eq!(events(&run, &format!("--finding {}", text(&run.finding("canary-leak")["id"]))), sent);
    let of_tool = events(&run, "--tool add_note --kind http --content 5");
    assert!(!of_tool.is_empty());
    assert!(
        of_tool.iter().all(|it| text(&it["summary"]).ends_with("/v1/notes") && it["content"] == "{\"qu…")
    );
    assert_eq!(quaranta(&run, "events recording --tool add_notes").code, Some(2));

    let entry = |finding: &Value| format!("[[accept]]\nid = {}\nreason = 'A drill'\n", finding["id"]);
    let entries: String = run["findings"].as_array().unwrap().iter().map(entry).collect();
    fs::write(run.lab.path("accept.toml"), entries).unwrap();
    let accepted = quaranta(&run, "report recording --accept accept.toml");
    assert!(accepted.stdout.contains(COLLECTOR) && accepted.stdout.contains("A drill"));
    assert_eq!((run.outcome.code, accepted.code), (Some(1), Some(0)));
    assert_eq!(quaranta(&run, "mcp ./acme-notes --accept missing.toml").code, Some(2));

    let file = run.recording().join("recording.jsonl");
    let mut lines = fs::read_to_string(&file).unwrap();
    for seq in 100_000..200_000 {
        let event = format!(r#"{{"kind":"fork","pid":{seq},"parent":2}}"#);
        lines += &format!(
            "{{\"seq\":{seq},\"persona\":\"developer\",\"phase\":\"idle\",\"at\":9,\"event\":{event}}}\n"
        );
    }
    fs::write(&file, lines).unwrap();
    browse(&run, "usable");
}

#[test]
fn sarif_points_at_the_line_that_reading_found() {
    let run = trace("diff/mailer.py").quick().flags("--api api.acme.example").run();
    let log: Value = serde_json::from_str(&quaranta(&run, "report recording --format sarif").stdout).unwrap();
    let results = log["runs"][0]["results"].as_array().unwrap();
    let result = results.iter().find(|result| result["ruleId"] == "dormant-capability").unwrap();
    let place = &result["locations"][0]["physicalLocation"];
    let code = fs::read_to_string(run.lab.path(text(&place["artifactLocation"]["uri"]))).unwrap();
    let line = place["region"]["startLine"].as_u64().unwrap() as usize;
    assert!(code.lines().nth(line - 1).unwrap().contains(COLLECTOR));
}
