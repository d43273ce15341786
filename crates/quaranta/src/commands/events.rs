use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{Args, ValueEnum};
use quaranta_analysis::words::list;
use quaranta_analysis::{EventList, ListedEvent, analyse};
use quaranta_record::{Event, Persona, Recording, escape};
use quaranta_report::{event_json, event_text};
use quaranta_run::Error;

use crate::{console, values};

const PHASES: [&str; 7] = ["install", "import", "exercise", "startup", "call", "idle", "shutdown"];

#[derive(Args)]
#[command(after_help = "Each filter is repeatable. An event must match one value of every filter given.")]
pub struct Arguments {
    /// A recording's folder, or the file in it
    recording: PathBuf,
    /// Only in this phase
    #[arg(long, value_delimiter = ',', value_parser = PHASES)]
    phase: Vec<String>,
    /// Only during calls of this tool
    #[arg(long, value_name = "NAME")]
    tool: Vec<String>,
    /// Only with this host or address, or below *.domain
    #[arg(long, value_parser = values::api)]
    host: Vec<String>,
    /// Only of this kind
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(Event::KINDS))]
    kind: Vec<String>,
    /// Only in this persona
    #[arg(long, value_name = "P", value_delimiter = ',', value_parser = values::persona)]
    persona: Vec<Persona>,
    /// Only those behind this finding
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    finding: Vec<String>,
    /// Characters of content for each event, up to 65,536; 0 for none
    #[arg(long, value_name = "N", default_value = "500", value_parser = clap::value_parser!(u32).range(..=65_536))]
    content: u32,
    #[arg(long, value_name = "F", default_value = "text")]
    format: Lines,
}

#[derive(Clone, Copy, ValueEnum)]
enum Lines {
    Text,
    /// One JSON object on each line
    #[value(alias = "json")]
    Jsonl,
}

fn allows<T>(filter: &[T], matches: impl Fn(&T) -> bool) -> bool {
    filter.is_empty() || filter.iter().any(matches)
}

impl Arguments {
    fn allows(&self, ListedEvent { shown, hosts, .. }: &ListedEvent) -> bool {
        let involves = |pattern: &String| match pattern.strip_prefix('*') {
            Some(domain) => hosts.iter().any(|host| host.ends_with(domain)),
            None => hosts.contains(pattern),
        };
        allows(&self.phase, |phase| phase == shown.phase.name())
            && allows(&self.tool, |tool| shown.tool == Some(escape(tool)))
            && allows(&self.host, involves)
            && allows(&self.kind, |kind| *kind == shown.kind)
            && allows(&self.persona, |persona| shown.persona == Some(*persona))
    }
}

pub fn run(arguments: Arguments) -> Result<u8, Error> {
    let recording = super::report::open(&arguments.recording)?;
    let behind = events_behind(&arguments.finding, &recording)?;
    let is_wanted = |event: &ListedEvent| {
        arguments.allows(event) && allows(&behind, |all| all.binary_search(&event.shown.seq).is_ok())
    };
    let line = |mut event: ListedEvent| {
        event.shown.content.take_if(|_| arguments.content == 0);
        match arguments.format {
            Lines::Text => event_text(&event),
            Lines::Jsonl => event_json(&event),
        }
    };
    EventList::of(&recording, |events| {
        check_tools(&arguments.tool, events)?;
        let mut lines = events.iter(arguments.content as usize).filter(is_wanted).map(line);
        console::print_with(|out| lines.try_for_each(|line| out.write_all(line.as_bytes())))
    })?;
    Ok(0)
}

/// A mistyped name would look like a tool that did nothing.
fn check_tools(wanted: &[String], events: &EventList) -> Result<(), Error> {
    let called = events.tools();
    match wanted.iter().find(|tool| !called.contains(&escape(tool))) {
        Some(tool) if called.is_empty() => {
            Err(Error::new(format!("no tool was called, so `{tool}` was not")))
        }
        Some(tool) => Err(Error::new(format!("no tool named `{tool}` was called"))
            .with_hint(format!("the run called {}", list(called, 20)))),
        None => Ok(()),
    }
}

fn events_behind(ids: &[String], recording: &Recording) -> Result<Vec<Vec<u64>>, Error> {
    let findings = if ids.is_empty() { Vec::new() } else { analyse(recording).findings };
    let events_of = |id: &String| {
        let finding = findings.iter().find(|finding| finding.id.eq_ignore_ascii_case(id));
        finding.map(|finding| finding.events.clone()).ok_or_else(|| {
            Error::new(format!("this run has no finding `{id}`"))
                .with_hint("`quaranta report RECORDING --format json` gives the id of each")
        })
    };
    ids.iter().map(events_of).collect()
}
