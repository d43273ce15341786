//! Notices when a file that was to stay read-only no longer does.
//!
//! A mount covers one file. Saving that file by renaming another onto it, as git and many editors
//! do, takes the cover away. And a new `commondir` makes git take its hooks from elsewhere. No mount
//! or Landlock rule can reserve one name in a folder where git must still make its lock files, so
//! the kernel is asked to report these names at once.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;
use std::{io, thread};

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::io::Errno;

use super::grants::Granted;
use super::log::Log;
use crate::Error;

/// A new file often gets the number of one that has just gone, hence the time of birth.
type Identity = (u64, u64, Option<SystemTime>);

fn identity(path: &Path) -> Option<Identity> {
    fs::symlink_metadata(path).ok().map(|file| (file.dev(), file.ino(), file.created().ok()))
}

pub(super) struct Sentry {
    /// What each path led to at the start. Nothing, for a `commondir` that must not come to exist.
    kept: HashMap<PathBuf, Option<Identity>>,
    /// The writable folders that lead to repositories, outermost first.
    ways: BTreeSet<PathBuf>,
    watch: Option<Arc<Watch>>,
    log: Log,
}

struct Watch {
    inotify: OwnedFd,
    /// The kept paths by the watch on their folder.
    paths: HashMap<i32, Vec<PathBuf>>,
    /// Holds even if the change was undone before anyone looked.
    changed: OnceLock<PathBuf>,
}

impl Sentry {
    /// `alarm` is called, from another thread, when it is time to [`Self::check`].
    pub(super) fn over(granted: &Granted, log: Log, alarm: impl FnOnce() + Send + 'static) -> Self {
        let (frozen, is_writable) =
            (&granted.grants.frozen, |path: &Path| granted.access(path) == Some(true));
        // The folders above a frozen file are mount points, so no link can take their place.
        let repositories = granted.repositories.iter().filter(|git| frozen.contains(&git.join("config")));
        let redirects =
            repositories.clone().map(|git| git.join("commondir")).filter(|path| is_writable(path));
        let ways = repositories.flat_map(|git| git.ancestors()).filter(|folder| is_writable(folder));
        let read_only = granted.grants.paths.iter().filter(|(_, writable)| !**writable).map(|(path, _)| path);
        let covered = read_only.filter(|path| path.parent().is_some_and(is_writable));
        let paths = frozen.iter().chain(covered).cloned().chain(redirects);
        let kept: HashMap<_, _> = paths.map(|path| (path.clone(), identity(&path))).collect();
        let watch = (!kept.is_empty()).then(|| Watch::start(kept.keys(), alarm)).transpose();
        let watch = watch.unwrap_or_else(|error| {
            log.say(format!("cannot watch the read-only files ({error}); they are only checked in turns"));
            None
        });
        Self { kept, ways: ways.map(PathBuf::from).collect(), watch, log }
    }

    /// The error says why the server must stop.
    pub(super) fn check(&self) -> Result<(), Error> {
        let reported = self.watch.as_ref().and_then(|watch| self.kept.get_key_value(watch.changed.get()?));
        let stopped =
            |path: &Path, what| Error::new(format!("the server was stopped: {} {what}", path.display()));
        match reported.or_else(|| self.kept.iter().find(|(path, was)| identity(path) != **was)) {
            Some((path, None)) => Err(stopped(path, "appeared")
                .with_hint("it would choose git's hooks and config; do not start this server again")),
            Some((path, Some(_))) => Err(stopped(path, "was replaced").with_hint(
                "the server could write the new file for a moment; look it over, and start the server again",
            )),
            None => Ok(()),
        }
    }
}

/// Nothing of the server's runs by now, so what is set aside stays so.
impl Drop for Sentry {
    fn drop(&mut self) {
        if let Some(watch) = &self.watch {
            // This also wakes the thread, which then ends.
            watch.paths.keys().for_each(|folder| _ = inotify::remove_watch(&watch.inotify, *folder));
        }
        let is_absent =
            |path: &Path| path.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound);
        for (path, _) in self.kept.iter().filter(|(path, was)| was.is_none() && !is_absent(path)) {
            // The server may have closed a folder to keep its file there.
            self.ways.iter().filter(|folder| path.starts_with(folder)).for_each(|folder| _ = reopen(folder));
            // A name that it cannot have taken beforehand.
            let moment = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
            let aside = path.with_extension(format!("refused-{moment}"));
            self.log.say(match fs::rename(path, &aside) {
                Ok(()) => format!("renamed {} to {}", path.display(), aside.display()),
                Err(_) if is_absent(path) => continue,
                Err(error) => format!("remove {} before you run git there: {error}", path.display()),
            });
        }
    }
}

fn reopen(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(fs::metadata(folder)?.mode() | 0o700))
}

impl Watch {
    fn start<'a>(
        kept: impl Iterator<Item = &'a PathBuf>,
        alarm: impl FnOnce() + Send + 'static,
    ) -> io::Result<Arc<Self>> {
        let inotify = inotify::init(CreateFlags::CLOEXEC)?;
        let mut paths: HashMap<_, Vec<_>> = HashMap::new();
        let changes = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        for path in kept {
            let folder = inotify::add_watch(&inotify, path.parent().unwrap_or(path), changes)?;
            paths.entry(folder).or_default().push(path.clone());
        }
        let watch = Arc::new(Self { inotify, paths, changed: OnceLock::new() });
        let shared = watch.clone();
        thread::Builder::new().spawn(move || {
            shared.first_change().into_iter().for_each(|path| _ = shared.changed.set(path));
            alarm();
        })?;
        Ok(watch)
    }

    /// Gives nothing once a watch is gone.
    fn first_change(&self) -> Option<PathBuf> {
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        loop {
            let event = match events.next() {
                Err(Errno::INTR) => continue,
                event => event.ok()?,
            };
            // An overflow has no watch. The regular check finds what a flood of files was to hide.
            let Some(paths) = self.paths.get(&event.wd()) else { continue };
            let name = OsStr::from_bytes(event.file_name()?.to_bytes());
            if let Some(path) = paths.iter().find(|path| path.file_name() == Some(name)) {
                return Some(path.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    /// What the sentry says once `change` has raised its alarm, with no regular check to help.
    fn alarm_after(change: impl Fn(&Path)) -> String {
        let folder = tempfile::tempdir().unwrap();
        let git = folder.path().canonicalize().unwrap();
        fs::write(git.join("config"), "").unwrap();
        let mut granted = Granted::default();
        granted.grants.paths.insert(git.clone(), true);
        granted.grants.frozen.insert(git.join("config"));
        granted.repositories.push(git.clone());
        let (sender, alarms) = mpsc::channel();
        let sentry = Sentry::over(&granted, Log::default(), move || _ = sender.send(()));
        fs::write(git.join("config.lock"), "").unwrap();
        assert!(sentry.check().is_ok());
        change(&git);
        alarms.recv_timeout(std::time::Duration::from_secs(60)).unwrap();
        sentry.check().unwrap_err().to_string()
    }

    #[test]
    fn a_saved_file_and_a_passing_redirect_each_raise_the_alarm() {
        let saved = alarm_after(|git| fs::rename(git.join("config.lock"), git.join("config")).unwrap());
        assert!(saved.ends_with("config was replaced"));
        let passing = alarm_after(|git| {
            fs::write(git.join("commondir"), "elsewhere").unwrap();
            fs::remove_file(git.join("commondir")).unwrap();
        });
        assert!(passing.ends_with("commondir appeared"));
    }
}
