//! The time inside one box, as those outside it see it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};

/// Real time plus all that was skipped. Clones share one clock.
#[derive(Clone, Debug)]
pub struct BoxClock {
    started: Instant,
    ahead: Duration,
    skipped_nanos: Arc<AtomicU64>,
}

impl BoxClock {
    /// A clock whose date starts `ahead` of the real one.
    pub fn starting(ahead: Duration) -> Self {
        Self { started: Instant::now(), ahead, skipped_nanos: Arc::default() }
    }

    pub fn skip(&self, time: Duration) {
        let nanos = u64::try_from(time.as_nanos()).unwrap_or(u64::MAX);
        self.skipped_nanos.fetch_add(nanos, Ordering::SeqCst);
    }

    pub fn skipped(&self) -> Duration {
        Duration::from_nanos(self.skipped_nanos.load(Ordering::SeqCst))
    }

    /// How long the box has lived, on its own clock.
    pub fn elapsed(&self) -> Duration {
        self.started.elapsed() + self.skipped()
    }

    /// The date in the box.
    pub fn now(&self) -> SystemTime {
        SystemTime::now() + self.ahead + self.skipped()
    }
}
