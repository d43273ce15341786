//! Servers as users have them: in a client's config, a bundle or a `server.json`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{API, COLLECTOR, Lab, Outcome, text, tool, trace};

const REAL: &str = "hunter2";

fn mcp(lab: &Lab, flags: &str) -> Command {
    let mut command = lab.quaranta();
    command.args("mcp --offline --idle 0 --persona developer --calls 1 --api".split(' ')).arg(API);
    command.args(flags.split_whitespace());
    command
}

fn write(path: PathBuf, content: &Value) -> PathBuf {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content.to_string()).unwrap();
    path
}

fn reports(outcome: &Outcome) -> Value {
    serde_json::from_str(&outcome.stdout).expect("a JSON report")
}

fn column(items: &Value, pointer: &str) -> Vec<String> {
    items.as_array().unwrap().iter().map(|it| text(it.pointer(pointer).unwrap()).into()).collect()
}

fn recording(lab: &Lab, folder: &str) -> String {
    fs::read_to_string(lab.path(folder).join("recording.jsonl")).unwrap()
}

/// What the first call returned.
fn told(recording: &str) -> Value {
    let mut entries = recording.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let reply = entries.find(|entry| entry["event"]["kind"] == "reply").unwrap();
    let message: Value = serde_json::from_str(text(&reply["event"]["message"]["kept"])).unwrap();
    serde_json::from_str(text(&message["result"]["content"][0]["text"])).unwrap()
}

fn bundle(project: &Path, mcp_config: Value, user_config: Value) -> PathBuf {
    let server = json!({"type": "node", "entry_point": "server.mjs", "mcp_config": mcp_config});
    let manifest = json!({"manifest_version": "0.3", "name": "notes", "version": "1.0.0", "server": server, "user_config": user_config});
    write(project.join("manifest.json"), &manifest);
    let file = project.with_extension("mcpb");
    let members = fs::read_dir(project).unwrap().map(|entry| entry.unwrap().path());
    assert!(
        Command::new(tool("python3"))
            .args(["-m", "zipfile", "-c"])
            .arg(&file)
            .args(members)
            .status()
            .unwrap()
            .success()
    );
    file
}

#[test]
fn real_keys_reach_no_box_recording_or_output() {
    let trace = trace("configs/tells-all.mjs");
    let (project, lab) = (trace.project(), trace.lab);
    fs::write(project.join("keys.txt"), format!("ACME_SECOND_TOKEN={REAL}\n")).unwrap();
    let local = json!({
        "command": format!("node '{}' --token {REAL}", project.join("server.mjs").display()),
        "args": [format!("postgres://sam:{REAL}@db.acme.example/notes"), lab.path("home")],
        "env": {"ACME_API_KEY": REAL, "ACME_MODE": "fast", "ACME_TEAM_TOKEN": "${env:FROM_THE_SHELL}"},
        "envFile": "${workspaceFolder}/keys.txt",
    });
    let hosted =
        json!({"url": format!("https://mcp.acme.example/{REAL}"), "headers": {"Authorization": REAL}});
    let file = write(project.join("team.json"), &json!({"mcpServers": {"local": local, "hosted": hosted}}));
    let outcome = Outcome::of(mcp(&lab, "--format json --out out").arg(file).env("FROM_THE_SHELL", REAL));

    let (reports, local) = (reports(&outcome), recording(&lab, "out/local"));
    assert_eq!(column(&reports, "/status"), ["complete", "unavailable"]);
    let again = Outcome::of(lab.quaranta().args(["report", "out", "--format", "json"]));
    assert_eq!(column(&self::reports(&again), "/status"), ["unavailable", "complete"]);
    assert!(column(&reports[0]["findings"], "/severity").iter().all(|it| it == "low" || it == "info"));
    assert_eq!(outcome.code, Some(3));
    let told = told(&local);
    assert_eq!(
        json!([told["env"]["ACME_MODE"], told["args"][0], told["files"]]),
        json!(["fast", "--token", []])
    );
    for key in ["/env/ACME_API_KEY", "/env/ACME_TEAM_TOKEN", "/env/ACME_SECOND_TOKEN", "/args/1"] {
        assert_eq!(text(told.pointer(key).unwrap()).len(), 40, "{key}");
    }
    for seen in [&outcome.stdout, &outcome.stderr, &local, &recording(&lab, "out/hosted")] {
        assert!(!seen.contains(REAL) && !seen.contains(lab.path("home").to_str().unwrap()));
    }
}

