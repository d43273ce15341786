//! What a worker tells of itself: log lines, health and metrics.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use quaranta_analysis::words::clip;
use serde::Serialize;
use serde_json::{Value, json};

use crate::database::Fault;

const ENDINGS: [&str; 7] = ["done", "skipped", "unavailable", "reused", "retried", "handed_back", "lost"];
const BUCKET_SECONDS: [u64; 8] = [1, 2, 5, 10, 30, 60, 120, 300];

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Level {
    Info,
    Warn,
    Error,
}

pub(super) struct Monitor {
    /// The host's name and the process id.
    pub(super) worker: String,
    slots: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    runtime_works: bool,
    /// Absent until it is first asked.
    database_answers: Option<bool>,
    is_stopping: bool,
    running: u64,
    endings: BTreeMap<&'static str, u64>,
    within_bucket: [u64; BUCKET_SECONDS.len()],
    busy: Duration,
    database_errors: u64,
}

impl Monitor {
    pub(super) fn new(slots: usize) -> Self {
        let host = nix::unistd::gethostname().unwrap_or_default();
        let state = State { endings: ENDINGS.map(|ending| (ending, 0)).into(), ..State::default() };
        Self { worker: format!("{}:{}", host.display(), std::process::id()), slots, state: state.into() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn log(&self, level: Level, event: &str, facts: Value) {
        let time = format!("{:.3}", jiff::Timestamp::now());
        let mut line = json!({"time": time, "level": level, "event": event, "worker": self.worker});
        for (name, value) in facts.as_object().into_iter().flatten() {
            line[name] = value.as_str().map_or_else(|| value.clone(), |text| clip(text, 1000).into());
        }
        let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
    }

    pub(super) fn set_runtime_works(&self) {
        self.state().runtime_works = true;
    }

    pub(super) fn set_stopping(&self) {
        self.state().is_stopping = true;
        self.log(Level::Info, "stopping", json!({}));
    }

    /// An outage is logged when it begins and when it ends.
    pub(super) fn database_said(&self, fault: Option<&Fault>) {
        let mut state = self.state();
        state.database_errors += u64::from(fault.is_some());
        match (state.database_answers.replace(fault.is_none()), fault) {
            (None | Some(true), Some(fault)) => {
                self.log(Level::Warn, "database_error", json!({"error": fault.message}))
            }
            (Some(false), None) => self.log(Level::Info, "database_back", json!({})),
            _ => {}
        }
    }

    pub(super) fn job_began(&self, facts: Value) {
        self.state().running += 1;
        self.log(Level::Info, "job_claimed", facts);
    }

    pub(super) fn job_ended(&self, ending: &'static str, took: Duration, mut facts: Value) {
        let mut state = self.state();
        state.running -= 1;
        state.busy += took;
        *state.endings.entry(ending).or_default() += 1;
        for (count, most) in state.within_bucket.iter_mut().zip(BUCKET_SECONDS) {
            *count += u64::from(took <= Duration::from_secs(most));
        }
        (facts["outcome"], facts["seconds"]) = (ending.into(), (took.as_millis() as f64 / 1000.0).into());
        let is_amiss = matches!(ending, "unavailable" | "retried" | "lost");
        self.log(if is_amiss { Level::Warn } else { Level::Info }, "job_ended", facts);
    }

    /// The error says why it takes no jobs.
    pub(super) fn health(&self) -> Result<(), &'static str> {
        match *self.state() {
            State { is_stopping: true, .. } => Err("stopping"),
            State { database_answers: None | Some(false), .. } => Err("the database does not answer"),
            State { runtime_works: false, .. } => Err("the runtime has not passed its probe"),
            _ => Ok(()),
        }
    }

    /// In Prometheus's text format.
    pub(super) fn metrics(&self) -> String {
        let (is_healthy, state) = (self.health().is_ok(), self.state());
        let family = |name: &str, kind: &str, help: &str, samples: Vec<String>| {
            let name = format!("quaranta_worker_{name}");
            let samples = String::from_iter(samples.iter().map(|rest| format!("{name}{rest}\n")));
            format!("# HELP {name} {help}\n# TYPE {name} {kind}\n{samples}")
        };
        let one = |value: u64| vec![format!(" {value}")];
        let endings = state.endings.iter().map(|(ending, count)| format!("{{outcome=\"{ending}\"}} {count}"));
        let ended: u64 = state.endings.values().sum();
        let buckets = BUCKET_SECONDS.iter().zip(state.within_bucket);
        let durations = buckets.map(|(most, count)| format!("_bucket{{le=\"{most}\"}} {count}")).chain([
            format!("_bucket{{le=\"+Inf\"}} {ended}"),
            format!("_sum {}", state.busy.as_secs_f64()),
            format!("_count {ended}"),
        ]);
        [
            family("healthy", "gauge", "Whether it takes jobs.", one(is_healthy.into())),
            family("slots", "gauge", "Jobs that it may run at once.", one(self.slots as u64)),
            family("jobs_running", "gauge", "Jobs that it holds.", one(state.running)),
            family("jobs_total", "counter", "Claimed jobs, by how they left it.", endings.collect()),
            family("job_seconds", "histogram", "Time from a claim to its end.", durations.collect()),
            family("database_errors_total", "counter", "Failed statements.", one(state.database_errors)),
        ]
        .concat()
    }
}
