//! A folder with Python code: its own virtual environment, or one made for it.

mod environment;
mod installed;
mod needs;
mod pyproject;
mod requirements;
mod stale;
mod uv;

use std::fs;
use std::path::Path;

use super::Project;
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
        || !environment::all_in(tree).is_empty()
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
    let needs = Needs::of(project, candidate, script.as_deref())?;
    let adopted = environment::adopt(project, candidate, &needs)?;
    let python = match adopted {
        Some(_) => Choice::default(),
        None => Choice::new(project.host, &needs.pythons, project.options),
    };
    let job = &needs.job;
    let has_needs = job.folder.is_some() || job.script.is_some() || !job.requirements.is_empty();
    python.note_in(candidate);

    let (interpreter, programs) = match adopted {
        Some(venv) => {
            (candidate.in_box(&venv.join("bin/python")), environment::installed_scripts(candidate, &venv))
        }
        None if has_needs || !python.is_usual() => {
            let programs = supply_venv(project, candidate, needs, &python)?;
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

fn supply_venv(
    project: &Project,
    candidate: &mut Candidate,
    mut needs: Needs,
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
