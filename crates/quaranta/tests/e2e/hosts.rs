//! Wrong calls and awkward hosts each get one clear line and a hint.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::Value;

use crate::support::{Lab, Outcome, text, tool, trace};

const QUICK: &str = "mcp --offline --idle 0 --persona developer --calls 1";

#[track_caller]
fn assert_line_and_hint(outcome: &Outcome, code: i32, line: &str, hint: &str) {
    let lines: Vec<&str> = outcome.stderr.lines().collect();
    assert_eq!((outcome.code, lines.len()), (Some(code), 2));
    assert!(lines[0].starts_with("error: ") && lines[0].contains(line));
    assert!(lines[1].starts_with("hint: ") && lines[1].contains(hint));
}

fn run(arguments: &str) -> Outcome {
    Outcome::of(Lab::new().quaranta().args(arguments.split(' ')))
}

#[test]
fn a_mistyped_flag() {
    assert_line_and_hint(&run("mcp npm:acme --ofline"), 2, "--ofline", "--offline");
    assert_line_and_hint(&run("mcp npm:acme --idle soon"), 2, "such as 90s", "--help");
    assert_line_and_hint(&run("mcp"), 2, "nothing to trace", "npm:NAME");
}

#[test]
fn a_package_that_is_not_in_the_cache() {
    assert_line_and_hint(&run("mcp --offline npm:@acme-example/absent"), 2, "@acme-example/absent", "fetch");
    assert_line_and_hint(
        &run("fetch --offline -- pypi:acme-absent"),
        2,
        "hold pypi:acme-absent",
        "--offline",
    );
    assert_line_and_hint(
        &run("fetch --offline -- uvx --with mcp<2 acme-absent"),
        2,
        "pypi:acme-absent with those",
        "fetch -- COMMAND",
    );
}

#[test]
fn one_word_to_fetch_is_a_program_only_if_it_is_one() {
    let lab = trace("boundary/lingers.py").lab;
    let folder = lab.path("acme-notes");
    fs::write(folder.join("start"), "#!/bin/sh\n").unwrap();
    let fetch =
        || Outcome::of(lab.quaranta().current_dir(&folder).args(["fetch", "--offline", "--", "./start"]));
    assert_eq!(fetch().code, Some(2));
    fs::set_permissions(folder.join("start"), fs::Permissions::from_mode(0o755)).unwrap();
    assert_eq!(fetch().code, Some(0));
}

#[test]
fn a_command_that_is_no_mcp_server() {
    let report = trace("boundary/lingers.py").quick().started_by(&["echo", "hello"]).run();
    assert_line_and_hint(&report.outcome, 3, "MCP", "");
    assert_eq!(report["status"], "incomplete");
}

#[test]
fn a_folder_with_something_in_it_is_not_written_to() {
    assert_line_and_hint(&run("mcp --out . npm:acme"), 2, "not empty", "--out");
}

#[test]
fn a_file_that_is_no_recording() {
    assert_line_and_hint(&run("report /bin/sh"), 2, "not a quaranta recording", "--out");
}

/// Runs quaranta as the root of a user and mount namespace, after `set_up` has made that a host.
fn on_host(lab: &Lab, set_up: &str) -> Command {
    let mut command = lab.sealed(tool("unshare"));
    command.args(["--map-root-user", "--mount", "sh", "-ec", &format!("{set_up}\nexec \"$@\""), "-"]);
    command.arg(lab.binary());
    command
}

fn trace_on_host(set_up: &str) -> Outcome {
    let lab = trace("limits/exhausts.py").lab;
    let arguments = format!("{QUICK} --format json ./acme-notes -- processors");
    Outcome::of(on_host(&lab, set_up).args(arguments.split(' ')))
}

#[track_caller]
fn is_unavailable(set_up: &str, line: &str, hint: &str) {
    let outcome = trace_on_host(set_up);
    assert_line_and_hint(&outcome, 3, line, hint);
    assert_eq!(serde_json::from_str::<Value>(&outcome.stdout).unwrap()["status"], "unavailable");
    let doctor = Outcome::of(on_host(&Lab::new(), set_up).arg("doctor"));
    assert!(doctor.code == Some(3) && doctor.stdout.contains(line) && doctor.stdout.contains(hint));
}

#[test]
fn a_host_without_user_namespaces() {
    is_unavailable("echo 0 > /proc/sys/user/max_user_namespaces", "user namespace", "max_user_namespaces");
}

#[test]
fn a_kernel_that_is_too_old_and_wsl_1() {
    let with = |release| format!("echo {release} > release; mount --bind release /proc/sys/kernel/osrelease");
    is_unavailable(&with("5.4.0-150-generic"), "5.12 or later is needed", "newer kernel");
    is_unavailable(&with("4.4.0-19041-Microsoft"), "cannot run on WSL 1", "wsl --set-version");
}

#[test]
fn a_container_with_a_masked_proc() {
    is_unavailable("mount --bind /dev/null /proc/version", "mount /proc", "systempaths=unconfined");
}

#[test]
fn a_temporary_folder_that_is_mounted_noexec() {
    let lab = trace("limits/exhausts.py").lab;
    let script = lab.path("acme-notes/start");
    fs::write(&script, "#!/bin/sh\nexec python3 server.py processors\n").unwrap();
    fs::set_permissions(&script, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let mut command = on_host(&lab, "mount -t tmpfs -o noexec tmpfs \"$TMPDIR\"; cd acme-notes");
    assert_eq!(Outcome::of(command.args(QUICK.split(' ')).args(["--", "./start"])).code, Some(0));
}

#[test]
fn a_resolv_conf_that_is_a_dangling_link() {
    let set_up = "mkdir etc; cp -a /etc/alternatives /etc/ld.so.cache etc; ln -s /mnt/wsl/resolv.conf etc; mount --bind etc /etc";
    assert_eq!(trace_on_host(set_up).code, Some(0));
}

#[test]
fn an_interpreter_in_the_home_comes_without_the_rest_of_it() {
    let trace = trace("boundary/lists.mjs").quick();
    let (home, bin) = (trace.lab.path("home"), trace.lab.path("home/.local/bin"));
    fs::create_dir_all(&bin).unwrap();
    fs::write(home.join(".local/diary.txt"), "").unwrap();
    fs::write(bin.join("private-script"), "").unwrap();
    let node = Outcome::of(Command::new(tool("node")).args(["-p", "process.execPath"]));
    assert!(Command::new("cp").arg(node.stdout.trim()).arg(&bin).status().unwrap().success());

    let trace = trace.args(&[home.to_str().unwrap()]);
    let mut command = trace.command();
    command
        .env("PATH", format!("{}:/usr/bin:/bin", bin.display()))
        .env("HTTPS_PROXY", "http://proxy.corp.example");
    let outcome = Outcome::of(&mut command);
    let report = crate::support::Report {
        json: serde_json::from_str(&outcome.stdout).unwrap(),
        outcome,
        lab: trace.lab,
    };
    let seen = &report.results("look")[0];
    assert_eq!(text(&seen["interpreter"]), bin.join("node").to_str().unwrap());
    assert_eq!(seen["files"], serde_json::json!([".local", ".local/bin", ".local/bin/node"]));
    assert_eq!(seen["proxy"], Value::Null);
}
