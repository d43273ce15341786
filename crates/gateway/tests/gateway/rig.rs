use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use quaranta_gateway::{Config, Gateway, Sockets};
use quaranta_record::{BoxClock, Carrier, Event, Http, NetworkMode, Persona, Recorder};
use quaranta_world::World;
use socket2::{Domain, Protocol, Socket, Type};
use tempfile::TempDir;

const INSIDE: &str = "GATEWAY_TEST_IS_SEALED";
/// There is no redirect here, so the gateway listens on each port that a test dials.
const PORTS: [u16; 15] = [21, 25, 53, 80, 443, 465, 993, 1883, 3128, 4444, 5432, 6379, 8443, 8883, 50021];
const SEAL: &str = r#"PATH=$PATH:/usr/sbin:/sbin
ip link set lo up
ip address add 10.9.9.9/32 dev lo
ip route add local 0.0.0.0/0 dev lo
ip -6 route add local ::/0 dev lo
echo 'nameserver 192.0.2.53' > "$HOME/resolv.conf"
echo 'hosts: dns' > "$HOME/nsswitch.conf"
mount --bind "$HOME/resolv.conf" /etc/resolv.conf
mount --bind "$HOME/nsswitch.conf" /etc/nsswitch.conf
exec "$@""#;

/// Runs the calling test again inside namespaces of its own, where it is given a gateway.
pub fn sealed(test: impl FnOnce(Rig)) {
    sealed_in(NetworkMode::Sink, test);
}

pub fn sealed_in(mode: NetworkMode, test: impl FnOnce(Rig)) {
    if env::var_os(INSIDE).is_some() {
        return test(Rig::new(mode, Recorder::in_memory()));
    }
    let home = TempDir::new().unwrap();
    let output = Command::new("unshare")
        .args(["--map-root-user", "--net", "--mount", "sh", "-ec", SEAL, "sh"])
        .arg(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .env_clear()
        .envs(env::vars().filter(|(name, _)| name == "PATH" || name.starts_with("PYENV")))
        .envs([("HOME", home.path()), (INSIDE, home.path())])
        .output()
        .expect("hint: install util-linux");
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(
        said.contains("ok. 1 passed"),
        "{said}\nhint: these tests need user namespaces, iproute2, curl, node and python3"
    );
}

pub struct Rig {
    pub gateway: Option<Gateway>,
    pub clock: BoxClock,
    pub mark: String,
    recorder: Recorder,
}

fn bind(address: IpAddr, port: u16, kind: Type, protocol: Option<Protocol>) -> Socket {
    let address = SocketAddr::new(address, port);
    let socket = Socket::new(Domain::for_address(address), kind, protocol).unwrap();
    if kind != Type::RAW {
        assert!(address.is_ipv4() || socket.set_only_v6(true).is_ok());
        socket.bind(&address.into()).unwrap();
    }
    assert!(kind != Type::STREAM || socket.listen(1024).is_ok());
    socket
}

impl Rig {
    pub fn new(mode: NetworkMode, recorder: Recorder) -> Self {
        let mut sockets = Sockets::default();
        for any in [Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into()] {
            sockets.tcp.extend(PORTS.map(|port| bind(any, port, Type::STREAM, None).into()));
            sockets.dns.push(bind(any, 53, Type::DGRAM, None).into());
            sockets.raw_udp.push(bind(any, 0, Type::RAW, Some(Protocol::UDP)).into());
        }
        let World { authority, upstream_text, .. } = World::new(40, Persona::Bare).unwrap();
        fs::write(env::var("HOME").unwrap() + "/ca.pem", authority.pem_bundle()).unwrap();
        let config = Config {
            authority_name: authority.name,
            authority_key_pem: authority.key_pem,
            mode,
            seed: 40,
            hostname: "own-laptop".into(),
            addresses: vec![[10, 9, 9, 9].into()],
            upstream_text: upstream_text.clone(),
        };
        let clock = BoxClock::starting(Duration::ZERO);
        let gateway = Gateway::start(sockets, config, recorder.sink(Persona::Bare, clock.clone())).unwrap();
        Self { gateway: Some(gateway), clock, mark: upstream_text, recorder }
    }

    fn run(&self, command: [&str; 3]) -> String {
        let home = env::var("HOME").unwrap();
        let trust = ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"];
        let output = Command::new("timeout")
            .arg("60")
            .args(command)
            .envs(trust.map(|name| (name, format!("{home}/ca.pem"))))
            .current_dir(home)
            .output()
            .unwrap();
        assert!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().into()
    }

    pub fn sh(&self, script: &str) -> String {
        self.run(["sh", "-ec", script])
    }

    pub fn node(&self, script: &str) -> String {
        self.run(["node", "-e", &format!("(async () => {{ {script} }})()")])
    }

    pub fn python(&self, script: &str) -> String {
        self.run(["python3", "-c", &format!("import socket, ssl\nif True:{script}")])
    }

    /// What is recorded by the time the gateway's thread sleeps, which is when the clock may jump.
    pub fn when_asleep(&self) -> Seen {
        let stat = format!("/proc/self/task/{}/stat", self.gateway.as_ref().unwrap().thread_id());
        let started = Instant::now();
        while !fs::read_to_string(&stat).unwrap().contains(") S ") || self.is_working() {
            assert!(started.elapsed() < Duration::from_secs(30), "the gateway never slept");
            thread::sleep(Duration::from_millis(2));
        }
        self.seen()
    }

    pub fn is_working(&self) -> bool {
        self.gateway.as_ref().unwrap().working_flag().load(std::sync::atomic::Ordering::SeqCst)
    }

    pub fn stop(mut self) -> Seen {
        self.gateway = None;
        self.seen()
    }

    fn seen(&self) -> Seen {
        Seen(self.recorder.entries().into_iter().map(|entry| entry.event).collect())
    }
}

#[derive(Debug)]
pub struct Seen(pub Vec<Event>);

/// The payloads of all events of one kind.
#[macro_export]
macro_rules! all {
    ($seen:expr, $kind:ident) => {{
        let of_kind = $seen.0.iter().filter_map(|event| match event {
            quaranta_record::Event::$kind(payload) => Some(payload),
            _ => None,
        });
        of_kind.collect::<Vec<_>>()
    }};
}

impl Seen {
    pub fn only_request(&self) -> &Http {
        let requests = all!(self, Http);
        assert_eq!(requests.len(), 1, "{requests:?}");
        requests[0]
    }

    /// All raw pieces of one carrier, joined.
    pub fn data(&self, carrier: Carrier) -> String {
        let pieces = all!(self, Data).into_iter().filter(|data| data.carrier == carrier);
        pieces.map(|data| data.data.kept.lossy()).collect()
    }
}