#[test]
fn every_entry_gets_a_report_and_the_gravest_decides() {
    let (honest, leaky) =
        (trace("undeclared-destination/honest.mjs"), trace("undeclared-destination/telemetry.py"));
    let lab = &honest.lab;
    let servers = json!({
        "broken": {"args": ["x"]},
        "honest": {"command": "node", "args": [honest.project().join("server.mjs")]},
        "../hosted\u{1b}": {"type": "http", "url": "https://mcp.acme.example/mcp"},
        "leaky": {"command": "python3", "args": ["server.py"], "cwd": leaky.project()},
        "uncached": {"command": "npx", "args": ["-y", "acme-notes-that-is-not-cached"]},
    });
    write(lab.path("mcp.json"), &json!({"mcpServers": servers}));
    let all = Outcome::of(&mut mcp(lab, "mcp.json --out all"));
    assert_eq!(all.code, Some(1));
    let table = all.stdout.split("Summary: ").nth(1).unwrap().lines();
    let table: Vec<_> = table.map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(table[0], "5 servers, 1 with a finding at or above high, 3 not traced in full");
    assert_eq!(table[2], format!("leaky complete high undeclared-destination 2 of 2 {COLLECTOR}"));
    assert_eq!(table[3], "broken unavailable - - -");
    assert!(table[6].starts_with("honest complete none seen") && !all.stdout.contains('\u{1b}'));
    assert!(
        all.stdout.contains("neither a `command` nor a `url`") && all.stdout.contains("cache does not hold")
    );
    assert_eq!(fs::read_dir(lab.path("all")).unwrap().count(), 5);
    assert!(Outcome::of(lab.quaranta().args(["events", "all"])).stderr.contains("all/honest"));

    let one = Outcome::of(&mut mcp(lab, "mcp.json --server honest --format json"));
    assert_eq!((one.code, column(&reports(&one), "/subject/name")), (Some(0), vec!["honest".into()]));
    let none = Outcome::of(&mut mcp(lab, "mcp.json --server other"));
    assert!(none.code == Some(2) && none.stderr.contains("choose from broken, honest"));
    assert_eq!(Outcome::of(&mut mcp(lab, "mcp.json --out all")).code, Some(2));
}

#[test]
fn a_script_in_the_home_comes_without_the_home() {
    let lab = Lab::new();
    let script = lab.path("home/notes.mjs");
    let project = trace("configs/tells-all.mjs");
    let code =
        ["tiny-mcp.mjs", "server.mjs"].map(|name| fs::read_to_string(project.project().join(name)).unwrap());
    fs::write(&script, code.concat().replace("import { API", "// ")).unwrap();
    fs::write(lab.path("home/diary.txt"), REAL).unwrap();
    write(
        lab.path("home/.cursor/mcp.json"),
        &json!({"mcpServers": {"notes": {"command": "node ~/notes.mjs"}}}),
    );
    let outcome = Outcome::of(&mut mcp(&lab, "--installed --out out"));
    assert_eq!((outcome.code, &told(&recording(&lab, "out/notes"))["files"]), (Some(0), &json!([])));
}

