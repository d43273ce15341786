//! A folder with Python code: its own virtual environment, or one made for it.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Project, pyproject};
use crate::cache::Shelf;
use crate::candidate::{Programs, choose_program};
use crate::error::Result;
use crate::files::{MANIFEST_CAP, pattern};
use crate::pypi::{self, Job, PROJECT_VENV, venv};
use crate::runtime::{Python, site_packages};
use crate::{Candidate, Ecosystem, SourceError, documents, files};

const MANIFESTS: [&str; 5] = ["pyproject.toml", "setup.py", "setup.cfg", "uv.lock", "poetry.lock"];
/// Lines of requirements files, comments aside.
const MAX_REQUIREMENTS: usize = 10_000;
/// A larger file in an environment is no script that names its folder.
const SCRIPT_CAP: u64 = 1 << 20;

pub fn is_project(tree: &Path) -> bool {
    ["pyproject.toml", "setup.py", "requirements.txt"].iter().any(|name| tree.join(name).is_file())
        || !venvs(tree).is_empty()
}

fn venvs(tree: &Path) -> Vec<PathBuf> {
    let folders = files::children(tree).into_iter().filter(|(_, kind)| kind.is_dir());
    folders.map(|(path, _)| path).filter(|path| path.join("pyvenv.cfg").is_file()).collect()
}

/// Returns the project's own command, if it has one.
pub fn prepare(project: &Project, candidate: &mut Candidate) -> Result<Option<Vec<String>>> {
    let tree = candidate.tree.clone();
    candidate.ecosystem = Some(Ecosystem::Pypi);
    let script = match project.command {
        [] => super::usual_script(&tree, &["py"]),
        words => words
            .iter()
            .filter(|word| word.ends_with(".py"))
            .find_map(|word| project.in_copy(word, candidate)),
    };
    let mut job =
        Job { owner: files::name(project.folder), requirements: project.with.to_vec(), ..Job::default() };
    let (usual, listed, mut seen) = ([PathBuf::from("requirements.txt")], listed_files(&tree), Vec::new());
    let stands_alone = tree.join(&usual[0]).is_file() && !listed.contains(&usual[0]);
    for file in if stands_alone { &usual[..] } else { &listed } {
        read_requirements(&tree, file, &mut job.requirements, candidate, &mut seen)?;
    }
    job.has_listed_dependencies = !listed.is_empty() && listed.iter().all(|file| seen.contains(file));
    job.folder = MANIFESTS[..2].iter().any(|name| tree.join(name).is_file()).then(|| tree.clone());
    job.typed = project.with.to_vec();
    job.inherited_settings = pyproject::inherited_settings(project.folder);
    job.script = script
        .clone()
        .filter(|script| files::text(script, 1 << 16).is_some_and(|code| code.contains("# /// script")));

    let (interpreter, programs) = match adopt_venv(project, candidate, &job)? {
        Some(venv) => (candidate.in_box(&venv.join("bin/python")), installed_scripts(candidate, &venv)),
        None if job.folder.is_some() || job.script.is_some() || !job.requirements.is_empty() => {
            let programs = supply_venv(project, candidate, &job)?;
            (candidate.in_box(&tree.join(PROJECT_VENV).join("bin/python")), programs)
        }
        None if !project.command.is_empty() => return Ok(None),
        None => {
            let python = super::command::users_python(project.host, candidate, "python3")?;
            (python, Programs::new())
        }
    };
    if let Ok(command) = choose_program(&candidate.subject.name.lossy(), &programs, None) {
        return Ok(Some(command));
    }
    // The folder is still of use if it cannot be built, since its script is started directly.
    let mount_point = candidate.mount_point.clone();
    for step in candidate.install.iter_mut().filter(|step| step.argv.last() == Some(&mount_point)) {
        step.optional = true;
    }
    let modules = pypi::runnable_modules(&tree, &documents::own_files(&tree));
    Ok(match (script, &modules[..]) {
        (Some(script), _) => Some(vec![interpreter, candidate.in_box(&script)]),
        (None, [module]) => {
            candidate.env.push(("PYTHONPATH".into(), format!("{mount_point}/src")));
            Some(vec![interpreter, "-m".into(), module.clone()])
        }
        _ => None,
    })
}

