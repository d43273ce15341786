//! The terminal: results on standard output; progress and errors on standard error.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use clap::error::ErrorKind;
use quaranta_record::{Persona, escape};
use quaranta_run::{Error, Watcher};
use signal_hook::consts::{SIGINT, SIGTERM};

const CLEAR_LINE: &str = "\r\x1b[2K";

fn is_capable(stream: impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

pub fn wants_colour() -> bool {
    is_capable(io::stdout()) && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

pub fn print(text: &str) -> Result<(), Error> {
    print_with(|out| out.write_all(text.as_bytes()))
}

/// A reader that has stopped reading, as `head` does, is no error.
pub fn print_with(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot print: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn print_error(message: &str, hint: Option<&str>) {
    let hint = hint.map(hint_lines).unwrap_or_default();
    let _ = write!(io::stderr(), "error: {}\n{hint}", escape(message));
}

pub fn print_warning(message: &str, hint: &str) {
    let _ = write!(io::stderr(), "warning: {}\n{}", escape(message), hint_lines(hint));
}

pub fn hint_lines(hint: &str) -> String {
    let labels = std::iter::once("hint:").chain(std::iter::repeat("     "));
    labels.zip(hint.lines()).map(|(label, line)| format!("{label} {}\n", escape(line))).collect()
}

/// Cuts the parser's message down to one line and a hint. Help and the version are printed here.
pub fn usage_error(error: clap::Error) -> Error {
    use ErrorKind::{DisplayHelp, DisplayHelpOnMissingArgumentOrSubcommand, DisplayVersion};
    if matches!(error.kind(), DisplayHelp | DisplayHelpOnMissingArgumentOrSubcommand | DisplayVersion) {
        error.exit();
    }
    let text = error.to_string();
    let message =
        text.lines().take_while(|line| !line.is_empty()).map(str::trim).collect::<Vec<_>>().join(" ");
    let similar =
        text.lines().filter_map(|line| line.trim().strip_prefix("tip: ")).find(|tip| tip.contains("similar"));
    Error::new(message.trim_start_matches("error: "))
        .with_hint(similar.unwrap_or("add --help to see what it takes"))
}

/// The live line, and Ctrl-C. The first Ctrl-C ends the run and keeps its recording.
pub struct Progress {
    /// Absent where standard error is no terminal.
    parts: Option<Mutex<BTreeMap<Option<Persona>, String>>>,
    interrupted: Arc<AtomicBool>,
}

impl Progress {
    pub fn start() -> Self {
        let interrupted = Arc::<AtomicBool>::default();
        for signal in [SIGINT, SIGTERM] {
            let _ = signal_hook::flag::register_conditional_default(signal, interrupted.clone());
            let _ = signal_hook::flag::register(signal, interrupted.clone());
        }
        Self { parts: is_capable(io::stderr()).then(Mutex::default), interrupted }
    }
}

impl Watcher for Progress {
    fn progress(&self, persona: Option<Persona>, text: &str) {
        let Some(Ok(mut parts)) = self.parts.as_ref().map(Mutex::lock) else { return };
        parts.remove(&None);
        let part = persona.map_or(text.into(), |persona| format!("{}: {text}", persona.name()));
        if parts.insert(persona, part.clone()) != Some(part) {
            let line = parts.values().map(String::as_str).collect::<Vec<_>>().join("  |  ");
            // With wrapping off, a long line is cut at the terminal's edge and can still be cleared.
            let _ = io::stderr().write_all(format!("{CLEAR_LINE}\x1b[?7l{line}\x1b[?7h").as_bytes());
        }
    }

    fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::SeqCst)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.parts.is_some() {
            let _ = io::stderr().write_all(CLEAR_LINE.as_bytes());
        }
    }
}

/// Whether someone is looking at a report that itself says why a run was not complete.
pub fn shows_text_report(format: quaranta_report::Format) -> bool {
    format == quaranta_report::Format::Text && io::stdout().is_terminal()
}
