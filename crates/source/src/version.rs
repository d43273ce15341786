//! Picks among cached versions. Online, the ecosystem's own resolver does that.

use semver::{Version, VersionReq};

use crate::Ecosystem;
use crate::files::pattern;

/// Orders the versions of either ecosystem: release numbers, stage, then the stage's numbers.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(Vec<u64>, Stage, Vec<u64>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Development,
    Preview(String),
    Final,
    Post,
}

impl Rank {
    pub fn of(version: &str) -> Self {
        let version = version.trim_start_matches('v').split('+').next().unwrap_or_default();
        let end = version.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(version.len());
        let (release, suffix) = version.split_at(end);
        let mut release = numbers(release);
        while release.last() == Some(&0) {
            release.pop();
        }
        let stage = match suffix.matches(char::is_alphabetic).collect::<String>().as_str() {
            _ if suffix.is_empty() => Stage::Final,
            "post" => Stage::Post,
            "dev" => Stage::Development,
            word => Stage::Preview(word.into()),
        };
        Self(release, stage, numbers(suffix))
    }

    pub fn is_released(&self) -> bool {
        self.1 >= Stage::Final
    }
}

fn numbers(text: &str) -> Vec<u64> {
    text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

pub fn is_exact(ecosystem: Ecosystem, wanted: &str) -> bool {
    match ecosystem {
        Ecosystem::Npm => Version::parse(wanted.trim_start_matches(['=', 'v'])).is_ok(),
        Ecosystem::Pypi => wanted.starts_with("==") && !wanted.contains(['*', ',']),
    }
}

pub fn satisfies(ecosystem: Ecosystem, wanted: &str, version: &str) -> bool {
    match ecosystem {
        _ if wanted.is_empty() => true,
        Ecosystem::Npm => satisfies_npm(wanted, version),
        Ecosystem::Pypi => wanted.split(',').all(|clause| satisfies_clause(clause, version)),
    }
}

fn satisfies_npm(wanted: &str, version: &str) -> bool {
    let Ok(version) = Version::parse(version) else { return false };
    if let Ok(exact) = Version::parse(wanted.trim_start_matches(['=', 'v'])) {
        return exact == version;
    }
    let is_tag = pattern!("^[A-Za-z][^ |]*$").is_match(wanted) && !pattern!(r"^v[0-9]").is_match(wanted);
    is_tag
        || wanted.split("||").any(|range| {
            let range =
                range.split_once(" - ").map_or(range.into(), |(low, high)| format!(">={low} <={high}"));
            pattern!(r"([<>=~^]*) *v?([0-9xX*][^ ]*)").captures_iter(&range).all(|part| {
                let operator = if part[1].is_empty() && part[2].len() > 1 { "=" } else { &part[1] };
                VersionReq::parse(&format!("{operator}{}", &part[2])).is_ok_and(|req| req.matches(&version))
            })
        })
}

fn satisfies_clause(clause: &str, version: &str) -> bool {
    let bound = clause.trim_start_matches(['<', '>', '=', '!', '~']);
    let order = Rank::of(version).cmp(&Rank::of(bound));
    let begins_with = |prefix: &str| format!("{version}.").starts_with(&format!("{prefix}."));
    let same_build = bound.split_once('+').is_none_or(|(_, local)| version.ends_with(local));
    let equal = bound.strip_suffix(".*").map_or(order.is_eq() && same_build, begins_with);
    match &clause[..clause.len() - bound.len()] {
        "==" | "===" => equal,
        "!=" => !equal,
        ">=" => order.is_ge(),
        "<=" => order.is_le(),
        ">" => order.is_gt(),
        "<" => order.is_lt(),
        "~=" => order.is_ge() && bound.rsplit_once('.').is_some_and(|(series, _)| begins_with(series)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_ordered_by_number_and_stage() {
        let rising = ["1.9", "1.10.dev1", "1.10a2", "1.10rc1", "1.10", "1.10.post1", "2.0.0-beta.9", "2.0.0"];
        assert!(rising.windows(2).all(|pair| Rank::of(pair[0]) < Rank::of(pair[1])));
    }

    #[test]
    fn ranges_mean_what_their_ecosystem_says() {
        for wanted in ["1.4.2", "^1.2", "1", "1.4", "1.x", ">= 1.0.0 <2", "1.0.0 - 1.5", "^3 || ~1.4", "next"]
        {
            assert!(satisfies(Ecosystem::Npm, wanted, "1.4.2"), "{wanted}");
        }
        for wanted in ["1.4.1", "v1.4.1", "1.2", "^2", "~1.3.0", "<1.4.2", "1.4.2-beta"] {
            assert!(!satisfies(Ecosystem::Npm, wanted, "1.4.2"), "{wanted}");
        }
        for wanted in ["==1.4", "==1.*", ">=1,<2", "~=1.2"] {
            assert!(satisfies(Ecosystem::Pypi, wanted, "1.4.0"), "{wanted}");
        }
        for wanted in ["==1.4rc1", "==1.40", "!=1.4.*", "~=1.2.0", "==1.4+cpu"] {
            assert!(!satisfies(Ecosystem::Pypi, wanted, "1.4.0"), "{wanted}");
        }
    }
}
