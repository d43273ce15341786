//! Picks, among the user's own Pythons, the one that a launcher or a project asks for.

use std::path::{Path, PathBuf};

use crate::error::one_line;
use crate::files::{self, pattern};
use crate::host::{Host, is_system};
use crate::runtime::{self, Python, prefix_of};
use crate::{Candidate, Ecosystem, Options, SourceError, version};

/// Names the interpreter in a lock, where it is not the first on `PATH`.
const IN_LOCK: &str = ". interpreter ";

/// The choice, and what is to be said of it.
#[derive(Default)]
pub struct Choice {
    /// `None` is the usual one.
    other: Option<Python>,
    unmet: Option<String>,
}

/// Whether a Python of this series, such as `python3.12`, can be what `wish` means: a version as
/// uv takes it, or a range.
pub fn suits(wish: &str, series: &str) -> bool {
    let series = series.trim_start_matches("python");
    let range = wish.replace(' ', "");
    if range.starts_with(['<', '>', '=', '!', '~']) {
        return ["0", "99"]
            .iter()
            .any(|it| version::satisfies(Ecosystem::Pypi, &range, &format!("{series}.{it}")))
            || range.contains(&format!("=={series}."));
    }
    let named = pattern!(r"(?:^|python[@-]?|cp)3\.?([0-9]+)(?:[^/]*)$").captures(&range);
    named.is_none_or(|found| series.strip_prefix("3.") == Some(&found[1]))
}

impl Choice {
    /// The earlier of `wishes` count for more. A policy's lock overrules them all.
    pub fn new(host: &Host, wishes: &[String], options: &Options) -> Self {
        let locked = options.lock.map(|lock| lock.lines().filter_map(|line| line.strip_prefix(IN_LOCK)));
        let wishes = locked.map_or(wishes.to_vec(), |series| series.map(String::from).collect());
        let Some(first) = wishes.first() else { return Self::default() };
        // An entry of the cache may serve without one.
        let Ok(usual) = Python::find(host) else { return Self::default() };
        let mut other = None;
        for wish in wishes.iter().filter(|_| runtime::chosen(Ecosystem::Pypi).is_none()) {
            if suits(wish, &usual.series) {
                break;
            }
            other = installed(host, wish);
            if other.is_some() {
                break;
            }
        }
        let series = &other.as_ref().unwrap_or(&usual).series;
        let unmet = (!suits(first, series)).then(|| {
            format!(
                "It asks for Python {first}, but got {series}; install that one, or set QUARANTA_PYTHON to it"
            )
        });
        Self { other, unmet }
    }

    pub fn is_usual(&self) -> bool {
        self.other.is_none()
    }

    /// To be added to a key of the cache.
    pub fn key(&self) -> String {
        self.other.as_ref().map(|python| format!(" {}", python.program.display())).unwrap_or_default()
    }

    pub fn host(&self, host: &Host) -> Host {
        host.with_python(self.other.as_ref().map(|python| python.program.clone()))
    }

    /// The wrong Python is the likeliest cause of a failed fetch, and pip seldom says so.
    pub fn explain(&self, error: SourceError) -> SourceError {
        match &self.unmet {
            Some(unmet) if error.to_string().starts_with("pip") => error.with_hint(unmet),
            _ => error,
        }
    }

    pub fn note_in(&self, candidate: &mut Candidate) {
        candidate.gaps.extend(self.unmet.as_deref().map(one_line));
        candidate.lock.extend(self.other.iter().map(|python| format!("{IN_LOCK}{}\n", python.series)));
    }
}

/// The oldest that suits and has pip, on `PATH` or among those that uv and pyenv keep.
fn installed(host: &Host, wish: &str) -> Option<Python> {
    let folder = |variable, default: &str| {
        let set = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        set.or_else(|| Some(std::env::home_dir()?.join(default)))
    };
    let of_uv =
        std::env::var_os("UV_PYTHON_INSTALL_DIR").map(PathBuf::from).filter(|path| path.is_absolute());
    let of_uv = of_uv.or_else(|| Some(folder("XDG_DATA_HOME", ".local/share")?.join("uv/python")));
    let of_pyenv = folder("PYENV_ROOT", ".pyenv").map(|root| root.join("versions"));
    let kept = Vec::from_iter(of_uv.iter().chain(&of_pyenv).flat_map(|folder| files::children(folder)));
    let names = (8..40).map(|minor| format!("python3.{minor}")).filter(|name| suits(wish, name));
    names.into_iter().find_map(|name| {
        let kept = kept.iter().map(|(folder, _)| folder.join("bin").join(&name));
        let programs =
            host.find_own(&name).into_iter().chain(kept).filter(|program| !host.is_traced(program));
        programs
            .filter_map(|program| Python::at(&program))
            .find(|python| python.series == name && has_pip(python))
    })
}

fn has_pip(python: &Python) -> bool {
    prefix_of(&python.program).join("lib").join(&python.series).join("site-packages/pip").is_dir()
        || is_system(&python.program) && Path::new("/usr/lib/python3/dist-packages/pip").is_dir()
}

#[cfg(test)]
mod tests {
    use super::suits;

    #[test]
    fn a_wish_is_a_version_or_a_range() {
        let met = ["3", "3.12", "3.12.4", "312", "cpython-3.12.4-linux-x86_64-gnu", "/usr/bin/python3.12"];
        for wish in met.into_iter().chain([">= 3.12.4, <4", "==3.12.*", "==3.12.4", "~=3.10", "any"]) {
            assert!(suits(wish, "python3.12"), "{wish}");
        }
        for wish in ["3.1", "3.13", "python3.11", "cpython@3.14", ">=3.13", "<3.12", "==3.11.*"] {
            assert!(!suits(wish, "python3.12"), "{wish}");
        }
    }
}
