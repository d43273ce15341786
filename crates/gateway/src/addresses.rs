//! Gives each name addresses of its own, so that a connection tells which name it was meant for.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::rc::Rc;

use quaranta_record::{Peer, Untrusted};

/// The first so many names are kept for good, and between one and two times as many of the latest.
const NAME_LIMIT: usize = 2_000;
/// Wholly public blocks, since guards against request forgery refuse all others. No packet leaves.
const IPV4_BLOCKS: [u8; 8] = [13, 18, 23, 34, 35, 52, 54, 104];
const IPV6_BLOCK: u128 = 0x2600_1f18 << 96;

pub(crate) struct AddressBook {
    seed: u64,
    /// The first, the older and the latest names.
    pages: RefCell<[HashMap<IpAddr, Rc<Untrusted>>; 3]>,
}

impl AddressBook {
    pub fn new(seed: u64) -> Self {
        Self { seed, pages: RefCell::default() }
    }

    /// The name's IPv4 and IPv6 address.
    pub fn addresses_of(&self, name: &[u8]) -> [IpAddr; 2] {
        let name = Untrusted::from(name.to_ascii_lowercase());
        let mut attempt = 0_u32;
        loop {
            let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one((self.seed, &name, attempt));
            let [a, b, c, d, ..] = hash.to_le_bytes();
            let ipv4 = IpAddr::from([IPV4_BLOCKS[usize::from(a) % IPV4_BLOCKS.len()], b, c, 1 + d % 254]);
            let addresses = [ipv4, Ipv6Addr::from(IPV6_BLOCK | u128::from(hash)).into()];
            if self.name_of(ipv4).is_none_or(|holder| holder == name) {
                self.note(addresses, name.into());
                return addresses;
            }
            attempt += 1;
        }
    }

    fn note(&self, addresses: [IpAddr; 2], name: Rc<Untrusted>) {
        let [first, older, latest] = &mut *self.pages.borrow_mut();
        if latest.len() >= 2 * NAME_LIMIT {
            *older = std::mem::take(latest);
        }
        let page =
            if first.len() < 2 * NAME_LIMIT || first.contains_key(&addresses[0]) { first } else { latest };
        page.extend(addresses.map(|address| (address, name.clone())));
    }

    pub fn name_of(&self, address: IpAddr) -> Option<Untrusted> {
        self.pages.borrow().iter().find_map(|page| page.get(&address)).map(|name| Untrusted::clone(name))
    }

    /// For the name or address that a proxy is asked to reach.
    pub fn address_for_tunnel(&self, host: &str) -> IpAddr {
        let host = host.trim_matches(['[', ']', '.']);
        host.parse().unwrap_or_else(|_| self.addresses_of(host.as_bytes())[0])
    }

    pub fn peer(&self, address: SocketAddr) -> Peer {
        let address = SocketAddr::new(address.ip().to_canonical(), address.port());
        Peer { host: self.name_of(address.ip()), address }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_and_the_latest_names_keep_their_own_address_and_the_book_is_bounded() {
        let book = AddressBook::new(1);
        let name = |number| format!("host{number}.example");
        let given: Vec<_> = (0..5 * NAME_LIMIT).map(|n| book.addresses_of(name(n).as_bytes())).collect();
        for number in (0..NAME_LIMIT).chain(4 * NAME_LIMIT..5 * NAME_LIMIT) {
            assert_eq!(book.name_of(given[number][0]), Some(name(number).into()));
        }
        assert_eq!(book.addresses_of(b"HOST7.Example"), given[7]);
        assert_eq!(book.name_of(given[2 * NAME_LIMIT][0]), None);
    }
}
