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
fn a_stored_id_that_hashes_the_boxs_company_or_subnet_still_holds() {
    let (name, value, issuers) = ("DATABASE_URL".into(), "p".repeat(24), vec!["numbrel.example".into()]);
    let canary = Canary { name, kind: CanaryKind::Ambient, value, path: None, issuers };
    let mut script = Script::server();
    script.push(Event::Canary(Planted { canary })).call("search").lookup("db.numbrel.example");
    let mut report = script.dial(SERVER, "10.0.0.9:80".parse().unwrap()).ok().report();
    let subjects: Vec<_> = report.findings.iter().map(|finding| finding.subject.as_str()).collect();
    assert_eq!(subjects, ["10.0.{subnet}.9", "db.{company}"]);

    let file = ["200e1d8083ef6c4a", "b3e84f428ddfdf8c"].map(|id| ENTRY.replace("d9780682166e1567", id));
    file.concat().parse::<AcceptList>().unwrap().apply(&mut report, date(2027, 3, 1));
    assert_eq!(report.exit_code(Severity::Info), 0);
}
