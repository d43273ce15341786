//! Probes what a policy really lets a process touch.

mod bait;
mod probe;
mod survey;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader};

use quaranta_gateway::Secret;
use quaranta_record::{Runtime, escape};

use crate::guard::confined::{self, Confined, Plan};
use crate::guard::grants::Granted;
use crate::guard::log::Log;
use crate::{Error, GuardOptions, PolicyFile};
use bait::Bait;
use probe::Trial;
pub(crate) use probe::serve_if_probe;
use survey::Survey;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    Read,
    Write,
    /// Variables.
    See,
    Reach,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expected {
    /// The policy grants it.
    Open,
    Closed,
    /// A credential or a container engine's socket, which is a breach even if it was granted.
    Never,
}

/// One thing that was tried.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Probed {
    pub area: Area,
    /// Escaped. It is a name, and never a value.
    pub subject: String,
    pub expected: Expected,
    pub is_open: bool,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reach {
    pub probed: Vec<Probed>,
    /// Escaped sentences.
    pub notes: Vec<String>,
}

/// Runs the probe in the box that `guard` would build for this policy.
pub fn reach(file: &PolicyFile, runtime: Runtime) -> Result<Reach, Error> {
    let bait = start_bait()?;
    let resolve = survey::probed_hosts(&file.policy).map(|(host, _)| (host, bait.address)).collect();
    let options = GuardOptions { runtime, resolve, ..GuardOptions::default() };
    let made_up = file.secret_names().filter_map(|_| Secret::new("no real key is used").ok()).collect();
    let mut plan = Plan::new(file, &options, None, made_up, Log::default())?;
    let program =
        std::env::current_exe().map_err(|error| Error::new(format!("cannot find the probe: {error}")))?;
    plan.spec.host_paths.push(program.clone());
    let (granted, planned) = (plan.granted.clone(), plan.world.env.clone());
    survey(file, &granted, &bait, Some(&planned), |trials| {
        let mut confined = Confined::start(plan)?;
        confined.open_the_way_out();
        let argv = vec![program.display().to_string(), probe::ARGUMENT.into()];
        let process = confined.launch(confined.command(argv, Some("/".into())))?;
        serde_json::to_writer(io::BufWriter::new(File::from(process.stdin)), trials)
            .and_then(|()| serde_json::from_reader(BufReader::new(File::from(process.stdout))))
            .map_err(|error| Error::new(format!("the probe gave no answer: {error}")))
    })
}

/// Runs the probe as this process is, and holds what it finds against `file`.
pub fn reach_unconfined(file: &PolicyFile) -> Result<Reach, Error> {
    let granted = Granted::resolve(&file.policy.files, &confined::home())?;
    survey(file, &granted, &start_bait()?, None, |trials| Ok(trials.iter().map(Trial::works).collect()))
}

fn start_bait() -> Result<Bait, Error> {
    Bait::start().map_err(|error| Error::new(format!("cannot listen on loopback: {error}")))
}

/// `planned` is the environment of the box, if there is one.
fn survey(
    file: &PolicyFile,
    granted: &Granted,
    bait: &Bait,
    planned: Option<&BTreeMap<String, String>>,
    attempt: impl FnOnce(&[Trial]) -> Result<Vec<bool>, Error>,
) -> Result<Reach, Error> {
    let (policy, home) = (&file.policy, &confined::home());
    let mut survey = Survey { policy, granted, home, bait, questions: Vec::new(), notes: Vec::new() };
    survey.files();
    survey.credentials();
    survey.variables(planned.unwrap_or(&BTreeMap::new()));
    survey.network(planned.is_some());
    let trials: Vec<_> = survey.questions.iter().map(|question| question.trial.clone()).collect();
    let answers = attempt(&trials)?;
    if answers.len() != trials.len() {
        return Err(Error::new("the probe did not answer every question"));
    }
    let probed = survey.questions.into_iter().zip(answers).map(|(question, is_open)| Probed {
        area: question.area,
        subject: escape(question.subject),
        expected: question.expected,
        is_open,
    });
    Ok(Reach { probed: probed.collect(), notes: survey.notes.iter().map(escape).collect() })
}
