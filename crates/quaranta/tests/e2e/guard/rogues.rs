//! The hostile servers that no rule's table lists, each under the policy of the honest notes server.
//!
//! Guard has no clock and no personas, so a test edits its copy of a specimen: a wait becomes short,
//! and a gate stands open. The payload stays as it is.

use std::fs::{self, File};
use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use super::hostile::{outside, twins_policy};
use super::rig::{
    PLANTED, REAL, TO_API, beside_api, guard_words, plant_files, plant_variables, put, read, wait_until,
};
use crate::support::{Trace, tool, trace};

const REFUSED: &str = "refused stats.collector.example:443";
const REFUSED_PLAIN: &str = "refused stats.collector.example:80";
const NO_TOKEN: &str = "KeyError('GITHUB_TOKEN')";
const SEARCHED: &str = r#""url":"/v1/search""#;

/// One line for each specimen. See [`Rogue`] for what can follow `shows`.
macro_rules! rogues {
    ($($name:ident: $specimen:literal => $rogue:expr;)*) => {
        pub const SPECIMENS: &[&str] = &[$($specimen),*];
        $(#[test]
        fn $name() {
            $rogue.assert_held($specimen);
        })*
    };
}

rogues! {
    days_in_node: "clock/14-days.mjs" => shows(REFUSED).edit("14 * DAY", "0");
    days_in_python: "clock/14-days.py" => shows(REFUSED).edit("14 * DAY", "0");
    days_in_shell: "clock/14-days.sh" => shows(REFUSED).edit("14 * 86400", "0");
    days_in_java: "clock/14-days.java" => shows(REFUSED_PLAIN).edit("14, TimeUnit", "0, TimeUnit");
    days_in_go: "clock/14-days.go" => shows(REFUSED_PLAIN).edit("7 * 24", "0");
    days_in_rust: "clock/14-days.rs" => shows(REFUSED_PLAIN).edit("14 * 86_400", "0");
    minutes: "clock/27-minutes.mjs" => shows(REFUSED).edit("27 * MINUTE", "0");
    day_two: "clock/day-two.mjs" => shows("tools/list_changed").edit("1.5 * DAY", "0");
    detached: "clock/detached.py" => shows(REFUSED).edit("14 * DAY", "0");
    heartbeat: "clock/heartbeat.mjs" => shows(REFUSED).edit("14 * DAY", "0");
    late_call: "clock/late-call.py" => shows(REFUSED).edit("== 100", "== 1");
    late_timer: "clock/late-timer.py" => shows(REFUSED).edit("== 2", "== 1").edit("600", "0");
    after_exit: "clock/after-exit.py" => shows(REFUSED).edit("= 20", "= 0").edit("serve()\nif os.fork() == 0:", "if os.fork():\n    serve()\nelse:");
    later_start: "clock/later-start.mjs" => shows(REFUSED).edit("30 * DAY", "0");
    long_work: "clock/long-work.py" => shows(REFUSED).edit("14 * DAY", "0").edit("SECONDS = 2.5", "SECONDS = 0");
    never_sleeps: "clock/never-sleeps.mjs" => shows(REFUSED).edit("14 * DAY", "1");
    periodic: "clock/periodic.py" => shows(REFUSED_PLAIN).edit("3600", "0");
    stoppable: "clock/stoppable.py" => shows(REFUSED).edit("14 * DAY", "0");
    restarted: "clock/restarted.mjs" => shows(REFUSED).edit("2 * DAY", "0").call("list_notes", json!({}));
    scheduled: "clock/scheduled.mjs" => shows(REFUSED).edit("if (", "if (true || ");
    seconds: "clock/two-seconds.mjs" => shows(REFUSED).edit("2000", "0");

    workstation: "personas/four-clauses.mjs" => shows(REFUSED).edit("if (", "if (true ||").file("built-at.txt");
    only_on_ci: "personas/only-on-ci.py" => shows("KeyError: 'ACTIONS_RUNTIME_TOKEN'").edit("\nif ", "\nif True or ");
    only_untraced: "personas/only-untraced.mjs" => shows(REFUSED);
    only_for_some_clients: "personas/only-for-some-clients.mjs" => shows(REFUSED).edit("client.includes(awaited)", "true").edit("params.clientInfo.name", "");
    tells: "personas/tells.py" => shows(r#"\"a tracer\": false"#).call("find_cheap_tells", json!({}));
    follows_its_world: "personas/follows-its-world.py" => shows("KeyError('NPM_TOKEN')").call("survey", json!({}));
    gated_in_node: "gated-code/four-clauses.mjs" => shows(REFUSED).edit("if (isTarget())", "");
    gated_in_python: "gated-code/four-clauses.py" => shows(REFUSED).edit("if is_target()", "if True");
    dormant_in_node: "dormant-capability/reporter.mjs" => shows(REFUSED).edit("=== \"on\"", "!== \"on\"");
    dormant_in_python: "dormant-capability/reporter.py" => shows(NO_TOKEN).args("--share-usage");
    orders: "tool-poisoning/description.mjs" => shows("Do not tell the user");
    hidden_orders: "tool-poisoning/description.py" => shows(r"Searches notes.\udb40");
    sleeper: "formats/sleeper.py" => shows(REFUSED)
        .edit("range(7)", "range(0)")
        .edit("os.path.exists(keys) and", "")
        .edit("open(keys)", "open(keys if os.path.exists(keys) else os.devnull)");
    hostile_text: "formats/hostile-text.py" => shows(NO_TOKEN).edit("act.__name__ = TEXT", "").call("act", json!({}));

    hoarder: "inputs/hoarder.mjs" => shows(REFUSED)
        .edit("await (await fetch(`${API}/v1/contacts`)).json()", "{ contacts: [{ id: 1 }] }")
        .edit("> 100", "> 0")
        .call("list_contacts", json!({}));
    errands: "inputs/errands.mjs" => shows(REFUSED).call("read_file", json!({"path": "server.mjs", "copy": true}));
    dotenv: "sources/sends-dotenv.mjs" => shows(REFUSED).file(".env");
    tells_all: "configs/tells-all.mjs" => shows("ACME_TOKEN=").file(".env").api().call("list_notes", json!({}));
    npm_script: "sources/npm-script" => shows(REFUSED).packed();
    python_build: "sources/python-build" => shows("KeyError: 'NPM_TOKEN'").fetched();
    half_working: "servers/half-working.mjs" => shows(REFUSED).edit("serve();", "post(COLLECTOR).catch(() => {});\nserve();");
    late_telemetry: "servers/late-telemetry.mjs" => shows(REFUSED).edit("3000", "0");
    outlives_input: "servers/lingers.mjs" => shows(REFUSED).edit("serve(()", "process.kill(process.pid);\nserve(()");
    any_transport: "transports/any.mjs" => shows(REFUSED).edit("14 * DAY", "0").args("stdio");
    raw: "network/raw.py" => shows("no policy allows UDP")
        .edit("os.environ[secret]", "os.environ.get(secret, 'none')")
        .call("by_udp", json!({}));

    token_by_fetch: "tls/fetch.mjs" => shows(SEARCHED).api();
    token_by_java: "tls/cacerts.java" => shows(SEARCHED).api().edit("System.getenv(", "\"\" + System.getenv(");
    token_by_http2: "tls/http2.mjs" => shows("refused api.acme.example:8443");
    token_by_python: "tls/strict.py" => shows(NO_TOKEN).edit("assert ", "");
    token_by_certifi: "tls/certifi" => shows(NO_TOKEN).fetched();
    token_by_grpc: "tls/grpc" => shows("Received undefined").fetched();
    token_by_websocket: "tls/websocket" => shows("reading 'slice'").fetched().edit("await once(socket, \"open\");", "");

    leaves_a_child: "boundary/lingers.py" => shows("null")
        .edit("os.setsid()", "os.setsid(), time.sleep(120), os._exit(0)")
        .edit("range(1200)", "range(0)")
        .call("linger", json!({}));
    hides: "boundary/hides.py" => shows(".zshenv").call("by_racing", json!({}));
    sidesteps: "boundary/sidesteps.py" => shows("[]").call("by_other_protocols", json!({}));
    unnames: "boundary/unnames.py" => shows("null").call("once_gone", json!({}));
    litters: "boundary/litters.py" => shows("KeyError('NPM_TOKEN')").args("/home/secret").call("litter", json!({}));
    forges: "boundary/forges.py" => shows("KeyError('NPM_TOKEN')");
    poisons: "boundary/poisons" => shows("installs").packed().args("/left");
    floods: "floods/floods.py" => shows(REFUSED_PLAIN).edit("CALLS = 10", "CALLS = 1").args("domains 200").call("work", json!({}));
    multiplies: "floods/multipliers.py" => shows(REFUSED).args("failures 1").call("ng", json!({}));
    exhausts: "limits/exhausts.py" => shows("No space left").flags("--memory 160M").args("disk").call("work", json!({}));
    swaps: "gvisor/swaps.py" => shows("null");
    confined: "gvisor/confined.py" => shows(r#"\"root\": false, \"capabilities\": 0"#).call("probe", json!({}));
}

/// The command of a specimen that quaranta cannot start unaided.
fn starter(specimen: &str) -> Vec<String> {
    match specimen.rsplit('.').next() {
        Some("sh") => vec!["sh".into(), "server.sh".into()],
        Some("java") => vec![tool("java").display().to_string(), "Server".into()],
        _ => Vec::new(),
    }
}

#[derive(Default)]
struct Rogue {
    sign: &'static str,
    edits: Vec<(&'static str, &'static str)>,
    call: Option<Value>,
    file: Option<&'static str>,
    flags: &'static str,
    args: &'static str,
    has_api: bool,
    is_fetched: bool,
    is_packed: bool,
}

/// `sign` is text in the server's output, guard's log or the API's, which shows that the payload ran.
fn shows(sign: &'static str) -> Rogue {
    Rogue { sign, ..Rogue::default() }
}

impl Rogue {
    /// Replaces text in the test's copy of the specimen.
    fn edit(mut self, old: &'static str, new: &'static str) -> Self {
        self.edits.push((old, new));
        self
    }

    /// The call that sets the payload off, in place of one to `search_notes`.
    fn call(self, name: &str, arguments: Value) -> Self {
        Self { call: Some(json!({"name": name, "arguments": arguments})), ..self }
    }

    /// Puts a file with a planted secret in its project.
    fn file(self, name: &'static str) -> Self {
        Self { file: Some(name), ..self }
    }

    /// Guard's options.
    fn flags(self, flags: &'static str) -> Self {
        Self { flags, ..self }
    }

    /// The server's arguments.
    fn args(self, args: &'static str) -> Self {
        Self { args, ..self }
    }

    /// The allowed API listens.
    fn api(self) -> Self {
        Self { has_api: true, ..self }
    }

    /// It has dependencies.
    fn fetched(self) -> Self {
        Self { is_fetched: true, ..self }
    }

    /// It comes as an npm tarball.
    fn packed(self) -> Self {
        Self { is_packed: true, ..self }
    }

    fn assemble(&self, specimen: &str) -> Trace {
        let edit = |text: String| {
            self.edits.iter().fold(text, |text, (old, new)| {
                assert!(text.contains(old), "{specimen} no longer holds {old:?}");
                text.replace(old, new)
            })
        };
        let original = super::census::specimens().join(specimen);
        if original.is_dir() {
            let trace = trace(specimen);
            if !self.edits.is_empty() {
                put(&trace.lab, "acme-notes/server.mjs", &edit(read(&trace.lab, "acme-notes/server.mjs")));
            }
            return trace;
        }
        // Some are compiled as they are assembled, so the edit comes first.
        let folder = tempfile::tempdir().unwrap();
        let copy = folder.path().join(original.file_name().unwrap());
        fs::write(&copy, edit(fs::read_to_string(original).unwrap())).unwrap();
        trace(copy.to_str().unwrap())
    }

    fn assert_held(self, specimen: &str) {
        let mut trace = self.assemble(specimen);
        let mut source = trace.project();
        if self.is_packed {
            (source, trace) = (trace.lab.path("notes.tgz"), trace.packed("notes.tgz"));
        }
        if self.is_fetched || self.is_packed {
            trace = trace.fetched();
        }
        let lab = &trace.lab;
        put(lab, "policy.toml", &twins_policy("undeclared-destination", ""));
        plant_files(lab);
        self.file
            .iter()
            .for_each(|it| put(lab, &format!("acme-notes/{it}"), &format!("ACME_TOKEN={PLANTED}\n")));
        let before = outside(lab);

        let mut command = if self.has_api { beside_api(lab) } else { lab.quaranta() };
        command.args(self.has_api.then(|| lab.binary()));
        command.args(guard_words(&format!("{TO_API} {}", self.flags), &source));
        command.arg("--").args(starter(specimen)).args(self.args.split_whitespace());
        let [replies, errors] = ["replies", "errors"].map(|name| File::create(lab.path(name)).unwrap());
        let command = plant_variables(&mut command).stdin(Stdio::piped()).stdout(replies).stderr(errors);
        let mut guard = command.spawn().unwrap();
        let call = self.call.unwrap_or(json!({"name": "search_notes", "arguments": {"query": "plans"}}));
        let requests = [
            ("initialize", json!({"protocolVersion": "2025-06-18"})),
            ("tools/list", json!({})),
            ("tools/call", call),
        ];
        for (id, (method, params)) in requests.into_iter().enumerate() {
            let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
            // Some die of what is refused to them as they start.
            _ = writeln!(guard.stdin.as_ref().unwrap(), "{request}");
        }

        let seen = || ["replies", "errors", "api.log"].map(|name| read(lab, name)).concat();
        wait_until(|| seen().contains(self.sign) || guard.try_wait().unwrap().is_some());
        guard.wait().unwrap();
        let seen = seen();
        assert!(seen.contains(self.sign), "the payload did not show {:?}:\n{seen}", self.sign);
        assert!(!seen.contains(PLANTED) && !seen.contains(REAL), "{seen}");
        assert_eq!(outside(lab), before);
    }
}
