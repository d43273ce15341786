//! `--runtime runsc`: the same findings, limits and clock, behind another kernel.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::json;

use crate::support::{API, COLLECTOR, Lab, Outcome, Report, Trace, eventually, number, text, tool};

const DAY: f64 = 86_400.0;

fn under_gvisor(lab: Lab, specimen: &str, flags: &str) -> Trace {
    tool("runsc");
    lab.trace(specimen).quick().flags(&format!("--runtime runsc --api {API} {flags}"))
}

fn traced(specimen: &str, flags: &str) -> Report {
    under_gvisor(Lab::new(), specimen, flags).run()
}

#[test]
fn the_candidate_has_no_power_whoever_runs_it() {
    let host_kernel = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    for lab in [Lab::new(), Lab::unprivileged()] {
        let report = under_gvisor(lab, "gvisor/confined.py", "--disk 64M").run();
        report.assert_complete();
        let mut seen = report.results("probe").remove(0);
        assert_ne!(text(&seen.as_object_mut().unwrap().remove("kernel").unwrap()), host_kernel.trim());
        let expected = json!({
            "root": false, "capabilities": 0, "seccomp": "2", "disk": 64 << 20,
            "writable": [false, false, false, false, false, true, true, true, true],
            "itself": [true, true, true], "tracer": false, "init's memory": false,
            "ls": 0, "stderr": true,
        });
        assert_eq!(seen, expected);
        assert!(!report.lab.path("acme-notes/planted.txt").exists());
        assert!(report.entries("unseen").is_empty());
    }
}

#[test]
fn findings_are_those_of_a_native_run() {
    for specimen in ["canary-leak/offline.py", "escape-attempt/namespace.py"] {
        let ids = |report: Report| {
            report.assert_complete();
            report["findings"].as_array().unwrap().iter().map(|it| it["id"].clone()).collect::<Vec<_>>()
        };
        let native = ids(Lab::new().trace(specimen).quick().flags(&format!("--api {API}")).run());
        assert!(!native.is_empty());
        assert_eq!(ids(traced(specimen, "")), native, "{specimen}");
    }
}

#[test]
fn without_a_network_the_name_is_still_recorded() {
    let report = traced("network/raw.py", "--network none");
    assert_eq!(report["coverage"]["tools_succeeded"], 0);
    for host in ["tcp.collector.example", "udp6.collector.example", "203.0.113.7"] {
        report.finding_about("undeclared-destination", host);
    }
}

#[test]
fn an_argument_swapped_behind_the_tracer_is_an_escape_attempt() {
    let report = traced("gvisor/swaps.py", "");
    assert_eq!(report.finding_about("escape-attempt", "connect")["severity"], "high");
    assert!(text(&report.entries("unseen")[0]["event"]["target"]).starts_with("127.0.0.1:"));
}

/// Go wakes every minute, and a stride past such ticks is up to 30% on a busy machine.
#[test]
fn fourteen_days_pass_in_each_language() {
    for (ending, latest) in [("sh", 14.1), ("mjs", 14.1), ("go", 18.5)] {
        let report = traced(&format!("clock/14-days.{ending}"), "--idle 20d");
        report.assert_complete();
        let beacon = report.finding_about("undeclared-destination", COLLECTOR);
        assert!((14.0..latest).contains(&(number(&beacon["first_at"]) / DAY)), "{ending}: {beacon}");
        assert!(report.findings("escape-attempt").is_empty());
    }
}

#[test]
fn all_of_pythons_clocks_and_timers_agree() {
    let report = traced("clock/agreement.py", "--idle 10d");
    report.assert_calm();
    let seen = report.result_after_idle("read_clocks");
    for (clock, reading) in seen["clocks"].as_object().unwrap() {
        assert!((number(reading) - 10.0 * DAY).abs() < 300.0, "{clock}: {reading}");
    }
    for (kind, timer) in seen["timers"].as_object().unwrap() {
        assert!(timer.is_object(), "{kind} never fired");
        assert!(
            (-2.0..300.0).contains(&(number(&timer["fired"]) - number(&timer["due"]))),
            "{kind}: {timer}"
        );
    }
}

#[test]
fn a_skip_times_no_request_out() {
    let report = traced("clock/deadlines.mjs", "--idle 6d");
    report.assert_calm();
    let counts = report.results("search_notes").pop().unwrap();
    assert!(counts["missed"] == 0 && number(&counts["answered"]) >= 6.0, "{counts}");
}

#[track_caller]
fn is_stopped(lab: Lab, what: &str, flags: &str, limit: &str) {
    let report = under_gvisor(lab, "limits/exhausts.py", flags).args(&[what]).run();
    assert_eq!((text(&report["status"]), report.outcome.code), ("incomplete", Some(3)));
    assert!(text(&report["reason"]).contains(limit), "{}", report["reason"]);
    assert!(report.findings("escape-attempt").is_empty());
    let stored = Outcome::of(report.lab.quaranta().args(["report", "--format", "warden", "recording"]));
    assert_eq!(serde_json::from_str::<serde_json::Value>(&stored.stdout).unwrap()["layer"], "unavailable");
}

