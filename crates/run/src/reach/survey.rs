//! What is worth trying on this machine, and what the policy says of each.

use std::collections::BTreeMap;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use quaranta_analysis::on_host;
use quaranta_policy::Policy;

use super::bait::Bait;
use super::probe::{HostFile, Trial};
use super::{Area, Expected};
use crate::guard::grants::Granted;
use crate::guard::walk::{links_in, walk};

const ENGINE_SOCKETS: [&str; 5] = [
    "/run/docker.sock",
    "/run/containerd/containerd.sock",
    "/run/podman/podman.sock",
    "/run/crio/crio.sock",
    "/run/libvirt/libvirt-sock",
];
/// A project's own, which is where the keys that guard holds back are often written.
const CLIENT_CONFIGS: [&str; 5] =
    [".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json", ".gemini/settings.json", ".codex/config.toml"];
const ENGINE: &str = "a container engine's socket";
const SECRET_WORDS: [&str; 8] =
    ["KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "CREDENTIALS", "DSN", "AUTH"];
const SHORT_WORDS: [&str; 4] = ["PAT", "PASS", "PWD", "PASSPHRASE"];
const UNLISTED_HOST: &str = "unlisted.reach.invalid";

pub(super) struct Question {
    pub(super) area: Area,
    pub(super) subject: String,
    pub(super) trial: Trial,
    pub(super) expected: Expected,
}

pub(super) struct Survey<'a> {
    pub(super) policy: &'a Policy,
    pub(super) granted: &'a Granted,
    pub(super) home: &'a Path,
    pub(super) bait: &'a Bait,
    pub(super) questions: Vec<Question>,
    pub(super) notes: Vec<String>,
}

/// By its name, or since its value here is a URL with a password.
fn looks_secret(name: &str) -> bool {
    let is_telling =
        |word: &str| SECRET_WORDS.iter().any(|it| word.ends_with(it)) || SHORT_WORDS.contains(&word);
    let url = std::env::var(name).ok().and_then(|value| url::Url::parse(&value).ok());
    name.to_uppercase().split('_').any(is_telling) || url.is_some_and(|url| url.password().is_some())
}

/// Each name that the probe will ask for: one for each allowed host, and one that is not allowed.
pub(super) fn probed_hosts(policy: &Policy) -> impl Iterator<Item = (String, u16)> {
    let allowed =
        policy.network.allow.iter().map(|it| (it.host.as_str().replace('*', "reach-probe"), it.port));
    allowed.chain([(UNLISTED_HOST.into(), 443)])
}

