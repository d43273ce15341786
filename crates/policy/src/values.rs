//! The values of a policy, each checked as it is read.

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use serde::Deserialize;

macro_rules! checked_text {
    ($($(#[$doc:meta])* $name:ident by $check:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                let shown: String = text.chars().take(100).collect();
                $check(text).map(Self).map_err(|problem| format!("`{shown}` {problem}"))
            }
        }

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }
    )*};
}

checked_text! {
    /// `sha256-...` or `sha512-...`.
    Digest by digest;
    /// A name in lower case, an address, or `*.domain`.
    Host by host;
    /// A path from `~` or from the root.
    Place by place;
    /// The name of an environment variable.
    Variable by variable;
}

fn digest(text: String) -> Result<String, &'static str> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=-:".contains(&byte));
    let is_digest = is_plain && text.len() > 40 && (text.starts_with("sha256") || text.starts_with("sha512"));
    is_digest.then_some(text).ok_or("is no digest; copy it from `quaranta policy`")
}

fn host(text: String) -> Result<String, &'static str> {
    const OWN_LOOPBACK: &str = "would be the server's own loopback; allow a name such as db.internal, and \
        give guard --resolve db.internal=127.0.0.1:PORT";
    let name = text.trim().trim_end_matches('.').to_ascii_lowercase();
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    match name.trim_matches(['[', ']']).parse::<IpAddr>().map(|address| address.to_canonical()) {
        Ok(address) if address.is_loopback() || address.is_unspecified() => Err(OWN_LOOPBACK),
        Ok(address) => Ok(address.to_string()),
        Err(_) if name.rsplit('.').next() == Some("localhost") => Err(OWN_LOOPBACK),
        Err(_) if name.strip_prefix("*.").unwrap_or(&name).split('.').all(is_label) => Ok(name),
        Err(_) => Err("is no host; write a name in ASCII, an address or *.domain"),
    }
}

fn place(text: String) -> Result<String, &'static str> {
    let path = Path::new(&text);
    if !path.starts_with("~") && !path.is_absolute() {
        Err("must start with ~/ or /, since a client may start guard in any folder")
    } else if path.iter().any(|part| part == "..") {
        Err("holds `..`; write the path that it leads to")
    } else {
        Ok(text)
    }
}

fn variable(text: String) -> Result<String, &'static str> {
    let is_name = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte));
    (is_name && !text.is_empty()).then_some(text).ok_or("is not the name of a variable")
}

impl Host {
    pub fn covers(&self, host: &str) -> bool {
        self.0.strip_prefix('*').map_or(host == self.0, |domain| host.ends_with(domain))
    }
}

impl Place {
    pub fn from_home(&self, home: &Path) -> PathBuf {
        let path = Path::new(&self.0);
        path.strip_prefix("~").map_or_else(|_| path.into(), |rest| home.join(rest)).components().collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Endpoint {
    pub host: Host,
    pub port: u16,
}

impl Endpoint {
    pub fn new(host: &str, port: u16) -> Result<Self, String> {
        Ok(Self { host: host.to_owned().try_into()?, port })
    }
}

impl TryFrom<String> for Endpoint {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parts = text.trim().rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
        match parts {
            Some((host, port @ 1..)) => Self::new(host, port),
            _ => Err(format!("`{text:.100}` needs a port and no scheme, as in api.acme.example:443")),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.as_str() {
            host if host.contains(':') => write!(f, "[{host}]:{}", self.port),
            host => write!(f, "{host}:{}", self.port),
        }
    }
}

/// A TOML string in printable ASCII, so that nothing in it hides from a reader.
pub fn quote(text: &str) -> String {
    let spelt = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        ' '..='~' => c.into(),
        _ => format!("\\U{:08X}", u32::from(c)),
    });
    format!("\"{}\"", spelt.collect::<String>())
}
