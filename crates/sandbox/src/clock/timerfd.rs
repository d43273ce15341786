//! Timers behind descriptors. The kernel runs them, and the keeper sets them anew after a skip.

use std::collections::HashMap;
use std::os::fd::{AsFd, OwnedFd};

use nix::poll::{PollFd, PollFlags, ppoll};

use super::{Offsets, SECOND, nanos, split};
use crate::sys;
use crate::tracer::{Memory, Tasks, interrupt};

/// An absolute time beyond this is a date, since no machine has been up for thirty years.
const DATES_START: i64 = 1_000_000_000 * SECOND;

#[derive(Clone, Copy)]
struct Armed {
    deadline: i64,
    length: i64,
    interval: i64,
}

/// A `timerfd_settime` under way.
pub(crate) struct Setting {
    fd: i32,
    armed: Option<Armed>,
    /// The caller's own setting and its address, to be put back.
    original: Option<(u64, [i64; 4])>,
}

impl Setting {
    /// Turns an absolute time on the box's clock into one on the kernel's, in place.
    pub(super) fn translate(memory: Memory, arguments: [u64; 6], offsets: Offsets) -> Option<Self> {
        let [fd, flags, address, ..] = arguments;
        let given @ [a, b, c, d] = memory.words(address)?;
        let (interval, first) = (nanos([a, b], 1)?, nanos([c, d], 1)?);
        let (mut length, mut original) = (first, None);
        if first > 0 && flags as i32 & libc::TFD_TIMER_ABSTIME != 0 {
            let (clock, offset) = match first > DATES_START {
                true => (libc::CLOCK_REALTIME, offsets.wall),
                false => (libc::CLOCK_MONOTONIC, offsets.steady),
            };
            length = (first - offsets.read(clock)?).max(0);
            let [c, d] = split((first - offset).max(1), 1);
            memory.write_words(address, [a, b, c, d])?;
            original = Some((address, given));
        }
        let armed = (first > 0).then(|| Armed { deadline: offsets.now() + length, length, interval });
        Some(Self { fd: fd as i32, armed, original })
    }
}

#[derive(Default)]
pub(super) struct Timerfds {
    /// By process and descriptor. No copy is held, which would keep a closed timer alive.
    armed: HashMap<(i32, i32), Armed>,
    are_late: bool,
    /// Those that their own process must set anew, by process and descriptor.
    owed: HashMap<(i32, i32), Armed>,
}

impl Timerfds {
    pub(super) fn set(&mut self, process: i32, memory: Memory, setting: Setting, result: i64) {
        if let Some((address, original)) = setting.original {
            memory.write_words(address, original);
        }
        match setting.armed {
            _ if result != 0 => None,
            Some(armed) => self.armed.insert((process, setting.fd), armed),
            None => self.armed.remove(&(process, setting.fd)),
        };
    }

    pub(super) fn note_skip(&mut self) {
        self.are_late = true;
    }

    /// Gives `false` when the kernel will not lend us a process's descriptors.
    pub(super) fn rearm(&mut self, offsets: Offsets, tasks: &Tasks) -> bool {
        let mut could = true;
        if std::mem::take(&mut self.are_late) {
            self.armed.retain(|(process, fd), armed| match sys::borrow_descriptor(*process, *fd) {
                Ok(timer) => rearm(&timer, *armed, offsets).is_some(),
                Err(error) if error.raw_os_error() == Some(libc::ENOSYS) => {
                    self.owed.insert((*process, *fd), *armed);
                    tasks.one_per_process().get(process).into_iter().for_each(|task| interrupt(*task));
                    true
                }
                Err(error) => {
                    could &= matches!(error.raw_os_error(), Some(libc::EBADF | libc::ESRCH));
                    false
                }
            });
        }
        could
    }

    pub(super) fn is_owed_by(&self, process: i32) -> bool {
        self.owed.keys().any(|(owner, _)| *owner == process)
    }

    /// A descriptor, and the relative setting that it should have now.
    pub(super) fn take_owed(&mut self, process: i32, offsets: Offsets) -> Option<(i32, [i64; 4])> {
        let ((_, fd), armed) = self.owed.extract_if(|(owner, _), _| *owner == process).next()?;
        let ([a, b], [c, d]) = (split(armed.interval, 1), split((armed.deadline - offsets.now()).max(1), 1));
        Some((fd, [a, b, c, d]))
    }

    /// Also moves each timer past the expiries that have gone by.
    pub(super) fn deadlines(&mut self, now: i64) -> impl Iterator<Item = (i64, i64)> {
        self.armed.retain(|_, armed| {
            if armed.deadline <= now && armed.interval > 0 {
                armed.deadline = now + armed.interval - (now - armed.deadline) % armed.interval;
                armed.length = armed.interval;
            }
            armed.deadline > now
        });
        self.armed.values().map(|armed| (armed.deadline, armed.length))
    }

    pub(super) fn forget(&mut self, process: i32) {
        self.armed.retain(|(owner, _), _| *owner != process);
        self.owed.retain(|(owner, _), _| *owner != process);
    }
}

fn rearm(timer: &OwnedFd, armed: Armed, offsets: Offsets) -> Option<()> {
    // It may have run out or been closed since, and its number reused.
    let [a, b, ..] = sys::timerfd_get(timer.as_fd()).ok().filter(|[.., c, d]| (*c, *d) != (0, 0))?;
    let info =
        std::fs::read_to_string(format!("/proc/self/fdinfo/{}", std::os::fd::AsRawFd::as_raw_fd(timer)))
            .ok()?;
    let clock = crate::procfs::field(&info, "clockid")? as libc::clockid_t;
    let left = armed.deadline - offsets.now();
    // From a time in the past, the kernel counts the expiries that were skipped.
    let [c, d] = split((sys::clock_nanos(clock) + left).max(1), 1);
    sys::timerfd_set_absolute(timer.as_fd(), [a, b, c, d]).ok()?;
    if left <= 0 {
        // It goes off in an interrupt, and the box must not look asleep before then.
        let _ = ppoll(
            &mut [PollFd::new(timer.as_fd(), PollFlags::POLLIN)],
            Some(super::duration(300_000).into()),
            None,
        );
    }
    Some(())
}