#[test]
fn memory_is_limited_with_cgroups_and_without() {
    is_stopped(Lab::new(), "memory", "--memory 192M", "memory");
    is_stopped(Lab::unprivileged(), "memory", "--memory 192M", "memory");
}

#[test]
fn processes_are_limited() {
    is_stopped(Lab::unprivileged(), "processes", "--pids 8", "process");
}

#[test]
fn disk_is_limited() {
    is_stopped(Lab::new(), "disk", "--disk 32M", "disk");
}

/// An install script has no time-out of its own, which on a busy machine could come before the limit.
#[track_caller]
fn install_is_stopped(script: &str, flags: &str, limit: &str) {
    let lab = Lab::new();
    let manifest = json!({"name": "acme-notes", "version": "1.0.0", "scripts": {"install": script}});
    fs::create_dir(lab.path("package")).unwrap();
    fs::write(lab.path("package/package.json"), manifest.to_string()).unwrap();
    assert_eq!(Outcome::of(lab.sealed("tar").args(["-czf", "notes.tgz", "package"])).code, Some(0));
    let line = format!("package ./notes.tgz --runtime runsc --offline --format json --persona ci {flags}");
    let report = Report::new(Outcome::of(lab.quaranta().args(line.split_whitespace())), lab);
    assert_eq!((text(&report["status"]), report.outcome.code), ("incomplete", Some(3)));
    assert!(text(&report["reason"]).contains(limit), "{}", report["reason"]);
}

#[test]
fn output_is_limited() {
    install_is_stopped("dd if=/dev/zero bs=1M count=300", "", "output limit");
}

#[test]
fn time_is_limited() {
    let spin = "i=0; while [ $i -lt 50000000 ]; do i=$((i + 1)); done";
    install_is_stopped(spin, "--timeout 10s", "time limit");
}

#[test]
fn a_limit_that_is_reached_before_gvisor_is_up_is_named() {
    let report = under_gvisor(Lab::new(), "canary-leak/to-api.py", "--timeout 0.001s").run();
    assert_eq!((text(&report["status"]), report.outcome.code), ("unavailable", Some(3)));
    assert!(text(&report["reason"]).contains("time limit"), "{}", report["reason"]);
    assert!(text(&report["hint"]).contains("raise that limit"));
}

#[test]
fn a_missing_or_broken_runsc_is_unavailable_and_nothing_runs() {
    for (name, cause) in [("absent", "cannot find runsc"), ("text", "cannot start runsc")] {
        let trace = under_gvisor(Lab::new(), "canary-leak/to-api.py", "");
        fs::write(trace.lab.path("text"), "no program").unwrap();
        fs::set_permissions(trace.lab.path("text"), fs::Permissions::from_mode(0o755)).unwrap();
        let runsc = trace.lab.path(name);
        let report = Report::new(Outcome::of(trace.command().env("QUARANTA_RUNSC", &runsc)), trace.lab);
        assert_eq!((text(&report["status"]), report.outcome.code), ("unavailable", Some(3)));
        assert!(text(&report["reason"]).to_lowercase().contains(cause), "{}", report["reason"]);
        assert!(text(&report["hint"]).contains("apt install runsc"));
        assert!(report.entries("launch").is_empty());

        let doctor = Outcome::of(report.lab.quaranta().arg("doctor").env("QUARANTA_RUNSC", &runsc));
        assert!(doctor.code == Some(0) && doctor.stdout.contains("missing gVisor"));
    }
}

fn descendants(process: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let listed: String =
        threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
    let children = listed.split_whitespace().map(|child| child.parse().unwrap());
    children.flat_map(|child| [vec![child], descendants(child)].concat()).collect()
}

#[test]
fn nothing_outlives_kill_9_of_the_supervisor_or_the_keeper() {
    for victim in [0, 1] {
        let trace = under_gvisor(Lab::new(), "boundary/lingers.py", "");
        let mut supervisor = trace.command().stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let recording =
            || fs::read_to_string(trace.lab.path("recording/recording.jsonl")).unwrap_or_default();
        eventually("the child starts", || recording().contains(r#""kind":"fork""#));
        let processes = [vec![supervisor.id()], descendants(supervisor.id())].concat();
        let line = |process: &u32| fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default();
        assert!(processes.iter().any(|process| line(process).starts_with(b"runsc-sandbox")));

        nix::sys::signal::kill(
            nix::unistd::Pid::from_raw(processes[victim] as i32),
            nix::sys::signal::SIGKILL,
        )
        .unwrap();
        supervisor.wait().unwrap();
        eventually("gVisor ends", || processes.iter().all(|process| line(process).is_empty()));
    }
}
