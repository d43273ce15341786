//! The logins that `docker login` and `podman login` have stored.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use data_encoding::BASE64;
use serde_json::Value;

use super::reference::{DEFAULT_REGISTRY, usual_name};
use crate::error::Result;
use crate::files::{self, pattern};
use crate::host::Host;

pub enum Login {
    /// The value of an `Authorization` header.
    Basic(String),
    /// To be traded for a token.
    Refresh(String),
}

impl Login {
    fn new(user: &str, secret: &str) -> Self {
        match user {
            "<token>" => Self::Refresh(secret.into()),
            _ => Self::Basic(format!("Basic {}", BASE64.encode(format!("{user}:{secret}").as_bytes()))),
        }
    }
}

fn login_files() -> impl Iterator<Item = PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let in_home = |name| Some(std::env::home_dir()?.join(name));
    let docker = variable("DOCKER_CONFIG").or_else(|| in_home(".docker")).map(|dir| dir.join("config.json"));
    let podman = [variable("XDG_RUNTIME_DIR"), variable("XDG_CONFIG_HOME").or_else(|| in_home(".config"))];
    let podman = podman.map(|dir| Some(dir?.join("containers/auth.json")));
    [variable("REGISTRY_AUTH_FILE"), docker].into_iter().chain(podman).flatten()
}

pub fn find(host: &str, repository: &str) -> Result<Option<Login>> {
    for file in login_files() {
        let settings = files::json(&file)?;
        let helper = entry_for(&settings["credHelpers"], host, repository).unwrap_or(&settings["credsStore"]);
        let from_helper = helper.as_str().and_then(|helper| ask(helper, host));
        if let Some(login) = from_helper.or_else(|| stored(entry_for(&settings["auths"], host, repository)?))
        {
            return Ok(Some(login));
        }
    }
    Ok(None)
}

/// Keys are hosts, whole addresses, or a host with a namespace. The longest namespace that fits counts.
fn entry_for<'a>(table: &'a Value, host: &str, repository: &str) -> Option<&'a Value> {
    let fit = |key: &str| {
        let bare = key.split_once("://").map_or(key, |(_, rest)| rest);
        let (named, path) = bare.split_once('/').unwrap_or((bare, ""));
        let is_address = bare != key || pattern!("^v[12]/?$").is_match(path);
        let namespace = if is_address { "" } else { path };
        (usual_name(named) == host && Path::new(repository).starts_with(namespace))
            .then_some((namespace.len(), key == host))
    };
    let fitting = table.as_object()?.iter().rev().filter_map(|(key, entry)| Some((fit(key)?, entry)));
    fitting.max_by_key(|(fit, _)| *fit).map(|(_, entry)| entry)
}

fn stored(entry: &Value) -> Option<Login> {
    let field = |name: &str| entry[name].as_str().filter(|text| !text.is_empty());
    let refresh = field("identitytoken").map(|token| Login::Refresh(token.into()));
    refresh
        .or_else(|| Some(Login::Basic(format!("Basic {}", field("auth")?))))
        .or_else(|| Some(Login::new(field("username")?, field("password")?)))
}

/// A helper that is missing or knows no login leaves public images within reach.
fn ask(helper: &str, host: &str) -> Option<Login> {
    let server = if host == DEFAULT_REGISTRY { format!("https://index.{host}/v1/") } else { host.into() };
    let programs = Host::new(None);
    let mut command = programs.command(&programs.find_own(&format!("docker-credential-{helper}"))?);
    let mut child =
        command.arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let _ = child.stdin.take()?.write_all(server.as_bytes());
    let answer: Value = serde_json::from_slice(&child.wait_with_output().ok()?.stdout).ok()?;
    Some(Login::new(answer["Username"].as_str()?, answer["Secret"].as_str().filter(|it| !it.is_empty())?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_for_its_own_registry_alone() {
        let table = serde_json::json!({
            "https://images.example:5000/v2/": 1,
            format!("https://index.{DEFAULT_REGISTRY}/v1/"): 2,
        });
        let found = |host| entry_for(&table, host, "acme/notes").and_then(Value::as_u64);
        assert_eq!([found("images.example:5000"), found(DEFAULT_REGISTRY)], [Some(1), Some(2)]);
        assert_eq!([found("images.example"), found("evil.images.example:5000")], [None, None]);
    }

    #[test]
    fn a_namespaces_login_is_for_that_namespace_alone() {
        let table = serde_json::json!({"a.example/other": 1, "a.example/team": 2, "a.example/team/x": 3, "a.example": 4, "b.example/team": 5});
        let found = |host, repository| entry_for(&table, host, repository).and_then(Value::as_u64);
        assert_eq!(["team/notes", "team/x", "teams/x"].map(|it| found("a.example", it)), [2, 3, 4].map(Some));
        assert_eq!(found("b.example", "other/notes"), None);
    }
}
