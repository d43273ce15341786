//! A folder with Python code: its own virtual environment, or one made for it.

mod environment;
mod installed;
mod members;
mod needs;
pub mod pipenv;
mod pyproject;
mod requirements;
mod stale;
mod uv;

use std::fs;
use std::path::{Path, PathBuf};

use super::{Project, copy};
use crate::cache::Shelf;
use crate::candidate::{Programs, choose_program};
use crate::error::Result;
use crate::files::{MANIFEST_CAP, pattern};
use crate::pypi::{self, Choice, PROJECT_VENV};
use crate::{Candidate, Ecosystem, documents, files};
use needs::Needs;

const MANIFESTS: [&str; 5] = ["pyproject.toml", "setup.py", "setup.cfg", "uv.lock", "poetry.lock"];

pub fn is_project(tree: &Path) -> bool {
    ["pyproject.toml", "setup.py", "requirements.txt"].iter().any(|name| tree.join(name).is_file())
        || has_environment(tree)
}

pub fn has_environment(tree: &Path) -> bool {
    !environment::all_in(tree).is_empty()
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
    let (interpreter, programs) = match environment_for(project, candidate, script.as_deref())? {
        Some((venv, programs)) => (candidate.in_box(&venv.join("bin/python")), programs),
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

/// The folder's own or a new one, with the project's programs. `None` if the project needs none.
fn environment_for(
    project: &Project,
    candidate: &mut Candidate,
    script: Option<&Path>,
) -> Result<Option<(PathBuf, Programs)>> {
    let mut needs = Needs::of(project, candidate, script)?;
    let untouched = candidate.clone();
    // A policy's lock names no package if the approved run used the folder's environment.
    let is_approved = project.options.lock.is_some() && project.options.pins().is_empty();
    let takes_outdated =
        is_approved || project.uv.is_none_or(|run| run.keeps_environment && !needs.is_of_script);
    let is_isolated = project.uv.is_some_and(|run| run.is_of_a_tool);
    if !is_isolated && let Some(own) = environment::adopt(project, candidate, &needs, takes_outdated)? {
        return Ok(Some(own));
    }
    let python = Choice::new(project.host, &needs.pythons, project.options);
    python.note_in(candidate);
    candidate.gaps.extend(unread_environment(project));
    if needs.job.folder.is_none()
        && !project.is_pipenvs
        && needs.job.script.is_none()
        && needs.job.requirements.is_empty()
        && python.is_usual()
    {
        return Ok(None);
    }
    let error = match supply_venv(project, candidate, &mut needs, &python) {
        Ok(programs) => return Ok(Some((candidate.tree.join(PROJECT_VENV), programs))),
        Err(error) if is_isolated => return Err(error),
        Err(error) => error,
    };
    *candidate = untouched;
    copy::remove_members(project, candidate);
    candidate.gaps.push(format!("No new environment could be made: {error}"));
    environment::adopt(project, candidate, &needs, true)?.map(Some).ok_or(error)
}

/// A gap, if the project has its environment made by a tool whose files are not read.
fn unread_environment(project: &Project) -> Option<String> {
    // uv makes its own, and a path names one.
    if project.uv.is_some()
        || project.is_pipenvs
        || project.command.first().is_some_and(|program| program.contains('/'))
    {
        return None;
    }
    let files = ["Pipfile", "pixi.toml", "environment.yml", "environment.yaml", ".conda"];
    let mut files = files.into_iter().chain((!is_project(project.folder)).then_some("pylock.toml"));
    let file = files.find(|name| project.folder.join(name).exists()).map(String::from);
    let manifest = pyproject::read(project.folder);
    let tables = ["/tool/pixi", "/tool/hatch/envs/default/dependencies"];
    let table = tables.into_iter().find(|table| manifest.pointer(table).is_some());
    let unread = file.or(table.map(|table| table[1..].replace('/', ".")))?;
    let advice = if unread == "Pipfile" {
        "start it with `-- pipenv run`"
    } else {
        "give the path of that environment's python"
    };
    Some(format!("{unread} was not read, so other libraries may have run; {advice}"))
}

fn supply_venv(
    project: &Project,
    candidate: &mut Candidate,
    needs: &mut Needs,
    python: &Choice,
) -> Result<Programs> {
    needs.bring_members(project, candidate)?;
    let job = &needs.job;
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
    let key = format!(
        "{:?}{revision}{}{}",
        (&candidate.mount_point, &job.requirements, contents),
        needs.key(&candidate.tree),
        python.key()
    );
    let entry = Shelf::new(project.options, Ecosystem::Pypi, "folder", &key).get_or_build_for(
        project.options,
        &candidate.mount_point,
        |staging| {
            pypi::build_for_folder(
                &python.host(project.host),
                job,
                &candidate.mount_point,
                staging,
                project.options,
            )
            .map_err(|error| python.explain(error))
        },
    )?;
    let venv = candidate.tree.join(PROJECT_VENV);
    let _ = fs::remove_dir_all(&venv).or_else(|_| fs::remove_file(&venv));
    files::copy_tree(&entry.candidate.tree.join(PROJECT_VENV), &venv)?;
    if !entry.candidate.subject.name.is_empty() {
        candidate.subject = entry.candidate.subject.clone();
        candidate.subject.version = (!entry.version.is_empty()).then(|| entry.version.into());
    }
    candidate.absorb(entry.candidate);
    candidate.gaps.extend(needs.workspace.unobeyed_indexes(project.folder));
    Ok(entry.programs)
}
