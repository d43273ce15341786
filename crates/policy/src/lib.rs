//! The policy file: what a guarded server may touch. All that it does not name is absent.

#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod values;

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Deserialize;

pub use values::{Digest, Endpoint, Host, Place, Variable, quote};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    version: Version,
    #[serde(default)]
    pub source: Source,
    /// Without the table every tool passes; with an empty one, none does.
    pub tools: Option<BTreeMap<String, Digest>>,
    #[serde(default)]
    pub network: Network,
    #[serde(default)]
    pub files: Files,
    #[serde(default)]
    pub env: Env,
    #[serde(default)]
    pub secrets: BTreeMap<Variable, Secret>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "i64")]
struct Version;

impl TryFrom<i64> for Version {
    type Error = String;

    fn try_from(number: i64) -> Result<Self, String> {
        (number == 1).then_some(Self).ok_or(format!("this release reads version 1, not {number}"))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Source {
    pub digest: Option<Digest>,
    /// Of the lock, which lists every resolved package.
    pub tree: Option<Digest>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    pub allow: Vec<Endpoint>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Files {
    pub read: Vec<Place>,
    pub write: Vec<Place>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Env {
    pub pass: Vec<Variable>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Secret {
    pub hosts: Vec<Host>,
    /// Parameters that take the real value, beside the headers that authenticate.
    #[serde(default)]
    pub query: Vec<String>,
    /// The same in a form, or at the top of a JSON body.
    #[serde(default)]
    pub body: Vec<String>,
}

impl FromStr for Policy {
    /// One line, which names the place in the file. It is not yet escaped.
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let policy: Self = toml::from_str(text).map_err(|error| {
            let before = text.bytes().take(error.span().map_or(0, |span| span.start));
            format!("line {}: {}", before.filter(|byte| *byte == b'\n').count() + 1, error.message())
        })?;
        policy.secrets.iter().try_for_each(|(name, secret)| {
            policy.check(name, secret).map_err(|problem| format!("[secrets.{}]: {problem}", name.as_str()))
        })?;
        Ok(policy)
    }
}

impl Policy {
    pub fn allows(&self, host: &str, port: u16) -> bool {
        self.network.allow.iter().any(|allowed| allowed.port == port && allowed.host.covers(host))
    }

    fn check(&self, name: &Variable, secret: &Secret) -> Result<(), String> {
        let is_allowed = |host: &&Host| {
            let mut allowed = self.network.allow.iter().map(|endpoint| &endpoint.host);
            allowed.any(|it| it.covers(host.as_str()) || host.covers(it.as_str()))
        };
        match secret.hosts.iter().find(|host| !is_allowed(host)) {
            _ if self.env.pass.contains(name) => Err("[env] would hand the server its real value".into()),
            _ if secret.hosts.is_empty() => Err("`hosts` is empty".into()),
            Some(host) => Err(format!("{} is not allowed under [network]", host.as_str())),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WHOLE: &str = "version = 1\n[network]\nallow = [\"API.acme.example:443\", \"*.cdn.example:443\"]\n\
        [files]\nread = [\"~/notes\"]\n[env]\npass = [\"TZ\"]\n[secrets.KEY]\nhosts = [\"api.acme.example\"]\n";

    #[test]
    fn a_file_means_the_same_however_it_was_saved() {
        let policy: Policy = WHOLE.parse().unwrap();
        assert!(policy.allows("api.acme.example", 443) && policy.allows("a.cdn.example", 443));
        assert!(!policy.allows("api.acme.example", 80) && !policy.allows("notcdn.example", 443));
        assert_eq!(format!("\u{feff}{}", WHOLE.replace('\n', "\r\n")).parse(), Ok(policy));
    }

    #[test]
    fn a_mistake_is_named_and_never_ignored() {
        for (right, wrong, said) in [
            ("[network]", "[netwrok]", "line 2: unknown field `netwrok`"),
            ("read =", "raed =", "line 5: unknown field `raed`"),
            ("hosts =", "host =", "line 9: unknown field `host`"),
            ("version = 1", "", "missing field `version`"),
            ("version = 1", "version = 2", "reads version 1"),
            ("example:443\",", "example\",", "needs a port"),
            ("*.cdn.example", "*", "no host"),
            ("*.cdn.example", "localhost", "--resolve"),
            ("~/notes", "notes", "must start with"),
            ("TZ", "KEY", "real value"),
            ("[\"api.acme.example\"]", "[\"other.example\"]", "not allowed under [network]"),
            ("[env]", "[tools]\nsearch = \"abc\"\n[env]", "no digest"),
        ] {
            let error = WHOLE.replace(right, wrong).parse::<Policy>().unwrap_err();
            assert!(error.contains(said), "{error}");
        }
    }

    #[test]
    fn quoted_text_comes_back_as_it_was() {
        let name = "a\"]\n[files] \\ \u{7f}\u{202e}😀";
        let text = format!("version = 1\n[tools]\n{} = \"sha256-{}\"", quote(name), "0".repeat(64));
        assert!(text.is_ascii() && text.parse::<Policy>().unwrap().tools.unwrap().contains_key(name));
    }
}
