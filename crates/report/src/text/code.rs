//! Keeps what reading found to a few lines. All of it is named or counted.

use quaranta_analysis::words::{clip, count, list};
use quaranta_analysis::{Finding, Rule};

const MOST_IN_FULL: usize = 2;
const MOST_NAMED: usize = 6;
const MOST_PLACES: usize = 4;

pub(super) fn is_from_reading(rule: Rule) -> bool {
    matches!(rule, Rule::DormantCapability | Rule::GatedCode)
}

/// For findings of one rule and severity.
pub(super) fn lines(findings: &[&Finding]) -> Vec<String> {
    let (own, others): (Vec<&Finding>, Vec<_>) =
        findings.iter().partition(|finding| finding.package.is_none());
    let noun = |finding: &Finding| if finding.host.is_some() { "unreached host" } else { "gate" };
    let mut lines = match own.len() {
        0..=MOST_IN_FULL => own.iter().map(|finding| finding.message.clone()).collect(),
        all => {
            let names =
                own.iter().map(|it| clip(it.host.as_ref().or(it.path.as_ref()).unwrap_or(&it.subject), 60));
            vec![format!("{} in its code: {}", count(all as u64, noun(own[0])), list(names, MOST_NAMED))]
        }
    };
    if let Some(first) = others.first() {
        let mut packages: Vec<_> = others.iter().filter_map(|finding| finding.package.as_ref()).collect();
        packages.sort();
        let places =
            packages.chunk_by(|a, b| a == b).map(|same| format!("{} ({})", clip(same[0], 40), same.len()));
        lines.push(format!(
            "{} in dependencies: {}",
            count(others.len() as u64, noun(first)),
            list(places, MOST_PLACES)
        ));
    }
    lines
}

#[cfg(test)]
mod tests {
    use quaranta_record::*;

    #[test]
    fn many_hosts_take_two_lines_that_count_them_all() {
        let entry = |seq: u64| {
            let dependency = (seq > 10).then(|| format!("pad{}", seq % 2).into());
            let place = CodePlace { dependency, file: "a.js".into(), line: Some(1), ..CodePlace::default() };
            let host = CodeHost { host: format!("h{seq:02}.test").into(), place, switches: Vec::new() };
            Entry {
                seq,
                persona: None,
                phase: Phase::Startup,
                call: None,
                at: 0.0,
                event: Event::CodeHost(host),
            }
        };
        let header = Header::new(Subject::default(), Settings::default());
        let report =
            quaranta_analysis::analyse(&Recording { header, entries: (1..=90).map(entry).collect() });
        assert_eq!(
            super::lines(&report.findings.iter().collect::<Vec<_>>()),
            [
                "10 unreached hosts in its code: h01.test, h02.test, h03.test, h04.test, h05.test, h06.test and 4 more",
                "80 unreached hosts in dependencies: pad0 (40) and pad1 (40)"
            ]
        );
    }
}
