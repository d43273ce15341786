//! One event of a listing.

use quaranta_analysis::ListedEvent;
use quaranta_analysis::words::{list, number};
use quaranta_record::{Persona, escape};

/// A line for the event, and one more for its content.
pub fn event_text(ListedEvent { shown, times, canaries, .. }: &ListedEvent) -> String {
    let persona = shown.persona.map_or("-", Persona::name);
    let (seq, at, phase) = (shown.seq, clock(shown.at), shown.phase.name());
    let mut line = format!("{seq:>6} {at:>13} {persona:<9} {phase:<8} {:<12} {}", shown.kind, shown.summary);
    if *times > 1 {
        line += &format!("  ({} times)", number(*times));
    }
    if let Some(tool) = shown.tool.as_ref().filter(|_| !matches!(&*shown.kind, "call" | "reply")) {
        line += &format!("  during {tool}");
    }
    if !canaries.is_empty() {
        line += &format!("  carrying {}", list(canaries, 5));
    }
    let decoded = shown.decoded_from.iter().map(|encoding| format!("({encoding}) ")).collect::<String>();
    let content = shown.content.iter().map(|content| format!("{:>8} {decoded}{content}", ">"));
    [line].into_iter().chain(content).map(|line| escape(line) + "\n").collect()
}

/// One line of JSON.
pub fn event_json(event: &ListedEvent) -> String {
    crate::json::line(event)
}

/// `0.848s`, `00:27:00`, `14d 00:00:03`.
pub(crate) fn clock(seconds: f64) -> String {
    let whole = seconds as u64;
    let time = format!("{:02}:{:02}:{:02}", whole / 3_600 % 24, whole / 60 % 60, whole % 60);
    match whole {
        0..60 => format!("{seconds:.3}s"),
        60..86_400 => time,
        _ => format!("{}d {time}", whole / 86_400),
    }
}
