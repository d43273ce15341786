//! What the box gets of the host's configuration, and what is hidden under the system's folders.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use quaranta_sandbox::{Content, File, Spec};

/// Programs under `/usr` need these, and they say nothing of the user.
const COPIED: &[&str] = &[
    "ld.so.cache",
    "os-release",
    "lsb-release",
    "debian_version",
    "mime.types",
    "protocols",
    "services",
    "locale.alias",
    "shells",
];
const MOUNTED: &[&str] = &["alternatives", "crypto-policies", "fonts", "terminfo"];
/// Unless `/etc/localtime` is a link to a zone, Node reads every zone's file in search of the local one.
const TIME_ZONE: &str = "/usr/share/zoneinfo/Etc/UTC";
/// Each installed Java keeps a part of itself in a folder of `/etc` whose name starts so.
const JAVA: &str = "java";
/// In that folder: proxy settings, and passwords for remote management.
const JAVA_SETTINGS: &[&str] = &["net.properties", "management"];

/// Where people and installers keep configuration and projects among the system's files.
const MASKED: &[&str] = &[
    "/usr/etc",
    "/usr/src",
    "/usr/local/etc",
    "/usr/local/src",
    "/usr/local/var",
    "/usr/local/share/ca-certificates",
    "/usr/local/cargo/config.toml",
    "/usr/local/cargo/credentials.toml",
];

/// A browser cannot build its own sandbox in a box, and its attempt would be taken for an escape.
/// A server that finds one also skips its download, so a trace would depend on the host.
pub(crate) fn browsers() -> Vec<PathBuf> {
    let names = [
        "chromium",
        "chromium-browser",
        "google-chrome",
        "google-chrome-stable",
        "microsoft-edge",
        "firefox",
        "firefox-esr",
    ];
    let paths = ["/usr/bin", "/usr/local/bin"]
        .into_iter()
        .flat_map(|folder| names.map(|name| Path::new(folder).join(name)));
    paths.filter(|path| path.is_file()).collect()
}

pub(crate) fn add_to(spec: &mut Spec) {
    let etc = Path::new("/etc");
    for path in COPIED.iter().map(|name| etc.join(name)) {
        if spec.files.iter().all(|file| file.path != path)
            && let (Ok(bytes), Ok(about)) = (fs::read(&path), fs::metadata(&path))
        {
            let modified = about.mtime().max(0) as u64;
            spec.files.push(File { path, content: Content::Bytes(bytes.into()), mode: 0o644, modified });
        }
    }
    if let Ok(about) = fs::metadata(TIME_ZONE) {
        let (path, content) = (etc.join("localtime"), Content::Link(TIME_ZONE.into()));
        spec.files.push(File { path, content, mode: 0o777, modified: about.mtime().max(0) as u64 });
    }
    spec.host_paths.extend(MOUNTED.iter().map(|name| etc.join(name)).filter(|path| path.is_dir()));
    for entry in fs::read_dir(etc).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(JAVA.as_bytes()) && entry.path().is_dir() {
            spec.masked.extend(JAVA_SETTINGS.iter().map(|name| entry.path().join(name)));
            spec.host_paths.push(entry.path());
        }
    }

    let holds_something =
        |path: &PathBuf| fs::read_dir(path).map_or(path.exists(), |mut it| it.next().is_some());
    // Some systems keep homes under /usr, and some accounts have a system folder for a home.
    let home = std::env::home_dir()
        .and_then(|home| home.canonicalize().ok())
        .filter(|home| home.starts_with("/usr") && home.components().count() > 3);
    spec.masked.extend(MASKED.iter().map(PathBuf::from).chain(home).filter(holds_something));
}
