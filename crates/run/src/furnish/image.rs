//! What changes for a box that stands on an image.

use std::path::{Path, PathBuf};

use quaranta_record::Canary;
use quaranta_sandbox::{Content, File, Spec};
use quaranta_source::{Image, Patch};
use quaranta_world::World;

/// The persona's, whatever the image says: its canaries lie in its home.
const IDENTITY: &[&str] = &["HOME", "USER", "LOGNAME"];
/// These hold the world's files, or places where a look is a finding.
const NOT_ROUTINE: &[&str] = &["etc", "home", "root", "proc", "sys", "dev", "run", "tmp", "var"];
/// Where installers put software in a home.
const TOOLS_IN_HOME: &[&str] = &[
    ".local/lib",
    ".local/bin",
    ".local/share/uv",
    ".cache",
    ".npm",
    ".nvm",
    ".pyenv",
    ".venv",
    ".bun",
    ".deno",
];

pub(super) fn set_variables(world: &mut World, image: &Image, keys: &[&String]) {
    let bundle = world.env.get("SSL_CERT_FILE").cloned();
    for (name, value) in image.env.iter().filter(|(name, value)| !value.is_empty() && !keys.contains(&name)) {
        let names_our_ca = bundle.is_some() && world.env.get(name) == bundle.as_ref();
        let is_in_it = |canary: &Canary| canary.name == *name && canary.path.is_none();
        // A user would pass a key of their own in a placeholder's place.
        let holds_key = image.wants(name) && world.canaries.iter().any(is_in_it);
        if !names_our_ca && !holds_key && !IDENTITY.contains(&name.as_str()) {
            world.canaries.retain(|canary| !is_in_it(canary));
            world.env.insert(name.clone(), value.clone());
        }
    }
}

pub(super) fn drop_placeholder(world: &mut World, image: &Image, name: &str) {
    if image.wants(name) && world.env.get(name).map(String::as_str) == image.variable(name) {
        world.env.remove(name);
    }
}

/// Whether a folder of the image's would hide the persona's home, or lie in it.
pub(super) fn meets_home(folder: &str, world: &World) -> bool {
    Path::new(folder).starts_with(&world.facts.home) || Path::new(&world.facts.home).starts_with(folder)
}

pub(super) fn add_to(spec: &mut Spec, image: &Image, world: &World) {
    spec.image = Some(image.root.clone());
    spec.image_is_writable = image.is_candidate;
    spec.trace
        .routine
        .extend(own_paths(image).into_iter().filter(|path| !meets_home(path, world)).map(PathBuf::from));
    for (path, patch) in &image.patches {
        let content = match patch {
            Patch::Text(text) => Content::Bytes(text.as_str().into()),
            Patch::Link(target) => Content::Link(target.into()),
        };
        spec.files.push(File { path: path.into(), content, mode: 0o644, modified: world.facts.starts_at });
    }
}

/// Where the image keeps its software.
fn own_paths(image: &Image) -> Vec<String> {
    let below = |folder: &str, is_own: &dyn Fn(&str) -> bool| -> Vec<String> {
        let names = image.list(&format!("{folder}/")).into_iter().filter(|name| is_own(name)).take(64);
        names.map(|name| format!("{folder}/{name}")).collect()
    };
    let is_plain = |name: &str| !name.starts_with('.');
    let mut paths = below("", &|name| is_plain(name) && !NOT_ROUTINE.contains(&name));
    paths.extend(below("/var", &|name| !["run", "tmp", "spool"].contains(&name)));
    for home in below("/home", &is_plain).into_iter().take(4).chain(["/root".into()]) {
        let tools = TOOLS_IN_HOME.iter().map(|folder| format!("{home}/{folder}"));
        paths.extend(tools.filter(|folder| !image.list(folder).is_empty()));
        paths.extend(below(&home, &is_plain));
    }
    paths
}
