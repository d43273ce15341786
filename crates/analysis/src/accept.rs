//! The accept file: findings that a team has looked at and lives with.

use std::collections::HashSet;
use std::str::FromStr;

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::{Spanned, Value};

use crate::Report;
use crate::words::clip;

/// Why a finding does not count towards the exit code.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Accepted {
    pub reason: String,
    /// The last day on which it holds, as `YYYY-MM-DD` in UTC.
    pub expires: Option<String>,
}

/// The entries of an accept file.
#[derive(Clone, Debug, Default)]
pub struct AcceptList(Vec<Acceptance>);

#[derive(Clone, Debug)]
struct Acceptance {
    id: String,
    reason: String,
    expires: Option<Date>,
    server: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenFile {
    #[serde(default)]
    accept: Vec<Written>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [[accept]] table with an id and a reason")]
struct Written {
    id: Spanned<String>,
    reason: Spanned<String>,
    expires: Option<Spanned<Value>>,
    server: Option<String>,
}

impl FromStr for AcceptList {
    /// One line, which names the place in the file.
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let at = |offset: usize, problem: &str| {
            let line = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
            format!("line {line}: {}", clip(problem, 300))
        };
        let file: WrittenFile = toml::from_str(text)
            .map_err(|error| at(error.span().map_or(0, |span| span.start), error.message()))?;

        let (mut list, mut known) = (Vec::new(), HashSet::new());
        for written in file.accept {
            let id = written.id.get_ref().trim().to_ascii_lowercase();
            if id.len() != 16 || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                let problem = format!("`{}` is no finding's id, which has 16 hex digits", clip(&id, 40));
                return Err(at(written.id.span().start, &problem));
            }
            if !known.insert((id.clone(), written.server.clone())) {
                return Err(at(written.id.span().start, &format!("{id} is listed twice")));
            }
            let reason = written.reason.get_ref().split_whitespace().collect::<Vec<_>>().join(" ");
            if reason.is_empty() {
                return Err(at(written.reason.span().start, "the reason is empty"));
            }
            let expires = written.expires.map(|value| {
                let problem = "`expires` must be a day that exists, written as YYYY-MM-DD";
                day(value.get_ref()).ok_or_else(|| at(value.span().start, problem))
            });
            let (reason, expires) = (clip(reason, 1000), expires.transpose()?);
            list.push(Acceptance { id, reason, expires, server: written.server });
        }
        Ok(Self(list))
    }
}

fn day(value: &Value) -> Option<Date> {
    match value {
        Value::Datetime(moment) => moment.to_string().parse().ok(),
        Value::String(text) => text.trim().parse().ok(),
        _ => None,
    }
}

impl AcceptList {
    /// Marks the report's accepted findings, and notes the acceptances that have run out.
    pub fn apply(&self, report: &mut Report, today: Date) {
        let last_day = |it: &&Acceptance| it.expires.unwrap_or(Date::MAX);
        for finding in &mut report.findings {
            let longest = |id: &String| {
                let is_for_this = |it: &&Acceptance| {
                    it.id == *id && it.server.as_ref().is_none_or(|name| *name == report.subject.name)
                };
                self.0.iter().filter(is_for_this).max_by_key(last_day)
            };
            let parts: Option<Vec<_>> = finding.part_ids.iter().map(longest).collect();
            let by_parts = parts.and_then(|parts| parts.into_iter().min_by_key(last_day));
            match by_parts.into_iter().chain(longest(&finding.id)).max_by_key(last_day) {
                Some(Acceptance { id, expires: Some(day), .. }) if *day < today => {
                    report.notes.push(format!("The acceptance of {id} expired on {day}, so it counts again"));
                }
                Some(Acceptance { reason, expires, .. }) => {
                    let expires = expires.map(|day| day.to_string());
                    finding.accepted = Some(Accepted { reason: reason.clone(), expires });
                }
                None => {
                    let mut named = self.0.iter().filter(|it| it.id == finding.id);
                    if let Some(other) = named.find_map(|it| it.server.as_ref()) {
                        let (id, other, name) = (&finding.id, clip(other, 200), &report.subject.name);
                        report
                            .notes
                            .push(format!("The acceptance of {id} is for {other}, and this is {name}"));
                    }
                }
            }
        }
    }
}
