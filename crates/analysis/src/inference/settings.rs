//! Points out an ambient variable that the candidate may take as its own setting.
//!
//! This is only advice: a database client and a thief dial the same host, so the finding stands.

use std::collections::BTreeSet;

use crate::Role;
use crate::network::Network;
use crate::words::{clip, shell_word};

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
