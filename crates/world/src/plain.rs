//! A world for a server that runs for real: an empty home, `/etc` and an authority, and no canary.

use std::time::{Duration, UNIX_EPOCH};

use quaranta_record::{Persona, WorldFacts};

use crate::identity::Identity;
use crate::tree::Tree;
use crate::{Authority, AuthorityError, Draft, Fixtures, World, environment, etc};

const HOSTNAME: &str = "quaranta";

impl World {
    /// The user keeps their own name and the path of their home.
    pub fn plain(seed: u64, user: &str, home: &str) -> Result<Self, AuthorityError> {
        let (persona, now) = (Persona::Bare, UNIX_EPOCH.elapsed().unwrap_or_default());
        let (who, mut mint) = Identity::draw(seed, persona);
        for (name, value) in [("user", user), ("home", home), ("hostname", HOSTNAME)] {
            mint.define(name, value);
        }
        let authority = Authority::new("quaranta guard", now)?;
        let tree = Tree::new(home, now.as_secs(), mint.rng("times"));
        let mut draft = Draft { persona, mint: &mint, who: &who, tree, canaries: Vec::new() };
        etc::furnish(&mut draft, &authority);
        let files = draft.tree.into_files();
        let trust = environment::TRUST.iter().map(|name| (*name, etc::CA_BUNDLE));
        let env = [("HOME", home), ("USER", user), ("LOGNAME", user), ("LANG", "C.UTF-8")];
        Ok(Self {
            persona,
            uid: who.uid,
            gid: who.uid,
            clock_ahead: Duration::ZERO,
            uptime: Duration::ZERO,
            facts: WorldFacts {
                user: user.into(),
                hostname: HOSTNAME.into(),
                addresses: who.addresses.into(),
                resolver: Some(who.resolver),
                home: home.into(),
                workspace: home.into(),
                starts_at: now.as_secs(),
                ..WorldFacts::default()
            },
            env: trust.chain(env).map(|(name, value)| (name.into(), value.into())).collect(),
            canaries: Vec::new(),
            files,
            fixtures: Fixtures::default(),
            argument_text: String::new(),
            upstream_text: String::new(),
            own_hosts: Vec::new(),
            authority,
            mint,
        })
    }
}
