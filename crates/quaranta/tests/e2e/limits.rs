//! Each limit ends the run as incomplete and is named, with cgroups and without.

use crate::support::{Lab, Report, text};

fn exhaust(lab: Lab, what: &str, flags: &str) -> Report {
    lab.trace("limits/exhausts.py").quick().flags(flags).args(&[what]).run()
}

#[track_caller]
fn is_stopped(what: &str, flags: &str, limit: &str) {
    for lab in [Lab::new(), Lab::unprivileged()] {
        let report = exhaust(lab, what, flags);
        assert_eq!((text(&report["status"]), report.outcome.code), ("incomplete", Some(3)));
        assert!(text(&report["reason"]).contains(limit), "{}", report["reason"]);
        if limit != "time" {
            assert_eq!(report.finding("resource-limit")["severity"], "medium");
        }
    }
}

#[test]
fn memory() {
    is_stopped("memory", "--memory 128M", "memory");
}

#[test]
fn memory_in_files_that_no_process_maps() {
    is_stopped("memory_files", "--memory 128M", "memory");
}

#[test]
fn processes() {
    is_stopped("processes", "--pids 20", "process");
}

#[test]
fn disk() {
    is_stopped("disk", "--disk 32M", "disk");
}

#[test]
fn output() {
    let report = exhaust(Lab::new(), "output", "");
    assert_eq!(report["status"], "incomplete");
    assert!(text(&report["reason"]).contains("output"));
}

#[test]
fn time() {
    is_stopped("real_time", "--timeout 4s", "time");
}

#[test]
fn processors_are_held_by_a_quota_or_by_an_affinity_that_cannot_be_widened() {
    let report = exhaust(Lab::unprivileged(), "processors", "--cpus 1");
    let limits = report.entries("confinement")[0]["event"]["limits"].to_string();
    assert!(limits.contains("1 processors (cgroup") || report.results("work") == [1], "{limits}");
}
