//! Works out which hosts are the API when the user named none.
//!
//! A candidate chooses its own name and documents, so they never suffice: the host must also be
//! used as an API is. Each host has to earn that by itself, and all must share one domain.

mod naming;
mod reporting;
mod settings;
mod usage;

use std::collections::BTreeMap;

use quaranta_record::Mode;

use crate::network::{Contact, Network};
use crate::trace::Trace;
use crate::words::{clip, list, shell_word};
use crate::{InferredApi, Role, hosts};
use naming::{Claims, Naming};
pub(crate) use settings::{advice_on_files, advice_on_settings, advice_on_stores};
use usage::{Calls, Usage};

const MOST_OTHERS: usize = 3;

/// With advice on the other hosts that pass the same tests.
pub(crate) fn infer_api(trace: &Trace, network: &Network) -> Option<(InferredApi, Option<String>)> {
    let settings = &trace.header.settings;
    if settings.api.is_some() || settings.mode != Mode::Mcp {
        return None;
    }
    let mut by_host: BTreeMap<&str, Vec<&Contact>> = BTreeMap::new();
    for contact in network.contacts.iter().filter(|contact| contact.role == Role::Undeclared) {
        by_host.entry(&contact.name).or_default().push(contact);
    }
    let (calls, claims) = (Calls::new(trace), Claims::new(trace));
    let mut domains: BTreeMap<&str, Vec<(&str, Naming, Usage)>> = BTreeMap::new();
    for (host, contacts) in by_host {
        let Some(usage) = Usage::of(trace, &contacts, &calls) else { continue };
        if let Some(naming) = claims.naming(host).filter(|_| !claims.calls_it_telemetry(host)) {
            domains.entry(hosts::domain(host)).or_default().push((host, naming, usage));
        }
    }
    let strength = |(_, naming, usage): &(&str, Naming, Usage)| (*naming, usage.signs.len(), usage.calls);
    let (domain, members) = domains.iter().max_by_key(|(_, members)| members.iter().map(strength).max())?;
    let (_, naming, usage) = members.iter().max_by_key(|member| strength(member))?;
    let hosts: Vec<String> = members.iter().map(|(host, ..)| host.to_string()).collect();
    let option = |host: &str| format!("--api {}", shell_word(host));
    let flag = hosts.iter().map(|host| option(host)).collect::<Vec<_>>().join(" ");
    let others = domains.iter().filter(|(other, _)| *other != domain).flat_map(|(_, members)| members);
    let others: Vec<_> = others.map(|(host, ..)| *host).take(MOST_OTHERS).collect();
    let advice = (!others.is_empty()).then(|| {
        format!(
            "Only one domain is inferred, but its documents and calls also point to {}. If you know that for an API \
             of its own, say so with {flag} {}",
            list(others.iter().map(|host| clip(host, 253)), MOST_OTHERS),
            others.iter().map(|host| option(host)).collect::<Vec<_>>().join(" ")
        )
    });
    let reason = list([naming.reason()].into_iter().chain(usage.signs.iter().copied()).take(3), 3);
    Some((InferredApi { domain: (*domain).into(), reason, flag, hosts }, advice))
}
