//! Timers that end in a signal. The keeper runs these itself, and the kernel's are never armed.

use std::collections::HashMap;

use libc::*;

use super::{Action, MICROSECOND, MILLISECOND, Offsets, Pending, SECOND, nanos, split};
use crate::sys;
use crate::tracer::{Memory, Tasks};

/// A process, and one of its POSIX timers or else its `alarm`.
type Key = (i32, Option<i32>);

#[derive(Clone, Copy, Default)]
struct Alarm {
    clock: clockid_t,
    /// Zero sends nothing.
    signal: c_int,
    thread: Option<i32>,
    value: u64,
    deadline: Option<i64>,
    length: i64,
    interval: i64,
}

/// A `timer_create` whose id the kernel has yet to give.
pub(crate) struct Creation {
    clock: clockid_t,
    event: u64,
    id_address: u64,
}

#[derive(Default)]
pub(super) struct Alarms(HashMap<Key, Alarm>);

impl Alarm {
    fn set(&mut self, now: i64, length: Option<i64>, interval: i64) {
        (self.deadline, self.length, self.interval) =
            (length.map(|length| now + length), length.unwrap_or(0), interval);
    }

    /// Writes the interval and the time left, where the caller gave an address.
    fn report(&self, memory: Memory, address: u64, now: i64, unit: i64) -> Option<()> {
        let left = self.deadline.map_or(0, |deadline| (deadline - now).max(unit));
        let ([a, b], [c, d]) = (split(self.interval, unit), split(left, unit));
        if address == 0 { Some(()) } else { memory.write_words(address, [a, b, c, d]) }
    }
}

/// An interval, and the first expiry unless that is zero.
fn read_setting(memory: Memory, address: u64, unit: i64) -> Option<(i64, Option<i64>)> {
    let [a, b, c, d] = if address == 0 { [0; 4] } else { memory.words(address)? };
    Some((nanos([a, b], unit)?, Some(nanos([c, d], unit)?).filter(|first| *first > 0)))
}

impl Alarms {
    #[allow(non_upper_case_globals, reason = "these are libc's names")]
    pub(super) fn enter(
        &mut self,
        process: i32,
        memory: Memory,
        call: c_long,
        a: [u64; 6],
        offsets: Offsets,
    ) -> Option<Action> {
        let now = offsets.now();
        let timer = (process, Some(a[0] as i32));
        match call {
            SYS_alarm => {
                let alarm = self.plain(process);
                let left =
                    alarm.deadline.map_or(0, |deadline| ((deadline - now + SECOND / 2) / SECOND).max(1));
                alarm.set(now, Some(i64::from(a[0] as u32) * SECOND).filter(|length| *length > 0), 0);
                return Some(Action::Answer(left));
            }
            SYS_getitimer => self.plain(process).report(memory, a[1], now, MICROSECOND)?,
            SYS_setitimer => {
                let (interval, first) = read_setting(memory, a[1], MICROSECOND)?;
                self.plain(process).report(memory, a[2], now, MICROSECOND);
                self.plain(process).set(now, first, interval);
            }
            SYS_timer_create => {
                let creation = Creation { clock: a[0] as clockid_t, event: a[1], id_address: a[2] };
                return offsets.read(creation.clock).and(Some(Action::Await(Pending::TimerCreate(creation))));
            }
            SYS_timer_gettime => self.0.get(&timer)?.report(memory, a[1], now, 1)?,
            SYS_timer_settime => {
                let alarm = self.0.get_mut(&timer)?;
                let (interval, first) = read_setting(memory, a[2], 1)?;
                let origin = if a[1] as c_int & TIMER_ABSTIME != 0 { offsets.read(alarm.clock)? } else { 0 };
                alarm.report(memory, a[3], now, 1);
                alarm.set(now, first.map(|first| (first - origin).max(0)), interval);
            }
            _ => return self.0.remove(&timer).and(None),
        }
        Some(Action::Answer(0))
    }

    fn plain(&mut self, process: i32) -> &mut Alarm {
        self.0.entry((process, None)).or_insert(Alarm { signal: SIGALRM, ..Alarm::default() })
    }

    pub(super) fn created(
        &mut self,
        process: i32,
        tasks: &Tasks,
        memory: Memory,
        creation: Creation,
    ) -> Option<()> {
        let mut id = [0; 4];
        memory.read(creation.id_address, &mut id)?;
        let id = i32::from_ne_bytes(id);
        let mut alarm =
            Alarm { clock: creation.clock, signal: SIGALRM, value: id as u64, ..Alarm::default() };
        if creation.event != 0 {
            let [value, signal_and_manner, thread] = memory.words(creation.event)?;
            let manner = (signal_and_manner >> 32) as c_int;
            alarm.value = value as u64;
            alarm.signal = if manner == SIGEV_NONE { 0 } else { signal_and_manner as c_int };
            if manner & SIGEV_THREAD_ID != 0 {
                alarm.thread =
                    Some(*tasks.threads.iter().find(|(_, task)| task.inner_id == thread as u32)?.0);
            }
        }
        self.0.insert((process, Some(id)), alarm);
        Some(())
    }

    /// Gives the next deadline.
    pub(super) fn fire_due(&mut self, now: i64) -> Option<i64> {
        let mut due: Vec<_> =
            self.0.iter_mut().filter(|(_, alarm)| alarm.deadline.is_some_and(|at| at <= now)).collect();
        due.sort_by_key(|(_, alarm)| alarm.deadline);
        for ((process, timer), alarm) in due {
            match timer {
                Some(id) => sys::send_timer_signal(*process, alarm.thread, alarm.signal, *id, alarm.value),
                None => sys::kill(*process, SIGALRM),
            }
            // The floor keeps a tiny interval from making the keeper spin.
            let interval = alarm.interval.max(MILLISECOND);
            let overdue = (now - alarm.deadline.unwrap_or(now)) % interval;
            alarm.set(now - overdue, (alarm.interval > 0).then_some(interval), alarm.interval);
        }
        self.0.values().filter_map(|alarm| alarm.deadline).min()
    }

    pub(super) fn deadlines(&self) -> impl Iterator<Item = (i64, i64)> {
        self.0.values().filter_map(|alarm| Some((alarm.deadline?, alarm.length)))
    }

    /// POSIX timers end at `exec`, and an alarm does not.
    pub(super) fn executed(&mut self, process: i32) {
        self.0.retain(|(owner, timer), _| *owner != process || timer.is_none());
    }

    pub(super) fn forget(&mut self, process: i32) {
        self.0.retain(|(owner, _), _| *owner != process);
    }
}
