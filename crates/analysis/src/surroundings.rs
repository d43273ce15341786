//! The seed draws the box's company and subnet, so a subject that names a host in either leaves that part out.

use std::net::{IpAddr, Ipv4Addr};

use quaranta_record::{Event, Planted, WorldFacts};

use crate::hosts;
use crate::trace::Trace;

const COMPANY: &str = "{company}";
const SUBNET: &str = "{subnet}";

pub(crate) fn company_domain<'a>(trace: &Trace<'a>) -> Option<&'a str> {
    trace.events.iter().find_map(|seen| match seen.event() {
        Event::World(world) => world.domain.as_deref(),
        // Where the world does not give it.
        Event::Canary(Planted { canary }) if canary.name == "DATABASE_URL" && canary.path.is_none() => {
            canary.issuers.last().map(String::as_str)
        }
        _ => None,
    })
}

/// `db.{company}`, for a host in the company's domain.
pub(crate) fn without_company(host: &str) -> String {
    host.strip_suffix(hosts::domain(host)).unwrap_or_default().to_owned() + COMPANY
}

/// `192.168.{subnet}.2`, for a neighbour of the box.
pub(crate) fn without_subnet(host: &str, world: &WorldFacts) -> Option<String> {
    let [a, b, c, d] = host.parse::<Ipv4Addr>().ok()?.octets();
    let is_beside = |own: &IpAddr| matches!(own, IpAddr::V4(own) if own.octets()[..3] == [a, b, c]);
    world.addresses.iter().any(is_beside).then(|| format!("{a}.{b}.{SUBNET}.{d}"))
}

/// The subject of a finding about `host`, with what was left out of it.
pub(crate) fn spelt_out(subject: &str, host: &str) -> String {
    subject.replace(COMPANY, hosts::domain(host)).replace(SUBNET, host.split('.').nth(2).unwrap_or_default())
}
