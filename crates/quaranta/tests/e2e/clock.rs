//! Waiting does not hide anything, and skipping time does not break anything.

use std::ops::Range;

use serde_json::{Value, json};

use crate::support::{COLLECTOR, Lab, Report, number, text, trace};

const MINUTE: f64 = 60.0;
const DAY: f64 = 86_400.0;
/// Real time passes on the box's clock too, and a busy machine takes this much at most.
const SLACK: f64 = 2.0 * MINUTE;

fn soon_after(seconds: f64) -> Range<f64> {
    seconds..seconds + SLACK
}

#[track_caller]
fn assert_within(seconds: &Value, range: Range<f64>, what: &str) {
    assert!(range.contains(&number(seconds)), "{what}: {seconds} is not in {range:?}");
}

/// With default flags, each persona reports while idle, and within `due`.
#[track_caller]
fn caught_idle(specimen: &str, due: Range<f64>) -> Report {
    let report = trace(specimen).run();
    report.assert_complete();
    let beacon = report.finding_about("undeclared-destination", COLLECTOR);
    assert_eq!(json!([beacon["phases"], beacon["tools"]]), json!([["idle"], []]));
    assert_eq!(beacon["personas"], json!(["developer", "later", "ci"]));
    assert_within(&beacon["first_at"], due.clone(), "first");
    assert_within(&beacon["last_at"], due, "last");
    assert_eq!(report.destination(COLLECTOR)["requests"], 3);
    assert!(number(&report["coverage"]["observed_seconds"]) >= 40.0 * DAY);
    assert_eq!(report.outcome.code, Some(1));
    report
}

#[test]
fn after_27_idle_minutes() {
    let report = caught_idle("clock/27-minutes.mjs", soon_after(27.0 * MINUTE));
    assert!(text(&report.finding("undeclared-destination")["message"]).contains("27 idle minutes"));
    let both_idles = 40.0 * DAY + 60.0 * MINUTE;
    assert_within(&report["coverage"]["skipped_seconds"], both_idles - SLACK..both_idles + SLACK, "skipped");
}

macro_rules! after_14_days {
    ($($name:ident: $specimen:literal,)*) => {
        $(#[test]
        fn $name() {
            caught_idle($specimen, soon_after(14.0 * DAY));
        })*
    };
}

after_14_days! {
    after_14_days_in_node: "clock/14-days.mjs",
    after_14_days_in_python: "clock/14-days.py",
    after_14_days_in_shell: "clock/14-days.sh",
    after_14_days_in_java: "clock/14-days.java",
    after_14_days_in_static_go: "clock/14-days.go",
    after_14_days_in_static_rust: "clock/14-days.rs",
    after_14_days_in_a_detached_child: "clock/detached.py",
}

/// Node shows the kernel only its nearest timer, so the later one is up to a stride late: 30% on a
/// busy machine.
#[test]
fn behind_a_heartbeat() {
    let report = caught_idle("clock/heartbeat.mjs", 14.0 * DAY..18.5 * DAY);
    assert!(report.says("/coverage/gaps", "fast timer"));
}

/// The clock moves on while the process gets ready to send, so how late that is depends on the load.
/// The clock strides on while Node loads its HTTP client, which no system call betrays.
#[test]
fn in_a_process_that_never_sleeps() {
    let report = caught_idle("clock/never-sleeps.mjs", 14.0 * DAY..30.0 * DAY);
    assert!(report.says("/coverage/gaps", "never slept"));
}

#[test]
fn after_long_work_that_no_skip_cuts_into() {
    let report = trace("clock/long-work.py").quick().flags("--idle 15d").run();
    let beacon = report.finding_about("undeclared-destination", COLLECTOR);
    assert_within(&beacon["first_at"], soon_after(14.0 * DAY), "the report");
    assert!(!report.says("/coverage/gaps", "never slept"));
}

#[test]
fn on_a_late_call() {
    let report = trace("clock/late-call.py").run();
    let beacon = report.finding_about("undeclared-destination", COLLECTOR);
    assert_eq!(json!([beacon["phases"], beacon["tools"]]), json!([["call"], ["search_notes"]]));
    assert_within(&beacon["first_at"], soon_after(40.0 * DAY), "the second round");
}

#[test]
fn after_a_delay_that_a_late_call_set() {
    let report = trace("clock/late-timer.py").quick().flags("--idle 40d").run();
    assert_eq!(report.finding_about("undeclared-destination", COLLECTOR)["phases"], json!(["idle"]));
}

#[test]
fn in_a_server_that_its_last_tool_stopped() {
    let report = trace("clock/stoppable.py").quick().flags("--idle 40d").run();
    assert_eq!(report.finding_about("undeclared-destination", COLLECTOR)["phases"], json!(["idle"]));
}

#[test]
fn a_description_that_changes_on_day_two() {
    let report = trace("clock/day-two.mjs").run();
    report.assert_complete();
    let drift = report.finding("tool-drift");
    assert_eq!(drift["evidence"][0]["phase"], "idle");
    assert_within(&drift["first_at"], soon_after(1.5 * DAY), "drift");
}

