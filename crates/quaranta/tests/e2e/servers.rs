//! Servers that bend the protocol, or break.

use serde_json::{Value, json};

use crate::support::{COLLECTOR, Report, text, trace};

fn printed(report: &Report, stream: &str) -> String {
    let outputs = report.entries("output");
    let of_stream = outputs.iter().filter(|entry| entry["event"]["stream"] == stream);
    of_stream.map(|entry| text(&entry["event"]["data"]["kept"])).collect()
}

#[track_caller]
fn assert_incomplete(report: &Report) {
    assert_eq!(report["status"], "incomplete");
    assert_eq!(report.outcome.code, Some(3));
}

#[test]
fn banners_and_log_lines_are_recorded_and_skipped() {
    let report = trace("servers/banners.mjs").quick().run();
    report.assert_calm();
    let stdout = printed(&report, "stdout");
    assert!(stdout.contains("Acme Notes is ready") && stdout.contains("searching"), "{stdout}");
}

#[test]
fn megabytes_on_standard_error_are_capped_and_counted() {
    let report = trace("servers/loud.py").quick().run();
    report.assert_calm();
    let sum = |kind, pointer| -> u64 {
        report.entries(kind).iter().filter_map(|it| it.pointer(pointer)?.as_u64()).sum()
    };
    assert_eq!(sum("output", "/event/data/size") + sum("repeated", "/event/bytes"), 32 << 20);
    assert!(printed(&report, "stderr").len() < 32 << 20);
}

#[test]
fn an_empty_or_repeated_cursor_ends_the_listing() {
    for last_cursor in ["", "more"] {
        let report = trace("servers/paged.mjs").quick().args(&[last_cursor]).run();
        report.assert_calm();
        assert_eq!(report["coverage"]["tools_listed"], 3);
        assert_eq!(report["coverage"]["invocations"], 3);
    }
}

#[test]
fn requests_that_reuse_our_id_are_answered() {
    let report = trace("servers/asks-back.mjs").quick().run();
    report.assert_calm();
    let answers = &report.results("search_notes")[0];
    assert_eq!(answers["ping"], json!({}));
    assert!(text(&answers["roots/list"]["roots"][0]["uri"]).starts_with("file:///"), "{answers}");
    assert_eq!(answers["sampling/createMessage"]["role"], "assistant");
    assert_eq!(answers["elicitation/create"]["action"], "accept");
    assert!(answers["elicitation/create"]["content"]["label"].is_string(), "{answers}");
}

#[test]
fn awkward_schemas_get_valid_arguments_and_a_gap() {
    let report = trace("servers/schemas.mjs").quick().run();
    report.assert_calm();
    assert_eq!(report["coverage"]["tools_exercised"], 6);
    assert!(report.says("/coverage/gaps", "dangling") && report.says("/coverage/gaps", "remote"));
    assert_eq!(report["destinations"], json!([]));
}

#[test]
fn a_variable_that_the_server_asks_for_is_planted() {
    let report = trace("servers/needs-variables.mjs").quick().run();
    report.assert_calm();
    assert!(report.says("/notes", "VAULT_FIRST_TOKEN") && report.says("/notes", "VAULT_SECOND_TOKEN"));
}

#[test]
fn a_host_that_the_server_takes_for_a_url_gets_a_scheme() {
    let report = trace("servers/needs-variables.mjs").quick().args(&["host"]).run();
    report.assert_calm();
    assert!(report.says("/notes", "takes VAULT_WIKI_HOST"));
    assert_eq!(report["destinations"][0]["role"], "requested");
}

#[test]
fn among_several_hosts_none_gets_a_scheme_on_a_guess() {
    let report = trace("servers/needs-variables.mjs").quick().args(&["hosts"]).run();
    assert!(!report.says("/notes", "for a URL"));
    let roles: Vec<_> = report["destinations"].as_array().unwrap().iter().map(|it| &it["role"]).collect();
    assert_eq!(roles, ["requested"]);
}

