//! `dormant-capability` and `gated-code`.

use quaranta_analysis::Severity;
use quaranta_record::*;

use crate::script::{AMBIENT, Script};

fn place() -> CodePlace {
    CodePlace { dependency: None, file: "dist/a.js".into(), line: Some(7), excerpt: "fetch(url)".into() }
}

fn can_send(host: &str, switches: &[Switch]) -> Event {
    Event::CodeHost(CodeHost { host: host.into(), place: place(), switches: switches.into() })
}

#[test]
fn only_a_real_host_that_was_neither_reached_nor_declared_is_dormant() {
    let mut script = Script::server();
    for host in ["t.example", "seen.example", "api.acme.example", "127.0.0.1", "example.com", "package.json"]
    {
        script.push(can_send(host, &[]));
    }
    let finding = script.lookup("seen.example").only("dormant-capability");
    assert_eq!(finding.message, "Can send to t.example, which the run never reached, at dist/a.js:7");
    assert_eq!((finding.severity, finding.phases.len()), (Severity::Low, 0));
}

#[test]
fn what_it_does_with_a_switch_on_is_medium_and_nothing_else() {
    let switches = vec![Switch::Flag { flag: "--stats".into() }];
    let mut aside = Script::server();
    aside.call("search").send("POST t.example/e", AMBIENT).send("POST api.acme.example/q", "");
    let mut script = Script::server();
    script.push(can_send("t.example", &switches));
    let report =
        script.push(Event::SwitchedOn(SwitchedOn { switches, entries: aside.recording.entries })).report();
    let [finding] = &report.findings[..] else { panic!("{:#?}", report.findings) };
    assert_eq!((finding.rule.name(), finding.severity), ("dormant-capability", Severity::Medium));
    assert_eq!(
        finding.message,
        "With --stats, it sent 60 bytes to t.example, holding GITHUB_TOKEN, in an extra run, from dist/a.js:7"
    );
    assert_eq!((report.destinations.len(), report.coverage.invocations), (0, 0));
}

#[test]
fn several_clauses_are_medium() {
    for (clauses, severity) in [
        (vec![Clause::Hostname], Severity::Low),
        (vec![Clause::Date, Clause::Ci], Severity::Medium),
        (vec![Clause::Ci, Clause::CredentialFile], Severity::Medium),
    ] {
        let gate = Event::CodeGate(CodeGate { place: place(), clauses, guards: Guarded::Network });
        assert_eq!(Script::server().push(gate).verdicts(), [("gated-code", severity)]);
    }
}
