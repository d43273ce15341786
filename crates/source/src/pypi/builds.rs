//! Prepares the offline builds, of sdists and project folders, that take place in the box.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use quaranta_record::Actor;

use super::client::{Declared, Job, Pip};
use super::venv::Venv;
use crate::error::Result;
use crate::spec::normal_pypi_name;
use crate::{Candidate, Step, files};

/// Starts pip without `site`, so that no package's `.pth` file or module runs as the installer. Its
/// children, the build back ends, start in the usual way.
const START_PIP: &str = "import runpy, sys; sys.prefix = sys.exec_prefix = sys.argv.pop(1); \
                         sys.path.append(sys.argv.pop(1)); runpy.run_module('pip', run_name='__main__')";
/// How each back end that would ask git is told the version.
const GIVEN_VERSION: [&str; 5] = [
    "SETUPTOOLS_SCM_PRETEND_VERSION",
    "PDM_BUILD_SCM_VERSION",
    "UV_DYNAMIC_VERSIONING_BYPASS",
    "POETRY_DYNAMIC_VERSIONING_BYPASS",
    "PBR_VERSION",
];
const INSTALL: [&str; 8] = [
    "install",
    "--no-deps",
    "--no-build-isolation",
    "--no-index",
    "--use-pep517",
    "--ignore-installed",
    "--no-cache-dir",
    "--disable-pip-version-check",
];

pub struct Builder<'a> {
    pip: &'a Pip<'a>,
    venv: &'a Venv<'a>,
    /// The tools for each list of build requirements.
    toolsets: HashMap<Vec<String>, PathBuf>,
    /// Where to find them, if none is to be fetched.
    installed_tools: Option<PathBuf>,
}

impl<'a> Builder<'a> {
    /// `pip_package` is the user's pip, of which the box gets a copy.
    pub fn new(pip: &'a Pip<'a>, venv: &'a Venv<'a>, pip_package: &Path) -> Result<Self> {
        // A wheel's data files may have been put here.
        let _ = std::fs::remove_dir_all(venv.root.join("build"));
        files::copy_tree(pip_package, &venv.root.join("build/installer/pip"))?;
        Ok(Self { pip, venv, toolsets: HashMap::new(), installed_tools: None })
    }

    /// Builds with the back ends that are installed beside pip, where the box can see those.
    pub fn use_installed_tools(&mut self, site_packages: &Path) {
        self.installed_tools = Some(site_packages.into());
    }

    pub fn add_sdist(&mut self, candidate: &mut Candidate, sdist: &Declared) -> Result<()> {
        let kept = self.venv.root.join("build").join(files::name(&sdist.file));
        files::copy_file(&sdist.file, &kept)?;
        let target = candidate.in_box(&kept);
        self.add(candidate, sdist, target)
    }

    pub fn add(&mut self, candidate: &mut Candidate, package: &Declared, target: String) -> Result<()> {
        let (modules, programs) = match self.installed_tools.clone() {
            Some(modules) => (modules, None),
            None => {
                let tools = Venv {
                    root: self.toolset(candidate, package)?,
                    interpreter: String::new(),
                    ..*self.venv
                };
                (tools.site_packages(), Some(candidate.in_box(&tools.root.join("bin"))))
            }
        };
        let start = [
            self.venv.interpreter.clone(),
            "-ISc".into(),
            START_PIP.into(),
            candidate.in_box(&self.venv.root),
            candidate.in_box(&self.venv.root.join("build/installer")),
        ];
        let mut env = vec![
            ("PYTHONPATH".into(), candidate.in_box(&modules)),
            ("PATH".into(), candidate.search_path(programs)),
        ];
        if package.file.as_os_str().is_empty() {
            // A folder's copy has no history to take a version from.
            env.extend(GIVEN_VERSION.map(|name| (name.into(), "0".into())));
        }
        candidate.install.push(Step {
            argv: start.into_iter().chain(INSTALL.map(String::from)).chain([target]).collect(),
            cwd: candidate.mount_point.clone(),
            env,
            actor: Actor::Installer,
            package: normal_pypi_name(&package.name),
            optional: false,
        });
        Ok(())
    }

    fn toolset(&mut self, candidate: &mut Candidate, package: &Declared) -> Result<PathBuf> {
        if let Some(root) = self.toolsets.get(&package.build_requires) {
            return Ok(root.clone());
        }
        let root = self.venv.root.join(format!("build/tools-{}", self.toolsets.len()));
        let tools = Venv { root, interpreter: self.venv.interpreter.clone(), python: self.venv.python };
        let answer = self.pip.download(&Job {
            owner: format!("the build of {}", package.name),
            requirements: package.build_requires.clone(),
            flags: vec!["--only-binary=:all:"],
            ..Job::default()
        })?;
        candidate.unfetched.extend(answer.unfetched);
        for wheel in &answer.packages {
            tools.install(wheel)?;
            super::lock(candidate, wheel)?;
        }
        self.toolsets.insert(package.build_requires.clone(), tools.root.clone());
        Ok(tools.root)
    }
}

/// Puts each sdist after those that it needs, as far as cycles allow.
pub fn in_dependency_order(mut waiting: Vec<&Declared>) -> Vec<&Declared> {
    let needs = |package: &Declared, other: &Declared| {
        package.requires.iter().any(|line| {
            let name = line.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).next();
            name.map(normal_pypi_name) == Some(normal_pypi_name(&other.name))
        })
    };
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let ready = waiting.iter().position(|package| !waiting.iter().any(|other| needs(package, other)));
        ordered.push(waiting.remove(ready.unwrap_or(0)));
    }
    ordered
}
