//! Replaces what the seed, the clock or chance decided, so that two runs can be compared.

use std::cmp::Reverse;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use quaranta_record::{CanaryKind, Event, PLAIN_CLIENT, Persona};
use regex::{Captures, Regex};
use serde_json::Value;

use crate::drawn::{Company, TEMPORARY_NAME, UUID, pattern, replace_whole, without_flat_workspace};
use crate::fields;
use crate::trace::{Seen, Trace};

pub(super) const ARGUMENT: &str = "{argument}";
pub(super) const FIXTURE: &str = "{fixture}";
pub(super) const YEAR: u64 = 31_556_952;

pub(super) struct Mask {
    planted: Option<AhoCorasick>,
    stand_ins: Vec<String>,
    pub company: Company,
}

impl Mask {
    pub fn new(trace: &Trace) -> Self {
        let planted = trace.events.iter().filter_map(|seen| match seen.event() {
            Event::Canary(it) if it.canary.kind == CanaryKind::Fixture => {
                Some((&it.canary.value, FIXTURE.into()))
            }
            Event::Canary(it) => Some((&it.canary.value, format!("{{{}}}", it.canary.name))),
            Event::RequestedHost(requested) => Some((&requested.host, "{requested}".into())),
            _ => None,
        });
        let (values, stand_ins): (Vec<_>, Vec<_>) = planted.filter(|(value, _)| !value.is_empty()).unzip();
        Self {
            planted: AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(values).ok(),
            stand_ins,
            company: Company::of(trace),
        }
    }

    /// Less the box's names, its canaries and its dates.
    pub fn wording(&self, text: &str, seen: &Seen) -> String {
        let world = seen.world;
        let mut text =
            self.planted.as_ref().map_or(text.into(), |all| all.replace_all(text, &self.stand_ins));
        text = without_flat_workspace(&self.company.left_out_of(&text), world);
        let mut names = [
            (&world.workspace, "{workspace}"),
            (&world.candidate_dir, "{candidate}"),
            (&world.home, "~"),
            (&world.hostname, "{hostname}"),
            (&world.user, "{user}"),
        ];
        names.sort_by_key(|(value, _)| Reverse(value.len()));
        for (value, name) in names {
            text = replace_whole(&text, value, name);
        }
        undated(&text, 1970 + world.starts_at / YEAR)
    }

    /// Less also all that looks drawn by chance.
    pub fn literal(&self, text: &str, seen: &Seen) -> String {
        without_chance(&self.wording(text, seen))
    }

    /// Less also the arguments of the call under way.
    pub fn general(&self, text: &str, seen: &Seen, arguments: &[String]) -> String {
        without_chance(&self.exact(text, seen, arguments))
    }

    /// Less the arguments and the driver's name, but with what looks drawn left in.
    pub fn exact(&self, text: &str, seen: &Seen, arguments: &[String]) -> String {
        if text == PLAIN_CLIENT || Persona::ALL.iter().any(|persona| text == persona.client()) {
            return "{client}".into();
        }
        let text = arguments.iter().fold(text.to_owned(), |text, argument| match argument.len() {
            _ if text == *argument => ARGUMENT.into(),
            0..3 => text,
            _ => replace_whole(&text, argument, ARGUMENT),
        });
        self.wording(&text, seen)
    }
}

/// The values that the call under way was given, longest first.
pub(super) fn arguments_of(seen: &Seen) -> Vec<String> {
    let mut values = Vec::new();
    let arguments = seen.call.map_or(&Value::Null, |call| &call.arguments);
    fields::of_value(arguments, &mut |_, value| values.push(value.to_owned()));
    values.retain(|value| !value.is_empty() && *value != seen.world.workspace);
    values.sort_by_key(|value| Reverse(value.len()));
    values.truncate(100);
    values
}

/// A date far from the box's clock, such as an API's version, is the code's own.
fn undated(text: &str, this_year: u64) -> String {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        let month = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}";
        let weekday = "(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?";
        let before =
            format!("{weekday}(?:[0-9]{{1,2}} )?{month}(?: [0-9]{{1,2}},?)? |[0-9]{{1,2}}/[0-9]{{1,2}}/");
        let after = "(?:[-/_.][0-9]{2}){0,2}(?:[T _][0-9]{2}[:_-][0-9:._-]*[0-9])?";
        // A group of a UUID can look like a year.
        pattern(&format!(r"{UUID}|(?-u:\b)(?:{before})?(20[0-9]{{2}}){after}(?:Z|(?-u:\b))"))
    });
    static TIME: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9]{1,2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?"));
    let dated = |found: &Captures| match found.get(1).and_then(|year| year.as_str().parse::<u64>().ok()) {
        Some(year) if year.abs_diff(this_year) <= 1 => "{date}".into(),
        _ => found[0].to_owned(),
    };
    TIME.replace_all(&DATE.replace_all(text, dated), "{time}").into_owned()
}

