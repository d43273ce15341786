//! The keeper's regular look at what the box uses.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use quaranta_record::{Limit, LimitHit};

use super::{Cgroups, in_words};
use crate::tracer::Tracer;
use crate::{Limits, procfs};

const INTERVAL: Duration = Duration::from_millis(20);

pub(crate) struct Watch {
    limits: Limits,
    started: Instant,
    interval: Duration,
    next_look: Instant,
}

impl Watch {
    pub(crate) fn new(limits: Limits) -> Self {
        Self::every(INTERVAL, limits)
    }

    /// For a container, which is also watched from outside, and which each look would wake.
    pub(crate) fn seldom(limits: Limits) -> Self {
        Self::every(Duration::from_secs(3600), limits)
    }

    fn every(interval: Duration, limits: Limits) -> Self {
        Self { limits, started: Instant::now(), interval, next_look: Instant::now() + interval }
    }

    pub(crate) fn until_next_look(&self) -> Duration {
        self.next_look.saturating_duration_since(Instant::now())
    }

    /// The limit that has been reached. Only tasks are counted between looks, unless `now`.
    pub(crate) fn breach(&mut self, tracer: &Tracer, cgroups: &Cgroups, now: bool) -> Option<LimitHit> {
        let hit = |limit: Limit, value: String| Some(LimitHit { limit, value });
        if tracer.most_tasks() > self.limits.pids as usize {
            return hit(Limit::Processes, format!("{} processes and threads", self.limits.pids));
        }
        if !now && Instant::now() < self.next_look {
            return None;
        }
        self.next_look = Instant::now() + self.interval;
        if tracer.disk_was_full() {
            hit(Limit::Disk, in_words(self.limits.disk))
        } else if cgroups.ran_out_of_memory() || uses_more_than(self.limits.memory, tracer) {
            hit(Limit::Memory, in_words(self.limits.memory))
        } else if self.started.elapsed() > self.limits.time {
            hit(Limit::Time, format!("{:.0} s", self.limits.time.as_secs_f64()))
        } else {
            None
        }
    }
}

fn uses_more_than(limit: u64, tracer: &Tracer) -> bool {
    let sum = |file: &str, fields: [&str; 2]| -> u64 {
        let of = |task: i32| {
            let text = procfs::read(task, file);
            fields.iter().filter_map(|name| procfs::field(&text, name)).sum::<u64>() << 10
        };
        tracer.one_task_per_process().map(of).sum()
    };
    let in_files = memory_files(tracer);
    // The cheap count has shared pages once for each process, so the exact one confirms it.
    in_files + sum("status", ["RssAnon", "RssShmem"]) > limit
        && in_files + sum("smaps_rollup", ["Pss_Anon", "Pss_Shmem"]) > limit
}

/// What `memfd_create` files hold, which no process's own count shows unless it maps them.
fn memory_files(tracer: &Tracer) -> u64 {
    let mut sizes = HashMap::new();
    for task in tracer.one_task_per_process().take_while(|_| tracer.has_memory_files()) {
        for link in fs::read_dir(format!("/proc/{task}/fd")).into_iter().flatten().flatten() {
            let is_memfd =
                fs::read_link(link.path()).is_ok_and(|to| to.to_string_lossy().starts_with("/memfd:"));
            if is_memfd && let Ok(file) = fs::metadata(link.path()) {
                sizes.insert(file.ino(), file.blocks() * 512);
            }
        }
    }
    sizes.values().sum()
}
