//! Decides when the box's clock skips, and how far.
//!
//! It skips only while the box and the gateway both sleep, so no request is ever in flight. It
//! goes from timer to timer, but passes over the ticks of a heartbeat in ever longer strides.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use quaranta_record::Idled;

use crate::message::{Look, Rest, RestState, Timer};
use crate::procfs::StatFile;
use crate::{Sandbox, sys};

/// How long one call of [`Pacer::pass_time`] may last.
const SLICE: Duration = Duration::from_millis(20);
/// A stride, as a share of the time passed so far. A timer behind a heartbeat is at most this late.
const STRIDE: f64 = 0.015;
const LEAST_STRIDE: Duration = Duration::from_millis(50);
/// A timer that is due this soon could fire in real time, between the look and the skip.
const IMMINENT: Duration = Duration::from_millis(50);
/// Timers this slow get each of their ticks, until real time runs short.
const SLOW_TICK: Duration = Duration::from_secs(30 * 60);
/// Runtimes round their time-outs, either way, so a slow timer is skipped past by this much.
const ROUNDING: Duration = Duration::from_millis(10);
/// After this much real time in one wait, strides grow.
const AMPLE: Duration = Duration::from_secs(12);
/// Until this much real time in one wait, no stride is longer than an hour.
const PUNCTUAL: Duration = Duration::from_secs(4);
const HOUR: Duration = Duration::from_secs(3600);
/// After activity, this many skips go exactly from timer to timer, so a short wait in a request
/// ends before its time-out does.
const EXACT_AFTER_ACTIVITY: u32 = 8;
const EXACT_IN_ALL: u32 = 400;
/// A timer that a call set for at most this long fires within that call.
const AFTERGLOW: Duration = Duration::from_millis(250);
const AFTERGLOW_IN_ALL: Duration = Duration::from_secs(15);
/// How long a call's leftover work is waited for.
const SETTLING: Duration = Duration::from_millis(400);

/// What to do about a thread that runs on and on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WhenBusy {
    /// It has work to finish, such as a build.
    Wait,
    /// It may be waiting by spinning, so the clock moves on under it.
    CarryForward,
}

pub struct Pacer {
    gateway: Option<(i32, StatFile)>,
    gateway_is_working: Arc<AtomicBool>,
    real_time: bool,
    passage: Passage,
    exact_skips: u32,
    exact_skips_left: u32,
    afterglow_left: Duration,
    /// Deadlines that were already set when the last call ended.
    known_deadlines: Vec<Duration>,
    seen_activity: (u64, Option<i64>),
    last_calm: Instant,
    is_doubting: bool,
}

/// One wait, up to one time on the box's clock.
struct Passage {
    from: Duration,
    until: Duration,
    began: Instant,
    /// The nearest deadline that a slow timer had. A runtime may set that timer anew as it nears,
    /// and it would then pass for a heartbeat.
    appointment: Option<Duration>,
    nudges: u32,
    /// When the last skip began, if it was a nudge.
    nudged_at: Option<Instant>,
    /// The real time that nudges took. It must cost no scheduled job its hour.
    nudging: Duration,
    idled: Idled,
}

impl Pacer {
    /// `gateway_thread` is the kernel's id of the one thread that serves the box's network.
    pub fn new(gateway_thread: Option<i32>, real_time: bool) -> Self {
        Self {
            gateway: gateway_thread
                .map(|id| (id, StatFile::at(format!("/proc/self/task/{id}/stat").as_ref()))),
            gateway_is_working: Arc::default(),
            real_time,
            passage: Passage::new(Duration::ZERO, Duration::ZERO),
            exact_skips: 0,
            exact_skips_left: EXACT_IN_ALL,
            afterglow_left: AFTERGLOW_IN_ALL,
            known_deadlines: Vec::new(),
            seen_activity: (0, None),
            last_calm: Instant::now(),
            is_doubting: false,
        }
    }

    /// While `flag` is set the gateway counts as awake, as when it waits for the recorder's lock.
    pub fn heeding(self, flag: Arc<AtomicBool>) -> Self {
        Self { gateway_is_working: flag, ..self }
    }

    /// Whether the box and the gateway are asleep at this moment.
    pub fn is_asleep(&mut self, sandbox: &Sandbox) -> bool {
        self.advance(sandbox, Duration::ZERO, Duration::ZERO, Look::Thorough)
            .is_some_and(|rest| rest.state == RestState::Asleep)
    }

