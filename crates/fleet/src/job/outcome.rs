//! How a job ended, bounded for the database.

use std::collections::HashSet;

use quaranta_analysis::Report;
use quaranta_analysis::words::clip;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Both are well within what the database accepts.
const MOST_FINDINGS: usize = 200;
const MOST_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Status {
    Done,
    Skipped,
    Unavailable,
}

impl Status {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Skipped => "skipped",
            Self::Unavailable => "unavailable",
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(crate) status: Status,
    /// In Warden's format.
    pub(crate) result: Value,
    pub(crate) error: Option<String>,
    pub(crate) notes: Vec<String>,
    /// Set where it may stand in for another run of the same digest.
    pub(crate) digest: Option<String>,
    /// The fault may be this host's, and not the job's.
    pub(crate) doubts_host: bool,
}

impl Outcome {
    pub(crate) fn unavailable(reason: impl AsRef<str>) -> Self {
        let reason = clip(reason.as_ref(), 1000);
        let result = quaranta_report::warden_unavailable(&reason);
        let (status, error) = (Status::Unavailable, Some(reason));
        Self { status, result, error, notes: Vec::new(), digest: None, doubts_host: false }
    }

    /// For a fault that a broken host would cause too.
    pub(crate) fn doubtful(reason: impl AsRef<str>) -> Self {
        Self { doubts_host: true, ..Self::unavailable(reason) }
    }

    pub(crate) fn skipped(reason: &str) -> Self {
        Self { status: Status::Skipped, error: None, ..Self::unavailable(reason) }
    }

    pub(super) fn of(report: &Report) -> Self {
        let reason = report.reason.as_deref().unwrap_or("the run was not complete");
        let mut outcome = match report.status {
            quaranta_analysis::Status::Complete => Self { status: Status::Done, ..Self::skipped("") },
            quaranta_analysis::Status::Incomplete => Self::unavailable(reason),
            quaranta_analysis::Status::Unavailable => Self::doubtful(reason),
        };
        outcome.result = quaranta_report::warden(report);
        if let Some(left_out @ 1..) = outcome.result["findings"].as_array_mut().map(bound) {
            outcome.notes.push(format!("{left_out} more findings were left out"));
        }
        outcome
    }
}

/// Keeps the first of each code, so that no flood hides one, and then the worst. Gives how many went.
fn bound(findings: &mut Vec<Value>) -> usize {
    let mut codes = HashSet::new();
    let is_first = Vec::from_iter(findings.iter().map(|finding| codes.insert(finding["code"].to_string())));
    let mut by_need = Vec::from_iter(0..findings.len());
    by_need.sort_by_key(|index| !is_first[*index]);
    let mut bytes = 0;
    let fits = |index: &usize| {
        bytes += findings[*index].to_string().len();
        bytes <= MOST_BYTES
    };
    let kept: HashSet<usize> = by_need.into_iter().take(MOST_FINDINGS).take_while(fits).collect();
    let mut indices = 0..;
    findings.retain(|_| indices.next().is_some_and(|index| kept.contains(&index)));
    is_first.len() - kept.len()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_flood_is_cut_and_hides_no_code() {
        for length in [10, 30_000] {
            let mut findings = vec![json!({"code": "NETWORK_EGRESS", "message": "x".repeat(length)}); 300];
            findings.push(json!({"code": "TOOL_UNAVAILABLE"}));
            assert_eq!(bound(&mut findings) + findings.len(), 301);
            assert!(findings.len() <= MOST_FINDINGS && json!(findings).to_string().len() <= MOST_BYTES + 300);
            assert_eq!(findings.last().unwrap()["code"], "TOOL_UNAVAILABLE");
        }
    }

    #[test]
    fn a_reason_holds_nothing_that_the_database_refuses() {
        let outcome = Outcome::unavailable("a\0b".repeat(1000));
        assert!(!json!(outcome).to_string().contains("\\u0000"));
        assert_eq!(outcome.error.unwrap().chars().count(), 1000);
    }
}
