//! What the user typed.

use std::fmt;
use std::path::{Path, PathBuf};

use quaranta_record::{Subject, escape};

use crate::configured::{Configured, Target};
use crate::error::{At, Result};
use crate::files::pattern;
use crate::oci::{self, Container};
use crate::{Ecosystem, SourceError, Volume, archive, bundle, config, docker, files, launcher, server_json};

const SDIST_FILES: [&str; 3] = ["PKG-INFO", "setup.py", "pyproject.toml"];
const FORMS: &str = "a source is npm:NAME, pypi:NAME, oci:REFERENCE, a folder, a wheel, an sdist, \
                     an npm tarball, an image, a bundle, a server.json or a client's config file";

/// Something to trace.
#[derive(Clone, Debug, PartialEq)]
pub struct Source(pub(crate) Kind);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Registry(Request),
    Artifact(Ecosystem, PathBuf),
    Image(Container),
    /// With no command, the folder's own entry point is started.
    Folder {
        path: PathBuf,
        command: Vec<String>,
    },
    Bundle(PathBuf),
    BundleManifest(PathBuf),
    Configured(Box<Configured>),
    Config {
        path: PathBuf,
        servers: Vec<Source>,
    },
    /// A hosted server, by its scheme and host alone.
    Remote(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Request {
    pub ecosystem: Ecosystem,
    pub name: String,
    /// `[a,b]`, or empty.
    pub extras: String,
    /// A version, tag or range in the ecosystem's own words, or empty.
    pub wanted: String,
    /// Further packages that a launcher was told to install beside it.
    pub with: Vec<String>,
    /// What that launcher would run it on: Bun, Deno, or a version of Python.
    pub runtime: Option<String>,
    pub program: Option<String>,
    pub args: Vec<String>,
}

impl Source {
    /// `npm:NAME[@VERSION]`, `pypi:NAME[EXTRAS][==VERSION]`, `oci:REFERENCE`, or a path.
    pub fn parse(text: &str) -> Result<Self> {
        match text.split_once(':') {
            Some(("npm", rest)) => Ok(Self(Kind::Registry(Request::npm(rest)?))),
            Some(("pypi", rest)) => Ok(Self(Kind::Registry(Request::pypi(rest)?))),
            Some(("oci", rest)) => Self::image(rest, None, Vec::new()),
            Some(("oci-archive" | "docker-archive", path)) => {
                Self::image(&Path::new(".").join(path).to_string_lossy(), None, Vec::new())
            }
            Some((start, _)) if start.ends_with("@sha256") => {
                Self::image(&Path::new(".").join(text).to_string_lossy(), None, Vec::new())
            }
            Some(("http" | "https" | "ws" | "wss", _)) => Ok(Self(Kind::Remote(config::address_alone(text)))),
            _ => Self::path(text),
        }
    }

    /// An image as `docker run` starts it. `args` take the place of its `CMD`, and `entrypoint`
    /// that of both its `ENTRYPOINT` and its `CMD`.
    pub fn image(reference: &str, entrypoint: Option<Vec<String>>, args: Vec<String>) -> Result<Self> {
        Ok(Self(Kind::Image(Container { entrypoint, args, ..Container::parse(reference)? })))
    }

    /// A command to run in a private copy of `folder`. One that only launches a published package,
    /// such as `npx -y NAME`, becomes that package.
    pub fn command(command: &[String], folder: &Path) -> Result<Self> {
        let mut command = command.to_vec();
        let named = launcher::take_folder(&mut command).unwrap_or_default();
        Self::command_within(&command, &folder.join(named))
    }

    /// The same for a command that may not choose its folder.
    pub(crate) fn command_within(command: &[String], folder: &Path) -> Result<Self> {
        if command.is_empty() {
            return Err(
                SourceError::new("there is no command after `--`").with_hint("try `-- node server.js`")
            );
        }
        let path = folder.canonicalize().at(folder)?;
        if docker::is_engine(&command[0]) {
            return Ok(Self(Kind::Configured(Box::new(config::from_command(command, &path)))));
        }
        Ok(Self(match launcher::published(command, &path)? {
            Some(request) => Kind::Registry(request),
            None => Kind::Folder { path, command: command.to_vec() },
        }))
    }

    /// Those of the `docker run` that it stands for.
    pub fn volumes(&self) -> &[Volume] {
        self.container().map_or(&[], |container| &container.volumes)
    }

    /// The path into one of them that `-e` gives this variable.
    pub fn path_into_volume(&self, variable: &str) -> Option<&str> {
        self.container()?.paths.env.iter().rfind(|(name, _)| name == variable).map(|(_, path)| path.as_str())
    }

    /// What `-w` names.
    pub fn working_folder(&self) -> Option<&str> {
        self.container()?.folder.as_deref()
    }

    /// Each path into one of them that an argument or `-e` names, with what a trace gets in its place.
    pub fn stand_ins(&self) -> &[(String, String)] {
        self.container().map_or(&[], |container| &container.paths.stand_ins)
    }

    fn container(&self) -> Option<&Container> {
        match &self.0 {
            Kind::Image(container) => Some(container),
            Kind::Configured(configured) => match &configured.target {
                Ok(Target::Source(source)) => source.container(),
                _ => None,
            },
            _ => None,
        }
    }

    /// For a box that has its volumes: the paths into them stay as `docker run` was given them.
    pub fn with_paths_into_volumes(&self) -> Self {
        let mut source = self.clone();
        if let Kind::Configured(configured) = &mut source.0
            && let Configured {
                target: Ok(Target::Source(Self(Kind::Image(container)))), args, setup, ..
            } = &mut **configured
        {
            for (at, path) in &container.paths.args {
                args.get_mut(*at).into_iter().for_each(|word| word.clone_from(path));
            }
            for (name, value) in &mut setup.env {
                self.path_into_volume(name).into_iter().for_each(|path| path.clone_into(value));
            }
        }
        source
    }

    /// For a box that has no volumes: the paths into them that are left in `candidate` lead to the workspace.
    pub fn lead_to_workspace(&self, candidate: &mut crate::Candidate) {
        self.container().into_iter().for_each(|container| container.lead_to_workspace(candidate));
    }

    /// The entries of a client's config file, each a source of its own. `None` for any other source.
    pub fn servers(&self) -> Option<&[Source]> {
        match &self.0 {
            Kind::Config { servers, .. } => Some(servers),
            _ => None,
        }
    }

    /// The entries of the config file at `path`. A file that cannot be read gives one broken entry.
    pub fn servers_in(path: &Path) -> Vec<Source> {
        let servers = config::document::read(path).and_then(|document| config::servers(path, &document));
        servers.unwrap_or_else(|error| {
            vec![Self(Kind::Configured(Box::new(Configured::new(path.display().to_string(), Err(error)))))]
        })
    }

    /// Whether two entries start the same code in the same way, under one name.
    pub fn is_same_server(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Kind::Configured(a), Kind::Configured(b)) => {
                a.target.is_ok()
                    && (&a.name, &a.target, &a.args, &a.setup) == (&b.name, &b.target, &b.args, &b.setup)
            }
            _ => self == other,
        }
    }

    /// What is known of it before it is prepared.
    pub fn subject(&self) -> Subject {
        match &self.0 {
            Kind::Configured(configured) => configured.subject(),
            _ => Subject {
                name: self.to_string().into(),
                source: self.to_string().into(),
                ..Subject::default()
            },
        }
    }

    /// Why it cannot be traced, if it is a server that is reached by its address.
    pub fn hosted(&self) -> Option<SourceError> {
        match &self.0 {
            Kind::Remote(address) => Some(hosted(address)),
            Kind::Configured(configured) => match &configured.target {
                Ok(Target::Source(source)) => source.hosted(),
                _ => None,
            },
            _ => None,
        }
    }

    /// A bundle's manifest, a `server.json` or a client's config, going by what it holds.
    fn document(path: PathBuf) -> Result<Self> {
        let document = config::document::read(&path)?;
        Ok(Self(if bundle::is_manifest(&document) {
            Kind::BundleManifest(path.canonicalize().at(&path)?)
        } else if let Some(server) = server_json::server_in(&document) {
            Kind::Configured(Box::new(server_json::read(&path, server)?))
        } else if server_json::server_in(&document["servers"][0]).is_some() {
            return Err(SourceError::new(format!("{} is a registry's list of servers", files::name(&path)))
                .with_hint("save one item of `servers` as a file, and give that"));
        } else {
            Kind::Config { servers: config::servers(&path, &document)?, path }
        }))
    }

    fn path(text: &str) -> Result<Self> {
        let path = Path::new(text).canonicalize().map_err(|error| {
            let hint = match Request::npm(text).is_ok() && !text.ends_with("gz") && !text.ends_with(".whl") {
                true => format!("for a published package, write npm:{text} or pypi:{text}"),
                false => FORMS.into(),
            };
            SourceError::new(format!("cannot read `{text}`: {error}")).with_hint(hint)
        })?;
        if oci::is_image(&path) {
            return Ok(Self(Kind::Image(Container::at(path))));
        }
        if path.is_dir() {
            return Ok(Self(Kind::Folder { path, command: Vec::new() }));
        }
        let ecosystem = match text.rsplit('.').next() {
            Some("whl") => Ecosystem::Pypi,
            Some("zip") => ecosystem_of_zip(&path)?,
            Some("tgz" | "gz") => ecosystem_of_tarball(&path)?,
            Some("mcpb" | "dxt") => return Ok(Self(Kind::Bundle(std::path::absolute(text).at(&path)?))),
            _ if config::document::is_document(&path) => {
                return Self::document(std::path::absolute(text).at(&path)?);
            }
            _ => {
                return Err(SourceError::new(format!("`{text}` is neither a folder nor a package file"))
                    .with_hint(format!(
                        "{FORMS}; to trace a script or a binary, put its command after `--`"
                    )));
            }
        };
        Ok(Self(Kind::Artifact(ecosystem, std::path::absolute(text).at(&path)?)))
    }
}

