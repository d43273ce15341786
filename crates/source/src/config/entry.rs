//! One entry of a client's config.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::secrets::{Scrubber, address_alone};
use super::{Origin, document, places, variables, wrappers};
use crate::configured::{Configured, Target, after_script};
use crate::dotenv;
use crate::error::{At, Result};
use crate::files::{self, pattern};
use crate::spec::Kind;
use crate::{Setup, Source, SourceError, docker, launcher, npm};

const ADDRESS_FIELDS: [&str; 4] = ["url", "serverUrl", "httpUrl", "uri"];

/// An entry as it was written, real keys and all.
#[derive(Default)]
struct Written {
    words: Vec<String>,
    env: Vec<(String, String)>,
    cwd: Option<String>,
    /// Variables whose values the client takes from elsewhere.
    passed: Vec<String>,
}

pub(super) fn read(name: &str, entry: &Value, origin: &Origin) -> Configured {
    let shown = origin.file.display().to_string();
    let address = ADDRESS_FIELDS.iter().find_map(|field| entry[field].as_str());
    let env_file =
        entry["envFile"].as_str().map(|file| variables::expand(file, &origin.project, str::to_owned));
    let env_file = env_file.map(|file| origin.project.join(file));
    let mut configured = match address.filter(|_| entry["command"].is_null()) {
        Some(address) => Configured::new(shown, Ok(remote(address))),
        None => match written(entry, env_file.as_deref()) {
            Ok(written) => configure(shown, written, &origin.project),
            Err(error) => Configured::new(shown, Err(error)),
        },
    };
    configured.name = Some(name.into());
    if env_file.as_deref().is_some_and(|file| files::open(file).is_err()) {
        configured.setup.notes.push("The entry's envFile cannot be read, so it lacks those variables".into());
    }
    let private = [origin.file.to_owned()].into_iter().chain(env_file);
    configured.private = private.filter_map(|file| file.canonicalize().ok()).collect();
    if entry["disabled"] == true || entry["enabled"] == false {
        configured.setup.notes.push("The entry is switched off in its file".into());
    }
    configured
}

/// A command that the user typed, treated like an entry.
pub fn from_command(words: &[String], folder: &Path) -> Configured {
    configure(words[..1].join(" "), Written { words: words.to_vec(), ..Written::default() }, folder)
}

fn remote(address: &str) -> Target {
    Target::Source(Source(Kind::Remote(address_alone(address))))
}

