//! The program that imports and calls a package from within its process, and how to talk to it.
//!
//! The package shares that process, so an answer is only a claim. It may say what to call next and
//! when, but never what is recorded as asked for: hosts and paths are chosen on this side.

mod plain;

use std::hash::{BuildHasher, RandomState};

use quaranta_record::Pruned;
use serde_json::Value;

use crate::transport::VALUE_LIMIT;

pub use plain::{Export, PlainArguments};

/// A longer answer is taken for the package's own output.
const ANSWER_CAP: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Python,
    Node,
}

impl Language {
    /// The program, which goes to standard input: no install script can find or change it there.
    pub fn program(self) -> &'static str {
        match self {
            Self::Python => include_str!("python.py"),
            Self::Node => include_str!("node.cjs"),
        }
    }

    /// The interpreter's arguments that make it read [`Language::program`], and no byte more.
    pub fn arguments(self) -> [String; 2] {
        let size = self.program().len();
        match self {
            Self::Python => ["-c".into(), format!("import os; exec(os.read(0, {size}))")],
            Self::Node => [
                "-e".into(),
                format!("{{ let b = Buffer.alloc({size}); fs.readSync(0, b); eval(`${{b}}`) }}"),
            ],
        }
    }
}

/// Tells the exerciser's answers from all else on its standard output, by a random mark.
pub struct Dialogue {
    mark: String,
    asked: u64,
    /// The start of a line that is, or may become, an answer.
    held: Vec<u8>,
    answer: Option<Value>,
}

impl Default for Dialogue {
    fn default() -> Self {
        // What may become the mark is held back, so it begins as no text does.
        let mark = format!("\x1e{:016x}", RandomState::new().hash_one(()));
        Self { mark, asked: 0, held: Vec::new(), answer: None }
    }
}

impl Dialogue {
    /// The line to send for `request`, an object. Answers to earlier requests no longer count.
    pub fn ask(&mut self, mut request: Value) -> String {
        (self.asked, self.answer) = (self.asked + 1, None);
        (request["id"], request["mark"]) = (self.asked.into(), self.mark.as_str().into());
        format!("{request}\n")
    }

    /// Takes in standard output, and gives back what the package printed.
    pub fn sift(&mut self, bytes: &[u8]) -> Vec<u8> {
        let (all, mut printed) = ([&std::mem::take(&mut self.held), bytes].concat(), Vec::new());
        let mark = self.mark.as_bytes();
        for line in all.split_inclusive(|byte| *byte == b'\n') {
            let may_be_answer = line.starts_with(mark) || mark.starts_with(line);
            if may_be_answer && !line.ends_with(b"\n") && line.len() < ANSWER_CAP {
                self.held = line.into();
            } else if let Some(Pruned { value: answer, .. }) =
                line.strip_prefix(mark).and_then(|it| Pruned::parse(it, VALUE_LIMIT))
            {
                self.answer = self.answer.take().or(Some(answer).filter(|it| it["id"] == self.asked));
            } else {
                printed.extend(line);
            }
        }
        if printed.trim_ascii().is_empty() { Vec::new() } else { printed }
    }

    /// The answer to the last request, once it has come.
    pub fn answer(&mut self) -> Option<Value> {
        self.answer.take()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_marked_answer_to_the_last_request_counts() {
        let mut dialogue = Dialogue::default();
        dialogue.ask(json!({}));
        dialogue.ask(json!({}));
        let mark = dialogue.mark.clone();
        let stream = format!("{{\"id\":2}}\n{mark}{{\"id\":1}}\nhello\n{mark}{{\"id\":2,\"total\":7}}\nbye");
        for size in 1..=stream.len() {
            let printed: Vec<u8> = stream.as_bytes().chunks(size).flat_map(|it| dialogue.sift(it)).collect();
            let printed = String::from_utf8(printed).unwrap();
            assert_eq!(printed.replace('\n', ""), "{\"id\":2}hellobye");
            assert_eq!(dialogue.answer().unwrap()["total"], 7);
        }
    }

    #[test]
    fn the_last_letter_printed_is_not_held_back() {
        let mut dialogue = Dialogue::default();
        for letter in b'!'..=b'~' {
            assert_eq!(dialogue.sift(&[letter]), [letter]);
        }
    }

    #[test]
    fn the_programs_fit_an_empty_pipe_and_do_not_name_the_product() {
        for program in [Language::Python.program(), Language::Node.program()] {
            assert!(program.len() < 32 << 10 && !program.to_lowercase().contains("quaranta"));
        }
    }
}