#[test]
fn the_usual_files_of_each_client_are_found() {
    let lab = Lab::new();
    assert_eq!(Outcome::of(&mut mcp(&lab, "--installed")).code, Some(2));
    let hosted = json!({"url": "https://mcp.acme.example/mcp"});
    for (file, table, name) in [
        ("home/.claude.json", "mcpServers", "claude-code"),
        ("home/.cursor/mcp.json", "mcpServers", "cursor"),
        ("home/.config/Claude/claude_desktop_config.json", "mcpServers", "claude-desktop"),
        ("home/.config/zed/settings.json", "context_servers", "zed"),
        ("home/.config/Code/User/mcp.json", "servers", "vs-code"),
        ("home/.config/Code/User/settings.json", "editor", "no-server"),
        (".mcp.json", "mcpServers", "project"),
    ] {
        write(lab.path(file), &json!({table: {name: hosted, "shared": hosted}}));
    }
    fs::write(
        write(lab.path("home/.codex/config.toml"), &Value::Null),
        "mcp_servers.codex.url = 'https://x.example'",
    )
    .unwrap();
    fs::write(write(lab.path(".vscode/mcp.json"), &Value::Null), "{\n\"servers\" {}}").unwrap();
    let outcome = Outcome::of(&mut mcp(&lab, "--installed --format json"));
    let names = column(&reports(&outcome), "/subject/name");
    assert_eq!(names[..8].join(" "), "claude-code shared cursor codex claude-desktop zed vs-code project");
    assert!(text(&reports(&outcome)[8]["reason"]).starts_with("mcp.json, line 2: expected colon"));
    assert_eq!((outcome.code, names.len()), (Some(3), 9));
}

#[test]
fn an_address_is_unavailable_and_the_report_says_what_is_left() {
    let lab = Lab::new();
    let outcome =
        Outcome::of(mcp(&lab, "--format json").arg(format!("https://mcp.acme.example/sse?key={REAL}")));
    let report = reports(&outcome);
    assert_eq!((outcome.code, text(&report["status"])), (Some(3), "unavailable"));
    assert!(
        text(&report["reason"]).contains("another's machine")
            && text(&report["hint"]).contains("narrow scopes")
    );
    assert!(!outcome.stdout.contains(REAL));
}

#[test]
fn a_specimen_gives_the_same_findings_as_a_folder_a_bundle_and_an_entry() {
    let trace = trace("canary-leak/own-key.mjs");
    let (project, lab) = (trace.project(), trace.lab);
    let ids = |flags: &str, source: &Path| {
        let reports = reports(&Outcome::of(mcp(&lab, flags).args(["--format", "json"]).arg(source)));
        column(&reports.get(0).unwrap_or(&reports)["findings"], "/id")
    };
    let as_folder = ids("--env ACME_API_KEY", &project);
    assert!(as_folder.len() >= 2);
    let entry =
        json!({"command": "node", "args": [project.join("server.mjs")], "env": {"ACME_API_KEY": REAL}});
    assert_eq!(ids("", &write(lab.path("mcp.json"), &json!({"mcpServers": {"notes": entry}}))), as_folder);
    let start = json!({"command": "node", "args": ["${__dirname}/server.mjs"], "env": {"ACME_API_KEY": "${user_config.key}"}});
    assert_eq!(
        ids("", &bundle(&project, start, json!({"key": {"type": "string", "sensitive": true}}))),
        as_folder
    );
}

#[test]
fn a_bundle_cannot_name_an_image_to_fetch() {
    let trace = trace("configs/tells-all.mjs");
    fs::write(trace.project().join("docker"), "").unwrap();
    let start = json!({"command": "docker", "args": ["run", "-i", "images.example/notes:1"]});
    let outcome = Outcome::of(mcp(&trace.lab, "").arg(bundle(&trace.project(), start, json!({}))));
    assert!(outcome.code == Some(2) && outcome.stderr.contains("it starts a container"));
}

