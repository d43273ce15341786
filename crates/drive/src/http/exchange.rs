//! One HTTP/1.1 request and its response, on a connection of their own. Nothing here blocks for long.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use crate::Stage;

const HEAD_LIMIT: usize = 64 << 10;
const BODY_LIMIT: usize = crate::transport::MESSAGE_LIMIT;
/// The most that is read before other streams, and the deadline, get their turn.
const READ_LIMIT: u64 = 256 << 10;
/// On loopback, only a full backlog makes a connection wait.
const CONNECT_WAIT: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

pub(super) struct Head {
    pub status: u16,
    /// Names are in lower case.
    fields: Vec<(String, String)>,
}

impl Head {
    pub fn field(&self, name: &str) -> Option<&str> {
        self.fields.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    pub fn is_event_stream(&self) -> bool {
        self.status == 200 && self.says("content-type", "text/event-stream")
    }

    fn says(&self, name: &str, word: &str) -> bool {
        self.field(name).is_some_and(|value| value.to_ascii_lowercase().contains(word))
    }
}

/// What comes next on the wire.
#[derive(Clone, Copy)]
enum Next {
    Head,
    Bytes(u64),
    ChunkSize,
    Chunk(u64),
}

pub(super) struct Exchange {
    socket: Arc<TcpStream>,
    unsent: Vec<u8>,
    undecoded: Vec<u8>,
    next: Next,
    pub head: Option<Head>,
    /// What has arrived and has not been taken.
    pub body: Vec<u8>,
    pub has_ended: bool,
}

impl Exchange {
    pub fn start(stage: &mut dyn Stage, address: SocketAddr, request: Vec<u8>) -> io::Result<Self> {
        let socket = stage.socket(address)?;
        socket.set_nonblocking(true)?;
        match rustix::net::connect(&socket, &address) {
            Ok(()) | Err(Errno::INPROGRESS) => {}
            Err(error) => return Err(error.into()),
        }
        let _ = poll(&mut [PollFd::new(&socket, PollFlags::OUT)], Some(&CONNECT_WAIT));
        socket.peer_addr()?;
        let mut exchange = Self::on(socket, request);
        exchange.flush();
        Ok(exchange)
    }

    fn on(socket: Arc<TcpStream>, unsent: Vec<u8>) -> Self {
        let (undecoded, body) = Default::default();
        Self { socket, unsent, undecoded, next: Next::Head, head: None, body, has_ended: false }
    }

    pub fn interest(&self) -> PollFd<'_> {
        let writing = if self.unsent.is_empty() { PollFlags::empty() } else { PollFlags::OUT };
        PollFd::new(&self.socket, PollFlags::IN | writing)
    }

    fn flush(&mut self) {
        while !self.unsent.is_empty() {
            match (&*self.socket).write(&self.unsent) {
                Ok(written) => drop(self.unsent.drain(..written)),
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => break,
                Err(_) => self.unsent.clear(),
            }
        }
    }

    /// Moves what can be moved, and gives the number of bytes that arrived.
    pub fn advance(&mut self) -> u64 {
        self.flush();
        let before = self.undecoded.len();
        let is_over = match (&*self.socket).take(READ_LIMIT).read_to_end(&mut self.undecoded) {
            Ok(read) => (read as u64) < READ_LIMIT,
            Err(error) => error.kind() != ErrorKind::WouldBlock,
        };
        let arrived = self.undecoded.len() - before;
        let (input, mut used) = (std::mem::take(&mut self.undecoded), 0);
        while !self.has_ended
            && let Some(length) = self.decode(&input[used..])
        {
            used += length;
        }
        self.undecoded = input[used..].to_vec();
        self.has_ended |= is_over || self.undecoded.len() > HEAD_LIMIT || self.body.len() > BODY_LIMIT;
        arrived as u64
    }

    /// Takes one piece off `input`, and gives its length. `None` if more is needed.
    fn decode(&mut self, input: &[u8]) -> Option<usize> {
        match self.next {
            Next::Head => return self.decode_head(input),
            Next::Bytes(0) => self.has_ended = true,
            Next::Chunk(0) => {
                self.next = input.get(..2).map(|_line_end| Next::ChunkSize)?;
                return Some(2);
            }
            Next::Bytes(left) | Next::Chunk(left) => {
                let length = input.len().min(usize::try_from(left).unwrap_or(usize::MAX));
                self.body.extend_from_slice(&input[..length]);
                if let Next::Bytes(left) | Next::Chunk(left) = &mut self.next {
                    *left -= length as u64;
                }
                return (length > 0).then_some(length);
            }
            Next::ChunkSize => match httparse::parse_chunk_size(input) {
                Ok(httparse::Status::Partial) => {}
                Ok(httparse::Status::Complete((length, size))) if size > 0 => {
                    self.next = Next::Chunk(size);
                    return Some(length);
                }
                _ => self.has_ended = true,
            },
        }
        None
    }

    fn decode_head(&mut self, input: &[u8]) -> Option<usize> {
        let mut fields = [httparse::EMPTY_HEADER; 100];
        let mut response = httparse::Response::new(&mut fields);
        let parsed = response.parse(input);
        self.has_ended = parsed.is_err();
        let httparse::Status::Complete(length) = parsed.ok()? else { return None };
        let text = |field: &httparse::Header| {
            (field.name.to_ascii_lowercase(), String::from_utf8_lossy(field.value).into_owned())
        };
        let head = Head { status: response.code?, fields: response.headers.iter().map(text).collect() };
        self.next = match head.status {
            ..200 => return Some(length),
            204 | 304 => Next::Bytes(0),
            _ if head.says("transfer-encoding", "chunked") => Next::ChunkSize,
            _ => Next::Bytes(head.field("content-length").and_then(|it| it.parse().ok()).unwrap_or(u64::MAX)),
        };
        self.head = Some(head);
        Some(length)
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::OwnedFd;
    use std::os::unix::net::UnixStream;

    use super::*;

    /// The status and the body, from a response that arrives in pieces of `size` and is never closed.
    fn read(response: &str, size: usize) -> (Option<u16>, String, bool) {
        let (ours, mut theirs) = UnixStream::pair().unwrap();
        ours.set_nonblocking(true).unwrap();
        let mut exchange = Exchange::on(Arc::new(OwnedFd::from(ours).into()), Vec::new());
        for piece in response.as_bytes().chunks(size) {
            theirs.write_all(piece).unwrap();
            exchange.advance();
        }
        (exchange.head.map(|head| head.status), String::from_utf8(exchange.body).unwrap(), exchange.has_ended)
    }

    #[test]
    fn a_response_is_the_same_however_it_is_cut() {
        let chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\n\r\n2;x\r\nab\r\n1\r\nc\r\n";
        for (response, status, body, has_ended) in [
            (
                "HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 404 No\r\ncontent-length: 3\r\n\r\nabcd",
                Some(404),
                "abc",
                true,
            ),
            (&format!("{chunked}0\r\n\r\n"), Some(200), "abc", true),
            (&format!("{chunked}zz\r\n"), Some(200), "abc", true),
            (chunked, Some(200), "abc", false),
            ("HTTP/1.0 200 OK\r\n\r\nabc", Some(200), "abc", false),
            ("-ERR unknown command\r\n", None, "", true),
        ] {
            for size in [1, 7, 500] {
                assert_eq!(read(response, size), (status, body.into(), has_ended), "{response}");
            }
        }
    }
}
