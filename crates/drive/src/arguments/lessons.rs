//! What a tool's errors have taught about its arguments.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use serde_json::Value;

use super::suggestions::offered_in;

/// One value in a call's arguments.
pub(super) struct Choice {
    pub name: String,
    pub value: Value,
    /// It was a guess, in place of which an error may offer better ones.
    pub is_open: bool,
}

/// Which optional arguments a call has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Fullness {
    #[default]
    Least,
    Some,
    Most,
}

#[derive(Default)]
pub(super) struct Lessons {
    pub fullness: Fullness,
    /// For each argument, how many of its likeliest values have failed.
    turns: HashMap<String, usize>,
    /// How many errors have named each argument, or quoted its value.
    complaints: HashMap<String, usize>,
    offers: HashMap<String, Rc<Vec<String>>>,
    /// Optional by the schema, but an error asked for them.
    needed: HashSet<String>,
    /// Values that an error quoted after the tool had worked with others.
    refused: HashSet<String>,
    has_succeeded: bool,
    failures: usize,
}

impl Lessons {
    pub fn turn(&self, name: &str) -> usize {
        self.turns.get(name).copied().unwrap_or(0)
    }

    pub fn offers(&self, name: &str) -> &[String] {
        self.offers.get(name).map_or(&[], |offers| offers)
    }

    pub fn needs(&self, name: &str) -> bool {
        self.needed.contains(name)
    }

    /// Until the tool works, an optional argument that it keeps objecting to is better left out.
    pub fn shuns(&self, name: &str) -> bool {
        !self.has_succeeded && self.complaints.get(name).is_some_and(|count| *count >= 3)
    }

    pub fn was_refused(&self, value: &str) -> bool {
        self.refused.contains(value)
    }

    pub fn succeeded(&mut self, choices: &[Choice]) {
        if !self.has_succeeded && self.failures > 0 {
            self.needed.extend(choices.iter().map(|choice| choice.name.clone()));
        }
        (self.has_succeeded, self.fullness) = (true, Fullness::Some);
    }

    /// `left_out` names the optional arguments that the call did not have.
    pub fn failed(&mut self, choices: &[Choice], left_out: &[String], error: &str, made_request: bool) {
        if self.has_succeeded {
            let open =
                choices.iter().filter(|choice| choice.is_open).filter_map(|choice| choice.value.as_str());
            self.refused.extend(open.filter(|value| error.contains(value)).map(str::to_owned));
            self.fullness = Fullness::Least;
            return;
        }
        self.failures += 1;
        // Arguments that got as far as the API were good enough, and its reply is the likelier fault.
        if made_request {
            self.fullness = if self.failures > 8 { Fullness::Some } else { self.fullness };
            return;
        }
        let lower = error.to_lowercase();
        let asks = ["require", "missing", "must", "provide", "specify", "either"]
            .iter()
            .any(|it| lower.contains(it));
        let wanted = left_out.iter().find(|name| asks && mentions(&lower, name));
        if let Some(name) = wanted {
            self.needed.insert(name.clone());
            return;
        }

        let is_quoted =
            |value: &Value| value.as_str().is_some_and(|text| text.len() > 2 && error.contains(text));
        let mut blamed: Vec<_> = choices.iter().filter(|choice| is_quoted(&choice.value)).collect();
        if blamed.is_empty() {
            blamed = choices.iter().filter(|choice| mentions(&lower, &choice.name)).collect();
        }
        for name in blamed.iter().map(|choice| &choice.name).collect::<HashSet<_>>() {
            *self.complaints.entry(name.clone()).or_default() += 1;
        }
        if blamed.is_empty() {
            // What was left out may be just what it lacks.
            self.complaints.clear();
            self.fullness =
                [Fullness::Least, Fullness::Most, Fullness::Least, Fullness::Some][self.failures % 4];
            blamed = choices.iter().filter(|_| self.fullness != Fullness::Most).collect();
        }
        let mut offered = offered_in(error);
        offered.retain(|it| choices.iter().all(|choice| choice.name != *it && choice.value != **it));
        let (offered, mut seen) = (Rc::new(offered), HashSet::new());
        for choice in blamed.into_iter().filter(|choice| seen.insert(&choice.name)) {
            if choice.is_open && !offered.is_empty() && self.offers(&choice.name).is_empty() {
                self.offers.insert(choice.name.clone(), offered.clone());
                self.turns.remove(&choice.name);
            } else {
                *self.turns.entry(choice.name.clone()).or_default() += 1;
            }
        }
    }
}

fn mentions(lower_text: &str, name: &str) -> bool {
    let name = name.to_lowercase();
    lower_text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
}
