//! Turns a policy's paths into mounts, and finds what must stay read-only within them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use nix::sys::stat::{Mode, umask};
use quaranta_policy::Files;
use quaranta_sandbox::{Content, File, Grants, Spec};

use super::obeyed;
use super::walk::{is_git_folder, walk};
use crate::Error;

/// The box needs its own, so no grant may lie in these.
pub(super) const KERNEL_FOLDERS: [&str; 3] = ["/proc", "/sys", "/dev"];
/// Nor may one hide these, which name the gateway and its authority.
const OWN_FILES: [&str; 2] = ["/etc/resolv.conf", "/etc/ssl/certs/ca-certificates.crt"];

#[derive(Clone, Default)]
pub(crate) struct Granted {
    pub(crate) grants: Grants,
    /// Paths as the policy wrote them, with where a link leads each.
    aliases: Vec<(PathBuf, PathBuf)>,
    /// Writable folders that were too large to search to the end.
    pub(crate) unsearched: Vec<PathBuf>,
    /// Git's own folders within write grants.
    pub(super) repositories: Vec<PathBuf>,
}

impl Granted {
    pub(crate) fn resolve(files: &Files, home: &Path) -> Result<Self, Error> {
        let mut granted = Self::default();
        let listed = files.read.iter().map(|it| (it, false)).chain(files.write.iter().map(|it| (it, true)));
        for (place, writable) in listed {
            let written = place.from_home(home);
            let path = written.canonicalize().map_err(|error| {
                Error::new(format!("cannot grant {}: {error}", place.as_str()))
                    .with_hint("create it first, or take it out of the policy")
            })?;
            let is_kernels = KERNEL_FOLDERS.iter().any(|folder| path.starts_with(folder));
            if is_kernels || OWN_FILES.iter().any(|file| Path::new(file).starts_with(&path)) {
                return Err(in_the_way(&path, "the box has its own"));
            }
            if writable && std::env::temp_dir().canonicalize().is_ok_and(|folder| folder == path) {
                return Err(in_the_way(&path, "the code of other guarded servers lies there"));
            }
            granted.aliases.extend((path != written).then(|| (written, path.clone())));
            granted.grants.paths.insert(path, writable);
        }
        granted.aliases.sort();
        // It can only be read by setting it.
        let mask = umask(Mode::S_IRWXG | Mode::S_IRWXO);
        umask(mask);
        granted.grants.umask = mask.bits();
        granted.refuse_planted_links()?;
        granted.freeze_startup_files(home);
        Ok(granted)
    }

    /// Whether `path` may be written, if it is granted at all.
    pub(crate) fn access(&self, path: &Path) -> Option<bool> {
        let writable = *path.ancestors().find_map(|above| self.grants.paths.get(above))?;
        Some(writable && !path.ancestors().any(|above| self.grants.frozen.contains(above)))
    }

    /// The write grants of which nothing may be written.
    pub(super) fn overruled(&self) -> impl Iterator<Item = &PathBuf> {
        let for_writing = self.grants.paths.iter().filter(|(_, writable)| **writable).map(|(path, _)| path);
        for_writing.filter(|path| self.access(path) == Some(false))
    }

    /// In an earlier run, the server could have put a link there to choose its own grant.
    fn refuse_planted_links(&self) -> Result<(), Error> {
        for (written, _) in &self.aliases {
            let is_planted = |link: &&Path| link.is_symlink() && self.is_writable(&beside_link(link));
            if let Some(link) = written.ancestors().find(is_planted) {
                let message = format!("{} is a link in a folder that the server may write", link.display());
                return Err(Error::new(message).with_hint("see where it leads, and grant that path itself"));
            }
        }
        Ok(())
    }

    fn is_writable(&self, path: &Option<PathBuf>) -> bool {
        path.as_ref().is_some_and(|path| self.access(path) == Some(true))
    }

    /// Keeps `path` as it is, if it exists: each link on the way to it, and what it leads to.
    pub(crate) fn freeze(&mut self, path: &Path) {
        let Ok(real) = path.canonicalize() else { return };
        let links = path.ancestors().filter(|above| above.is_symlink()).map(beside_link);
        let inner: Vec<_> =
            self.grants.paths.keys().filter(|it| it.starts_with(&real)).cloned().map(Some).collect();
        for path in links.chain([Some(real)]).chain(inner) {
            if self.is_writable(&path) {
                self.grants.frozen.extend(path);
            }
        }
    }

    fn freeze_startup_files(&mut self, home: &Path) {
        let paths = self.grants.paths.iter();
        let writable: Vec<_> =
            paths.filter(|(_, writable)| **writable).map(|(path, _)| path.clone()).collect();
        if writable.is_empty() {
            return;
        }
        let mut found = BTreeSet::from_iter(obeyed::at_startup(home));
        for top in writable {
            found.extend(obeyed::around(&top, home));
            if !top.is_dir() {
                continue;
            }
            let is_whole = walk(&top, |folder, entries| {
                found.extend(obeyed::within(folder, entries, home));
                self.repositories.extend(is_git_folder(folder, entries).then(|| folder.into()));
            });
            if !is_whole {
                self.unsearched.push(top);
            }
        }
        found.iter().for_each(|path| self.freeze(path));
    }

