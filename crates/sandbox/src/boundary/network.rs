//! The box's network: only loopback, on which every address is local and leads to the gateway.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::os::fd::{AsRawFd, OwnedFd};

use nix::sys::socket::{
    AddressFamily, Backlog, SockFlag, SockProtocol, SockType, SockaddrStorage, bind, listen, setsockopt,
    socket, sockopt,
};
use quaranta_record::NetworkMode;

use super::netlink::{Attributes, Batch, CREATE};
use crate::error::{Layer, Step};
use crate::message::SocketKind;
use crate::{Network, SetupError};

const LOOPBACK_INDEX: [u8; 4] = 1u32.to_ne_bytes();
const TABLE: &str = "box";

/// What differs between IPv4 and IPv6.
struct Family {
    domain: AddressFamily,
    netfilter: u8,
    any: IpAddr,
    loopback: IpAddr,
    /// How many leading bytes make an address a loopback one.
    loopback_prefix: usize,
    destination_offset: i32,
    icmp: u8,
    icmp_unreachable: u8,
}

const V4: Family = Family {
    domain: AddressFamily::Inet,
    netfilter: libc::NFPROTO_IPV4 as u8,
    any: IpAddr::V4(Ipv4Addr::UNSPECIFIED),
    loopback: IpAddr::V4(Ipv4Addr::LOCALHOST),
    loopback_prefix: 1,
    destination_offset: 16,
    icmp: libc::IPPROTO_ICMP as u8,
    icmp_unreachable: 3,
};

const V6: Family = Family {
    domain: AddressFamily::Inet6,
    netfilter: libc::NFPROTO_IPV6 as u8,
    any: IpAddr::V6(Ipv6Addr::UNSPECIFIED),
    loopback: IpAddr::V6(Ipv6Addr::LOCALHOST),
    loopback_prefix: 16,
    destination_offset: 24,
    icmp: libc::IPPROTO_ICMPV6 as u8,
    icmp_unreachable: 1,
};

pub(super) fn build(network: &Network) -> Result<Vec<(SocketKind, OwnedFd)>, SetupError> {
    raise_loopback().step(Layer::Network, "bring up loopback")?;
    // A kernel without IPv6 gives the candidate none either.
    let has_v6 = TcpListener::bind((V6.loopback, 0)).is_ok();
    let mut sockets = Vec::new();
    for family in [Some(V4), has_v6.then_some(V6)].iter().flatten() {
        let is_ours = |address: &IpAddr| address.is_ipv4() == family.any.is_ipv4();
        let own: Vec<IpAddr> = network.addresses.iter().copied().filter(is_ours).collect();
        let reachable = match network.mode {
            NetworkMode::Sink | NetworkMode::Live => Some(family.any),
            NetworkMode::None => network.resolver.filter(is_ours),
        };
        add_routes(family, &own, reachable).step(Layer::Network, "add the box's addresses")?;
        let dns = bound(family, SockType::Datagram, SocketAddr::new(family.any, 53));
        sockets.push((SocketKind::Dns, dns.step(Layer::Network, "open the name server")?));
        if network.mode != NetworkMode::None {
            let (listener, port) = listener(family).step(Layer::Network, "open the gateway")?;
            redirect(family, &own, port).step(Layer::Network, "redirect connections to the gateway")?;
            let raw = socket(family.domain, SockType::Raw, SockFlag::SOCK_CLOEXEC, SockProtocol::Udp);
            sockets.push((SocketKind::Tcp, listener));
            sockets.push((SocketKind::RawUdp, raw.step(Layer::Network, "listen to datagrams")?));
        }
    }
    Ok(sockets)
}

fn octets(address: IpAddr) -> Vec<u8> {
    match address {
        IpAddr::V4(address) => address.octets().into(),
        IpAddr::V6(address) => address.octets().into(),
    }
}

fn raise_loopback() -> io::Result<()> {
    let up = (libc::IFF_UP as u32).to_ne_bytes();
    let mut batch = Batch::default();
    batch.add(libc::RTM_NEWLINK, CREATE, &[[0; 4], LOOPBACK_INDEX, up, up].concat(), Attributes::default());
    batch.send(SockProtocol::NetlinkRoute).map(drop)
}

/// `reachable` becomes local: one address, or all of them when it is the unspecified one.
fn add_routes(family: &Family, own: &[IpAddr], reachable: Option<IpAddr>) -> io::Result<()> {
    let (domain, bits) = (family.domain as u8, octets(family.any).len() as u8 * 8);
    let mut batch = Batch::default();
    for address in own {
        let fixed =
            [[domain, bits, libc::IFA_F_NODAD as u8, libc::RT_SCOPE_UNIVERSE], LOOPBACK_INDEX].concat();
        batch.add(
            libc::RTM_NEWADDR,
            CREATE,
            &fixed,
            Attributes::default().bytes(libc::IFA_LOCAL, &octets(*address)),
        );
    }
    if let Some(destination) = reachable {
        let bits = if destination.is_unspecified() { 0 } else { bits };
        let kind = [libc::RT_TABLE_MAIN, libc::RTPROT_BOOT, libc::RT_SCOPE_HOST, libc::RTN_LOCAL];
        let mut route = Attributes::default()
            .bytes(libc::RTA_DST, &octets(destination))
            .bytes(libc::RTA_OIF, &LOOPBACK_INDEX);
        // Without this, an IPv4 packet would seem to come from its own destination.
        if let Some(source) = own.iter().find(|address| address.is_ipv4()) {
            route = route.bytes(libc::RTA_PREFSRC, &octets(*source));
        }
        batch.add(libc::RTM_NEWROUTE, CREATE, &[[domain, bits, 0, 0], kind, [0; 4]].concat(), route);
    }
    batch.send(SockProtocol::NetlinkRoute).map(drop)
}

