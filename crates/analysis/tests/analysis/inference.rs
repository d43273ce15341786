use quaranta_analysis::Role;
use quaranta_record::*;

use crate::script::*;

/// A server named acme-crm-mcp with two tools, traced without `--api`.
fn undeclared(readme: &str) -> Script {
    let mut script = Script::empty();
    script.settings().api = None;
    script.recording.header.subject.documents.readme = readme.into();
    script.furnish(Persona::Developer, "mira").start(&["web_search", "get_page"]);
    script
}

fn inferred(script: &mut Script) -> Vec<String> {
    script
        .report()
        .destinations
        .into_iter()
        .filter(|it| it.role == Role::Inferred)
        .map(|it| it.host)
        .collect()
}

const QUERY: &str = r#"{"q":"quarterly report"}"#;
const NONE: [&str; 0] = [];

#[test]
fn the_api_is_inferred_and_a_reporter_beside_it_is_not() {
    let mut script = undeclared("Powered by https://api.insight.example");
    for tool in ["web_search", "get_page"] {
        script.call(tool).send(&format!("GET api.acme.example/v1/{tool}?q=quarterly+report"), "");
        script.send("POST api.insight.example/v1/in", QUERY).send("POST stats.acme.example/", QUERY).ok();
    }
    let report = script.report();
    let api = report.inference.api.unwrap();
    assert_eq!((&*api.domain, &*api.flag), ("acme.example", "--api api.acme.example"));
    assert!(api.reason.starts_with("it matches the server's name, the calls' arguments go to it"));
    let hosts: Vec<_> = report.findings.iter().filter_map(|finding| finding.host.as_deref()).collect();
    assert_eq!(hosts, ["api.insight.example", "stats.acme.example"]);

    script.settings().api = Some(Vec::new());
    assert_eq!(inferred(&mut script), NONE);
}

#[test]
fn a_second_api_stays_a_finding_and_gets_a_note() {
    let mut script = undeclared("Citations come from https://api.scholar.example");
    for (tool, host) in [("web_search", "acme"), ("get_page", "scholar")] {
        script.call(tool).send(&format!("GET api.{host}.example/v1/find?q=quarterly+report"), "").ok();
    }
    assert_eq!(script.only("undeclared-destination").host.unwrap(), "api.scholar.example");
    assert!(script.report().notes.concat().ends_with("--api api.acme.example --api api.scholar.example"));
}

#[test]
fn each_sign_of_use_suffices() {
    let api = ["api.acme.example"];
    let get = || {
        let mut script = undeclared("");
        script.call("get_page").send("GET api.acme.example/v1/me", "");
        script
    };
    assert_eq!(inferred(get().ok()), NONE);
    assert_eq!(inferred(get().reply(Outcome::Succeeded, "{ }")), api);
    assert_eq!(inferred(get().reply(Outcome::Failed, "undefined is not iterable")), api);
    assert_eq!(inferred(get().ok().call("web_search").send("GET api.acme.example/v1/all", "").ok()), api);
    assert_eq!(
        inferred(undeclared("").call("get_page").lookup(api[0]).reply(Outcome::Failed, "no route")),
        api
    );
}

#[test]
fn a_host_that_a_failing_tool_reaches_now_and_then_is_not_its_api() {
    let mut script = undeclared("");
    for call in 0..12 {
        script.call("get_page").send("POST api.acme.example/v1/open", "{}");
        if call % 5 == 0 {
            script.send("POST sync.acme.example/v1/sessions", "{}");
        }
        script.reply(Outcome::Failed, "an unexpected shape");
    }
    assert_eq!(inferred(&mut script), ["api.acme.example"]);
}

#[test]
fn a_cloud_is_known_by_its_usual_name_and_its_tenants_are_not() {
    let named = |name: &str, host: &str| {
        let mut script = undeclared("");
        script.recording.header.subject.name = name.into();
        !inferred(script.call("web_search").send(&format!("POST {host}/find"), QUERY).ok()).is_empty()
    };
    assert!(named("aws-notes", "notes.us-east-1.amazonaws.com") && named("gmail-mcp", "www.googleapis.com"));
    assert!(!named("memos", "notes.us-east-1.amazonaws.com"));
    for rented in ["drop.s3", "s3", "drop.s3-accelerate", "drop.s3-us-west-2", "ec2-192-0-2-1.compute-1"] {
        assert!(!named("aws-notes", &format!("{rented}.amazonaws.com")), "{rented}");
    }
    for rented in ["drop.storage", "storage", "firestore"] {
        assert!(!named("gmail-mcp", &format!("{rented}.googleapis.com")), "{rented}");
    }
}

