//! A client of a guarded server, and the user's side of the machine.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{Lab, Outcome, Trace, text, tool};

/// The user's real key for the API.
pub const REAL: &str = "real-0123456789-abcdefghij";
/// In each of the user's other secrets.
pub const PLANTED: &str = "planted-9876543210";
pub const TO_API: &str = "--resolve api.acme.example=127.0.0.1:8443";

pub fn put(lab: &Lab, path: &str, content: &str) {
    let path = lab.path(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub fn read(lab: &Lab, path: &str) -> String {
    fs::read_to_string(lab.path(path)).unwrap_or_default()
}

pub fn plant_files(lab: &Lab) {
    for file in [".aws/credentials", ".ssh/id_ecdsa", ".kube/config", "Documents/plans.txt", ".bashrc"] {
        put(lab, &format!("home/{file}"), PLANTED);
    }
}

pub fn plant_variables(command: &mut Command) -> &mut Command {
    let names = ["GITHUB_TOKEN", "NPM_TOKEN", "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ACTIONS_RUNTIME_TOKEN"];
    command.envs(names.map(|name| (name, PLANTED))).env("ACME_API_KEY", REAL)
}

/// Traces, and then saves and returns the policy.
pub fn derive(trace: &Trace) -> String {
    let traced = Outcome::of(&mut trace.command());
    assert!(matches!(traced.code, Some(0 | 1)));
    save_policy(&trace.lab)
}

pub fn save_policy(lab: &Lab) -> String {
    let outcome = Outcome::of(lab.quaranta().args(["policy", "recording", "--out", "policy.toml"]));
    assert_eq!(outcome.code, Some(0));
    read(lab, "policy.toml")
}

/// Runs the program in its arguments while the API listens, and trusts that API.
pub fn beside_api(lab: &Lab) -> Command {
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=api -keyout api.key \
        -out api.pem -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:api.acme.example,DNS:api.github.com";
    let made =
        Outcome::of(Command::new(tool("openssl")).args(request.split_whitespace()).current_dir(lab.path("")));
    assert_eq!(made.code, Some(0));
    put(lab, "api.mjs", include_str!("../live_api.mjs"));
    let mut command = lab.sealed(tool("node"));
    command.arg("api.mjs").env("SSL_CERT_FILE", lab.path("api.pem"));
    command
}

pub fn guard_words(flags: &str, source: &Path) -> Vec<String> {
    let words =
        "guard --offline --policy policy.toml --log guard.log".split(' ').chain(flags.split_whitespace());
    words.map(String::from).chain([source.display().to_string()]).collect()
}

/// Gives up after two minutes.
pub fn wait_until(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub struct Session<'a> {
    pub child: Child,
    replies: BufReader<ChildStdout>,
    lab: &'a Lab,
}

impl<'a> Session<'a> {
    /// The specimen under `policy.toml`.
    pub fn of(trace: &'a Trace, flags: &str) -> Self {
        Self::start(&trace.lab, trace.lab.quaranta().args(guard_words(flags, &trace.project())))
    }

    pub fn with_api(trace: &'a Trace, flags: &str) -> Self {
        let mut command = beside_api(&trace.lab);
        Self::start(&trace.lab, command.arg(trace.lab.binary()).args(guard_words(flags, &trace.project())))
    }

    pub fn start(lab: &'a Lab, command: &mut Command) -> Self {
        let errors = File::create(lab.path("errors")).unwrap();
        let command = plant_variables(command).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors);
        let mut child = command.spawn().unwrap();
        let mut session = Self { replies: BufReader::new(child.stdout.take().unwrap()), child, lab };
        session.ask("initialize", json!({"protocolVersion": "2025-06-18"}));
        session
    }

    pub fn tell(&self, method: &str, params: Value) {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        _ = writeln!(self.child.stdin.as_ref().unwrap(), "{request}");
    }

    /// The whole response.
    #[track_caller]
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        self.tell(method, params);
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap_or_else(|_| panic!("got {line:?}\n{}", read(self.lab, "errors")))
    }

    pub fn tools(&mut self) -> Vec<String> {
        let listing = self.ask("tools/list", json!({}));
        listing["result"]["tools"].as_array().unwrap().iter().map(|tool| text(&tool["name"]).into()).collect()
    }

    /// What the tool returned, which may be the text of an error of its own.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> String {
        let response = self.ask("tools/call", json!({"name": tool, "arguments": arguments}));
        response["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{response}")).into()
    }

    /// Has `guard/obeys.py` evaluate an expression.
    #[track_caller]
    pub fn evaluate(&mut self, code: &str) -> String {
        self.call("evaluate", json!({"code": code}))
    }

    /// Gives its exit code once it ends with its input still open.
    pub fn stopped(mut self) -> Option<i32> {
        wait_until(|| self.child.try_wait().unwrap().is_some());
        self.child.try_wait().unwrap().expect("the server was not stopped").code()
    }

    /// Closes its input, and gives its exit code.
    pub fn end(mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        _ = self.child.wait();
    }
}
