//! The times of new files. The kernel stamps them with real time, so `stat` results are corrected.

use super::SECOND;
use crate::arch::STAT_TIMES;
use crate::sys;
use crate::tracer::{Memory, StatBuffer};

/// Where the seconds of the four times lie in `struct statx`.
const STATX_TIMES: &[u64] = &[64, 80, 96, 112];
const MOST_REMEMBERED: usize = 50_000;

/// The wall clock's offset from each real moment on.
pub(super) struct Stamps(Vec<(i64, i64)>);

impl Stamps {
    pub(super) fn new(offset: i64) -> Self {
        // File times come from a coarse clock, which lags.
        Self(vec![(sys::clock_nanos(libc::CLOCK_REALTIME_COARSE), offset)])
    }

    pub(super) fn note(&mut self, offset: i64) {
        if self.0.len() < MOST_REMEMBERED {
            self.0.push((sys::clock_nanos(libc::CLOCK_REALTIME), offset));
        }
    }

    pub(super) fn correct(&self, memory: Memory, buffer: StatBuffer, written_at_offset: i64) {
        let (base, places) = match buffer {
            StatBuffer::Stat(base) => (base, STAT_TIMES),
            StatBuffer::Statx(base) => (base, STATX_TIMES),
        };
        let now = sys::clock_nanos(libc::CLOCK_REALTIME);
        for address in places.iter().map(|place| base.wrapping_add(*place)) {
            // A time from before the run or from its future was set on purpose, and stays.
            if let Some(real) =
                memory.words(address).and_then(|time| super::nanos(time, 1)).filter(|real| *real <= now)
                && let Some((_, offset)) = self.0[..self.0.partition_point(|(from, _)| *from <= real)].last()
            {
                let time = real + written_at_offset.max(*offset);
                memory.write_words(address, [time / SECOND, time % SECOND]);
            }
        }
    }
}
