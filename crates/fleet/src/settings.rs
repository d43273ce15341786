//! The worker's `SANDBOX_*` variables.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;

use quaranta_analysis::Severity;
use quaranta_record::{NetworkMode, Persona};
use quaranta_run::Error;
use serde::{Deserialize, Serialize};
use url::Url;

pub(crate) struct Settings {
    pub(crate) run: RunSettings,
    pub(crate) origins: Origins,
    pub(crate) min_severity: Severity,
    pub(crate) lease_seconds: u64,
    pub(crate) fetch_seconds: u64,
}

/// All that can change a result.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RunSettings {
    pub(crate) image: String,
    pub(crate) network: NetworkMode,
    pub(crate) memory_mb: u64,
    pub(crate) cpus: f64,
    pub(crate) pids: u32,
    pub(crate) timeout_seconds: u64,
    pub(crate) personas: Vec<Persona>,
    pub(crate) dependencies: bool,
}

/// Where an artifact may come from.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Origins {
    /// With its links resolved.
    pub(crate) folder: Option<PathBuf>,
    /// A host without a port is allowed on any.
    hosts: Vec<(String, Option<u16>)>,
    pub(crate) largest_mb: u64,
}

impl Origins {
    pub(crate) fn allows(&self, address: &Url) -> bool {
        let is_listed = |(host, port): &(String, Option<u16>)| {
            address.host_str() == Some(host) && (port.is_none() || *port == address.port_or_known_default())
        };
        matches!(address.scheme(), "http" | "https") && self.hosts.iter().any(is_listed)
    }
}

/// An empty variable counts as unset.
pub(crate) fn variable(name: &str) -> Option<String> {
    Some(std::env::var_os(name)?.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

fn refusal(name: &str, value: &str, hint: impl AsRef<str>) -> Error {
    Error::new(format!("{name} cannot be `{value}`")).with_hint(hint)
}

fn number<T: FromStr + PartialOrd + Display>(
    name: &str,
    usual: T,
    range: RangeInclusive<T>,
) -> Result<T, Error> {
    let Some(text) = variable(name) else { return Ok(usual) };
    let value = text.parse().ok().filter(|value| range.contains(value));
    value.ok_or_else(|| {
        refusal(name, &text, format!("give a number from {} to {}", range.start(), range.end()))
    })
}

fn choose<T: Copy>(name: &str, text: &str, choices: &[(&str, T)]) -> Result<T, Error> {
    let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text)).map(|(_, value)| *value);
    let words = Vec::from_iter(choices.iter().map(|(word, _)| *word));
    chosen.ok_or_else(|| refusal(name, text, format!("write {}", words.join(" or "))))
}

/// The first choice is the default.
fn choice<T: Copy>(name: &str, choices: &[(&str, T)]) -> Result<T, Error> {
    variable(name).map_or(Ok(choices[0].1), |text| choose(name, &text, choices))
}

fn list(name: &str) -> Vec<String> {
    let text = variable(name).unwrap_or_default();
    text.split([',', ' ', '\n']).map(str::trim).filter(|word| !word.is_empty()).map(Into::into).collect()
}

fn host(text: &str) -> Result<(String, Option<u16>), Error> {
    // A scheme of no standard has no default port to hide.
    let parsed = Url::parse(&format!("https://{text}")).ok().zip(Url::parse(&format!("any://{text}")).ok());
    let found = parsed.filter(|_| !text.contains(['/', '@', '*', '?', '#']));
    found.and_then(|(web, bare)| Some((web.host_str()?.into(), bare.port()))).ok_or_else(|| {
        refusal("SANDBOX_REGISTRY_HOSTS", text, "list each HOST or HOST:PORT, with commas between")
    })
}

fn folder(text: String) -> Result<PathBuf, Error> {
    let found = std::fs::canonicalize(&text).ok().filter(|path| path.is_dir());
    found.ok_or_else(|| refusal("SANDBOX_ARTIFACT_DIR", &text, "name a folder that this user can read"))
}

fn personas() -> Result<Vec<Persona>, Error> {
    let known = Persona::ALL.map(|persona| (persona.name(), persona));
    let named = list("SANDBOX_PERSONAS").into_iter().map(|word| choose("SANDBOX_PERSONAS", &word, &known));
    Ok(match named.collect::<Result<Vec<_>, _>>()? {
        none if none.is_empty() => quaranta_run::Options::default().personas,
        named => Persona::ALL.into_iter().filter(|persona| named.contains(persona)).collect(),
    })
}

impl Settings {
    pub(crate) fn from_env() -> Result<Self, Error> {
        if !choice("SANDBOX_ENABLED", &[("false", false), ("true", true)])? {
            return Err(Error::new("the worker is switched off, because it runs code that may be hostile")
                .with_hint("set SANDBOX_ENABLED=true on a host that is kept for this"));
        }
        choice("SANDBOX_RUNTIME", &[("runsc", ())])?;
        let image = variable("SANDBOX_IMAGE").filter(|image| image.contains("@sha256:")).ok_or(
            Error::new("SANDBOX_IMAGE must name an image with its digest")
                .with_hint("set it to the last line of `quaranta image build --out DIR`"),
        )?;
        let run = RunSettings {
            image,
            network: choice("SANDBOX_NETWORK", &[("none", NetworkMode::None), ("sink", NetworkMode::Sink)])?,
            memory_mb: number("SANDBOX_MEMORY_MB", 512, 1..=1 << 20)?,
            cpus: number("SANDBOX_CPUS", 1.0, 0.01..=4096.0)?,
            pids: number("SANDBOX_PIDS_LIMIT", 128, 1..=100_000)?,
            timeout_seconds: number("SANDBOX_TIMEOUT_SECONDS", 120, 1..=86_400)?,
            personas: personas()?,
            dependencies: choice("SANDBOX_DEPENDENCIES", &[("true", true), ("false", false)])?,
        };
        let origins = Origins {
            folder: variable("SANDBOX_ARTIFACT_DIR").map(folder).transpose()?,
            hosts: list("SANDBOX_REGISTRY_HOSTS").iter().map(|text| host(text)).collect::<Result<_, _>>()?,
            largest_mb: number("SANDBOX_ARTIFACT_MB", 1024, 1..=1 << 20)?,
        };
        Ok(Self {
            run,
            origins,
            min_severity: choice("SANDBOX_MIN_SEVERITY", &Severity::ALL.map(|it| (it.name(), it)))?,
            lease_seconds: number("SANDBOX_LEASE_SECONDS", 30, 1..=3600)?,
            fetch_seconds: number("SANDBOX_FETCH_SECONDS", 300, 1..=86_400)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_very_hosts_listed_are_allowed() {
        let hosts = ["Files.example", "mirror.example:443"].map(|text| host(text).unwrap());
        let origins = Origins { hosts: hosts.into(), ..Origins::default() };
        for (address, is_allowed) in [
            ("https://FILES.example:8443/a.whl", true),
            ("https://mirror.example/a.whl", true),
            ("https://mirror.example:8443/a.whl", false),
            ("https://files.example.other.example/a.whl", false),
            ("https://files.example@other.example/a.whl", false),
            ("https://sub.files.example/a.whl", false),
            ("file://files.example/a.whl", false),
            ("http://169.254.169.254/a.whl", false),
        ] {
            assert_eq!(origins.allows(&address.parse().unwrap()), is_allowed, "{address}");
        }
        assert!(host("https://files.example").is_err() && host("*.example").is_err());
    }
}
