//! One clock for the whole box.
//!
//! Each process's vDSO is patched to add an offset that the keeper holds. The offset is never
//! negative, so the kernel's own timers can only be late; the keeper ends each timed wait when it
//! is due on the box's clock. Skipping time is then only a matter of raising the offset.

mod alarms;
mod elf;
mod polls;
mod quiet;
mod stamps;
mod timerfd;
mod vdso;
mod waits;

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use libc::*;
use quaranta_record::{Event, Remark, Runtime};

use crate::arch::{CLOCK_MARK, Registers, SYS_FUTEX_WAIT};
use crate::boundary::filter::When;
use crate::message::Timer;
use crate::tracer::{Memory, StatBuffer, Tasks};
use crate::{Spec, sys};
use alarms::Alarms;
use polls::Polls;
pub(crate) use polls::STOPS as POLL_STOPS;
pub(crate) use polls::Seen;
pub(crate) use quiet::Quiet;
use stamps::Stamps;
use timerfd::Timerfds;
use vdso::Vdsos;
use waits::Waits;

const SECOND: i64 = 1_000_000_000;
const MICROSECOND: i64 = 1_000;
const MILLISECOND: i64 = 1_000_000;

/// The clocks that tell the date, one bit each.
pub(crate) const WALL_CLOCKS: u32 =
    1 << CLOCK_REALTIME | 1 << CLOCK_REALTIME_COARSE | 1 << CLOCK_REALTIME_ALARM | 1 << CLOCK_TAI;

pub(crate) const STOPS: &[(c_long, When)] = &[
    (SYS_clock_gettime, When::IsNot(5, CLOCK_MARK)),
    (SYS_futex, When::NotNull(3)),
    (SYS_epoll_pwait2, When::NotNull(3)),
    (SYS_poll, When::Positive(2)),
    (SYS_ppoll, When::NotNull(2)),
    (SYS_select, When::NotNull(4)),
    (SYS_pselect6, When::NotNull(4)),
    (SYS_rt_sigtimedwait, When::NotNull(2)),
    (SYS_semtimedop, When::NotNull(3)),
    (SYS_mq_timedsend, When::NotNull(4)),
    (SYS_mq_timedreceive, When::NotNull(4)),
    (SYS_futex_waitv, When::NotNull(3)),
    (SYS_FUTEX_WAIT, When::NotNull(4)),
    (SYS_nanosleep, When::Always),
    (SYS_clock_nanosleep, When::Always),
    (SYS_restart_syscall, When::Always),
    (SYS_gettimeofday, When::Always),
    (SYS_time, When::Always),
    (SYS_sysinfo, When::Always),
    (SYS_alarm, When::Always),
    (SYS_setitimer, When::Is(0, ITIMER_REAL as u32)),
    (SYS_getitimer, When::Is(0, ITIMER_REAL as u32)),
    (SYS_timer_create, When::Always),
    (SYS_timer_settime, When::Always),
    (SYS_timer_gettime, When::Always),
    (SYS_timer_delete, When::Always),
    (SYS_timerfd_settime, When::Always),
];

/// What to do with a call at its entry.
pub(crate) enum Action {
    Pass,
    /// The call is not made, and returns this.
    Answer(i64),
    Await(Pending),
}

/// What to do with a thread whose wait began with no stop.
pub(crate) enum Takeover {
    GoOnWith(Box<Registers>),
    Await(Pending),
}

pub(crate) enum Pending {
    Wait,
    Sysinfo(u64),
    TimerCreate(alarms::Creation),
    Timerfd(timerfd::Setting),
}

/// How far the box's clocks are ahead of the kernel's, in nanoseconds.
#[derive(Clone, Copy)]
struct Offsets {
    wall: i64,
    steady: i64,
}

impl Offsets {
    /// Deadlines are held on this clock.
    fn now(self) -> i64 {
        sys::clock_nanos(CLOCK_MONOTONIC) + self.steady
    }

    /// Nothing for a clock of processor time, which is left alone.
    fn read(self, clock: clockid_t) -> Option<i64> {
        let offset = match clock {
            CLOCK_MONOTONIC
            | CLOCK_MONOTONIC_RAW
            | CLOCK_MONOTONIC_COARSE
            | CLOCK_BOOTTIME
            | CLOCK_BOOTTIME_ALARM => self.steady,
            0..32 if WALL_CLOCKS >> clock & 1 == 1 => self.wall,
            _ => return None,
        };
        Some(sys::clock_nanos(clock) + offset)
    }
}

