//! Keeps the keeper awake between stops that come close together, while a processor is free for that.
//!
//! Waking a sleeping processor costs more than handling the stop, above all in a virtual machine.

use std::time::{Duration, Instant};

/// Longer than most modules take to load, and than most calls take to answer.
const LENGTH: Duration = Duration::from_millis(3);
/// How long one look at the host's load holds.
const LOAD_HOLDS: Duration = Duration::from_millis(5);
/// Longer than the gaps between a module loader's bursts of reads.
const CROWD_HOLDS: Duration = Duration::from_millis(60);

pub(crate) struct Vigil {
    processors: usize,
    until: Instant,
    next_look: Instant,
    is_affordable: bool,
    crowded_until: Instant,
}

impl Vigil {
    pub(crate) fn new() -> Self {
        let (processors, now) = (std::thread::available_parallelism().map_or(1, usize::from), Instant::now());
        Self { processors, until: now, next_look: now, is_affordable: false, crowded_until: now }
    }

    pub(crate) fn renew(&mut self) {
        let now = Instant::now();
        if now >= self.next_look {
            self.next_look = now + LOAD_HOLDS;
            let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
            self.is_affordable = has_room(&load, self.processors);
        }
        if self.is_affordable && now >= self.crowded_until {
            self.until = now + LENGTH;
        }
    }

    /// The box's threads work side by side, in bursts too short for a look at the load to catch.
    pub(crate) fn make_way(&mut self) {
        if self.processors <= 2 {
            let now = Instant::now();
            (self.until, self.crowded_until) = (now, now + CROWD_HOLDS);
        }
    }

    pub(crate) fn note_sleep(&mut self) {
        self.crowded_until = Instant::now();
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
    fn on_two_processors_it_makes_way_for_a_crowd_until_the_box_sleeps() {
        let holds_back = |vigil: &Vigil| vigil.crowded_until > vigil.until;
        let [mut two, mut eight] = [2, 8].map(|processors| Vigil { processors, ..Vigil::new() });
        two.until += Duration::from_secs(3600);
        two.make_way();
        eight.make_way();
        assert!(holds_back(&two) && !two.is_on() && !holds_back(&eight));
        two.note_sleep();
        assert!(two.crowded_until <= Instant::now());
    }

    #[test]
    fn it_takes_no_processor_that_another_thread_wants() {
        let load = |runnable: u32| format!("0.50 0.40 0.30 {runnable}/210 999\n");
        assert_eq!([0, 1, 2, 3].map(|count| has_room(&load(count), 2)), [false, true, true, false]);
        assert!(!has_room(&load(1), 1) && !has_room("", 2));
    }
}