    /// Returns once what a call set going has happened and has been recorded, or soon after
    /// `needs_caller` holds.
    pub fn settle(&mut self, sandbox: &Sandbox, needs_caller: impl Fn() -> bool) {
        let (began, horizon) = (Instant::now(), sandbox.elapsed() + AFTERGLOW);
        let (mut skip, mut skips, mut look) = (Duration::ZERO, 0, Look::Quick);
        while began.elapsed() < SETTLING && !sandbox.has_ended() {
            let Some(rest) = self.advance(sandbox, std::mem::take(&mut skip), SLICE, look) else { continue };
            let now = sandbox.elapsed();
            let is_new = |timer: &&Timer| {
                self.known_deadlines.iter().all(|known| known.abs_diff(now + timer.remaining).as_millis() > 3)
            };
            let may_skip = !self.real_time && skips < 3 && rest.state == RestState::Asleep && !needs_caller();
            match rest.timers.first().filter(is_new).map(|timer| timer.remaining) {
                Some(remaining)
                    if may_skip && now + remaining < horizon && remaining < self.afterglow_left =>
                {
                    if std::mem::replace(&mut look, Look::Thorough) == Look::Thorough {
                        self.afterglow_left -= remaining;
                        (skip, skips) = (remaining, skips + 1);
                    }
                }
                _ => {
                    self.known_deadlines = rest.timers.iter().map(|timer| now + timer.remaining).collect();
                    return;
                }
            }
        }
    }

    /// Lets the clock run towards `until`, and says whether it got there. It returns within a
    /// moment, and skips nothing while `needs_caller` holds.
    pub fn pass_time(
        &mut self,
        sandbox: &Sandbox,
        until: Duration,
        when_busy: WhenBusy,
        needs_caller: impl Fn() -> bool,
    ) -> bool {
        if self.passage.until != until {
            self.is_doubting = false;
            self.passage = Passage::new(sandbox.elapsed(), until);
        }
        let began = Instant::now();
        let (mut skip, mut is_first) = (Duration::ZERO, true);
        while !sandbox.has_ended() {
            let rest = match self.real_time {
                false => self.advance(sandbox, std::mem::take(&mut skip), SLICE, Look::Thorough),
                true => None,
            };
            let now = sandbox.elapsed();
            self.passage.idled.seconds = (now - self.passage.from).as_secs_f64();
            // However slow the host, a box that is found asleep gets its skip.
            let is_owed = std::mem::take(&mut is_first) && rest.is_some();
            if now >= until || needs_caller() || (began.elapsed() >= SLICE && !is_owed) {
                return now >= until;
            }
            match rest {
                Some(rest) if rest.state == RestState::Restless && when_busy == WhenBusy::Wait => {
                    std::thread::sleep(SLICE / 4)
                }
                Some(rest) if self.doubts(&rest, when_busy) => std::thread::sleep(SLICE / 4),
                Some(rest) => skip = self.next_skip(&rest, now, sandbox.date()),
                None if self.real_time => std::thread::sleep((until - now).min(SLICE)),
                None => {}
            }
        }
        false
    }

    /// How the last wait went.
    pub fn idled(&self) -> Idled {
        self.passage.idled.clone()
    }

    /// On a loaded host, a process that is about to exit can look asleep for a moment. Before a long
    /// skip, which would put what follows into the wrong phase, the box must be seen asleep twice.
    fn doubts(&mut self, rest: &Rest, when_busy: WhenBusy) -> bool {
        let long = if when_busy == WhenBusy::Wait { Duration::from_secs(1) } else { 4 * SLOW_TICK };
        let is_long =
            rest.state == RestState::Asleep && rest.timers.iter().all(|timer| timer.remaining > long);
        self.is_doubting = is_long && !rest.is_empty && !self.is_doubting;
        self.is_doubting
    }

