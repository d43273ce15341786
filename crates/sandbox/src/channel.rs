//! Typed messages, with descriptors attached, over a Unix stream socket.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::marker::PhantomData;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use nix::errno::Errno;
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use serde::Serialize;
use serde::de::DeserializeOwned;

const MESSAGE_LIMIT: usize = 256 << 20;

pub(crate) struct Channel<Out, In> {
    socket: UnixStream,
    messages: PhantomData<fn(Out) -> In>,
}

impl<Out: Serialize, In: DeserializeOwned> Channel<Out, In> {
    pub(crate) fn new(socket: UnixStream) -> Self {
        Self { socket, messages: PhantomData }
    }

    pub(crate) fn send(&self, message: &Out) -> io::Result<()> {
        self.send_with(message, &[])
    }

    pub(crate) fn send_with(&self, message: &Out, fds: &[OwnedFd]) -> io::Result<()> {
        let mut frame = vec![0; 4];
        serde_json::to_writer(&mut frame, message)?;
        let length = u32::try_from(frame.len() - 4).map_err(io::Error::other)?;
        frame[..4].copy_from_slice(&length.to_le_bytes());

        let mut sent = 0;
        if !fds.is_empty() {
            let raw: Vec<RawFd> = fds.iter().map(AsRawFd::as_raw_fd).collect();
            let (data, rights) = ([IoSlice::new(&frame)], [ControlMessage::ScmRights(&raw)]);
            sent = retry(|| {
                sendmsg::<()>(self.socket.as_raw_fd(), &data, &rights, MsgFlags::MSG_NOSIGNAL, None)
            })?;
        }
        (&self.socket).write_all(&frame[sent..])
    }

    pub(crate) fn receive(&self) -> io::Result<(In, Vec<OwnedFd>)> {
        let mut header = [0; 4];
        let mut space = nix::cmsg_space!([RawFd; 16]);
        let mut fds = Vec::new();
        let received = retry(|| {
            let mut data = [IoSliceMut::new(&mut header)];
            let flags = MsgFlags::MSG_CMSG_CLOEXEC;
            let message = recvmsg::<()>(self.socket.as_raw_fd(), &mut data, Some(&mut space), flags)?;
            for control in message.cmsgs()? {
                if let ControlMessageOwned::ScmRights(raw) = control {
                    // SAFETY: the kernel has just made these descriptors, and nothing else owns them.
                    fds.extend(raw.into_iter().map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }));
                }
            }
            Ok(message.bytes)
        })?;
        (&self.socket).read_exact(&mut header[received..])?;

        let length = u32::from_le_bytes(header) as usize;
        if length > MESSAGE_LIMIT {
            return Err(io::Error::other("a message is too long"));
        }
        let mut body = vec![0; length];
        (&self.socket).read_exact(&mut body)?;
        Ok((serde_json::from_slice(&body)?, fds))
    }

    /// The other side then reads the end of its input.
    pub(crate) fn close(&self) {
        let _ = self.socket.shutdown(std::net::Shutdown::Write);
    }
}

impl<Out, In> AsFd for Channel<Out, In> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

fn retry<T>(mut call: impl FnMut() -> nix::Result<T>) -> nix::Result<T> {
    loop {
        match call() {
            Err(Errno::EINTR) => {}
            result => return result,
        }
    }
}
