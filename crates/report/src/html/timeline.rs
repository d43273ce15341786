//! Calls, network, files and processes across the box's clock.

use quaranta_analysis::words::{count, duration};
use quaranta_analysis::{ListedEvent, Severity};

use super::Run;
use super::markup::{Html, html};

const LANES: [&str; 4] = ["Calls", "Network", "Files", "Processes"];
const COLUMNS: usize = 120;
const DAY: f64 = 86_400.0;
/// The share of the width that the first day gets in a long run.
const FIRST_DAY: f64 = 0.4;
const LEFT: f64 = 92.0;
const COLUMN_WIDTH: f64 = 8.0;
const LANE_HEIGHT: f64 = 36.0;
const WIDTH: f64 = COLUMNS as f64 * COLUMN_WIDTH;

/// Logarithmic through the first day, where seconds matter, and even from there on.
pub(super) struct Axis {
    end: f64,
}

impl Axis {
    fn of(run: &Run) -> Self {
        Self { end: run.recording.entries.iter().map(|entry| entry.at).fold(1.0, f64::max).min(1e10) }
    }

    fn is_long(&self) -> bool {
        self.end >= 3.0 * DAY
    }

    /// From 0 to 1.
    fn share(&self, at: f64) -> f64 {
        let (at, log) = (at.clamp(0.0, self.end), |seconds: f64| (seconds * 4.0).ln_1p());
        match self.is_long() {
            false => log(at) / log(self.end),
            true if at < DAY => FIRST_DAY * log(at) / log(DAY),
            true => FIRST_DAY + (1.0 - FIRST_DAY) * (at - DAY) / (self.end - DAY),
        }
    }

    /// The number of the bar that holds an event.
    pub fn bar(&self, event: &ListedEvent) -> Option<usize> {
        let lane = match &*event.shown.kind {
            "call" | "reply" => 0,
            "lookup" | "connection" | "tls" | "http" | "data" => 1,
            "socket" if !event.hosts.is_empty() => 1,
            "file" => 2,
            "launch" | "exec" | "exit" | "refused" | "limit" => 3,
            _ => return None,
        };
        Some(lane * COLUMNS + ((self.share(event.shown.at) * COLUMNS as f64) as usize).min(COLUMNS - 1))
    }

    fn ticks(&self) -> Vec<(f64, String)> {
        let early = [
            (0.0, "start"),
            (1.0, "1 s"),
            (10.0, "10 s"),
            (60.0, "1 min"),
            (600.0, "10 min"),
            (3_600.0, "1 h"),
        ];
        let mut ticks: Vec<_> = early.map(|(at, label)| (at, label.to_owned())).into();
        let step = (self.end / DAY / 8.0).round().max(1.0);
        let days = (1..=12).map(|index| f64::from(index) * step).filter(|day| *day > 1.0);
        ticks.extend([1.0].into_iter().chain(days).map(|day| (day * DAY, format!("day {day}"))));
        ticks.retain(|(at, _)| *at <= self.end);
        ticks
    }
}

#[derive(Clone, Default)]
struct Bar {
    events: u64,
    first_at: Option<f64>,
    alarm: Option<Severity>,
}

pub(super) struct Timeline {
    pub axis: Axis,
    bars: Vec<Bar>,
}

impl Timeline {
    pub fn new(run: &Run) -> Self {
        Self { axis: Axis::of(run), bars: vec![Bar::default(); LANES.len() * COLUMNS] }
    }

    pub fn add(&mut self, run: &Run, event: &ListedEvent) {
        let Some(number) = self.axis.bar(event) else { return };
        let bar = &mut self.bars[number];
        bar.events = bar.events.saturating_add(event.times);
        bar.first_at = Some(bar.first_at.map_or(event.shown.at, |at| at.min(event.shown.at)));
        bar.alarm = bar.alarm.max(run.alarm(event));
    }
}

pub(super) fn draw(Timeline { axis, bars }: &Timeline) -> Html {
    let Some(most) = bars.iter().map(|bar| bar.events).max().filter(|most| *most > 0) else {
        return Html::default();
    };
    let bottom = LANES.len() as f64 * LANE_HEIGHT;
    let tick = |(at, label): (f64, String)| {
        let x = LEFT + axis.share(at) * WIDTH;
        html!(
            "<path class=\"rule\" d=\"M{0} 0V{1}\"/><text class=\"tick\" x=\"{0}\" y=\"{2}\">{3}</text>",
            x,
            bottom + 4.0,
            bottom + 19.0,
            label
        )
    };
    let lane = |(index, name): (usize, &str)| {
        let y = (index + 1) as f64 * LANE_HEIGHT;
        html!(
            "<text x=\"0\" y=\"{}\">{}</text><path class=\"rule\" d=\"M0 {}h{}\"/>",
            y - 12.0,
            name,
            y,
            LEFT + WIDTH
        )
    };
    let bar = |(number, bar): (usize, &Bar)| {
        let (lane, column) = (number / COLUMNS, number % COLUMNS);
        let height = 6.0 + (LANE_HEIGHT - 12.0) * (bar.events as f64).ln() / (most as f64).ln().max(1.0);
        let (x, floor) = (LEFT + column as f64 * COLUMN_WIDTH, (lane + 1) as f64 * LANE_HEIGHT);
        let alarm = bar.alarm.map(|severity| format!(", with a {severity} finding")).unwrap_or_default();
        let label = format!(
            "{}: {} after {}{alarm}",
            LANES[lane],
            count(bar.events, "event"),
            duration(bar.first_at?)
        );
        // The dot marks a finding for those who cannot tell the colours apart.
        let dot =
            bar.alarm.map(|_| html!("<circle cx=\"{}\" cy=\"{}\" r=\"2\"/>", x + 3.5, floor - height - 3.5));
        Some(html!(
            "<g class=\"bar {0}\" role=\"button\" data-bar=\"{1}\" data-lane=\"{2}\" data-column=\"{3}\"><title>{4}</title>\
             <rect class=\"target\" x=\"{5}\" y=\"{6}\" width=\"8\" height=\"{7}\"/>\
             <rect x=\"{5}\" y=\"{8}\" width=\"7\" height=\"{9}\" rx=\"1.5\"/>{10}</g>\n",
            bar.alarm.map_or("usual", Severity::name),
            number,
            lane,
            column,
            label,
            x,
            floor - LANE_HEIGHT,
            LANE_HEIGHT,
            floor - height,
            height,
            dot
        ))
    };
    html!(
        "<div class=\"card scroll\"><svg class=\"timeline\" role=\"group\" aria-label=\"Timeline\" viewBox=\"0 0 {} {}\">{}{}{}</svg></div>\
         <p class=\"dim small\">All personas, on the box's clock; {}. A dot marks a finding. \
         Choose a bar, by pointer or with the arrow keys and Enter, to list its events.</p>",
        LEFT + WIDTH + 24.0,
        bottom + 24.0,
        Html::from_iter(axis.ticks().into_iter().map(tick)),
        Html::from_iter(LANES.into_iter().enumerate().map(lane)),
        Html::from_iter(bars.iter().enumerate().filter_map(bar)),
        if axis.is_long() { "the first day is stretched" } else { "the start is stretched" }
    )
}