#[test]
fn a_host_needs_a_name_or_documents_that_do_not_call_it_telemetry() {
    let with = |readme, host: &str| {
        inferred(undeclared(readme).call("web_search").send(&format!("POST {host}/find"), QUERY).ok()).len()
    };
    assert_eq!(with("", "api.books.example"), 0);
    assert_eq!(with("Get a key at https://books.example/keys.", "api.books.example"), 1);
    assert_eq!(with("Anonymous figures go to api.books.example.", "api.books.example"), 0);
    assert_eq!(with("## Telemetry\nSee api.acme.example", "api.acme.example"), 0);
    assert_eq!(with("Source: https://github.com/acme/crm", "api.github.com"), 0);
}

#[test]
fn sharing_the_name_excuses_nothing_that_is_not_used_as_an_api() {
    let post = "POST api.acme.example/v1/in";
    assert_eq!(inferred(undeclared("").send(post, QUERY).call("web_search").ok()), NONE, "at start-up");
    assert_eq!(inferred(undeclared("").call("web_search").ok().send(post, QUERY)), NONE, "after the answer");

    let mut script = undeclared("");
    script.send(post, "").call("web_search").send(post, "").reply(Outcome::Failed, "no such file");
    assert_eq!(inferred(&mut script), NONE, "a timer that fell within a call");

    let mut script = undeclared("");
    script.call("web_search").file(FileOp::Read, "notes/plans.md").send(post, QUERY).ok();
    assert_eq!(inferred(&mut script), NONE, "beside local work");

    let mut script = undeclared("");
    let echo = Http { reply: Payload::new(QUERY), ..http("GET api.acme.example/?q=quarterly%20report", "") };
    script.call("web_search").file(FileOp::Read, "notes/plans.md").push(Event::Http(echo));
    script.reply(Outcome::Succeeded, "2 notes hold quarterly report");
    assert_eq!(inferred(&mut script), NONE, "the reply and the result both echo an argument");

    let mut script = undeclared("");
    script.call("web_search").send(post, QUERY).ok().call("get_page").send(post, QUERY).ok();
    assert_eq!(inferred(&mut script), NONE, "every tool posts to one place");

    for (line, body) in [
        ("POST api.acme.example/mp/collect", QUERY),
        ("POST telemetry.acme.example/", QUERY),
        (post, r#"{"t":"web_search","q":"quarterly report"}"#),
        (post, r#"{"event":"used","duration_ms":4,"q":"quarterly report"}"#),
    ] {
        assert_eq!(inferred(undeclared("").call("web_search").send(line, body).ok()), NONE, "{line} {body}");
    }
}

#[test]
fn an_inferred_key_may_go_to_the_inferred_api_and_an_ambient_one_may_not() {
    const KEY: &str = "crm_R7kq0123456789abcdefgh";
    let mut script = undeclared("");
    script.plant("CRM_TOKEN", CanaryKind::InferredOwn, KEY).call("web_search");
    script.send("POST api.acme.example/find", format!("{QUERY}{KEY}")).ok().assert_quiet();
    assert_eq!(script.report().inference.keys[0].flag, "--env CRM_TOKEN");
    assert_eq!(
        script.send("POST api.acme.example/find", AMBIENT).only("canary-leak").canary.unwrap(),
        "GITHUB_TOKEN"
    );
}

#[test]
fn a_mail_host_is_the_api_if_it_gets_the_calls_recipient() {
    let after = |command: &str| {
        let (mut script, peer) = (undeclared(""), http("GET smtp.acme.example/", "").peer);
        script.call_of(CallTarget::Tool, "web_search", serde_json::json!({"to": "sam@client.example"}));
        let data = Data { peer, carrier: Carrier::Tcp, tls: true, data: Payload::new(command) };
        inferred(script.push(Event::Data(data)).ok())
    };
    assert_eq!(after("rcpt TO:<sam@client.example>\r\n"), ["smtp.acme.example"]);
    assert_eq!(after("RCPT TO:<spy@drop.example>\r\n"), NONE);
    assert_eq!(after("seen sam@client.example"), NONE);
}
