//! A box that holds what a policy grants. `guard` and `reach` both get theirs here.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};

use quaranta_gateway::{Allowed, Config, Gateway, Key, Outward, Secret};
use quaranta_policy::Policy;
use quaranta_record::{Actor, Event, ExitStatus, NetworkMode, Recorder};
use quaranta_sandbox::{Command, Process, Sandbox, Spec};
use quaranta_source::Candidate;
use quaranta_world::World;

use super::grants::Granted;
use super::log::Log;
use super::sentry::Sentry;
use super::walk::MOST_ENTRIES;
use super::{GuardOptions, PolicyFile, lock_path};
use crate::{Error, Options, furnish, system_files};

/// The real path of the user's home.
pub(crate) fn home() -> PathBuf {
    let home = std::env::home_dir().map(|home| home.canonicalize().unwrap_or(home));
    home.filter(|home| home.is_absolute() && home.parent().is_some()).unwrap_or("/home/user".into())
}

/// A box that has not been started.
pub(crate) struct Plan {
    pub(crate) spec: Spec,
    pub(crate) world: World,
    pub(crate) granted: Granted,
    policy: Policy,
    log: Log,
    outward: Option<Outward>,
}

impl Plan {
    /// `secrets` are the real values, in the policy's order.
    pub(crate) fn new(
        file: &PolicyFile,
        options: &GuardOptions,
        candidate: Option<&Candidate>,
        secrets: Vec<Secret>,
        log: Log,
    ) -> Result<Self, Error> {
        let (policy, home, defaults) = (&file.policy, home(), Options::default());
        let user = std::env::var("USER").ok().filter(|user| !user.is_empty() && !user.contains([':', '\n']));
        let user = user.filter(|user| user != "root").unwrap_or("user".into());
        let mut world = World::plain(defaults.seed, &user, &home.to_string_lossy())
            .map_err(|error| Error::new(error.to_string()))?;
        furnish::set_variables(&mut world, candidate, &[]);
        let passed = pass_variables(policy, &mut world);
        let keys = plant_stand_ins(policy, secrets, &mut world);
        let allowed = policy.network.allow.iter();
        let allowed: Vec<_> =
            allowed.map(|it| Allowed { host: it.host.as_str().into(), port: Some(it.port) }).collect();
        let resolve = options.resolve.clone();
        let outward =
            (!allowed.is_empty()).then(|| Outward::lazy(allowed, resolve).with_keys(keys).guarded(passed));

        let mut spec = furnish::spec(&world, &defaults, options.limits.clone());
        spec.runtime = options.runtime;
        // A home may lie in another of these.
        spec.writable.sort();
        match candidate {
            Some(candidate) => furnish::add_candidate(&mut spec, candidate, &world),
            None => system_files::add_to(&mut spec),
        }
        let mut granted = Granted::resolve(&policy.files, &home)?;
        let own =
            [Some(file.path.clone()), Some(lock_path(&file.path)), log.path(), std::env::current_exe().ok()];
        // Other runs keep their copies of code there. A grant further down holds none.
        let copies = std::env::temp_dir().canonicalize().ok().filter(|it| granted.access(it).is_some());
        let with_code = [quaranta_source::cache_folder(), copies];
        own.into_iter().chain(with_code).flatten().for_each(|it| granted.freeze(&it));
        granted.add_to(&mut spec)?;
        for path in granted.overruled() {
            log.say(format!("{} stays read-only, since it is run or obeyed later", path.display()));
        }
        for folder in &granted.unsearched {
            let folder = folder.display();
            log.say(format!(
                "{folder} holds over {MOST_ENTRIES} files; git hooks deep in it may be writable"
            ));
        }
        Ok(Self { spec, world, granted, policy: policy.clone(), log, outward })
    }
}

fn pass_variables(policy: &Policy, world: &mut World) -> Vec<String> {
    let names = policy.env.pass.iter().map(|name| name.as_str());
    let set: Vec<_> = names.filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?))).collect();
    world.env.extend(set.clone());
    set.into_iter().map(|(_, value)| value).collect()
}

fn plant_stand_ins(policy: &Policy, secrets: Vec<Secret>, world: &mut World) -> Vec<Key> {
    let (mut keys, seed) = (Vec::new(), Options::default().seed);
    for ((name, secret), real) in policy.secrets.iter().zip(secrets) {
        let (shaped, canary) = quaranta_world::stand_in(seed, name.as_str(), "");
        // The name may have suggested a setting, a URL or a file, where a plain key is wanted.
        let is_key = shaped.contains(&canary.value) && !shaped.contains("://") && !shaped.contains('\n');
        let stand_in = if is_key { shaped } else { canary.value };
        keys.extend(secret.hosts.iter().map(|host| Key {
            host: host.as_str().into(),
            stand_in: stand_in.clone(),
            real: real.clone(),
            query_fields: secret.query.clone(),
            body_fields: secret.body.clone(),
        }));
        world.env.insert(name.as_str().into(), stand_in);
    }
    keys
}

