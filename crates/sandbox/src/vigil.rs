//! Keeps the keeper awake between stops that come close together, while a processor is free for that.
//!
//! Waking a sleeping processor costs more than handling the stop, above all in a virtual machine.

use std::time::{Duration, Instant};

/// Longer than most modules take to load, and than most calls take to answer.
const LENGTH: Duration = Duration::from_millis(3);
/// How long one look at the host's load holds.
const LOAD_HOLDS: Duration = Duration::from_millis(5);

pub(crate) struct Vigil {
    processors: usize,
    until: Instant,
    next_look: Instant,
    is_affordable: bool,
}

impl Vigil {
    pub(crate) fn new() -> Self {
        let (processors, now) = (std::thread::available_parallelism().map_or(1, usize::from), Instant::now());
        Self { processors, until: now, next_look: now, is_affordable: false }
    }

    pub(crate) fn renew(&mut self) {
        let now = Instant::now();
        if now >= self.next_look {
            self.next_look = now + LOAD_HOLDS;
            let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
            self.is_affordable = has_room(&load, self.processors);
        }
        if self.is_affordable {
            self.until = now + LENGTH;
        }
    }

    pub(crate) fn is_on(&self) -> bool {
        Instant::now() < self.until
    }
}

/// The count of runnable threads includes the keeper. gVisor always gives 0.
fn has_room(load: &str, processors: usize) -> bool {
    let runnable = load.split([' ', '/']).nth(3).and_then(|count| count.parse().ok());
    processors > 1 && runnable.is_some_and(|count| (1..=processors).contains(&count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_no_processor_that_another_thread_wants() {
        let load = |runnable: u32| format!("0.50 0.40 0.30 {runnable}/210 999\n");
        assert_eq!([0, 1, 2, 3].map(|count| has_room(&load(count), 2)), [false, true, true, false]);
        assert!(!has_room(&load(1), 1) && !has_room("", 2));
    }
}