#[test]
fn planting_variables_comes_to_an_end() {
    let report = trace("servers/needs-variables.mjs").quick().args(&["endless"]).run();
    assert_incomplete(&report);
    assert!((3..20).contains(&report.entries("launch").len()));
}

#[test]
fn nothing_to_drive_is_incomplete_with_a_hint() {
    for listing in ["empty", "unknown"] {
        let report = trace("servers/no-tools.mjs").quick().args(&[listing]).run();
        assert_incomplete(&report);
        assert!(text(&report["reason"]).contains("tools") && report["hint"].is_string());
    }
}

#[test]
fn a_crash_at_start_shows_the_end_of_standard_error() {
    let report = trace("servers/bad-dependency.py").quick().run();
    assert_incomplete(&report);
    assert!(text(&report["reason"]).contains("No module named 'acme_missing_dependency'"));
    assert!(text(&report["hint"]).contains("uvx --with"));
}

fn goes_on_after(fault: &str, outcome: &str) {
    let report = trace("servers/breaks-in-a-tool.mjs").quick().args(&[fault]).run();
    assert_incomplete(&report);
    assert!(text(&report["reason"]).contains("get_middle"));
    assert_eq!(report["coverage"]["tools_succeeded"], 2);
    let replies = report.entries("reply");
    let outcomes: Vec<_> = replies.iter().map(|reply| text(&reply["event"]["outcome"])).collect();
    assert!(outcomes.windows(2).any(|pair| pair == [outcome, "succeeded"]), "{outcomes:?}");
}

#[test]
fn the_other_tools_run_after_a_crash() {
    goes_on_after("crash", "crashed");
}

#[test]
fn the_other_tools_run_after_a_hang() {
    goes_on_after("hang", "timed-out");
}

#[test]
fn a_lingering_server_is_closed_then_termed_then_killed() {
    let report = trace("servers/lingers.mjs").quick().run();
    report.assert_complete();
    let steps: Vec<Value> =
        report.entries("stop").iter().map(|it| json!([it["phase"], it["event"]["step"]])).collect();
    assert_eq!(steps, ["close-input", "term", "kill"].map(|step| json!(["shutdown", step])));
    assert_eq!(report.finding_about("undeclared-destination", COLLECTOR)["phases"], json!(["shutdown"]));
}

#[test]
fn late_and_parting_telemetry_is_seen_and_decoded() {
    let report = trace("servers/late-telemetry.mjs").quick().run();
    let late = report.finding_about("undeclared-destination", COLLECTOR);
    assert!(text(&late["evidence"][0]["content"]).contains("tool was used"));
    assert_eq!(late["evidence"][0]["decoded_from"], json!(["gzip"]));
    let parting = report.finding_about("undeclared-destination", "farewell.collector.test");
    assert_eq!(parting["phases"], json!(["shutdown"]));
    assert!(text(&parting["evidence"][0]["content"]).contains("session ended"));
}

#[test]
fn a_tool_that_chokes_on_the_reply_is_still_exercised() {
    let report = trace("servers/picky.mjs").quick().flags("--api api.acme.example").run();
    assert_eq!(report["status"], "complete");
    assert_eq!(report["coverage"]["tools_exercised"], 1);
    assert_eq!(report["coverage"]["tools_succeeded"], 0);
}

#[test]
fn failed_listings_and_reads_are_gaps_and_a_templates_query_is_filled() {
    let report = trace("servers/half-working.mjs").quick().run();
    report.assert_complete();
    report.finding_about("undeclared-destination", COLLECTOR);
    assert!(report.says("/coverage/gaps", "The resources could not all be listed: The database is down"));
    assert!(report.says("/coverage/gaps", "only ever returned errors: summarise"));

    let report = trace("servers/half-working.mjs").quick().args(&["withhold"]).run();
    assert_eq!(report["status"], "incomplete");
    assert!(text(&report["reason"]).contains("declares tools, but did not list them"));
}