    fn next_skip(&mut self, rest: &Rest, now: Duration, date: Duration) -> Duration {
        let is_exact = self.exact_skips > 0 && self.exact_skips_left > 0 && rest.state == RestState::Asleep;
        if is_exact {
            (self.exact_skips, self.exact_skips_left) = (self.exact_skips - 1, self.exact_skips_left - 1);
        }
        let spent = self.passage.began.elapsed();
        let is_punctual = spent < PUNCTUAL + self.passage.nudging;
        let stride = match stride(now - self.passage.from, spent, rest.state) {
            _ if is_exact => Duration::ZERO,
            stride if rest.state == RestState::Asleep && (stride < HOUR || is_punctual) => {
                meeting_the_hour(stride, date)
            }
            stride => stride,
        };
        let stride = self.passage.stride_or_nudge(rest, stride);
        let skip = self.passage.skip_length(rest, now, stride, spent);
        let idled = &mut self.passage.idled;
        idled.skipped_seconds += skip.as_secs_f64();
        idled.ticks_dropped |= rest.timers.iter().any(|timer| timer.remaining + timer.length < skip);
        idled.forced |= rest.state == RestState::Restless;
        skip
    }

    /// Gives the box's timers if, after the skip, it and the gateway came to rest together.
    fn advance(&mut self, sandbox: &Sandbox, skip: Duration, patience: Duration, look: Look) -> Option<Rest> {
        let before = self.gateway_mark();
        let rest = sandbox.advance(skip, patience, look).filter(|rest| rest.state != RestState::Busy);
        self.is_doubting &= rest.is_some();
        let rest = rest?;
        let activity = (sandbox.activity(), self.gateway_mark());
        if std::mem::replace(&mut self.seen_activity, activity) != activity {
            self.exact_skips = EXACT_AFTER_ACTIVITY;
        }
        if before.is_some() && before == activity.1 {
            self.last_calm = Instant::now();
            return Some(rest);
        }
        std::thread::yield_now();
        // A thread that never sleeps may also never stop sending.
        (rest.state == RestState::Restless && self.last_calm.elapsed() > Duration::from_secs(1))
            .then_some(rest)
    }

    /// Nothing while the gateway runs; else a number that changes whenever it has run.
    fn gateway_mark(&self) -> Option<i64> {
        let Some((thread, stat)) = &self.gateway else { return Some(0) };
        let is_awake = stat.is_working() || self.gateway_is_working.load(Ordering::SeqCst);
        (!is_awake).then(|| sys::thread_time(*thread))
    }
}

impl Passage {
    fn new(from: Duration, until: Duration) -> Self {
        Self {
            from,
            until,
            began: Instant::now(),
            appointment: None,
            nudges: 0,
            nudged_at: None,
            nudging: Duration::ZERO,
            idled: Idled::default(),
        }
    }

    /// A stride would time out the request of an imminent timer, so a short skip comes first. That is
    /// common where strides are as long as the timer's period. Nudges vary, so as to match no period.
    fn stride_or_nudge(&mut self, rest: &Rest, stride: Duration) -> Duration {
        let is_imminent = rest.timers.first().is_some_and(|timer| timer.remaining < IMMINENT);
        let nudge = IMMINENT + Duration::from_millis(u64::from(self.nudges) * 123 % 199);
        if let Some(at) = self.nudged_at.take() {
            self.nudging += at.elapsed();
        } else if is_imminent && stride > 4 * nudge && rest.state == RestState::Asleep {
            (self.nudges, self.nudged_at) = (self.nudges.wrapping_add(1), Some(Instant::now()));
            return nudge;
        }
        stride
    }

    /// Up to the first slow timer, or a stride past the first fast one, whichever is nearer.
    fn skip_length(&mut self, rest: &Rest, now: Duration, stride: Duration, spent: Duration) -> Duration {
        let slow = if spent < AMPLE { stride.min(SLOW_TICK) } else { stride };
        let makes_appointment = |timer: &&Timer| timer.length >= slow.max(SLOW_TICK);
        let made = rest.timers.iter().filter(makes_appointment).map(|timer| now + timer.remaining + ROUNDING);
        self.appointment = made.chain(self.appointment).filter(|at| *at > now).min();
        let limit = self.appointment.map_or(self.until, |at| at.min(self.until)) - now;
        let bound =
            |timer: &Timer| if timer.length >= slow { timer.remaining } else { timer.remaining.max(stride) };
        let others = rest.timers.iter().filter(|timer| !makes_appointment(timer)).map(bound);
        let restless = (rest.state == RestState::Restless).then_some(stride);
        others.chain(restless).fold(limit, Duration::min)
    }
}

fn stride(passed: Duration, spent: Duration, state: RestState) -> Duration {
    let (share, least, ample) = match state {
        RestState::Restless => (4.0 * STRIDE, SLOW_TICK, 3 * AMPLE),
        _ => (STRIDE, LEAST_STRIDE, AMPLE),
    };
    let haste = (spent.saturating_sub(ample).as_secs_f64() / 2.0).exp2();
    passed.mul_f64((share * haste).min(0.3)).max(least)
}

