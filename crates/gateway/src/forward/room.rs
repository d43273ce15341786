//! Bounds the gRPC and WebSocket messages that are held until they are whole and passed on.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(super) const MESSAGE_LIMIT: usize = 16 << 20;
const TOTAL_LIMIT: usize = 3 * MESSAGE_LIMIT;

/// Shared by all of a box's connections.
#[derive(Clone)]
pub(super) struct Room(Arc<Semaphore>);

/// Is given back when it is dropped.
pub(super) type Share = OwnedSemaphorePermit;

struct Lodged {
    bytes: Vec<u8>,
    _share: Share,
}

impl AsRef<[u8]> for Lodged {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Room {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(TOTAL_LIMIT)))
    }

    /// Does not wait, since those who hold the rest may never finish.
    pub fn share(&self, length: usize) -> io::Result<Share> {
        let share = u32::try_from(length).ok().and_then(|it| self.0.clone().try_acquire_many_owned(it).ok());
        share.ok_or_else(|| io::ErrorKind::InvalidData.into())
    }

    /// They take up room for as long as any part of them is unsent.
    pub fn lodge(&self, bytes: Vec<u8>) -> io::Result<Bytes> {
        Ok(Bytes::from_owner(Lodged { _share: self.share(bytes.len())?, bytes }))
    }
}
