//! Timed waits in `epoll`, which an event loop makes too often for each one to stop.
//!
//! They are found in `/proc`, and count from the look that found them. At a skip each is interrupted
//! and made again under the tracer's eye, and from then on it is a wait like any other.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use libc::{EINTR, SYS_epoll_pwait, SYS_epoll_wait, SYS_futex, c_long};

use super::MILLISECOND;
use crate::arch::Registers;
use crate::boundary::filter::When;
use crate::procfs::Doing;
use crate::tracer::{Task, Tasks, interrupt};

const TIMEOUT_AT: usize = 3;
const LOOK_EVERY: Duration = Duration::from_millis(20);
/// Where most idle threads are. A quick look takes one that is in these, and not running, to be asleep.
const ONLY_WAIT: [c_long; 3] = [SYS_futex, SYS_epoll_wait, SYS_epoll_pwait];
const INTERRUPTED: i64 = -(EINTR as i64);
/// With this result the kernel makes the call again, unless a signal's handler has to run.
const TO_REPEAT: i64 = -514;

/// For gVisor, whose `/proc` does not say which call a thread is in.
pub(crate) const STOPS: &[(c_long, When)] =
    &[(SYS_epoll_wait, When::Positive(TIMEOUT_AT)), (SYS_epoll_pwait, When::Positive(TIMEOUT_AT))];

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// The count tells this wait from the thread's next.
    Found {
        times_asleep: Option<u64>,
    },
    Interrupted,
    Repeating,
}

struct Poll {
    deadline: i64,
    length: i64,
    state: State,
}

impl Poll {
    fn is_being_taken_over(&self) -> bool {
        !matches!(self.state, State::Found { .. })
    }
}

/// What a stop means for a wait that is being taken over.
pub(super) enum Step {
    GoOnWith(Box<Registers>),
    Entered { deadline: i64, length: i64 },
}

/// What a look made of the threads. The least certain one speaks for all.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Seen {
    Asleep,
    /// Perhaps stopped for the tracer, or waiting for a disk.
    NotRunning,
    /// Its next wait is unknown.
    Running,
}

pub(super) struct Polls {
    found: HashMap<i32, Poll>,
    /// Absent where these calls stop like any other wait.
    next_look: Option<Instant>,
}

impl Polls {
    pub(super) fn new(calls_stop: bool) -> Self {
        Self { found: HashMap::new(), next_look: (!calls_stop).then(Instant::now) }
    }

    pub(super) fn is_look_due(&self) -> bool {
        self.next_look.is_some_and(|at| at <= Instant::now())
    }

    pub(super) fn look(&mut self, tasks: &Tasks, now: impl Fn() -> i64) -> Seen {
        let Some(next_look) = &mut self.next_look else { return Seen::NotRunning };
        *next_look = Instant::now() + LOOK_EVERY;
        tasks.threads.iter().map(|(id, task)| self.look_at(*id, task, &now)).fold(Seen::Asleep, Seen::max)
    }

    fn look_at(&mut self, id: i32, task: &Task, now: impl Fn() -> i64) -> Seen {
        // A first thread that has exited stays listed, and will never stop again.
        let will_stop = || task.stat.read().is_some_and(|stat| stat.state != b'Z');
        let is_awaited = self.found.get(&id).is_some_and(|poll| poll.is_being_taken_over() && will_stop());
        let is_in_hand = task.is_stopped || task.is_in_call() || is_awaited;
        let doing = task.call.read();
        if !is_in_hand {
            self.update(id, task, doing, now);
        }
        match doing {
            Doing::Running if is_in_hand => Seen::NotRunning,
            Doing::Running => Seen::Running,
            Doing::Call(call, _) if !is_in_hand && ONLY_WAIT.contains(&call) => Seen::Asleep,
            _ if task.stat_if_awake().is_none() => Seen::Asleep,
            _ => Seen::NotRunning,
        }
    }

    fn update(&mut self, id: i32, task: &Task, doing: Doing, now: impl Fn() -> i64) {
        let known = self.found.remove(&id);
        if let Doing::Call(call, arguments) = doing
            && let Some(length) = length_of(call, arguments)
        {
            let state = State::Found { times_asleep: task.call.times_asleep() };
            let same = known.filter(|poll| (poll.length, poll.state) == (length, state));
            self.found.insert(id, same.unwrap_or(Poll { deadline: now() + length, length, state }));
        }
    }

    /// The kernel's own timers would now go off too late.
    pub(super) fn note_skip(&mut self) {
        for (task, poll) in self.found.iter_mut().filter(|(_, poll)| !poll.is_being_taken_over()) {
            poll.state = State::Interrupted;
            interrupt(*task);
        }
    }

    /// A thread that stops is out of its wait, which has timed out if its deadline `has_passed`.
    pub(super) fn stopped(
        &mut self,
        task: i32,
        read: impl Fn() -> Option<Registers>,
        has_passed: impl Fn(i64) -> bool,
    ) -> Option<Step> {
        let Poll { deadline, length, state } = self.found.remove(&task).filter(Poll::is_being_taken_over)?;
        let registers = read().filter(|it| length_of(it.call(), it.arguments()) == Some(length))?;
        let result = match (state, registers.result()) {
            (State::Interrupted, INTERRUPTED) if has_passed(deadline) => 0,
            (State::Interrupted, INTERRUPTED) => {
                self.found.insert(task, Poll { deadline, length, state: State::Repeating });
                TO_REPEAT
            }
            // A signal has come in between.
            (State::Repeating, TO_REPEAT) => INTERRUPTED,
            (State::Repeating, _) if registers.is_at_entry() => {
                return Some(Step::Entered { deadline, length });
            }
            _ => return None,
        };
        Some(Step::GoOnWith(Box::new(registers.with_result(result))))
    }

    pub(super) fn is_repeating(&self, task: i32) -> bool {
        self.found.get(&task).is_some_and(|poll| poll.state == State::Repeating)
    }

    pub(super) fn any_being_taken_over(&self) -> bool {
        self.found.values().any(Poll::is_being_taken_over)
    }

    pub(super) fn deadlines(&self) -> impl Iterator<Item = (i64, i64)> {
        self.found.values().map(|poll| (poll.deadline, poll.length))
    }

    pub(super) fn forget(&mut self, task: i32) {
        self.found.remove(&task);
    }
}

fn length_of(call: c_long, arguments: [u64; 6]) -> Option<i64> {
    let milliseconds = i64::from(arguments[TIMEOUT_AT] as i32);
    ([SYS_epoll_wait, SYS_epoll_pwait].contains(&call) && milliseconds > 0)
        .then_some(milliseconds * MILLISECOND)
}
