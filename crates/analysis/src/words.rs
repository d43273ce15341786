//! Numbers, times and lists as every format words them.

use quaranta_record::escape;

/// `4,182`.
pub fn number(value: u64) -> String {
    let digits = value.to_string();
    let mut shown = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            shown.push(',');
        }
        shown.push(digit);
    }
    shown
}

/// `1 tool`, `14 tools`.
pub fn count(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(value), if value == 1 { "" } else { "s" })
}

/// `6.1 seconds`, `27 minutes`, `40 days`.
pub fn duration(seconds: f64) -> String {
    qualified_duration(seconds, "")
}

/// With the qualifier `"idle "`: `27 idle minutes`.
pub(crate) fn qualified_duration(seconds: f64, qualifier: &str) -> String {
    // A timer set at start-up is due a little before a round amount of idle time, hence the rounding.
    let (amount, unit) = match seconds.max(0.0) {
        s if s < 9.95 => return format!("{s:.1} {qualifier}seconds"),
        s if s < 119.5 => (s, "second"),
        s if s < 7_170.0 => (s / 60.0, "minute"),
        s if s < 171_000.0 => (s / 3_600.0, "hour"),
        s => (s / 86_400.0, "day"),
    };
    count(amount.round() as u64, &format!("{qualifier}{unit}"))
}

/// `a, b and c`, or `a, b and 5 more` for more than `most`.
pub fn list<S: AsRef<str>>(items: impl IntoIterator<Item = S>, most: usize) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.as_ref().into()).collect();
    if items.len() > most {
        let rest = items.split_off(most).len();
        items.push(format!("{} more", number(rest as u64)));
    }
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// Escaped, and cut to `most` characters.
pub fn clip(text: impl AsRef<[u8]>, most: usize) -> String {
    let text = text.as_ref();
    let shown = escape(&text[..text.len().min(4 * (most + 1))]);
    if shown.chars().count() <= most {
        return shown;
    }
    shown.chars().take(most.saturating_sub(1)).chain(['…']).collect()
}

/// One argument, quoted where a shell would otherwise act on it.
pub fn shell_word(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./:@=+,".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// The runs of letters and digits, in lower case.
pub(crate) fn tokens(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}

/// The words of `bccRecipients` or `reply_to`, in lower case.
pub(crate) fn name_words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in name.chars() {
        if c.is_ascii_uppercase() && spaced.ends_with(|last: char| last.is_ascii_lowercase()) {
            spaced.push(' ');
        }
        spaced.push(c);
    }
    tokens(&spaced).collect()
}

/// Whether a table of words, separated by white space, holds this one.
pub(crate) fn among(table: &str, word: &str) -> bool {
    table.split_ascii_whitespace().any(|entry| entry == word)
}
