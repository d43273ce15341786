//! Where a recording goes.

use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use quaranta_record::Subject;

use crate::Error;

const OWNER_ONLY: u32 = 0o700;

/// Checked before anything is fetched, so that a wrong call costs nothing.
pub(crate) fn check(out: &Path) -> Result<(), Error> {
    match fs::read_dir(out).map(|mut entries| entries.next().is_none()) {
        Ok(true) => Ok(()),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        Ok(false) => Err(Error::new(format!("{} is not empty", out.display()))
            .with_hint("give --out a new or empty folder; nothing was changed")),
        Err(error) => Err(unusable(out, &error)),
    }
}

pub(crate) fn create(out: Option<&Path>, subject: &Subject) -> Result<PathBuf, Error> {
    if let Some(out) = out {
        let made = out.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| create_private(out));
        return made.map(|()| out.into()).map_err(|error| unusable(out, &error));
    }
    let parent =
        state_folder().ok_or(Error::new("there is no home folder").with_hint("name a folder with --out"))?;

    let plain = subject.name.lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let name: String = plain.trim_matches('-').chars().take(60).collect();
    let prefix = format!("{}-{name}-", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"));
    let private = Permissions::from_mode(OWNER_ONLY);
    create_private(&parent)
        .and_then(|()| {
            tempfile::Builder::new().prefix(&prefix).rand_bytes(3).permissions(private).tempdir_in(&parent)
        })
        .map(tempfile::TempDir::keep)
        .map_err(|error| unusable(&parent, &error))
}

/// A folder that is there already stays as it is.
fn create_private(folder: &Path) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(OWNER_ONLY).create(folder)
}

pub(crate) fn state_folder() -> Option<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("quaranta"))
}

pub(crate) fn unusable(folder: &Path, error: &std::io::Error) -> Error {
    Error::new(format!("cannot write a recording in {}: {error}", folder.display()))
        .with_hint("name another folder with --out")
}
