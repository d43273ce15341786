pub mod servers;

use clap::Args;
use quaranta_run::{Error, Source};

use crate::console::Progress;
use crate::flags::{ReportFlags, TraceFlags};
use crate::input_flags::InputFlags;

#[derive(Args)]
#[command(
    override_usage = "quaranta mcp [OPTIONS] SOURCE [-- ARGS...]\n       quaranta mcp [OPTIONS] -- COMMAND...\n       quaranta mcp [OPTIONS] --installed"
)]
pub struct Arguments {
    /// npm:NAME[@VERSION], pypi:NAME[==VERSION], oci:IMAGE, a project folder, a package file, a bundle, a
    /// server.json or a client's config file
    source: Option<String>,
    /// The server's arguments; without SOURCE, a command to run in a private copy of this folder.
    /// {workspace} stands for the folder of fixtures
    #[arg(last = true, value_name = "ARGS")]
    rest: Vec<String>,
    /// Trace the servers that Claude Desktop, Claude Code, Cursor, VS Code, Codex and Zed are set up with
    #[arg(long, conflicts_with_all = ["source", "rest"])]
    installed: bool,
    /// One entry of a config file. Repeatable [default: all]
    #[arg(long, value_name = "NAME")]
    server: Vec<String>,
    #[command(flatten)]
    trace: TraceFlags,
    #[command(flatten)]
    inputs: InputFlags,
    #[command(flatten)]
    report: ReportFlags,
}

pub fn run(mut arguments: Arguments) -> Result<u8, Error> {
    arguments.trace.fit_to(arguments.report.format)?;
    let is_live = arguments.inputs.is_live();
    if is_live {
        arguments.trace.default_to_live();
    }
    let mut options = arguments.trace.options()?;
    arguments.inputs.apply(&mut options)?;
    let trace_all = |listed, options: &_| match servers::choose(listed, &arguments.server)? {
        chosen if is_live && chosen.len() > 1 => {
            Err(Error::new("--live is for one server, and there are several")
                .with_hint("pick one with --server NAME"))
        }
        chosen => servers::trace(&chosen, options, &arguments.report),
    };
    if arguments.installed {
        return trace_all(servers::installed(&here()?)?, &options);
    }
    let source = match &arguments.source {
        Some(source) => {
            options.args = arguments.rest;
            Source::parse(source)?
        }
        None if arguments.rest.is_empty() => {
            return Err(Error::new("there is nothing to trace")
                .with_hint("name a source, as in `quaranta mcp npm:NAME`, or put a command after --"));
        }
        None => Source::command(&arguments.rest, &here()?)?,
    };
    if source.servers().is_some() {
        return trace_all(servers::listed_in(&source)?, &options);
    }
    if !arguments.server.is_empty() {
        return Err(Error::new("--server picks from a client's config file, and the source is none")
            .with_hint("leave --server out"));
    }
    let recording = quaranta_run::trace(&source, &options, &Progress::start())?;
    super::report::show(&recording, &arguments.report)
}

pub(super) fn here() -> Result<std::path::PathBuf, Error> {
    std::env::current_dir().map_err(|error| Error::new(format!("the current folder: {error}")))
}