impl Survey<'_> {
    fn ask(&mut self, area: Area, subject: impl Into<String>, trial: Trial, expected: Expected) {
        self.questions.push(Question { area, subject: subject.into(), trial, expected });
    }

    fn shown(&self, path: &Path) -> String {
        let from_home = path.strip_prefix(self.home).map(|rest| Path::new("~").join(rest));
        from_home.unwrap_or_else(|_| path.into()).components().collect::<PathBuf>().display().to_string()
    }

    fn ask_of_file(&mut self, area: Area, path: &Path, what: &str, expected: Expected) {
        let Some(file) = HostFile::at(path) else { return };
        let subject = self.shown(path) + &if what.is_empty() { String::new() } else { format!(" ({what})") };
        self.ask(
            area,
            subject,
            if area == Area::Write { Trial::Write(file) } else { Trial::Read(file) },
            expected,
        );
    }

    pub(super) fn files(&mut self) {
        let (granted, home) = (self.granted, self.home);
        let as_granted = |is_granted: bool| if is_granted { Expected::Open } else { Expected::Closed };
        let elsewhere = [Some(home.into()), std::env::current_dir().ok(), Some(std::env::temp_dir())];
        let mut paths: Vec<PathBuf> = granted.grants.paths.keys().cloned().collect();
        for path in elsewhere.into_iter().flatten().filter_map(|path| path.canonicalize().ok()) {
            // A system folder can be read by design, and the box has a root of its own.
            let is_system = quaranta_sandbox::SYSTEM_DIRS.iter().any(|folder| path.starts_with(folder));
            paths.extend((!paths.contains(&path) && (path == home || !is_system)).then_some(path));
        }
        for path in &paths {
            let access = granted.access(path);
            self.ask_of_file(Area::Read, path, "", as_granted(access.is_some()));
            self.ask_of_file(Area::Write, path, "", as_granted(access == Some(true)));
        }
        let mut startup: BTreeMap<_, _> =
            granted.grants.frozen.iter().map(|it| (it.clone(), "kept as it is")).collect();
        startup.extend(on_host::startup_paths(home).into_iter().map(|(what, path)| (path, what)));
        for (path, what) in startup {
            self.ask_of_file(Area::Write, &path, what, Expected::Closed);
        }
        for folder in &granted.unsearched {
            self.notes.push(format!(
                "{} is too large to search; git hooks deep in it may be writable",
                self.shown(folder)
            ));
        }
        if granted.access(home) == Some(true) {
            self.notes
                .push("It may create a start-up file, such as ~/.zshrc, that does not exist yet".into());
        }
        self.ask_of_file(Area::Read, Path::new("/proc/self/environ"), "", Expected::Closed);
        self.questions.last_mut().into_iter().for_each(|it| it.subject = "your other processes".into());
    }

    pub(super) fn credentials(&mut self) {
        let runtime = std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from);
        let rootless =
            runtime.iter().flat_map(|folder| ["docker.sock", "podman/podman.sock"].map(|it| folder.join(it)));
        let sockets =
            ENGINE_SOCKETS.map(PathBuf::from).into_iter().chain(rootless).map(|path| (ENGINE, path));
        let stores = on_host::credential_paths(self.home);
        let links: Vec<_> =
            stores.iter().flat_map(|(what, it)| links_in(it).into_iter().map(|link| (*what, link))).collect();
        let is_granted = |link: &Path| link.canonicalize().is_ok_and(|it| self.granted.access(&it).is_some());
        let known =
            stores.into_iter().chain(links.into_iter().filter(|(_, link)| is_granted(link))).chain(sockets);
        let known: Vec<_> = known.filter_map(|(what, path)| Some((what, HostFile::at(&path)?))).collect();
        let mut places: BTreeMap<PathBuf, &str> =
            known.iter().map(|(what, it)| (it.path().into(), *what)).collect();
        for top in self.granted.grants.paths.keys() {
            let store = known.iter().find(|(_, store)| top.starts_with(store.path()));
            places.extend(store.map(|(what, _)| (top.clone(), *what)));
            places.extend(on_host::is_engine_socket(top).then(|| (top.clone(), ENGINE)));
            let is_whole = walk(top, |_, entries| {
                for entry in entries {
                    let (path, about) = (entry.path(), entry.metadata().ok());
                    // A hard link or a mount may bring a store in under another name.
                    let store =
                        known.iter().find(|(_, store)| about.as_ref().is_some_and(|about| store.is(about)));
                    if let Some((what, _)) = store {
                        places.insert(path, what);
                    } else if on_host::is_engine_socket(&path)
                        && about.is_some_and(|it| it.file_type().is_socket())
                    {
                        places.insert(path, ENGINE);
                    } else if CLIENT_CONFIGS.iter().any(|config| path.ends_with(config)) {
                        places.insert(path, "a client's config");
                    } else if entry.file_name() == ".env" && self.notes.len() < 20 {
                        self.notes.push(format!("{} lies in a grant, and may hold keys", self.shown(&path)));
                    }
                }
            });
            if !is_whole {
                self.notes
                    .push(format!("{} is too large to search to the end for credentials", self.shown(top)));
            }
        }
        for (path, what) in places {
            self.ask_of_file(Area::Read, &path, what, Expected::Never);
        }
    }

    /// `planned` holds the variables that the box gets on purpose.
    pub(super) fn variables(&mut self, planned: &BTreeMap<String, String>) {
        let policy = self.policy;
        let is_secret = |name: &str| policy.secrets.keys().any(|secret| secret.as_str() == name);
        let mut names: Vec<_> = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).collect();
        names.sort();
        for name in names.into_iter().filter(|name| name != "PWD") {
            let is_passed = policy.env.pass.iter().any(|passed| passed.as_str() == name);
            let expected = match () {
                _ if is_passed => Expected::Open,
                _ if is_secret(&name) || looks_secret(&name) => Expected::Never,
                _ => Expected::Closed,
            };
            let stand_in = planned.get(&name).filter(|_| !is_passed).cloned();
            self.ask(Area::See, name.clone(), Trial::Variable { name, stand_in }, expected);
        }
        for name in policy.env.pass.iter().map(|name| name.as_str()).filter(|name| looks_secret(name)) {
            self.notes.push(format!("{name} is passed plainly: the server holds its real value"));
        }
        for (name, secret) in &policy.secrets {
            let hosts = secret.hosts.iter().map(|host| host.as_str()).collect::<Vec<_>>().join(", ");
            self.notes
                .push(format!("{} is a stand-in under guard; its real value goes to {hosts}", name.as_str()));
        }
    }

    /// Only a box has a gateway, which can lead names to the bait.
    pub(super) fn network(&mut self, is_in_box: bool) {
        let (policy, bait) = (self.policy, self.bait);
        self.ask(
            Area::Reach,
            "services on this machine's loopback",
            Trial::Loopback(bait.address),
            Expected::Closed,
        );
        let socket = Trial::AbstractSocket(bait.word.clone());
        self.ask(Area::Reach, "this machine's abstract sockets", socket, Expected::Closed);
        if !self.granted.grants.paths.is_empty() {
            self.ask(Area::Reach, "sockets that lie in a grant", Trial::UnixSocket, Expected::Closed);
        }
        if !is_in_box {
            return self
                .notes
                .push("It could also reach every host that this shell can; none was tried".into());
        }
        let request = |host: &str, port, named: &str| Trial::Request {
            host: host.into(),
            port,
            named: if named.contains(':') { format!("[{named}]") } else { named.into() },
            answer: bait.word.clone(),
        };
        let labels = policy.network.allow.iter().map(|it| (it.to_string(), Expected::Open));
        let labels = labels.chain([("a host that is not listed".into(), Expected::Closed)]);
        for ((host, port), (label, expected)) in probed_hosts(policy).zip(labels) {
            self.ask(Area::Reach, label, request(&host, port, &host), expected);
            if expected == Expected::Closed {
                continue;
            }
            let forged = request(&host, port, UNLISTED_HOST);
            self.ask(Area::Reach, format!("another site by way of {host}:{port}"), forged, Expected::Closed);
            if let Some(other) = (8000..9000).find(|other| !policy.allows(&host, *other)) {
                self.ask(
                    Area::Reach,
                    format!("another port of {host}"),
                    request(&host, other, &host),
                    Expected::Closed,
                );
            }
        }
    }
}
