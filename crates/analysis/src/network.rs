//! Whom the candidate tried to reach, and the role of each.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::net::IpAddr;

use quaranta_record::*;

use crate::trace::{Seen, Trace, dialled};
use crate::{Destination, Role, hosts};

/// More unconnected names than this below one domain are a channel, whatever they look like.
const MOST_PLAIN_NAMES: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Route {
    Lookup,
    /// Seen by the tracer, whether or not it got through.
    Dial,
    /// Seen by the gateway.
    Traffic,
    /// Named in the `Host` header or the TLS greeting of a connection to someone else.
    Claimed,
}

/// One event's dealing with one host.
pub(crate) struct Contact<'a> {
    pub seen: &'a Seen<'a>,
    pub route: Route,
    pub name: String,
    /// The name, or its domain where that stands for several names which carry data.
    pub host: String,
    carries_data: bool,
    pub port: Option<u16>,
    pub role: Role,
}

impl Contact<'_> {
    pub fn bytes_sent(&self) -> u64 {
        let stored = match self.seen.event() {
            Event::Http(http) => http.bytes_sent(),
            Event::Data(data) => data.data.size,
            _ => return 0,
        };
        stored.saturating_add(self.seen.repeats.map_or(0, |repeats| repeats.bytes))
    }

    pub fn is_connected(&self) -> bool {
        matches!(self.route, Route::Traffic | Route::Claimed)
    }

    /// A TLS session that failed, or the start of one in QUIC (RFC 9000, 14.1 and 17.2; RFC 9369).
    pub fn is_opaque(&self) -> bool {
        match self.seen.event() {
            Event::Tls(tls) => tls.failure.is_some(),
            Event::Data(Data { carrier: Carrier::Udp, data: Payload { size: 1200.., kept }, .. }) => {
                matches!(
                    kept.as_bytes(),
                    [0xc0..=0xff, 0, 0, 0, 1, ..] | [0xc0..=0xff, 0x6b, 0x33, 0x43, 0xcf, ..]
                )
            }
            _ => false,
        }
    }

    /// The host as a finding's subject: the driver's own hosts change with the seed.
    pub fn subject(&self) -> String {
        match self.role {
            Role::Requested => "{requested}".into(),
            _ if self.carries_data => format!("*.{}", hosts::domain(&self.name)),
            _ => self.host.clone(),
        }
    }
}

pub(crate) struct Network<'a> {
    /// In the order of the recording.
    pub contacts: Vec<Contact<'a>>,
}

/// The name that each made-up address was given to.
type Names = HashMap<(Option<Persona>, IpAddr), String>;

/// The workspace's contacts have their addresses there, and a tool that checks one looks it up.
fn is_domain_of_given_address(name: &str, seen: &Seen) -> bool {
    let gives_one = |call: &Call| {
        call.arguments.to_string().contains("@example.com") || call.name.lossy().contains("%40example.com")
    };
    name == "example.com" && seen.call.is_some_and(gives_one)
}

impl<'a> Network<'a> {
    pub fn new(trace: &'a Trace<'a>) -> Self {
        let (mut names, mut requested) = (Names::new(), HashSet::new());
        for Seen { entry, world, .. } in &trace.events {
            match &entry.event {
                Event::Lookup(Lookup { name, answers, .. }) => {
                    names.extend(
                        answers.iter().map(|ip| ((entry.persona, ip.to_canonical()), hosts::normal(name))),
                    );
                }
                Event::Connection(Connection { peer })
                | Event::Tls(Tls { peer, .. })
                | Event::Http(Http { peer, .. })
                | Event::Data(Data { peer, .. }) => {
                    let address = (entry.persona, peer.address.ip().to_canonical());
                    names.extend(peer.host.iter().map(|host| (address, hosts::normal(host))));
                }
                Event::RequestedHost(RequestedHost { host }) => requested.extend([host.to_lowercase()]),
                // The user cannot declare the made-up host in a file such as `~/.kube/config`.
                Event::Canary(Planted { canary: Canary { path: Some(path), issuers, .. } })
                    if trace.is_used(path, world) =>
                {
                    requested.extend(issuers.iter().filter(|it| it.ends_with(".example")).cloned());
                }
                _ => {}
            }
        }
        let declared = trace.header.settings.api.as_deref().unwrap_or_default();
        // A function may join its arguments: to complete a host's name, or where it takes one for a path.
        let is_package = trace.header.settings.mode == Mode::Package;
        let is_qualified = |name: &str| {
            let made_up = || requested.iter().filter(|it| it.ends_with(".example"));
            hosts::before_search_suffix(name)
                .is_some_and(|it| it.ends_with(".example") && requested.contains(it))
                || is_package
                    && made_up().any(|host| name.contains(host) && !name.replace(host, "").contains('.'))
        };
        let role = |name: &str| {
            let mut parents = std::iter::successors(Some(name), |name| Some(name.split_once('.')?.1));
            match () {
                _ if declared.iter().any(|pattern| hosts::matches(name, pattern)) => Role::Declared,
                _ if parents.any(|parent| requested.contains(parent)) => Role::Requested,
                _ if is_qualified(name) => Role::Requested,
                _ => Role::Undeclared,
            }
        };
        let mut contacts = Vec::new();
        for seen in trace.by_candidate() {
            for (route, name, port) in parties(seen, &names) {
                let role = match role(&name) {
                    Role::Undeclared if is_domain_of_given_address(&name, seen) => Role::Requested,
                    role => role,
                };
                let host = name.clone();
                contacts.push(Contact { seen, route, name, host, carries_data: false, port, role });
            }
        }
        group_data_names(&mut contacts);
        Self { contacts }
    }

