//! Why a trace did not start, or left no recording.

use quaranta_record::escape;
use quaranta_source::SourceError;

/// One escaped line, and a hint where a fix is known.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    hint: Option<String>,
}

impl Error {
    pub fn new(message: impl AsRef<str>) -> Self {
        Self { message: escape(message.as_ref()), hint: None }
    }

    pub fn with_hint(self, hint: impl AsRef<str>) -> Self {
        Self { hint: Some(escape(hint.as_ref())), ..self }
    }

    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }
}

impl From<SourceError> for Error {
    fn from(error: SourceError) -> Self {
        Self { message: error.to_string(), hint: error.hint().map(Into::into) }
    }
}