pub(crate) fn hosted(address: &str) -> SourceError {
    if pattern!(r"(?i-u)://(localhost|127\.[0-9.]+|0\.0\.0\.0|\[::1\])(:[0-9]+)?$").is_match(address) {
        return SourceError::new(format!("{address} is a server that runs already, outside any box"))
            .with_hint(
                "give its package, folder or command instead; one that listens on HTTP needs no flag",
            );
    }
    SourceError::new(format!("{address} is remote, and code on another's machine cannot be traced"))
        .with_hint(
            "the controls left are a contract with its operator, keys with narrow scopes, and sending less; \
         if it is also published as a package, trace that",
        )
}

fn names_in_top_folder(path: &Path) -> Result<Vec<String>> {
    let mut top = Vec::new();
    archive::for_each_file(path, |member, _, _| {
        top.extend((member.components().count() == 2).then(|| files::name(member)));
        Ok(())
    })?;
    Ok(top)
}

fn ecosystem_of_zip(path: &Path) -> Result<Ecosystem> {
    match names_in_top_folder(path)?.iter().any(|name| SDIST_FILES.contains(&name.as_str())) {
        true => Ok(Ecosystem::Pypi),
        false => Err(SourceError::new(format!("{} is no sdist", files::name(path)))
            .with_hint("unpack it and give the folder; if it is a bundle, name it NAME.mcpb")),
    }
}

