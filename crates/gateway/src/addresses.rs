//! Gives each name addresses of its own, so that a connection tells which name it was meant for.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use quaranta_record::{Peer, Untrusted};

/// Past this, a name still gets addresses, but connections to them are recorded by address.
const NAME_LIMIT: usize = 50_000;
/// Wholly public blocks, since guards against request forgery refuse all others. No packet leaves.
const IPV4_BLOCKS: [u8; 8] = [13, 18, 23, 34, 35, 52, 54, 104];
const IPV6_BLOCK: u128 = 0x2600_1f18 << 96;

pub(crate) struct AddressBook {
    seed: u64,
    names: RefCell<HashMap<IpAddr, Untrusted>>,
}

impl AddressBook {
    pub fn new(seed: u64) -> Self {
        Self { seed, names: RefCell::default() }
    }

    /// The name's IPv4 and IPv6 address.
    pub fn addresses_of(&self, name: &[u8]) -> [IpAddr; 2] {
        let name = Untrusted::from(name.to_ascii_lowercase());
        let mut names = self.names.borrow_mut();
        let mut attempt = 0_u32;
        loop {
            let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one((self.seed, &name, attempt));
            let [a, b, c, d, ..] = hash.to_le_bytes();
            let ipv4 = IpAddr::from([IPV4_BLOCKS[usize::from(a) % IPV4_BLOCKS.len()], b, c, 1 + d % 254]);
            let addresses = [ipv4, Ipv6Addr::from(IPV6_BLOCK | u128::from(hash)).into()];
            if names.get(&ipv4).is_none_or(|holder| *holder == name) {
                if names.len() < 2 * NAME_LIMIT {
                    names.extend(addresses.map(|address| (address, name.clone())));
                }
                return addresses;
            }
            attempt += 1;
        }
    }

    pub fn name_of(&self, address: IpAddr) -> Option<Untrusted> {
        self.names.borrow().get(&address).cloned()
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
    fn names_keep_their_own_address_and_the_book_is_bounded() {
        let book = AddressBook::new(1);
        let name = |number| format!("host{number}.example");
        let given: Vec<_> = (0..NAME_LIMIT + 10).map(|n| book.addresses_of(name(n).as_bytes())).collect();
        for (number, [ipv4, _]) in given.iter().enumerate().take(NAME_LIMIT) {
            assert_eq!(book.name_of(*ipv4), Some(name(number).into()));
        }
        assert_eq!(book.addresses_of(b"HOST7.Example"), given[7]);
        assert_eq!(book.names.borrow().len(), 2 * NAME_LIMIT);
    }
}
