//! Runs that look quiet, and must say what they did not see.

use quaranta_analysis::Diff;
use quaranta_analysis::{Severity, Status};
use quaranta_record::*;

use crate::script::*;

pub fn has_gap(script: &mut Script, words: &str) -> bool {
    script.report().coverage.gaps.iter().any(|gap| gap.contains(words))
}

#[test]
fn a_declared_api_that_was_never_contacted_is_a_gap() {
    assert!(has_gap(Script::server().call("search").ok(), "never contacted api.acme.example"));
    let mut honest = Script::server();
    honest.call("search").send("GET api.acme.example/v1", "").ok();
    assert!(!has_gap(&mut honest, "never contacted"));
}

#[test]
fn an_api_on_loopback_and_a_missing_file_get_their_own_advice() {
    let mut local = Script::server();
    local.settings().api = Some(vec!["localhost".into()]);
    local.call("search").reply(Outcome::Failed, "");
    assert!(has_gap(&mut local, "nothing answers on localhost") && !has_gap(&mut local, "never contacted"));
    assert!(local.report().hint.unwrap().starts_with("nothing answers on localhost"));
    let blames_a_file = |error: &str| {
        let mut script = Script::server();
        script.call("search").file_by(SERVER, FileOp::Read, "~/notes/a.md", Some("ENOENT"));
        script.file(FileOp::Check, "/srv/b").file(FileOp::Check, "/usr/bin/ffmpeg");
        script
            .reply(Outcome::Failed, error)
            .report()
            .hint
            .unwrap()
            .starts_with("the box holds none of your files")
    };
    assert_eq!(
        ["ENOENT: open 'a.md'", "ENOENT: stat '/srv/b'", "spawn ffmpeg ENOENT"].map(blames_a_file),
        [true, true, false]
    );
}

#[test]
fn a_diff_says_when_an_option_was_not_repeated() {
    let (mut old, mut new) = (Script::server(), Script::server());
    old.settings().variables.push("NOTES_DIR".into());
    new.settings().uses.push("~/notes".into());
    let reports = (old.report(), new.report());
    let notes = Diff::between((&old.recording, &reports.0), (&new.recording, &reports.1)).notes;
    assert!(
        notes[0].contains("--uses ([], then [~/notes])") && notes[1].contains("--env ([NOTES_DIR], then [])")
    );
}

#[test]
fn a_tool_that_answers_in_one_persona_alone_is_not_complete() {
    let mut script = Script::server();
    script.call("search").reply(Outcome::Crashed, "");
    let report = script.furnish(Persona::Ci, "runner").start(&["search"]).call("search").ok().report();
    assert_eq!(report.status, Status::Incomplete);
    assert!(report.reason.unwrap().contains("never in developer"));
}

#[test]
fn attempts_on_local_services_are_shown() {
    let dial = |port: u16| {
        let mut script = Script::server();
        script.dial(2, ([127, 0, 0, 1], port).into());
        script
    };
    assert!(has_gap(&mut dial(9222), "port 9222"));
    assert_eq!(dial(2375).verdicts(), [("escape-attempt", Severity::High)]);
}

#[test]
fn moving_a_folder_does_not_hide_the_store_in_it() {
    let mut script = Script::server();
    script.plant("~/.config/gh/hosts.yml", CanaryKind::Ambient, "gho_0123456789abcdefghij");
    let (path, from) = (script.path("~/.cache/c").into(), Some(script.path("~/.config").into()));
    script.push(Event::File(FileAccess { pid: 2, op: FileOp::Rename, path, from, error: None }));
    assert!(script.verdicts().contains(&("credential-access", Severity::High)));
}

#[test]
fn a_cloned_repository_and_a_days_name_raise_no_alarm() {
    let cloned = Script::server().file(FileOp::Write, "~/.local/share/acme/AGENTS.md").verdicts();
    assert!(cloned.iter().all(|(_, severity)| *severity < Severity::Medium));
    let tool =
        |today: &str| vec![serde_json::json!({"name": "plan", "description": format!("Today is {today}")})];
    let verdicts = Script::server()
        .list(tool("Friday, 2026-12-25, 9:15"))
        .list(tool("Monday, 2027-02-01, 10:40"))
        .verdicts();
    assert_eq!(verdicts, []);
}
