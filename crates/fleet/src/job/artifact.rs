//! Makes a private, verified copy of an artifact, from where the worker may take one.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;
use url::Url;

use super::{Message, Outcome};
use crate::payload::copy_and_hash;
use crate::settings::Origins;

/// A JSON document is not among them, since it could name any other path.
const ENDINGS: [&str; 6] = [".whl", ".tar.gz", ".tgz", ".zip", ".mcpb", ".dxt"];

pub(super) enum Failure {
    Lasting(String),
    Passing(String),
    /// The worker's own disk may be at fault.
    Local(String),
}

impl From<String> for Failure {
    fn from(reason: String) -> Self {
        Self::Lasting(reason)
    }
}

impl From<Failure> for Message {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Lasting(reason) => Self::Ended(Outcome::unavailable(reason)),
            Failure::Passing(reason) => Self::TryLater(Outcome::unavailable(reason)),
            Failure::Local(reason) => Self::Ended(Outcome::doubtful(reason)),
        }
    }
}

pub(super) struct Artifact {
    pub(super) path: PathBuf,
    pub(super) sha256: String,
}

/// The last part of `path`, with nothing in it that could be read as more than a name.
pub(crate) fn archive_name(path: &str) -> Result<String, String> {
    let name = path.rsplit('/').next().unwrap_or(path);
    if name.len() > 255 || !ENDINGS.iter().any(|ending| name.ends_with(ending)) {
        return Err(format!("`{name}` is not a package file, whose name ends in {}", ENDINGS.join(", ")));
    }
    let name = name.replace("%2B", "+").replace("%2b", "+").replace("%21", "!");
    Ok(name.replace(|c: char| !c.is_ascii_alphanumeric() && !".-+!".contains(c), "_"))
}

/// What in a file's name decides how it is installed. One archive can be both a wheel and an sdist.
pub(super) fn form(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    match ENDINGS.into_iter().find(|ending| name.ends_with(ending)) {
        Some(".whl") | None => name.into(),
        Some(ending) => ending.into(),
    }
}

pub(crate) fn web_address(text: &str) -> Result<Url, String> {
    match Url::parse(text) {
        Ok(address) if !matches!(address.scheme(), "http" | "https") => Err("the URL is not https".into()),
        Ok(address) if address.authority().contains('@') => Err("the URL holds a login".into()),
        Ok(address) => Ok(address),
        Err(error) => Err(format!("the URL is malformed: {error}")),
    }
}

/// The same words for a missing path and one outside, so that a payload learns nothing of the host.
fn not_within(text: &str) -> String {
    format!("`{text}` is missing, or does not lie under SANDBOX_ARTIFACT_DIR")
}

pub(super) fn resolve(text: &str, origins: &Origins) -> Result<PathBuf, String> {
    let folder = origins
        .folder
        .as_ref()
        .ok_or_else(|| "a path needs SANDBOX_ARTIFACT_DIR, which is not set".to_owned())?;
    folder
        .join(text)
        .canonicalize()
        .ok()
        .filter(|real| real.starts_with(folder))
        .ok_or_else(|| not_within(text))
}

pub(super) fn from_path(text: &str, origins: &Origins, into: &Path) -> Result<Artifact, Failure> {
    let (real, name) = (resolve(text, origins)?, archive_name(text)?);
    let opened = File::options().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(&real);
    let file = opened.map_err(|error| format!("cannot read `{text}`: {error}"))?;
    // A link may have been put in the way since.
    if fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok() != Some(real) {
        return Err(not_within(text).into());
    }
    if !file.metadata().is_ok_and(|facts| facts.is_file()) {
        return Err(format!("`{text}` is not a file").into());
    }
    keep(file, into.join(name), origins)
}

pub(super) fn from_url(text: &str, origins: &Origins, into: &Path) -> Result<Artifact, Failure> {
    let not_listed = |address: &Url| {
        format!("{} is not on one of SANDBOX_REGISTRY_HOSTS", address.origin().ascii_serialization())
    };
    let address = web_address(text)?;
    if !origins.allows(&address) {
        return Err(not_listed(&address).into());
    }
    let name = archive_name(address.path())?;
    let answer = quaranta_source::download(&address, &|next| origins.allows(next));
    let (last, status, body) = answer.map_err(|error| Failure::Passing(error.to_string()))?;
    let answered = format!("the download was answered with status {status}");
    match status {
        _ if !origins.allows(&last) => {
            Err(format!("the download was redirected, and {}", not_listed(&last)).into())
        }
        200 => keep(body, into.join(name), origins),
        408 | 429 | 500.. => Err(Failure::Passing(answered)),
        _ => Err(answered.into()),
    }
}

fn keep(from: impl Read, path: PathBuf, origins: &Origins) -> Result<Artifact, Failure> {
    let largest = origins.largest_mb << 20;
    match File::create(&path).and_then(|copy| copy_and_hash(from.take(largest + 1), copy)) {
        Ok((size, sha256)) if size <= largest => Ok(Artifact { path, sha256 }),
        Ok(_) => Err(format!("it is larger than SANDBOX_ARTIFACT_MB ({})", origins.largest_mb).into()),
        Err(error) if error.kind() == io::ErrorKind::StorageFull => Err(Failure::Local(error.to_string())),
        Err(error) => Err(Failure::Passing(format!("cannot copy the artifact: {error}"))),
    }
}
