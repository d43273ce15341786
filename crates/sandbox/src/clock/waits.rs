//! Calls that wait with a time-out, ended by the keeper when that has passed on the box's clock.

use std::collections::HashMap;

use libc::*;

use super::{MICROSECOND, MILLISECOND, Offsets, nanos, split};
use crate::arch::SYS_FUTEX_WAIT;
use crate::tracer::{Memory, interrupt};

/// What the kernel returns for a call that it will restart: the last of them through
/// `restart_syscall`, with a deadline that only the kernel remembers.
const RESTARTS: std::ops::RangeInclusive<i64> = RESTART_WITH_BLOCK..=-512;
const RESTART_WITH_BLOCK: i64 = -516;

#[derive(Clone, Copy)]
struct Wait {
    deadline: i64,
    length: i64,
    /// The call's result when it times out.
    timed_out: c_int,
    /// Where the call reports the time that was left, and in which unit.
    remainder: Option<(u64, i64)>,
    /// A `select`'s count of descriptors and its three sets, which a time-out empties.
    sets: Option<(u32, [u64; 3])>,
    /// The kernel's own timer would go off too late.
    kernel_is_late: bool,
    is_ending: bool,
}

impl Wait {
    fn until(deadline: i64, length: i64, timed_out: c_int) -> Self {
        Self {
            deadline,
            length,
            timed_out,
            remainder: None,
            sets: None,
            kernel_is_late: false,
            is_ending: false,
        }
    }
}

#[derive(Default)]
pub(super) struct Waits {
    active: HashMap<i32, Wait>,
    to_restart: HashMap<i32, Wait>,
}

impl Waits {
    pub(super) fn begin(
        &mut self,
        memory: Memory,
        call: c_long,
        arguments: [u64; 6],
        offsets: Offsets,
    ) -> Option<()> {
        let wait = if call == SYS_restart_syscall {
            Wait { kernel_is_late: true, is_ending: false, ..self.to_restart.remove(&memory.task)? }
        } else {
            decode(memory, call, arguments, offsets)?
        };
        self.active.insert(memory.task, wait);
        Some(())
    }

    /// An `epoll` wait that has been made again, with the whole of its time-out.
    pub(super) fn take_over(&mut self, task: i32, deadline: i64, length: i64) {
        self.active.insert(task, Wait { kernel_is_late: true, ..Wait::until(deadline, length, 0) });
    }

    /// Gives the result that the call should have, if the kernel's is wrong.
    pub(super) fn end(&mut self, memory: Memory, result: i64, now: i64) -> Option<i64> {
        let wait = self.active.remove(&memory.task)?;
        let was_interrupted = result == -i64::from(EINTR) || RESTARTS.contains(&result);
        if let Some((address, unit)) =
            wait.remainder.filter(|_| wait.kernel_is_late && (was_interrupted || result > 0))
        {
            memory.write_words(address, split(wait.deadline - now, unit));
        }
        if was_interrupted && wait.deadline <= now {
            if let Some((count, sets)) = wait.sets {
                let zeros = vec![0; count.min(1 << 16).div_ceil(64) as usize * 8];
                sets.into_iter().filter(|set| *set != 0).for_each(|set| _ = memory.write(set, &zeros));
            }
            return Some(wait.timed_out.into());
        }
        if result == RESTART_WITH_BLOCK {
            self.to_restart.insert(memory.task, wait);
        }
        None
    }

    pub(super) fn note_skip(&mut self) {
        self.active.values_mut().for_each(|wait| wait.kernel_is_late = true);
    }

    /// Gives the next deadline that the kernel will not keep.
    pub(super) fn end_due(&mut self, now: i64) -> Option<i64> {
        let late = self.active.iter_mut().filter(|(_, wait)| wait.kernel_is_late && !wait.is_ending);
        let (mut due, later): (Vec<_>, Vec<_>) = late.partition(|(_, wait)| wait.deadline <= now);
        due.sort_by_key(|(_, wait)| wait.deadline);
        for (task, wait) in due {
            wait.is_ending = true;
            interrupt(*task);
        }
        later.iter().map(|(_, wait)| wait.deadline).min()
    }

