//! The hosts that a run really reaches, and the user's keys for them.

use std::fmt;
use std::net::SocketAddr;

use quaranta_gateway::{Allowed, Key, Outward, Secret};
use quaranta_record::{Event, NetworkMode, Persona, Remark};

use crate::cell::Cell;
use crate::{Error, Options, Variable};

/// Where APIs take a key, beside the headers. In a body, a plain `key` or `token` is often data.
const BODY_FIELDS: &str = "api_key apikey api-key access_token refresh_token client_secret";
const QUERY_FIELDS: &str = "key token appid auth access_key api_token auth_token private_token";

/// A real key, which takes the place of the canary in the variable `name`.
#[derive(Clone, Debug)]
pub struct LiveKey {
    pub name: String,
    pub host: String,
    pub real: Secret,
}

#[derive(Clone)]
pub(crate) struct Live {
    hosts: Vec<String>,
    outward: Outward,
    keys: Vec<LiveKey>,
}

impl fmt::Debug for Live {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.hosts.fmt(formatter)
    }
}

impl Options {
    /// Has the run really reach `allowed`, which become part of its API. A real account is at stake,
    /// so it runs in real time, and needs one persona and a script. Set those first.
    pub fn go_live(
        &mut self,
        allowed: Vec<Allowed>,
        keys: Vec<LiveKey>,
        resolve: Vec<(String, SocketAddr)>,
    ) -> Result<(), Error> {
        self.check_for_live()?;
        let hosts: Vec<String> = allowed.iter().map(|it| it.host.clone()).collect();
        let mut named = keys.iter().map(|key| &key.host).chain(resolve.iter().map(|(host, _)| host));
        if let Some(host) = named.find(|host| !hosts.contains(host)) {
            return Err(
                Error::new(format!("{host} is not a live host")).with_hint(format!("add --live {host}"))
            );
        }
        for LiveKey { name, .. } in &keys {
            match self.env.iter().find(|variable| variable.name == *name) {
                Some(Variable { value: Some(_), .. }) => {
                    let error = Error::new(format!("--env would put a value of {name} into the box"));
                    return Err(
                        error.with_hint("leave that --env out; --live-key sets the variable to a canary")
                    );
                }
                Some(_) => {}
                None => self.env.push(Variable { name: name.clone(), value: None }),
            }
        }
        let outward = Outward::new(allowed, resolve).map_err(|error| {
            Error::new(error.to_string())
                .with_hint("install ca-certificates, or point SSL_CERT_FILE at a PEM bundle")
        })?;
        let api = self.api.get_or_insert_default();
        hosts.iter().for_each(|host| api.extend((!api.contains(host)).then(|| host.clone())));
        (self.network, self.real_time) = (NetworkMode::Live, true);
        self.inputs.script.iter_mut().for_each(|script| script.stands_alone = true);
        self.live = Some(Live { hosts, outward, keys });
        Ok(())
    }

    fn check_for_live(&self) -> Result<(), Error> {
        let (conflict, hint) = match () {
            _ if self.inputs.script.is_none() => {
                ("needs --script", "a real account is at stake, so only the calls that you write are made")
            }
            _ if self.calls.is_some() => ("cannot go with --calls", "repeat a call in the script"),
            _ if self.personas.len() != 1 => ("takes one persona", "give --persona once, or not at all"),
            _ if self.personas == [Persona::Later] => {
                ("cannot go with --persona later", "a live run has the real date; choose another persona")
            }
            _ if self.network == NetworkMode::None => {
                ("cannot go with --network none", "leave one of them out")
            }
            _ if self.api == Some(Vec::new()) => ("cannot go with --api none", "leave one of them out"),
            _ => return Ok(()),
        };
        Err(Error::new(format!("--live {conflict}")).with_hint(hint))
    }
}

impl Live {
    pub(crate) fn open(&self, cell: &Cell) {
        let words = |lists: &[&str]| lists.iter().flat_map(|list| list.split(' ')).map(Into::into).collect();
        let key = |key: &LiveKey| Key {
            host: key.host.clone(),
            stand_in: cell.world.env.get(&key.name).cloned().unwrap_or_default(),
            real: key.real.clone(),
            query_fields: words(&[QUERY_FIELDS, BODY_FIELDS]),
            body_fields: words(&[BODY_FIELDS]),
        };
        let hosts = self.hosts.join(", ");
        let keys: String =
            self.keys.iter().map(|key| format!("; {} got your real {}", key.host, key.name)).collect();
        cell.sink.record(Event::Note(Remark::new(format!("Traffic to {hosts} was really forwarded{keys}"))));
        cell.gateway.open(self.outward.clone().with_keys(self.keys.iter().map(key).collect()));
    }
}
