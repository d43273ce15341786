//! Resolves, verifies and caches what is to be traced, and runs none of it.
//!
//! [`prepare`] turns a [`Source`] into a [`Candidate`]: a tree of files, and what a box has to do to
//! install and start it. Whatever must run (a lifecycle script, a build) becomes a [`Step`].

mod archive;
mod blanks;
mod bundle;
mod cache;
mod candidate;
mod config;
mod configured;
mod docker;
mod documents;
mod dotenv;
mod error;
mod files;
mod folder;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod host;
mod launcher;
mod npm;
mod oci;
mod pins;
mod published;
mod pypi;
mod runtime;
mod server_json;
mod spec;
mod version;

use std::path::{Path, PathBuf};

pub use candidate::{Candidate, Ecosystem, Library, Step};
pub use config::installed_configs;
pub use configured::Setup;
pub use docker::Volume;
pub use error::SourceError;
pub use files::is_executable;
pub use folder::secrets::holds_secrets;
pub use oci::{Image, Patch, build_image, download};
pub use spec::Source;

use error::Result;
use spec::Kind;

pub struct Options<'a> {
    /// Use the cache alone.
    pub offline: bool,
    /// Leave out the dependencies and the build back end of a published package or a package file.
    pub no_deps: bool,
    /// Refuse a source that turns out to be an image, before any of it is fetched or unpacked.
    pub no_images: bool,
    /// The digest, in hex, that the artifact or folder must have.
    pub sha256: Option<String>,
    /// An earlier [`Candidate::lock`], whose versions are fetched in place of the newest.
    pub lock: Option<&'a str>,
    /// Added to the command.
    pub args: Vec<String>,
    /// An existing folder that the caller removes after the run. A folder's copy is made here.
    pub scratch: PathBuf,
    /// `None` means `QUARANTA_CACHE`, else the user's cache folder.
    pub cache: Option<PathBuf>,
    /// Where newly fetched packages go, so that the cache is only read. Images still go to the cache.
    pub side_cache: Option<&'a Path>,
    /// Told what is under way, in a few words that are safe to show.
    pub progress: &'a dyn Fn(&str),
    /// Gives the value that replaces a real secret, from its name and its file's path in the box.
    pub stand_in: &'a dyn Fn(&str, &str) -> String,
}

impl Options<'_> {
    /// Online and silent, with empty values in place of secrets.
    pub fn new(scratch: impl Into<PathBuf>) -> Self {
        Self {
            offline: false,
            no_deps: false,
            no_images: false,
            sha256: None,
            lock: None,
            args: Vec::new(),
            scratch: scratch.into(),
            cache: None,
            side_cache: None,
            progress: &|_| {},
            stand_in: &|_, _| String::new(),
        }
    }
}

/// The gap of a package that declares dependencies, under [`Options::no_deps`].
pub const WITHOUT_DEPENDENCIES: &str = "It ran without the dependencies that it declares";

/// Begins the gap of a command whose program lies in an installation outside its folder.
pub const INSTALLED_ELSEWHERE: &str =
    "Its program is installed outside the folder, so that code is not read, and no digest covers it";

/// `QUARANTA_CACHE`, else the user's cache folder.
pub fn cache_folder() -> Option<PathBuf> {
    cache::location(&Options::new(""))
}

/// Downloads, verifies and caches `source`, or takes it from the cache.
pub fn prepare(source: &Source, options: &Options) -> Result<Candidate> {
    if let Some(hex) = &options.sha256
        && (hex.len() != 64 || !hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
    {
        return Err(SourceError::new(format!("`{hex}` is not a SHA-256 digest"))
            .with_hint("--sha256 takes 64 hexadecimal digits, as sha256sum prints them"));
    }
    match &source.0 {
        Kind::Registry(request) => published::from_registry(request, options),
        Kind::Artifact(ecosystem, path) => published::from_file(*ecosystem, path, options),
        Kind::Image(_) if options.no_images => {
            Err(SourceError::new("the source is an image itself").with_hint("leave out --image"))
        }
        Kind::Image(container) => oci::prepare(container, options),
        Kind::Folder { path, command } => folder::prepare(path, command, options),
        Kind::Bundle(path) => bundle::from_archive(path, options),
        Kind::BundleManifest(path) => bundle::from_manifest(path, options),
        Kind::Configured(configured) => configured.prepare(options),
        Kind::Remote(address) => Err(spec::hosted(address)),
        Kind::Config { path, .. } => {
            Err(SourceError::new(format!("{} is a client's config", files::name(path)))
                .with_hint("name one server's package or folder; `quaranta mcp` takes the whole file"))
        }
    }
}

impl Options<'_> {
    fn with(&self, args: Vec<String>, sha256: Option<String>) -> Self {
        Self { args, sha256, scratch: self.scratch.clone(), cache: self.cache.clone(), ..*self }
    }

    fn check_digest(&self, what: &str, sha256: &str) -> Result<()> {
        match &self.sha256 {
            Some(wanted) if !wanted.eq_ignore_ascii_case(sha256) => {
                Err(SourceError::new(format!("{what} has the SHA-256 digest {sha256}, not {wanted}"))
                    .with_hint("this is not the build that you named; check the version and the digest"))
            }
            _ => Ok(()),
        }
    }

    fn report(&self, activity: String) {
        (self.progress)(&quaranta_record::escape(activity));
    }
}
