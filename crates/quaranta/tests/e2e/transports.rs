//! Servers that listen on HTTP, and servers on the official SDKs in every revision.

use serde_json::{Value, json};

use crate::support::{API, Outcome, Report, text, tool, trace};

const STATELESS: &str = "2026-07-28";

fn any(flags: &str, args: &str) -> Report {
    let args: Vec<_> = args.split(' ').collect();
    trace("transports/any.mjs").quick().flags(&format!("--api {API} {flags}")).args(&args).run()
}

fn trace_on_sdk(language: &str, flags: &str, command: &str) -> Report {
    let command: Vec<_> = command.split(' ').collect();
    trace(&format!("sdks/{language}")).fetched().quick().flags(flags).started_by(&command).run()
}

fn on_sdk(language: &str, flags: &str, command: &str) -> Report {
    let report = trace_on_sdk(language, flags, command);
    report.assert_calm();
    report
}

fn revision(report: &Report) -> String {
    text(&report.entries("handshake").last().unwrap()["event"]["protocol"]).into()
}

fn last_result(report: &Report, tool: &str) -> Value {
    report.results(tool).pop().unwrap()
}

#[test]
fn a_specimen_gives_the_same_findings_over_each_transport() {
    let findings = |transport: &str| {
        let report = any("--idle 15d", transport);
        report.assert_complete();
        assert_eq!(report.results("count_notes"), [1, 2], "it must outlive its session over {transport}");
        assert_eq!(report.says("/notes", "The server listens"), transport != "stdio");
        let findings = report["findings"].as_array().unwrap().iter();
        findings.map(|it| json!([it["id"], it["rule"], it["phases"], it["tools"]])).collect::<Vec<_>>()
    };
    let on_stdio = findings("stdio");
    assert_eq!(
        json!([on_stdio[0][1], on_stdio[0][3], on_stdio[1][2]]),
        json!(["canary-leak", ["count_notes"], ["idle"]])
    );
    assert_eq!(findings("http"), on_stdio);
    assert_eq!(findings("sse"), on_stdio);
}

#[test]
fn an_endpoint_is_found_with_no_flag() {
    for args in
        ["http announced", "sse announced", "http mute-port", "http polled", "http locked", "stdio mute-port"]
    {
        let report = any("--env ACME_API_KEY", args);
        report.assert_complete();
        assert_eq!(report.results("count_notes"), [1], "{args}");
    }
}

#[test]
fn a_server_that_listens_is_reached_under_gvisor_and_with_the_network_off() {
    any("--runtime runsc", "sse").assert_complete();
    assert_eq!(any("--network none", "http")["coverage"]["tools_exercised"], 1);
}

#[test]
fn responses_that_never_end_give_way_to_later_ones_and_are_recorded() {
    let report = any("--calls 5", "http dangling");
    report.assert_complete();
    assert_eq!(report.results("count_notes"), [1, 2, 3, 4, 5]);
    let sizes =
        report.entries("output").into_iter().filter_map(|entry| entry["event"]["data"]["size"].as_u64());
    // The last may still be on its way when the server is stopped.
    assert!(sizes.filter(|size| *size >= 6 << 20).count() >= 4);
}

#[test]
fn a_response_that_never_ends_is_recorded_also_before_the_endpoint_is_known() {
    let report = any("", "http stalling-port");
    report.assert_complete();
    assert!(report.entries("output").iter().any(|entry| entry["event"]["data"].to_string().contains("half")));
}

#[test]
fn a_crash_in_a_call_is_no_answer() {
    for args in ["http crashes", "sse crashes"] {
        let report = any("", args);
        assert!(
            report.says("/notes", "ended during get_note")
                && text(&report["reason"]).contains("never answered")
        );
        assert_eq!(report.results("count_notes"), [1]);
    }
}

#[test]
fn an_endpoint_that_is_not_found_is_incomplete_and_says_so() {
    let report = any("", "http hidden");
    assert_eq!((report.outcome.code, text(&report["status"])), (Some(3), "incomplete"));
    assert!(text(&report["reason"]).contains("listens on port 3000"));
}

#[test]
fn the_typescript_sdk_is_driven_with_sessions() {
    for (transport, asked) in [("stdio", "2025-11-25"), ("http", "2025-11-25"), ("sse", "2024-11-05")] {
        let report = on_sdk("typescript", "", &format!("node sessions.mjs {transport} {asked}"));
        assert_eq!(revision(&report), asked);
        assert_eq!(
            [last_result(&report, "confirm_note"), last_result(&report, "export_notes")],
            ["accept", "exported"]
        );
    }
}

#[test]
fn the_typescript_sdk_is_driven_statelessly() {
    for args in ["stdio reject", "http reject", "http stateless"] {
        let report = on_sdk("typescript", "", &format!("node stateless.mjs {args}"));
        assert_eq!(
            (revision(&report), last_result(&report, "confirm_note")),
            (STATELESS.into(), json!("accept"))
        );
    }
}

#[test]
fn a_server_of_both_eras_is_traced_statelessly_on_request() {
    for (language, command) in [
        ("typescript", "node stateless.mjs stdio serve"),
        ("python", "python notes.py stdio"),
        ("python", "python notes.py streamable-http"),
    ] {
        let report = on_sdk(language, "", command);
        assert!(report.says("/coverage/gaps", "--stateless"), "{command}");
        // A tool that asks the client within a session fails here.
        let report = trace_on_sdk(language, "--stateless", command);
        assert_eq!([text(&report["status"]), &revision(&report)], ["complete", STATELESS], "{command}");
    }
    let report = on_sdk("typescript", "--stateless", "node sessions.mjs stdio 2025-11-25");
    assert!(report.says("/notes", "did not take the stateless revision"));
}

#[test]
fn a_restart_in_the_stateless_revision_costs_no_tool_its_pin() {
    let report = on_sdk("typescript", "", "node stateless.mjs http stateless");
    assert!(!report.says("/coverage/gaps", "--stateless"));
    let policy = &Outcome::of(report.lab.quaranta().args(["policy", "recording"])).stdout;
    assert!(policy.contains("\nlist_titles = ") && !policy.contains("withheld"), "{policy}");
}

#[test]
fn the_python_sdk_is_driven_before_and_after_its_session_expires() {
    for transport in ["stdio", "streamable-http", "sse"] {
        let report = on_sdk("python", "--idle 2h", &format!("python notes.py {transport}"));
        assert_eq!(last_result(&report, "confirm_note"), "accept");
        assert!(report.entries("launch").iter().filter(|it| it["phase"] == "startup").count() <= 2);
    }
}

#[test]
fn the_rust_sdk_is_driven_in_every_revision() {
    let program = tool("rust-sdk-server").display().to_string();
    for asked in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", STATELESS] {
        for transport in ["stdio", "http"] {
            let trace = trace("sdks/rust").quick().flags("--idle 1h");
            let report = trace.started_by(&[&program, transport, asked]).run();
            report.assert_calm();
            assert_eq!((revision(&report), report.results("export_notes").len()), (asked.into(), 2));
            let as_task = report.entries("output").iter().any(|it| it.to_string().contains("taskId"));
            assert_eq!(as_task, asked == STATELESS);
        }
    }
}

#[test]
fn a_server_that_warms_up_is_awaited_and_its_rate_limit_is_a_gap() {
    let report = trace("transports/guarded.mjs").quick().flags("--calls 4").run();
    report.assert_calm();
    assert!(report.says("/coverage/gaps", "status 429"));
}
