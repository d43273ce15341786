//! What changes for a box that stands on an image.

use std::path::{Path, PathBuf};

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

pub(super) fn set_variables(world: &mut World, image: &Image) {
    let bundle = world.env.get("SSL_CERT_FILE").cloned();
    for (name, value) in image.env.iter().filter(|(_, value)| !value.is_empty()) {
        let names_our_ca = bundle.is_some() && world.env.get(name) == bundle.as_ref();
        if !names_our_ca && !IDENTITY.contains(&name.as_str()) {
            world.env.insert(name.clone(), value.clone());
        }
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
