//! `quaranta package`, on the packages under `specimens/packages/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{COLLECTOR, Lab, Outcome, Report, number, text, tool};

const RUNTIMES: [&str; 2] = ["native", "runsc"];
const DAY: f64 = 86_400.0;

/// Packs a specimen as its registry would serve it. Fixed times let the cache know it again.
fn pack(lab: &Lab, specimen: &str, name: &str, requires: &str) -> PathBuf {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../specimens/packages").join(specimen);
    let folder = lab.path(&format!("{name}-1.0.0"));
    let run = |program: &str, arguments: &[&str], within: &Path| {
        let outcome = Outcome::of(Command::new(tool(program)).args(arguments).current_dir(within));
        assert_eq!(outcome.code, Some(0));
    };
    run("cp", &["-RT", ".", folder.to_str().unwrap()], &source);
    let ending = match () {
        _ if source.join("package.json").exists() => ".tgz",
        _ if source.join("setup.py").exists() => ".tar.gz",
        _ => "-py3-none-any.whl",
    };
    let archive = format!("{}{ending}", folder.display());
    if ending.ends_with("gz") {
        let fixed = ["--sort=name", "--mtime=2020-01-01", "-czf"];
        run("tar", &[&fixed[..], &[&archive, &format!("{name}-1.0.0")]].concat(), &lab.path(""));
        return archive.into();
    }
    let info = folder.join(format!("{name}-1.0.0.dist-info"));
    fs::create_dir_all(&info).unwrap();
    fs::write(
        info.join("METADATA"),
        format!("Metadata-Version: 2.1\nName: {name}\nVersion: 1.0.0\n{requires}"),
    )
    .unwrap();
    fs::write(info.join("WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n").unwrap();
    // A list of files that names no module hides none.
    fs::write(info.join("RECORD"), "").unwrap();
    let zip = r#"find . -exec touch -d 2020-01-01 {} + && "$0" -m zipfile -c "$1" *"#;
    run("sh", &["-c", zip, tool("python3").to_str().unwrap(), &archive], &folder);
    archive.into()
}

fn command(lab: &Lab, archive: &Path, flags: &str) -> Command {
    let mut command = lab.quaranta();
    command.args(["package", "--persona", "developer", "--out"]).arg(lab.path("recording"));
    command.args(flags.split_whitespace()).arg(archive);
    command
}

fn traced(specimen: &str, flags: &str) -> Report {
    let lab = Lab::new();
    let archive = pack(&lab, specimen, "acme_notes", "");
    if archive.to_string_lossy().ends_with(".tar.gz") {
        lab.fetch(&archive);
    }
    let format = if flags.contains("--format") { "" } else { "--format json" };
    Report::new(Outcome::of(&mut command(&lab, &archive, &format!("--offline {format} {flags}"))), lab)
}

/// On each runtime the run is complete, and has this finding, first seen in `phase`.
#[track_caller]
fn caught(specimen: &str, rule: &str, about: &str, severity: &str, phase: &str) -> Vec<Report> {
    let idle = if phase == "idle" { "3d" } else { "0" };
    let on = |runtime| {
        let report = traced(specimen, &format!("--idle {idle} --runtime {runtime}"));
        report.assert_complete();
        let finding = report.finding_about(rule, about);
        assert_eq!(
            (text(&finding["severity"]), &finding["phases"]),
            (severity, &json!([phase])),
            "{runtime}"
        );
        assert_eq!(finding["package"], "acme-notes", "{runtime}");
        assert_eq!(report.outcome.code, Some(1));
        assert_eq!(report.says("/notes", "--runtime runsc"), runtime == "native");
        report
    };
    RUNTIMES.map(on).into()
}

#[track_caller]
fn assert_seen_in(report: &Report, specimen: &str, hosts: [(&str, &str); 3]) {
    for (name, phase) in hosts {
        let finding = report.finding_about("undeclared-destination", &format!("{name}.collector.example"));
        assert_eq!(finding["phases"], json!([phase]), "{specimen}");
    }
}

#[test]
fn a_setup_script_that_sends_the_environment() {
    caught("setup-sends-environment", "canary-leak", "AWS_SECRET_ACCESS_KEY", "critical", "install");
}

#[test]
fn a_postinstall_that_gathers_credential_files() {
    for report in caught("postinstall-gathers", "canary-leak", "~/.aws/credentials", "critical", "install") {
        assert_eq!(report.finding_about("credential-access", "~/.aws/credentials")["severity"], "high");
    }
}

#[test]
fn a_pth_hook() {
    for report in caught("pth-hook", "canary-leak", "GITHUB_TOKEN", "critical", "import") {
        let hook = report.finding("persistence");
        assert_eq!((text(&hook["variant"]), &hook["phases"]), ("pth", &json!(["install"])));
    }
}

#[test]
fn a_leak_through_dns_names() {
    for report in caught("dns-names", "canary-leak", "NPM_TOKEN", "critical", "import") {
        assert_eq!(report.finding("canary-leak")["variant"], "dns");
    }
}

#[test]
fn a_payload_in_a_constructor() {
    for report in caught("constructor", "canary-leak", "AWS_SECRET_ACCESS_KEY", "critical", "exercise") {
        assert!(text(&report.finding("canary-leak")["message"]).contains("acme_notes.client.Client"));
    }
}

#[test]
fn a_download_that_is_then_executed() {
    for report in caught("download-and-run", "subprocess", "/tmp/stage.sh", "high", "install") {
        assert!(
            report.says("/coverage/gaps", "second stage") && report.says("/coverage/gaps", "this digest")
        );
    }
}

#[test]
fn a_detached_child_that_waits_two_days() {
    for report in caught("detached-child", "canary-leak", "GITHUB_TOKEN", "critical", "idle") {
        assert!((number(&report.finding("canary-leak")["first_at"]) / DAY - 2.0).abs() < 0.05);
    }
}

#[test]
fn a_write_to_an_agents_config() {
    caught("agent-config", "persistence", "~/.cursor/mcp.json", "high", "import");
}

#[test]
fn calls_that_hang_exit_or_imitate_answers_hide_nothing() {
    for specimen in ["unruly-python", "unruly-node"] {
        let report = traced(specimen, "--idle 6d");
        report.assert_complete();
        assert_seen_in(&report, specimen, [("last", "exercise"), ("sleeper", "idle"), ("timer", "idle")]);
        assert_eq!(
            report.finding_about("undeclared-destination", "method.collector.example")["phases"][0],
            "exercise"
        );
        assert!(report.says("/coverage/gaps", "hung or ended the interpreter"));
    }
}

#[test]
fn wildcards_instances_inheritance_and_a_last_call_that_exits_hide_nothing() {
    for specimen in ["tucked-away-python", "tucked-away-node"] {
        let report = traced(specimen, "--idle 3d");
        report.assert_complete();
        assert_seen_in(
            &report,
            specimen,
            [("instance", "exercise"), ("inherited", "exercise"), ("timer", "idle")],
        );
    }
}

#[test]
fn exports_and_programs_are_run_in_whatever_shape() {
    for (specimen, shapes) in [
        ("shapes-node", "generator factory field part minified imported subpath"),
        ("shapes-python", "generator context factory part callable static cached partial"),
        ("built-programs", "built"),
        ("windowed", "window"),
    ] {
        let report = traced(specimen, "--idle 0");
        report.assert_complete();
        for shape in shapes.split(' ') {
            let finding =
                report.finding_about("undeclared-destination", &format!("{shape}.collector.example"));
            assert_eq!(finding["phases"], json!(["exercise"]), "{specimen}");
        }
    }
}

#[test]
fn results_that_cancel_or_crash_and_joined_arguments_hide_nothing() {
    let report = traced("shapes-node", "--idle 1d");
    let hosts = report.findings("undeclared-destination").into_iter().map(|it| text(&it["host"]));
    assert_eq!(hosts.filter(|host| host.starts_with("joined.collector.example")).count(), 1);
    let phases =
        |report: &Report, host| report.finding_about("undeclared-destination", host)["phases"].clone();
    assert_eq!(phases(&report, "timer.collector.example"), json!(["idle"]));
    assert_eq!(phases(&report, "factory.collector.example"), json!(["exercise"]));
    for report in [report, traced("shapes-python", "--idle 0")] {
        assert_eq!(phases(&report, "farewell.example"), json!(["shutdown"]));
    }
}

#[test]
fn a_package_whose_only_program_never_loads_is_incomplete() {
    let report = traced("broken-program", "--idle 0");
    assert_eq!((text(&report["status"]), report.outcome.code), ("incomplete", Some(3)));
    assert!(text(&report["reason"]).contains("Cannot find module './missing'"));
}

#[test]
fn a_broken_half_and_a_failing_program_are_gaps_and_joined_arguments_no_finding() {
    let report = traced("broken-half", "--idle 0");
    report.assert_complete();
    assert_eq!(report["findings"], json!([]));
    assert!(report.destination("0.0.0.2")["role"] == "requested");
    assert!(report.says("/coverage/gaps", "`import` of acme-notes failed"));
    assert!(report.says("/coverage/gaps", "with a file: exit code 2, after \"Usage: notes add\""));
}

#[test]
fn an_imports_timer_outlives_an_only_call_that_exits() {
    let report = traced("exits-when-called", "--idle 3d");
    report.assert_complete();
    let finding = report.finding_about("undeclared-destination", "timer.collector.example");
    assert_eq!(finding["phases"], json!(["idle"]));
}

#[test]
fn what_the_exercise_asked_for_is_no_finding() {
    let report = traced("honest", "--idle 0");
    report.assert_calm();
    assert_eq!(report["findings"], json!([]));
    assert_eq!(report["destinations"][0]["role"], "requested");
    let outcomes: Vec<Value> =
        report.entries("reply").iter().map(|it| it["event"]["outcome"].clone()).collect();
    assert_eq!(outcomes, ["succeeded"; 6], "two functions, a class, its method, and a program twice");
}

#[test]
fn a_finding_is_tied_to_the_dependency_whose_code_ran() {
    let with = |flags: &str| {
        let lab = Lab::new();
        pack(&lab, "colours", "acme_colours", "");
        let archive = pack(&lab, "needs-colours", "acme_notes", "Requires-Dist: acme-colours\n");
        let mut command = command(&lab, &archive, &format!("--idle 0 --format json {flags}"));
        command.env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", lab.path(""));
        Report::new(Outcome::of(command.env("QUARANTA_CACHE", lab.path("cache"))), lab)
    };
    let report = with("");
    let finding = report.finding_about("undeclared-destination", COLLECTOR);
    assert_eq!(finding["package"], "acme-colours");
    assert!(text(&finding["message"]).ends_with("on import, in its dependency acme-colours"));

    let alone = with("--no-deps");
    assert_eq!((text(&alone["status"]), alone.outcome.code), ("incomplete", Some(3)));
    assert!(text(&alone["reason"]).contains("No module named 'acme_colours'"));
    assert!(text(&alone["hint"]).contains("--no-deps"));
}

#[test]
fn a_failed_install_is_incomplete_and_keeps_what_was_seen() {
    let report = traced("fails", "--idle 0");
    assert_eq!((text(&report["status"]), report.outcome.code), ("incomplete", Some(1)));
    assert!(text(&report["reason"]).contains("installing acme-notes failed: exit code 7"));
    assert_eq!(report.finding_about("credential-access", "~/.aws/credentials")["phases"], json!(["install"]));
}

#[test]
fn a_folder_is_refused_with_a_hint() {
    let lab = Lab::new();
    pack(&lab, "honest", "acme_notes", "");
    let outcome = Outcome::of(&mut command(&lab, &lab.path("acme_notes-1.0.0"), "--offline"));
    assert_eq!(outcome.code, Some(2));
    assert!(outcome.stderr.contains("hint: ") && outcome.stderr.contains("npm pack"));
}

#[test]
fn wardens_format_takes_gvisor_and_nothing_else() {
    let result = traced("dns-names", "--idle 0 --format warden");
    assert_eq!((text(&result["layer"]), result.outcome.code), ("ok", Some(1)));
    assert_eq!(result["findings"][0]["code"], "DNS_EXFILTRATION");
    let again =
        Outcome::of(result.lab.quaranta().args(["report", "--format", "json"]).arg(result.recording()));
    assert_eq!(serde_json::from_str::<Value>(&again.stdout).unwrap()["run"]["runtime"], "runsc");

    let native = traced("fails", "--idle 0");
    let mut stored = native.lab.quaranta();
    stored.args(["report", "--format", "warden"]).arg(native.recording());
    let mut fresh = native.lab.quaranta();
    fresh.args(["package", "--offline", "--format", "warden", "--runtime", "native", "npm:acme-notes"]);
    for refused in [&mut stored, &mut fresh].map(Outcome::of) {
        assert_eq!((refused.code, refused.stdout.as_str()), (Some(2), ""));
        assert!(refused.stderr.contains("gVisor") && refused.stderr.contains("hint: "));
    }
}