    pub(super) fn any_ending(&self) -> bool {
        self.active.values().any(|wait| wait.is_ending)
    }

    pub(super) fn deadlines(&self) -> impl Iterator<Item = (i64, i64)> {
        self.active.values().map(|wait| (wait.deadline, wait.length))
    }

    pub(super) fn forget(&mut self, task: i32) {
        self.active.remove(&task);
        self.to_restart.remove(&task);
    }
}

#[allow(non_upper_case_globals, reason = "these are libc's names")]
fn decode(memory: Memory, call: c_long, a: [u64; 6], offsets: Offsets) -> Option<Wait> {
    let lasting =
        |length: i64, timed_out: c_int| Wait::until(offsets.now().saturating_add(length), length, timed_out);
    let time = |at: usize, unit: i64| nanos(memory.words(a[at])?, unit);
    let relative =
        |at: usize, unit: i64, timed_out: c_int| Some(lasting(time(at, unit).filter(|t| *t > 0)?, timed_out));
    let absolute = |at: usize, clock: clockid_t, timed_out: c_int| {
        Some(Wait {
            kernel_is_late: true,
            ..lasting((time(at, 1)? - offsets.read(clock)?).max(0), timed_out)
        })
    };
    let reporting =
        |wait: Wait, at: usize, unit: i64| Wait { remainder: (a[at] != 0).then_some((a[at], unit)), ..wait };
    let select = |unit: i64| {
        Some(Wait {
            sets: Some((a[0] as u32, [a[1], a[2], a[3]])),
            ..reporting(relative(4, unit, 0)?, 4, unit)
        })
    };
    let milliseconds = |at: usize| Some(lasting(i64::from(a[at] as i32) * MILLISECOND, 0));

    match call {
        SYS_nanosleep => Some(reporting(relative(0, 1, 0)?, 1, 1)),
        SYS_clock_nanosleep if a[1] as c_int & TIMER_ABSTIME != 0 => absolute(2, a[0] as clockid_t, 0),
        SYS_clock_nanosleep => offsets.read(a[0] as clockid_t).and(Some(reporting(relative(2, 1, 0)?, 3, 1))),
        SYS_epoll_wait | SYS_epoll_pwait => milliseconds(3),
        SYS_epoll_pwait2 => relative(3, 1, 0),
        SYS_poll => milliseconds(2),
        SYS_ppoll => Some(reporting(relative(2, 1, 0)?, 2, 1)),
        SYS_select => select(MICROSECOND),
        SYS_pselect6 => select(1),
        SYS_rt_sigtimedwait => relative(2, 1, -EAGAIN),
        SYS_semtimedop => relative(3, 1, -EAGAIN),
        SYS_mq_timedsend | SYS_mq_timedreceive => absolute(4, CLOCK_REALTIME, -ETIMEDOUT),
        SYS_futex_waitv => absolute(3, a[4] as clockid_t, -ETIMEDOUT),
        SYS_FUTEX_WAIT => absolute(4, a[5] as clockid_t, -ETIMEDOUT),
        SYS_futex => {
            let clock =
                if a[1] as c_int & FUTEX_CLOCK_REALTIME != 0 { CLOCK_REALTIME } else { CLOCK_MONOTONIC };
            match a[1] as c_int & FUTEX_CMD_MASK {
                FUTEX_WAIT => relative(3, 1, -ETIMEDOUT),
                FUTEX_WAIT_BITSET | FUTEX_WAIT_REQUEUE_PI | FUTEX_LOCK_PI2 => absolute(3, clock, -ETIMEDOUT),
                FUTEX_LOCK_PI => absolute(3, CLOCK_REALTIME, -ETIMEDOUT),
                _ => None,
            }
        }
        _ => None,
    }
}
