//! Finds a command's program, and gives the box what that program needs from the host.

use std::path::{Path, PathBuf};

use super::{Project, tasks};
use crate::candidate::SYSTEM_PATH;
use crate::error::{At, Result};
use crate::files::pattern;
use crate::host::{Host, is_shared, is_system};
use crate::runtime::{Node, Python, is_binary, prefix_of, shebang, site_packages};
use crate::{Candidate, SourceError, files, npm};

pub fn is_python(program: &str) -> bool {
    pattern!(r"(^|/)python[0-9.]*$").is_match(program)
}

pub fn is_interpreter(program: &str) -> bool {
    pattern!("^(node|npx|bun|deno|python[0-9.]*|uvx?|java|ruby|php|sh|bash)$").is_match(program)
}

/// The command as the box will run it.
pub fn resolve(project: &Project, candidate: &mut Candidate, command: &[String]) -> Result<Vec<String>> {
    let mut argv = locate(project, candidate, &command[0], true)?;
    let program = files::name(Path::new(&command[0]));
    if pattern!("^(pipenv|hatch|pixi|conda|(micro)?mamba)$").is_match(&program) {
        candidate.gaps.push(format!(
            "{program} itself ran, without its cache and environments, and what it did counts as the server's; \
             give the path of the environment's python instead"
        ));
    }
    argv.extend(command[1..].iter().map(|word| project.translate(word, candidate)));
    let script = argv[1..].iter().find(|word| !word.starts_with('-')).map(|word| project.folder.join(word));
    // The host may have a folder of its own where the box has the copy. A project's script names no file.
    let is_line = tasks::is_in_shell(command);
    let script = script.filter(|script| !is_line && !script.starts_with(&candidate.mount_point));
    if let Some(script) = script.and_then(|script| script.canonicalize().ok())
        && pattern!(r"\.([cm]?[jt]s|py|sh|rb|pl|jar)$").is_match(&files::name(&script))
        && !project.host.is_traced(&script)
        && !is_system(&script)
    {
        if let Some(word) = argv[1..].iter_mut().find(|word| !word.starts_with('-')) {
            *word = script.display().to_string();
        }
        if !candidate.host_paths.iter().any(|brought| script.starts_with(brought)) {
            let name = files::name(&script);
            candidate
                .gaps
                .push(format!("{name} lies outside the current folder, so no file beside it is in the box"));
        }
        candidate.bring(script);
    }
    Ok(argv)
}

/// The words that start `program`. A script's interpreter is looked up if `follow` is set.
fn locate(project: &Project, candidate: &mut Candidate, program: &str, follow: bool) -> Result<Vec<String>> {
    let file = if program.contains('/') {
        project
            .in_copy(program, candidate)
            .or_else(|| Some(project.folder.join(program)).filter(|path| path.is_file()))
    } else if let Some(own) = on_own_path(candidate, program) {
        Some(own)
    } else if is_python(program) {
        return Ok(vec![users_python(project.host, candidate, program)?]);
    } else if program == "node" {
        let node = Node::find(project.host)?;
        node.expose(candidate);
        return Ok(vec![node.program.display().to_string()]);
    } else {
        on_users_path(project.host, program).or_else(|| project.in_copy(program, candidate))
    };
    let Some(file) = file.filter(|file| !file.is_dir()) else {
        let mut built =
            candidate.path_dirs.iter().filter(|_| !candidate.install.is_empty() && !program.contains('/'));
        // An install step may yet make it.
        return built
            .find(|dir| dir.ends_with(".venv/bin"))
            .map(|dir| vec![format!("{dir}/{program}")])
            .ok_or_else(|| {
                SourceError::new(format!("cannot find the program `{program}`"))
                    .with_hint("check the spelling, or give its path, as in `-- ./server`")
            });
    };
    let file = if file.starts_with(&candidate.tree) { file } else { expose(project.host, candidate, &file)? };
    if follow && !file.starts_with(&candidate.tree) && is_of_a_server(&file) {
        candidate.gaps.push(format!("{}: {}", crate::INSTALLED_ELSEWHERE, files::name(Path::new(program))));
    }
    let path = candidate.in_box(&file);
    if is_binary(&file) {
        if file.starts_with(&candidate.tree) && !file.is_symlink() {
            files::set_executable(&file, true)?;
        } else if pattern!("/((ba|da|z)?sh|env|make)$").is_match(&path) {
            expose_both(project.host, candidate);
        }
        return Ok(vec![path]);
    }
    if let Some(system) = foreign_system(&file) {
        return Err(SourceError::new(format!("{} is a program for {system}", files::name(&file)))
            .with_hint("look for a Linux build"));
    }
    let implied = match path.rsplit('.').next() {
        Some("py") => "python3",
        Some("js" | "mjs" | "cjs") => "node",
        _ => "/bin/sh",
    };
    let mut words = shebang(&file).unwrap_or_default();
    if words.first().is_some_and(|first| first.ends_with("/env")) {
        words.remove(0);
        words.retain(|word| word != "-S");
    }
    if words.is_empty() {
        words.push(implied.into());
    }
    if !follow || words[0].contains('=') || words[0].starts_with(&candidate.mount_point) {
        expose_both(project.host, candidate);
        return Ok(vec![path]);
    }
    if words.starts_with(&["uv".into(), "run".into()]) {
        words = vec!["python3".into()];
    }
    if file.starts_with(&candidate.tree) {
        words[0] = interpreter_for(candidate, &words[0])?;
    }
    Ok([locate(project, candidate, &words[0], false)?, words[1..].to_vec(), vec![path]].concat())
}

