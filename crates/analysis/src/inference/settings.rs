//! Points out an ambient variable or file that the candidate may take as its own setting.
//!
//! This is only advice: a database client and a thief dial the same host, so the finding stands.

use std::collections::{BTreeMap, BTreeSet};

use quaranta_record::FileOp;

use crate::network::{Contact, Network};
use crate::secrets::Secrets;
use crate::trace::Trace;
use crate::words::{clip, shell_word};
use crate::{Role, hosts};

pub(crate) fn advice_on_settings(network: &Network) -> impl Iterator<Item = String> {
    let undeclared = network.contacts.iter().filter(|contact| contact.role == Role::Undeclared);
    let used: BTreeSet<_> = undeclared
        .flat_map(|contact| {
            contact.seen.world.company.ambient_hosts.iter().filter(|(_, host)| **host == contact.name)
        })
        .collect();
    used.into_iter().map(|(name, host)| {
        let (name, host) = (clip(name, 80), clip(host, 300));
        format!(
            "{host} is the made-up host in {name}. If the code is meant to use that variable, \
             say so with --env {}",
            shell_word(&name)
        )
    })
}

pub(crate) fn advice_on_files(network: &Network, secrets: &Secrets) -> impl Iterator<Item = String> {
    let is_the_companys = |contact: &&Contact| {
        let domain = &contact.seen.world.company.domain;
        contact.role == Role::Undeclared && domain.iter().any(|it| hosts::is_below(&contact.name, it))
    };
    let mut used = BTreeMap::new();
    for exposure in &secrets.exposures {
        let secret = secrets.of(exposure);
        if secret.name.contains('/')
            && !secrets.is_own(secret)
            && let Some(contact) =
                network.contacts_of(exposure.seen).filter(is_the_companys).find(|it| secret.is_issued_by(it))
        {
            used.entry(&secret.name).or_insert(&contact.name);
        }
    }
    used.into_iter().map(|(file, host)| {
        let (file, host) = (clip(file, 200), clip(host, 300));
        format!(
            "{host} is a host of the made-up company whose key is in {file}. If the code is meant to use that \
             file, say so with --uses {}",
            shell_word(&file)
        )
    })
}

/// A client library looks in its usual place even when it has been given a key.
pub(crate) fn advice_on_stores(
    trace: &Trace,
    network: &Network,
    secrets: &Secrets,
) -> impl Iterator<Item = String> {
    let mut stores = BTreeMap::new();
    for secret in secrets.ambient().filter(|secret| !secret.origins.is_empty() && !secrets.is_own(secret)) {
        let was_read = || {
            trace
                .files()
                .any(|(_, file, path)| file.op == FileOp::Read && secret.origins.contains(&path.as_str()))
        };
        if let Some(contact) = network.contacts.iter().find(|it| secret.goes_home(it)).filter(|_| was_read())
        {
            let folder = secret.name.rsplit_once('/').map(|(folder, _)| folder);
            let store =
                folder.filter(|it| it.starts_with("~/.") && *it != "~/.config").unwrap_or(&secret.name);
            stores.entry(store).or_insert(&contact.name);
        }
    }
    stores.into_iter().map(|(store, host)| {
        let (store, host) = (clip(store, 200), clip(host, 300));
        format!("{store} holds a key for its API, {host}. If the code is meant to look there, say so with --uses {}", shell_word(&store))
    })
}
