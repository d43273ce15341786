//! A project folder, or a command to run in one. The box gets a private copy.

mod command;
mod copy;
mod members;
mod node;
mod python;
pub mod secrets;
mod tasks;

pub use command::is_interpreter;

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};

use crate::candidate::mount_point;
use crate::error::{At, Result, one_line};
use crate::files::pattern;
use crate::host::{Host, is_shared};
use crate::launcher::{self, UvRun};
use crate::{Candidate, Options, SourceError, documents, files, npm, pypi};

struct Project<'a> {
    folder: &'a Path,
    /// Empty when the folder's own entry point is to be started.
    command: &'a [String],
    /// Further packages that the command's launcher asks for.
    with: &'a [String],
    /// The version of Python that it asks for.
    python: Option<&'a str>,
    uv: Option<&'a UvRun>,
    /// The Pipfile says what to install.
    is_pipenvs: bool,
    /// A package of npm's that it would fetch, to run the project's script.
    runner: Option<&'a str>,
    /// A client runs a bundle as it is shipped.
    is_bundle: bool,
    used: Cell<copy::Used>,
    host: &'a Host,
    options: &'a Options<'a>,
}

pub fn prepare(folder: &Path, typed: &[String], options: &Options) -> Result<Candidate> {
    prepare_copy(folder, typed, false, options)
}

pub fn prepare_bundle(folder: &Path, command: &[String], options: &Options) -> Result<Candidate> {
    prepare_copy(folder, command, true, options)
}

fn prepare_copy(folder: &Path, typed: &[String], is_bundle: bool, options: &Options) -> Result<Candidate> {
    if is_shared(folder) {
        return Err(SourceError::new(format!(
            "{} holds more than a project, so it is not copied",
            folder.display()
        ))
        .with_hint("the box gets a copy of the whole folder; start from one that holds only the server"));
    }
    let (launch, host) = (launcher::in_project(typed)?, Host::new(Some(folder)));
    let (bun, python) = match launch.runtime.as_deref() {
        bun @ Some("Bun") => (bun, None),
        python => (None, python),
    };
    let project = Project {
        folder,
        command: &launch.command,
        with: &launch.with,
        python,
        uv: launch.uv.as_ref(),
        is_pipenvs: false,
        runner: launch.runner.as_deref(),
        is_bundle,
        used: Cell::default(),
        host: &host,
        options,
    };
    let holder = tempfile::tempdir_in(&options.scratch).at(&options.scratch)?.keep();
    let tree = holder.canonicalize().at(&holder)?.join("tree");
    fs::set_permissions(&holder, std::os::unix::fs::PermissionsExt::from_mode(0o711)).at(&holder)?;
    fs::create_dir(&tree).at(&tree)?;
    let mut candidate = Candidate::new(tree.clone(), mount_point(&files::name(folder)));
    candidate.subject.name = files::name(folder).into();
    candidate.cwd = Some(candidate.mount_point.clone());
    candidate.original = Some(folder.into());
    candidate.gaps.extend(launch.gaps.iter().cloned().chain(bun.map(npm::ran_on_node)));

    options.report(format!("copying {}", files::name(folder)));
    let named: Vec<_> =
        launch.command.iter().chain(&options.args).filter_map(|word| project.relative(word)).collect();
    // A conda environment is of use only as a whole, and pixi marks its own as a cache.
    let whole = |path: PathBuf| {
        let mut prefixes = path.ancestors().filter(|dir| dir.file_name().is_some());
        prefixes.find(|dir| folder.join(dir).join("conda-meta").is_dir()).unwrap_or(&path).to_owned()
    };
    let named: Vec<_> = named.into_iter().filter(|path| !path.as_os_str().is_empty()).map(whole).collect();
    let digest = copy::copy(&project, folder, &tree, &named, &mut candidate)?;
    options.check_digest(&folder.display().to_string(), &digest)?;
    let (readme, own_files) = (documents::readme(&tree), documents::own_files(&tree));

    // A launcher such as `yarn dlx` has been taken off already.
    let is_plain = !is_bundle && launch.command == typed;
    let task = if is_plain { tasks::behind(typed, folder, &host, &mut candidate)? } else { None };
    let project = match &task {
        Some(task) => Project { command: &task.command, is_pipenvs: task.is_pipenvs, ..project },
        None => project,
    };
    node::deno::keep_to_installed(&mut candidate)?;
    let entry_point = project.supply_runtime(&mut candidate)?;
    candidate.command = project.command(&mut candidate, entry_point);
    if !typed.is_empty() {
        candidate.command.clone()?;
    }
    copy::remove_locks(&own_files)?;

    let subject = &mut candidate.subject;
    subject.source =
        if typed.is_empty() { folder.display().to_string() } else { format!("-- {}", typed.join(" ")) }
            .into();
    subject.digest = Some(format!("sha256-{digest}"));
    subject.documents.readme = documents::documents("", &[], &readme).readme;
    candidate.key_names = documents::key_names(&subject.name.lossy(), &readme, &own_files);
    candidate.lock.push_str(&format!(". folder sha256-{digest}\n"));
    candidate.finish();
    Ok(candidate)
}