/// A program that pip or npm has installed, other than a package manager.
fn is_of_a_server(program: &Path) -> bool {
    let is_manager = pattern!("/node_modules/(npm|pnpm|yarn|corepack|@yarnpkg|@pnpm|bun|@oven|deno|@deno)/");
    let in_venv = prefix_of(program).join("pyvenv.cfg").is_file() && !is_python(&files::name(program));
    in_venv || program.ancestors().any(is_npm_package) && !is_manager.is_match(&program.to_string_lossy())
}

fn foreign_system(program: &Path) -> Option<&'static str> {
    match files::head(program, 8)?[..] {
        // An Actually Portable Executable, which a shell does start.
        [b'M', b'Z', b'q', b'F', b'p', b'D', ..] => None,
        [b'M', b'Z', ..] => Some("Windows"),
        [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, 0, 0, 0, ..=8] => Some("macOS"),
        _ => None,
    }
}

/// A first line is the candidate's text. It may pick an interpreter, but no other file of the user's.
fn interpreter_for(candidate: &Candidate, written: &str) -> Result<String> {
    let name = files::name(Path::new(written));
    let known = pattern!("^(python[0-9.]*|node|bun|deno|tsx|ts-node|ruby|perl|php|java)$").is_match(&name);
    if known || on_own_path(candidate, &name).is_some() {
        return Ok(name);
    }
    let system = SYSTEM_PATH.iter().map(|dir| Path::new(dir).join(&name));
    let mut system = system.filter(|path| path.canonicalize().is_ok_and(|real| is_system(&real)));
    system.next().map(|path| path.display().to_string()).ok_or_else(|| {
        SourceError::new(format!(
            "the script asks for the interpreter `{written}`, which the box does not have"
        ))
        .with_hint("name the interpreter yourself, as in `-- /path/to/interpreter script`")
    })
}

/// Looks in the copy's `node_modules/.bin` and virtual environment.
fn on_own_path(candidate: &Candidate, program: &str) -> Option<PathBuf> {
    let own =
        candidate.path_dirs.iter().filter_map(|dir| Path::new(dir).strip_prefix(&candidate.mount_point).ok());
    own.map(|dir| candidate.tree.join(dir).join(program)).find(|path| path.is_file())
}

/// A version manager's shim is of no use in the box, so the program is sought beside the interpreters.
fn on_users_path(host: &Host, program: &str) -> Option<PathBuf> {
    let found = host.find(program)?;
    let real = found.canonicalize().ok()?;
    if !found.parent()?.ends_with("shims") && !real.ends_with("volta-shim") {
        return Some(found);
    }
    let interpreters =
        [Python::find(host).map(|python| python.program), Node::find(host).map(|node| node.program)];
    let beside = interpreters.into_iter().flatten().map(|interpreter| interpreter.with_file_name(program));
    beside.chain([Path::new("/usr/bin").join(program)]).find(|path| path.is_file())
}

