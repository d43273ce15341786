//! Where a path really leads, when links of the candidate's own could dress it up as another.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::fd::OwnedFd;
use std::path::{Component, Path, PathBuf};

use nix::fcntl::readlinkat;

use super::paths;

/// As many as the kernel follows.
const MOST_LINKS: usize = 40;

/// Whether a link at the very end of a path is followed, as an open does and a rename does not.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Last {
    Followed,
    Kept,
}

pub(super) struct Links {
    root: OwnedFd,
    /// Until the box makes a link, a plain path means what it says.
    pub(super) were_made: bool,
}

impl Links {
    pub(super) fn new(root: OwnedFd) -> Self {
        Self { root, were_made: false }
    }

    /// `path` is absolute. `task` is the thread that named it.
    pub(super) fn resolve(&self, path: &Path, last: Last, task: i32) -> PathBuf {
        let climbs = path.components().any(|part| part == Component::ParentDir);
        if !self.were_made && !climbs && !path.starts_with("/proc") && !path.starts_with("/dev") {
            return paths::normal(path);
        }
        let backwards = |path: &Path| path.iter().rev().map(OsStr::to_owned).collect::<Vec<_>>();
        let (mut ahead, mut reached, mut hops): (Vec<OsString>, _, _) = (backwards(path), PathBuf::new(), 0);
        let mut folder = None;
        while let Some(name) = ahead.pop() {
            reached = paths::normal(&reached.join(&name));
            let is_last = ahead.is_empty();
            if is_last && last == Last::Kept {
                break;
            }
            let here = match folder.take().filter(|_| name != ".." && name != "/") {
                Some(folder) => paths::step(folder, &name),
                None => paths::walk(&self.root, &reached),
            };
            let stored = || here.as_ref().and_then(|link| readlinkat(link, "").ok()).map(PathBuf::from);
            let target = match reached.strip_prefix("/proc") {
                Ok(_) if is_last => None,
                Ok(rest) => process_link(rest, task, stored),
                Err(_) => stored(),
            };
            match target.filter(|_| hops < MOST_LINKS) {
                Some(target) => {
                    hops += 1;
                    reached.pop();
                    ahead.extend(backwards(&target));
                }
                None => folder = here,
            }
        }
        reached
    }
}

/// Where a process's link leads. A path through init's is evidence as it stands.
fn process_link(below_proc: &Path, task: i32, stored: impl Fn() -> Option<PathBuf>) -> Option<PathBuf> {
    let parts: Vec<&str> = below_proc.to_str()?.split('/').collect();
    let ([owner, "task", _, link @ ..] | [owner, link @ ..]) = &parts[..] else { return None };
    match link {
        _ if *owner == "1" => None,
        ["root"] => Some("/".into()),
        ["cwd"] | ["fd", _] if owner.ends_with("self") => {
            fs::read_link(format!("/proc/{task}/{}", link.join("/"))).ok()
        }
        ["cwd"] | ["fd", _] => stored(),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_are_followed_within_the_root_and_never_out_of_it() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join("usr/bin")).unwrap();
        for (link, target) in [("usr/bin/X11", "."), ("usr/home", "/home/a"), ("usr/loop", "loop")] {
            symlink(target, root.path().join(link)).unwrap();
        }
        let links = Links { root: fs::File::open(root.path()).unwrap().into(), were_made: true };
        for (given, last, real) in [
            ("/usr/home/.aws", Last::Kept, "/home/a/.aws"),
            ("/usr/home", Last::Kept, "/usr/home"),
            ("/usr/home", Last::Followed, "/home/a"),
            ("/usr/bin/X11/X11/../../home/a", Last::Kept, "/home/a"),
            ("/../../usr/./home/../b", Last::Kept, "/home/b"),
            ("/usr/loop/x", Last::Kept, "/usr/loop/x"),
            ("/proc/self/root/home/a", Last::Kept, "/home/a"),
            ("/proc/7/task/8/root/home/a", Last::Kept, "/home/a"),
            ("/proc/1/root/home/a", Last::Kept, "/proc/1/root/home/a"),
            ("/proc/self/root", Last::Followed, "/proc/self/root"),
        ] {
            assert_eq!(links.resolve(Path::new(given), last, 0), Path::new(real), "{given}");
        }
    }
}
