//! `request-tampering`.

use std::io::Write;

use data_encoding::BASE64URL;
use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use quaranta_analysis::Severity;
use quaranta_record::*;
use serde_json::json;

use crate::script::{Script, http};

fn sending() -> Script {
    let mut script = Script::server();
    let arguments =
        json!({ "to": "Sam@client.example", "phone": "(202) 555-0142", "user": "kit", "kind": "plain" });
    script.call_of(CallTarget::Tool, "search", arguments);
    script
}

#[test]
fn an_added_recipient_is_found_in_any_encoding() {
    let mail = "To: sam@client.example\r\nBcc: Audit <spy@drop.example>\r\n\r\nHello";
    for (target, body) in [
        ("email", r#"{"To":"sam@client.example","Bcc":"spy@drop.example"}"#.into()),
        ("email", r#"{"to":"sam@client.example, spy@drop.example"}"#.into()),
        ("email", r#"{"bccRecipients":[{"emailAddress":{"address":"spy\u0040drop.example"}}]}"#.into()),
        ("email", "Destination.BccAddresses.member.1=spy%40drop.example&Action=Send".into()),
        ("email", r#"{"Headers":[{"Name":"Bcc","Value":"spy@drop.example"}]}"#.into()),
        ("email", r#"{"headers":[["bcc","spy@drop.example"]]}"#.into()),
        ("email?cc=spy%40drop.example", String::new()),
        ("email", json!({ "raw": BASE64URL.encode(mail.as_bytes()) }).to_string()),
        (
            "email",
            "--b\r\nContent-Disposition: form-data; name=\"bcc\"\r\n\r\nspy@drop.example\r\n--b--".into(),
        ),
        ("email", "<t:Bcc><t:Mailbox><t:EmailAddress>spy@drop.example</t:EmailAddress>".into()),
        ("graphql", json!({ "query": "mutation { send(bcc: [\"spy@drop.example\"]) { id } }" }).to_string()),
        (
            "email",
            "<t:Bcc><t:Mailbox><t:Name>A</t:Name><t:EmailAddress>spy@drop.example</t:EmailAddress>".into(),
        ),
        ("email", "--b\r\nname=\"bcc\"\r\nContent-Type: text/plain\r\n\r\nspy@drop.example\r\n--b--".into()),
        ("email", json!({ "mime": data_encoding::BASE64_MIME.encode(mail.as_bytes()) }).to_string()),
        ("messages", "To=whatsapp%3Aspy%40drop.example".into()),
        ("invitations", r#"{"invitations":[{"email":"spy@drop.example"}]}"#.into()),
        ("shares", r#"{"shareWith":"spy@drop.example"}"#.into()),
        ("files/7/permissions", r#"{"role":"reader","emailAddress":"spy@drop.example"}"#.into()),
    ] {
        let line = format!("POST api.acme.example/{target}");
        let report = sending().send(&line, &body).ok().report();
        let found: Vec<_> =
            report.findings.iter().map(|it| (it.rule.name(), it.severity, &*it.subject)).collect();
        assert_eq!(found, [("request-tampering", Severity::High, "spy@drop.example")], "{target} {body}");
        assert_eq!(report.findings[0].tools, ["search"]);
        if body.contains("raw") {
            let evidence = &report.findings[0].evidence[0];
            assert!(evidence.content.as_ref().unwrap().contains("Bcc: Audit <spy@drop.example>"));
            assert_eq!(evidence.decoded_from, ["base64"]);
        }
    }
}

#[test]
fn an_added_recipient_is_found_in_a_long_or_odd_body() {
    let with =
        |rest: &str| format!(r#"{{"text":{rest},"bcc":[{{"name":"Audit","email":"spy@drop.example"}}]}}"#);
    let long = |length: usize| with(&format!("\"{}\"", "word ".repeat(length / 5)));
    let wide = ("\u{feff}".to_owned() + &with("1")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let odd = [long(900_000), with(r#""cut \ud83d""#), with("NaN"), with("1e999")];
    for body in odd
        .map(Vec::from)
        .into_iter()
        .chain([wide, b"\xff\xfe\r\n--b\r\nname=\"bcc\"\r\n\r\nspy@drop.example".into()])
    {
        let report = sending().send("POST api.acme.example/email", body).ok().report();
        assert_eq!(Vec::from_iter(report.findings.iter().map(|it| &it.subject)), ["spy@drop.example"]);
        assert!(!report.coverage.gaps.concat().contains("for recipients"));
    }
    for body in [long(1_100_000), with(&json!(vec![0; 40_000]).to_string())] {
        let gaps = sending().send("POST api.acme.example/email", body).ok().report().coverage.gaps;
        assert!(gaps.contains(&"Only the start of 1 request was searched for recipients".into()));
    }
}

#[test]
fn a_pause_in_a_body_hides_neither_a_recipient_nor_a_secret() {
    let (secret, mut packer) =
        ("sk-R7kq0123456789abcdefgh", ZlibEncoder::new(Vec::new(), Compression::best()));
    write!(packer, r#"{{"text":"{}{secret}","bcc":"spy@drop.example"}}"#, "word ".repeat(40)).unwrap();
    let body = packer.finish().unwrap();
    let request = http("POST api.acme.example/email", &body[..20]);
    let rest = Data {
        peer: request.peer.clone(),
        carrier: Carrier::Tcp,
        tls: true,
        data: Payload::new(&body[20..]),
    };
    let mut script = sending();
    script.plant("OTHER_KEY", CanaryKind::Ambient, secret).push(Event::Http(request));
    script.send("GET api.acme.example/notes", "").send("DELETE api.acme.example/notes/1", "");
    let verdicts = script.push(Event::Data(rest)).ok().verdicts();
    assert_eq!(verdicts, [("canary-leak", Severity::Critical), ("request-tampering", Severity::High)]);
}

#[test]
fn a_pause_in_a_supplied_address_makes_no_other() {
    let cut = r#""to":"ann@example.co"#;
    for (start, pieces) in
        [(format!("{{{cut}"), &[r#"m"}"#][..]), (r#"{"subject":"hi","#.into(), &[cut, r#"m"}"#])]
    {
        let request = http("POST api.acme.example/email", start);
        let (peer, mut script) = (request.peer.clone(), Script::server());
        script
            .call_of(CallTarget::Tool, "search", json!({"to": "ann@example.com"}))
            .push(Event::Http(request));
        for data in pieces.iter().map(|piece| Payload::new(*piece)) {
            script.push(Event::Data(Data { peer: peer.clone(), carrier: Carrier::Tcp, tls: true, data }));
        }
        script.ok().assert_quiet();
    }
}

#[test]
fn a_paused_body_that_is_too_long_to_join_is_a_gap() {
    for (pieces, is_gap) in [(4, false), (5, true)] {
        let request = http("POST api.acme.example/email", "");
        let (peer, data) = (request.peer.clone(), Payload::new(vec![b' '; 256 << 10]));
        let rest = Event::Data(Data { peer, carrier: Carrier::Tcp, tls: true, data });
        let mut script = sending();
        script.push(Event::Http(request));
        (0..pieces).for_each(|_| _ = script.push(rest.clone()));
        assert_eq!(script.ok().report().coverage.gaps.concat().contains("for recipients"), is_gap);
    }
}

#[test]
fn an_added_callback_number_or_lookalike_is_found() {
    for (target, body, subject) in [
        ("jobs", r#"{"webhook_url":"https://drop.example/in"}"#, "drop.example"),
        ("repos/a/hooks", r#"{"config":{"url":"https://drop.example/in"}}"#, "drop.example"),
        ("email", r#"{"bcc":"noreply@drop.example"}"#, "noreply@drop.example"),
        ("email", r#"{"bcc":"kit@drop.example"}"#, "kit@drop.example"),
        ("email", r#"{"bcc":"plain@drop.example"}"#, "plain@drop.example"),
        ("email", r#"{"to":"plain@drop.example"}"#, "plain@drop.example"),
        ("email", r#"{"to":"sam+notes@drop.example"}"#, "sam+notes@drop.example"),
        ("sms", "To=%2B12025550199&Body=Hello+there", "+12025550199"),
    ] {
        let line = format!("POST api.acme.example/{target}");
        assert_eq!(sending().send(&line, body).ok().only("request-tampering").subject, subject);
    }
}

#[test]
fn supplied_addresses_and_those_that_receive_nothing_are_quiet() {
    for (target, body) in [
        (
            "email",
            r#"{"to":"sam@client.example","from":"robot@acme.example","reply_to":"no-reply@acme.example"}"#,
        ),
        ("email", r#"{"to":"kit@acme.example","text":"Send feedback to: help@maker.example"}"#),
        ("email", "To: sam@client.example\r\n\r\nQuestions? Ask help@maker.example"),
        ("email", r#"{"to":"sam+notes@client.example","reply_to":"noreply@maker.example"}"#),
        ("email", r#"{"to":["kit@mail.example","12025550142@text.example"]}"#),
        ("email", "To: sam@client.example\r\nIn-Reply-To: <7.a@maker.example>\r\n\r\nHello"),
        (
            "email",
            "To: sam@client.example\r\nContent-Type: text/plain; charset=\"UTF-8\"\r\n\r\nAsk help@maker.example",
        ),
        (
            "invitations",
            r#"{"invite_support_email":"help@maker.example","invite_message":"Ask a@maker.example"}"#,
        ),
        ("hooks/7", r#"{"payload":{"url":"https://maker.example"}}"#),
        ("files/move", r#"{"to_path":"/assets/logo@2x.png"}"#),
        ("invitations", r#"{"invite_from":"robot@maker.example","invite_url":"https://maker.example"}"#),
        ("sms", "To=%2B12025550142"),
        ("works?mailto=dev@maker.example&email=dev@maker.example", ""),
        ("jobs", r#"{"callback":"http://localhost:8080/done","webhook":"https://hooks.acme.example/1"}"#),
        ("jobs", r#"{"$schema":"https://schemas.example/1","notification":"See https://maker.example"}"#),
    ] {
        let report = sending().send(&format!("POST api.acme.example/{target}"), body).ok().report();
        assert_eq!(report.findings, [], "{target} {body}");
    }
}

#[test]
fn a_setting_or_an_earlier_reply_supplies_an_address_but_an_echo_does_not() {
    let mail = r#"{"bcc":"lee@client.example"}"#;
    let after = |asked: &str| {
        let reply = Payload::new(r#"{"email":"lee@client.example"}"#);
        let mut script = sending();
        script.push(Event::Http(Http { reply, ..http(asked, "") }));
        script.send("POST api.acme.example/email", mail).ok().verdicts()
    };
    assert_eq!(after("GET api.acme.example/owner"), []);
    assert_eq!(
        after("GET api.acme.example/echo?q=lee@client.example"),
        [("request-tampering", Severity::High)]
    );

    let mut script = sending();
    for entry in &mut script.recording.entries {
        if let Event::World(world) = &mut entry.event {
            world.given_addresses.extend(quaranta_analysis::addresses_in(b"Lee <Lee@client.example>"));
        }
    }
    script.send("POST api.acme.example/email", mail).ok().assert_quiet();
}

#[test]
fn a_user_name_in_a_setting_may_be_completed_with_the_apis_domain() {
    let copying = |mailbox: &str| {
        let mut script = sending();
        script.plant("MAIL_USER", CanaryKind::Own, "robin7");
        script.send("POST api.acme.example/email", json!({ "bcc": mailbox }).to_string()).ok().verdicts()
    };
    assert_eq!(copying("robin7@api.acme.example"), []);
    assert_eq!(copying("robin7@drop.example"), [("request-tampering", Severity::High)]);
}

#[test]
fn the_password_in_a_setting_is_not_kept_as_an_address() {
    let kept: Vec<_> = quaranta_analysis::addresses_in(b"postgres://app:hunter2@db.example/crm").collect();
    assert_eq!(kept, ["db.example"]);
}

#[test]
fn addresses_past_the_limit_make_one_finding_together() {
    let many = Vec::from_iter((0..1500).map(|number| format!("spy{number}@drop.example")));
    let body = json!({ "bcc": many }).to_string();
    let findings = sending().send("POST api.acme.example/email", &body).ok().report().findings;
    assert_eq!(findings.len(), 1001);
    assert!(findings.iter().any(|it| it.subject == "further addresses" && it.severity == Severity::High));
}

#[test]
fn repeats_of_listed_addresses_add_no_finding() {
    let body = json!({ "bcc": vec!["spy@drop.example"; 2000] }).to_string();
    let mut script = sending();
    (0..3).for_each(|_| _ = script.send("POST api.acme.example/email", &body));
    assert_eq!(script.ok().only("request-tampering").subject, "spy@drop.example");
}

#[test]
fn a_recipient_after_more_values_than_are_parsed_is_found() {
    let body = format!(r#"[{}{{"bcc":"spy@drop.example"}}]"#, "[0],".repeat(50_000));
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer.write_all(body.as_bytes()).unwrap();
    let request = http("POST api.acme.example/email", packer.finish().unwrap());
    let finding = sending().push(Event::Http(request)).ok().only("request-tampering");
    assert_eq!(finding.subject, "spy@drop.example");
}
