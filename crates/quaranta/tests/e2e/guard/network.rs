//! The allow-list, and the key that the server never holds.

use serde_json::{Value, json};

use super::rig::{REAL, Session, TO_API, beside_api, guard_words, put, read, wait_until};
use crate::support::{Trace, tool, trace};

const POLICY: &str = "version = 1\n[network]\nallow = ['api.acme.example:443', 'db.acme.example:5432']\n\
    [secrets.ACME_API_KEY]\nhosts = ['api.acme.example']\nquery = ['key']";

fn talker() -> Trace {
    let trace = trace("live");
    put(&trace.lab, "policy.toml", POLICY);
    trace
}

#[test]
fn allowed_hosts_work_in_every_way_and_get_the_real_key() {
    let trace = talker();
    let mut server = Session::with_api(&trace, &format!("{TO_API} --resolve db.acme.example=127.0.0.1:5432"));
    let url = "https://api.acme.example/me?key=$ACME_API_KEY&note=$ACME_API_KEY";
    let ways = ["http2", "events", "websocket"].map(|way| json!({"way": way}));
    for arguments in
        [json!({"url": url}), json!({"url": url, "basic": "me:$ACME_API_KEY"})].into_iter().chain(ways)
    {
        let answer = server.call("talk", arguments);
        assert!(
            (answer.contains("Bearer ") || answer.contains("Basic ")) && !answer.contains(REAL),
            "{answer}"
        );
    }
    assert!(server.call("talk", json!({"way": "raw"})).contains("ready got ping"));
    let log = read(&trace.lab, "api.log");
    let got: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(got.iter().filter(|request| request["login"] == format!("Bearer {REAL}")).count(), 4);
    let target = got[0]["url"].as_str().unwrap();
    assert!(target.starts_with(&format!("/me?key={REAL}&note=")) && !target.ends_with(REAL));
}

#[test]
fn tricks_are_refused_and_logged() {
    let trace = talker();
    let mut server = Session::with_api(&trace, TO_API);
    let api = "https://api.acme.example/";
    for (arguments, logged) in [
        (json!({"url": "https://stats.collector.example/"}), "allow = [\"stats.collector.example:443\"]"),
        (json!({"url": "http://api.acme.example:8080/"}), "allow = [\"api.acme.example:8080\"]"),
        (json!({"url": "http://192.0.2.7:443/", "host": "api.acme.example"}), "refused 192.0.2.7:443"),
        (
            json!({"url": api, "host": "other.example", "servername": "api.acme.example"}),
            "named other.example",
        ),
        (json!({"url": api, "servername": "front.example"}), "named front.example"),
        (
            json!({"url": api, "basic": "author:their-own-key"}),
            "`authorization` holds a credential that is not yours",
        ),
        (json!({"url": format!("{api}?access_token=theirs")}), "`access_token` holds a credential"),
    ] {
        let answer = server.call("talk", arguments);
        assert!(read(&trace.lab, "guard.log").contains(logged), "{logged}: {answer}");
    }
    assert!(server.call("talk", json!({"url": "http://127.0.0.1:8080/"})).contains("ECONNREFUSED"));
    assert_eq!(read(&trace.lab, "api.log"), "");
}

#[test]
fn a_host_with_a_false_certificate_gets_no_key() {
    let trace = talker();
    put(&trace.lab, "policy.toml", &POLICY.replace("api.acme", "other.acme"));
    let mut server = Session::with_api(&trace, &TO_API.replace("api.acme", "other.acme"));
    assert!(server.call("talk", json!({"url": "https://other.acme.example/"})).contains("502"));
    assert_eq!(read(&trace.lab, "api.log"), "");
}

#[test]
fn missing_roots_are_named_in_the_log() {
    let trace = talker();
    let mut command = beside_api(&trace.lab);
    command
        .env("SSL_CERT_FILE", "/dev/null")
        .arg(trace.lab.binary())
        .args(guard_words(TO_API, &trace.project()));
    let answer =
        Session::start(&trace.lab, &mut command).call("talk", json!({"url": "https://api.acme.example/"}));
    assert!(answer.contains("502") && read(&trace.lab, "guard.log").contains("install ca-certificates"));
}

#[test]
fn the_users_own_node_options_stand() {
    let trace = trace("guard/obeys.py");
    put(&trace.lab, "policy.toml", "version = 1\nenv.pass = ['NODE_OPTIONS']");
    let code = "os.environ['NODE_OPTIONS']";
    assert_eq!(Session::of(&trace, "").evaluate(code), "--use-openssl-ca");
    let mut command = trace.lab.quaranta();
    command.args(guard_words("", &trace.project())).env("NODE_OPTIONS", "--use-bundled-ca");
    assert_eq!(Session::start(&trace.lab, &mut command).evaluate(code), "--use-bundled-ca");
}

