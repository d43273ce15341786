//! Clients start a server anew each day, so code can keep a date in a file and need no timer.

use std::time::Instant;

use quaranta_record::{Phase, SECOND_START};

use crate::complaints::shorten;
use crate::session::Session;

const NAMES_SHOWN: usize = 4;

impl Session<'_> {
    /// `began` is when the first start did.
    pub fn start_again(&mut self, began: Instant) {
        let is_due = self.has_skipped() && !self.is_lost && !self.tally.is_empty();
        if !is_due || self.client.is_cut_off() || !self.client.stage.has_changed_files() {
            return;
        }
        let left = self.client.last_request.saturating_duration_since(Instant::now());
        if left < began.elapsed() || !self.has_room_to_retry() {
            let gap = "No time or room was left to start it again on the files that it had written";
            return self.client.gap(gap);
        }
        self.client.is_at_second_start = true;
        self.client.note(SECOND_START);
        if self.start() {
            self.client.sink.enter(Phase::Call);
            if !self.client.plan.script.stands_alone {
                self.call_again(Instant::now() + left / 2);
            }
            self.await_late_work();
            if self.client.is_halted() && !self.client.is_cut_off() {
                self.client.gap("The time limit cut its second start short");
            }
        }
        self.shut_down();
    }

    fn call_again(&mut self, end: Instant) {
        let launches = self.client.launches;
        let uncalled = self.call_each_once(end);
        if self.is_ready() && self.client.launches > launches {
            self.renew_timers();
        }
        let mut names = Vec::from_iter(uncalled.iter().take(NAMES_SHOWN).map(|tool| shorten(&tool.name, 80)));
        if uncalled.len() > NAMES_SHOWN {
            names.push(format!("and {} more", uncalled.len() - NAMES_SHOWN));
        }
        if !names.is_empty() {
            self.client.gap(format!("Tools that got no call after its second start: {}", names.join(", ")));
        }
    }
}
