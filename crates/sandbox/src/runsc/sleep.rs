//! Tells when a container really sleeps.
//!
//! A thread of the guest looks asleep until gVisor has got round to waking it, as for a reply that
//! has just arrived. So the guest is believed only when gVisor's own threads were asleep first.

use std::io;
use std::time::{Duration, Instant};

use super::usage::Usage;
use crate::message::{Rest, RestState};

/// gVisor's own housekeeping takes about this long.
const LEAST_PATIENCE: Duration = Duration::from_millis(3);
/// Asking wakes gVisor, so while that is awake the guest is asked only this often.
const BETWEEN_QUESTIONS: Duration = Duration::from_millis(250);
/// Work is several times slower here, and gets this long before the clock moves on without it.
const GRACE: Duration = Duration::from_secs(8);

pub(super) struct Sleep<'a> {
    usage: &'a Usage,
    last_answer: (Instant, RestState),
    awake_since: Option<Instant>,
}

impl<'a> Sleep<'a> {
    pub(super) fn new(usage: &'a Usage) -> Self {
        Self { usage, last_answer: (Instant::now(), RestState::Busy), awake_since: None }
    }

    pub(super) fn wait(
        &mut self,
        patience: Duration,
        ask_guest: impl Fn() -> io::Result<Rest>,
    ) -> io::Result<Rest> {
        let deadline = Instant::now() + patience.max(LEAST_PATIENCE);
        let slept = self.gvisor_sleeps_by(deadline);
        let (answered, state) = self.last_answer;
        if !slept && state != RestState::Restless && answered.elapsed() < BETWEEN_QUESTIONS {
            return Ok(Rest::default());
        }
        let mut rest = ask_guest()?;
        let has_grace = self.awake_since.get_or_insert_with(Instant::now).elapsed() < GRACE;
        match rest.state {
            RestState::Asleep if slept => self.awake_since = None,
            RestState::Busy => {}
            _ if has_grace => rest = Rest::default(),
            // That includes a heartbeat so fast that gVisor never sleeps between its ticks.
            _ => rest.state = RestState::Restless,
        }
        self.last_answer = (Instant::now(), rest.state);
        Ok(rest)
    }

    fn gvisor_sleeps_by(&self, deadline: Instant) -> bool {
        // Twice, because a thread may wake one already looked at, and then sleep.
        while let Some(thread) = self.usage.awake_thread().or_else(|| self.usage.awake_thread()) {
            loop {
                if Instant::now() > deadline {
                    return false;
                }
                std::thread::sleep(Duration::from_micros(500));
                if !thread.is_working() {
                    break;
                }
            }
        }
        true
    }
}
