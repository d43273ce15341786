//! One renderer per report format.

mod advice;
mod diff;
mod events;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod har;
mod html;
mod json;
mod sarif;
mod summary;
mod text;
mod warden;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use quaranta_analysis::{Report, Severity};
use quaranta_record::Recording;

pub use diff::{DIFF_FORMATS, render_diff};
pub use events::{event_json, event_text};
pub use json::json_schema;
pub use warden::{warden, warden_unavailable};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text,
    Json,
    Html,
    Sarif,
    Har,
    Warden,
}

impl Format {
    pub const ALL: &[Self] = &[Self::Text, Self::Json, Self::Html, Self::Sarif, Self::Har, Self::Warden];

    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Json => "json",
            Self::Html => "html",
            Self::Sarif => "sarif",
            Self::Har => "har",
            Self::Warden => "warden",
        }
    }
}

impl FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let known = Self::ALL.iter().copied().find(|format| format.name().eq_ignore_ascii_case(text));
        known.ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|format| format.name()).collect();
            format!("expected one of {}", names.join(", "))
        })
    }
}

/// One run: its report, and the recording that the report was made from.
#[derive(Clone, Copy, Debug)]
pub struct Case<'a> {
    pub report: &'a Report,
    pub recording: &'a Recording,
    /// Where the recording is, for the next command to run.
    pub path: Option<&'a Path>,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Style the text report for a terminal.
    pub colour: bool,
    pub fail_on: Severity,
    /// The folder from which SARIF counts its paths.
    pub here: Option<PathBuf>,
}

/// The whole output for one run, with its final newline.
pub fn render(case: Case, format: Format, options: &Options) -> String {
    written(|out| write(case, format, options, out))
}

/// One document for all the entries of a config file, however many there are.
pub fn render_all(cases: &[Case], format: Format, options: &Options) -> String {
    written(|out| write_all(cases, format, options, out))
}

/// As [`render`], piece by piece: a document can be larger than its recording.
pub fn write(case: Case, format: Format, options: &Options, out: &mut dyn Write) -> io::Result<()> {
    match format {
        Format::Text => out.write_all(text::render(case, options).as_bytes()),
        Format::Json => json::write(case.report, out),
        Format::Warden => json::write(warden(case.report), out),
        Format::Html | Format::Sarif | Format::Har => write_all(&[case], format, options, out),
    }
}

/// As [`render_all`], piece by piece.
pub fn write_all(cases: &[Case], format: Format, options: &Options, out: &mut dyn Write) -> io::Result<()> {
    let reports = cases.iter().map(|case| case.report);
    match format {
        Format::Text => out.write_all(text::render_all(cases, options).as_bytes()),
        Format::Json => json::write(reports.collect::<Vec<_>>(), out),
        Format::Html => html::write(cases, options, out),
        Format::Sarif => sarif::write(cases, options, out),
        Format::Har => har::write(cases, out),
        Format::Warden => json::write(reports.map(warden).collect::<Vec<_>>(), out),
    }
}

fn written(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).expect("only the writer can fail, and a vector does not");
    String::from_utf8(bytes).expect("every format is UTF-8")
}