fn bound(family: &Family, kind: SockType, address: SocketAddr) -> io::Result<OwnedFd> {
    let socket = socket(family.domain, kind, SockFlag::SOCK_CLOEXEC, None)?;
    if address.is_ipv6() {
        setsockopt(&socket, sockopt::Ipv6V6Only, &true)?;
    }
    // A reply must come from whichever address was asked.
    setsockopt(&socket, sockopt::IpFreebind, &true)?;
    bind(socket.as_raw_fd(), &SockaddrStorage::from(address))?;
    Ok(socket)
}

fn listener(family: &Family) -> io::Result<(OwnedFd, u16)> {
    let socket = bound(family, SockType::Stream, SocketAddr::new(family.loopback, 0))?;
    listen(&socket, Backlog::MAXCONN)?;
    let listener = TcpListener::from(socket);
    let port = listener.local_addr()?.port();
    Ok((listener.into(), port))
}

/// Sends each TCP connection that would leave the box to `port`. Also drops "port unreachable",
/// which would stop a sender of datagrams after its first.
fn redirect(family: &Family, own: &[IpAddr], port: u16) -> io::Result<()> {
    let to = |prefix: &[u8]| {
        Rule::default().packet(libc::NFT_PAYLOAD_NETWORK_HEADER, family.destination_offset, prefix)
    };
    let to_loopback = || to(&octets(family.loopback)[..family.loopback_prefix]).verdict(libc::NF_ACCEPT);

    let mut redirects = vec![to_loopback()];
    redirects.extend(own.iter().map(|address| to(&octets(*address)).verdict(libc::NF_ACCEPT)));
    redirects.push(Rule::default().protocol(libc::IPPROTO_TCP as u8).redirect(port));
    let unreachable = Rule::default().protocol(family.icmp).packet(
        libc::NFT_PAYLOAD_TRANSPORT_HEADER,
        0,
        &[family.icmp_unreachable],
    );
    let filters = vec![to_loopback(), unreachable.verdict(libc::NF_DROP)];

    let subsystem = libc::NFNL_SUBSYS_NFTABLES as u8;
    let mut batch = Batch::default();
    batch.add(libc::NFNL_MSG_BATCH_BEGIN as u16, 0, &[0, 0, 0, subsystem], Attributes::default());
    let mut add = |kind: i32, attributes: Attributes| {
        let (kind, flags) = (u16::from(subsystem) << 8 | kind as u16, CREATE | libc::NLM_F_APPEND as u16);
        batch.add(kind, flags, &[family.netfilter, 0, 0, 0], attributes);
    };
    // The numbers of attributes are those of linux/netfilter/nf_tables.h.
    let in_table = || Attributes::default().text(1, TABLE);
    add(libc::NFT_MSG_NEWTABLE, in_table());
    for (chain, priority, rules) in [("nat", libc::NF_IP_PRI_NAT_DST, redirects), ("filter", 0, filters)] {
        let hook = Attributes::default().number(1, libc::NF_INET_LOCAL_OUT).number(2, priority);
        add(libc::NFT_MSG_NEWCHAIN, in_table().text(3, chain).nested(4, hook).text(7, chain));
        for rule in rules {
            add(libc::NFT_MSG_NEWRULE, in_table().text(2, chain).nested(4, rule.0));
        }
    }
    batch.add(libc::NFNL_MSG_BATCH_END as u16, 0, &[0, 0, 0, subsystem], Attributes::default());
    batch.send(SockProtocol::NetlinkNetFilter).map(drop)
}

/// The expressions of one nftables rule.
#[derive(Default)]
struct Rule(Attributes);

impl Rule {
    fn expression(self, name: &str, data: Attributes) -> Self {
        Self(self.0.nested(1, Attributes::default().text(1, name).nested(2, data)))
    }

    fn with_register() -> Attributes {
        Attributes::default().number(1, libc::NFT_REG_1)
    }

    fn equals(self, value: &[u8]) -> Self {
        let value = Attributes::default().bytes(1, value);
        self.expression("cmp", Self::with_register().number(2, libc::NFT_CMP_EQ).nested(3, value))
    }

    fn protocol(self, protocol: u8) -> Self {
        self.expression("meta", Self::with_register().number(2, libc::NFT_META_L4PROTO)).equals(&[protocol])
    }

    fn packet(self, header: i32, offset: i32, value: &[u8]) -> Self {
        let place = Self::with_register().number(2, header).number(3, offset).number(4, value.len() as i32);
        self.expression("payload", place).equals(value)
    }

    fn verdict(self, verdict: i32) -> Self {
        let data = Attributes::default().nested(2, Attributes::default().number(1, verdict));
        self.expression("immediate", Attributes::default().number(1, libc::NFT_REG_VERDICT).nested(2, data))
    }

    fn redirect(self, port: u16) -> Self {
        let port = Attributes::default().bytes(1, &port.to_be_bytes());
        self.expression("immediate", Self::with_register().nested(2, port))
            .expression("redir", Self::with_register())
    }
}
