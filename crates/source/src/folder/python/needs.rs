//! All that a Python project and its launcher ask to have installed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::installed::Installed;
use super::members::{self, Member, Members};
use super::pyproject::{self, Workspace, strings};
use super::{MANIFESTS, pipenv, requirements, uv};
use crate::error::Result;
use crate::files::{self, MANIFEST_CAP, pattern};
use crate::folder::{Project, copy};
use crate::launcher::UvRun;
use crate::pypi::{self, Job, Local};
use crate::runtime::Python;
use crate::spec::normal_pypi_name;
use crate::{Candidate, SourceError};

pub struct Needs {
    pub job: Job,
    /// What the files of requirements list, and the launcher's `--with`.
    pub listed: Vec<String>,
    /// The versions or ranges of Python that it asks for, the weightiest first.
    pub pythons: Vec<String>,
    /// uv gives a script with inline metadata an environment of its own.
    pub is_of_script: bool,
    pub workspace: Workspace,
    /// What the manifest or the script declares, of all that is to be installed.
    declared: Vec<String>,
    named_members: Members,
    /// The weightiest of `pythons`, if uv would make its environment anew for it.
    required_python: Option<String>,
}

impl Needs {
    pub fn of(project: &Project, candidate: &mut Candidate, script: Option<&Path>) -> Result<Self> {
        let tree = candidate.tree.clone();
        let mut job =
            Job { owner: files::name(project.folder), typed: project.with.to_vec(), ..Job::default() };
        job.requirements.clone_from(&job.typed);
        job.script = script.map(Into::into).filter(|script: &PathBuf| {
            !project.is_pipenvs
                && files::text(script, 1 << 16).is_some_and(|code| code.contains("# /// script"))
        });
        let is_given_a_script = project.uv.is_some_and(|run| run.is_given_a_script);
        let inline = job.script.as_deref().filter(|_| is_given_a_script).and_then(uv::inline_metadata);
        let has_project =
            inline.is_none() && !project.is_pipenvs && project.uv.is_none_or(|run| !run.without_project);
        let workspace = Workspace::around(project.folder);
        if has_project {
            add_project(&mut job, project, &workspace, candidate)?;
        }
        let of_pipfile =
            project.is_pipenvs.then(|| pipenv::add_to(&mut job, project.folder, candidate)).transpose()?;
        project.uv.map(|run| add_typed(&mut job, run, project, candidate)).transpose()?;
        let script_lock = job.script.as_ref().map(|script| script.with_added_extension("lock"));
        job.locks.extend(script_lock.filter(|lock| lock.is_file() && job.folder.is_none()));

        let manifest = if has_project { pyproject::read(&tree) } else { serde_json::Value::Null };
        let required =
            inline.as_ref().unwrap_or(&manifest["project"])["requires-python"].as_str().map(String::from);
        let is_users_choice = project.uv.is_none() && !project.is_pipenvs && !project.command.is_empty();
        let preferred = [project.folder, &workspace.root].into_iter().find_map(preferred_python);
        let preferred =
            preferred.filter(|_| inline.is_none() && project.uv.is_none_or(|run| !run.is_of_a_tool));
        let required_python = project.python.map(String::from).or(of_pipfile.flatten()).or(preferred);
        let pythons = required_python.iter().cloned().chain(required).filter(|_| !is_users_choice).collect();
        let mut needs = Self {
            listed: job.requirements.clone(),
            job,
            pythons,
            is_of_script: inline.is_some(),
            workspace,
            declared: inline.map_or_else(
                || uv::dependencies(&manifest, &BTreeSet::new()),
                |it| strings(&it["dependencies"]),
            ),
            named_members: Members::new(),
            required_python,
        };
        if let Some(run) = project.uv.filter(|_| has_project) {
            needs.add_selection(&manifest, run, project)?;
        }
        requirements::check_count(needs.declared.len(), Path::new("the project"))?;
        Ok(needs)
    }

