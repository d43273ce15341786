//! The replies that wait for their clients to read them.

use std::cell::Cell;
use std::future::poll_fn;
use std::task::Poll;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use crate::wire::promptly;

/// While replies of this many bytes wait, a request waits for its own.
const LIMIT: usize = 4 << 20;
/// What one reply counts as at most. A longer one is the user's own, which is held anyway.
const LONGEST_COUNTED: usize = LIMIT / 2;
/// A request gives up when no client has read for this long.
const PATIENCE: Duration = Duration::from_secs(2);
/// And after this in any case, since a client may read a byte at a time.
const LONGEST_WAIT: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(crate) struct Backlog {
    bytes: Cell<usize>,
    last_read: Cell<Option<Instant>>,
    /// One waiter keeps the thread awake. If each did, a busy machine would leave no time for sending.
    turn: Mutex<()>,
}

impl Backlog {
    pub fn add(&self, reply: &[u8]) {
        self.bytes.update(|bytes| bytes + reply.len().min(LONGEST_COUNTED));
    }

    pub fn remove(&self, reply: &[u8]) {
        self.bytes.update(|bytes| bytes - reply.len().min(LONGEST_COUNTED));
    }

    pub fn note_reading(&self) {
        self.last_read.set(Some(Instant::now()));
    }

    pub fn is_full(&self) -> bool {
        self.bytes.get() > LIMIT
    }

    pub async fn wait_for_room(&self) {
        let started = Instant::now();
        let _turn = self.turn.lock().await;
        let is_stalled = || self.last_read.get().map_or(started, |it| it.max(started)).elapsed() > PATIENCE;
        let is_over =
            poll_fn(|_| if self.is_full() && !is_stalled() { Poll::Pending } else { Poll::Ready(()) });
        promptly(LONGEST_WAIT.saturating_sub(started.elapsed()), is_over).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_waits_for_as_long_as_a_client_reads() {
        let (backlog, reply, started) = (Backlog::default(), vec![0; LONGEST_COUNTED], Instant::now());
        (0..3).for_each(|_| backlog.add(&reply));
        let slow_reader = async {
            while started.elapsed() < PATIENCE + PATIENCE / 4 {
                backlog.note_reading();
                tokio::task::yield_now().await;
            }
            backlog.remove(&reply);
        };
        let request = async {
            backlog.wait_for_room().await;
            assert!(!backlog.is_full());
        };
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(async { tokio::join!(biased; slow_reader, request) });
    }
}
