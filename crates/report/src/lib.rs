//! One renderer per report format.

mod json;
mod text;

use std::path::PathBuf;
use std::str::FromStr;

use quaranta_analysis::{Report, Severity};

pub use json::json_schema;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text,
    Json,
}

impl Format {
    pub const ALL: &[Self] = &[Self::Text, Self::Json];

    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Json => "json",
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

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Style the text report for a terminal.
    pub colour: bool,
    /// Where the recording is, for the next command to run.
    pub recording: Option<PathBuf>,
    pub fail_on: Severity,
}

/// The whole output, with its final newline.
pub fn render(report: &Report, format: Format, options: &Options) -> String {
    match format {
        Format::Text => text::render(report, options),
        Format::Json => json::render(report),
    }
}
