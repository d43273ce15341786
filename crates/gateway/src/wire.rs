//! One connection's bytes. Whatever no protocol claims is recorded raw.

use std::cell::Cell;
use std::io;
use std::pin::pin;
use std::rc::Rc;
use std::time::{Duration, Instant};

use bytes::BufMut;
use quaranta_record::{Carrier, Payload, Peer};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::hub::Hub;

const READ_SIZE: usize = 64 << 10;
const CROWDED_READ_SIZE: usize = 8 << 10;
/// How long the rest of something may take before its start is recorded alone.
pub(crate) const PATIENCE: Duration = Duration::from_millis(50);

pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// Where a connection's bytes are going.
#[derive(Clone)]
pub(crate) struct Link {
    pub hub: Rc<Hub>,
    pub peer: Peer,
    pub tls: bool,
    /// When the client or a live host last sent anything, on the box's clock.
    pub heard_at: Rc<Cell<Duration>>,
}

impl Link {
    pub fn note_read(&self) {
        self.hub.note_read();
        self.note_use();
    }

    pub fn note_use(&self) {
        self.heard_at.set(self.hub.sink.clock().elapsed());
    }

    pub fn record(&self, carrier: Carrier, data: Payload) {
        if data.size > 0 {
            self.hub.record_data(self.peer.clone(), carrier, self.tls, data);
        }
    }

    pub fn record_raw(&self, bytes: &[u8]) {
        self.record(Carrier::Tcp, Payload::new(bytes));
    }
}

/// Waits for `future` without letting the thread sleep, for `patience` at most.
///
/// Clients write one request in several pieces. Recording at each pause would tear it apart, and
/// sleeping on an unrecorded piece would let the clock jump past it.
pub(crate) async fn promptly<T>(patience: Duration, future: impl Future<Output = T>) -> Option<T> {
    let started = Instant::now();
    let mut future = pin!(future);
    loop {
        tokio::select! {
            biased;
            output = &mut future => return Some(output),
            () = tokio::task::yield_now() => std::thread::yield_now(),
        }
        if started.elapsed() > patience {
            return None;
        }
    }
}

pub(crate) struct Wire {
    pub link: Link,
    stream: Box<dyn Stream>,
    /// Read, and not yet claimed.
    buffer: Vec<u8>,
    /// How much of the buffer is in the recording already.
    recorded: usize,
}

impl Wire {
    pub fn new(link: Link, stream: Box<dyn Stream>) -> Self {
        Self { link, stream, buffer: Vec::new(), recorded: 0 }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer
    }

    /// Claims bytes that the caller records in a form of its own.
    pub fn consume(&mut self, count: usize) {
        self.buffer.drain(..count);
        self.recorded = self.recorded.saturating_sub(count);
    }

    /// Records bytes raw, and is done with them.
    pub fn record(&mut self, count: usize) {
        self.link.record_raw(&self.buffer[self.recorded.min(count)..count]);
        self.consume(count);
    }

    /// Hands the stream, and the bytes read from it, to another layer.
    pub fn into_parts(mut self) -> (Box<dyn Stream>, Vec<u8>) {
        self.recorded = 0;
        (std::mem::replace(&mut self.stream, Box::new(tokio::io::empty())), std::mem::take(&mut self.buffer))
    }

    /// Returns 0 at the stream's end. Safe to cancel.
    pub async fn read(&mut self) -> io::Result<usize> {
        let size = if self.link.hub.connections.are_many() { CROWDED_READ_SIZE } else { READ_SIZE };
        self.buffer.reserve(size);
        let count = self.stream.read_buf(&mut (&mut self.buffer).limit(size)).await;
        self.link.note_read();
        count
    }

    /// Reads on, unless the stream has ended. If the client stalls, what it sent is recorded raw.
    pub async fn more(&mut self) -> Option<()> {
        let is_pending = self.recorded < self.buffer.len();
        let prompt = if is_pending { promptly(PATIENCE, self.read()).await } else { None };
        let count = match prompt {
            Some(count) => count,
            None => {
                self.record_pending();
                self.read().await
            }
        };
        matches!(count, Ok(1..)).then_some(())
    }

    /// The first `count` bytes, once they are there.
    pub async fn need(&mut self, count: usize) -> Option<&[u8]> {
        while self.buffer.len() < count {
            self.more().await?;
        }
        Some(&self.buffer[..count])
    }

    /// Whether the stream goes on with `prefix`. Waits only while it may yet.
    pub async fn starts_with(&mut self, prefix: &[u8]) -> bool {
        while self.buffer.len() < prefix.len()
            && prefix.starts_with(&self.buffer)
            && self.more().await.is_some()
        {}
        self.buffer.starts_with(prefix)
    }

    /// A failure is passed over: a client that has left may have sent more before it did.
    pub async fn send(&mut self, bytes: &[u8]) {
        _ = self.stream.write_all(bytes).await;
        _ = self.stream.flush().await;
    }

    /// Ends our side, and records whatever the client still sends.
    pub async fn close(&mut self) {
        self.record(self.buffer.len());
        _ = self.stream.shutdown().await;
        while self.more().await.is_some() {
            self.record(self.buffer.len());
        }
    }

    fn record_pending(&mut self) {
        self.link.record_raw(&self.buffer[self.recorded..]);
        self.recorded = self.buffer.len();
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        self.record_pending();
    }
}
