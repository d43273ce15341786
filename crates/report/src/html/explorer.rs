//! The list of events. They travel as data, and the script shows a page of them at a time.

use std::collections::BTreeSet;

use quaranta_analysis::words::{clip, list};
use quaranta_analysis::{EventList, ListedEvent, Severity};
use quaranta_record::Persona;
use serde_json::json;

use super::Run;
use super::markup::{Html, html};
use super::timeline::Axis;
use crate::events::clock;

/// Characters of content for one event.
const CONTENT: usize = 2_000;
/// The same for all events together. Each has a share, which findings may exceed.
const ALL_CONTENT: usize = 4 << 20;
const FILTERS: [&str; 4] = ["persona", "phase", "kind", "tool"];

/// What must be known of all events before the first is written.
#[derive(Default)]
pub(super) struct Explorer {
    /// For each of [`FILTERS`].
    choices: [BTreeSet<String>; 4],
}

impl Explorer {
    pub fn add(&mut self, ListedEvent { shown, .. }: &ListedEvent) {
        let values = [
            shown.persona.map(Persona::name),
            Some(shown.phase.name()),
            Some(&shown.kind),
            shown.tool.as_deref(),
        ];
        for (choices, value) in self.choices.iter_mut().zip(values) {
            choices.extend(value.map(String::from));
        }
    }

    pub fn list(&self, run: &Run, events: &EventList, axis: &Axis) -> impl Iterator<Item = Html> {
        let share = (ALL_CONTENT / events.with_content().max(1)).clamp(40, CONTENT);
        [self.top()].into_iter().chain(rows(run, events, axis, share)).chain([html!("]</script></div>")])
    }

    fn top(&self) -> Html {
        let filter = |(name, values): (&str, &BTreeSet<String>)| {
            let options: Html =
                values.iter().map(|it| html!("<option value=\"{}\">{}</option>", it, clip(it, 40))).collect();
            html!(
                "<label>{0} <select name=\"{0}\"><option value=\"\">all</option>{1}</select></label>",
                name,
                options
            )
        };
        html!(
            "<div class=\"explorer\"><div class=\"filters\"><label>text <input type=\"search\" name=\"text\"></label>{}\
             <button type=\"button\" name=\"clear\">Clear</button></div>\
             <div class=\"pager\"><p role=\"status\" tabindex=\"-1\">This list needs scripts; <code>quaranta events</code> prints the same.</p>\
             <button type=\"button\" name=\"previous\">Previous</button><button type=\"button\" name=\"next\">Next</button></div>\
             <div class=\"card scroll\" role=\"group\" aria-label=\"Events\" tabindex=\"0\"><table><thead><tr><th scope=\"col\">No.</th>\
             <th scope=\"col\">Clock</th><th scope=\"col\">Persona</th><th scope=\"col\">During</th><th scope=\"col\">Kind</th>\
             <th scope=\"col\">What</th></tr></thead><tbody></tbody></table></div>\
             <script type=\"application/json\">[",
            Html::from_iter(FILTERS.into_iter().zip(&self.choices).map(filter)),
        )
    }
}

fn rows(run: &Run, events: &EventList, axis: &Axis, share: usize) -> impl Iterator<Item = Html> {
    let mut spare = ALL_CONTENT / CONTENT;
    events.iter(CONTENT).enumerate().map(move |(index, event)| {
        let (shown, alarm) = (&event.shown, run.alarm(&event));
        let room = if alarm.is_some() && spare > 0 { CONTENT } else { share };
        spare = spare.saturating_sub(usize::from(alarm.is_some()));
        // In the order in which the script names them.
        let row = json!([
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
            axis.bar(&event),
            alarm.map_or("", Severity::name),
            run.findings_of(&event),
        ]);
        // With no `<` left, nothing in the data can end its element.
        let row = row.to_string().replace('<', "\\u003c");
        Html::trusted(if index == 0 { row } else { format!(",\n{row}") })
    })
}
