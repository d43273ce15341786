//! Runs a server for real, inside a policy.

mod blocking;
pub(crate) mod confined;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
pub(crate) mod grants;
pub(crate) mod log;
mod obeyed;
mod pins;
mod sentry;
mod stdio;
mod tools;
mod volumes;
pub(crate) mod walk;

use std::fs::File;
use std::io::{self, Read};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use quaranta_gateway::Secret;
use quaranta_policy::Policy;
use quaranta_record::{ExitStatus, Runtime};
use quaranta_sandbox::Limits;
use quaranta_source::{Candidate, Source};
use quaranta_world::World;

use crate::{Error, Fetching, furnish};
use confined::{Confined, Plan};
use log::Log;
pub use pins::lock_path;

const LARGEST_POLICY: u64 = 1 << 20;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GuardOptions {
    pub fetching: Fetching,
    pub runtime: Runtime,
    /// Added to the server's command.
    pub args: Vec<String>,
    /// Where allowed hosts are dialled.
    pub resolve: Vec<(String, SocketAddr)>,
    /// The granted folder that `{workspace}` stands for.
    pub workspace: Option<PathBuf>,
    /// Without it, a file in the user's state folder.
    pub log: Option<PathBuf>,
    /// The time is not limited.
    pub limits: Limits,
}

impl Default for GuardOptions {
    fn default() -> Self {
        Self {
            fetching: Fetching::default(),
            runtime: Runtime::Native,
            args: Vec::new(),
            resolve: Vec::new(),
            workspace: None,
            log: None,
            limits: Limits { cpus: 4096.0, time: std::time::Duration::MAX, ..Limits::default() },
        }
    }
}

/// A policy, and the file that it came from.
#[derive(Clone, Debug, Default)]
pub struct PolicyFile {
    pub(crate) path: PathBuf,
    pub(crate) policy: Policy,
}

impl PolicyFile {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = File::open(path).and_then(|file| io::read_to_string(file.take(LARGEST_POLICY + 1)));
        let policy = match text {
            Ok(text) if text.len() as u64 > LARGEST_POLICY => Err("it is larger than 1 MiB".into()),
            Ok(text) => text.parse(),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                Err("it must be saved as UTF-8".into())
            }
            Err(error) => Err(error.to_string()),
        };
        let fault = |problem: String| {
            Error::new(format!("{}: {problem}", path.display()))
                .with_hint("`quaranta policy RECORDING` prints a policy to start from")
        };
        let policy = policy.map_err(fault)?;
        Ok(Self { path: std::path::absolute(path).map_err(|error| fault(error.to_string()))?, policy })
    }

    /// The variables whose real values guard takes from its own environment.
    pub fn secret_names(&self) -> impl Iterator<Item = &str> {
        self.policy.secrets.keys().map(|name| name.as_str())
    }

    /// The variables that the server gets as guard has them.
    pub fn passed_names(&self) -> impl Iterator<Item = &str> {
        self.policy.env.pass.iter().map(|name| name.as_str())
    }
}

/// Runs `source` on this process's standard streams, passes signals on, and says how it ended.
pub fn guard(source: &Source, file: &PolicyFile, options: &GuardOptions) -> Result<ExitStatus, Error> {
    let policy = &file.policy;
    let is_allowed = |host: &str| policy.network.allow.iter().any(|allowed| allowed.host.covers(host));
    if let Some((host, _)) = options.resolve.iter().find(|(host, _)| !is_allowed(host)) {
        return Err(Error::new(format!("--resolve names {host}, which the policy does not allow"))
            .with_hint("add it to `allow` under [network]"));
    }
    let secrets = file.secret_names().map(real_secret).collect::<Result<_, _>>()?;
    let log = Log::open(options.log.as_deref(), &file.path)?;
    let source = &if options.workspace.is_some() { source.clone() } else { source.with_paths_into_volumes() };
    let mut prepared = pins::prepare(source, file, options)?;
    prepared.hand_over()?;
    let candidate = &prepared.candidate;
    for dependency in &candidate.unfetched {
        log.say(format!("a dependency outside the registry was not fetched: {dependency}"));
    }
    for gap in candidate.gaps.iter().filter(|gap| gap.starts_with(quaranta_source::INSTALLED_ELSEWHERE)) {
        log.say(format!("{gap}; to pin it, name its package as npm:NAME or pypi:NAME"));
    }
    let words = candidate.command.clone()?;
    if options.workspace.is_none() && words.iter().any(|word| word.contains("{workspace}")) {
        return Err(Error::new("its command needs a folder for {workspace}")
            .with_hint("name one of your own with --workspace, and grant it under [files]"));
    }

    let mut plan = Plan::new(file, options, Some(candidate), secrets, log.clone())?;
    if let Some(folder) = &options.workspace {
        plan.world.facts.workspace = granted_folder(folder, &plan)?;
    }
    let granted_cwd = volumes::add_to(&mut plan, source, options.workspace.is_some(), &log)?;
    if let Some(at) =
        source.working_folder().filter(|at| granted_cwd.is_none() && candidate.cwd.as_deref() != Some(at))
    {
        log.say(format!("it does not start in {at}, which is neither the image's folder nor a granted one"));
    }
    check_home_hides_nothing(candidate, &plan)?;
    let argv = server_command(&words, candidate, file, source, &mut plan.world)?;
    check_writes_to_copy(&argv, candidate, &plan, &log)?;
    let here = std::env::current_dir().ok().filter(|here| plan.granted.access(here).is_some());
    let cwd = granted_cwd.or(candidate.cwd.clone().map(PathBuf::from)).or(here);
    let home = plan.world.facts.home.clone();
    let in_volumes = volumes::places(source);
    let folders = plan
        .granted
        .grants
        .paths
        .keys()
        .chain(&cwd)
        .chain(&in_volumes)
        .map(|path| path.display().to_string());
    let folders = folders.chain([plan.world.facts.workspace.clone()]).collect();
    let mut confined = Confined::start(plan)?;
    stdio::install(&confined, &candidate.install, &log)?;
    confined.open_the_way_out();
    let command = confined.command(argv, cwd);
    let gate = policy.tools.clone().map(|pins| tools::Gate::new(pins, log).in_folders(home, folders));
    stdio::serve(confined, command, gate.map(|gate| gate.with_stand_ins(source.stand_ins())))
}

