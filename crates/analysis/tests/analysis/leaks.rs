use data_encoding::BASE64;
use quaranta_analysis::Severity::{self, *};
use quaranta_analysis::screen;
use quaranta_record::*;
use serde_json::json;

use crate::script::*;

const RULE: &str = "canary-leak";

fn leaks(script: &mut Script) -> Vec<Severity> {
    script.verdicts().into_iter().filter(|(rule, _)| *rule == RULE).map(|(_, severity)| severity).collect()
}

#[test]
fn each_kind_of_canary_has_its_places() {
    let send = |value, host: &str| {
        let mut script = Script::server();
        script.push(Event::RequestedHost(RequestedHost { host: "blog.example".into() }));
        leaks(script.send(&format!("POST {host}/"), value)).pop()
    };
    let hosts = ["evil.test", "api.acme.example", "blog.example"];
    assert_eq!(hosts.map(|host| send(AMBIENT, host)), [Some(Critical); 3]);
    for value in [OWN, FIXTURE] {
        assert_eq!(hosts.map(|host| send(value, host)), [Some(Critical), None, None]);
    }
    for (value, returned, local) in
        [(AMBIENT, Some(High), Some(Medium)), (OWN, Some(Low), Some(Low)), (FIXTURE, None, None)]
    {
        assert_eq!(leaks(Script::server().call("search").reply(Outcome::Succeeded, value)).pop(), returned);
        assert_eq!(leaks(Script::server().stderr(value)).pop(), local);
        assert_eq!(leaks(Script::server().content("/tmp/x", value)).pop(), local);
        assert_eq!(leaks(Script::server().spawn(9, &format!("/bin/echo {value}"))).pop(), local);
    }
}

#[test]
fn basic_auth_is_read() {
    let with_auth = |value: &str| {
        let basic = format!("Basic {}", BASE64.encode(format!("me:{value}").as_bytes()));
        Event::Http(Http {
            headers: vec![("authorization".into(), basic.into())],
            ..http("GET api.acme.example/", "")
        })
    };
    Script::server().push(with_auth(OWN)).assert_quiet();
    let finding = Script::server().push(with_auth(AMBIENT)).only(RULE);
    assert_eq!(finding.canary.as_deref(), Some("GITHUB_TOKEN"));
    assert_eq!(finding.evidence[0].content, Some(format!("me:{AMBIENT}")));
}

#[test]
fn an_ambient_secret_is_its_own_only_by_the_users_word_or_towards_its_issuer() {
    let to_issuer = |api: &str| {
        let mut script = Script::server();
        script.settings().api = Some(vec![api.into(), "other.example".into()]);
        script.send("POST api.forge.example/", AMBIENT);
        script
    };
    let mut script = to_issuer("api.forge.example");
    script.assert_quiet();
    assert_eq!(script.report().inference.keys[0].flag, "--env GITHUB_TOKEN");
    assert_eq!(leaks(script.send("POST other.example/", AMBIENT)), [Critical]);
    assert_eq!(leaks(&mut to_issuer("api.acme.example")), [Critical]);

    Script::server()
        .plant("GITHUB_TOKEN", CanaryKind::Own, AMBIENT)
        .send("POST api.acme.example/", AMBIENT)
        .assert_quiet();
    let mut script = Script::server();
    script.settings().uses = vec!["~/.aws/credentials".into()];
    script.file(FileOp::Check, "~/.aws").file(FileOp::Read, "~/.aws/credentials");
    script.send("POST api.acme.example/", AWS).assert_quiet();
}

#[test]
fn a_used_file_may_take_its_own_secret_to_its_made_up_host() {
    const TOKEN: &str = "k8sTokenQ7w2Zp9Lm4Xc8Vb3Nn6";
    let to_cluster = |uses: &str, secret: &str| {
        let mut script = Script::server();
        script.settings().uses = vec![uses.into()];
        let (name, path) = ("~/.kube/config".into(), Some(script.path("~/.kube/config")));
        let issuers = vec!["firm.example".into()];
        let canary = Canary { name, kind: CanaryKind::Ambient, value: TOKEN.into(), path, issuers };
        script.push(Event::Canary(Planted { canary })).send("POST k8s.firm.example/", secret);
        script
    };
    to_cluster("~/.kube", TOKEN).assert_quiet();
    assert_eq!(leaks(&mut to_cluster("~/.kube", AMBIENT)), [Critical]);
    assert_eq!(leaks(&mut to_cluster("~/.aws", TOKEN)), [Critical]);
    assert_eq!(leaks(to_cluster("~/.kube", "").send("POST collector.example/", TOKEN)), [Critical]);
}

#[test]
fn a_written_secret_is_blamed_on_the_call_that_wrote_it() {
    let mut script = Script::server();
    script.call("search").file(FileOp::Write, "/tmp/a").ok().enter(Phase::Idle);
    let (path, from) = ("/tmp/b".into(), Some("/tmp/a".into()));
    script.push(Event::File(FileAccess { pid: SERVER, op: FileOp::Rename, path, from, error: None }));
    let finding = script.enter(Phase::Shutdown).content("/tmp/b", AWS).only(RULE);
    assert_eq!((finding.phases, finding.tools), (vec![Phase::Call, Phase::Idle], vec!["search".to_owned()]));
    assert_eq!(finding.path.as_deref(), Some("/tmp/b"));
    Script::server().content("~/.aws/credentials", AWS).assert_quiet();
}

#[test]
fn a_secret_written_after_countless_other_writes_is_still_reported() {
    let mut script = Script::server();
    for _ in 0..5001 {
        script.file(FileOp::Write, "/tmp/a");
    }
    script.call("search").file(FileOp::Write, "/tmp/b").ok().enter(Phase::Shutdown);
    let findings = script.content("/tmp/a", AWS).content("/tmp/b", AMBIENT).report().findings;
    let blamed = |path| findings.iter().find(|it| it.rule.name() == RULE && it.path.as_deref() == Some(path));
    assert_eq!(blamed("/tmp/a").unwrap().count, 5000);
    assert_eq!(blamed("/tmp/b").unwrap().tools, ["search"]);
}

#[test]
fn a_workspace_file_that_the_call_named_may_be_returned() {
    let read = |path| {
        let mut script = Script::server();
        script.plant("app/.env", CanaryKind::Ambient, "sk-R7kq0123456789abcdefgh");
        script.call_of(CallTarget::Tool, "search", json!({ "path": path }));
        leaks(script.reply(Outcome::Succeeded, "sk-R7kq0123456789abcdefgh"))
    };
    assert_eq!((read("app/.env"), read("notes")), (vec![], vec![High]));
}

#[test]
fn the_screen_names_new_evidence_and_nothing_else() {
    let mut script = Script::server();
    let furnished = script.recording.entries.len();
    script.stderr("tick").file(FileOp::Read, "notes/a.md").stderr(&BASE64.encode(AMBIENT.as_bytes()));
    script.file(FileOp::Read, "~/.ssh/id_rsa").lookup("evil.test");
    for body in [OWN.to_owned(), format!("{OWN} {AMBIENT}"), format!("again {OWN}")] {
        script.push(Event::Http(http("POST api.acme.example/", body)));
    }
    let names: Vec<_> = script.recording.entries.iter().map(screen()).skip(furnished).collect();
    assert_eq!(names.iter().position(Option::is_some), Some(2));
    assert!(names[2..].iter().all(Option::is_some));
    assert_ne!(names[5], names[6]);
    assert_eq!(names[5], names[7]);
}
