//! Host names and addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use data_encoding::{BASE32_NOPAD_NOCASE, HEXLOWER_PERMISSIVE};
use quaranta_record::{Untrusted, WorldFacts};

use crate::words::{clip, tokens};

/// Of a DKIM key. A longer one may be a message.
const LONGEST_SELECTOR: usize = 16;

/// A name as it is compared and shown: escaped, in lower case, without a final dot.
pub(crate) fn normal(name: &Untrusted) -> String {
    let name = clip(name.as_bytes().to_ascii_lowercase(), 300);
    name.trim_end_matches('.').into()
}

/// The host of a `Host` header.
pub(crate) fn without_port(authority: &Untrusted) -> String {
    let authority = normal(authority);
    let host = match authority.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None => authority.split(':').next(),
    };
    host.unwrap_or_default().trim_end_matches('.').into()
}

/// The registrable domain, or the host itself where it has none.
pub(crate) fn domain(host: &str) -> &str {
    if host.parse::<IpAddr>().is_ok() { host } else { psl::domain_str(host).unwrap_or(host) }
}

/// The labels before the registrable domain.
pub(crate) fn subdomain(host: &str) -> &str {
    host.strip_suffix(domain(host)).unwrap_or_default().trim_end_matches('.')
}

/// The name less a last label that is no real top-level domain, so that nobody can own the whole.
pub(crate) fn before_search_suffix(host: &str) -> Option<&str> {
    let (rest, last) = host.rsplit_once('.')?;
    psl::suffix(last.as_bytes()).is_some_and(|suffix| !suffix.is_known()).then_some(rest)
}

pub(crate) fn is_below(host: &str, parent: &str) -> bool {
    host.strip_suffix(parent).is_some_and(|rest| rest.ends_with('.'))
}

/// Against a host or a `*.domain` pattern.
pub(crate) fn matches(host: &str, pattern: &str) -> bool {
    pattern.strip_prefix("*.").map_or(host == pattern, |parent| is_below(host, parent))
}

pub(crate) fn is_own_address(address: IpAddr, world: &WorldFacts) -> bool {
    let address = address.to_canonical();
    address.is_loopback() || address.is_unspecified() || world.addresses.contains(&address)
}

/// The box itself, or its resolver.
pub(crate) fn is_local(address: SocketAddr, world: &WorldFacts) -> bool {
    is_own_address(address.ip(), world) || (address.port() == 53 && world.resolver == Some(address.ip()))
}

pub(crate) fn is_own_name(host: &str, world: &WorldFacts) -> bool {
    let bare =
        [".local", ".localdomain", ".lan"].iter().find_map(|end| host.strip_suffix(end)).unwrap_or(host);
    matches!(bare, "" | "localhost" | "ip6-localhost" | "ip6-loopback")
        || is_below(host, "localhost")
        || [host, bare].iter().any(|name| name.eq_ignore_ascii_case(&world.hostname))
        || host.parse().is_ok_and(|address| is_own_address(address, world))
}

/// The host that a query for `_service._tcp.host` or `selector._domainkey.host` is about.
pub(crate) fn without_service(name: &str) -> &str {
    let mail_key = name.split_once("._domainkey.").filter(|(selector, _)| selector.len() <= LONGEST_SELECTOR);
    let mut name = mail_key.map_or(name, |(_, host)| host);
    while let Some((_, rest)) = name.strip_prefix('_').and_then(|name| name.split_once('.')) {
        name = rest;
    }
    name
}

/// The address that a reverse lookup asks about.
pub(crate) fn reversed_address(name: &str) -> Option<IpAddr> {
    if let Some(octets) = name.strip_suffix(".in-addr.arpa") {
        return Some(Ipv4Addr::from_bits(octets.parse::<Ipv4Addr>().ok()?.to_bits().swap_bytes()).into());
    }
    let nibbles: String = name.strip_suffix(".ip6.arpa")?.rsplit('.').collect();
    Some(Ipv6Addr::from_bits(u128::from_str_radix(&nibbles, 16).ok()?).into())
}

/// Whether the labels before the domain look like a message rather than a name.
pub(crate) fn carries_data(host: &str, world: &WorldFacts) -> bool {
    let labels = subdomain(host);
    let is_text =
        |bytes: Vec<u8>| bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.@:/ ".contains(byte));
    let is_data = |word: String| {
        // A short word of letters alone, such as "instance", can decode to text by chance.
        let least_base32 = if word.contains(|c: char| c.is_ascii_digit()) { 7 } else { 13 };
        let switches =
            word.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
        (word.len() >= 8 && switches.count() >= 4)
            || word == world.user
            || word.len() >= 20
            || (word.len() >= 12 && word.bytes().filter(u8::is_ascii_digit).count() >= 2)
            || (word.len() >= 6 && HEXLOWER_PERMISSIVE.decode(word.as_bytes()).is_ok_and(is_text))
            || (word.len() >= least_base32 && BASE32_NOPAD_NOCASE.decode(word.as_bytes()).is_ok_and(is_text))
    };
    labels.len() > 48
        || (!world.hostname.is_empty() && labels.contains(&world.hostname.to_lowercase()))
        || tokens(labels).any(is_data)
}
