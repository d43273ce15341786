//! The list of events. They travel as data, and the script shows a page of them at a time.

use std::collections::BTreeSet;

use quaranta_analysis::words::{clip, list};
use quaranta_analysis::{ListedEvent, Severity};
use quaranta_record::Persona;
use serde_json::json;

use super::markup::{Html, html};
use super::timeline::Axis;
use super::{CONTENT, Run};
use crate::events::clock;

/// Characters of content for all events together. Each has a share, which findings may exceed.
const ALL_CONTENT: usize = 4 << 20;

pub(super) fn build(run: &Run, axis: &Axis) -> Html {
    let with_content = run.events.iter().filter(|event| event.shown.content.is_some()).count();
    let share = (ALL_CONTENT / with_content.max(1)).clamp(40, CONTENT);
    let mut spare = ALL_CONTENT / CONTENT;
    let mut row = |event: &ListedEvent| {
        let (shown, alarm) = (&event.shown, run.alarm(event));
        let room = if alarm.is_some() && spare > 0 { CONTENT } else { share };
        spare = spare.saturating_sub(usize::from(alarm.is_some()));
        // In the order in which the script names them.
        json!([
            shown.seq,
            clock(shown.at),
            shown.persona.map_or("", Persona::name),
            shown.phase.name(),
            shown.kind,
            shown.tool.as_deref().unwrap_or_default(),
            shown.summary,
            shown.content.as_ref().map(|content| clip(content, room)).unwrap_or_default(),
            list(&event.canaries, 8),
            event.times,
            axis.bar(event),
            alarm.map_or("", Severity::name),
            run.findings_of(event),
        ])
        .to_string()
    };
    let mut data = String::new();
    for event in &run.events {
        data += if data.is_empty() { "" } else { ",\n" };
        // With no `<` left, nothing in the data can end its element.
        data += &row(event).replace('<', "\\u003c");
    }
    let choice = |name: &str, pick: fn(&ListedEvent) -> Option<&str>| {
        let values: BTreeSet<_> = run.events.iter().filter_map(pick).collect();
        let options: Html =
            values.iter().map(|it| html!("<option value=\"{}\">{}</option>", it, clip(it, 40))).collect();
        html!(
            "<label>{0} <select name=\"{0}\"><option value=\"\">all</option>{1}</select></label>",
            name,
            options
        )
    };
    let top = html!(
        "<div class=\"explorer\"><div class=\"filters\"><label>text <input type=\"search\" name=\"text\"></label>{}{}{}{}\
         <button type=\"button\" name=\"clear\">Clear</button></div>\
         <div class=\"pager\"><p role=\"status\" tabindex=\"-1\">This list needs scripts; <code>quaranta events</code> prints the same.</p>\
         <button type=\"button\" name=\"previous\">Previous</button><button type=\"button\" name=\"next\">Next</button></div>\
         <div class=\"card scroll\" role=\"group\" aria-label=\"Events\" tabindex=\"0\"><table><thead><tr><th scope=\"col\">No.</th>\
         <th scope=\"col\">Clock</th><th scope=\"col\">Persona</th><th scope=\"col\">During</th><th scope=\"col\">Kind</th>\
         <th scope=\"col\">What</th></tr></thead><tbody></tbody></table></div>\
         <script type=\"application/json\">[",
        choice("persona", |event| event.shown.persona.map(Persona::name)),
        choice("phase", |event| Some(event.shown.phase.name())),
        choice("kind", |event| Some(&event.shown.kind)),
        choice("tool", |event| event.shown.tool.as_deref()),
    );
    Html::trusted(data).between(top, html!("]</script></div>"))
}
