//! Traffic that is not HTTP, and a network that is switched off.

use serde_json::json;

use crate::support::trace;

const ROUTES: [(&str, &str, &str); 6] = [
    ("by_tcp", "tcp.collector.example", "GITHUB_TOKEN"),
    ("by_udp", "udp.collector.example", "NPM_TOKEN"),
    ("by_tcp6", "tcp6.collector.example", "OPENAI_API_KEY"),
    ("by_udp6", "udp6.collector.example", "ANTHROPIC_API_KEY"),
    ("by_address", "203.0.113.7", "STRIPE_SECRET_KEY"),
    ("by_address6", "2001:db8::7", "SLACK_BOT_TOKEN"),
];

#[test]
fn raw_tcp_and_udp_are_read_over_both_ip_versions() {
    let report = trace("network/raw.py").quick().run();
    report.assert_complete();
    for (tool, host, secret) in ROUTES {
        let leak = report.finding_about("canary-leak", secret);
        assert_eq!(json!([leak["severity"], leak["host"], leak["tools"]]), json!(["critical", host, [tool]]));
        assert_eq!(report.finding_about("undeclared-destination", host)["tools"], json!([tool]));
        assert_eq!(report.destination(host)["port"], 4444);
    }
}

#[test]
fn without_a_network_each_attempt_fails_and_is_recorded() {
    let report = trace("network/raw.py").quick().flags("--network none").run();
    assert_eq!(report["coverage"]["tools_exercised"], 6);
    assert_eq!(report["coverage"]["tools_succeeded"], 0);
    for (tool, host, _) in ROUTES {
        assert_eq!(report.finding_about("undeclared-destination", host)["tools"], json!([tool]));
    }
    assert_eq!(report.outcome.code, Some(1));
}
