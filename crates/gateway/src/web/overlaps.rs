//! Notices uploads whose pieces get mixed. A piece names only its peer, so they cannot be joined again.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use quaranta_record::Peer;

#[derive(Default)]
pub(crate) struct Overlaps {
    uploads: Cell<u64>,
    /// The upload that the next piece for a peer would be taken for.
    latest: RefCell<HashMap<Peer, u64>>,
}

impl Overlaps {
    /// Gives the upload's number.
    pub fn begin(&self, peer: &Peer) -> u64 {
        let upload = self.uploads.replace(self.uploads.get() + 1);
        self.latest.borrow_mut().insert(peer.clone(), upload);
        upload
    }

    pub fn is_latest(&self, peer: &Peer, upload: u64) -> bool {
        self.latest.borrow().get(peer) == Some(&upload)
    }

    pub fn end(&self, peer: &Peer, upload: u64) {
        if self.is_latest(peer, upload) {
            self.latest.borrow_mut().remove(peer);
        }
    }
}