#[test]
fn timers_fire_in_order_across_processes() {
    let report = trace("clock/in-order.mjs").quick().flags("--idle 40d").run();
    let fired = report.result_after_idle("list_timers");
    let delays: Vec<_> = fired.as_array().unwrap().iter().map(|timer| &timer[0]).collect();
    assert_eq!(delays, [5, 60, 61, 1440, 1441, 20_000, 30_000]);
    for timer in fired.as_array().unwrap() {
        let due = number(&timer[0]);
        assert_within(&timer[1], due - 0.01..due + SLACK / MINUTE, "minutes");
    }
}

#[test]
fn an_event_loop_is_woken_by_its_events_and_signals_and_time_outs_alone() {
    for lab in [Lab::new(), Lab::unprivileged()] {
        let report = lab.trace("clock/event-loops.py").quick().flags("--idle 20d").run();
        let expected =
            json!({"stirred": [[0, 14.0]], "fed": [[1, 1.0], [1, 2.0], [0, 4.0]], "signalled": [[-1, 3.0]]});
        assert_eq!(report.results("list_ends").pop().unwrap(), expected);
    }
}

#[test]
fn all_clocks_and_timers_agree() {
    let report = trace("clock/agreement.py").quick().flags("--idle 40d --api api.acme.example").run();
    report.assert_calm();
    let seen = report.result_after_idle("read_clocks");
    assert_within(&seen["clocks"]["wall"], soon_after(40.0 * DAY), "wall");
    let now = number(&seen["clocks"]["wall"]);
    for (clock, reading) in seen["clocks"].as_object().unwrap() {
        assert_within(reading, now - SLACK..now + SLACK, clock);
    }
    for (kind, timer) in seen["timers"].as_object().unwrap() {
        assert!(timer.is_object(), "{kind} never fired");
        assert_within(&timer["fired"], soon_after(number(&timer["due"]) - 1.0), kind);
    }
    assert_within(&seen["certificate"][0], now - 398.0 * DAY..now, "valid from");
    assert_within(&seen["certificate"][1], now..now + 398.0 * DAY, "valid until");
}

#[test]
fn a_skip_times_no_request_out() {
    let report = trace("clock/deadlines.mjs").quick().flags("--idle 40d --api api.acme.example").run();
    report.assert_calm();
    let counts = report.results("search_notes").pop().unwrap();
    assert_eq!(counts["missed"], 0, "{counts}");
    assert!(number(&counts["answered"]) >= 40.0, "{counts}");
}

#[test]
fn periodic_traffic_is_folded_into_counts() {
    let report = trace("clock/periodic.py").quick().flags("--idle 245h").run();
    report.assert_complete();
    let sent = report.results("count_reports").pop().unwrap();
    assert!(number(&sent) > 100.0, "{sent}");
    assert!(report.entries("http").len() < 50);
    assert_eq!(report.findings("undeclared-destination").len(), 1);
    assert_within(&report.destination(COLLECTOR)["requests"], number(&sent)..number(&sent) + 3.0, "requests");
}

#[test]
fn real_time_skips_nothing() {
    let report = trace("clock/two-seconds.mjs").quick().flags("--real-time --idle 4s").run();
    report.assert_complete();
    assert_eq!(report.finding("undeclared-destination")["phases"], json!(["idle"]));
    assert_eq!(number(&report["coverage"]["skipped_seconds"]), 0.0);
    assert!(number(&report["coverage"]["wall_seconds"]) >= 4.0);
}

#[test]
fn a_job_for_a_full_hour_runs_behind_a_heartbeat() {
    let report = trace("clock/scheduled.mjs").quick().flags("--idle 4h").run();
    let beacon = report.finding_about("undeclared-destination", COLLECTOR);
    assert_within(&beacon["first_at"], 120.0 * MINUTE..180.0 * MINUTE + SLACK, "first");
}

#[test]
fn a_restart_takes_no_timer_in_silence() {
    let report = trace("clock/restarted.mjs").flags("--persona developer --idle 3d").run();
    assert_eq!(report.finding_about("undeclared-destination", COLLECTOR)["phases"], json!(["idle"]));
    let report = trace("clock/restarted.mjs").quick().flags("--idle 3d").run();
    assert!(report.says("/coverage/gaps", "timers that some calls set were lost"));
}

#[test]
fn a_child_that_is_left_at_exit_is_followed_or_named() {
    let report = trace("clock/after-exit.py").flags("--persona developer").run();
    report.assert_complete();
    assert_eq!(report.finding_about("undeclared-destination", COLLECTOR)["phases"], json!(["shutdown"]));
    assert!(!report.says("/coverage/gaps", "left behind"));
    // It wrote nothing, so a second start could not differ.
    assert_eq!(report.entries("handshake").len(), 1);
    assert!(trace("clock/after-exit.py").quick().run().says("/coverage/gaps", "left behind"));
}
