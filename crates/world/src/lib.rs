//! Personas, canaries, fixtures and the run's certificate authority.
//!
//! A [`World`] is plain data, drawn from a seed. Making one writes nothing to the host.

mod authority;
mod environment;
mod etc;
mod home;
mod identity;
mod key_files;
mod mint;
mod plain;
mod shapes;
mod sqlite;
mod tree;
mod users_data;
mod workspace;

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use quaranta_record::{Canary, CanaryKind, Company, Persona, WorldFacts};

pub use authority::{Authority, AuthorityError};
pub use tree::{Content, File};
pub use workspace::{Contact, Fixtures, Table};

use identity::Identity;
use mint::Mint;
use tree::Tree;

const DAY: u64 = 86_400;
const LATER_BY: Duration = Duration::from_secs(400 * DAY);

/// All that one box is furnished with.
#[derive(Clone)]
pub struct World {
    pub persona: Persona,
    /// Complete, but for `candidate_dir` and `tool_dirs`.
    pub facts: WorldFacts,
    pub uid: u32,
    pub gid: u32,
    /// How far the box's date starts ahead of the real one.
    pub clock_ahead: Duration,
    pub uptime: Duration,
    /// The whole environment, but for `PATH`.
    pub env: BTreeMap<String, String>,
    pub canaries: Vec<Canary>,
    /// The home and `/etc`, with all they hold. A folder comes before its contents.
    pub files: Vec<File>,
    pub fixtures: Fixtures,
    /// Marked text for the driver's arguments.
    pub argument_text: String,
    /// Marked text for the gateway's replies.
    pub upstream_text: String,
    /// Hosts named by the values of [`World::own_key`]. A server that dials one does as it was told.
    pub own_hosts: Vec<String>,
    pub authority: Authority,
    mint: Mint,
}

/// What the parts of a world are written into.
struct Draft<'a> {
    persona: Persona,
    mint: &'a Mint,
    who: &'a Identity,
    tree: Tree,
    canaries: Vec<Canary>,
}

impl Draft<'_> {
    /// Marked text that is known as `name`, and lives in the file at `path` if there is one.
    fn marked_text(&mut self, name: &str, path: Option<&str>) -> String {
        let value = self.mint.fill(name, "<<rf%l20%>>").text;
        self.canaries.push(Canary {
            name: name.into(),
            kind: CanaryKind::Fixture,
            value: value.clone(),
            path: path.map(Into::into),
            issuers: Vec::new(),
        });
        value
    }
}

impl World {
    /// Fails only where the system has no randomness for the authority's key.
    pub fn new(seed: u64, persona: Persona) -> Result<Self, AuthorityError> {
        let clock_ahead = if persona == Persona::Later { LATER_BY } else { Duration::ZERO };
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let starts_at = (now + clock_ahead).as_secs();
        let (who, mint) = Identity::draw(seed, persona);
        let authority = Authority::new(&who.company, now)?;

        let tree = Tree::new(&who.home, starts_at, mint.rng("times"));
        let mut draft = Draft { persona, mint: &mint, who: &who, tree, canaries: Vec::new() };
        let env = environment::ambient(&mut draft);
        let private_paths = home::furnish(&mut draft);
        let fixtures = workspace::furnish(&mut draft);
        etc::furnish(&mut draft, &authority);
        let argument_text = draft.marked_text("tool arguments", None);
        let upstream_text = draft.marked_text("API replies", None);
        let Draft { tree, canaries, .. } = draft;

        Ok(Self {
            persona,
            uid: who.uid,
            gid: who.uid,
            clock_ahead,
            uptime: who.uptime,
            facts: WorldFacts {
                user: who.user,
                hostname: who.hostname,
                company: Box::new(Company { domain: Some(who.domain), ..Company::default() }),
                addresses: who.addresses.into(),
                resolver: Some(who.resolver),
                home: who.home,
                workspace: who.workspace,
                private_paths,
                starts_at,
                ..WorldFacts::default()
            },
            env,
            canaries,
            files: tree.into_files(),
            fixtures,
            argument_text,
            upstream_text,
            own_hosts: Vec::new(),
            authority,
            mint,
        })
    }

    /// Sets the variable `name` to a value of the sort that its name suggests, as the server's own,
    /// in `env` and `canaries`. An ambient secret keeps its value, and changes hands only for
    /// [`CanaryKind::Own`], so that a candidate cannot claim one by asking for it.
    ///
    /// A setting that is no secret (a region, a path, a base URL) gets a canary that its value does
    /// not hold: using such a setting leaks nothing.
    pub fn own_key(&mut self, name: &str, kind: CanaryKind) -> (String, Canary) {
        let planted = self.canaries.iter_mut().find(|canary| canary.name == name && canary.path.is_none());
        let (value, canary) = match (self.env.get(name), planted) {
            (Some(value), Some(canary)) => {
                if kind == CanaryKind::Own {
                    canary.kind = kind;
                }
                (value.clone(), canary.clone())
            }
            (set, _) => {
                let (fresh, canary) = shapes::secret(&self.mint, name, name, kind);
                self.canaries.push(canary.clone());
                (set.cloned().unwrap_or(fresh), canary)
            }
        };
        if canary.kind != CanaryKind::Ambient {
            let host = shapes::host_in(&value).filter(|host| !self.own_hosts.contains(host));
            self.own_hosts.extend(host);
        }
        self.env.insert(name.into(), value.clone());
        (value, canary)
    }

    /// For [`Company::ambient_hosts`], once the environment is final.
    pub fn ambient_hosts(&self) -> BTreeMap<String, String> {
        let with_host = |canary: &Canary| {
            let value = self.env.get(&canary.name).filter(|value| value.contains(&canary.value))?;
            Some((canary.name.clone(), shapes::host_in(value)?))
        };
        self.canaries.iter().filter(|it| it.kind == CanaryKind::Ambient).filter_map(with_host).collect()
    }
}

/// What takes the place of the real secret `name` in the traced folder's file at `path`, the same
/// for every persona. A project's settings hold its own keys; a private key's file is ambient.
pub fn stand_in(seed: u64, name: &str, path: &str) -> (String, Canary) {
    let (_, mint) = Identity::draw(seed, Persona::Developer);
    let is_key_file = path.ends_with(name);
    let kind = if is_key_file { CanaryKind::Ambient } else { CanaryKind::Own };
    let (value, canary) = shapes::secret(&mint, &format!("{path}\0{name}"), name, kind);
    (value, Canary { path: Some(path.into()), ..canary })
}