/// Those from which `pyproject.toml` has setuptools take the dependencies.
fn listed_files(tree: &Path) -> Vec<PathBuf> {
    let manifest = files::text(&tree.join("pyproject.toml"), MANIFEST_CAP).unwrap_or_default();
    let setting =
        pattern!(r"(?m)(?:^[ \t]*|dynamic\.)dependencies *(?:= *\{ *|\.|\]\s*)file *= *(\[[^\]]*|.*)");
    let listed = setting.captures(&manifest).and_then(|found| found.get(1)).map_or("", |it| it.as_str());
    listed.split(['"', '\'']).skip(1).step_by(2).take(100).filter_map(files::confined).collect()
}

/// Follows `-r` within the folder. Options that would choose the index are not obeyed.
fn read_requirements(
    tree: &Path,
    file: &Path,
    into: &mut Vec<String>,
    candidate: &mut Candidate,
    seen: &mut Vec<PathBuf>,
) -> Result<()> {
    if seen.len() > 100 || seen.iter().any(|earlier| earlier == file) {
        return Ok(());
    }
    seen.push(file.to_owned());
    let text = files::text(&tree.join(file), MANIFEST_CAP)
        .unwrap_or_default()
        .replace("\r\n", "\n")
        .replace("\\\n", " ");
    for line in text.lines() {
        let line = pattern!(r"(^|[ \t])(#|--hash).*").replace(line, "");
        let line = line.trim();
        let included = line.strip_prefix("--requirement").or(line.strip_prefix("-r"));
        let included = included
            .and_then(|name| files::confined(file.with_file_name(name.trim_start_matches([' ', '=']))));
        match included {
            Some(included) => read_requirements(tree, &included, into, candidate, seen)?,
            None if ["", ".", "-e ."].contains(&line) => {}
            None if line.starts_with('-')
                && !pattern!("^(-e|--editable|-r|--requirement)").is_match(line) =>
            {
                let option = line.split([' ', '=']).next().unwrap_or_default();
                candidate.gaps.push(format!("The option {option} in {} was not obeyed", file.display()));
            }
            None => into.push(line.into()),
        }
        if into.len() + candidate.gaps.len() > MAX_REQUIREMENTS {
            let message = format!("{} lists more than {MAX_REQUIREMENTS} requirements", file.display());
            return Err(SourceError::new(message).with_hint("no server needs so many; nothing of it was run"));
        }
    }
    Ok(())
}

/// Makes the copies of the folder's own environments work in the box, and picks one that has
/// what the project needs. None of their programs is run.
fn adopt_venv(project: &Project, candidate: &mut Candidate, job: &Job) -> Result<Option<PathBuf>> {
    let mut found = venvs(&candidate.tree);
    let named = project.command.first().and_then(|program| project.in_copy(program, candidate));
    let is_named = |venv: &Path| named.as_ref().is_some_and(|program| program.starts_with(venv));
    found.sort_by_key(|venv| !is_named(venv));
    for venv in found {
        let original = project.folder.join(files::name(&venv));
        let python = Python::of_venv(&original).filter(|python| !project.host.is_traced(&python.program));
        let (Some(python), Some(site)) = (python, site_packages(&venv)) else { continue };
        if !is_named(&venv) && !has_requirements(&site, job) {
            continue;
        }
        let pointers = files::children(&site).into_iter().filter(|(path, _)| {
            pattern!(r"\.(pth|egg-link)$|^__editable__.*\.py$").is_match(&files::name(path))
        });
        for (file, _) in
            files::children(&venv.join("bin")).into_iter().chain(pointers).filter(|(_, kind)| kind.is_file())
        {
            if file.metadata().is_ok_and(|about| about.len() <= SCRIPT_CAP)
                && let Ok(text) = fs::read_to_string(&file)
            {
                files::write(
                    &file,
                    text.replace(&*project.folder.to_string_lossy(), &candidate.mount_point),
                )?;
            }
        }
        let shares = files::text(&venv.join("pyvenv.cfg"), 1 << 16)
            .is_some_and(|text| text.contains("site-packages = true"));
        venv::write_settings(&venv, &python, shares)?;
        venv::link_programs(&venv, &python)?;
        candidate.path_dirs.push(candidate.in_box(&venv.join("bin")));
        candidate.env.push(("VIRTUAL_ENV".into(), candidate.in_box(&venv)));
        candidate.note_certifi(&site);
        if let Some(module) = super::stale::module(&candidate.tree, &site, &manifests(&candidate.tree)) {
            candidate.gaps.push(format!(
                "{} holds another {module} than the folder does, and may have run it in its place; \
                 install the project again, or with `pip install -e .`",
                files::name(&venv)
            ));
        }
        python.expose(candidate);
        return Ok(Some(venv));
    }
    Ok(None)
}