/// The Python that the user's shell would start under this name, with its installed packages.
pub fn users_python(host: &Host, candidate: &mut Candidate, name: &str) -> Result<String> {
    if let Some(active) = host.find(name).filter(|found| prefix_of(found).join("pyvenv.cfg").is_file()) {
        return Ok(expose(host, candidate, &active)?.display().to_string());
    }
    let python = match name {
        "python" | "python3" => Python::find(host)?,
        _ => host.find_own(name).and_then(|found| Python::behind(host, &found)).ok_or_else(|| {
            SourceError::new(format!("cannot find the program `{name}`"))
                .with_hint("install it, or write `python3`")
        })?,
    };
    python.expose_with_packages(candidate);
    Ok(python.program.display().to_string())
}

/// For a script that may call either.
pub fn expose_both(host: &Host, candidate: &mut Candidate) {
    if let Ok(node) = Node::find(host) {
        node.expose(candidate);
    }
    let _ = users_python(host, candidate, "python3");
}

/// Brings in a program from outside the folder, and returns its path in the box. Nothing is run.
fn expose(host: &Host, candidate: &mut Candidate, program: &Path) -> Result<PathBuf> {
    let real = program.canonicalize().at(program)?;
    let folder = program.parent().unwrap_or(program).canonicalize().at(program)?;
    let named = folder.join(files::name(program));
    if let Some(member) =
        [&named, &real].into_iter().find(|path| prefix_of(path).join("pyvenv.cfg").is_file())
    {
        expose_venv(candidate, prefix_of(member));
        candidate.search_beside(member);
        return Ok(member.clone());
    }
    let prefix = prefix_of(&real);
    if let Some(python) = Python::at(&real) {
        python.expose_with_packages(candidate);
    } else if real.ends_with("node") {
        Node::at(host, real.clone()).expose(candidate);
    } else if prefix.join("lib/modules").is_file() && !is_shared(prefix) {
        expose_jdk(candidate, prefix);
    } else if let Some(package) = real.ancestors().filter(|dir| is_npm_package(dir)).last() {
        candidate.bring(package.to_owned());
    }
    candidate.bring(real.clone());
    // A system program keeps its name, on which it may depend, unless it is reached through /etc.
    let direct = named.read_link().map_or(true, |target| target.is_relative())
        && is_system(&named)
        && is_system(&real);
    Ok(if direct { named } else { real })
}

fn is_npm_package(dir: &Path) -> bool {
    dir.join("package.json").is_file() && npm::is_in_node_modules(dir)
}

fn expose_venv(candidate: &mut Candidate, venv: &Path) {
    for part in ["bin", "lib", "lib64", "pyvenv.cfg"] {
        candidate.bring(venv.join(part));
    }
    if let Some(site) = site_packages(venv) {
        candidate.note_certifi(&site);
        candidate.note_editables(&site, None);
    }
    if let Some(python) = Python::of_venv(venv) {
        candidate.search_beside(&venv.join("bin/python"));
        python.expose(candidate);
        // uv reaches its interpreters through a link to their folder.
        let links =
            files::children(&venv.join("bin")).into_iter().filter_map(|(path, _)| path.read_link().ok());
        for target in links.filter(|target| {
            target.is_absolute() && target.canonicalize().is_ok_and(|real| real == python.program)
        }) {
            Python { program: target, series: python.series.clone() }.expose(candidate);
        }
    }
}

fn expose_jdk(candidate: &mut Candidate, home: &Path) {
    candidate.bring(home.to_owned());
    // Debian keeps a JDK's settings and trust store under /etc.
    if let Ok(settings) = home.join("conf/security/java.security").canonicalize() {
        candidate.bring(prefix_of(&settings).to_owned());
    }
    if let Ok(store) = home.join("lib/security/cacerts").canonicalize() {
        candidate.ca_bundles.push(store.display().to_string());
    }
}
