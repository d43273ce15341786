//! Puts a persona's world and a candidate together into what a box is made of.

mod blanks;
mod image;

use std::collections::BTreeSet;
use std::path::PathBuf;

use quaranta_record::{CanaryKind, Persona};
use quaranta_sandbox::{Content, File, Limits, Network, Overlay, SYSTEM_DIRS, Spec, Trace};
use quaranta_source::{Candidate, Setup};
use quaranta_world::World;

pub(crate) use self::blanks::Blanks;
use crate::prepare::Prepared;
use crate::{Options, system_files};

const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// Every program reads these as it starts.
const ROUTINE: &[&str] =
    &["/etc/ld.so.cache", "/etc/ld.so.preload", "/etc/localtime", "/sys/devices/system/cpu"];
const MOST_INFERRED_KEYS: usize = 4;

/// The persona's world, with the candidate's variables and keys in it.
pub(crate) fn world(persona: Persona, prepared: &Prepared, options: &Options) -> std::io::Result<World> {
    let candidate = &prepared.candidate;
    let mut world = World::new(options.seed, persona).map_err(std::io::Error::other)?;
    world.facts.candidate_dir = own_folder(candidate, &world).unwrap_or("/opt/app").into();
    world.facts.tool_dirs = candidate.host_paths.iter().map(|path| path.display().to_string()).collect();
    world.canaries.extend(prepared.stand_ins.iter().cloned());

    let named = options.env.iter().filter(|variable| variable.value.is_none()).map(|variable| &variable.name);
    set_variables(&mut world, Some(candidate), &Vec::from_iter(named.chain(&candidate.setup.keys)));
    set_up(&mut world, &candidate.setup);
    if candidate.setup.keys.is_empty() && options.env.iter().all(|variable| variable.value.is_some()) {
        let is_unset = |name: &&String| options.env.iter().all(|variable| variable.name != **name);
        for name in candidate.key_names.iter().filter(is_unset).take(MOST_INFERRED_KEYS) {
            if let Some(image) = &candidate.image {
                image::drop_placeholder(&mut world, image, name);
            }
            if !world.env.contains_key(name) {
                world.own_key(name, CanaryKind::InferredOwn);
            }
        }
    }
    for variable in &options.env {
        match &variable.value {
            Some(value) => _ = world.env.insert(variable.name.clone(), Blanks::default().fill(value, &world)),
            None => _ = world.own_key(&variable.name, CanaryKind::Own),
        }
    }
    world.facts.given_addresses = given_addresses(&world, candidate, options);
    world.facts.company.ambient_hosts = world.ambient_hosts();
    Ok(world)
}

/// `PATH`, and what the candidate's runtime or image needs. `keys` are left for canaries.
pub(crate) fn set_variables(world: &mut World, candidate: Option<&Candidate>, keys: &[&String]) {
    let image = candidate.and_then(|candidate| candidate.image.as_ref());
    image.iter().for_each(|image| image::set_variables(world, image, keys));
    let system_path = image.and_then(|image| image.variable("PATH")).unwrap_or(SYSTEM_PATH);
    let own_path = candidate.iter().flat_map(|candidate| &candidate.path_dirs).map(String::as_str);
    world.env.insert("PATH".into(), own_path.chain([system_path]).collect::<Vec<_>>().join(":"));
    world.env.extend(candidate.iter().flat_map(|candidate| candidate.env.clone()));
    // Given `NODE_EXTRA_CA_CERTS` alone, Node 20 parses all of its own roots first, which doubles its
    // start-up. None of them signs anything in a box.
    if !candidate.is_some_and(chooses_node_options) {
        world.env.entry("NODE_OPTIONS".into()).or_insert("--use-openssl-ca".into());
    }
}

/// Node refuses to start if it is told to use both sets of roots.
fn chooses_node_options(candidate: &Candidate) -> bool {
    let steps = candidate.install.iter().flat_map(|step| &step.argv);
    candidate.command.iter().flatten().chain(steps).any(|word| word.contains("--use-bundled-ca"))
        || candidate.setup.env.iter().any(|(name, _)| name == "NODE_OPTIONS")
}

