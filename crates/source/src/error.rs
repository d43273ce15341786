//! One line, and a hint where a fix is known.

use std::path::Path;
use std::{fmt, io};

use quaranta_record::escape;
use serde::{Deserialize, Serialize};

pub(crate) type Result<T> = std::result::Result<T, SourceError>;

const MAX_CHARS: usize = 600;

/// Its text is bounded and escaped, and holds no password of an address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceError {
    message: String,
    hint: Option<String>,
}

impl SourceError {
    pub(crate) fn new(message: impl AsRef<str>) -> Self {
        Self { message: one_line(message.as_ref()), hint: None }
    }

    pub(crate) fn with_hint(self, hint: impl AsRef<str>) -> Self {
        Self { hint: Some(one_line(hint.as_ref())), ..self }
    }

    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }
}

impl fmt::Display for SourceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for SourceError {}

pub(crate) fn one_line(text: &str) -> String {
    escape(without_logins(text).chars().take(MAX_CHARS).collect::<String>())
}

/// Takes `user:password@` out of every web address.
pub(crate) fn without_logins(text: &str) -> String {
    crate::files::pattern!(r#"(https?://)[^/\s"']*@"#).replace_all(text, "$1").into_owned()
}

/// Takes the query, which may hold a token, out of every address in a sentence.
pub(crate) fn without_queries(text: &str) -> String {
    crate::files::pattern!(r"(://[^\s?]*)\?\S*?(#|\)?,? |$)").replace_all(text, "$1$2").into_owned()
}

pub(crate) trait At<T> {
    /// Names the file that a failed operation was about.
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| SourceError::new(format!("{}: {error}", path.display())))
    }
}