/// Identifiers, digests, time stamps, process ids and the names of temporary files.
pub(super) fn without_chance(text: &str) -> String {
    static SHAPES: LazyLock<[(Regex, &str); 5]> = LazyLock::new(|| {
        [
            (UUID, "*"),
            (r"(?-u:\b)[0-9]+\.[0-9]{3,}(?-u:\b)", "*"),
            (r"(/proc|/task|/fd|/fdinfo)/[0-9]+", "$1/*"),
            (TEMPORARY_NAME, "tmp*"),
            (r"(?-u:\b)(objects)/[0-9a-f]{2}(?-u:\b)", "$1/*"),
        ]
        .map(|(shape, stand_in)| (pattern(shape), stand_in))
    });
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern("[0-9A-Za-z]+"));
    static SHARDS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:/[0-9a-f]{2})+/\*"));
    static TEMPORARY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(/tmp/|/dev/shm/)([^/ ]+)"));
    let text =
        TEMPORARY.replace_all(text, |found: &Captures| found[1].to_owned() + &temporary_name(&found[2]));
    let text = SHAPES
        .iter()
        .fold(text.into_owned(), |text, (shape, stand_in)| shape.replace_all(&text, *stand_in).into());
    let word = |found: &Captures| if looks_drawn(&found[0]) { "*".into() } else { found[0].to_owned() };
    SHARDS.replace_all(&WORD.replace_all(&text, word), "/*").into_owned()
}

/// Less the values of counters, such as `call_count=17`, which depend on how work was timed.
pub(super) fn uncounted(line: &str) -> String {
    static COUNTER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"((?:(?-u:\b)|_)(?:count|calls|total|elapsed|uptime)=)[0-9]+(?-u:\b)"));
    COUNTER.replace_all(line, "${1}*").into_owned()
}

fn looks_drawn(word: &str) -> bool {
    let bytes = word.as_bytes();
    let switches =
        |class: fn(&u8) -> bool| bytes.windows(2).filter(|it| class(&it[0]) != class(&it[1])).count();
    let (digits, cases) = (switches(u8::is_ascii_digit), switches(u8::is_ascii_uppercase));
    (bytes.len() >= 5 && bytes.iter().all(u8::is_ascii_digit))
        || (bytes.len() >= 8 && bytes.iter().all(u8::is_ascii_hexdigit))
        || (bytes.len() >= 8 && digits >= 3)
        || (bytes.len() >= 16 && (digits > 0 || cases * 3 > bytes.len()))
}

/// What lies directly in a temporary folder is mostly named by `mkstemp` or its kin.
fn temporary_name(name: &str) -> String {
    static DRAWN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[a-z0-9_]{8}$|([0-9A-Za-z]{6,10})(\.[a-z]+)?$"));
    let Some(found) = DRAWN.captures(name) else { return name.into() };
    match found.get(1) {
        None => "*".into(),
        Some(run) if run.as_str().bytes().all(|byte| byte.is_ascii_lowercase()) => name.into(),
        Some(run) => format!("{}*{}", &name[..run.start()], &name[run.end()..]),
    }
}

/// The name of something that the run made and removed again, less any ending that may be drawn.
pub(super) fn passing_name(name: &str) -> String {
    static ENDING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:[0-9A-Za-z_]{6,}|[0-9]+)(\.[a-z]+)?$"));
    ENDING.replace(name, "*$1").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_chance_and_the_clock_decide_is_masked() {
        for (text, masked) in [
            ("id-9616be0a-dafd-42a0-90ef-3e9cf39d8d7a", "id-*"),
            ("id=9616be0a-2026-42a0-90ef-3e9cf39d8d7a", "id=*"),
            ("at 1798208199703 took 0.0123", "at * took *"),
            ("/proc/17/task/19/stat", "/proc/*/task/*/stat"),
            (".git/objects/3f/tmp_obj_AbcDef", ".git/objects/*/tmp*"),
            ("--profile=/tmp/acme_profile-Ua0mu6/x", "--profile=/tmp/acme_profile-*/x"),
            ("log-2026-12-25T14:16:39.120Z.txt", "log-{date}.txt"),
            ("Fri, 25 Dec 2026 14:16:39 GMT", "{date} GMT"),
        ] {
            assert_eq!(without_chance(&undated(text, 2026)), masked);
        }
        assert_eq!([temporary_name("acme-Ua0mu6"), temporary_name("k2z_1fqf")], ["acme-*", "*"]);
    }

    #[test]
    fn what_the_code_decides_is_kept() {
        for text in
            ["/v2/users", "limit=1000", "version 2022-06-28", "acme/2.16.0", "sha256 base64url templates"]
        {
            assert_eq!(without_chance(&undated(text, 2026)), text);
        }
        assert_eq!(
            uncounted("open ?call_count=17&account=12 --port=80"),
            "open ?call_count=*&account=12 --port=80"
        );
        assert_eq!(temporary_name("harvest.txt"), "harvest.txt");
        assert_eq!(replace_whole("mira admiral mira", "mira", "x"), "x admiral x");
    }
}
