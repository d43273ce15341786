use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use quaranta_analysis::{Report, Status, analyse};
use quaranta_record::{RECORDING_FILE, ReadError, Recording, Runtime};
use quaranta_report::{Case, Format, Options};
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
        [one] => match &recordings_in(one)[..] {
            [] => show(one, &arguments.report),
            entries => show_all(entries, &arguments.report),
        },
        several => show_all(several, &arguments.report),
    }
}

/// Those of a config's entries, if `folder` is no recording itself.
fn recordings_in(folder: &Path) -> Vec<PathBuf> {
    let is_recording = |folder: &Path| folder.join(RECORDING_FILE).exists();
    if is_recording(folder) {
        return Vec::new();
    }
    let children = folder.read_dir().into_iter().flatten().flatten().map(|child| child.path());
    let mut found: Vec<_> = children.filter(|child| is_recording(child)).collect();
    found.sort();
    found
}

pub fn open(path: &Path) -> Result<Recording, Error> {
    if let entries @ [_, ..] = &recordings_in(path)[..] {
        let names = quaranta_analysis::words::list(entries.iter().map(|it| it.display().to_string()), 5);
        return Err(Error::new(format!("{} holds a recording for each entry", path.display()))
            .with_hint(format!("name one of {names}")));
    }
    Recording::open_compact(path).map_err(|error| {
        let hint = match error {
            ReadError::TooNew(_) => "upgrade quaranta",
            _ => "name the folder that a run's report ends with, or the one given to --out",
        };
        Error::new(format!("cannot read {}: {error}", path.display())).with_hint(hint)
    })
}

/// Every report is made from the stored recording, so the same one can be made again.
pub fn show(path: &Path, flags: &ReportFlags) -> Result<u8, Error> {
    present(&[path.into()], flags, |cases, options, out| {
        quaranta_report::write(cases[0], flags.format, options, out)
    })
}

/// One document for the entries of a config file.
pub fn show_all(paths: &[PathBuf], flags: &ReportFlags) -> Result<u8, Error> {
    present(paths, flags, |cases, options, out| quaranta_report::write_all(cases, flags.format, options, out))
}

fn present(
    paths: &[PathBuf],
    flags: &ReportFlags,
    write: impl FnOnce(&[Case], &Options, &mut dyn Write) -> io::Result<()>,
) -> Result<u8, Error> {
    let recordings = paths.iter().map(|path| open(path)).collect::<Result<Vec<_>, _>>()?;
    if flags.format == Format::Warden
        && recordings.iter().any(|it| it.header.settings.runtime != Runtime::Runsc)
    {
        return Err(Error::new(
            "Warden accepts only runs under gVisor, and this recording is of a native one",
        )
        .with_hint("trace it again with --format warden, or choose another format"));
    }
    let reports: Vec<Report> = recordings.iter().map(|recording| judge(recording, flags)).collect();
    let cases = reports.iter().zip(&recordings).zip(paths);
    let cases: Vec<_> =
        cases.map(|((report, recording), path)| Case { report, recording, path: Some(path) }).collect();
    console::print_with(|out| write(&cases, &render_options(flags), out))?;
    for report in &reports {
        let whose = if paths.len() > 1 { format!("{}: ", report.subject.name) } else { String::new() };
        explain_status(report, &whose, flags);
    }
    // A finding (1) outranks a run that is not complete (3).
    let codes = reports.iter().map(|report| report.exit_code(flags.fail_on));
    Ok(codes.filter(|code| *code != 0).min().unwrap_or(0))
}

pub fn judge(recording: &Recording, flags: &ReportFlags) -> Report {
    let mut report = analyse(recording);
    if let Some(accepted) = &flags.accept {
        accepted.apply(&mut report, TimeZone::UTC.to_datetime(Timestamp::now()).date());
    }
    report
}

pub fn render_options(flags: &ReportFlags) -> Options {
    Options { colour: console::wants_colour(), fail_on: flags.fail_on, here: std::env::current_dir().ok() }
}

/// Says on standard error why a run was not complete, unless the report shows that to the user.
pub fn explain_status(report: &Report, whose: &str, flags: &ReportFlags) {
    if let (Status::Incomplete | Status::Unavailable, Some(reason)) = (report.status, &report.reason)
        && !console::shows_text_report(flags.format)
    {
        console::print_error(&format!("{whose}{reason}"), report.hint.as_deref());
    }
}
