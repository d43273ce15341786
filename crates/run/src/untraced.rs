//! The recording of a run that cannot take place, from which a report is made like any other.

use std::path::{Path, PathBuf};

use quaranta_record::{Event, Header, Recorder, Remark};
use quaranta_source::Source;

use crate::{Error, Options, output};

/// Records that `source` is unavailable for `reason`, and gives the recording's folder.
pub fn untraced(source: &Source, reason: &Error, options: &Options) -> Result<PathBuf, Error> {
    let header = Header::new(source.subject(), options.settings());
    let folder = output::create(options.out.as_deref(), &header.subject)?;
    let recorder = Recorder::create(&folder, &header, quaranta_analysis::screen())
        .map_err(|error| output::unusable(&folder, &error))?;
    let remark = Remark { text: reason.to_string().into(), hint: reason.hint().map(Into::into) };
    recorder.run_sink().record(Event::Unavailable(remark));
    recorder.finish().map_err(|error| output::unusable(&folder, &error))?;
    Ok(folder)
}

/// Refuses a folder that cannot take new recordings.
pub fn check_out(out: &Path) -> Result<(), Error> {
    output::check(out)
}
