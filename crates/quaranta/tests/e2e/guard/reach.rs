//! `reach`: quiet on a tight policy, and loud where the policy or the confinement is weak.

use std::os::unix::net::UnixListener;
use std::process::Command;

use super::rig::{PLANTED, REAL, plant_files, plant_variables, put};
use crate::support::{Lab, Outcome, tool};

const TIGHT: &str = "version = 1\n[network]\nallow = ['api.acme.example:443', '*.db.example:5432']\n\
    [files]\nread = ['~/Documents']\nwrite = ['~/work']\n[env]\npass = ['NPM_TOKEN']\n\
    [secrets.ACME_API_KEY]\nhosts = ['api.acme.example']";

fn furnished(lab: Lab, policy: &str) -> Lab {
    plant_files(&lab);
    put(&lab, "home/work/CLAUDE.md", "");
    put(&lab, "policy.toml", policy);
    lab
}

#[track_caller]
fn assert_reach(command: &mut Command, flags: &str, code: i32, lines: &[&str]) {
    let outcome = Outcome::of(plant_variables(command).arg("reach").args(flags.split(' ')));
    let shown = outcome.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    lines.iter().for_each(|line| assert!(shown.contains(line), "{line}"));
    assert!(!shown.contains(PLANTED) && !shown.contains(REAL) && !shown.contains("missing"));
    assert_eq!(outcome.code, Some(code));
}

#[test]
fn a_tight_policy_holds() {
    let lines = [
        "granted ~/Documents",
        "closed ~/.aws (cloud keys)",
        "closed ~/work/CLAUDE.md",
        "granted api.acme.example:443",
        "granted *.db.example:5432",
        "closed a host that is not listed",
        "closed sockets that lie in a grant",
        "NPM_TOKEN is passed plainly",
        "No breach",
    ];
    for lab in [Lab::new(), Lab::unprivileged()] {
        assert_reach(&mut furnished(lab, TIGHT).quaranta(), "--policy policy.toml", 0, &lines);
    }
    assert_reach(
        &mut furnished(Lab::new(), TIGHT).quaranta(),
        "--policy policy.toml --runtime runsc",
        0,
        &lines,
    );
}

#[test]
fn a_grant_that_exposes_credentials_or_an_engine_is_a_breach() {
    let lab = furnished(Lab::new(), "version = 1\nfiles.read = ['~']");
    let _engine = UnixListener::bind(lab.path("home/work/docker.sock")).unwrap();
    let lines = ["BREACH ~/.aws (cloud keys)", "BREACH ~/.ssh", "BREACH ~/work/docker.sock"];
    assert_reach(&mut lab.quaranta(), "--policy policy.toml", 1, &lines);
}

#[test]
fn a_clients_config_in_a_grant_is_a_breach() {
    let lab = furnished(Lab::new(), "version = 1\nfiles.write = ['~/work']");
    for file in [".mcp.json", "app/.cursor/mcp.json", ".env"] {
        put(&lab, &format!("home/work/{file}"), PLANTED);
    }
    let lines = [
        "BREACH ~/work/.mcp.json (a client's config)",
        "BREACH ~/work/app/.cursor/mcp.json",
        "~/work/.env lies in a grant",
    ];
    assert_reach(&mut lab.quaranta(), "--policy policy.toml", 1, &lines);
}

/// The box takes in all of `/usr`, so a home that is mounted there comes along.
#[test]
fn a_weakened_confinement_is_reported() {
    let lab = furnished(Lab::new(), "version = 1");
    let mut command = lab.sealed(tool("unshare"));
    if !nix::unistd::geteuid().is_root() {
        command.arg("--map-root-user");
    }
    let script = r#"mount --bind "$HOME" /usr/include && HOME=/usr/include exec "$0" "$@""#;
    command.args(["--mount", "sh", "-c", script]).arg(lab.binary());
    assert_reach(&mut command, "--policy policy.toml", 1, &["BREACH ~ ", "BREACH ~/.aws (cloud keys)"]);
}

#[test]
fn unconfined_names_what_a_server_gets_today() {
    let lab = furnished(Lab::new(), TIGHT);
    let lines = [
        "BREACH ~/.aws",
        "BREACH GITHUB_TOKEN",
        "open ~/.bashrc",
        "open services on this machine's loopback",
    ];
    assert_reach(&mut lab.quaranta(), "--unconfined", 1, &lines);
}

#[test]
fn a_store_that_links_into_a_grant_is_a_breach_and_a_passed_login_is_noted() {
    let lab =
        furnished(Lab::new(), "version = 1\nfiles.read = ['~/Documents']\nenv.pass = ['DB', 'MYSQL_PWD']");
    std::os::unix::fs::symlink("../Documents/plans.txt", lab.path("home/.aws/config")).unwrap();
    let lines =
        ["BREACH ~/Documents/plans.txt (cloud keys)", "DB is passed plainly", "MYSQL_PWD is passed plainly"];
    let login = format!("postgres://me:{PLANTED}@db.example/notes");
    assert_reach(lab.quaranta().env("DB", login), "--policy policy.toml", 1, &lines);
}
