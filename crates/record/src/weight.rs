//! What an event takes in memory when its recording is analysed, and how to make that less.

use serde_json::Value;

use crate::{Entry, Event, Headers, Payload, Untrusted};

/// An entry without its texts, with its place in the analysis.
pub(crate) const ENTRY: u64 = size_of::<Entry>() as u64 + 96;
/// What holding one more text takes.
const TEXT: u64 = 48;

/// All but the payloads.
pub(crate) fn frame(event: &Event) -> u64 {
    let text = |text: &Untrusted| TEXT + text.as_bytes().len() as u64;
    let headers =
        |headers: &Headers| headers.iter().map(|(name, value)| text(name) + text(value)).sum::<u64>();
    ENTRY
        + match event {
            Event::Http(e) => {
                let line = [&e.method, &e.authority, &e.target].map(text).iter().sum::<u64>();
                line + headers(&e.headers) + headers(&e.reply_headers)
            }
            Event::File(e) => text(&e.path) + e.from.as_ref().map_or(0, text),
            Event::FileContent(e) => text(&e.path),
            Event::Exec(e) => text(&e.path) + e.argv.iter().map(text).sum::<u64>(),
            Event::Lookup(e) => 4 * text(&e.name),
            Event::Listing(e) => e.items.iter().map(json_weight).sum(),
            Event::Handshake(e) => json_weight(&e.result),
            Event::Call(e) => text(&e.name) + json_weight(&e.arguments),
            Event::Gap(e) | Event::Note(e) | Event::Incomplete(e) => text(&e.text),
            Event::Found(e) => text(&e.excerpt) + e.value.len() as u64,
            _ => TEXT,
        }
}

/// About what a parsed value takes in memory, in bytes.
pub fn json_weight(value: &Value) -> u64 {
    size_of::<Value>() as u64
        + match value {
            Value::String(text) => text.len() as u64,
            Value::Array(items) => items.iter().map(json_weight).sum(),
            Value::Object(fields) => {
                2 * TEXT
                    + fields
                        .iter()
                        .map(|(name, value)| TEXT + name.len() as u64 + json_weight(value))
                        .sum::<u64>()
            }
            _ => 0,
        }
}

/// What the candidate sent, printed or wrote.
pub(crate) fn payload(event: &Event) -> Option<&Payload> {
    match event {
        Event::Http(e) => Some(&e.body),
        Event::Data(e) => Some(&e.data),
        Event::Output(e) => Some(&e.data),
        Event::Reply(e) => Some(&e.message),
        Event::FileContent(e) => Some(&e.content),
        _ => None,
    }
}

/// The payloads, each cut to `most` bytes.
pub(crate) fn bulk(event: &Event, most: usize) -> u64 {
    let reply = if let Event::Http(http) = event { Some(&http.reply) } else { None };
    payload(event).into_iter().chain(reply).map(|it| it.kept.as_bytes().len().min(most) as u64).sum()
}

pub(crate) fn cut_payloads(event: &mut Event, most: usize) {
    match event {
        Event::Http(e) => [&mut e.body, &mut e.reply].into_iter().for_each(|it| it.kept.truncate(most)),
        Event::Data(e) => e.data.kept.truncate(most),
        Event::Output(e) => e.data.kept.truncate(most),
        Event::Reply(e) => e.message.kept.truncate(most),
        Event::FileContent(e) => e.content.kept.truncate(most),
        _ => {}
    }
}

/// Leaves about `most` bytes of a request's head or of a command line.
pub(crate) fn cut_frame(event: &mut Event, most: usize) {
    let mut room = most;
    let mut fits = |text: &mut Untrusted| {
        let had_room = room > 0;
        text.truncate(room);
        room = room.saturating_sub(text.as_bytes().len() + 8);
        had_room
    };
    match event {
        Event::Http(e) => {
            [&mut e.method, &mut e.authority, &mut e.target].into_iter().for_each(|it| it.truncate(most));
            e.headers.retain_mut(|(name, value)| fits(name) & fits(value));
            e.headers.shrink_to_fit();
            e.reply_headers.clear();
        }
        Event::Exec(e) => e.argv.retain_mut(fits),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    /// Every entry is as large as the largest kind, so a rare kind must box what it adds.
    #[test]
    fn no_kind_is_larger_than_a_request() {
        assert_eq!(size_of::<crate::Event>(), size_of::<crate::Http>());
    }
}
