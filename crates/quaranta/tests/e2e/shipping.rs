//! What goes out with the binary: completions, manual pages and the GitHub Action.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::{Lab, Outcome, tool, trace};

fn run(lab: &Lab, arguments: &[&str]) -> String {
    let outcome = Outcome::of(lab.quaranta().args(arguments));
    assert_eq!(outcome.code, Some(0));
    outcome.stdout.clone()
}

#[test]
fn every_command_has_a_manual_page_and_is_completed() {
    let lab = Lab::new();
    run(&lab, &["man", "--out", "man1"]);
    let page = |name: &str| fs::read_to_string(lab.path(&format!("man1/{name}.1"))).unwrap();
    assert!(page("quaranta").contains("Exit codes") && page("quaranta-mcp").contains(r"\-\-fail\-on"));
    assert_eq!(run(&lab, &["man"]), page("quaranta"));

    let scripts = ["bash", "zsh", "fish"].map(|shell| run(&lab, &["completions", shell]));
    assert!(!scripts[1].contains("ADDR:PORT:") && !scripts[1].contains("'*::rest"), "zsh misreads these");
    let help = run(&lab, &["--help"]);
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands: Vec<_> = listed.map_while(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"guard"));
    for command in commands.into_iter().filter(|command| *command != "help") {
        assert!(page(&format!("quaranta-{command}")).contains(".SH SYNOPSIS"));
        assert!(scripts.iter().all(|script| script.contains(command)), "{command}");
    }
}

#[test]
fn bash_offers_commands_options_and_their_values() {
    let lab = Lab::new();
    fs::write(lab.path("completions"), run(&lab, &["completions", "bash"])).unwrap();
    let press_tab = r#". ./completions; COMP_WORDS=(quaranta "$@"); COMP_CWORD=$#
        _quaranta quaranta "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}""#;
    for (typed, offered) in [
        ("gua", "guard"),
        ("mcp --offl", "--offline"),
        ("mcp --format ", "har html json sarif text warden"),
        ("diff --format ", "html json sarif text"),
        ("mcp --persona ", "bare ci developer later"),
        ("guard --runtime r", "runsc"),
    ] {
        let outcome =
            Outcome::of(lab.sealed(tool("bash")).args(["-c", press_tab, "-"]).args(typed.split(' ')));
        assert_eq!(outcome.stdout.trim(), offered);
    }
}

#[test]
fn the_apparmor_profile_names_the_running_binary() {
    let lab = Lab::new();
    let profile = run(&lab, &["doctor", "--apparmor-profile"]);
    assert!(
        profile.contains("/quaranta\" flags=(unconfined) {\n  userns,") && !profile.contains("/usr/local")
    );
}

/// Runs the action's trace as a runner would, and gives its log and its outputs.
fn action(lab: &Lab, source: &str, options: &str) -> (Outcome, String) {
    let mut script = lab.sealed(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scripts/action"));
    script.arg("trace").env("INPUT_BINARY", lab.binary());
    script.envs([("RUNNER_TEMP", lab.path("tmp")), ("GITHUB_OUTPUT", lab.path("outputs"))]);
    script.envs([("INPUT_MODE", "mcp"), ("INPUT_FAIL_ON", "high")]);
    let outcome = Outcome::of(script.envs([("INPUT_SOURCE", source), ("INPUT_OPTIONS", options)]));
    assert_eq!(outcome.code, Some(0));
    (outcome, fs::read_to_string(lab.path("outputs")).unwrap())
}

#[test]
fn the_action_writes_sarif_and_evaluates_no_input() {
    let lab = trace("environment-harvest/proc.py").lab;
    let options =
        "--offline --idle 0 --calls 1 --no-read\n--persona bare --env 'A=$(touch ran); `touch ran`'";
    let (log, outputs) = action(&lab, "./acme-notes", options);
    let sarif = outputs.lines().find_map(|line| line.strip_prefix("sarif=")).unwrap();
    let sarif: Value = serde_json::from_slice(&fs::read(sarif).unwrap()).unwrap();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(result["ruleId"], "environment-harvest");
    assert_eq!(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "acme-notes/server.py");
    assert!(outputs.ends_with("exit-code=0\n") && !lab.path("ran").exists());

    let resume = log.stdout.lines().next().unwrap().strip_prefix("::stop-commands::").unwrap();
    assert!(log.stdout.contains("environment-harvest") && log.stdout.ends_with(&format!("::{resume}::\n")));
}

#[test]
fn the_action_passes_a_wrong_call_on_and_has_nothing_to_upload() {
    let lab = Lab::new();
    let (log, outputs) = action(&lab, "$(touch ran)", "");
    assert_eq!(outputs, "exit-code=2\n");
    assert!(log.stdout.contains("error: cannot read `$(touch ran)`") && !lab.path("ran").exists());
}
