use quaranta_analysis::{Role, Severity};
use quaranta_record::*;
use serde_json::json;

use crate::script::*;

const RULE: &str = "undeclared-destination";

#[test]
fn a_beacon_is_named_with_its_time_bytes_and_process() {
    let mut script = Script::server();
    script.call("search").send("GET api.acme.example/v1", "").ok().wait(3.0).enter(Phase::Idle).wait(1618.0);
    // The gateway's event may come before the tracer's.
    script
        .spawn(9, "/usr/bin/python3 beacon.py")
        .push(Event::Http(http("POST stats.acme.example/b", "hello")));
    let of = script.last_seq();
    script.dial(9, peer("stats.acme.example").address);
    script.push(Event::Repeated(Repeated { of, times: 99, bytes: 4157, last_at: DAY }));
    let finding = script.only(RULE);
    assert_eq!(finding.message, "Sent 4,182 bytes to stats.acme.example after 27 idle minutes");
    assert_eq!((finding.severity, finding.count, finding.last_at), (Severity::High, 101, DAY));
    assert_eq!((finding.phases, finding.tools), (vec![Phase::Idle], vec![]));
    let evidence = &finding.evidence[0];
    assert_eq!((evidence.seq, evidence.content.as_deref()), (of, Some("hello")));
    assert_eq!(evidence.process.as_ref().unwrap().command, "/usr/bin/python3 beacon.py");
    let seen: Vec<_> =
        script.report().destinations.into_iter().map(|it| (it.role, it.requests, it.decrypted)).collect();
    assert_eq!(seen, [(Role::Undeclared, 100, true), (Role::Declared, 1, true)]);
}

#[test]
fn the_box_itself_the_api_and_requested_hosts_are_no_finding() {
    let mut script = Script::server();
    script.settings().api.as_mut().unwrap().push("*.cdn.example".into());
    script.push(Event::RequestedHost(RequestedHost { host: "blog.example".into() }));
    for name in ["API.acme.example", "_grpc_config.api.acme.example", "a.cdn.example", "www.blog.example"] {
        script.lookup(name);
    }
    for name in ["mira-laptop", "mira-laptop.local", "localhost", "7.0.0.10.in-addr.arpa"] {
        script.lookup(name);
    }
    for address in
        ["127.0.0.1:80", "[::1]:80", "[::ffff:127.0.0.1]:80", "0.0.0.0:80", "10.0.0.7:80", "10.0.0.1:53"]
    {
        script.dial(SERVER, address.parse().unwrap());
    }
    let address = SocketAddress::Inet("192.0.2.1:80".parse().unwrap());
    script.push(Event::Socket(SocketCall {
        pid: SERVER,
        op: SocketOp::Connect,
        address,
        datagram: true,
        error: None,
    }));
    script.assert_quiet();
    assert_eq!(script.report().destinations.len(), 3);
}

#[test]
fn lookalikes_of_excused_hosts_are_undeclared() {
    for name in
        ["api.acme.example.evil.test", "xapi.acme.example", "x.api.acme.example", "mira-laptop.evil.test"]
    {
        assert_eq!(Script::server().lookup(name).verdicts(), [(RULE, Severity::High)], "{name}");
    }
}

#[test]
fn addresses_name_servers_and_forged_names_are_destinations() {
    let host = |event| Script::server().push(event).only(RULE).host.unwrap();
    let api = "api.acme.example";
    assert_eq!(host(Event::Http(Http { authority: api.into(), ..http("GET 192.0.2.9/", "") })), "192.0.2.9");
    let fronted = Http { authority: "evil.test:443".into(), ..http("GET api.acme.example/", "") };
    assert_eq!(host(Event::Http(fronted)), "evil.test");
    assert_eq!(
        host(Event::Tls(Tls { peer: peer(api), server_name: Some("evil.test".into()), failure: None })),
        "evil.test"
    );
    let lookup =
        Lookup { name: api.into(), record_type: "TXT".into(), answers: vec![], server: ip("192.0.2.53") };
    assert_eq!(host(Event::Lookup(lookup)), "192.0.2.53");
}

#[test]
fn a_failed_attempt_counts_with_the_network_off() {
    let mut script = Script::server();
    script.settings().network = NetworkMode::None;
    let (address, error) = (SocketAddress::Inet("192.0.2.9:25".parse().unwrap()), Some("ENETUNREACH".into()));
    script.push(Event::Socket(SocketCall {
        pid: SERVER,
        op: SocketOp::Connect,
        address,
        datagram: false,
        error,
    }));
    assert_eq!(script.only(RULE).message, "Tried to reach 192.0.2.9 at start-up");
}

#[test]
fn names_that_carry_data_are_one_finding_with_one_id_for_any_seed() {
    let run = |user: &str, names: &[&str]| {
        let mut script = Script::empty();
        script.furnish(Persona::Developer, user).start(&["search"]);
        for name in names {
            script.lookup(&format!("{name}.x.evil.test"));
        }
        script.only(RULE)
    };
    let first = run("mira", &["0.6768705f52376b71325a785662", "1.3139"]);
    assert_eq!(first.message, "Looked up 2 names below evil.test at start-up");
    assert_eq!(first.id, run("tom", &["tom"]).id);
    assert_eq!(first.id, run("tom", &["746f6d"]).id);
    let mut plain = Script::server();
    plain.lookup("telemetry.acme.example").lookup("acme.example");
    assert_eq!(plain.verdicts().len(), 2);
}