/// A scheduler runs a job only if it wakes in the right second, and most jobs are set for a full hour.
fn meeting_the_hour(stride: Duration, date: Duration) -> Duration {
    let left =
        HOUR - Duration::from_nanos((date.saturating_sub(ROUNDING).as_nanos() % HOUR.as_nanos()) as u64);
    // Evenly, so that the last stride is long enough for the heartbeat to fall due.
    left.div_f64(left.div_duration_f64(stride).ceil()) + Duration::from_micros(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: Duration = Duration::from_secs(86_400);
    const MILLISECOND: Duration = Duration::from_millis(1);

    /// When each skip ends. `timers_at` is the box: it wakes at a time, and gives its timers.
    fn stops(spent: Duration, mut timers_at: impl FnMut(Duration) -> Vec<Timer>) -> Vec<Duration> {
        let (mut passage, mut now, mut stops) =
            (Passage::new(Duration::ZERO, 40 * DAY), Duration::ZERO, vec![]);
        while now < passage.until {
            let rest = Rest { state: RestState::Asleep, timers: timers_at(now), is_empty: false };
            now += passage.skip_length(&rest, now, stride(now, spent, rest.state), spent);
            stops.push(now);
        }
        stops
    }

    fn repeating(periods: &[Duration]) -> impl FnMut(Duration) -> Vec<Timer> {
        let mut deadlines = periods.to_vec();
        move |now| {
            let timers = deadlines.iter_mut().zip(periods).map(|(at, period)| {
                *at = if *at <= now { now + *period } else { *at };
                Timer { remaining: *at - now, length: *period }
            });
            timers.collect()
        }
    }

    fn stops_at(stops: &[Duration], due: Duration) -> bool {
        stops.iter().any(|stop| (due..=due + ROUNDING).contains(stop))
    }

    #[test]
    fn a_heartbeat_neither_stalls_the_skip_nor_moves_a_later_timer() {
        let stops = stops(Duration::ZERO, repeating(&[MILLISECOND, 14 * DAY]));
        assert!(stops.len() < 1200, "{}", stops.len());
        assert!(stops_at(&stops, 14 * DAY));
    }

    #[test]
    fn a_gateway_that_sleeps_in_the_middle_of_its_work_is_awake() {
        let flag = Arc::new(AtomicBool::new(true));
        // No thread has this id, so the kernel never calls it awake.
        let pacer = Pacer::new(Some(0), false).heeding(flag.clone());
        assert_eq!(pacer.gateway_mark(), None);
        flag.store(false, Ordering::SeqCst);
        assert!(pacer.gateway_mark().is_some());
    }

    #[test]
    fn a_timer_that_is_about_to_fire_gets_one_short_skip_before_a_stride() {
        let mut passage = Passage::new(Duration::ZERO, DAY);
        let mut strides_for = |remaining| {
            let timers = vec![Timer { remaining, length: remaining }];
            let rest = Rest { state: RestState::Asleep, timers, is_empty: false };
            [(); 4].map(|()| passage.stride_or_nudge(&rest, HOUR))
        };
        assert_eq!(strides_for(2 * MILLISECOND), [50 * MILLISECOND, HOUR, 173 * MILLISECOND, HOUR]);
        assert_eq!(strides_for(1000 * MILLISECOND), [HOUR; 4]);
    }

    #[test]
    fn an_hourly_timer_gets_every_tick() {
        assert_eq!(stops(Duration::ZERO, repeating(&[Duration::from_secs(3600)])).len(), 40 * 24);
    }

    /// As Go does: at each waking it waits anew for what is left, in whole milliseconds.
    #[test]
    fn a_timer_that_is_rounded_down_and_set_anew_is_on_time_on_any_host() {
        let due = 14 * DAY + MILLISECOND / 2;
        for spent in [Duration::ZERO, 10 * AMPLE] {
            let stops = stops(spent, |now| {
                let left = due.checked_sub(now).map(|left| Duration::from_millis(left.as_millis() as u64));
                let waits = left.map(|left| left.max(MILLISECOND)).into_iter().chain([60_000 * MILLISECOND]);
                waits.map(|length| Timer { remaining: length, length }).collect()
            });
            assert!(stops_at(&stops, due));
        }
    }
}