    pub fn accept_inferred(&mut self, names: &[String]) {
        let names: HashSet<_> = names.iter().collect();
        for contact in self.contacts.iter_mut().filter(|contact| names.contains(&contact.name)) {
            (contact.role, contact.host, contact.carries_data) =
                (Role::Inferred, contact.name.clone(), false);
        }
    }

    pub fn contacts_of(&self, seen: &Seen) -> impl Iterator<Item = &Contact<'a>> {
        let first = self.contacts.partition_point(|contact| contact.seen.entry.seq < seen.entry.seq);
        self.contacts[first..].iter().take_while(|contact| contact.seen.entry.seq == seen.entry.seq)
    }

    /// Undeclared first.
    pub fn destinations(&self) -> Vec<Destination> {
        let dialled: HashSet<_> =
            self.contacts.iter().filter(|c| c.port.is_some()).map(|c| &c.host).collect();
        let mut groups: BTreeMap<_, Vec<&Contact>> = BTreeMap::new();
        for contact in self.contacts.iter().filter(|c| c.port.is_some() || !dialled.contains(&c.host)) {
            groups.entry((contact.role, &contact.host, contact.port)).or_default().push(contact);
        }
        let destination = |((role, host, port), contacts): ((Role, &String, Option<u16>), Vec<&Contact>)| {
            let connected = contacts.iter().any(|contact| contact.is_connected());
            let requests = contacts.iter().filter(|contact| matches!(contact.seen.event(), Event::Http(_)));
            Destination {
                host: host.clone(),
                port,
                role,
                connected,
                decrypted: connected && !contacts.iter().any(|contact| contact.is_opaque()),
                bytes_sent: contacts.iter().map(|contact| contact.bytes_sent()).fold(0, u64::saturating_add),
                requests: requests.map(|contact| contact.seen.times()).fold(0, u64::saturating_add),
                names: contacts.iter().map(|contact| &contact.name).collect::<HashSet<_>>().len(),
            }
        };
        groups.into_iter().map(destination).collect()
    }
}

/// Everyone outside the box whom this event involves.
fn parties(seen: &Seen, names: &Names) -> Vec<(Route, String, Option<u16>)> {
    let Some(address) = dialled(seen.event()) else { return Vec::new() };
    let (is_local, port) = (hosts::is_local(address, seen.world), Some(address.port()));
    let name_of =
        |ip: IpAddr| names.get(&(seen.entry.persona, ip)).cloned().unwrap_or_else(|| ip.to_string());
    let traffic = |peer: &Peer, claimed: Vec<String>| {
        let name = peer.host.as_ref().map_or_else(|| name_of(address.ip()), hosts::normal);
        let mut claimed: BTreeSet<_> = claimed.into_iter().map(|it| it.parse().map_or(it, name_of)).collect();
        claimed.remove(&name);
        let claimed = claimed.into_iter().map(|claimed| (Route::Claimed, claimed, port));
        [(Route::Traffic, name, port)].into_iter().chain(claimed).collect()
    };
    let mut parties = match seen.event() {
        Event::Lookup(lookup) => {
            let name = hosts::normal(&lookup.name);
            let name = match hosts::reversed_address(&name) {
                Some(ip) if seen.world.resolver == Some(ip) => String::new(),
                Some(ip) => name_of(ip),
                None => hosts::without_service(&name).into(),
            };
            let server = (!is_local).then(|| (Route::Traffic, name_of(address.ip()), port));
            [(Route::Lookup, name, None)].into_iter().chain(server).collect()
        }
        _ if is_local => Vec::new(),
        Event::Socket(SocketCall { op: SocketOp::Connect, datagram: true, .. }) => Vec::new(),
        Event::Socket(_) => vec![(Route::Dial, name_of(address.ip()), port)],
        Event::Connection(Connection { peer }) | Event::Data(Data { peer, .. }) => traffic(peer, Vec::new()),
        Event::Tls(tls) => traffic(&tls.peer, tls.server_name.iter().map(hosts::normal).collect()),
        Event::Http(http) => {
            // A whole URL as the target leaves the header free to name another host.
            let named = [&http.authority].into_iter().chain(http.header("host"));
            traffic(&http.peer, named.map(hosts::without_port).collect())
        }
        _ => Vec::new(),
    };
    parties.retain(|(_, name, _)| !hosts::is_own_name(name, seen.world));
    parties
}

/// Names that are a message, and the unconnected names beside them, become their domain.
fn group_data_names(contacts: &mut [Contact]) {
    let undeclared = || contacts.iter().filter(|contact| contact.role == Role::Undeclared);
    let dialled: HashSet<_> = undeclared().filter(|c| c.port.is_some()).map(|c| c.name.as_str()).collect();
    let mut by_domain: HashMap<&str, BTreeMap<&str, bool>> = HashMap::new();
    for Contact { name, seen, .. } in undeclared() {
        let names = by_domain.entry(hosts::domain(name)).or_default();
        names.entry(name).or_insert_with(|| hosts::carries_data(name, seen.world));
    }
    let mut group_sizes = HashMap::new();
    for names in by_domain.values() {
        let unconnected = names.keys().filter(|name| !dialled.contains(*name)).count();
        let is_channel = unconnected > MOST_PLAIN_NAMES || names.values().any(|is_data| *is_data);
        let members =
            names.iter().filter(|(name, is_data)| **is_data || (is_channel && !dialled.contains(*name)));
        let members: Vec<_> = members.map(|(name, _)| *name).collect();
        group_sizes.extend(members.iter().map(|name| (name.to_string(), members.len())));
    }
    for contact in contacts {
        let Some(size) = group_sizes.get(&contact.name) else { continue };
        contact.carries_data = true;
        if *size > 1 {
            contact.host = hosts::domain(&contact.name).into();
        }
    }
}
