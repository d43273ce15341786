//! Personas run side by side in one process, and take turns to hold a large message.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// A message needs a turn once this much of it has arrived.
pub(crate) const LARGE: usize = 256 << 10;

pub(crate) static TURNS: Turns = Turns::lasting(Duration::from_secs(10));

pub(crate) struct Turns {
    /// After this a turn passes on, since a server may stall in mid-message.
    length: Duration,
    current_end: Mutex<Option<Instant>>,
    freed: Condvar,
}

/// Ends when dropped, if not before.
pub(crate) struct Turn<'a> {
    turns: &'a Turns,
    end: Instant,
}

impl Turns {
    const fn lasting(length: Duration) -> Self {
        Self { length, current_end: Mutex::new(None), freed: Condvar::new() }
    }

    /// Nothing if the deadline comes first.
    pub fn take(&self, deadline: Instant) -> Option<Turn<'_>> {
        let mut current_end = self.current_end.lock().unwrap_or_else(PoisonError::into_inner);
        while let Some(end) = current_end.filter(|end| Instant::now() < *end) {
            let left = deadline.checked_duration_since(Instant::now())?;
            let time = left.min(end.saturating_duration_since(Instant::now()));
            current_end =
                self.freed.wait_timeout(current_end, time).unwrap_or_else(PoisonError::into_inner).0;
        }
        Some(Turn { turns: self, end: *current_end.insert(Instant::now() + self.length) })
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut current_end = self.turns.current_end.lock().unwrap_or_else(PoisonError::into_inner);
        current_end.take_if(|end| *end == self.end);
        self.turns.freed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: Duration = Duration::from_secs(600);

    #[test]
    fn a_turn_passes_on_when_it_is_dropped() {
        let turns = Turns::lasting(2 * LONG);
        let first = turns.take(Instant::now());
        assert!(first.is_some() && turns.take(Instant::now()).is_none());
        std::thread::scope(|scope| {
            let next = scope.spawn(|| turns.take(Instant::now() + LONG).is_some());
            drop(first);
            assert!(next.join().unwrap());
        });
    }

    #[test]
    fn a_stalled_turn_is_waited_for_once_and_ends_no_other() {
        let turns = Turns::lasting(Duration::from_millis(5));
        let stalled = turns.take(Instant::now());
        let next = turns.take(Instant::now() + LONG).unwrap();
        drop(stalled);
        assert_eq!(*turns.current_end.lock().unwrap(), Some(next.end));
        drop(next);
        assert!(turns.take(Instant::now()).is_some());
    }
}
