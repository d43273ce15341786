use std::path::{Path, PathBuf};

use clap::Args;
use quaranta_analysis::Status;
use quaranta_record::{ReadError, Recording};
use quaranta_report::Options;
use quaranta_run::Error;

use crate::console;
use crate::flags::ReportFlags;

#[derive(Args)]
pub struct Arguments {
    /// A recording's folder, or the file in it
    recording: PathBuf,
    #[command(flatten)]
    report: ReportFlags,
}

pub fn run(arguments: Arguments) -> Result<u8, Error> {
    show(&arguments.recording, &arguments.report)
}

pub fn open(path: &Path) -> Result<Recording, Error> {
    Recording::open(path).map_err(|error| {
        let hint = match error {
            ReadError::TooNew(_) => "upgrade quaranta",
            _ => "name the folder that a run's report ends with, or the one given to --out",
        };
        Error::new(format!("cannot read {}: {error}", path.display())).with_hint(hint)
    })
}

/// Every report is made from the stored recording, so the same one can be made again.
pub fn show(path: &Path, flags: &ReportFlags) -> Result<u8, Error> {
    let report = quaranta_analysis::analyse(&open(path)?);
    let options =
        Options { colour: console::wants_colour(), recording: Some(path.into()), fail_on: flags.fail_on };
    console::print(&quaranta_report::render(&report, flags.format, &options))?;
    if let (Status::Incomplete | Status::Unavailable, Some(reason)) = (report.status, &report.reason)
        && !console::shows_text_report(flags.format)
    {
        console::print_error(reason, report.hint.as_deref());
    }
    Ok(report.exit_code(flags.fail_on))
}
