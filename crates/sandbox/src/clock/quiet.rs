//! Tells when every thread of the box is asleep, and gives up on those that never are.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::message::RestState;
use crate::tracer::Tasks;

#[derive(Default)]
pub(crate) struct Quiet {
    /// Each thread seen awake since the box last slept, with its processor time at that moment.
    awake: HashMap<i32, u64>,
    busy_since: Option<Instant>,
    last_state: RestState,
    /// The clock has moved under a running thread since the last reprieve.
    has_forced: bool,
    reprieves: u32,
    /// Looked at first, since it is the likeliest to be awake still.
    last_awake: i32,
}

impl Quiet {
    pub(crate) fn look(&mut self, tasks: &Tasks) -> RestState {
        // Twice, because a thread may wake one already looked at, and then sleep.
        self.last_state = match self.look_once(tasks) {
            RestState::Busy => RestState::Busy,
            _ => self.look_once(tasks),
        };
        if self.last_state == RestState::Asleep {
            self.awake.clear();
            (self.busy_since, self.has_forced) = (None, false);
        }
        self.last_state
    }

    fn look_once(&mut self, tasks: &Tasks) -> RestState {
        let grace = self.grace();
        let mut state = RestState::Asleep;
        for (id, task) in tasks.threads.get_key_value(&self.last_awake).into_iter().chain(&tasks.threads) {
            let Some(stat) =
                task.stat.read().filter(|stat| !task.is_stopped && !b"SZX".contains(&stat.state))
            else {
                continue;
            };
            self.last_awake = *id;
            let ran_for = Duration::from_millis(
                10 * stat.ticks.saturating_sub(*self.awake.entry(*id).or_insert(stat.ticks)),
            );
            // Processor time is fair on a loaded host. Real time catches a stream of short processes.
            if ran_for < grace && self.busy_since.get_or_insert_with(Instant::now).elapsed() < 5 * grace {
                return RestState::Busy;
            }
            state = RestState::Restless;
        }
        state
    }

    /// How long a thread may run before the clock moves on without it.
    fn grace(&self) -> Duration {
        Duration::from_millis(match self.reprieves {
            0 => 1000,
            1..6 => 250,
            _ => 20,
        })
    }

    pub(crate) fn note_skip(&mut self) {
        self.has_forced |= self.last_state == RestState::Restless;
    }

    /// A thread has touched a file or the network, and may be starting a request: give it time.
    pub(crate) fn note_activity(&mut self) {
        if std::mem::take(&mut self.has_forced) {
            self.reprieves += 1;
            self.awake.clear();
            self.busy_since = None;
        }
    }
}