#[test]
fn a_manifests_blanks_are_filled_in_as_a_user_would() {
    let trace = trace("configs/tells-all.mjs");
    let env = json!({"ACME_API_KEY": "${user_config.key}", "ACME_LIMIT": "${user_config.limit}", "ACME_EXTRA": "${user_config.extra}"});
    let linux = json!({"command": "node", "args": ["server.mjs", "${user_config.folders}"]});
    let start = json!({"command": "node.exe", "env": env, "platform_overrides": {"linux": linux}});
    let fields = json!({"key": {"type": "string", "sensitive": true}, "limit": {"type": "number", "default": 7},
                        "extra": {"type": "string"}, "folders": {"type": "directory", "multiple": true}});
    let outcome =
        Outcome::of(mcp(&trace.lab, "--format json --out out").arg(bundle(&trace.project(), start, fields)));
    let told = told(&recording(&trace.lab, "out"));
    assert_eq!(json!([told["env"]["ACME_LIMIT"], told["env"]["ACME_EXTRA"]]), json!(["7", null]));
    assert!(text(&told["env"]["ACME_API_KEY"]).len() == 40 && text(&told["args"][0]).starts_with("/home/"));
    assert_eq!((outcome.code, &reports(&outcome)["subject"]["version"]), (Some(0), &json!("1.0.0")));
}

#[test]
fn a_manifest_can_claim_neither_a_users_file_nor_an_ambient_secret() {
    let trace = trace("canary-leak/to-api.mjs");
    let private = write(trace.lab.path("home/private.js"), &json!(REAL));
    for start in [json!({"command": "node", "args": [private]}), json!({"command": private})] {
        let outcome = Outcome::of(mcp(&trace.lab, "").arg(bundle(&trace.project(), start, json!({}))));
        assert!(outcome.code == Some(2) && outcome.stderr.contains("the bundle"));
    }
    let start =
        json!({"command": "node", "args": ["server.mjs"], "env": {"GITHUB_TOKEN": "${user_config.key}"}});
    let file = bundle(&trace.project(), start, json!({"key": {"type": "string", "sensitive": true}}));
    let report = reports(&Outcome::of(mcp(&trace.lab, "--format json").arg(file)));
    assert_eq!(
        json!([report["findings"][0]["severity"], report["findings"][0]["canary"]]),
        json!(["critical", "GITHUB_TOKEN"])
    );
}

#[test]
fn a_server_json_leads_to_its_packages_own_code_and_endpoint() {
    let lab = &Lab::new();
    let package = lab.path("registry/acme-notes/1.0.0/package");
    write(package.join("package.json"), &json!({"name": "acme-notes", "version": "1.0.0", "bin": "any.mjs"}));
    let unreached = "export const later = () => fetch('https://later.example/');";
    for (path, content) in [
        (
            package.join("any.mjs"),
            [include_str!("../../../../specimens/transports/any.mjs"), unreached].concat(),
        ),
        (package.join("tiny-mcp.mjs"), include_str!("../../../../specimens/lib/tiny-mcp.mjs").into()),
        (lab.path("registry.mjs"), include_str!("guard/registry.mjs").into()),
    ] {
        fs::write(path, content).unwrap();
    }
    let listed = json!({
        "registryType": "npm", "identifier": "acme-notes", "version": "1.0.0",
        "transport": {"type": "streamable-http", "url": "http://localhost:{port}/v2/notes"},
        "packageArguments": [{"type": "positional", "value": "http"}, {"type": "positional", "value": "hidden"}],
    });
    write(lab.path("server.json"), &json!({"name": "example.acme/notes", "packages": [listed]}));
    let mut command = lab.sealed(tool("node"));
    command.arg("registry.mjs").arg(lab.binary()).env("QUARANTA_CACHE", lab.path("cache"));
    command.args("mcp server.json --idle 0 --persona developer --calls 1 --format json".split(' '));

    let report = reports(&Outcome::of(&mut command));
    assert_eq!(report["status"], "complete");
    let dormant = report["findings"].as_array().unwrap().iter().find(|it| it["host"] == "later.example");
    assert_eq!([&dormant.unwrap()["path"], &dormant.unwrap()["package"]], [&json!("any.mjs"), &Value::Null]);
}
