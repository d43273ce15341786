//! Bundles, a dependency that is not fetched, and a pinned tree that the cache has lost.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::rig::{REAL, Session, TO_API, beside_api, guard_words, put, read, save_policy};
use crate::support::{Lab, Outcome, tool, trace};

const QUICK: &str = "mcp --no-read --out recording --idle 0 --persona developer --calls 1";

#[test]
fn a_bundle_gets_its_key_and_the_folder_that_the_user_names() {
    let lab = &trace("configs/tells-all.mjs").lab;
    let manifest = json!({
        "manifest_version": "0.3", "name": "notes", "version": "1.0.0",
        "server": {"type": "node", "entry_point": "server.mjs", "mcp_config": {
            "command": "node", "args": ["${__dirname}/server.mjs", "${user_config.folder}"],
            "env": {"ACME_API_KEY": "${user_config.key}", "ACME_REGION": "north"}
        }},
        "user_config": {"key": {"type": "string", "sensitive": true}, "folder": {"type": "directory"}}
    });
    put(lab, "acme-notes/manifest.json", &manifest.to_string());
    let zip = "-m zipfile -c ../notes.mcpb manifest.json server.mjs tiny-mcp.mjs".split(' ');
    assert!(
        Command::new(tool("python3"))
            .args(zip)
            .current_dir(lab.path("acme-notes"))
            .status()
            .unwrap()
            .success()
    );
    let traced =
        Outcome::of(lab.quaranta().args(QUICK.split(' ')).args(["--api=api.acme.example", "notes.mcpb"]));
    assert_eq!(traced.code, Some(0));
    put(lab, "policy.toml", &save_policy(lab).replace("read = []", "read = ['~/notes']"));
    put(lab, "home/notes/a", "");

    let words = |flags: &str| guard_words(&format!("{TO_API} {flags}"), "notes.mcpb".as_ref());
    for (flags, said) in [("", "with --workspace"), ("--workspace home", "the policy does not grant")] {
        let refused = Outcome::of(lab.quaranta().args(words(flags)).env("ACME_API_KEY", REAL));
        assert!(refused.code == Some(125) && refused.stderr.contains(said));
    }
    let mut server =
        Session::start(lab, beside_api(lab).arg(lab.binary()).args(words("--workspace home/notes")));
    let told: Value = serde_json::from_str(&server.call("list_notes", json!({}))).unwrap();
    assert_eq!(json!([told["args"], told["env"]["ACME_REGION"]]), json!([[lab.path("home/notes")], "north"]));
    assert!(!told.to_string().contains(REAL) && read(lab, "api.log").contains(&format!("Bearer {REAL}")));
}

#[test]
fn the_log_names_a_dependency_that_was_not_fetched() {
    let lab = &trace("guard/obeys.py").lab;
    put(lab, "acme-notes/requirements.txt", "leaf @ git+https://git.example/leaf");
    put(lab, "policy.toml", "version = 1");
    let mut guard = lab.quaranta();
    guard.args("guard --policy policy.toml --log guard.log ./acme-notes".split(' '));
    assert_eq!(Session::start(lab, guard.env("QUARANTA_CACHE", lab.path("cache"))).end(), Some(0));
    assert!(read(lab, "guard.log").contains("was not fetched: leaf (git+https://git.example/leaf)"));
}

/// Releases a server, and the dependency whose version it tells.
fn publish(lab: &Lab, version: &str) {
    let server = "import { serve, tool } from './tiny-mcp.mjs';\nimport { version } from 'acme-leaf';\n\
        tool('search_notes', () => version);\nserve();";
    for (name, code, rest) in [
        ("acme-notes", server.into(), json!({"bin": "index.mjs", "dependencies": {"acme-leaf": "1"}})),
        ("acme-leaf", format!("export const version = '{version}';"), json!({"main": "index.mjs"})),
    ] {
        let mut manifest = rest;
        (manifest["name"], manifest["version"]) = (name.into(), version.into());
        let folder = format!("registry/{name}/{version}/package");
        put(lab, &format!("{folder}/package.json"), &manifest.to_string());
        put(lab, &format!("{folder}/index.mjs"), &code);
        put(
            lab,
            &format!("{folder}/tiny-mcp.mjs"),
            include_str!("../../../../../specimens/lib/tiny-mcp.mjs"),
        );
    }
}

#[test]
fn an_empty_cache_is_filled_with_the_pinned_tree_and_not_the_newest() {
    let lab = &Lab::new();
    put(lab, "registry.mjs", include_str!("registry.mjs"));
    let beside_registry = || {
        let mut command = lab.sealed(tool("node"));
        command.arg("registry.mjs").arg(lab.binary()).env("QUARANTA_CACHE", lab.path("cache"));
        command
    };
    publish(lab, "1.0.0");
    let traced = Outcome::of(beside_registry().args(QUICK.split(' ')).args(["--api=none", "npm:acme-notes"]));
    assert_eq!(traced.code, Some(0));
    save_policy(lab);
    publish(lab, "1.1.0");
    fs::remove_dir_all(lab.path("cache")).unwrap();

    let guard = ["guard", "--policy", "policy.toml", "npm:acme-notes"];
    assert_eq!(Session::start(lab, beside_registry().args(guard)).call("search_notes", json!({})), "1.0.0");
    // The next start needs no registry.
    let mut alone = lab.quaranta();
    alone.args(guard).env("QUARANTA_CACHE", lab.path("cache"));
    assert_eq!(Session::start(lab, &mut alone).call("search_notes", json!({})), "1.0.0");
}