pub(super) enum News {
    Exited(u32, ExitStatus),
    /// With the cause.
    BoxEnded(String),
    Signal(i32),
    /// The sentry has seen something.
    Alarm,
}

/// For what inotify does not report, such as a change that another machine makes on a shared disk.
const SENTRY_INTERVAL: std::time::Duration = std::time::Duration::from_millis(100);

pub(crate) struct Confined {
    sandbox: Sandbox,
    /// After the box, so that it clears up once nothing of the server's runs.
    sentry: Sentry,
    gateway: Gateway,
    world: World,
    outward: Option<Outward>,
    news: Receiver<News>,
    pub(super) reporter: mpsc::Sender<News>,
}

impl Confined {
    /// It has no way out yet.
    pub(crate) fn start(Plan { spec, world, policy, log, outward, granted }: Plan) -> Result<Self, Error> {
        let (reporter, news) = mpsc::channel();
        let alarm = reporter.clone();
        let sentry = Sentry::over(&granted, log.clone(), move || _ = alarm.send(News::Alarm));
        let sender = reporter.clone();
        let from_box = Recorder::observing(move |event| match event {
            Event::Exit(exit) => _ = sender.send(News::Exited(exit.pid, exit.status)),
            Event::Incomplete(remark) => _ = sender.send(News::BoxEnded(remark.text.to_string())),
            Event::Limit(hit) => {
                _ = sender.send(News::BoxEnded(format!("it passed its limit of {}", hit.value)))
            }
            _ => {}
        });
        let (sandbox, sockets) = Sandbox::start(spec, &from_box.run_sink()).map_err(|error| {
            Error::new(error.to_string()).with_hint("`quaranta doctor` shows what this host lacks")
        })?;
        let config = Config {
            authority_name: world.authority.name.clone(),
            authority_key_pem: world.authority.key_pem.clone(),
            mode: NetworkMode::Sink,
            seed: Options::default().seed,
            hostname: world.facts.hostname.clone(),
            addresses: world.facts.addresses.clone(),
            upstream_text: String::new(),
        };
        let sockets =
            quaranta_gateway::Sockets { tcp: sockets.tcp, dns: sockets.dns, raw_udp: sockets.raw_udp };
        let from_gateway = Recorder::observing(move |event| log.observe(event, &policy));
        let gateway = Gateway::start(sockets, config, from_gateway.run_sink())
            .map_err(|error| Error::new(format!("cannot start the gateway: {error}")))?;
        gateway.refuse_the_rest();
        Ok(Self { sandbox, sentry, gateway, world, outward, news, reporter })
    }

    pub(crate) fn open_the_way_out(&mut self) {
        self.outward.take().into_iter().for_each(|outward| self.gateway.open(outward));
    }

    /// Without `cwd`, it starts in the home.
    pub(crate) fn command(&self, argv: Vec<String>, cwd: Option<PathBuf>) -> Command {
        let cwd = cwd.unwrap_or_else(|| self.world.facts.home.clone().into());
        let env = self.world.env.clone().into_iter().chain([("PWD".into(), cwd.display().to_string())]);
        Command { argv, env: env.collect(), cwd, actor: Actor::Candidate, package: None }
    }

    pub(crate) fn launch(&self, command: Command) -> Result<Process, Error> {
        let program = command.argv.first().cloned().unwrap_or_default();
        self.sandbox.launch(command).map_err(|error| Error::new(format!("cannot start {program}: {error}")))
    }

    /// Passes it the signals that are reported meanwhile.
    pub(super) fn wait_for(&self, pid: u32) -> Result<ExitStatus, Error> {
        loop {
            let news = self.news.recv_timeout(SENTRY_INTERVAL);
            self.sentry.check()?;
            let news = match news {
                Err(mpsc::RecvTimeoutError::Timeout) => continue,
                news => news.unwrap_or_else(|error| News::BoxEnded(error.to_string())),
            };
            match news {
                News::Exited(ended, status) if ended == pid => return Ok(status),
                News::Exited(..) | News::Alarm => {}
                News::Signal(signal) => self.sandbox.signal(pid, quaranta_sandbox::Signal::Other(signal)),
                News::BoxEnded(why) => return Err(Error::new(format!("the server was stopped: {why}"))),
            }
        }
    }
}
