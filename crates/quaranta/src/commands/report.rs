use std::path::{Path, PathBuf};

use clap::Args;
use quaranta_analysis::{Report, Status, analyse};
use quaranta_record::{ReadError, Recording};
use quaranta_report::{Case, Options};
use quaranta_run::Error;

use crate::console;
use crate::flags::ReportFlags;

#[derive(Args)]
pub struct Arguments {
    /// A recording's folder, or the file in it. Several give one document, as a config file does
    #[arg(required = true, value_name = "RECORDING")]
    recordings: Vec<PathBuf>,
    #[command(flatten)]
    report: ReportFlags,
}

pub fn run(arguments: Arguments) -> Result<u8, Error> {
    match &arguments.recordings[..] {
        [one] => show(one, &arguments.report),
        several => show_all(several, &arguments.report),
    }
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
    present(&[path.into()], flags, |cases, options| quaranta_report::render(cases[0], flags.format, options))
}

/// One document for the entries of a config file.
pub fn show_all(paths: &[PathBuf], flags: &ReportFlags) -> Result<u8, Error> {
    present(paths, flags, |cases, options| quaranta_report::render_all(cases, flags.format, options))
}

fn present(
    paths: &[PathBuf],
    flags: &ReportFlags,
    render: impl FnOnce(&[Case], &Options) -> String,
) -> Result<u8, Error> {
    let recordings = paths.iter().map(|path| open(path)).collect::<Result<Vec<_>, _>>()?;
    let reports: Vec<Report> = recordings.iter().map(analyse).collect();
    let cases = reports.iter().zip(&recordings).zip(paths);
    let cases: Vec<_> =
        cases.map(|((report, recording), path)| Case { report, recording, path: Some(path) }).collect();
    console::print(&render(&cases, &Options { colour: console::wants_colour(), fail_on: flags.fail_on }))?;
    for report in &reports {
        if let (Status::Incomplete | Status::Unavailable, Some(reason)) = (report.status, &report.reason)
            && !console::shows_text_report(flags.format)
        {
            let whose = if paths.len() > 1 { format!("{}: ", report.subject.name) } else { String::new() };
            console::print_error(&format!("{whose}{reason}"), report.hint.as_deref());
        }
    }
    // A finding (1) outranks a run that is not complete (3).
    let codes = reports.iter().map(|report| report.exit_code(flags.fail_on));
    Ok(codes.filter(|code| *code != 0).min().unwrap_or(0))
}
