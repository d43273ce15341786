//! Python packages, laid out as a virtual environment.

mod builds;
mod client;
mod interpreters;
pub mod venv;

use std::path::{Path, PathBuf};

use crate::cache::{Entry, Staging};
use crate::candidate::{Programs, mount_point};
use crate::error::Result;
use crate::host::{self, Host};
use crate::runtime::Python;
use crate::spec::{Request, normal_pypi_name};
use crate::{Candidate, Ecosystem, Options, SourceError, archive, documents, files};
use builds::Builder;
use client::{Answer, Declared};
pub use client::{Job, Local, Pip};
pub use interpreters::{Choice, suits};
use venv::Venv;

/// Where a folder's fetched dependencies go, within its copy.
pub const PROJECT_VENV: &str = ".venv";

pub enum Root<'a> {
    Registry(&'a Request),
    File(PathBuf),
}

impl Root<'_> {
    fn job(&self) -> Job {
        match self {
            Self::Registry(request) => Job {
                owner: request.requirement(),
                requirements: [vec![request.requirement()], request.with.clone()].concat(),
                ..Job::default()
            },
            Self::File(path) => Job { owner: files::name(path), files: vec![path.clone()], ..Job::default() },
        }
    }

    fn among<'a>(&self, answer: &'a Answer) -> Result<&'a Declared> {
        let found = answer.packages.iter().find(|package| match self {
            Self::Registry(request) => normal_pypi_name(&package.name) == request.name,
            Self::File(path) => package.file.file_name() == path.file_name(),
        });
        found.ok_or_else(|| {
            SourceError::new(format!("the metadata of {} names another package", self.job().owner))
        })
    }
}

/// The SHA-256 of the file that the index offers today.
pub fn current_digest(host: &Host, request: &Request, staging: &Staging) -> Result<String> {
    let pip = Pip { host, python: Python::find(host)?, staging, offline: false };
    let root = Root::Registry(request);
    files::sha256_of(&root.among(&pip.download(&Job { flags: vec!["--no-deps"], ..root.job() })?)?.file)
}

pub fn build(host: &Host, root: &Root, staging: &Staging, options: &Options) -> Result<Entry> {
    if let Root::File(path) = root {
        archive::for_each_file(path, |_, _, _| Ok(()))?;
    }
    let pip = Pip { host, python: Python::find(host)?, staging, offline: options.offline };
    let flags = Vec::from_iter(options.no_deps.then_some("--no-deps"));
    let answer = pip.download(&Job { flags, constraints: options.pip_constraints(), ..root.job() })?;
    let package = root.among(&answer)?;
    let name = normal_pypi_name(&package.name);
    let mut candidate = Candidate::new(staging.tree(), mount_point(&name));
    if options.no_deps && package.requires.iter().any(|line| !line.contains("extra ==")) {
        candidate.gaps.push(crate::WITHOUT_DEPENDENCIES.into());
    }
    options.report(format!("unpacking {name}"));
    let (venv, mut own_files) =
        install(&pip, &answer, &mut candidate, staging.tree(), Some(package), options.no_deps)?;

    let mut base = venv.site_packages();
    if !package.is_wheel() {
        base = staging.workspace()?;
        archive::unpack_project(&package.file, &base)?;
        own_files = documents::own_files(&base);
    }
    let mut programs = scripts(&candidate, &venv, package);
    for script in own_files.iter().filter(|path| path.parent() == Some(&venv.root.join("bin"))) {
        programs.entry(files::name(script)).or_insert_with(|| vec![candidate.in_box(script)]);
    }
    if programs.is_empty() {
        for module in runnable_modules(&base, &own_files) {
            programs.insert(module.clone(), vec![venv.interpreter.clone(), "-m".into(), module]);
        }
    }
    let sha256 = files::sha256_of(&package.file)?;
    candidate.subject.digest = Some(format!("sha256-{sha256}"));
    describe(&mut candidate, package);
    candidate.key_names = documents::key_names(&name, &package.readme, &own_files);
    let interpreter = pip.python.program.clone();
    Ok(Entry { candidate, programs, version: package.version.clone(), sha256, interpreter })
}

/// The environment of a project folder that will be at `mount_point`, and the step that builds it.
pub fn build_for_folder(
    host: &Host,
    job: &Job,
    mount_point: &str,
    staging: &Staging,
    options: &Options,
) -> Result<Entry> {
    options.report(format!("fetching the dependencies of {}", job.owner));
    let pip = Pip { host, python: Python::find(host)?, staging, offline: options.offline };
    let job = Job { constraints: options.pip_constraints(), ..job.clone() };
    let answer = pip.download(&job).or_else(|error| without_lock(&pip, job, error))?;
    let mut candidate = Candidate::new(staging.tree(), mount_point.into());
    let (venv, _) = install(&pip, &answer, &mut candidate, staging.tree().join(PROJECT_VENV), None, false)?;
    let mut programs = Programs::new();
    let mut version = String::new();
    if let Some(project) = &answer.project {
        programs = scripts(&candidate, &venv, project);
        version.clone_from(&project.version);
        describe(&mut candidate, project);
    }
    Ok(Entry { candidate, programs, version, sha256: String::new(), interpreter: pip.python.program.clone() })
}

