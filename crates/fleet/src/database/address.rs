//! `DATABASE_URL`, read as libpq reads it.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use quaranta_run::Error;
use regex::{Captures, Regex};
use tokio_postgres::config::{ChannelBinding, Host, SslMode};
use tokio_postgres::{Client, Config};

use super::Fault;
use super::tls::{Files, Tls, Trust};
use crate::settings::variable;

const FORM: &str = "write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, and percent-encode the password";
/// The client library knows none of these in full.
const TLS_KEYS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

#[derive(Clone)]
pub(crate) struct Address {
    config: Config,
    tls: Tls,
}

impl Address {
    pub(crate) fn from_env() -> Result<Self, Error> {
        let text = variable("DATABASE_URL").ok_or(Error::new("DATABASE_URL is not set").with_hint(FORM))?;
        let (mut config, given) = parse(&text)?;
        let setting =
            |key: &str| given.get(key).cloned().or_else(|| variable(&format!("PG{}", key.to_uppercase())));

        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            config.host(setting("host").unwrap_or("/var/run/postgresql".into()));
        }
        if let (None, Some(user)) = (config.get_user(), setting("user")) {
            config.user(user);
        }
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("quaranta");
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(Duration::from_secs(10));
        }

        let files =
            Files { roots: setting("sslrootcert"), chain: setting("sslcert"), key: setting("sslkey") };
        let usual = if files.roots.as_deref() == Some("system") { "verify-full" } else { "prefer" };
        let (mode, trust) = match setting("sslmode").as_deref().unwrap_or(usual) {
            "disable" => (SslMode::Disable, Trust::IssuerIfKnown),
            "allow" | "prefer" => (SslMode::Prefer, Trust::IssuerIfKnown),
            "require" => (SslMode::Require, Trust::IssuerIfKnown),
            "verify-ca" => (SslMode::Require, Trust::Issuer),
            "verify-full" => (SslMode::Require, Trust::IssuerAndName),
            _ => {
                return Err(Error::new("the sslmode of DATABASE_URL is unknown")
                    .with_hint("write disable, allow, prefer, require, verify-ca or verify-full"));
            }
        };
        let is_socket = |host: &Host| matches!(host, Host::Unix(_));
        let is_local = config.get_hostaddrs().is_empty() && config.get_hosts().iter().all(is_socket);
        let binds = config.get_channel_binding() == ChannelBinding::Require;
        config.ssl_mode(if is_local { SslMode::Disable } else { mode });
        let tls = match config.get_ssl_mode() {
            SslMode::Disable => Tls::new(Trust::Anyone, &Files::default(), false)?,
            _ => Tls::new(trust, &files, binds)?,
        };
        Ok(Self { config, tls })
    }

    pub(super) async fn connect(&self) -> Result<Client, Fault> {
        let (client, connection) = self.config.connect(self.tls.clone()).await?;
        tokio::spawn(connection);
        Ok(client)
    }
}

/// Gives the TLS settings apart. No error quotes the text, since a slip can put the password anywhere.
fn parse(text: &str) -> Result<(Config, BTreeMap<String, String>), Error> {
    // SQLAlchemy names its driver in the scheme.
    static URL: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"^postgres(?:ql)?(?:\+[a-z0-9]+)?://((?:[^@]*@)?[^?@]*)(?:\?(.*))?$").ok()
    });
    static PAIR: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"([a-z_]+) *= *(?:'((?:\\.|[^'\\])*)'|((?:\\.|[^ ])*))").ok());

    let malformed = || Error::new("DATABASE_URL is malformed, or has an unknown option").with_hint(FORM);
    let (url, pair) = URL.as_ref().zip(PAIR.as_ref()).ok_or_else(malformed)?;
    let mut given = BTreeMap::new();
    let mut take = |key: &str, value: &str| {
        TLS_KEYS.contains(&key).then(|| given.insert(key.to_owned(), value.to_owned())).is_some()
    };
    let rest = match url.captures(text) {
        Some(parts) => {
            let mut kept: Vec<_> = parts.get(2).map_or("", |query| query.as_str()).split('&').collect();
            kept.retain(|written| {
                let literal = written.replace('+', "%2B");
                url::form_urlencoded::parse(literal.as_bytes()).any(|(key, value)| !take(&key, &value))
            });
            format!("postgresql://{}?{}", &parts[1], kept.join("&"))
        }
        None if text.split('=').next().is_some_and(|start| start.contains(':')) => return Err(malformed()),
        None => (pair.replace_all(text, |found: &Captures| {
            let value = found.get(2).or(found.get(3)).map_or("", |value| value.as_str());
            if take(&found[1], value) { String::new() } else { found[0].to_owned() }
        }))
        .into_owned(),
    };
    given.retain(|_, value| !value.is_empty());
    Ok((rest.parse().map_err(|_| malformed())?, given))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_give_the_same_settings() {
        for text in [
            "postgres://w:p%40%20s@db.example/jobs?sslmode=verify-full&sslrootcert=/a%20b+/ca.pem&port=5432",
            "postgresql+psycopg://w:p%40%20s@db.example/jobs?sslrootcert=/a%20b+/ca.pem&sslmode=verify-full",
            "sslmode = verify-full user=w password='p@ s' sslrootcert='/a b+/ca.pem' host=db.example dbname=jobs",
        ] {
            let (config, given) = parse(text).unwrap();
            assert_eq!((config.get_password(), config.get_dbname()), (Some(&b"p@ s"[..]), Some("jobs")));
            assert_eq!(Vec::from_iter(given.values()), ["verify-full", "/a b+/ca.pem"]);
        }
    }

    #[test]
    fn a_malformed_address_is_not_quoted() {
        for text in
            ["postgres://w:a@hunter2@db.example/x", "mysql://w:hunter2@db.example", "password=a hunter2=b"]
        {
            assert!(!parse(text).unwrap_err().to_string().contains("hunter2"));
        }
    }
}
