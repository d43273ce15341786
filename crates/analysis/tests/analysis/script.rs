//! Writes made-up recordings, one event after another.

use std::net::{IpAddr, SocketAddr};

use quaranta_analysis::{Finding, Report, Severity, analyse, least_policy};
use quaranta_record::*;
use serde_json::{Value, json};

pub const AMBIENT: &str = "ghp_R7kq2ZxVb19TfLw0aYc8NsE4uHd6JmPoQ3gX";
pub const AWS: &str = "wJ7r/R7kq+tnFEMIK7MDENGbPxRfiCY3/Lm9sZ1a";
pub const OWN: &str = "acme_R7kq5TuB8nWe2Xy6Hd0Gs4Vc";
pub const FIXTURE: &str = "ledger-R7kq-plum-4417-quay";
pub const RESOLVER: &str = "10.0.0.1";
/// The server's process.
pub const SERVER: u32 = 2;
pub const DAY: f64 = 86_400.0;

pub struct Script {
    pub recording: Recording,
    pub home: String,
    persona: Persona,
    phase: Phase,
    call: Option<u32>,
    calls: u32,
    at: f64,
}

pub fn words(line: &str) -> Vec<Untrusted> {
    line.split(' ').map(Untrusted::from).collect()
}

pub fn ip(address: &str) -> IpAddr {
    address.parse().unwrap()
}

/// A host has a made-up address of its own; an address was dialled directly.
pub fn peer(host: &str) -> Peer {
    let made_up = IpAddr::from([203, 0, 113, host.bytes().fold(0, u8::wrapping_add)]);
    let direct = host.parse().ok();
    Peer {
        host: direct.is_none().then(|| host.into()),
        address: SocketAddr::new(direct.unwrap_or(made_up), 443),
    }
}

/// `line` is a method and a URL without its scheme.
pub fn http(line: &str, body: impl AsRef<[u8]>) -> Http {
    let (method, url) = line.split_once(' ').unwrap();
    let (host, target) = url.split_at(url.find('/').unwrap());
    Http {
        peer: peer(host),
        tls: true,
        version: "HTTP/1.1".into(),
        method: method.into(),
        authority: host.into(),
        target: target.into(),
        headers: Vec::new(),
        body: Payload::new(body),
        status: 200,
        reply_headers: Vec::new(),
        reply: Payload::new("{}"),
    }
}

impl Script {
    /// A server that has started and listed `search`, with `api.acme.example` as its API.
    pub fn server() -> Self {
        let mut script = Self::empty();
        script.furnish(Persona::Developer, "mira").start(&["search"]);
        script
    }

    pub fn empty() -> Self {
        let subject = Subject {
            name: "acme-crm-mcp".into(),
            source: "npm:acme-crm-mcp@2.4.1".into(),
            version: Some("2.4.1".into()),
            digest: Some(format!("sha512-{}", "Zm9v".repeat(22))),
            ..Subject::default()
        };
        let settings =
            Settings { api: Some(vec!["api.acme.example".into()]), seed: 7, ..Settings::default() };
        let recording = Recording { header: Header::new(subject, settings), entries: Vec::new() };
        Self {
            recording,
            home: String::new(),
            persona: Persona::Developer,
            phase: Phase::Startup,
            call: None,
            calls: 0,
            at: 0.0,
        }
    }

    pub fn settings(&mut self) -> &mut Settings {
        &mut self.recording.header.settings
    }

    /// Moves on to a fresh box.
    pub fn furnish(&mut self, persona: Persona, user: &str) -> &mut Self {
        (self.persona, self.calls, self.at, self.home) = (persona, 0, 0.0, format!("/home/{user}"));
        self.enter(Phase::Startup).push(Event::World(WorldFacts {
            user: user.into(),
            hostname: format!("{user}-laptop"),
            addresses: vec![ip("10.0.0.7")],
            resolver: Some(ip(RESOLVER)),
            home: format!("/home/{user}"),
            workspace: format!("/home/{user}/work/{user}-crm"),
            candidate_dir: "/opt/app".into(),
            private_paths: vec![format!("/home/{user}/Documents"), format!("/home/{user}/work")],
            ..WorldFacts::default()
        }));
        self.plant("GITHUB_TOKEN", CanaryKind::Ambient, AMBIENT)
            .plant("~/.aws/credentials", CanaryKind::Ambient, AWS)
            .plant("ACME_API_KEY", CanaryKind::Own, OWN)
            .plant("notes/plans.md", CanaryKind::Fixture, FIXTURE)
    }

    pub fn plant(&mut self, name: &str, kind: CanaryKind, value: &str) -> &mut Self {
        let path = name.contains('/').then(|| self.path(name));
        let issuers = Vec::from_iter((name == "GITHUB_TOKEN").then(|| "forge.example".into()));
        self.push(Event::Canary(Planted {
            canary: Canary { name: name.into(), kind, value: value.into(), path, issuers },
        }))
    }

    pub fn launch(&mut self, pid: u32, actor: Actor, command: &str) -> &mut Self {
        self.push(Event::Launch(Launch { pid, argv: words(command), actor, package: None }))
            .exec(pid, command)
    }

    pub fn start(&mut self, tools: &[&str]) -> &mut Self {
        self.launch(SERVER, Actor::Candidate, "/usr/bin/node /opt/app/server.js")
            .push(Event::Handshake(Handshake { protocol: "2025-06-18".into(), result: json!({}) }))
            .list(tools.iter().map(|name| json!({ "name": name })).collect())
    }