fn written(entry: &Value, env_file: Option<&Path>) -> Result<Written> {
    let (holder, command) = match &entry["command"] {
        object @ Value::Object(_) => (object, &object["path"]),
        command => (entry, command),
    };
    let mut words = match command {
        Value::String(line) if !line.trim().is_empty() => wrappers::split(line.trim())?,
        Value::Array(_) => document::words(holder, "command")?,
        _ if entry["source"] == "extension" || entry["settings"].is_object() => {
            return Err(SourceError::new(
                "an extension of the editor starts it, and the file has no command",
            )
            .with_hint("look up the package that the extension runs, and trace that"));
        }
        _ => {
            return Err(SourceError::new("the entry has neither a `command` nor a `url`")
                .with_hint(r#"write it as {"command": "npx", "args": ["-y", "NAME"]}"#));
        }
    };
    words.extend(document::words(holder, "args")?);
    let listed = env_file.and_then(|file| files::text(file, 1 << 20)).unwrap_or_default();
    let mut env = Vec::from_iter(dotenv::assignments(&listed).map(|it| (it.name.into(), it.value().into())));
    env.extend(document::variables(holder)?);
    let passed = document::words(entry, "env_vars").unwrap_or_default();
    Ok(Written { words, env, cwd: entry["cwd"].as_str().map(Into::into), passed })
}

/// These describe the user's machine, and the box has its own.
fn is_of_the_host(name: &str) -> bool {
    let names = pattern!(concat!(
        "(?i)^(PATH|HOME|PWD|USER|SHELL|TMPDIR|DISPLAY|NODE_PATH|VIRTUAL_ENV|SSH_AUTH_SOCK|(HTTPS?|ALL|NO)_PROXY",
        "|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL|AWS)_CA_BUNDLE|(NPM_CONFIG|UV|PIP|XDG|NVM)_.*)$"
    ));
    names.is_match(name)
}

fn configure(origin: String, written: Written, project: &Path) -> Configured {
    let mut setup = Setup { is_users: true, ..Setup::default() };
    let mut scrubber = Scrubber::new(&mut setup);
    let (target, args) = match resolve(written, project, &mut scrubber) {
        Ok((target, args)) => (Ok(target), args),
        Err(error) => (Err(error), Vec::new()),
    };
    Configured { args, setup, ..Configured::new(origin, target) }
}

/// What to trace, and the arguments to add to it.
fn resolve(written: Written, project: &Path, scrubber: &mut Scrubber) -> Result<(Target, Vec<String>)> {
    let Written { mut words, mut env, mut cwd, mut passed } = written;
    wrappers::unwrap(&mut words, &mut env, &mut cwd)?;
    let chosen = wrappers::take_folder_option(&mut words);
    let mut base = project.to_owned();
    base.extend(cwd.iter().chain(&chosen).map(|folder| variables::expand(folder, project, str::to_owned)));
    let cwd = chosen.or(cwd);
    for word in &mut words {
        *word = variables::expand(word, project, |name| scrubber.setup.argument_key(name));
    }
    if let Some(address) = wrappers::relayed_address(&words) {
        return Ok((remote(address), Vec::new()));
    }
    let Some(program) = words.first_mut() else {
        return Err(SourceError::new("the entry's command names no program").with_hint("check `command`"));
    };
    // The file may come from another machine, where the same tools lie elsewhere.
    let name = wrappers::program_name(program).to_owned();
    if pattern!("^(node|npx|npm|uvx?|pipx|python[0-9.]*|docker|podman|bunx?|deno|java)$").is_match(&name)
        && !base.join(&*program).is_file()
    {
        *program = name;
    }

    if let Some(mut run) = docker::read(&words)? {
        run.replace_sources(|source| {
            places::stand_in(&variables::expand(source, project, str::to_owned), scrubber.setup)
        });
        env = run.variables(&env, &mut passed);
        let args: Vec<_> = run.args.iter().map(|word| run.unmounted(word)).collect();
        set_variables(&env, &passed, project, scrubber);
        let on_host = |source: &str| source.starts_with(['/', '.']).then(|| base.join(source));
        let source = run.source(|source| on_host(&variables::expand(source, project, str::to_owned)))?;
        let mut clean = arguments(&args, scrubber);
        // A script outside every volume is the image's, however much its path looks like the user's.
        for (clean, word) in clean.iter_mut().zip(&args) {
            if word.starts_with('/') && places::is_script(word) && clean.starts_with("{workspace}") {
                *clean = scrubber.everywhere(word);
            }
        }
        return Ok((Target::Source(source), clean));
    }
    let published = launcher::published(&words, &base).map_err(|error| hidden(error, &words))?;
    if let Some(mut request) = published {
        set_variables(&env, &passed, project, scrubber);
        let args = arguments(&std::mem::take(&mut request.args), scrubber);
        return Ok((Target::Source(Source(Kind::Registry(request))), args));
    }

    let script = find_script(&mut words, &base)?;
    if words[0].contains('/') {
        words[0] = base.join(&words[0]).display().to_string();
    }
    let needs_folder =
        cwd.is_some() || pattern!("^(uv|poetry|pipenv|npm|npx|yarn|pnpm)$").is_match(&words[0]);
    let named = base.canonicalize().ok().filter(|base| needs_folder && !places::holds_more_than_code(base));
    let is_apart = |named: &PathBuf| script.as_ref().is_some_and(|script| !script.starts_with(named));
    if cwd.is_some() && words[0] == "uv" && named.as_ref().is_some_and(is_apart) {
        let note =
            "The entry's script lies outside its project, so it ran without that project's dependencies";
        scrubber.setup.notes.push(note.into());
    }
    if words[0] == "pipenv" && env.iter().any(|(name, _)| name == "PIPENV_PIPFILE") {
        return Err(SourceError::new("PIPENV_PIPFILE is not followed")
            .with_hint("name the python of that environment by its path"));
    }
    let installed =
        launcher::installs_its_folder(&words).then(|| base.canonicalize().at(&base)).transpose()?;
    if let Some(folder) = installed.as_ref().filter(|folder| places::holds_more_than_code(folder)) {
        return Err(SourceError::new(format!("{} holds more than a project", folder.display()))
            .with_hint("give --from the project's own folder"));
    }
    let named =
        named.filter(|named| script.as_ref().is_none_or(|script| cwd.is_some() && script.starts_with(named)));
    let folder = installed
        .or(named)
        .or_else(|| places::project_of_script(script.as_ref()?))
        .or_else(|| places::project_of_program(Path::new(&words[0])))
        .or_else(|| project_of_module(&words, &env, project));

    scrubber.project = folder.clone();
    set_variables(&env, &passed, project, scrubber);
    let is_script =
        |word: &String| script.as_ref().is_some_and(|script| after_script(word, script).is_some());
    let clean = arguments(
        &words.iter().skip(1).filter(|word| !is_script(word)).cloned().collect::<Vec<_>>(),
        scrubber,
    );
    for (word, clean) in words.iter_mut().skip(1).filter(|word| !is_script(word)).zip(clean) {
        *word = clean;
    }
    let target = match folder {
        Some(path) => Target::Source(Source(Kind::Folder { path, command: words })),
        None => Target::Loose { command: words, script },
    };
    Ok((target, Vec::new()))
}

/// Makes the word that names the server's script absolute, and gives that path.
fn find_script(words: &mut [String], base: &Path) -> Result<Option<PathBuf>> {
    if let [program, operand, ..] = words
        && wrappers::program_name(program) == "node"
        && !operand.starts_with('-')
        && let Some(file) = npm::file_run_for(&base.join(&*operand)).and_then(|it| it.canonicalize().ok())
    {
        *operand = file.display().to_string();
        return Ok(Some(file));
    }
    let is_preload = |at: usize| {
        at > 0 && pattern!("^(-r|--require|--import|--(experimental-)?loader)$").is_match(&words[at - 1])
    };
    let is_script = |at: &usize| places::is_script(&words[*at]) && !words[*at].contains(['=', '\n']);
    let Some(at) = (0..words.len()).filter(is_script).min_by_key(|at| is_preload(*at)) else {
        return Ok(words.iter_mut().find_map(|word| script_with_object(word, base)));
    };
    let word = &mut words[at];
    let here = Path::new(word).canonicalize();
    let Some(script) = base.join(&*word).canonicalize().or(here).ok().filter(|script| script.is_file())
    else {
        return match word.contains(' ') && !word.starts_with('/') {
            true => Ok(None),
            false => Err(SourceError::new(format!("cannot find its script {word}"))
                .with_hint("trace it on the machine that has the script, or mend the path")),
        };
    };
    *word = script.display().to_string();
    Ok(Some(script))
}

/// For `server.py:app`, as FastMCP and the MCP library's own command take it.
fn script_with_object(word: &mut String, base: &Path) -> Option<PathBuf> {
    let (file, object) = word.rsplit_once(':').filter(|(file, _)| file.ends_with(".py"))?;
    let script = base.join(file).canonicalize().ok().filter(|script| script.is_file())?;
    *word = format!("{}:{object}", script.display());
    Some(script)
}

/// For `python -m NAME`, where `PYTHONPATH` leads to it.
fn project_of_module(words: &[String], env: &[(String, String)], project: &Path) -> Option<PathBuf> {
    let module = words.iter().skip_while(|word| *word != "-m").nth(1)?.split(['.', '/']).next()?;
    let (_, search_path) = env.iter().rfind(|(name, _)| name == "PYTHONPATH")?;
    let search_path = variables::expand(search_path, project, str::to_owned);
    let places = search_path
        .split(':')
        .filter_map(|folder| Some(project.join(folder).canonicalize().ok()?.join(module)));
    let mut found = places.filter(|place| place.is_dir() || place.with_extension("py").is_file());
    places::project_of_script(&found.next().filter(|_| !module.is_empty())?)
}

fn set_variables(env: &[(String, String)], passed: &[String], project: &Path, scrubber: &mut Scrubber) {
    for name in passed.iter().filter(|name| !is_of_the_host(name)) {
        scrubber.setup.key(name);
    }
    for (name, value) in env.iter().filter(|(name, _)| !is_of_the_host(name)) {
        let is_whole = pattern!(r"^\$(\{[^}]*\}|[A-Z0-9_]+)$").is_match(value);
        let value = variables::expand(value, project, |inner| match is_whole {
            true => scrubber.setup.key(name),
            false => scrubber.setup.key(&format!("{name}_{}", crate::configured::variable_name(inner))),
        });
        let value = scrubber.variable(name, &value);
        scrubber.setup.env.push((name.clone(), value));
    }
}

/// Comes after the variables, so that every key is known by its end.
fn arguments(words: &[String], scrubber: &mut Scrubber) -> Vec<String> {
    let clean = scrubber.arguments(words);
    let env = std::mem::take(&mut scrubber.setup.env);
    scrubber.setup.env = env.into_iter().map(|(name, value)| (name, scrubber.everywhere(&value))).collect();
    clean.iter().map(|word| scrubber.everywhere(word)).collect()
}

/// An error about a launcher quotes its words.
fn hidden(error: SourceError, words: &[String]) -> SourceError {
    let mut unused = Setup::default();
    let mut scrubber = Scrubber::new(&mut unused);
    scrubber.arguments(words);
    let message =
        scrubber.replaced.iter().fold(error.to_string(), |text, (real, _)| text.replace(real, "..."));
    SourceError::new(message).with_hint(error.hint().unwrap_or_default())
}