/// Seconds and a fraction in `unit`s as nanoseconds, or nothing where the kernel would refuse them.
fn nanos([seconds, fraction]: [i64; 2], unit: i64) -> Option<i64> {
    // Far enough for "never", with room left to add to.
    const LONGEST: i64 = 200 * 365 * 86_400;
    (seconds >= 0 && (0..SECOND / unit).contains(&fraction))
        .then(|| seconds.min(LONGEST) * SECOND + fraction * unit)
}

fn split(nanos: i64, unit: i64) -> [i64; 2] {
    [nanos.max(0) / SECOND, nanos.max(0) % SECOND / unit]
}

fn duration(nanos: i64) -> Duration {
    Duration::from_nanos(nanos.max(0) as u64)
}

pub(crate) struct Clock {
    pub(crate) gaps: Vec<Event>,
    offsets: Offsets,
    vdsos: Vdsos,
    waits: Waits,
    polls: Polls,
    alarms: Alarms,
    timerfds: Timerfds,
    stamps: Stamps,
    uptime: File,
}

impl Clock {
    pub(crate) fn new(spec: &Spec, uptime: File) -> io::Result<Self> {
        let trace = &spec.trace;
        let steady = (trace.uptime.as_nanos() as i64 - sys::clock_nanos(CLOCK_BOOTTIME)).max(0);
        let offsets = Offsets { wall: trace.clock_ahead.as_nanos() as i64, steady };
        Ok(Self {
            gaps: Vec::new(),
            offsets,
            vdsos: Vdsos::new().ok_or(io::Error::other("this kernel's vDSO cannot be patched"))?,
            waits: Waits::default(),
            polls: Polls::new(spec.runtime == Runtime::Runsc),
            alarms: Alarms::default(),
            timerfds: Timerfds::default(),
            stamps: Stamps::new(offsets.wall),
            uptime,
        })
    }

    pub(crate) fn wall_offset(&self) -> i64 {
        self.offsets.wall
    }

    pub(crate) fn skip(&mut self, time: Duration, tasks: &Tasks) {
        self.find_waits(tasks);
        let time = time.as_nanos() as i64;
        self.offsets = Offsets { wall: self.offsets.wall + time, steady: self.offsets.steady + time };
        self.stamps.note(self.offsets.wall);
        self.vdsos.publish(self.offsets, tasks);
        self.waits.note_skip();
        self.polls.note_skip();
        self.timerfds.note_skip();
    }

    /// Fires what is due, and gives the time until something next will be.
    pub(crate) fn tick(&mut self, tasks: &Tasks) -> Option<Duration> {
        if self.polls.is_look_due() {
            self.find_waits(tasks);
        }
        // Nothing may wake while some process would still read the old time.
        if !self.vdsos.all_current() {
            return None;
        }
        if !self.timerfds.rearm(self.offsets, tasks) {
            self.gaps.push(Event::Gap(Remark::new("a timerfd ran on real time, and was not skipped")));
        }
        let now = self.offsets.now();
        [self.waits.end_due(now), self.alarms.fire_due(now)]
            .into_iter()
            .flatten()
            .min()
            .map(|at| duration(at - now))
    }

    /// Nothing is due that has yet to take effect.
    pub(crate) fn is_settled(&self) -> bool {
        self.vdsos.all_current() && !self.waits.any_ending() && !self.polls.any_being_taken_over()
    }

    /// Learns of the waits that began with no stop.
    pub(crate) fn find_waits(&mut self, tasks: &Tasks) -> Seen {
        self.polls.look(tasks, || self.offsets.now())
    }

    /// Called at each stop, which may be a step in taking such a wait over.
    pub(crate) fn stopped(&mut self, task: i32, read: impl Fn() -> Option<Registers>) -> Option<Takeover> {
        let has_passed = |deadline: i64| self.vdsos.all_current() && deadline <= self.offsets.now();
        Some(match self.polls.stopped(task, read, has_passed)? {
            polls::Step::GoOnWith(registers) => Takeover::GoOnWith(registers),
            polls::Step::Entered { deadline, length } => {
                self.waits.take_over(task, deadline, length);
                Takeover::Await(Pending::Wait)
            }
        })
    }

    /// The thread must stop at the entry of its next call, whatever that is.
    pub(crate) fn awaits_call(&self, process: i32, task: i32) -> bool {
        self.timerfds.is_owed_by(process) || self.polls.is_repeating(task)
    }

    pub(crate) fn timers(&mut self) -> Vec<Timer> {
        let now = self.offsets.now();
        let mut all: Vec<(i64, i64)> = self
            .waits
            .deadlines()
            .chain(self.polls.deadlines())
            .chain(self.alarms.deadlines())
            .chain(self.timerfds.deadlines(now))
            .collect();
        all.sort_unstable();
        all.into_iter()
            .map(|(at, length)| Timer { remaining: duration(at - now), length: duration(length) })
            .collect()
    }