fn ecosystem_of_tarball(path: &Path) -> Result<Ecosystem> {
    let top = names_in_top_folder(path)?;
    let has = |name: &str| top.iter().any(|found| found == name);
    if has("package.json") && !has("PKG-INFO") {
        Ok(Ecosystem::Npm)
    } else if SDIST_FILES.into_iter().any(has) {
        Ok(Ecosystem::Pypi)
    } else {
        Err(SourceError::new(format!("{} is neither an npm package nor an sdist", files::name(path)))
            .with_hint("its top folder must hold package.json, PKG-INFO, pyproject.toml or setup.py"))
    }
}

pub(crate) fn is_npm_name(name: &str) -> bool {
    let plain = |part: &str| {
        !part.is_empty()
            && !part.starts_with(['.', '-'])
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-._~".contains(c))
    };
    let scoped = name.strip_prefix('@').and_then(|rest| rest.split_once('/'));
    name.len() <= 214 && scoped.map_or_else(|| plain(name), |(scope, rest)| plain(scope) && plain(rest))
}

pub(crate) fn normal_pypi_name(name: &str) -> String {
    name.split(['-', '_', '.']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-").to_lowercase()
}

impl Request {
    fn new(ecosystem: Ecosystem, name: String, extras: String, wanted: String) -> Self {
        Self {
            ecosystem,
            name,
            extras,
            wanted,
            with: Vec::new(),
            runtime: None,
            program: None,
            args: Vec::new(),
        }
    }

    pub fn npm(text: &str) -> Result<Self> {
        let at = text.match_indices('@').map(|(at, _)| at).find(|at| *at > 0);
        let (name, wanted) = at.map_or((text, ""), |at| (&text[..at], &text[at + 1..]));
        let plain = wanted.chars().all(|c| c.is_ascii_alphanumeric() || " .-_+^~<>=*|".contains(c));
        if !is_npm_name(name) || !plain || wanted.starts_with('.') {
            return Err(SourceError::new(format!("`{text}` does not name a package of the npm registry"))
                .with_hint(
                    "write npm:NAME or npm:NAME@VERSION; for a repository, clone it and give its folder",
                ));
        }
        Ok(Self::new(Ecosystem::Npm, name.into(), String::new(), wanted.into()))
    }

    pub fn pypi(text: &str) -> Result<Self> {
        let compact = text.replace(' ', "");
        let compact = compact.trim_end_matches("@latest").replace('@', "==");
        let form = pattern!(concat!(
            r"^([A-Za-z0-9][A-Za-z0-9._-]{0,200})(?:\[([A-Za-z0-9._,-]*)\])?",
            r"((?:(?:===?|[<>!~]=|[<>])v?[0-9][A-Za-z0-9.*+!_-]*,?)*)$"
        ));
        let parts = form.captures(&compact).ok_or_else(|| {
            SourceError::new(format!("`{text}` does not name a package of PyPI")).with_hint(
                "write pypi:NAME or pypi:NAME==VERSION; for a repository, clone it and give its folder",
            )
        })?;
        let listed = parts.get(2).map_or("", |extras| extras.as_str()).split(',');
        let mut extras: Vec<_> = listed.filter(|extra| !extra.is_empty()).map(str::to_lowercase).collect();
        extras.sort();
        let extras = if extras.is_empty() { String::new() } else { format!("[{}]", extras.join(",")) };
        let wanted = parts[3].trim_end_matches(',').into();
        Ok(Self::new(Ecosystem::Pypi, normal_pypi_name(&parts[1]), extras, wanted))
    }

    /// As the package manager takes it.
    pub fn requirement(&self) -> String {
        let at = if self.ecosystem == Ecosystem::Npm && !self.wanted.is_empty() { "@" } else { "" };
        format!("{}{}{at}{}", self.name, self.extras, self.wanted)
    }

    pub fn pinned(&self, version: &str) -> Self {
        let operator = if self.ecosystem == Ecosystem::Pypi { "==" } else { "" };
        Self { wanted: format!("{operator}{version}"), ..self.clone() }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.ecosystem.name(), self.requirement())
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Registry(request) => request.fmt(f),
            Kind::Image(container) => write!(f, "oci:{}", escape(container.reference.to_string())),
            Kind::Folder { command, .. } if !command.is_empty() => f.write_str(&escape(command.join(" "))),
            Kind::Artifact(_, path)
            | Kind::Folder { path, .. }
            | Kind::Bundle(path)
            | Kind::BundleManifest(path)
            | Kind::Config { path, .. } => f.write_str(&escape(files::name(path))),
            Kind::Configured(configured) => configured.subject().name.fmt(f),
            Kind::Remote(address) => f.write_str(address),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registry_sources_are_normalised() {
        for (typed, meant) in [
            ("npm:@acme/crm@^1.2", "npm:@acme/crm@^1.2"),
            ("npm:crm@", "npm:crm"),
            ("pypi:Acme_CRM[SQL, cli] == 1.0", "pypi:acme-crm[cli,sql]==1.0"),
            ("pypi:crm@1.0", "pypi:crm==1.0"),
            ("pypi:crm@latest", "pypi:crm"),
        ] {
            assert_eq!(Source::parse(typed).unwrap().to_string(), meant);
        }
    }

    #[test]
    fn a_name_cannot_be_an_option_a_path_or_an_address() {
        let npm = ["", "-g", "../x", "a/b", "x@git+https://h.example/x", "x@a/b", "x@.", "x@npm:y", "é@1"];
        let pypi = ["", "-e.", "./x", "x @ https://h.example/x.whl", "x==", "x==1;os_name", "x\n"];
        for typed in npm.map(|n| format!("npm:{n}")).into_iter().chain(pypi.map(|n| format!("pypi:{n}"))) {
            assert!(Source::parse(&typed).unwrap_err().hint().is_some(), "{typed}");
        }
    }
}
