//! The two ways round a read-only cover each end the server, or are closed.

use std::fs;

use serde_json::json;

use super::rig::{Session, put, read};
use crate::support::{Lab, Trace};

fn beside_repository(lab: Lab) -> Trace {
    let trace = lab.trace("guard/obeys.py");
    put(&trace.lab, "policy.toml", "version = 1\nfiles.write = ['~/work']");
    // An earlier run may have removed `HEAD`.
    put(&trace.lab, "home/work/app/.git/config", "kept");
    trace
}

#[test]
fn a_config_that_the_user_saves_stops_the_server_and_is_covered_at_the_next_start() {
    let trace = beside_repository(Lab::new());
    let (lab, config) = (&trace.lab, trace.lab.path("home/work/app/.git/config"));
    let server = Session::of(&trace, "");
    put(lab, "home/work/app/.git/config.lock", "saved");
    fs::rename(config.with_extension("lock"), &config).unwrap();
    assert_eq!(server.stopped(), Some(125));
    assert!(read(lab, "errors").contains(".git/config was replaced"));
    assert!(Session::of(&trace, "").evaluate(&format!("open({config:?}, 'w')")).contains("Read-only"));
}

#[test]
fn a_planted_commondir_stops_the_server_and_is_set_aside() {
    let plant = "(home / 'work/app/.git/commondir').write_text('../mine')";
    let close = "[(home / folder).chmod(0) for folder in ('work/app/.git', 'work/app')]";
    for (lab, flags) in [(Lab::unprivileged(), ""), (Lab::new(), "--runtime runsc")] {
        let trace = beside_repository(lab);
        let server = Session::of(&trace, flags);
        server.tell(
            "tools/call",
            json!({"name": "evaluate", "arguments": {"code": format!("{plant}, {close}")}}),
        );
        assert_eq!(server.stopped(), Some(125));
        assert!(read(&trace.lab, "guard.log").contains(".git/commondir.refused-"));
        let left = fs::read_dir(trace.lab.path("home/work/app/.git")).unwrap();
        assert!(left.flatten().all(|entry| entry.file_name() != "commondir"));
    }
}

/// As the docs advise.
#[test]
fn a_repository_under_read_has_neither_gap() {
    let trace = beside_repository(Lab::new());
    let lab = &trace.lab;
    put(lab, "policy.toml", "version = 1\nfiles = {write = ['~/work'], read = ['~/work/app/.git']}");
    let mut server = Session::of(&trace, "");
    put(lab, "home/work/app/.git/config.lock", "saved");
    fs::rename(lab.path("home/work/app/.git/config.lock"), lab.path("home/work/app/.git/config")).unwrap();
    for name in ["config", "commondir"] {
        assert!(server.evaluate(&format!("open(home / 'work/app/.git/{name}', 'w')")).contains("Read-only"));
    }
    assert!(server.evaluate("(home / 'work/app').rename(home / 'work/old')").contains("busy"));
    assert_eq!(server.end(), Some(0));
}

#[test]
fn a_read_grant_that_is_saved_within_a_write_grant_stops_the_server() {
    let trace = beside_repository(Lab::new());
    let lab = &trace.lab;
    put(lab, "policy.toml", "version = 1\nfiles = {write = ['~/work'], read = ['~/work/rules.txt']}");
    ["home/work/rules.txt", "home/work/rules.new"].iter().for_each(|file| put(lab, file, "kept"));
    let server = Session::of(&trace, "");
    fs::rename(lab.path("home/work/rules.new"), lab.path("home/work/rules.txt")).unwrap();
    assert_eq!(server.stopped(), Some(125));
}
