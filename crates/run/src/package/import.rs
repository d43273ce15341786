//! Finds what was really installed, and imports it.

use std::collections::BTreeSet;

use quaranta_drive::Language;
use quaranta_record::{Call, CallTarget, Event, FileContent, Payload, Phase, escape};
use serde_json::{Value, json};

use super::Visit;
use super::worker::{Failure, Worker};
use crate::steps::{Allowance, UNHURRIED};

const MOST_MODULES: usize = 50;
const MOST_DEPENDENCIES: usize = 300;
/// Shipped by mistake, as a rule, and often unable to run where they land.
const STRAYS: &[&str] =
    &["test", "tests", "testing", "docs", "doc", "examples", "benchmarks", "setup", "conftest"];

fn is_private(name: &str) -> bool {
    name.starts_with('_') || STRAYS.contains(&name)
}

pub(super) fn items<'a>(answer: &'a Value, field: &str) -> impl Iterator<Item = &'a Value> {
    answer[field].as_array().into_iter().flatten()
}

pub(super) fn text<'a>(item: &'a Value, field: &str) -> &'a str {
    item[field].as_str().unwrap_or_default()
}

impl Visit<'_, '_> {
    /// Asks an interpreter in which no code of the package has run.
    pub(super) fn survey(&mut self) -> Option<Value> {
        let mut clean = self.interpreter.clone();
        clean.argv.extend((clean.language == Language::Python).then(|| "-IS".into()));
        let request = json!({"do": "survey", "root": clean.root, "name": self.name});
        let survey = Worker::start(self.cell, &clean, None).and_then(|mut worker| {
            let survey = worker.ask(self.cell, request, UNHURRIED);
            worker.kill(self.cell);
            survey
        });
        let survey =
            survey.map_err(|cause| self.fail(format!("cannot tell what was installed: {cause}"))).ok()?;
        // A wheel is unpacked before the box starts, so the tracer never saw these being written.
        for hook in items(&survey, "hooks").take(MOST_MODULES) {
            let (path, content) = (text(hook, "path").into(), Payload::new(text(hook, "code")));
            self.cell.sink.record(Event::FileContent(FileContent { path, content }));
        }
        Some(survey)
    }

    /// Gives the interpreter that holds the modules, if it is still there.
    pub(super) fn import(&mut self, survey: &Value, lock: &str) -> Option<Worker> {
        if !self.enter(Phase::Import) {
            return None;
        }
        let installed: BTreeSet<&str> = lock.lines().filter_map(|line| line.split(' ').next()).collect();
        let hooked: BTreeSet<&str> = items(survey, "hooks").map(|hook| text(hook, "package")).collect();
        if let Some(package) = hooked.first() {
            self.start_afresh(Some(*package).filter(|it| hooked.len() == 1 && installed.contains(it)));
        }

        let modules: Vec<&str> = items(survey, "modules").filter_map(Value::as_str).collect();
        match modules.len() {
            0 => self.gap("It installed no module to import"),
            all if all > MOST_MODULES => {
                self.fail(format!("only {MOST_MODULES} of its {all} modules were imported"))
            }
            _ => {}
        }
        let parts = items(survey, "parts").filter_map(Value::as_str);
        let is_exported = self.interpreter.language == Language::Node;
        self.parts =
            parts.filter(|part| is_exported || !part.split('.').any(is_private)).map(String::from).collect();
        let mut worker = None;
        for module in modules.iter().take(MOST_MODULES) {
            let Some(mut current) = worker.take().or_else(|| self.worker()) else { break };
            let loaded = current.ask(self.cell, json!({"do": "load", "module": module}), UNHURRIED);
            match &loaded {
                Ok(answer) => {
                    self.note_broken_half(answer);
                    self.modules.push(module.to_string());
                }
                Err(cause) => {
                    let failure = format!("importing {} failed: {cause}", escape(format!("{module:.200}")));
                    match modules.len() > 1 && module.split('.').any(is_private) {
                        true => self.gap(failure),
                        false => self.fail(failure),
                    }
                }
            }
            match loaded {
                Ok(_) | Err(Failure::Raised(_)) => worker = Some(current),
                Err(_) => self.resting.push(current.rest(self.cell)),
            }
        }
        if self.modules.is_empty() && modules.len() > 1 {
            self.fail("none of its modules could be imported".into());
        }
        if let Some(worker) = &mut worker {
            let request = json!({"do": "loaded", "others": survey["others"]});
            let loaded = worker.ask(self.cell, request, Allowance::BRIEF).unwrap_or_default();
            self.import_one_by_one(&loaded, survey, &installed);
        }
        worker
    }

    pub(super) fn note_broken_half(&self, answer: &Value) {
        if let Some(failure) = answer["import_error"].as_str() {
            self.gap(format!("`require` worked, but `import` of {}", escape(format!("{failure:.400}"))));
        }
    }

    /// A new interpreter, with the modules that have been imported so far.
    pub(super) fn worker(&mut self) -> Option<Worker> {
        let started = Worker::start(self.cell, &self.interpreter, Some(&self.name));
        let mut worker = started.map_err(|cause| self.fail(cause.to_string())).ok()?;
        for module in &self.modules {
            if worker.ask(self.cell, json!({"do": "load", "module": module}), UNHURRIED).is_err() {
                self.resting.push(worker.rest(self.cell));
                return None;
            }
        }
        Some(worker)
    }

    /// Starts Python and imports nothing, so that all that happens is the doing of `.pth` hooks.
    fn start_afresh(&mut self, package: Option<&str>) {
        if let Ok(mut worker) = Worker::start(self.cell, &self.interpreter, package) {
            let _ = worker.ask(self.cell, json!({"do": "nothing"}), UNHURRIED);
            self.resting.push(worker.rest(self.cell));
        }
    }

    /// Imports the dependencies that were loaded once more, without the package and the deepest
    /// first. What happens again is that dependency's doing, whatever the package may claim.
    fn import_one_by_one(&mut self, loaded: &Value, survey: &Value, installed: &BTreeSet<&str>) {
        let is_dependency = |item: &&Value| {
            let (package, module) = (text(item, "package"), text(item, "module"));
            let is_its_module = match self.interpreter.language {
                Language::Python => survey["others"][module] == package,
                Language::Node => module.rsplit("/node_modules/").next().is_some_and(|rest| {
                    rest.strip_prefix(package).is_some_and(|it| it.starts_with('/') && !it.contains("/../"))
                }),
            };
            package != self.name && installed.contains(package) && is_its_module
        };
        let dependencies: Vec<_> =
            items(loaded, "loaded").filter(is_dependency).take(MOST_DEPENDENCIES).collect();
        if dependencies.is_empty() {
            return;
        }
        let Ok(mut worker) = Worker::start(self.cell, &self.interpreter, None) else { return };
        let _ = worker.ask(self.cell, json!({"do": "nothing"}), UNHURRIED);
        for item in dependencies {
            let (name, arguments) = (text(item, "package").into(), Value::Null);
            self.cell.sink.begin_call(Call {
                target: CallTarget::Package,
                name,
                arguments,
                fits_schema: true,
            });
            let loaded =
                worker.ask(self.cell, json!({"do": "load", "module": item["module"]}), Allowance::BRIEF);
            self.cell.sink.end_call();
            if !matches!(loaded, Ok(_) | Err(Failure::Raised(_))) {
                break;
            }
        }
        worker.kill(self.cell);
    }
}
