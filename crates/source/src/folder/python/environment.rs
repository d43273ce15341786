//! Uses the copy of a folder's own virtual environment.

use std::fs;
use std::path::{Path, PathBuf};

use super::installed::Installed;
use super::needs::Needs;
use super::{MANIFESTS, stale};
use crate::Candidate;
use crate::candidate::Programs;
use crate::error::Result;
use crate::files::{self, MANIFEST_CAP, pattern};
use crate::folder::Project;
use crate::pypi::venv;
use crate::runtime::{Python, site_packages};

/// A larger file in an environment is no script that names its folder.
const SCRIPT_CAP: u64 = 1 << 20;

pub fn all_in(tree: &Path) -> Vec<PathBuf> {
    let folders = files::children(tree).into_iter().filter(|(_, kind)| kind.is_dir());
    folders.map(|(path, _)| path).filter(|path| path.join("pyvenv.cfg").is_file()).collect()
}

/// Makes the copies of the folder's own environments work in the box, and picks one that has
/// what the project needs. None of their programs is run.
pub fn adopt(
    project: &Project,
    candidate: &mut Candidate,
    needs: &Needs,
    takes_outdated: bool,
) -> Result<Option<(PathBuf, Programs)>> {
    let mut found = all_in(&candidate.tree);
    let named = project.command.first().and_then(|program| project.in_copy(program, candidate));
    let is_named = |venv: &Path| named.as_ref().is_some_and(|program| program.starts_with(venv));
    found.sort_by_key(|venv| !is_named(venv));
    for venv in found {
        let original = project.folder.join(files::name(&venv));
        let python = Python::of_venv(&original).filter(|python| !project.host.is_traced(&python.program));
        let (Some(python), Some(site)) = (python, site_packages(&venv)) else { continue };
        if !is_named(&venv) && !serves(&original, &python, needs, takes_outdated, &mut candidate.gaps) {
            continue;
        }
        candidate.note_editables(&site, Some(project.folder));
        let pointers = files::children(&site).into_iter().filter(|(path, _)| {
            pattern!(r"\.(pth|egg-link)$|^__editable__.*\.py$").is_match(&files::name(path))
        });
        for (file, _) in
            files::children(&venv.join("bin")).into_iter().chain(pointers).filter(|(_, kind)| kind.is_file())
        {
            redirect(&file, project, candidate)?;
        }
        let shares = files::text(&venv.join("pyvenv.cfg"), 1 << 16)
            .is_some_and(|text| text.contains("site-packages = true"));
        venv::write_settings(&venv, &python, shares)?;
        venv::link_programs(&venv, &python)?;
        candidate.path_dirs.push(candidate.in_box(&venv.join("bin")));
        candidate.env.push(("VIRTUAL_ENV".into(), candidate.in_box(&venv)));
        candidate.note_certifi(&site);
        if let Some(module) = stale::module(&candidate.tree, &site, &manifests(&candidate.tree)) {
            candidate.gaps.push(format!(
                "{} holds another {module} than the folder does, and may have run it in its place; \
                 install the project again, or with `pip install -e .`",
                files::name(&venv)
            ));
        }
        python.expose(candidate);
        let programs = installed_scripts(candidate, &venv);
        return Ok(Some((venv, programs)));
    }
    Ok(None)
}

/// One that is outdated is one that `uv run` would mend first.
fn serves(venv: &Path, python: &Python, needs: &Needs, takes_outdated: bool, gaps: &mut Vec<String>) -> bool {
    let Some(site) = site_packages(venv) else { return false };
    let installed = Installed::in_folder(&site);
    let job = &needs.job;
    if installed.has_only_pip() && job.folder.is_some()
        || installed.is_made_of_links()
        || needs.listed.iter().any(|line| installed.lacks(line))
    {
        return false;
    }
    let Some(lacking) = needs.unmet_by(&installed, python) else { return true };
    let name = files::name(venv);
    if takes_outdated {
        gaps.push(format!("{name} was used, though it lacks {lacking}"));
    } else if !needs.is_of_script {
        gaps.push(format!("{name} lacks {lacking}, so the dependencies were fetched afresh"));
    }
    takes_outdated
}

/// Leads an editable installation into the copy.
fn redirect(file: &Path, project: &Project, candidate: &Candidate) -> Result<()> {
    let is_small = file.metadata().is_ok_and(|about| about.len() <= SCRIPT_CAP);
    let Some(text) = is_small.then(|| fs::read_to_string(file).ok()).flatten() else { return Ok(()) };
    files::write(file, text.replace(&*project.folder.to_string_lossy(), &candidate.mount_point))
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