    /// The extras, groups and members that `uv run` installs with the project.
    fn add_selection(&mut self, own: &serde_json::Value, run: &UvRun, project: &Project) -> Result<()> {
        let mut names = Vec::from_iter(run.members.iter().map(|name| normal_pypi_name(name)));
        names.retain(|name| pyproject::name_in(own).as_ref() != Some(name));
        let is_for_itself = run.members.is_empty() || names.len() < run.members.len();
        let is_only_a_root = own["project"].is_null() && self.workspace.root == project.folder;
        if run.all_members || is_only_a_root && is_for_itself {
            names.extend(self.workspace.members().keys().cloned());
        }
        let mut in_groups = Vec::new();
        if is_for_itself {
            let extras = uv::extras(own, run);
            self.declared = uv::dependencies(own, &extras);
            let listed = Vec::from_iter(extras).join(",");
            self.job.requirements.extend((!listed.is_empty()).then(|| format!(".[{listed}]")));
            in_groups = uv::in_groups(own, run);
        } else {
            self.declared.clear();
        }
        for name in names {
            let original = self.workspace.member(&name).ok_or_else(|| {
                SourceError::new(format!("the workspace has no member {name}")).with_hint("check `--package`")
            })?;
            let manifest = pyproject::read(&original);
            in_groups.extend(uv::in_groups(&manifest, run));
            self.named_members.insert(name, Member { original, extras: uv::extras(&manifest, run) });
        }
        // A policy's lock says which of them the approved run had.
        let pins = project.options.pins();
        let is_approved = |name: String| pins.contains_key(&*name) || self.workspace.member(&name).is_some();
        in_groups.retain(|line| project.options.lock.is_none() || uv::name_of(line).is_some_and(is_approved));
        self.declared.extend_from_slice(&in_groups);
        self.job.requirements.extend(in_groups);
        Ok(())
    }

    /// Something that uv would install or change before it used this environment.
    pub fn unmet_by(&self, installed: &Installed, python: &Python) -> Option<String> {
        let lock =
            self.job.locks.iter().find(|lock| pattern!(r"(^uv|\.py)\.lock$").is_match(&files::name(lock)));
        let lock = lock.and_then(|lock| files::text(lock, MANIFEST_CAP));
        let left_to_lock = uv::left_to_lock(&self.workspace.manifest, lock.as_deref().unwrap_or_default());
        // Without uv's lock or `--with`, the user may have installed it otherwise on purpose.
        let declared = self.declared.iter().filter(|_| lock.is_some() || self.is_of_script);
        let declared = declared.chain(self.named_members.keys());
        let declared =
            declared.filter(|line| uv::name_of(line).is_some_and(|name| !left_to_lock.contains(&name)));
        let other_python = self.required_python.as_ref().filter(|wish| !pypi::suits(wish, &python.series));
        let unmet =
            self.job.typed.iter().chain(declared).find(|line| installed.falls_short_of(line)).cloned();
        unmet.or_else(|| installed.differs_from(&lock?)).or_else(|| Some(format!("Python {}", other_python?)))
    }

    /// Gives the box the local projects that it needs.
    pub fn bring_members(&mut self, project: &Project, candidate: &mut Candidate) -> Result<()> {
        let typed = BTreeSet::from_iter(self.job.typed.iter().map(|line| uv::name_of(line)));
        let own = uv::dependencies(&pyproject::read(&candidate.tree), &BTreeSet::new());
        let asked = own.iter().chain(&self.declared).chain(&self.listed);
        let asked = asked.filter(|line| self.job.folder.is_some() && !typed.contains(&uv::name_of(line)));
        let asked = Vec::from_iter(asked.cloned());
        let needed = members::needed(project.folder, &self.workspace, &asked, self.named_members.clone())?;
        for Member { original, extras } in needed.into_values() {
            let place = copy::member(project, &self.workspace.root, &original, candidate)?;
            self.job.members.push(Local {
                folder: candidate.tree.join(&place),
                place: place.display().to_string(),
                extras,
                inherited_settings: self.workspace.inherited_by(&original),
            });
        }
        Ok(())
    }

