//! The user's own files, calls and replies, and the hosts that are really reached.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;
use quaranta_run::{Allowed, Error, LiveKey, Options, Secret};

use crate::values;

#[derive(Args)]
#[command(next_help_heading = "Your own inputs")]
pub struct InputFlags {
    /// A folder of sample files to put in the workspace
    #[arg(long, value_name = "DIR")]
    fixtures: Option<PathBuf>,
    /// Calls to make before the generated ones, as JSON
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// Replies for the stand-in API: a HAR capture or a routes file
    #[arg(long, value_name = "FILE")]
    upstream: Option<PathBuf>,
    /// Really forward to this host, still recorded. Repeatable. One persona, real time, no idle time
    /// unless you give it, and only the calls of --script
    #[arg(long, value_name = "HOST[:PORT]", value_parser = allowed)]
    live: Vec<Allowed>,
    /// Put your real NAME in place of its canary, at the gateway, for that live host alone
    #[arg(long, value_name = "NAME=HOST")]
    live_key: Vec<String>,
    /// Where a live host is dialled [default: DNS]
    #[arg(long, value_name = "HOST=ADDR:PORT", value_parser = resolved)]
    resolve: Vec<(String, SocketAddr)>,
}

impl InputFlags {
    pub fn is_live(&self) -> bool {
        !self.live.is_empty()
    }

    pub fn apply(self, options: &mut Options) -> Result<(), Error> {
        self.fixtures.iter().try_for_each(|folder| options.inputs.read_fixtures(folder))?;
        self.script.iter().try_for_each(|file| options.inputs.read_script(file))?;
        self.upstream.iter().try_for_each(|file| options.inputs.read_upstream(file))?;
        if self.is_live() {
            let keys =
                self.live_key.iter().map(|text| live_key(text, &self.live)).collect::<Result<_, _>>()?;
            options.go_live(self.live, keys, self.resolve)
        } else if self.live_key.is_empty() && self.resolve.is_empty() {
            Ok(())
        } else {
            Err(Error::new("--live-key and --resolve need --live")
                .with_hint("name the host with --live HOST"))
        }
    }
}

fn host(text: &str) -> Result<String, String> {
    let host = values::api(text).ok().filter(|host| host != "none" && !host.starts_with('*'));
    host.ok_or("expected one host by its full name".into())
}

fn allowed(text: &str) -> Result<Allowed, String> {
    let rest = text.split_once("://").map_or(text, |(_, rest)| rest);
    // Under a scheme of its own, no port is dropped as the default.
    let port = url::Url::parse(&format!("any://{}", rest.trim())).ok().and_then(|url| url.port());
    Ok(Allowed { host: host(text)?, port })
}

pub fn resolved(text: &str) -> Result<(String, SocketAddr), String> {
    let expected = "expected HOST=ADDR:PORT, such as api.acme.example=127.0.0.1:8443";
    let (name, address) = text.split_once('=').ok_or(expected)?;
    Ok((host(name)?, address.trim().parse().map_err(|_| expected)?))
}

/// No error quotes `text`, which may be the key itself by mistake.
fn live_key(text: &str, live: &[Allowed]) -> Result<LiveKey, Error> {
    let hint = "put the key in your environment as NAME, and give the same HOST to --live";
    let fault = |cause: &str| Error::new(format!("--live-key {cause}")).with_hint(hint);
    let variable = values::variable(text).ok().and_then(|it| Some((it.name, host(&it.value?).ok()?)));
    let (name, host) = variable
        .filter(|(_, host)| live.iter().any(|it| it.host == *host))
        .ok_or_else(|| fault("takes NAME=HOST, where HOST is a live host"))?;
    let value = std::env::var(&name).map_err(|_| fault(&format!("{name}: it is not set")))?;
    let real = Secret::new(&value).map_err(|cause| fault(&format!("{name}: its value {cause}")))?;
    Ok(LiveKey { name, host, real })
}
