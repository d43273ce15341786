//! Builds the worker's image.

use std::path::Path;

use crate::scratch::Scratch;
use crate::{Error, Watcher};

/// Writes the worker's image to `out`, with this program as its tracer, and gives `PATH@sha256:...`.
pub fn build_image(out: &Path, watcher: &dyn Watcher) -> Result<String, Error> {
    let failed = |error: std::io::Error| Error::new(format!("cannot build the image: {error}"));
    let (scratch, tracer) = (Scratch::create().map_err(failed)?, std::env::current_exe().map_err(failed)?);
    let progress = |text: &str| watcher.progress(None, text);
    let options =
        quaranta_source::Options { progress: &progress, ..quaranta_source::Options::new(scratch.path()) };
    Ok(quaranta_source::build_image(out, &tracer, &options)?)
}
