//! Connects, binds and sends.

use std::collections::HashSet;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;

use quaranta_record::{SocketAddress, SocketCall, SocketOp};

use super::paths;
use super::tracee::Memory;

/// The size of `struct mmsghdr`, and the most of them that one call sends.
const MESSAGE_HEADER: u64 = 64;
const MOST_MESSAGES: u64 = 1024;

#[derive(Default)]
pub(super) struct Sockets {
    /// What their descriptors' links read, which holds across `dup` and `fork`.
    datagram: HashSet<PathBuf>,
}

impl Sockets {
    pub(super) fn made_datagram(&mut self, task: i32, fd: i32) {
        if self.datagram.len() > 10_000 {
            self.datagram.clear();
        }
        self.datagram.extend(paths::descriptor(task, fd));
    }

    /// One call for each address, given by where it lies and its length.
    pub(super) fn calls(
        &self,
        memory: Memory,
        pid: u32,
        op: SocketOp,
        fd: i32,
        addresses: impl IntoIterator<Item = (u64, u64)>,
    ) -> Vec<SocketCall> {
        let read = |(at, length): (u64, u64)| {
            let mut bytes = vec![0; (length as u32).min(128) as usize];
            memory.read(at, &mut bytes)?;
            let address = parse(&bytes)?;
            let datagram =
                paths::descriptor(memory.task, fd).is_some_and(|link| self.datagram.contains(&link));
            Some(SocketCall { pid, op, address, datagram, error: None })
        };
        addresses.into_iter().filter_map(read).collect()
    }
}

/// The destinations that an array of message headers names.
pub(super) fn destinations(memory: Memory, headers: u64, count: u64) -> impl Iterator<Item = (u64, u64)> {
    (0..count.min(MOST_MESSAGES))
        .map_while(move |index| memory.words(headers.wrapping_add(index * MESSAGE_HEADER)))
        .filter(|[name, _]| *name != 0)
        .map(|[name, length]| (name as u64, length as u64))
}

pub(crate) fn parse(bytes: &[u8]) -> Option<SocketAddress> {
    let (family, rest) = bytes.split_first_chunk()?;
    let port = rest.first_chunk().map(|port| u16::from_be_bytes(*port));
    Some(match i32::from(u16::from_ne_bytes(*family)) {
        libc::AF_INET => {
            let address = Ipv4Addr::from(*rest.get(2..)?.first_chunk::<4>()?);
            SocketAddress::Inet(SocketAddr::new(address.into(), port?))
        }
        libc::AF_INET6 => {
            let address = Ipv6Addr::from(*rest.get(6..)?.first_chunk::<16>()?);
            SocketAddress::Inet(SocketAddr::new(address.to_canonical(), port?))
        }
        libc::AF_UNIX => SocketAddress::Unix(match rest.split_first()? {
            (0, name) => [b"@", name].concat().into(),
            _ => rest.split(|byte| *byte == 0).next()?.into(),
        }),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ipv4_address_is_the_same_through_an_ipv6_socket() {
        let mapped = [&[10, 0, 1, 187][..], &[0; 14], &[255, 255, 192, 0, 2, 7]].concat();
        assert_eq!(parse(&mapped), Some(SocketAddress::Inet("192.0.2.7:443".parse().unwrap())));
        assert_eq!(parse(&mapped), parse(&[2, 0, 1, 187, 192, 0, 2, 7]));
    }

    #[test]
    fn a_short_address_is_none() {
        for length in 0..8 {
            assert_eq!(parse(&[2, 0, 1, 187, 192, 0, 2, 7][..length]), None);
        }
    }
}