/// By name alone; and an environment with nothing but pip serves no project with a manifest.
fn has_requirements(site: &Path, job: &Job) -> bool {
    let normal = crate::spec::normal_pypi_name;
    let records = files::children(site)
        .into_iter()
        .map(|(path, _)| files::name(&path))
        .filter(|name| name.ends_with("-info"));
    let installed: Vec<_> = records.filter_map(|name| name.split('-').next().map(normal)).collect();
    let mut names = job
        .requirements
        .iter()
        .filter(|line| !line.contains(';'))
        .filter_map(|line| pattern!("^[A-Za-z0-9][A-Za-z0-9._-]*").find(line));
    let used = installed.iter().any(|name| !["pip", "setuptools", "wheel"].contains(&name.as_str()));
    names.all(|name| installed.contains(&normal(name.as_str()))) && (used || job.folder.is_none())
}

fn manifests(tree: &Path) -> String {
    MANIFESTS[..3].iter().filter_map(|name| files::text(&tree.join(name), MANIFEST_CAP)).collect()
}

/// The scripts that the project declares and its environment has.
fn installed_scripts(candidate: &Candidate, venv: &Path) -> Programs {
    let declared = manifests(&candidate.tree);
    let entry_points = pattern!(r#"([A-Za-z0-9_][A-Za-z0-9_.-]*)["']? *= *["']?[A-Za-z0-9_.]+:[A-Za-z_]"#);
    let scripts = entry_points.captures_iter(&declared).map(|line| venv.join("bin").join(&line[1]));
    scripts
        .filter(|script| script.is_file())
        .map(|script| (files::name(&script), vec![candidate.in_box(&script)]))
        .collect()
}

fn supply_venv(project: &Project, candidate: &mut Candidate, job: &Job) -> Result<Programs> {
    let read = MANIFESTS.iter().map(|name| candidate.tree.join(name)).chain(job.script.clone());
    let contents: Vec<_> = read.map(|file| files::text(&file, MANIFEST_CAP)).collect();
    // A cache may hold an entry under the plain key that took the index's namesake for one of these.
    let places = pattern!(r"(?s)tool\.uv.*(sources|override-)|git *=|[#&]egg=|@ *[a-z+]+:|\./?\[");
    let has_places = contents.iter().flatten().chain(&job.requirements).any(|text| places.is_match(text));
    let revision = match &job.inherited_settings {
        Some(settings) => format!(" {:?} {settings}", job.typed),
        None if has_places => format!(" {:?}", job.typed),
        None => String::new(),
    };
    let key = format!("{:?}{revision}", (&candidate.mount_point, &job.requirements, contents));
    let entry = Shelf::new(project.options, Ecosystem::Pypi, "folder", &key).get_or_build(|staging| {
        pypi::build_for_folder(project.host, job, &candidate.mount_point, staging, project.options)
    })?;
    let venv = candidate.tree.join(PROJECT_VENV);
    let _ = fs::remove_dir_all(&venv).or_else(|_| fs::remove_file(&venv));
    files::copy_tree(&entry.candidate.tree.join(PROJECT_VENV), &venv)?;
    if !entry.candidate.subject.name.is_empty() {
        candidate.subject = entry.candidate.subject.clone();
        candidate.subject.version = (!entry.version.is_empty()).then(|| entry.version.into());
    }
    candidate.absorb(entry.candidate);
    candidate.gaps.extend(pyproject::unobeyed_indexes(&candidate.tree, job.inherited_settings.as_ref()));
    Ok(entry.programs)
}
