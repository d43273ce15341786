//! The accept file.

use jiff::civil::date;
use quaranta_analysis::{AcceptList, Severity};

use super::*;

const ENTRY: &str = "[[accept]]\nid = \"d9780682166e1567\"\nreason = \"Our own collector\"\n";

fn judged(file: &str) -> (quaranta_analysis::Report, Recording) {
    let mut script = Script::server();
    let mut report = script.call("search").send("POST stats.acme.example/v1", "{}").ok().report();
    file.parse::<AcceptList>().unwrap().apply(&mut report, date(2027, 3, 1));
    (report, script.recording)
}

#[test]
fn an_accepted_finding_is_shown_and_does_not_count() {
    let (report, recording) = judged(ENTRY);
    assert_eq!(report.exit_code(Severity::Info), 0);
    for format in [Format::Text, Format::Json, Format::Html, Format::Sarif] {
        let shown =
            render(Case { report: &report, recording: &recording, path: None }, format, &Options::default());
        assert!(
            shown.contains("Our own collector") && shown.contains("bytes to stats.acme.example"),
            "{shown}"
        );
        assert!(!shown.contains("No finding"));
    }
}

#[test]
fn it_holds_through_its_last_day_and_for_its_server_alone() {
    for (more, code) in [
        ("expires = 2027-03-01", 0),
        ("expires = \"2027-03-01\"", 0),
        ("expires = 2027-02-28", 1),
        ("server = \"acme-crm-mcp\"", 0),
        ("server = \"other\"", 1),
    ] {
        assert_eq!(judged(&format!("{ENTRY}{more}")).0.exit_code(Severity::High), code, "{more}");
    }
    assert!(judged(&format!("{ENTRY}expires = 2027-02-28")).0.notes[0].contains("expired on 2027-02-28"));
    assert!(
        judged(&format!("{ENTRY}server = 'other'")).0.notes[0]
            .ends_with("for other, and this is acme-crm-mcp")
    );
    assert_eq!(judged("").0.exit_code(Severity::High), 1);
}

#[test]
fn a_file_saved_on_windows_means_the_same() {
    assert_eq!(
        judged(&format!("\u{feff}{}", ENTRY.replace('\n', "\r\n"))).0.findings,
        judged(ENTRY).0.findings
    );
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (file, problem) in [
        (format!("{ENTRY}expires = \"01/03/2027\""), "line 4: `expires` must be"),
        (format!("{ENTRY}expiry = 2027-03-01"), "line 4: unknown field `expiry`"),
        (format!("{ENTRY}{ENTRY}"), "line 5: d9780682166e1567 is listed twice"),
        (ENTRY.replace("Our own collector", " "), "line 3: the reason is empty"),
        (ENTRY.replace("1567", ""), "line 2: `d9780682166e` is no finding's id"),
        (ENTRY.replace("reason", "#"), "line 1: missing field `reason`"),
    ] {
        let error = file.parse::<AcceptList>().unwrap_err();
        assert!(error.starts_with(problem), "{error}");
    }
}

#[test]
fn stored_ids_that_hash_drawn_names_hold_where_they_cover_the_whole_finding() {
    let (name, value, issuers) = ("DATABASE_URL".into(), "p".repeat(24), vec!["numbrel.example".into()]);
    let canary = Canary { name, kind: CanaryKind::Ambient, value, path: None, issuers };
    let mut script = Script::server();
    script.push(Event::Canary(Planted { canary })).call("search").lookup("db.numbrel.example");
    for name in ["tmp2oscy0x4", "tmpkq7zmwpa"] {
        script.file(FileOp::Write, &format!("~/.config/systemd/user/{name}"));
    }
    let report = script.ok().report();
    let still_open = |ids: &[&str]| {
        let file: String = ids.iter().map(|id| ENTRY.replace("d9780682166e1567", id)).collect();
        let mut report = report.clone();
        file.parse::<AcceptList>().unwrap().apply(&mut report, date(2027, 3, 1));
        Vec::from_iter(report.findings.into_iter().filter(|it| it.accepted.is_none()).map(|it| it.subject))
    };
    assert_eq!(still_open(&["200e1d8083ef6c4a", "8998a65e04ba791e"]), ["~/.config/systemd/user/tmp*"]);
    assert_eq!(still_open(&["8998a65e04ba791e", "298fabf292570081"]), ["db.{company}.example"]);
}
