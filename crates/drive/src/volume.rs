//! The limit on what a candidate may print.

use quaranta_record::{Event, Limit, LimitHit, Sink};

const LIMIT_MIB: u64 = 256;

/// How much has been printed so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Volume(u64);

impl Volume {
    /// Records the limit as it is passed.
    pub fn add(&mut self, bytes: u64, sink: &Sink) {
        let was_too_much = self.is_too_much();
        self.0 += bytes;
        if self.is_too_much() && !was_too_much {
            sink.record(Event::Limit(LimitHit { limit: Limit::Output, value: format!("{LIMIT_MIB} MiB") }));
        }
    }

    pub fn is_too_much(self) -> bool {
        self.0 > LIMIT_MIB << 20
    }
}