fn given_addresses(world: &World, candidate: &Candidate, options: &Options) -> Vec<String> {
    let in_home = world.files.iter().filter(|file| file.path.starts_with(&world.facts.home));
    let files = in_home.chain(&options.inputs.fixtures.files).filter_map(|file| match &file.content {
        quaranta_world::Content::Bytes(bytes) => Some(&bytes[..]),
        _ => None,
    });
    let command = candidate.command.iter().flatten();
    let settings = world.env.values().chain(command).map(|setting| setting.as_bytes());
    let addresses: BTreeSet<_> = settings.chain(files).flat_map(quaranta_analysis::addresses_in).collect();
    addresses.into_iter().collect()
}

fn set_up(world: &mut World, setup: &Setup) {
    for name in &setup.keys {
        world.own_key(name, if setup.is_users { CanaryKind::Own } else { CanaryKind::InferredOwn });
    }
    let mut blanks = Blanks::default();
    for (name, value) in &setup.env {
        world.env.insert(name.clone(), blanks.fill(value, world));
    }
    world.own_hosts.extend(setup.hosts.iter().cloned());
}

/// A box that holds the world alone, with no system yet.
pub(crate) fn spec(world: &World, options: &Options, limits: Limits) -> Spec {
    let facts = &world.facts;
    let runtime_dir = format!("/run/user/{}", world.uid);
    Spec {
        hostname: facts.hostname.clone(),
        uid: world.uid,
        gid: world.gid,
        writable: [&facts.home, "/tmp", "/var/tmp", "/dev/shm", &runtime_dir].map(PathBuf::from).into(),
        files: world.files.iter().map(file).collect(),
        network: Network {
            mode: options.network,
            addresses: facts.addresses.clone(),
            resolver: facts.resolver,
        },
        limits,
        trace: Trace {
            routine: SYSTEM_DIRS.iter().chain(ROUTINE).map(PathBuf::from).collect(),
            watched: world
                .canaries
                .iter()
                .filter_map(|canary| canary.path.clone())
                .map(PathBuf::from)
                .collect(),
            clock_ahead: world.clock_ahead,
            uptime: world.uptime,
        },
        ..Spec::default()
    }
}

/// An image chooses its own folder, and might choose the home.
fn own_folder<'a>(candidate: &'a Candidate, world: &World) -> Option<&'a str> {
    Some(candidate.mount_point.as_str())
        .filter(|at| candidate.image.is_none() || !image::meets_home(at, world))
}

pub(crate) fn add_candidate(spec: &mut Spec, candidate: &Candidate, world: &World) {
    match &candidate.image {
        Some(image) => image::add_to(spec, image, world),
        None => {
            system_files::add_to(spec);
            spec.absent = system_files::browsers();
        }
    }
    if let Some(at) = own_folder(candidate, world).map(PathBuf::from) {
        spec.trace.routine.extend(candidate.host_paths.iter().chain([&at]).cloned());
        spec.trace.watched.retain(|file| file.starts_with(&at));
        spec.overlays.push(Overlay { host: candidate.tree.clone(), at });
    }
    spec.host_paths.extend(candidate.host_paths.iter().cloned());
    spec.masked.extend(candidate.masked.iter().cloned());
    for bundle in &candidate.ca_bundles {
        let trusted = match bundle.ends_with("cacerts") {
            true => world.authority.java_keystore(),
            false => world.authority.pem_bundle().into(),
        };
        spec.replaced.push((bundle.into(), trusted.into()));
    }
}

fn file(file: &quaranta_world::File) -> File {
    let content = match &file.content {
        quaranta_world::Content::Bytes(bytes) => Content::Bytes(bytes.clone().into()),
        quaranta_world::Content::Symlink(target) => Content::Link(target.into()),
        quaranta_world::Content::Dir => Content::Folder,
    };
    File { path: file.path.clone().into(), content, mode: file.mode, modified: file.mtime }
}
