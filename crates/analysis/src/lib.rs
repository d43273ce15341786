//! The canary sweep, the rules and coverage: pure functions over a [`Recording`].

mod accept;
mod addresses;
mod code;
mod coverage;
mod dead_ends;
mod diff;
mod drawn;
mod evidence;
mod fields;
mod findings;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod hosts;
mod inference;
mod listeners;
mod listing;
mod model;
mod network;
mod orders;
mod paths;
mod places;
mod policy;
mod rules;
mod screen;
mod secrets;
mod severity;
mod spread;
mod status;
mod sweep;
mod torn;
mod trace;
pub mod words;

use quaranta_record::{Event, Recording};

pub use accept::{AcceptList, Accepted};
pub use addresses::addresses_in;
pub use diff::{Change, ChangeKind, Diff, Direction};
pub use listing::{EventList, FIXTURE_TEXT, ListedEvent, decoded, list_events};
pub use model::*;
pub use places::on_host;
pub use policy::{
    folder_spellings, least_policy, older_forms, tool_digest, tool_digest_as_traced, tool_digest_in,
};
pub use rules::Rule;
pub use screen::{screen, sifter};
pub use severity::Severity;

use crate::coverage::Tools;
use crate::drawn::{Company, FileNames};
use crate::network::Network;
use crate::secrets::Secrets;
use crate::trace::Trace;

/// All that the rules know of one run.
struct Facts<'a> {
    trace: &'a Trace<'a>,
    network: &'a Network<'a>,
    secrets: &'a Secrets<'a>,
    company: Company,
    file_names: FileNames<'a>,
}

/// Judges a recording. The same recording always gives the same report.
pub fn analyse(recording: &Recording) -> Report {
    let trace = Trace::new(recording);
    let mut network = Network::new(&trace);
    let (api, advice_on_apis) = inference::infer_api(&trace, &network).unzip();
    if let Some(api) = &api {
        network.accept_inferred(&api.hosts);
    }
    let secrets = Secrets::new(&trace, &network);
    let (company, file_names) = (Company::of(&trace), FileNames::new(&trace));
    let facts = Facts { trace: &trace, network: &network, secrets: &secrets, company, file_names };
    let tools = Tools::new(&trace, &network);
    let (status, mut problems) = status::judge(&trace, &tools, &network);
    let first = (!problems.is_empty()).then(|| problems.remove(0));
    let subject = Subject::new(&recording.header.subject);
    let mut notes = Vec::from_iter(subject.advice_to_pin());
    notes.extend(advice_on_apis.flatten());
    notes.extend(inference::advice_on_settings(&network));
    notes.extend(inference::advice_on_files(&network, &secrets));
    notes.extend(inference::advice_on_stores(&trace, &network, &secrets));
    notes.extend(listeners::note(&trace));
    notes.extend(trace.remarks(|event| if let Event::Note(note) = event { Some(note) } else { None }));
    Report {
        schema: SCHEMA.into(),
        subject,
        status,
        hint: first.as_ref().and_then(|problem| problem.hint.clone()),
        reason: first.map(|problem| problem.reason),
        other_problems: problems,
        inference: Inference { api, keys: secrets.inferred_keys() },
        findings: rules::apply(&facts),
        destinations: network.destinations(),
        coverage: coverage::measure(&facts, &tools),
        notes,
        run: Run::new(recording),
    }
}
