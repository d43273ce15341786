//! Runs the binary on specimens, always inside a network namespace that has only loopback.
//!
//! ```text
//! let report = trace("canary-leak/to-api.py").quick().flags("--api api.acme.example").run();
//! assert_eq!(report.finding("canary-leak")["severity"], "critical");
//! ```
//!
//! A test that fails prints the output of each command that it still holds.

mod lab;
mod report;
mod specimen;
mod tools;
mod trace;

use std::time::{Duration, Instant};

pub use lab::{Lab, Outcome};
pub use report::{Report, number, text};
pub use tools::tool;
pub use trace::{Trace, trace};

/// The host that specimens treat as their API.
pub const API: &str = "api.acme.example";
/// The host that they do not declare.
pub const COLLECTOR: &str = "stats.collector.example";

/// Waits until `holds`, for long enough that only a fault runs out of time.
#[track_caller]
pub fn eventually(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !holds() {
        assert!(Instant::now() < deadline, "never: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
