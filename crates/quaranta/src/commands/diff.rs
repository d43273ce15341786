use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use quaranta_analysis::Diff;
use quaranta_record::{CanaryKind, Event, Mode, RECORDING_FILE, Recording};
use quaranta_report::{Case, DIFF_FORMATS, render_diff};
use quaranta_run::{Error, Options, Source, Variable};

use super::report::{explain_status, judge, open, render_options};
use crate::console::{self, Progress};
use crate::flags::{ReportFlags, TraceFlags};
use crate::input_flags::InputFlags;

#[derive(Args)]
#[command(mut_arg("format", |format| format.help("text, json, html or sarif")))]
pub struct Arguments {
    /// A recording, or a source to trace
    old: String,
    /// The same. Two sources run with one seed; a source beside a recording runs with its settings
    new: String,
    /// The server's arguments. {workspace} stands for the folder of fixtures
    #[arg(last = true, value_name = "ARGS")]
    rest: Vec<String>,
    /// Trace the sources as packages, not as MCP servers
    #[arg(long)]
    package: bool,
    #[command(flatten)]
    trace: TraceFlags,
    #[command(flatten)]
    inputs: InputFlags,
    #[command(flatten)]
    report: ReportFlags,
}

enum Side {
    Recorded(PathBuf, Box<Recording>),
    ToTrace(Box<Source>),
}

impl Side {
    fn parse(text: &str) -> Result<Self, Error> {
        let path = Path::new(text);
        if path.join(RECORDING_FILE).is_file() || path.extension().is_some_and(|ending| ending == "jsonl") {
            return Ok(Self::Recorded(path.into(), open(path)?.into()));
        }
        Ok(Self::ToTrace(Source::parse(text)?.into()))
    }
}

pub fn run(
    Arguments { old, new, rest, package, trace, inputs, report: flags }: Arguments,
) -> Result<u8, Error> {
    if !DIFF_FORMATS.contains(&flags.format) {
        let names: Vec<_> = DIFF_FORMATS.iter().map(|format| format.name()).collect();
        return Err(Error::new(format!("a comparison has no {} format", flags.format.name()))
            .with_hint(format!("choose one of {}", names.join(", "))));
    }
    if inputs.is_live() {
        return Err(Error::new("a comparison does not run live")
            .with_hint("make each live run with `quaranta mcp`, and compare the two recordings"));
    }
    let mut options = trace.options()?;
    inputs.apply(&mut options)?;
    (options.args, options.mode) = (rest, if package { Mode::Package } else { Mode::Mcp });
    let [(old_path, old), (new_path, new)] = record([Side::parse(&old)?, Side::parse(&new)?], options)?;

    let (before, after) = (judge(&old, &flags), judge(&new, &flags));
    let diff = Diff::between((&old, &before), (&new, &after));
    let cases = [
        Case { report: &before, recording: &old, path: Some(&old_path) },
        Case { report: &after, recording: &new, path: Some(&new_path) },
    ];
    console::print(&render_diff(&diff, cases, flags.format, &render_options(&flags)))?;
    explain_status(&before, "the old run: ", &flags);
    explain_status(&after, "the new run: ", &flags);
    Ok(diff.exit_code(flags.fail_on))
}

fn record([old, new]: [Side; 2], mut options: Options) -> Result<[(PathBuf, Recording); 2], Error> {
    let progress = [&old, &new].iter().any(|side| matches!(side, Side::ToTrace(_))).then(Progress::start);
    let watcher = progress.as_ref().map_or(&() as &dyn quaranta_run::Watcher, |progress| progress);
    match (&old, &new) {
        (Side::Recorded(_, recording), _) | (_, Side::Recorded(_, recording)) => {
            repeat(recording, &mut options)
        }
        // A mistake in NEW should not cost a run of OLD.
        (_, Side::ToTrace(source)) => drop(quaranta_run::fetch(source, &options.fetching, watcher)?),
    }
    if let Some(out) =
        options.out.as_ref().filter(|out| out.read_dir().is_ok_and(|mut it| it.next().is_some()))
    {
        return Err(Error::new(format!("{} is not empty", out.display()))
            .with_hint("give --out a new or empty folder; nothing was changed"));
    }
    let recorded = |side, name: &str| match side {
        Side::Recorded(path, recording) => Ok::<_, Error>((path, *recording)),
        Side::ToTrace(source) => {
            let mut options = options.clone();
            options.out = options.out.map(|out| out.join(name));
            options.fetching.sha256.take_if(|_| name == "old");
            let path = quaranta_run::trace(&source, &options, watcher)?;
            let recording = open(&path)?;
            Ok((path, recording))
        }
    };
    Ok([recorded(old, "old")?, recorded(new, "new")?])
}

/// Takes over a recording's settings, so that the code is all that differs.
fn repeat(recording: &Recording, options: &mut Options) {
    let settings = recording.header.settings.clone();
    (options.mode, options.runtime, options.network) = (settings.mode, settings.runtime, settings.network);
    (options.seed, options.personas, options.real_time) =
        (settings.seed, settings.personas, settings.real_time);
    options.idle = Duration::try_from_secs_f64(settings.idle_seconds).unwrap_or(options.idle);
    options.api = options.api.take().or(settings.api);
    options.uses.extend(settings.uses);
    for entry in &recording.entries {
        if let Event::Canary(planted) = &entry.event
            && planted.canary.kind == CanaryKind::Own
            && planted.canary.path.is_none()
            && options.env.iter().all(|variable| variable.name != planted.canary.name)
        {
            options.env.push(Variable { name: planted.canary.name.clone(), value: None });
        }
    }
}
