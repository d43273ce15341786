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
    match format {
        Format::Text => text::render(case, options),
        Format::Json => json::render(case.report),
        Format::Warden => json::render(warden(case.report)),
        Format::Html | Format::Sarif | Format::Har => render_all(&[case], format, options),
    }
}

/// One document for all the entries of a config file, however many there are.
pub fn render_all(cases: &[Case], format: Format, options: &Options) -> String {
    match format {
        Format::Text => text::render_all(cases, options),
        Format::Json => json::render(cases.iter().map(|case| case.report).collect::<Vec<_>>()),
        Format::Html => html::render(cases, options),
        Format::Sarif => sarif::render(cases, options),
        Format::Har => har::render(cases),
        Format::Warden => json::render(cases.iter().map(|case| warden(case.report)).collect::<Vec<_>>()),
    }
}
