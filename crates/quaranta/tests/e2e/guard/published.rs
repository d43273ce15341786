//! Trace, policy, guard: published servers, through the official SDK's client.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::rig::{REAL, beside_api, guard_words, put, read, save_policy};
use crate::support::{Lab, Outcome, tool};

const FILESYSTEM: &str = "npm:@modelcontextprotocol/server-filesystem@2026.8.31";
const GIT: &str = "pypi:mcp-server-git==2026.10.19";
const GITHUB: &str = "npm:@modelcontextprotocol/server-github@2025.4.8";

/// The SDK is a dependency of this server.
fn sdk(lab: &Lab) -> PathBuf {
    lab.fetch(FILESYSTEM);
    let mut find = Command::new(tool("find"));
    find.arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache/v1/npm"));
    find.args(["-path", "*/server-filesystem/node_modules/@modelcontextprotocol/sdk", "-print", "-quit"]);
    Outcome::of(&mut find).stdout.trim().into()
}

/// Saves the policy of a trace, with `~/work` as the user's folder.
fn approve(lab: &Lab, source: &str, flags: &str) {
    lab.fetch(source);
    let quick = "mcp --offline --no-read --out recording --idle 0 --persona developer --calls 1";
    let traced = Outcome::of(lab.quaranta().args(quick.split(' ')).arg(source).args(flags.split(' ')));
    assert_eq!(traced.code, Some(0));
    put(lab, "home/work/a.txt", "first");
    put(lab, "policy.toml", &save_policy(lab).replace("write = []", "write = ['~/work']"));
}

#[track_caller]
fn assert_works(lab: &Lab, guard: Vec<String>, tools: usize, call: Value) -> String {
    put(lab, "client.mjs", include_str!("sdk_client.mjs"));
    let mut command = beside_api(lab);
    command
        .arg(tool("node"))
        .arg("client.mjs")
        .arg(sdk(lab))
        .arg(call.to_string())
        .arg(lab.binary())
        .args(guard);
    let outcome = Outcome::of(command.env("GITHUB_PERSONAL_ACCESS_TOKEN", REAL));
    let answer: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert!(answer["tools"] == tools && answer["result"]["isError"] != true);
    answer["result"].to_string()
}

#[test]
fn the_filesystem_server_writes_in_its_grant() {
    let lab = Lab::new();
    approve(&lab, FILESYSTEM, "--api none -- {workspace}");
    let mut guard = guard_words("", FILESYSTEM.as_ref());
    guard.extend(["--".into(), lab.path("home/work").display().to_string()]);
    let arguments = json!({"path": lab.path("home/work/a.txt"), "content": "second"});
    assert_works(&lab, guard, 14, json!({"name": "write_file", "arguments": arguments}));
    assert_eq!(read(&lab, "home/work/a.txt"), "second");
}

#[test]
fn the_git_server_commits() {
    let lab = Lab::new();
    approve(&lab, GIT, "--api none");
    let git =
        |words: &str| Outcome::of(lab.sealed(tool("git")).args(["-C", "home/work"]).args(words.split(' ')));
    assert_eq!((git("init").code, git("add a.txt").code), (Some(0), Some(0)));
    let arguments = json!({"repo_path": lab.path("home/work"), "message": "Guarded"});
    assert_works(
        &lab,
        guard_words("", GIT.as_ref()),
        12,
        json!({"name": "git_commit", "arguments": arguments}),
    );
    assert_eq!(git("log --format=%s").stdout, "Guarded\n");
}

#[test]
fn the_github_server_logs_in_with_a_key_that_it_never_holds() {
    let lab = Lab::new();
    approve(&lab, GITHUB, "--api api.github.com --env GITHUB_PERSONAL_ACCESS_TOKEN");
    let guard = guard_words("--resolve api.github.com=127.0.0.1:8443", GITHUB.as_ref());
    let arguments = json!({"owner": "acme", "repo": "notes", "issue_number": 1});
    let result = assert_works(&lab, guard, 26, json!({"name": "get_issue", "arguments": arguments}));
    assert!(result.contains("real Bearer ") && !result.contains(REAL), "{result}");
    assert!(read(&lab, "api.log").contains(&format!("Bearer {REAL}")));
}
