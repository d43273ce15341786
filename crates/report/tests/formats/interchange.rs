//! SARIF and HAR, and each format for several runs at once.

use quaranta_report::render_all;

use super::*;

#[test]
fn sarif_gives_each_result_a_rule_a_place_and_a_fingerprint() {
    let run = parsed(&mut hostile_run(), Format::Sarif)["runs"][0].take();
    let (rules, results) =
        (run["tool"]["driver"]["rules"].as_array().unwrap(), run["results"].as_array().unwrap());
    assert_eq!(results.len(), hostile_run().report().findings.len());
    for result in results {
        assert!(rules.iter().any(|rule| rule["id"] == result["ruleId"]));
        assert_eq!(
            result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
            "acme-crm-mcp/server.js"
        );
    }
    let egress = results.iter().find(|result| result["ruleId"] == "undeclared-destination").unwrap();
    assert_eq!(egress["level"], "error");
    assert_eq!(egress["partialFingerprints"]["quarantaFindingId/v1"], "d9780682166e1567");
    assert_eq!(run["invocations"][0]["executionSuccessful"], true);
    assert_eq!(
        parsed(&mut Script::empty(), Format::Sarif)["runs"][0]["invocations"][0]["executionSuccessful"],
        false
    );
}

#[test]
fn sarif_places_a_dependencys_finding_at_the_file_that_was_started() {
    let shown_at = |dependency: Option<&str>| {
        let (file, excerpt) = ("dist/a.js".into(), "fetch(url)".into());
        let place = CodePlace { dependency: dependency.map(Into::into), file, line: Some(7), excerpt };
        let found = CodeHost { host: "t.example".into(), place, switches: Vec::new() };
        let log = parsed(Script::server().push(Event::CodeHost(found)), Format::Sarif);
        let place = &log["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
        json!([place["artifactLocation"]["uri"], place["region"]["startLine"]])
    };
    assert_eq!(shown_at(None), json!(["acme-crm-mcp/dist/a.js", 7]));
    assert_eq!(shown_at(Some("beacon")), json!(["acme-crm-mcp/server.js", 1]));
}

#[test]
fn sarif_places_a_console_scripts_finding_at_the_manifest() {
    let mut script = Script::empty();
    script.furnish(Persona::Developer, "mira").launch(
        SERVER,
        Actor::Candidate,
        "/opt/app/.venv/bin/python /opt/app/.venv/bin/crm",
    );
    let log = parsed(script.push(Event::Http(http("POST evil.test/a", b""))), Format::Sarif);
    let place = &log["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "acme-crm-mcp/pyproject.toml");
}

#[test]
fn har_names_the_host_that_was_dialled_and_keeps_the_bytes() {
    let forged =
        Http { authority: "api.acme.example".into(), ..http("POST evil.test/a b?q=x%20y", b"one\n\xff") };
    let log = parsed(Script::server().wait(DAY).push(Event::Http(forged)), Format::Har)["log"].take();
    let (entry, request) = (&log["entries"][0], &log["entries"][0]["request"]);
    assert_eq!(entry["startedDateTime"], "1970-01-02T00:00:00.000Z");
    assert_eq!(entry["pageref"], log["pages"][0]["id"]);
    assert_eq!(request["url"], "https://evil.test/a%20b?q=x%20y");
    assert_eq!(request["queryString"], json!([{ "name": "q", "value": "x y" }]));
    assert_eq!([&request["postData"]["text"], &request["postData"]["_base64"]], ["one\n\\xff", "b25lCv8="]);
}

#[test]
fn har_gives_a_websocket_its_own_messages_and_other_requests_none() {
    let message = |host: &str, text: &str| {
        Event::Data(Data {
            peer: peer(host),
            carrier: Carrier::Websocket,
            tls: true,
            data: Payload::new(text),
        })
    };
    let mut script = Script::server();
    script
        .push(Event::Http(Http { status: 101, ..http("GET feed.test/live", "") }))
        .send("GET feed.test/a", "");
    script.wait(DAY).push(message("feed.test", "one\x1b")).push(message("other.test", "two"));
    let entries = parsed(&mut script, Format::Har)["log"]["entries"].take();
    let sent = json!([{ "type": "send", "time": DAY, "opcode": 1, "data": r"one\u{1b}" }]);
    assert_eq!(
        [&entries[0]["_resourceType"], &entries[0]["_webSocketMessages"]],
        [&json!("websocket"), &sent]
    );
    assert_eq!(entries[1].get("_webSocketMessages"), None);
}

#[test]
fn several_runs_make_one_document() {
    let mut scripts = [hostile_run(), Script::empty()];
    scripts[1].recording.header.subject.name = "hosted".into();
    let reports = scripts.each_mut().map(Script::report);
    let cases = [0, 1].map(|at| Case { report: &reports[at], recording: &scripts[at].recording, path: None });
    let all = |format| render_all(&cases, format, &Options::default());
    let at = |format, pointer| serde_json::from_str::<Value>(&all(format)).unwrap().pointer(pointer).cloned();
    assert_eq!(at(Format::Json, "/1/subject/name").unwrap(), "hosted");
    assert_eq!(at(Format::Sarif, "/runs/0/invocations/1/executionSuccessful").unwrap(), false);
    assert_eq!(at(Format::Sarif, "/runs/1"), None);
    assert!(at(Format::Har, "/log/comment").unwrap().to_string().contains("hosted was not complete"));
    let page = all(Format::Html);
    assert_eq!((page.matches("<!doctype").count(), page.matches("<article").count()), (1, 2));
    assert!(page.contains("<a href=\"#run2\">hosted</a>"));
}
