//! Sockets in the box's network, with which the supervisor reaches a server that listens there.

use std::io;
use std::os::fd::OwnedFd;

use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};

use crate::channel::Channel;
use crate::message::{FromInit, ToInit};

/// Init's answer to [`ToInit::Socket`].
pub(crate) fn hand_out(keeper: &Channel<FromInit, ToInit>, ipv6: bool) -> io::Result<()> {
    let family = if ipv6 { AddressFamily::Inet6 } else { AddressFamily::Inet };
    let made: Option<OwnedFd> = socket(family, SockType::Stream, SockFlag::SOCK_CLOEXEC, None).ok();
    keeper.send_with(&FromInit::Socket, made.as_slice())
}
