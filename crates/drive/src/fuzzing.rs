//! What must hold for anything that a server says. See docs/testing.md.

use std::time::Duration;

use quaranta_record::{BoxClock, Entry, Persona, Recorder};
use serde_json::Value;

use crate::arguments::{Tool, Writer};
use crate::http::events::Events;
use crate::{Fixtures, Script, complaints, transport};

/// Messages can be stored and read again, and events do not depend on how their stream was cut.
pub fn messages(bytes: &[u8]) {
    for message in
        bytes.split(|byte| *byte == b'\n').flat_map(|line| transport::into_messages(line.into())).flatten()
    {
        assert!(serde_json::from_str::<Value>(&format!("[[[{}]]]", message.value)).is_ok());
        complaints::wants_client_feature(&message.value, &complaints::text_of(&message.value));
        crate::outcome::is_success(&message.value);
    }
    complaints::missing_variables(&String::from_utf8_lossy(bytes));
    complaints::last_words(bytes);
    let events = |size: usize| -> Vec<_> {
        let (mut reader, mut pending) = (Events::default(), Vec::new());
        let read = |piece| {
            pending.extend_from_slice(piece);
            reader.read(&mut pending)
        };
        bytes.chunks(size).flat_map(read).collect()
    };
    assert_eq!(events(3), events(usize::MAX));
}

/// The first line is a listed tool, and the rest is its answer. Any tool gets an object as its
/// arguments, in an entry that can be read again.
pub fn schema(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (item, answer) = text.split_once('\n').unwrap_or((&text, ""));
    let Ok(item) = serde_json::from_str::<Value>(item) else { return };
    let fixtures = Fixtures {
        workspace: "/home/sam/work".into(),
        marked_text: vec!["marked0123456789".into()],
        ..Fixtures::default()
    };
    let recorder = Recorder::in_memory();
    let sink = recorder.sink(Persona::Bare, BoxClock::starting(Duration::ZERO));
    let mut writer = Writer::new(40, &fixtures, &sink);
    writer.expand(item["uriTemplate"].as_str().unwrap_or_default());
    for tool in [Tool::new(&item), Tool::of_prompt(&item)] {
        let first = writer.write(&tool);
        writer.failed(&tool, &first, answer, false);
        let second = writer.write(&tool);
        writer.succeeded(&tool, &second, &item, answer);
        for draft in [first, second, writer.write(&tool)] {
            assert!(draft.arguments.is_object());
            assert!(serde_json::from_str::<Value>(&format!("[[[{}]]]", draft.arguments)).is_ok());
        }
    }
    for entry in recorder.entries() {
        assert!(serde_json::from_slice::<Entry>(&serde_json::to_vec(&entry).unwrap()).is_ok());
    }
}

/// A script is taken, or refused with a reason.
pub fn script(bytes: &[u8]) {
    assert!(Script::parse(&String::from_utf8_lossy(bytes)).err().is_none_or(|reason| !reason.is_empty()));
}

#[cfg(test)]
#[path = "../../../fuzz/seeded.rs"]
mod seeded;

#[test]
fn seeded_mutations() {
    seeded::check("messages", 200, |bytes, _| messages(bytes));
    seeded::check("schema", 150, |bytes, _| schema(bytes));
    seeded::check("script", 200, |bytes, _| script(bytes));
}