    #[allow(non_upper_case_globals, reason = "these are libc's names")]
    pub(crate) fn enter(&mut self, process: i32, memory: Memory, registers: &Registers) -> Action {
        let (call, a, offsets) = (registers.call(), registers.arguments(), self.offsets);
        let date = || offsets.read(CLOCK_REALTIME);
        // Where an argument is bad, the call goes to the kernel, which names the error.
        let action = match call {
            SYS_clock_gettime if self.vdsos.fell_back(process, memory, registers.place(), a[0] as _) => None,
            SYS_clock_gettime => offsets
                .read(a[0] as clockid_t)
                .and_then(|now| memory.write_words(a[1], split(now, 1)))
                .map(|()| Action::Answer(0)),
            SYS_gettimeofday => date().and_then(|now| {
                memory.write_words(a[1], [0]);
                memory.write_words(a[0], split(now, MICROSECOND)).map(|()| Action::Answer(0))
            }),
            SYS_time => date().map(|now| {
                memory.write_words(a[0], [now / SECOND]);
                Action::Answer(now / SECOND)
            }),
            SYS_sysinfo => Some(Action::Await(Pending::Sysinfo(a[0]))),
            SYS_timerfd_settime => {
                timerfd::Setting::translate(memory, a, offsets).map(Pending::Timerfd).map(Action::Await)
            }
            SYS_alarm | SYS_setitimer | SYS_getitimer | SYS_timer_create | SYS_timer_settime
            | SYS_timer_gettime | SYS_timer_delete => self.alarms.enter(process, memory, call, a, offsets),
            _ => self.waits.begin(memory, call, a, offsets).map(|()| Action::Await(Pending::Wait)),
        };
        action.unwrap_or(Action::Pass)
    }

    /// Gives the call's new result, if it is to have one.
    pub(crate) fn exit(
        &mut self,
        process: i32,
        tasks: &Tasks,
        task: i32,
        pending: Pending,
        result: i64,
    ) -> Option<i64> {
        let memory = tasks.memory(task);
        match pending {
            Pending::Wait => return self.waits.end(memory, result, self.offsets.now()),
            Pending::Sysinfo(address) => {
                memory.write_words(address, [self.offsets.read(CLOCK_BOOTTIME)? / SECOND])?
            }
            Pending::TimerCreate(creation) if result == 0 => {
                self.alarms.created(process, tasks, memory, creation)?
            }
            Pending::TimerCreate(_) => {}
            Pending::Timerfd(setting) => self.timerfds.set(process, memory, setting, result),
        }
        None
    }

    /// A call that `process` must make for the clock. Its thread is stopped.
    pub(crate) fn next_errand(&mut self, process: i32, memory: Memory) -> Option<(c_long, [u64; 6])> {
        let (fd, setting) = self.timerfds.take_owed(process, self.offsets)?;
        let address = self.vdsos.spare_room(process, size_of_val(&setting))?;
        memory.write_words(address, setting)?;
        Some((SYS_timerfd_settime, [fd as u64, 0, address, 0, 0, 0]))
    }

    pub(crate) fn forked(&mut self, process: i32, memory: Memory) {
        self.vdsos.inherit(process, memory, self.offsets);
    }

    pub(crate) fn executed(&mut self, process: i32, memory: Memory) {
        self.waits.forget(process);
        self.alarms.executed(process);
        if self.vdsos.patch(process, memory, self.offsets).is_none() {
            self.gaps.push(Event::Gap(Remark::new("a process hid its memory, and ran on the real clock")));
        }
    }

    /// Called at each stop, for a process whose memory can be written only then.
    pub(crate) fn catch_up(&mut self, process: i32, memory: Memory) {
        self.vdsos.catch_up(process, memory, self.offsets);
    }

    pub(crate) fn forget(&mut self, task: i32) {
        self.waits.forget(task);
        self.polls.forget(task);
        self.alarms.forget(task);
        self.vdsos.forget(task);
        self.timerfds.forget(task);
    }

    pub(crate) fn correct_file_times(&self, memory: Memory, buffer: StatBuffer, written_at_offset: i64) {
        self.stamps.correct(memory, buffer, written_at_offset);
    }

    pub(crate) fn refresh_uptime(&self) {
        let seconds = self.offsets.read(CLOCK_BOOTTIME).unwrap_or(0) as f64 / SECOND as f64;
        let _ = self.uptime.write_all_at(format!("{seconds:.2} {:.2}\n", seconds * 1.8).as_bytes(), 0);
    }
}
