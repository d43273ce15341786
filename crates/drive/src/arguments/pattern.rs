//! A schema's regular expressions: tests text against one, and writes text that matches.

use std::collections::HashMap;

use rand::Rng;
use rand::seq::IndexedRandom;
use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Class, Hir, HirKind};

const SOURCE_LIMIT: usize = 2000;
const CACHE_LIMIT: usize = 256;
const STEP_LIMIT: u32 = 4000;

#[derive(Default)]
pub(super) struct Patterns(HashMap<String, Option<Regex>>);

impl Patterns {
    /// `None` for a pattern that cannot be read, such as one that looks ahead.
    pub fn matches(&mut self, pattern: &str, text: &str) -> Option<bool> {
        if !self.0.contains_key(pattern) && self.0.len() < CACHE_LIMIT && pattern.len() <= SOURCE_LIMIT {
            self.0
                .insert(pattern.into(), RegexBuilder::new(&ascii(pattern)).size_limit(1 << 20).build().ok());
        }
        Some(self.0.get(pattern)?.as_ref()?.is_match(text))
    }
}

/// In JSON Schema these classes are ASCII, which also compiles far smaller.
fn ascii(pattern: &str) -> String {
    let parts: Vec<_> = pattern
        .split(r"\\")
        .map(|part| part.replace(r"\d", "[0-9]").replace(r"\w", "[0-9A-Za-z_]"))
        .collect();
    parts.join(r"\\")
}

/// Text that probably matches. Open-ended repeats run to about `length`.
pub(super) fn example(pattern: &str, length: u32, rng: &mut impl Rng) -> Option<String> {
    let hir = regex_syntax::parse(&ascii(Some(pattern).filter(|it| it.len() <= SOURCE_LIMIT)?)).ok()?;
    let (mut text, mut steps) = (String::new(), STEP_LIMIT);
    write(&hir, length, rng, &mut text, &mut steps)?;
    Some(text)
}

fn write(hir: &Hir, length: u32, rng: &mut impl Rng, text: &mut String, steps: &mut u32) -> Option<()> {
    *steps = steps.checked_sub(1)?;
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => text.push_str(str::from_utf8(&literal.0).ok()?),
        HirKind::Class(class) => text.push(member(class, rng)?),
        HirKind::Capture(capture) => write(&capture.sub, length, rng, text, steps)?,
        HirKind::Concat(parts) => parts.iter().try_for_each(|part| write(part, length, rng, text, steps))?,
        HirKind::Alternation(parts) => write(parts.choose(rng)?, length, rng, text, steps)?,
        HirKind::Repetition(repeat) => {
            let wanted = if matches!(repeat.sub.kind(), HirKind::Class(_)) { length } else { 0 };
            for _ in 0..wanted.min(repeat.max.unwrap_or(u32::MAX)).max(repeat.min) {
                write(&repeat.sub, length, rng, text, steps)?;
            }
        }
    }
    Some(())
}

/// A letter or a digit, where the class has one.
fn member(class: &Class, rng: &mut impl Rng) -> Option<char> {
    let ranges: Vec<_> = match class {
        Class::Unicode(class) => class.iter().map(|range| range.start()..=range.end()).collect(),
        Class::Bytes(class) => class.iter().map(|range| range.start().into()..=range.end().into()).collect(),
    };
    let mut preferred = ['a'..='z', 'A'..='Z', '1'..='9', ' '..='~']
        .into_iter()
        .map(|liked| liked.filter(|c| ranges.iter().any(|range| range.contains(c))).collect::<Vec<char>>());
    preferred.find_map(|members| members.choose(rng).copied()).or(Some(*ranges.first()?.start()))
}