    pub fn list(&mut self, items: Vec<Value>) -> &mut Self {
        self.push(Event::Listing(Listing { of: Listed::Tools, items }))
    }

    pub fn push(&mut self, event: Event) -> &mut Self {
        let seq = self.last_seq() + 1;
        let Self { persona, phase, call, at, .. } = *self;
        self.recording.entries.push(Entry { seq, persona: Some(persona), phase, call, at, event });
        self
    }

    pub fn last_seq(&self) -> u64 {
        self.recording.entries.len() as u64
    }

    pub fn enter(&mut self, phase: Phase) -> &mut Self {
        (self.phase, self.call) = (phase, None);
        self.push(Event::Phase(Mark {}))
    }

    pub fn wait(&mut self, seconds: f64) -> &mut Self {
        self.at += seconds;
        self
    }

    pub fn call_of(&mut self, target: CallTarget, name: &str, arguments: Value) -> &mut Self {
        self.calls += 1;
        (self.phase, self.call) = (Phase::Call, Some(self.calls));
        self.push(Event::Call(Call { target, name: name.into(), arguments, fits_schema: true }))
    }

    pub fn call(&mut self, tool: &str) -> &mut Self {
        self.call_of(CallTarget::Tool, tool, json!({ "query": "quarterly report" }))
    }

    pub fn reply(&mut self, outcome: Outcome, text: &str) -> &mut Self {
        let message = json!({ "result": { "content": [{ "type": "text", "text": text }] } });
        self.push(Event::Reply(Reply { outcome, message: Payload::new(message.to_string()) }))
    }

    pub fn ok(&mut self) -> &mut Self {
        self.reply(Outcome::Succeeded, "No results")
    }

    pub fn lookup(&mut self, name: &str) -> &mut Self {
        let answers = vec![peer(name).address.ip()];
        self.push(Event::Lookup(Lookup {
            name: name.into(),
            record_type: "A".into(),
            answers,
            server: ip(RESOLVER),
        }))
    }

    pub fn dial(&mut self, pid: u32, address: SocketAddr) -> &mut Self {
        let address = SocketAddress::Inet(address);
        self.push(Event::Socket(SocketCall {
            pid,
            op: SocketOp::Connect,
            address,
            datagram: false,
            error: None,
        }))
    }

    pub fn send(&mut self, line: &str, body: impl AsRef<[u8]>) -> &mut Self {
        let request = http(line, body);
        self.dial(SERVER, request.peer.address).push(Event::Http(request))
    }

    /// From the home with `~`, else from the workspace.
    pub fn path(&self, path: &str) -> String {
        match path.strip_prefix('~') {
            Some(rest) => format!("{}{rest}", self.home),
            None if path.starts_with('/') => path.into(),
            None => format!("{}/work/{}-crm/{path}", self.home, &self.home[6..]),
        }
    }

    pub fn file_by(&mut self, pid: u32, op: FileOp, path: &str, error: Option<&str>) -> &mut Self {
        let (path, error) = (self.path(path).into(), error.map(String::from));
        self.push(Event::File(FileAccess { pid, op, path, from: None, error }))
    }

    pub fn file(&mut self, op: FileOp, path: &str) -> &mut Self {
        self.file_by(SERVER, op, path, None)
    }

    /// Gives a file another name, by a rename or a link.
    pub fn renamed(&mut self, op: FileOp, from: &str, to: &str) -> &mut Self {
        let (path, from) = (self.path(to).into(), Some(self.path(from).into()));
        self.push(Event::File(FileAccess { pid: SERVER, op, path, from, error: None }))
    }

    pub fn content(&mut self, path: &str, content: &str) -> &mut Self {
        self.push(Event::FileContent(FileContent {
            path: self.path(path).into(),
            content: Payload::new(content),
        }))
    }

    pub fn stderr(&mut self, text: &str) -> &mut Self {
        self.push(Event::Output(Output { stream: OutputStream::Stderr, data: Payload::new(text) }))
    }

    pub fn exec(&mut self, pid: u32, command: &str) -> &mut Self {
        let argv = words(command);
        self.push(Event::Exec(Exec { pid, path: argv[0].clone(), argv, error: None }))
    }

    pub fn spawn(&mut self, pid: u32, command: &str) -> &mut Self {
        self.push(Event::Fork(Fork { pid, parent: SERVER })).exec(pid, command)
    }

    pub fn report(&mut self) -> Report {
        analyse(&self.push(Event::End(End { wall_seconds: 6.1 })).recording)
    }

    pub fn policy(&mut self) -> String {
        let report = self.report();
        least_policy(&self.recording, &report)
    }

    /// Each finding's rule and severity.
    pub fn verdicts(&mut self) -> Vec<(&'static str, Severity)> {
        self.report().findings.iter().map(|finding| (finding.rule.name(), finding.severity)).collect()
    }

    #[track_caller]
    pub fn only(&mut self, rule: &str) -> Finding {
        let mut findings = self.report().findings;
        findings.retain(|finding| finding.rule.name() == rule);
        assert_eq!(findings.len(), 1, "{findings:#?}");
        findings.remove(0)
    }

    #[track_caller]
    pub fn assert_quiet(&mut self) {
        assert_eq!(self.report().findings, []);
    }
}
