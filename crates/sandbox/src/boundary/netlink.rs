//! Just enough netlink to set up a network without `ip` or `nft`.

use std::io;
use std::os::fd::AsRawFd;

use nix::sys::socket::{AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, socket};

const HEADER: usize = 16;
pub(super) const CREATE: u16 = (libc::NLM_F_CREATE | libc::NLM_F_ACK) as u16;

/// A run of attributes.
#[derive(Default)]
pub(super) struct Attributes(Vec<u8>);

impl Attributes {
    pub(super) fn bytes(mut self, kind: u16, value: &[u8]) -> Self {
        self.0.extend((value.len() as u16 + 4).to_ne_bytes());
        self.0.extend(kind.to_ne_bytes());
        self.0.extend(value);
        self.0.resize(self.0.len().next_multiple_of(4), 0);
        self
    }

    pub(super) fn text(self, kind: u16, value: &str) -> Self {
        self.bytes(kind, format!("{value}\0").as_bytes())
    }

    /// In network byte order, as netfilter wants its numbers.
    pub(super) fn number(self, kind: u16, value: i32) -> Self {
        self.bytes(kind, &value.to_be_bytes())
    }

    pub(super) fn nested(self, kind: u16, inner: Self) -> Self {
        self.bytes(kind | libc::NLA_F_NESTED as u16, &inner.0)
    }
}

/// Messages that are sent together.
#[derive(Default)]
pub(super) struct Batch {
    bytes: Vec<u8>,
    acknowledgements: usize,
}

impl Batch {
    pub(super) fn add(&mut self, kind: u16, flags: u16, fixed: &[u8], attributes: Attributes) {
        self.bytes.extend(((HEADER + fixed.len() + attributes.0.len()) as u32).to_ne_bytes());
        self.bytes.extend(kind.to_ne_bytes());
        self.bytes.extend((flags | libc::NLM_F_REQUEST as u16).to_ne_bytes());
        self.bytes.extend([0; 8]);
        self.bytes.extend(fixed);
        self.bytes.extend(attributes.0);
        self.acknowledgements += usize::from(flags & libc::NLM_F_ACK as u16 != 0);
    }

    /// Fails with the first error that the kernel answers.
    pub(super) fn send(self, protocol: SockProtocol) -> io::Result<std::os::fd::OwnedFd> {
        let netlink = socket(AddressFamily::Netlink, SockType::Raw, SockFlag::SOCK_CLOEXEC, protocol)?;
        send(netlink.as_raw_fd(), &self.bytes, MsgFlags::empty())?;
        for _ in 0..self.acknowledgements {
            // The kernel has answered by the time that `send` returns.
            let mut answer = [0; HEADER + 4];
            recv(netlink.as_raw_fd(), &mut answer, MsgFlags::MSG_DONTWAIT)?;
            let [.., a, b, c, d] = answer;
            match i32::from_ne_bytes([a, b, c, d]) {
                0 => {}
                negated => return Err(io::Error::from_raw_os_error(-negated)),
            }
        }
        Ok(netlink)
    }
}
