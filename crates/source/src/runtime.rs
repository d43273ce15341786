//! Where Node and Python really are, and the least of them that a box needs.

use std::path::{Path, PathBuf};

use crate::candidate::SYSTEM_PATH;
use crate::error::Result;
use crate::host::{self, Host, is_shared, is_system};
use crate::{Candidate, Ecosystem, SourceError, files};

/// The interpreter that the user picked in place of the first on `PATH`.
pub fn chosen(ecosystem: Ecosystem) -> Option<PathBuf> {
    let variable = if ecosystem == Ecosystem::Npm { "QUARANTA_NODE" } else { "QUARANTA_PYTHON" };
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Has an interpreter print its own path, which sees through the shims of version managers.
fn ask(host: &Host, program: &Path, args: &[&str]) -> Option<PathBuf> {
    let output = host::run(host.command(program).args(args)).ok().filter(|output| output.status.success())?;
    Path::new(String::from_utf8_lossy(&output.stdout).trim()).canonicalize().ok()
}

pub fn prefix_of(program: &Path) -> &Path {
    program.ancestors().nth(2).unwrap_or(Path::new("/"))
}

impl Candidate {
    pub(crate) fn bring(&mut self, path: PathBuf) {
        if path.exists() && !is_system(&path) && !is_shared(&path) {
            // Homebrew links each program against libraries all over its prefix.
            if let Some(cellar) = path.ancestors().find(|dir| dir.ends_with(".linuxbrew/Cellar")) {
                self.host_paths.extend(["Cellar", "opt", "lib"].map(|name| cellar.with_file_name(name)));
            }
            self.host_paths.push(path);
        }
    }

    /// Hides a file, if the box would have it.
    pub(crate) fn mask(&mut self, file: PathBuf) {
        let visible = is_system(&file) || self.host_paths.iter().any(|path| file.starts_with(path));
        if visible && file.symlink_metadata().is_ok_and(|facts| facts.is_file()) {
            self.masked.push(file);
        }
    }

    pub(crate) fn search_beside(&mut self, program: &Path) {
        let dir = program.parent().unwrap_or(program).display().to_string();
        if !SYSTEM_PATH.contains(&dir.as_str()) {
            self.path_dirs.push(dir);
        }
    }

    /// Adds a gap for each editable installation whose code lies outside `copied`.
    pub(crate) fn note_editables(&mut self, site_packages: &Path, copied: Option<&Path>) {
        let is_missing = |path: &Path| {
            path.is_absolute() && !is_system(path) && copied.is_none_or(|folder| !path.starts_with(folder))
        };
        for (file, _) in files::children(site_packages) {
            let name = files::name(&file);
            let paths = name.ends_with(".pth").then(|| files::text(&file, 1 << 16)).flatten();
            if paths.is_some_and(|paths| paths.lines().map(Path::new).any(is_missing)) {
                self.gaps.push(format!(
                    "{name} leads to a path that the box lacks, so what was installed as editable is missing"
                ));
            }
        }
    }

    pub(crate) fn note_certifi(&mut self, site_packages: &Path) {
        for bundle in ["certifi/cacert.pem", "pip/_vendor/certifi/cacert.pem"] {
            let bundle = site_packages.join(bundle);
            if bundle.symlink_metadata().is_ok_and(|facts| facts.is_file()) {
                self.ca_bundles.push(self.in_box(&bundle));
            }
        }
    }
}

pub struct Node {
    pub program: PathBuf,
    /// npm's own folder.
    pub npm: Option<PathBuf>,
}

impl Node {
    pub fn find(host: &Host) -> Result<Self> {
        let found = chosen(Ecosystem::Npm).or_else(|| host.find_own("node"));
        let program = found.and_then(|found| match found.canonicalize().ok()? {
            real if real.ends_with("node") && is_binary(&real) => Some(real),
            _ => ask(host, &found, &["-p", "process.execPath"]),
        });
        program.map(|program| Self::at(host, program)).ok_or_else(|| {
            SourceError::new("found no working Node.js")
                .with_hint("install Node.js with npm, or set QUARANTA_NODE to the path of `node`")
        })
    }

    pub fn at(host: &Host, program: PathBuf) -> Self {
        let on_path =
            host.find_own("npm").and_then(|npm| Some(prefix_of(&npm.canonicalize().ok()?).to_owned()));
        let beside = prefix_of(&program).join("lib/node_modules/npm").canonicalize().ok();
        let npm = beside.into_iter().chain(on_path).find(|npm| npm.join("bin/npm-cli.js").is_file());
        Self { program, npm }
    }

    pub fn expose(&self, candidate: &mut Candidate) {
        let prefix = prefix_of(&self.program);
        candidate.bring(self.program.clone());
        candidate.bring(prefix.join("include/node"));
        if !is_shared(prefix) && prefix.join("include/node").is_dir() {
            // `npm` and `npx` are links in `bin`, and some builds keep their libraries in `lib`.
            candidate.bring(prefix.join("bin"));
            let libraries = files::children(&prefix.join("lib")).into_iter().map(|(path, _)| path);
            if libraries.map(|path| files::name(&path)).any(|name| name.starts_with("libnode")) {
                candidate.bring(prefix.join("lib"));
            }
        }
        candidate.search_beside(&self.program);
        candidate.mask(prefix.join("etc/npmrc"));
        if let Some(npm) = &self.npm {
            candidate.bring(npm.clone());
            candidate.mask(npm.join("npmrc"));
            candidate.mask(npm.join(".npmrc"));
        }
    }
}

pub struct Python {
    pub program: PathBuf,
    /// Such as `python3.12`.
    pub series: String,
}

impl Python {
    pub fn find(host: &Host) -> Result<Self> {
        let found = chosen(Ecosystem::Pypi).or_else(|| host.python.clone());
        let found = found.or_else(|| host.find_own("python3")).or_else(|| host.find_own("python"));
        found.and_then(|program| Self::behind(host, &program)).ok_or_else(|| {
            SourceError::new("found no working Python 3")
                .with_hint("install Python with pip, or set QUARANTA_PYTHON to the path of `python3`")
        })
    }

    /// The interpreter that one of the user's own programs or shims starts.
    pub fn behind(host: &Host, program: &Path) -> Option<Self> {
        Self::at(program)
            .or_else(|| Self::at(&ask(host, program, &["-ISc", "import sys; print(sys.executable)"])?))
    }

    /// Recognises an installation by its files, and runs nothing.
    pub fn at(program: &Path) -> Option<Self> {
        let program = program.canonicalize().ok().filter(|real| is_binary(real))?;
        let lib =
            ["lib", "lib64"].into_iter().flat_map(|lib| files::children(&prefix_of(&program).join(lib)));
        let mut series: Vec<_> = lib
            .map(|(dir, _)| dir)
            .filter(|dir| files::name(dir).starts_with("python3.") && dir.join("os.py").is_file())
            .map(|dir| files::name(&dir))
            .filter(|series| series.starts_with(&files::name(&program)))
            .collect();
        series.sort_by_key(String::len);
        Some(Self { series: series.into_iter().next()?, program })
    }

    /// The interpreter that a virtual environment was made from.
    pub fn of_venv(venv: &Path) -> Option<Self> {
        Self::at(&venv.join("bin/python")).or_else(|| {
            let settings = files::text(&venv.join("pyvenv.cfg"), 1 << 16)?;
            let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
            let (_, home) = pairs.find(|(key, _)| key.trim() == "home")?;
            Self::at(&Path::new(home.trim()).join(files::name(site_packages(venv)?.parent()?)))
        })
    }

    pub fn expose(&self, candidate: &mut Candidate) {
        let prefix = prefix_of(&self.program);
        if is_shared(prefix) {
            candidate.bring(self.program.clone());
            for dir in ["lib", "lib64", "include"] {
                candidate.bring(prefix.join(dir).join(&self.series));
            }
            candidate.bring(prefix.join(format!("lib/lib{}.so.1.0", self.series)));
        } else {
            // conda keeps OpenSSL and the like in `lib`, and its settings beside it.
            for dir in ["bin", "lib", "lib64", "include"] {
                candidate.bring(prefix.join(dir));
            }
        }
        candidate.search_beside(&self.program);
        candidate.mask(prefix.join("pip.conf"));
    }

    /// For a command that uses what is installed in the interpreter itself.
    pub fn expose_with_packages(&self, candidate: &mut Candidate) {
        self.expose(candidate);
        let installed = prefix_of(&self.program).join("lib").join(&self.series).join("site-packages");
        let local = Path::new("/usr/local/lib").join(&self.series);
        for site in [installed, local.join("dist-packages"), local.join("site-packages")] {
            candidate.note_certifi(&site);
        }
    }
}

pub fn site_packages(venv: &Path) -> Option<PathBuf> {
    let series = files::children(&venv.join("lib")).into_iter();
    series.map(|(dir, _)| dir.join("site-packages")).find(|site| site.is_dir())
}

pub fn is_binary(program: &Path) -> bool {
    files::head(program, 4).is_some_and(|magic| magic == b"\x7fELF")
}

/// The words after a script's `#!`.
pub fn shebang(program: &Path) -> Option<Vec<String>> {
    let text = files::text(program, 256)?;
    Some(text.strip_prefix("#!")?.lines().next()?.split_whitespace().map(String::from).collect())
}
