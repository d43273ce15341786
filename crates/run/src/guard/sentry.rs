//! Notices when a file that was to stay read-only no longer does.
//!
//! A mount covers one file. Saving that file by renaming another onto it, as git and many editors
//! do, takes the cover away. And a new `commondir` makes git take its hooks from elsewhere.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::Error;

pub(super) struct Sentry {
    covered: Vec<(PathBuf, Option<(u64, u64)>)>,
    /// The `commondir` files that do not exist, and must not come to.
    redirects: Vec<PathBuf>,
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::symlink_metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

impl Sentry {
    pub(super) fn over<'a>(frozen: impl Iterator<Item = &'a PathBuf>) -> Self {
        let covered: Vec<_> = frozen.map(|path| (path.clone(), identity(path))).collect();
        let is_git_config =
            |path: &&PathBuf| path.ends_with("config") && path.with_file_name("HEAD").exists();
        let configs = covered.iter().map(|(path, _)| path).filter(is_git_config);
        let redirects = configs.map(|config| config.with_file_name("commondir"));
        let redirects = redirects.filter(|path| identity(path).is_none()).collect();
        Self { covered, redirects }
    }

    /// The error says why the server must stop.
    pub(super) fn check(&self) -> Result<(), Error> {
        let planted: Vec<_> = self.redirects.iter().filter(|path| identity(path).is_some()).collect();
        for path in &planted {
            // A name that the server cannot have taken beforehand.
            let moment = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
            let _ = fs::rename(path, path.with_extension(format!("refused-{moment}")));
        }
        if let Some(path) = planted.first() {
            return Err(Error::new(format!("the server was stopped: {} appeared", path.display()))
                .with_hint("it would choose git's hooks, and was renamed; check that it is gone"));
        }
        match self.covered.iter().find(|(path, was)| identity(path) != *was) {
            Some((path, _)) => {
                Err(Error::new(format!("the server was stopped: {} was replaced", path.display()))
                    .with_hint("start it again, which makes the new file read-only"))
            }
            None => Ok(()),
        }
    }
}

impl Drop for Sentry {
    fn drop(&mut self) {
        let _ = self.check();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_saved_file_and_a_planted_redirect_each_stop_the_server() {
        let git = tempfile::tempdir().unwrap();
        let file = |name: &str| git.path().join(name);
        ["HEAD", "config", "config.lock"].into_iter().for_each(|name| fs::write(file(name), "").unwrap());
        let sentry = Sentry::over([file("config")].iter());
        assert!(sentry.check().is_ok());

        fs::write(file("commondir"), "elsewhere").unwrap();
        assert!(sentry.check().unwrap_err().to_string().contains("commondir appeared"));
        assert!(!file("commondir").exists() && sentry.check().is_ok());

        fs::rename(file("config.lock"), file("config")).unwrap();
        assert!(sentry.check().unwrap_err().to_string().contains("config was replaced"));
    }
}
