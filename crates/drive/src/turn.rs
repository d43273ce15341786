//! Personas run side by side in one process, and take turns to hold a large message.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

/// A message needs a turn once this much of it has arrived.
pub(crate) const LARGE: usize = 256 << 10;
/// A server that stalls in mid-message holds up the others for no longer than this.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub(crate) static TURNS: Turns = Turns::new();

pub(crate) struct Turns {
    is_taken: Mutex<bool>,
    freed: Condvar,
}

/// Ends when dropped. It is empty if the wait for it ran out.
pub(crate) struct Turn<'a>(Option<&'a Turns>);

impl Turns {
    const fn new() -> Self {
        Self { is_taken: Mutex::new(false), freed: Condvar::new() }
    }

    pub fn take(&self) -> Turn<'_> {
        self.take_within(LONGEST_WAIT)
    }

    fn take_within(&self, time: Duration) -> Turn<'_> {
        let is_taken = self.is_taken.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = self.freed.wait_timeout_while(is_taken, time, |is_taken| *is_taken);
        let (mut is_taken, _) = waited.unwrap_or_else(PoisonError::into_inner);
        Turn((!std::mem::replace(&mut *is_taken, true)).then_some(self))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if let Some(turns) = self.0 {
            *turns.is_taken.lock().unwrap_or_else(PoisonError::into_inner) = false;
            turns.freed.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turn_passes_on_and_one_that_never_came_frees_nothing() {
        let turns = Turns::new();
        let is_free = || turns.take_within(Duration::ZERO).0.is_some();
        let first = turns.take();
        assert!(!is_free() && !is_free());
        std::thread::scope(|scope| {
            let next = scope.spawn(|| turns.take_within(Duration::from_secs(600)).0.is_some());
            drop(first);
            assert!(next.join().unwrap());
        });
        assert!(is_free());
    }
}
