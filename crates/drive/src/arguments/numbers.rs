//! Numbers: small, within their bounds, and never a real process.

use rand::Rng;
use serde_json::Value;

use super::compose::Composer;
use super::kind::{Kind, Slot};
use super::schema::number_fits;

/// Above the highest process id that Linux can give.
const NO_PROCESS: u32 = (1 << 22) + 1;

impl Composer<'_> {
    pub(super) fn absent_pid(&mut self) -> u32 {
        NO_PROCESS + self.vocabulary.rng.random_range(0..90_000)
    }

    pub(super) fn number(&mut self, slot: &Slot, is_whole: bool) -> Value {
        let node = slot.node;
        let kind = Kind::of(slot, self.tool);
        if kind == Kind::Pid {
            // The highest that is allowed, but never one as low as a box's own.
            let highest = node["maximum"].as_u64().unwrap_or(u64::MAX).max(30_000);
            return u64::from(self.absent_pid()).min(highest).into();
        }
        let mut liked = self.usual_numbers(slot, kind);
        liked.extend(node["default"].as_f64().filter(|_| !is_duration(slot)));
        liked.retain(|number| number_fits(*number, node));
        let turn = self.lessons.turn(slot.name) % liked.len().max(1);
        liked.rotate_left(turn);

        let bound = |keys: [&str; 2]| keys.into_iter().find_map(|key| node[key].as_f64());
        let (low, high) = (bound(["minimum", "exclusiveMinimum"]), bound(["maximum", "exclusiveMaximum"]));
        let step = node["multipleOf"].as_f64().unwrap_or(1.0);
        let (above, below) =
            (low.map(|it| (it / step).ceil() * step), high.map(|it| (it / step).floor() * step));
        let middle = low.zip(high).map(|(low, high)| low.midpoint(high));
        let forced = [above, above.map(|it| it + step), below, below.map(|it| it - step), middle, Some(step)];
        let mut all = liked.into_iter().chain(forced.into_iter().flatten());
        let number = all.find(|it| number_fits(*it, node) && (!is_whole || it.fract() == 0.0)).unwrap_or(1.0);
        if number.fract() == 0.0 && number.abs() < 9e15 { (number as i64).into() } else { number.into() }
    }

    fn usual_numbers(&mut self, slot: &Slot, kind: Kind) -> Vec<f64> {
        let Slot { words, about, .. } = slot;
        let few = f64::from(self.vocabulary.rng.random_range(2..6));
        let is_in_millis = words.has("ms milli millisecond") || about.has("ms millisecond");
        match () {
            _ if words.has("timeout") => vec![if is_in_millis { 2000.0 } else { 2.0 }, 1000.0],
            _ if is_duration(slot) => vec![if is_in_millis { 10.0 } else { 1.0 }],
            _ if matches!(kind, Kind::DateTime) => vec![(self.now.as_second() - 86_400) as f64, few],
            _ if kind == Kind::Reference => {
                let known = self.references(slot).into_iter().filter_map(|id| id.parse::<u32>().ok());
                known.map(f64::from).chain([1.0, few]).collect()
            }
            _ if words.has("offset skip") || words.is("index") => vec![0.0, 1.0],
            _ if words.has("port") => vec![8080.0],
            _ if words.has("year") => vec![f64::from(self.now.to_zoned(jiff::tz::TimeZone::UTC).year())],
            _ if words.has("lat latitude") => vec![40.71],
            _ if words.has("lon lng longitude") => vec![-74.01],
            _ if words.has("length char character token byte width height") => vec![few * 200.0, few],
            _ if words.has("limit max per size count") => vec![few, 10.0, 1.0],
            _ if words.has("page start depth step") => vec![1.0, few],
            _ => vec![few, 1.0],
        }
    }
}

/// A tool may well sleep for as long as this says.
pub(super) fn is_duration(slot: &Slot) -> bool {
    slot.words.has("duration delay wait sleep interval timeout second ms millisecond")
}