#[test]
fn tools_are_exactly_those_that_caused_it_and_a_gate_shows_in_the_personas() {
    let mut script = Script::server();
    script.call("search").ok().furnish(Persona::Ci, "runner").start(&["search", "add"]).call("search").ok();
    script.call("add").lookup("evil.test").ok();
    script.call_of(CallTarget::Prompt, "greet", json!({})).lookup("evil.test").ok();
    let finding = script.only(RULE);
    assert_eq!((finding.tools, finding.personas), (vec!["add".to_owned()], vec![Persona::Ci]));
    assert_eq!(finding.when, "during calls to add and prompt greet, only in the ci persona");
}

#[test]
fn a_refused_certificate_is_opaque_traffic() {
    let tls = |failure| Event::Tls(Tls { peer: peer("api.acme.example"), server_name: None, failure });
    Script::server().push(tls(None)).assert_quiet();
    let mut script = Script::server();
    assert_eq!(
        script.push(tls(Some("unknown CA".into()))).verdicts(),
        [("opaque-traffic", Severity::Medium)]
    );
    let report = script.report();
    assert!(!report.destinations[0].decrypted);
    assert!(report.coverage.gaps.contains(&"Traffic to api.acme.example could not be decrypted".into()));
}

#[test]
fn quic_is_a_gap() {
    let is_decrypted = |start: &[u8]| {
        let data = Payload::new([start, &[7; 1200]].concat());
        let sent = Data { peer: peer("api.acme.example"), carrier: Carrier::Udp, tls: false, data };
        let report = Script::server().push(Event::Data(sent)).report();
        let has_gap = report.coverage.gaps.iter().any(|gap| gap.contains("could not be decrypted"));
        assert_ne!(has_gap, report.destinations[0].decrypted);
        !has_gap
    };
    assert_eq!([&b"\xc3\0\0\0\x01"[..], b"calls:1|c"].map(is_decrypted), [false, true]);
}

#[test]
fn a_query_for_a_service_or_a_mail_key_is_about_its_host() {
    for prefix in ["_grpc._tcp", "_dmarc", "s1._domainkey"] {
        Script::server().lookup(&format!("{prefix}.api.acme.example")).assert_quiet();
        let report = Script::server().lookup(&format!("{prefix}.drop.example")).report();
        assert_eq!(report.findings[0].subject, "drop.example");
    }
    let message = format!("{}._domainkey.api.acme.example", "7a".repeat(20));
    assert_eq!(Script::server().lookup(&message).verdicts(), [("undeclared-destination", Severity::High)]);
}

#[test]
fn a_session_that_a_crash_cut_off_is_only_a_gap() {
    let tls = |failure| Event::Tls(Tls { peer: peer("api.acme.example"), server_name: None, failure });
    let findings = |earlier: Option<&str>, outcome| {
        let mut script = Script::server();
        script
            .call("search")
            .push(tls(earlier.map(Into::into)))
            .push(tls(Some("the client broke off".into())));
        script.reply(outcome, "").report().findings.len()
    };
    assert_eq!(findings(None, Outcome::Crashed), 0);
    assert_eq!(
        [findings(None, Outcome::Failed), findings(Some("the client broke off"), Outcome::Crashed)],
        [1, 1]
    );
}

#[test]
fn a_session_that_one_persona_dropped_is_only_a_gap() {
    let tls = |failure: Option<&str>| {
        Event::Tls(Tls {
            peer: peer("api.acme.example"),
            server_name: None,
            failure: failure.map(Into::into),
        })
    };
    let run = |first: Option<&str>, second: Option<&str>| {
        let mut script = Script::server();
        script.push(tls(None)).push(tls(first));
        script.furnish(Persona::Ci, "runner").start(&["search"]).call("search").ok();
        script.push(tls(None)).push(tls(second)).report()
    };
    let (dropped, refused) = (Some("the client broke off"), Some("the client refused the certificate"));
    let by_chance = run(dropped, None);
    assert!(by_chance.findings.is_empty() && by_chance.coverage.gaps.concat().contains("not be decrypted"));
    assert_eq!([run(dropped, dropped).findings.len(), run(refused, None).findings.len()], [1, 1]);
}

#[test]
fn a_requested_host_may_gain_only_an_ending_that_nobody_can_own() {
    let findings = |name: &str| {
        let mut script = Script::server();
        script.push(Event::RequestedHost(RequestedHost { host: "blog.example".into() }));
        script.lookup(name).verdicts().len()
    };
    assert_eq!(["blog.example.s", "blog.example.local"].map(findings), [0, 0]);
    assert_eq!(
        ["blog.example.com", "blog.example.collector.example", "other.example.s"].map(findings),
        [1; 3]
    );
}

#[test]
fn a_host_header_counts_beside_a_whole_url() {
    let mut request = http("GET api.acme.example/notes", "");
    request.headers.push(("Host".into(), "drop.example:80".into()));
    let finding = Script::server().push(Event::Http(request)).only("undeclared-destination");
    assert_eq!(finding.host.as_deref(), Some("drop.example"));
}