/// A folder's server runs in a copy, so a path into that never leads to a grant within the original.
fn check_writes_to_copy(argv: &[String], candidate: &Candidate, plan: &Plan, log: &Log) -> Result<(), Error> {
    let Some(original) = &candidate.original else { return Ok(()) };
    let copy = Path::new(&candidate.mount_point);
    for (path, _) in plan.granted.grants.paths.iter().filter(|(_, writable)| **writable) {
        let Ok(inner) = path.strip_prefix(original) else { continue };
        let problem = format!("{} lies in the server's folder, of which it runs a copy", path.display());
        let mut values = argv.iter().filter_map(|word| word.rsplit('=').next());
        let is_named = |value: &str| copy.join(value).starts_with(copy.join(inner));
        if path != original && values.any(is_named) {
            return Err(Error::new(format!("{problem}, so what it writes there would be lost"))
                .with_hint("keep its data outside its folder, and grant that"));
        }
        log.say(format!("{problem}; what it writes beside its own code is lost"));
    }
    Ok(())
}

fn check_home_hides_nothing(candidate: &Candidate, plan: &Plan) -> Result<(), Error> {
    let (home, cwd) = (Path::new(&plan.world.facts.home), Path::new(candidate.cwd.as_deref().unwrap_or("/")));
    let is_there =
        plan.granted.access(cwd).is_some() || plan.spec.files.iter().any(|it| it.path.starts_with(cwd));
    if candidate.image.as_ref().is_some_and(|image| image.is_candidate)
        && cwd != home
        && cwd.starts_with(home)
        && !is_there
    {
        return Err(Error::new(format!(
            "the image works in {}, where the server's empty home goes",
            cwd.display()
        ))
        .with_hint("start guard with HOME set to another folder"));
    }
    Ok(())
}

fn granted_folder(folder: &Path, plan: &Plan) -> Result<String, Error> {
    let real = folder.canonicalize().ok().filter(|real| plan.granted.access(real).is_some());
    real.map(|real| real.display().to_string()).ok_or_else(|| {
        Error::new(format!("--workspace names {}, which the policy does not grant", folder.display()))
            .with_hint("add it to `read` or `write` under [files]")
    })
}

fn real_secret(name: &str) -> Result<Secret, Error> {
    let value = std::env::var(name).map_err(|_| {
        Error::new(format!("the policy needs the secret {name}, which is not set"))
            .with_hint("set it in guard's environment: in a client's config, under `env`")
    })?;
    Secret::new(&value).map_err(|cause| {
        Error::new(format!("the value of {name} {cause}"))
            .with_hint("a value that is no key for HTTP can be passed plainly, under [env]")
    })
}

/// Also sets the variables of `docker run`, a bundle or a `server.json`, where the policy leaves them.
fn server_command(
    words: &[String],
    candidate: &Candidate,
    file: &PolicyFile,
    source: &Source,
    world: &mut World,
) -> Result<Vec<String>, Error> {
    let mut blanks = furnish::Blanks::default();
    for (name, value) in &candidate.setup.env {
        let in_image = candidate.image.as_ref().filter(|it| it.is_candidate).and_then(|it| it.variable(name));
        // A made-up path is no better than the image's own, but the user's is.
        let value = source.path_into_volume(name).filter(|_| in_image.is_some()).unwrap_or(value);
        let is_stand_in = value.contains("{workspace}");
        let value = blanks.fill(value, world);
        let is_passed = file.passed_names().any(|it| it == name) && std::env::var_os(name).is_some();
        let is_given = is_passed || file.secret_names().any(|it| it == name);
        let is_open =
            world.env.get(name).is_none_or(|set| in_image == Some(set) && !is_given && !is_stand_in);
        if is_open && !value.contains("{key:") {
            world.env.insert(name.clone(), value);
        }
    }
    let argv: Vec<_> = words.iter().map(|word| blanks.fill(word, world)).collect();
    match argv.iter().find_map(|word| word.split_once("{key:")?.1.split_once('}')) {
        Some((name, _)) => {
            Err(Error::new(format!("its command needs {name}, which the policy does not give"))
                .with_hint("add it under [secrets] or [env]"))
        }
        None => Ok(argv),
    }
}
