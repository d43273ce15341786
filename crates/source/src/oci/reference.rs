//! Names of images, and the digests that pin them.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::files::pattern;
use crate::{SourceError, files};

/// The registry that a name without one stands for, by convention.
pub const DEFAULT_REGISTRY: &str = "docker.io";

/// `sha256:` and 64 hexadecimal digits, so it is safe in a path and in an address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Digest(String);

impl TryFrom<String> for Digest {
    type Error = SourceError;

    fn try_from(text: String) -> Result<Self> {
        match pattern!("^sha256:[0-9a-fA-F]{64}$").is_match(&text) {
            true => Ok(Self(text.to_ascii_lowercase())),
            false => Err(SourceError::new(format!("`{text:.100}` is not a SHA-256 digest"))
                .with_hint("a digest is sha256: and 64 hexadecimal digits")),
        }
    }
}

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self::from_hex(&files::sha256(bytes))
    }

    pub fn from_hex(hex: &str) -> Self {
        Self(format!("sha256:{hex}"))
    }

    pub fn hex(&self) -> &str {
        &self.0["sha256:".len()..]
    }

    /// Fails unless this is what `what` was `found` to have.
    pub fn check(&self, what: &str, found: &Self) -> Result<()> {
        if self == found {
            return Ok(());
        }
        Err(SourceError::new(format!("{what} has the digest {found}, not {self}"))
            .with_hint("this is not the image that was named; it is another build, or it is damaged"))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub place: Place,
    pub digest: Option<Digest>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Registry(Repository),
    /// A layout, or an archive.
    Path(PathBuf),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Repository {
    /// With its port, if any.
    pub host: String,
    pub name: String,
    pub tag: Option<String>,
}

impl Reference {
    /// `[HOST/]NAME[:TAG]`, or a path that starts with `/` or `.`; then `@DIGEST`, if any.
    pub fn parse(text: &str) -> Result<Self> {
        let pinned = text.rsplit_once('@').filter(|(_, end)| end.contains(':') && !end.contains('/'));
        let (name, digest) = match pinned {
            Some((name, digest)) => (name, Some(digest.to_owned().try_into()?)),
            None => (text, None),
        };
        let place = if name.starts_with(['/', '.']) {
            Place::path(name)?
        } else {
            Place::Registry(Repository::parse(name)?)
        };
        Ok(Self { place, digest })
    }

    /// The same image, by its digest alone.
    pub fn pinned(&self, digest: &Digest) -> String {
        match &self.place {
            Place::Registry(repository) => format!("{}/{}@{digest}", repository.host, repository.name),
            Place::Path(path) => format!("{}@{digest}", path.display()),
        }
    }
}

impl Place {
    fn path(text: &str) -> Result<Self> {
        Path::new(text).canonicalize().map(Self::Path).map_err(|error| {
            SourceError::new(format!("cannot read `{text}`: {error}"))
                .with_hint("an image on disk is an OCI layout, or an archive from `docker save`")
        })
    }
}

impl Repository {
    fn parse(text: &str) -> Result<Self> {
        let names_host = |(first, _): &(&str, &str)| first.contains(['.', ':']) || *first == "localhost";
        let (host, rest) = text.split_once('/').filter(names_host).unwrap_or((DEFAULT_REGISTRY, text));
        let (name, tag) = rest.split_once(':').map_or((rest, None), |(name, tag)| (name, Some(tag)));
        let is_part = |part| pattern!("^[a-z0-9]+((\\.|__?|-+)[a-z0-9]+)*$").is_match(part);
        let is_valid = text.len() < 512
            && pattern!(r"^([A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?$").is_match(host)
            && name.split('/').all(is_part)
            && tag.is_none_or(|tag| pattern!("^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$").is_match(tag));
        if !is_valid {
            return Err(SourceError::new(format!("`{text}` does not name an image")).with_hint(
                "write [REGISTRY/]NAME[:TAG][@sha256:...] with NAME in lower case, or a path from ./",
            ));
        }
        let host = usual_name(&host.to_ascii_lowercase()).to_owned();
        let is_official = host == DEFAULT_REGISTRY && !name.contains('/');
        let name = if is_official { format!("library/{name}") } else { name.into() };
        Ok(Self { host, name, tag: tag.map(Into::into) })
    }

    pub fn short_name(&self) -> &str {
        self.name.trim_start_matches("library/")
    }

    pub fn tag(&self) -> &str {
        self.tag.as_deref().unwrap_or("latest")
    }
}

/// The default registry goes by several names.
pub fn usual_name(host: &str) -> &str {
    let alias = host.strip_prefix("index.").or(host.strip_prefix("registry-1."));
    alias.filter(|rest| *rest == DEFAULT_REGISTRY).unwrap_or(host)
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.digest, &self.place) {
            (Some(digest), _) => f.write_str(&self.pinned(digest)),
            (None, Place::Registry(it)) => write!(f, "{}/{}:{}", it.host, it.name, it.tag()),
            (None, Place::Path(path)) => path.display().fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_names_are_completed_as_container_engines_do() {
        let digest = Digest::of("");
        for (typed, meant) in [
            ("notes".into(), format!("{DEFAULT_REGISTRY}/library/notes:latest")),
            ("acme/notes:1.2".into(), format!("{DEFAULT_REGISTRY}/acme/notes:1.2")),
            ("localhost:5000/notes".into(), "localhost:5000/notes:latest".into()),
            ("[::1]:5000/a/b_c:v1".into(), "[::1]:5000/a/b_c:v1".into()),
            (format!("Images.example/notes:1@{digest}"), format!("images.example/notes@{digest}")),
        ] {
            assert_eq!(Reference::parse(&typed).unwrap().to_string(), meant);
        }
    }

    #[test]
    fn a_name_cannot_steer_the_address() {
        for typed in [
            "",
            "a/../b",
            "a?b",
            "Notes",
            "a:",
            "a:b/c",
            "u@h.example/a",
            "a@sha256:12",
            "https://h.example/a",
        ] {
            assert!(Reference::parse(typed).unwrap_err().hint().is_some(), "{typed}");
        }
    }
}
