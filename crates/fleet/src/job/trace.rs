//! Verifies, fetches and traces what a job names.

use std::fs;
use std::path::Path;
use std::time::Duration;

use quaranta_analysis::{Report, Status};
use quaranta_record::{Recording, Runtime};
use quaranta_run::{Error, Limits, Options, Source, WITHOUT_DEPENDENCIES};

use super::artifact::{self, Artifact, Failure};
use super::{Message, Outcome, Task, send};
use crate::payload::{Order, Place};
use crate::settings::RunSettings;

pub(super) fn options(run: &RunSettings, folder: &Path) -> Options {
    let (mut options, memory) = (Options::default(), run.memory_mb << 20);
    options.runtime = Runtime::Runsc;
    options.fetching.image = Some(run.image.clone());
    options.fetching.no_deps = !run.dependencies;
    options.fetching.side_cache = Some(folder.join("cache"));
    options.out = Some(folder.join("recording"));
    options.network = run.network;
    options.personas = run.personas.clone();
    let time = Duration::from_secs(run.timeout_seconds);
    options.limits = Limits { memory, disk: memory / 2, pids: run.pids, cpus: run.cpus, time };
    options
}

pub(super) fn trace(source: &Source, options: &Options) -> Result<Report, Error> {
    let folder = quaranta_run::trace(source, options, &())?;
    let recording = Recording::open_compact(&folder).map_err(|error| Error::new(error.to_string()))?;
    Ok(quaranta_analysis::analyse(&recording))
}

/// `verified` returns unless the worker has a result for that digest already.
pub(super) fn run(order: &Order, task: &Task, folder: &Path, verified: &dyn Fn(String)) -> Message {
    let (text, own_digest) = match locate(order, task, folder) {
        Ok(found) => found,
        Err(failure) => return failure.into(),
    };
    let mut options = options(&task.run, folder);
    (options.mode, options.fetching.sha256) = (order.mode, order.sha256.clone());
    own_digest.clone().map(verified);

    let attempt = || {
        let (mut source, mut digest) = (Source::parse(&text)?, own_digest);
        let (subject, shortfall) = match quaranta_run::fetch(&source, &options.fetching, &()) {
            Ok(subject) => (subject, None),
            Err(cause) if is_outage(&cause) && matches!(order.place, Place::Registry(_)) => {
                return Err(cause);
            }
            // A dependency that a registry has taken down must not hide what the package itself does.
            Err(cause) if !options.fetching.no_deps => {
                options.fetching.no_deps = true;
                let alone = quaranta_run::fetch(&source, &options.fetching, &())?;
                (alone, Some(cause))
            }
            Err(cause) => return Err(cause),
        };
        if let Place::Registry(_) = order.place {
            source = Source::parse(&subject.source.lossy())?;
            digest = subject.digest.zip(subject.tree).map(|(own, tree)| format!("{own} {tree}"));
            digest.clone().filter(|_| shortfall.is_none()).map(verified);
        }
        send(&Message::Fetched);
        let report = trace(&source, &options)?;
        Ok(match shortfall {
            Some(cause) => ended_alone(report, &cause),
            None => Message::Ended(Outcome { digest, ..Outcome::of(&report) }),
        })
    };
    attempt().unwrap_or_else(|error| match is_outage(&error) {
        true => Message::TryLater(Outcome::unavailable(error.to_string())),
        false => Message::Ended(Outcome::doubtful(error.to_string())),
    })
}

/// The run is whole only if it lacked no more than a build back end, which the image has.
fn ended_alone(mut report: Report, cause: &Error) -> Message {
    let shortfall = format!("it ran without its dependencies and build back end: {cause}");
    if report.status != Status::Unavailable
        && report.coverage.gaps.iter().any(|it| it == WITHOUT_DEPENDENCIES)
    {
        (report.status, report.reason) = (Status::Incomplete, Some(shortfall.clone()));
    }
    let mut outcome = Outcome::of(&report);
    outcome.notes.push(shortfall);
    match report.status == Status::Incomplete && is_outage(cause) {
        true => Message::TryLater(outcome),
        false => Message::Ended(outcome),
    }
}

/// Fetching offers the cache as a way out only where the registry gave no answer.
fn is_outage(error: &Error) -> bool {
    error.hint().is_some_and(|hint| hint.ends_with("or use --offline"))
}

/// Gives the source to trace and, for a file, its verified digest and form.
fn locate(order: &Order, task: &Task, folder: &Path) -> Result<(String, Option<String>), Failure> {
    let into = folder.join("artifact");
    fs::create_dir(&into).map_err(|error| Failure::Local(error.to_string()))?;
    let Artifact { path, sha256 } = match &order.place {
        Place::Registry(text) => {
            return Ok((Source::parse(text).map_err(|it| it.to_string())?.to_string(), None));
        }
        Place::Url(text) => artifact::from_url(text, &task.origins, &into)?,
        Place::Path(text) => match artifact::resolve(text, &task.origins)? {
            // A name that is not text, or that reads as a pinned image's, would stand for another path.
            real if real.is_dir() && real.to_str().is_some_and(|name| !name.contains("@sha256:")) => {
                return Ok((real.display().to_string(), None));
            }
            _ => artifact::from_path(text, &task.origins, &into)?,
        },
    };
    match &order.sha256 {
        Some(wanted) if *wanted != sha256 => {
            Err(format!("the artifact has the SHA-256 digest {sha256}, not {wanted}").into())
        }
        _ => Ok((path.display().to_string(), Some(format!("{sha256} {}", artifact::form(&path))))),
    }
}
