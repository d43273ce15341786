use clap::Args;
use quaranta_run::{Error, Source};

use crate::console::Progress;
use crate::flags::{ReportFlags, TraceFlags};
use crate::input_flags::InputFlags;

#[derive(Args)]
#[command(
    override_usage = "quaranta mcp [OPTIONS] SOURCE [-- ARGS...]\n       quaranta mcp [OPTIONS] -- COMMAND..."
)]
pub struct Arguments {
    /// npm:NAME[@VERSION], pypi:NAME[==VERSION], a project folder or a package file
    source: Option<String>,
    /// The server's arguments; without SOURCE, a command to run in a private copy of this folder.
    /// {workspace} stands for the folder of fixtures
    #[arg(last = true, value_name = "ARGS")]
    rest: Vec<String>,
    #[command(flatten)]
    trace: TraceFlags,
    #[command(flatten)]
    inputs: InputFlags,
    #[command(flatten)]
    report: ReportFlags,
}

pub fn run(mut arguments: Arguments) -> Result<u8, Error> {
    if arguments.inputs.is_live() {
        arguments.trace.default_to_live();
    }
    let mut options = arguments.trace.options()?;
    arguments.inputs.apply(&mut options)?;
    let source = match &arguments.source {
        Some(source) => {
            options.args = arguments.rest;
            Source::parse(source)?
        }
        None if arguments.rest.is_empty() => {
            return Err(Error::new("there is nothing to trace")
                .with_hint("name a source, as in `quaranta mcp npm:NAME`, or put a command after --"));
        }
        None => {
            let here = std::env::current_dir()
                .map_err(|error| Error::new(format!("the current folder: {error}")))?;
            Source::command(&arguments.rest, &here)?
        }
    };
    let recording = quaranta_run::trace(&source, &options, &Progress::start())?;
    super::report::show(&recording, &arguments.report)
}
