//! The server's own keys: where each went, and in which field.

use std::collections::{BTreeMap, BTreeSet};

use quaranta_policy::{Variable, quote};
use quaranta_record::{CanaryKind, Event, Http, Pruned};
use serde_json::Value;

use super::{Draft, Users};
use crate::Role;
use crate::secrets::Secrets;

/// Of a body, whose outer fields are read in any case.
const MOST_VALUES: usize = 10_000;

#[derive(Default)]
struct Use {
    hosts: BTreeSet<String>,
    /// One that got the key over HTTPS, and is not granted since nobody named it.
    inferred_host: Option<String>,
    query: BTreeSet<String>,
    body: BTreeSet<String>,
    users: Users,
}

impl Use {
    fn note_fields(&mut self, http: &Http, values: &[&str]) {
        let is_key = |text: &str| values.iter().any(|value| text.contains(value));
        let in_pairs = |pairs: &str| -> Vec<String> {
            let pairs = pairs.split('&').filter_map(|pair| pair.split_once('='));
            pairs.filter(|(_, value)| is_key(value)).map(|(name, _)| name.into()).collect()
        };
        self.query.extend(http.target.lossy().split_once('?').into_iter().flat_map(|(_, it)| in_pairs(it)));
        match Pruned::parse(http.body.kept.as_bytes(), MOST_VALUES).map(|json| json.value) {
            Some(Value::Object(fields)) => {
                let fields = fields.into_iter().filter(|(_, value)| value.as_str().is_some_and(is_key));
                self.body.extend(fields.map(|(name, _)| name));
            }
            _ => self.body.extend(in_pairs(&http.body.kept.lossy())),
        }
    }
}

/// In any other field, such as a comment's text, the API might publish the real key.
pub(super) fn authenticates(field: &str) -> bool {
    ["key", "token", "secret", "auth", "password", "appid", "client_id", "clientid"]
        .iter()
        .any(|end| field.to_lowercase().ends_with(end))
}

fn array<'s>(items: impl IntoIterator<Item = &'s String>) -> String {
    format!("[{}]", items.into_iter().map(|item| quote(item)).collect::<Vec<_>>().join(", "))
}

impl Draft<'_> {
    pub(super) fn keys(&mut self, secrets: &Secrets, granted: &BTreeSet<String>) {
        let mut values: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        let mut uses: BTreeMap<&str, Use> = BTreeMap::new();
        for seen in &self.trace.events {
            let Event::Canary(planted) = seen.event() else { continue };
            values.entry(&planted.canary.name).or_default().push(&planted.canary.value);
            if matches!(planted.canary.kind, CanaryKind::Own | CanaryKind::InferredOwn) {
                uses.entry(&planted.canary.name).or_default();
            }
        }
        for exposure in secrets.exposures.iter().filter(|exposure| secrets.is_own(secrets.of(exposure))) {
            let name = secrets.of(exposure).name.as_str();
            let used = uses.entry(name).or_default();
            let Event::Http(http @ Http { tls: true, .. }) = exposure.seen.event() else { continue };
            let contacts = || self.network.contacts_of(exposure.seen);
            if let Some(contact) = contacts().find(|it| it.role == Role::Inferred) {
                used.inferred_host.get_or_insert_with(|| contact.host.clone());
            }
            if let Some(contact) = contacts().find(|it| granted.contains(&it.host)) {
                used.hosts.insert(contact.host.clone());
                used.users.add(exposure.seen);
                used.note_fields(http, values.get(name).map_or(&[], |values| values));
            }
        }
        let is_passed = |name: &str| self.trace.header.settings.variables.iter().any(|passed| passed == name);
        uses.retain(|name, _| Variable::try_from(name.to_string()).is_ok() && !is_passed(name));
        for (name, used) in uses {
            self.line("");
            self.key(name, &used);
        }
    }

    fn key(&mut self, name: &str, used: &Use) {
        if let Some(why) = self.objection(|finding| finding.canary.as_deref() == Some(name)) {
            return self.comment(format!("Not granted: {name} ({why})"));
        }
        if let Some(host) = used.inferred_host.as_ref().filter(|_| used.hosts.is_empty()) {
            self.comment(format!("Not granted: {name}, which went to an inferred host."));
            return self.comment(format!("Trace with --api {host}, and it gets a stand-in under [secrets]."));
        }
        if used.hosts.is_empty() {
            self.comment(format!("Not granted: {name}, which was not sent over HTTPS to an allowed host."));
            return self.comment("If it is a setting, or a key that signs requests, add it to `pass`.");
        }
        let key = if name.contains('.') { quote(name) } else { name.into() };
        self.line(format!("[secrets.{key}]"));
        self.line(format!("hosts = {}  # needed by {}", array(&used.hosts), used.users.words()));
        for (place, fields) in [("query", &used.query), ("body", &used.body)] {
            let (usual, odd): (Vec<_>, Vec<_>) = fields.iter().partition(|field| authenticates(field));
            if !usual.is_empty() {
                self.line(format!("{place} = {}", array(usual)));
            }
            if !odd.is_empty() {
                self.comment(format!("Not granted: {place} = {} (no usual place for a key)", array(odd)));
            }
        }
    }
}