    /// What a fetch depends on beyond the folder's manifests and the requirements.
    pub fn key(&self, tree: &Path) -> String {
        let read = |file: &Path| files::text(file, MANIFEST_CAP).map(files::sha256).unwrap_or_default();
        let members = self.job.members.iter().map(|member| {
            let manifests = Vec::from_iter(MANIFESTS[..3].iter().map(|name| read(&member.folder.join(name))));
            format!(" {:?}", (&member.place, &member.extras, manifests))
        });
        let locks = self.job.locks.iter().map(|lock| format!(" {}", read(lock)));
        let is_left_out =
            self.job.folder.is_none() && MANIFESTS[..2].iter().any(|name| tree.join(name).is_file());
        members.chain(locks).chain(is_left_out.then(|| " alone".into())).collect()
    }
}

fn add_project(
    job: &mut Job,
    project: &Project,
    workspace: &Workspace,
    candidate: &mut Candidate,
) -> Result<()> {
    let tree = candidate.tree.clone();
    let (usual, listed) = ([PathBuf::from("requirements.txt")], requirements::listed_files(&tree));
    let (stands_alone, mut seen) =
        (tree.join(&usual[0]).is_file() && !listed.contains(&usual[0]), Vec::new());
    let is_tool = project.uv.is_some_and(|run| run.is_of_a_tool);
    for file in if stands_alone && !is_tool { &usual[..] } else { &listed } {
        requirements::read(&tree, file, &mut job.requirements, candidate, &mut seen)?;
    }
    job.has_listed_dependencies = !listed.is_empty() && listed.iter().all(|file| seen.contains(file));
    job.folder = MANIFESTS[..2].iter().any(|name| tree.join(name).is_file()).then(|| tree.clone());
    if is_tool && job.folder.is_none() {
        return Err(SourceError::new(format!(
            "{} has no pyproject.toml or setup.py",
            project.folder.display()
        ))
        .with_hint("check the folder after `--from`"));
    }
    job.inherited_settings = workspace.inherited_by(project.folder);
    let of_uv =
        [tree.join("uv.lock"), workspace.root.join("uv.lock")].into_iter().find(|lock| lock.is_file());
    // uv reads no other tool's. Beside its own, the later two are mostly exports of it.
    let readable = match (project.uv, &of_uv) {
        (Some(_), _) => &[][..],
        (None, Some(_)) => &["poetry.lock"],
        (None, None) => &["poetry.lock", "pdm.lock", "pylock.toml"],
    };
    let of_others = readable.iter().map(|name| tree.join(name)).find(|lock| lock.is_file());
    let locks = of_uv.into_iter().chain(of_others).filter(|_| !is_tool);
    job.locks = locks.filter(|lock| job.folder.is_some() || lock.ends_with("pylock.toml")).collect();
    Ok(())
}

/// The files and folders that `uv run` is told to install. Only the copy is read.
fn add_typed(job: &mut Job, run: &UvRun, project: &Project, candidate: &mut Candidate) -> Result<()> {
    let tree = candidate.tree.clone();
    for file in &run.requirement_files {
        match project.relative(file).filter(|file| tree.join(file).is_file()) {
            Some(file) => {
                requirements::read(&tree, &file, &mut job.requirements, candidate, &mut Vec::new())?
            }
            None => candidate
                .unfetched
                .push("the launcher's requirements, whose file is not in the project".into()),
        }
    }
    let is_itself = |folder: &&String| {
        job.folder.is_some() && project.relative(folder).is_some_and(|it| it.as_os_str().is_empty())
    };
    let others = run.editables.iter().filter(|folder| !is_itself(folder));
    candidate.unfetched.extend(
        others.map(|folder| format!("{}, which --with-editable names", files::name(Path::new(folder)))),
    );
    Ok(())
}

fn preferred_python(folder: &Path) -> Option<String> {
    let text = files::text(&folder.join(".python-version"), 1 << 10)?;
    text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#')).map(String::from)
}