    /// `spec` holds all else by now.
    pub(crate) fn add_to(&mut self, spec: &mut Spec) -> Result<(), Error> {
        for path in self.grants.paths.keys() {
            let meets = |at: &Path| at.starts_with(path) || path.starts_with(at);
            if let Some(overlay) = spec.overlays.iter().find(|overlay| meets(&overlay.at)) {
                return Err(in_the_way(
                    path,
                    &format!("the server's own files are at {}", overlay.at.display()),
                ));
            }
        }
        spec.host_paths.iter().for_each(|interpreter| self.freeze(interpreter));
        let mut add = |path: &Path, content| {
            spec.files.push(File { path: path.into(), content, mode: 0o755, modified: 0 })
        };
        for path in
            self.grants.paths.keys().filter(|path| path.parent().and_then(|it| self.access(it)).is_none())
        {
            add(path, if path.is_dir() { Content::Folder } else { Content::Bytes(Default::default()) });
        }
        for (written, path) in &self.aliases {
            let is_below = |other: &PathBuf| written != other && written.starts_with(other);
            if self.access(written).is_none() && !self.aliases.iter().any(|(other, _)| is_below(other)) {
                add(written, Content::Link(path.clone()));
            }
        }
        spec.grants = Some(self.grants.clone());
        Ok(())
    }
}

fn in_the_way(path: &Path, why: &str) -> Error {
    Error::new(format!("cannot grant {}: {why}", path.display()))
        .with_hint("grant only what it needs in there")
}

/// The real path of a link itself.
fn beside_link(link: &Path) -> Option<PathBuf> {
    Some(link.parent()?.canonicalize().ok()?.join(link.file_name()?))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use quaranta_policy::Policy;

    use super::*;

    fn granted(home: &Path, files: &str) -> Result<Granted, Error> {
        Granted::resolve(&format!("version = 1\n[files]\n{files}").parse::<Policy>().unwrap().files, home)
    }

    #[test]
    fn what_runs_later_is_frozen_and_no_planted_link_is_followed() {
        let folder = tempfile::tempdir().unwrap();
        let home = &folder.path().canonicalize().unwrap();
        for folder in ["a/b/.git/objects", "a/b/.git/hooks", "a/.vscode", "dotfiles"] {
            fs::create_dir_all(home.join(folder)).unwrap();
        }
        for file in ["a/b/.git/HEAD", "a/b/.git/config", "a/.vscode/tasks.json", "a/notes", "dotfiles/rc"] {
            fs::write(home.join(file), "").unwrap();
        }
        symlink("dotfiles/rc", home.join(".bashrc")).unwrap();
        symlink("../dotfiles", home.join("a/docs")).unwrap();

        let frozen = [".bashrc", "a/.vscode/tasks.json", "a/b/.git/config", "a/b/.git/hooks", "dotfiles/rc"];
        let found = granted(home, "write = ['~']").unwrap().grants.frozen;
        assert_eq!(Vec::from_iter(found), frozen.map(|path| home.join(path)));
        fs::create_dir(home.join("a/b/tools")).unwrap();
        fs::write(home.join("a/b/.git/config"), "[core]\n\thooksPath = tools\n").unwrap();
        assert!(granted(home, "write = ['~/a']").unwrap().grants.frozen.contains(&home.join("a/b/tools")));
        assert!(granted(home, "read = ['~/a/docs']").is_ok());
        let planted = granted(home, "read = ['~/a/docs']\nwrite = ['~/a']").err().unwrap();
        assert!(planted.to_string().contains("is a link in a folder"));
        assert!(granted(home, "read = ['/']").is_err() && granted(home, "read = ['~/missing']").is_err());
    }

    #[test]
    fn what_is_obeyed_from_outside_a_grant_is_frozen_within_it() {
        let folder = tempfile::tempdir().unwrap();
        let home = &folder.path().canonicalize().unwrap();
        let kept = [
            "dot/git",
            "dot/hooks/pre-push",
            "repo/.claude/settings.json",
            "repo/scripts/check",
            "repo/.claude/hooks/stop",
            "repo/scripts/skill",
        ];
        let others = ["dot/notes", "one.txt", "repo/.git/hooks/sample", ".config/git/ignore"];
        for file in kept.iter().chain(&others).map(|file| home.join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        symlink("../../dot/git", home.join(".config/git/config")).unwrap();
        symlink("../../scripts/check", home.join("repo/.git/hooks/pre-commit")).unwrap();
        symlink("../../scripts/skill", home.join("repo/.claude/hooks/linked")).unwrap();
        fs::write(home.join("repo/.git/config"), "[core] hooksPath = ~/dot/hooks # mine\n").unwrap();

        let files = "write = ['~/dot', '~/one.txt', '~/repo/.claude', '~/repo/scripts']";
        let found = granted(home, files).unwrap();
        assert_eq!(kept.map(|file| found.access(&home.join(file))), [Some(false); 6]);
        assert_eq!(["dot/notes", "one.txt"].map(|file| found.access(&home.join(file))), [Some(true); 2]);
        let found = granted(home, "write = ['~/repo/.claude/hooks', '~/one.txt']").unwrap();
        assert!(found.overruled().eq([&home.join("repo/.claude/hooks")]));
        assert!(granted(home, &format!("write = [{:?}]", std::env::temp_dir())).is_err());
    }
}