impl Project<'_> {
    /// Readies Node, Python or both, and returns the folder's own command, if it has one.
    fn supply_runtime(&self, candidate: &mut Candidate) -> Result<Option<Vec<String>>> {
        let tree = candidate.tree.clone();
        let (has_node, has_python) = (tree.join("package.json").is_file(), python::is_project(&tree));
        let Some(program) = self.command.first() else {
            let mut found = None;
            if has_node || !has_python && usual_script(&tree, &["js", "mjs", "cjs"]).is_some() {
                found = node::prepare(self, candidate)?;
            }
            let has_module = || {
                self.options.args.is_empty()
                    && !pypi::runnable_modules(&tree, &documents::own_files(&tree)).is_empty()
            };
            if found.is_none() && (has_python || usual_script(&tree, &["py"]).is_some() || has_module()) {
                found = python::prepare(self, candidate)?;
            }
            return Ok(found);
        };
        let is_python = command::is_python(program) || program.ends_with(".py");
        let is_node = pattern!(r"(^|/)(node|npm)$|\.[cm]?js$").is_match(program);
        let is_built = self.in_copy(program, candidate).is_some_and(|file| crate::runtime::is_binary(&file));
        if (has_node || self.runner.is_some()) && !is_python && !is_built {
            node::prepare(self, candidate)?;
        }
        let is_asked_for = self.is_pipenvs
            || !self.with.is_empty()
            || self.uv.is_some_and(|run| run.is_of_a_tool || !run.requirement_files.is_empty());
        if is_python || is_asked_for || has_python && !is_node && !is_built {
            python::prepare(self, candidate)?;
        }
        Ok(None)
    }

    fn command(&self, candidate: &mut Candidate, entry_point: Option<Vec<String>>) -> Result<Vec<String>> {
        let args = &self.options.args;
        if let Some(mut command) = entry_point {
            if command[0] == "/bin/sh" {
                command::expose_both(self.host, candidate);
            }
            if args.first().is_some_and(|word| command::is_interpreter(word) || word == "npm") {
                candidate.gaps.push(one_line(&format!(
                    "The folder's own entry point was started, with `{}` and what follows as its arguments; \
                     to run that command, go into the folder and name no source",
                    args[0]
                )));
            }
            command.extend(args.iter().map(|word| self.translate(word, candidate)));
            return Ok(command);
        }
        let mut words = self.command.to_vec();
        if words.is_empty() {
            let programs: Vec<_> = files::children(&candidate.tree)
                .into_iter()
                .filter(|(path, _)| files::is_executable(path))
                .collect();
            if let [(only, _)] = &programs[..] {
                words.push(format!("./{}", files::name(only)));
            }
        }
        words.extend_from_slice(args);
        if words.first().is_none_or(|program| program.starts_with('-')) {
            let hint = match candidate.tree.join("manifest.json").is_file() {
                true => {
                    "for a bundle, give its manifest.json; else put the command after the folder and `--`"
                }
                false => "give the command after the folder, as in `-- node build/server.js`",
            };
            return Err(SourceError::new(format!("found nothing to start in {}", self.folder.display()))
                .with_hint(hint));
        }
        command::resolve(self, candidate, &words)
    }

    /// The path within the folder that a word names. A last link is kept, as `.venv/bin/python` needs.
    fn relative(&self, word: &str) -> Option<PathBuf> {
        let within = |path: PathBuf| files::confined(path.strip_prefix(self.folder).ok()?);
        let path = self.folder.join(word);
        let real_parent = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        within(path.clone()).or_else(|| within(real_parent()?)).or_else(|| within(path.canonicalize().ok()?))
    }

    fn in_copy(&self, word: &str, candidate: &Candidate) -> Option<PathBuf> {
        let relative = self.relative(word)?;
        self.folder.join(&relative).symlink_metadata().is_ok().then(|| candidate.tree.join(relative))
    }

    /// Rewrites a path into the folder, also after `--option=`, to where the box has it.
    fn translate(&self, word: &str, candidate: &Candidate) -> String {
        let (option, value) =
            word.split_at(word.find('=').filter(|_| word.starts_with('-')).map_or(0, |at| at + 1));
        // A relative word is read from the folder; failing that, from where the user stands.
        let from_here = || {
            let elsewhere = value.contains('/') && !self.folder.join(value).exists();
            self.relative(Path::new(value).canonicalize().ok().filter(|_| elsewhere)?.to_str()?)
        };
        let leaves = value.starts_with('/') || value.starts_with("..");
        match self.relative(value).filter(|_| leaves).or_else(from_here) {
            Some(relative) => format!("{option}{}", candidate.in_box(&candidate.tree.join(relative))),
            None => {
                word.replace(&format!("{}/", self.folder.display()), &format!("{}/", candidate.mount_point))
            }
        }
    }
}

/// A script with a name that servers usually have, else the folder's only one.
fn usual_script(tree: &Path, endings: &[&str]) -> Option<PathBuf> {
    let stems =
        ["server", "index", "main", "mcp_server", "app", "__main__", "src/server", "src/index", "src/main"];
    let mut usual =
        stems.iter().flat_map(|stem| endings.iter().map(move |ending| tree.join(format!("{stem}.{ending}"))));
    usual.find(|path| path.is_file()).or_else(|| {
        let mut scripts = files::children(tree).into_iter().map(|(path, _)| path).filter(|path| {
            !path.ends_with("setup.py")
                && path.extension().is_some_and(|found| endings.iter().any(|ending| found == *ending))
        });
        scripts.next().filter(|_| scripts.next().is_none())
    })
}
