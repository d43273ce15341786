//! Runs the programs that a package installs.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use quaranta_analysis::words::list;
use quaranta_drive::PlainArguments;
use quaranta_record::{Call, CallTarget, ExitStatus, Outcome, escape};
use serde_json::Value;

use super::Visit;
use super::exercise::MOST_RESTING;
use super::import::{items, text};
use crate::steps::{self, Allowance, Waited};

const MOST_PROGRAMS: usize = 12;
const PROGRAM: Allowance = Allowance { on_clock: Duration::from_secs(60), real: Duration::from_secs(15) };
/// Starts the entry point that its first argument names.
const ENTRY_POINT: &str =
    "import sys, importlib.metadata as it; sys.exit(it.EntryPoint('', sys.argv.pop(1), '').load()())";
const LOAD_FAULTS: [&str; 8] = [
    "did not start",
    "exit code 127",
    "Cannot find module",
    "MODULE_NOT_FOUND",
    "ERR_REQUIRE_ESM",
    "ModuleNotFoundError",
    "ImportError",
    "SyntaxError",
];

/// Whether a program that ended with these `words` failed on its own code, and not on its input.
fn never_loaded(words: &str, home: &str) -> bool {
    let is_about_input = [home, " JSON", "Usage:", "usage:"].iter().any(|sign| words.contains(sign));
    LOAD_FAULTS.iter().any(|fault| words.contains(fault)) && !is_about_input
}

/// Each name's command line.
pub(super) type Programs = BTreeMap<String, Vec<String>>;

impl Visit<'_, '_> {
    /// Beside those that the metadata `declared`, what the install turned out to have put in place.
    pub(super) fn programs(&self, declared: &Programs, survey: &Value) -> Programs {
        let (mut programs, root) = (declared.clone(), &self.interpreter.root);
        for program in items(survey, "programs") {
            let name = format!("{:.255}", text(program, "name"));
            let argv = match program["target"].as_str() {
                Some(target) => {
                    let arguments = ["-c".into(), ENTRY_POINT.into(), format!("{target:.1000}")];
                    [&self.interpreter.argv[..], &arguments].concat()
                }
                None => vec![format!("{root}/bin/{name}")],
            };
            programs.entry(name).or_insert(argv);
        }
        programs
    }

    /// Each with no argument, and with a file.
    pub(super) fn run_programs(&mut self, programs: &Programs, plain: &PlainArguments) {
        let (until, mut left_out, mut failures) = (self.time_for_a_part(), Vec::new(), Vec::new());
        let mut lingering = 0;
        for (index, (name, argv)) in programs.iter().enumerate() {
            if index >= MOST_PROGRAMS || Instant::now() > until || self.cell.has_ended() {
                left_out.push(name);
                continue;
            }
            self.cell.progress(&format!("running {}", escape(name)));
            let ends = [vec![], vec![plain.file.clone()]].map(|arguments| {
                let (outcome, words) = self.run_program(name, argv, arguments, lingering < MOST_RESTING);
                lingering += usize::from(outcome == Outcome::TimedOut);
                (outcome == Outcome::Failed).then_some(words)
            });
            if let [Some(words), Some(_)] = ends {
                failures.push((escape(name), words));
            }
        }
        let saw_nothing = self.modules.is_empty()
            && failures.len() == programs.len()
            && failures.iter().all(|(_, words)| never_loaded(words, &self.cell.world.facts.home));
        for (name, words) in failures {
            let failure = format!("program {name} failed with no argument, and with a file: {words}");
            match saw_nothing {
                true => self.fail(format!("its {failure}")),
                false => self.gap(format!("Its {failure}")),
            }
        }
        if !left_out.is_empty() {
            self.gap(format!("Programs that were not run: {}", list(left_out, 4)));
        }
    }

    /// Gives its end, also in words.
    fn run_program(
        &mut self,
        name: &str,
        argv: &[String],
        arguments: Vec<String>,
        may_linger: bool,
    ) -> (Outcome, String) {
        let mut command = self.cell.command([argv, &arguments].concat(), &self.cell.world.facts.workspace);
        command.package = Some(self.name.clone());
        let (name, arguments) = (name.into(), arguments.into());
        self.cell.sink.begin_call(Call { target: CallTarget::Export, name, arguments, fits_schema: true });
        let (outcome, words) = match steps::start(self.cell, command, PROGRAM, may_linger) {
            Ok((Waited::Exited(ExitStatus::Code(0)), words)) => (Outcome::Succeeded, words),
            Ok((Waited::Asleep | Waited::Busy, words)) => (Outcome::TimedOut, words),
            Ok((_, words)) | Err(words) => (Outcome::Failed, words),
        };
        self.end_call(outcome, "");
        (outcome, words)
    }
}

#[test]
fn a_fault_in_a_programs_input_is_none_in_its_loading() {
    let never_loaded = |words| never_loaded(words, "/home/sam");
    assert!(never_loaded("SyntaxError: Invalid regular expression flags"));
    assert!(never_loaded("Error: Cannot find module 'JSONStream'"));
    assert!(!never_loaded("SyntaxError: Unexpected end of JSON input"));
    assert!(!never_loaded("Error: Cannot find module '/home/sam/work/notes.config.js'"));
}
