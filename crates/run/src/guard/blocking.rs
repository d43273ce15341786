//! A stream that waits, even if the client made it non-blocking. The client shares that flag, so it stays.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

pub(super) struct Blocking<S>(pub(super) S);

impl<S: AsFd> Blocking<S> {
    fn once_ready<T>(
        &mut self,
        event: PollFlags,
        mut act: impl FnMut(&mut S) -> io::Result<T>,
    ) -> io::Result<T> {
        loop {
            match act(&mut self.0) {
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    _ = poll(&mut [PollFd::new(self.0.as_fd(), event)], PollTimeout::NONE);
                }
                result => return result,
            }
        }
    }
}

impl<S: AsFd + Read> Read for Blocking<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.once_ready(PollFlags::POLLIN, |stream| stream.read(buffer))
    }
}

impl<S: AsFd + Write> Write for Blocking<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.once_ready(PollFlags::POLLOUT, |stream| stream.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.once_ready(PollFlags::POLLOUT, Write::flush)
    }
}