/// PDM may have overruled a requirement, which pip cannot, and an exported lock is often stale.
fn without_lock(pip: &Pip, job: Job, error: SourceError) -> Result<Answer> {
    let lock = job.locks.first().map(|lock| files::name(lock)).unwrap_or_default();
    if !["pdm.lock", "pylock.toml"].contains(&lock.as_str()) {
        return Err(error);
    }
    let mut answer = pip.download(&Job { locks: Vec::new(), ..job })?;
    answer.gaps.push(format!("{lock} was not kept to, so other versions may have run: {error}"));
    Ok(answer)
}

/// Returns the environment and the files of the `own` wheel.
fn install<'a>(
    pip: &'a Pip,
    answer: &Answer,
    candidate: &mut Candidate,
    root: PathBuf,
    own: Option<&Declared>,
    no_deps: bool,
) -> Result<(Venv<'a>, Vec<PathBuf>)> {
    let venv = Venv { interpreter: candidate.in_box(&root.join("bin/python")), root, python: &pip.python };
    candidate.path_dirs.push(candidate.in_box(&venv.root.join("bin")));
    candidate.env.push(("VIRTUAL_ENV".into(), candidate.in_box(&venv.root)));
    pip.python.expose(candidate);
    candidate.unfetched.extend(answer.unfetched.iter().cloned());
    candidate.gaps.extend(answer.gaps.iter().cloned());

    let (mut wheels, sdists): (Vec<_>, Vec<_>) =
        answer.packages.iter().partition(|package| package.is_wheel());
    // No dependency may replace the files of the package that is to be traced.
    wheels.sort_by_key(|wheel| own.is_some_and(|own| own.file == wheel.file));
    let mut own_files = Vec::new();
    for wheel in wheels {
        let written = venv.install(wheel)?;
        if own.is_some_and(|own| own.file == wheel.file) {
            own_files = written;
        }
    }
    let project = answer.project.as_ref().filter(|project| project.buildable);
    let members = Vec::from_iter(answer.members.iter().filter(|member| member.buildable));
    if !sdists.is_empty() || project.is_some() || !members.is_empty() {
        let mut builder = Builder::new(pip, &venv, answer.pip.parent().unwrap_or(&answer.pip))?;
        if no_deps {
            builder.use_installed_tools(answer.pip.ancestors().nth(2).unwrap_or(&answer.pip));
        }
        for sdist in builds::in_dependency_order(sdists) {
            builder.add_sdist(candidate, sdist)?;
        }
        for member in members {
            let place = format!("{}/{}", candidate.mount_point, member.place);
            builder.add(candidate, member, place)?;
        }
        if let Some(project) = project {
            builder.add(candidate, project, candidate.mount_point.clone())?;
        }
    }
    for package in &answer.packages {
        lock(candidate, package)?;
    }
    for package in
        answer.packages.iter().chain(&answer.project).chain(&answer.members).filter(|package| package.dynamic)
    {
        candidate
            .gaps
            .push(format!("{} computes its dependencies in code, so some may be missing", package.name));
    }
    compile(pip, &venv.root, &candidate.in_box(&venv.root))?;
    venv.link_interpreter()?;
    candidate.note_certifi(&venv.site_packages());
    Ok((venv, own_files))
}

/// Compiling parses the code and runs none of it. As with pip, a file that fails is left as it is.
fn compile(pip: &Pip, folder: &Path, in_box: &str) -> Result<()> {
    // A few kilobytes of a wheel can unpack to code whose parse would take all of the host's memory.
    let mut command = pip.host.command(Path::new("/bin/sh"));
    command.args(["-c", r#"ulimit -d 524288; ulimit -t 600; exec "$@""#, "sh"]).arg(&pip.python.program);
    command.args(["-IS", "-m", "compileall", "-qq", "-f", "-j0", "-x", "/build/installer/", "-d", in_box]);
    host::run(command.arg(folder)).map(drop)
}

fn lock(candidate: &mut Candidate, package: &Declared) -> Result<()> {
    let (name, sha256) = (normal_pypi_name(&package.name), files::sha256_of(&package.file)?);
    candidate.lock.push_str(&format!("{name} {} sha256-{sha256}\n", package.version));
    Ok(())
}

fn describe(candidate: &mut Candidate, package: &Declared) {
    candidate.ecosystem = Some(Ecosystem::Pypi);
    candidate.subject.name = normal_pypi_name(&package.name).into();
    candidate.subject.documents = documents::documents(&package.summary, &package.links, &package.readme);
}

fn scripts(candidate: &Candidate, venv: &Venv, package: &Declared) -> Programs {
    let names = package.scripts.keys().filter(|name| venv::is_script_name(name));
    names.map(|name| (name.clone(), vec![candidate.in_box(&venv.root.join("bin").join(name))])).collect()
}

/// The top-level packages below `base` that `python -m` can start.
pub fn runnable_modules(base: &Path, own_files: &[PathBuf]) -> Vec<String> {
    let packages =
        own_files.iter().filter(|path| path.ends_with("__main__.py")).filter_map(|path| path.parent());
    packages
        .filter(|dir| dir.parent().is_some_and(|up| up == base || up == base.join("src")))
        .map(files::name)
        .collect()
}