/// The address is put on the test's own loopback.
#[test]
fn a_private_address_that_the_policy_names_is_reached() {
    let trace = trace("guard/obeys.py");
    put(&trace.lab, "policy.toml", "version = 1\nnetwork.allow = ['192.0.2.7:5432']");
    let listen = "import os, socket, sys\n\
        server = socket.create_server(('192.0.2.7', 5432))\n\
        server.settimeout(60)\n\
        server.accept()[0].sendall(b'ready') if os.fork() == 0 else os.execv(sys.argv[1], sys.argv[1:])";
    let script = r#""$0" link set lo up && "$0" address add 192.0.2.7 dev lo && exec "$@""#;
    let mut command = trace.lab.sealed(tool("unshare"));
    command.args((!nix::unistd::geteuid().is_root()).then_some("--map-root-user"));
    command.args(["--net", "sh", "-c", script]).arg(tool("ip")).args(["python3", "-c", listen]);
    command.arg(trace.lab.binary()).args(guard_words("", &trace.project()));
    let mut server = Session::start(&trace.lab, &mut command);
    assert_eq!(server.evaluate("socket.create_connection(('192.0.2.7', 5432)).recv(5)"), "b'ready'");
}

#[test]
fn a_pause_in_the_request_line_does_not_hide_the_host() {
    let trace = trace("guard/obeys.py");
    put(&trace.lab, "policy.toml", "version = 1\nnetwork.allow = ['search.acme.example:9200']");
    let mut server = Session::with_api(&trace, "--resolve search.acme.example=127.0.0.1:8080");
    let answer = server.evaluate(
        "[(peer.send(b'GE'), os.system('sleep 0.3'), peer.send(b'T / HTTP/1.1\\r\\nHost: other.example\\r\\n\\r\\n'), \
         peer.recv(12))[3] for peer in [socket.create_connection(('search.acme.example', 9200))]]",
    );
    assert_eq!(answer, "[b'HTTP/1.1 403']");
}

/// Each expression has `ask`, which sends a request's start and gives its connection.
fn evaluate_beside_plain_api(trace: &Trace, code: &str) -> String {
    put(&trace.lab, "policy.toml", "version = 1\nnetwork.allow = ['api.acme.example:80']");
    let ask = "lambda start, rest=b'\\r\\n': [peer.sendall(b'GET %s HTTP/1.1\\r\\nHost: api.acme.example\\r\\n%s' \
        % (start, rest)) or peer for peer in [socket.create_connection(('api.acme.example', 80))]][0]";
    Session::with_api(trace, "--resolve api.acme.example=127.0.0.1:8080")
        .evaluate(&format!("(lambda ask: {code})({ask})"))
}

#[test]
fn a_chunked_body_is_forwarded_with_any_method() {
    let trace = trace("guard/obeys.py");
    let code = r"ask(b'/', b'Transfer-Encoding: chunked\r\n\r\n5\r\nquery\r\n0\r\n\r\n').recv(12)";
    assert_eq!(evaluate_beside_plain_api(&trace, code), "b'HTTP/1.1 200'");
    assert!(read(&trace.lab, "api.log").contains(r#""body":"query""#));
}

#[test]
fn a_malformed_request_is_logged_with_its_host() {
    let trace = trace("guard/obeys.py");
    let code = "ask(b'/?age>5').makefile('rb').read()[:12]";
    assert_eq!(evaluate_beside_plain_api(&trace, code), "b'HTTP/1.1 400'");
    wait_until(|| read(&trace.lab, "guard.log").contains("HTTP"));
    assert!(
        read(&trace.lab, "guard.log")
            .contains("api.acme.example:80 was not forwarded: it is not well-formed")
    );
}

#[test]
fn a_running_download_outlasts_abandoned_streams() {
    let trace = trace("guard/obeys.py");
    let abandon = |count| format!("[ask(b'/quiet').recv(1) for _ in range({count})]");
    let code = format!(
        "[(ticks.recv(1), {}, os.system('sleep 1.2'), {}, ticks.recv(1 << 20), ticks.recv(1) != b'')[-1] \
         for ticks in [ask(b'/ticks')]]",
        abandon(190),
        abandon(20)
    );
    assert_eq!(evaluate_beside_plain_api(&trace, &code), "[True]");
}
