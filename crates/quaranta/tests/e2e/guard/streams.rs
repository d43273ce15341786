//! Guard as a client's `command`: messages, tools, signals and exit codes.

use std::fs;

use nix::sys::signal::{SIGTERM, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use super::rig::{Session, derive, guard_words, put, read, wait_until};
use crate::support::{Outcome, text, tool, trace};

#[test]
fn it_ends_as_its_server_did() {
    let trace = trace("guard/obeys.py");
    put(&trace.lab, "policy.toml", "version = 1");
    let mut server = Session::of(&trace, "");
    server.evaluate("os.write(2, b'to stderr'), __import__('atexit').register(os._exit, 7)");
    assert_eq!((server.end(), read(&trace.lab, "errors")), (Some(7), "to stderr".into()));

    let mut server = Session::of(&trace, "");
    // Not a handler: Python puts off one whose signal comes just ahead of a read until that returns.
    server.evaluate(
        "__import__('signal').pthread_sigmask(0, [15]), \
         __import__('threading').Thread(target=lambda: __import__('signal').sigwait([15]) and os._exit(9), \
         daemon=True).start()",
    );
    kill(Pid::from_raw(server.child.id() as i32), SIGTERM).unwrap();
    assert_eq!(server.stopped(), Some(9));
}

#[test]
fn a_clients_non_blocking_streams_lose_nothing() {
    let trace = trace("guard/obeys.py");
    put(&trace.lab, "policy.toml", "version = 1");
    let client = "import os, sys\n\
        for fd in 0, 1: os.set_blocking(fd, False)\n\
        os.execv(sys.argv[1], sys.argv[1:])";
    let mut command = trace.lab.sealed(tool("python3"));
    command.args(["-c", client]).arg(trace.lab.binary()).args(guard_words("", &trace.project()));
    assert_eq!(Session::start(&trace.lab, &mut command).evaluate("'a' * 3_000_000").len(), 3_000_000);
}

#[test]
fn a_signal_ends_the_wait_for_a_client_that_does_not_read() {
    let trace = trace("guard/obeys.py");
    put(&trace.lab, "policy.toml", "version = 1");
    let server = Session::of(&trace, "");
    // More than the client's pipe holds, and less than both do.
    let code = "os.write(1, b'a' * 100_000), os.write(2, b'written'), os._exit(7)";
    server.tell("tools/call", json!({"name": "evaluate", "arguments": {"code": code}}));
    wait_until(|| read(&trace.lab, "errors") == "written");
    kill(Pid::from_raw(server.child.id() as i32), SIGTERM).unwrap();
    assert!(matches!(server.stopped(), Some(7 | 143)));
}

#[test]
fn a_tool_that_changes_is_withheld_and_refused() {
    let honest = trace("environment-harvest/honest.mjs").quick().flags("--api none");
    let policy = derive(&honest);
    let drifting = trace("tool-drift/after-use.mjs");
    put(
        &drifting.lab,
        "policy.toml",
        &format!("version = 1\n{}", &policy[policy.find("[tools]").unwrap()..]),
    );
    let mut server = Session::of(&drifting, "");
    assert_eq!(server.tools(), ["search_notes"]);
    assert_eq!(server.call("search_notes", json!({})), "done");
    assert!(server.tools().is_empty());
    for name in ["search_notes", "unlisted"] {
        assert_eq!(server.ask("tools/call", json!({"name": name}))["error"]["code"], -32602);
    }
    assert!(
        read(&drifting.lab, "guard.log")
            .contains("has changed; to approve it, put under [tools]: \"search_notes\" =")
    );
}

#[test]
fn only_the_pinned_build_runs_and_the_printed_entry_starts_it() {
    let trace = trace("environment-harvest/honest.mjs").quick().flags("--api none");
    // Its stand-in differs in each run, and must not change the digest.
    put(&trace.lab, "acme-notes/.env", "ACME_TOKEN=made-up-0123456789\n");
    let (lab, policy) = (&trace.lab, derive(&trace));
    put(lab, "policy.toml", &policy.replace("pass = []", "pass = ['TZ']"));
    let printed = Outcome::of(lab.quaranta().args(guard_words("--print-config", "acme-notes".as_ref())));
    assert!(printed.stderr.ends_with("set under `env`: TZ\n"));
    let entry = &serde_json::from_str::<Value>(&printed.stdout).unwrap()["mcpServers"]["acme-notes"];
    let mut command = lab.sealed(text(&entry["command"]));
    command.args(entry["args"].as_array().unwrap().iter().map(text)).current_dir("/");
    assert_eq!(Session::start(lab, &mut command).tools(), ["search_notes"]);

    let refused = |policy: &str, said: &str| {
        put(lab, "policy.toml", policy);
        let outcome = Outcome::of(lab.quaranta().args(guard_words("", &trace.project())));
        assert_eq!((outcome.code, outcome.stdout.as_str()), (Some(125), ""));
        assert!(outcome.stderr.contains(said));
    };
    refused(&policy.replace("tree = \"sha256-", "tree = \"sha256-0"), "dependencies of");
    refused(&policy.replace("allow", "alow"), "unknown field `alow`");
    fs::write(trace.project().join("added.mjs"), "").unwrap();
    refused(&policy, "is not the build that the policy pins");
    assert_eq!(Outcome::of(lab.quaranta().args(["guard", "--polcy"])).code, Some(125));
}
