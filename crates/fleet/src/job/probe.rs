//! Shows that this host can run a job, by tracing a tiny package of our own on the image.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use quaranta_record::{Mode, Persona};
use quaranta_run::{Limits, Source};

use super::{Outcome, Status, trace};
use crate::settings::RunSettings;

const WHEEL: [(&str, &str); 4] = [
    ("probe.py", ""),
    ("probe-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: probe\nVersion: 1\n"),
    ("probe-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
    ("probe-1.dist-info/RECORD", ""),
];
const TARBALL: [(&str, &str); 2] =
    [("package/index.js", ""), ("package/package.json", r#"{"name": "probe", "version": "1.0.0"}"#)];

/// An image needs only one of Python and Node.
pub(super) fn run(run: &RunSettings, folder: &Path) -> Outcome {
    let python = try_with("probe-1-py3-none-any.whl", write_wheel, run, folder);
    if python.status == Status::Done {
        return python;
    }
    Some(try_with("probe-1.0.0.tgz", write_tarball, run, folder))
        .filter(|node| node.status == Status::Done)
        .unwrap_or(python)
}

fn try_with(name: &str, write: fn(File) -> io::Result<()>, run: &RunSettings, folder: &Path) -> Outcome {
    let (mut options, path) = (trace::options(run, folder), folder.join(name));
    (options.mode, options.personas, options.read) = (Mode::Package, vec![Persona::Developer], false);
    (options.idle, options.out) = (Duration::ZERO, Some(path.with_extension("recording")));
    // Limits that are too tight are for each job to report.
    (options.limits, options.fetching.no_deps) = (Limits::default(), true);
    if let Err(error) = File::create(&path).and_then(write) {
        return Outcome::unavailable(format!("cannot write in {}: {error}", folder.display()));
    }
    let source = Source::parse(&path.to_string_lossy()).map_err(Into::into);
    let traced = source.and_then(|source| trace::trace(&source, &options));
    traced.map_or_else(|error| Outcome::unavailable(error.to_string()), |report| Outcome::of(&report))
}

fn write_wheel(file: File) -> io::Result<()> {
    let mut wheel = zip::ZipWriter::new(file);
    for (name, text) in WHEEL {
        wheel.start_file(
            name,
            zip::write::SimpleFileOptions::default().last_modified_time(Default::default()),
        )?;
        wheel.write_all(text.as_bytes())?;
    }
    Ok(wheel.finish().map(drop)?)
}

fn write_tarball(file: File) -> io::Result<()> {
    let mut tarball = tar::Builder::new(flate2::write::GzEncoder::new(file, flate2::Compression::fast()));
    for (name, text) in TARBALL {
        let mut header = tar::Header::new_ustar();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        tarball.append_data(&mut header, name, text.as_bytes())?;
    }
    tarball.into_inner()?.finish().map(drop)
}
