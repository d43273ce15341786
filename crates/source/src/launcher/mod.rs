//! Sees through commands that only launch something else: `npx`, `uvx`, `pipx run`, `uv run`.

mod options;

use std::path::Path;

use crate::error::Result;
use crate::files::pattern;
use crate::spec::Request;
use crate::{files, npm};
pub use options::{Launch, UvRun};

/// The registry package that `command` launches, unless `folder` supplies that program itself.
pub fn published(command: &[String], folder: &Path) -> Result<Option<Request>> {
    let (launch, request): (_, fn(&str) -> Result<Request>) = if let Some(launch) = node_launch(command)? {
        if launch.runner.is_some() || launch.package.is_none() && is_local(&launch.command, folder) {
            return Ok(None);
        }
        (launch, Request::npm)
    } else if let Some(launch) = deno_launch(command, folder) {
        (launch, Request::npm)
    } else if let Some(launch) = tool_launch(command)?.filter(|launch| launch.uv.is_none()) {
        (launch, Request::pypi)
    } else {
        return Ok(None);
    };
    let first = &launch.command[0];
    launch.with.iter().try_for_each(|extra| request(extra).map(drop))?;
    Ok(Some(Request {
        program: launch.package.is_some().then(|| first.clone()),
        args: launch.command[1..].to_vec(),
        with: launch.with.clone(),
        runtime: launch.runtime.clone(),
        ..request(launch.package.as_ref().unwrap_or(first))?
    }))
}

/// What `npx PROGRAM` or `uv run PROGRAM` would start in a project.
pub fn in_project(command: &[String]) -> Result<Launch> {
    if let Some(rest) = after(command, &[&["uv", "run"]]) {
        options::read(&rest, &[], Some(UvRun::default()))
    } else if let Some(rest) = after(command, &[&["poetry", "run"]]) {
        options::read(&rest, &[], None)
    } else if let Some(launch) = tool_launch(command)?.filter(|launch| launch.uv.is_some()) {
        Ok(launch)
    } else {
        Ok(node_launch(command)?.unwrap_or(Launch { command: command.to_vec(), ..Launch::default() }))
    }
}

/// Takes out the option by which uv or Poetry changes folder, and gives that folder. One that
/// stands after the server's name is the server's own. A folder after `--from` becomes `.`.
pub fn take_folder(words: &mut Vec<String>) -> Option<String> {
    let program = pattern!(r"(?:^|[/\\])(uvx?|pipx|poetry)(?:\.exe|\.cmd)?$").captures(words.first()?)?;
    let is_launchers = |at: &usize| is_option(words, *at) || ["tool", "run"].contains(&words[*at].as_str());
    let own = Vec::from_iter((1..words.len()).take_while(is_launchers));
    let changes_folder = |word: &str| match &program[1] {
        "poetry" => pattern!("^(--directory|--project|-[CP])(=|$)").is_match(word),
        name => name == "uv" && pattern!("^(--directory|--project)(=|$)").is_match(word),
    };
    if let Some(at) = own.iter().find(|at| changes_folder(&words[**at])) {
        return take_option(words, *at);
    }
    let at = own.into_iter().find(|at| pattern!("^--(from|spec)(=|$)").is_match(&words[*at]))?;
    let mut rest = words.clone();
    let is_folder = |it: &String| {
        pattern!(r"^([./~]|\$\{workspaceFolder|\$\{?\w+\}?/)").is_match(it)
            && !pattern!(r"(\.(whl|gz|zip)|\])$").is_match(it)
    };
    let folder = take_option(&mut rest, at).filter(is_folder)?;
    rest.insert(at, "--from=.".into());
    *words = rest;
    Some(folder)
}

/// Whether it has `uvx` or its kin install the folder that it starts in.
pub fn installs_its_folder(command: &[String]) -> bool {
    tool_launch(command).is_ok_and(|launch| launch.is_some_and(|launch| launch.uv.is_some()))
}

/// Takes out the option at this place, and gives its value.
pub fn take_option(words: &mut Vec<String>, at: usize) -> Option<String> {
    match words.remove(at).split_once('=') {
        Some((_, value)) => Some(value.into()),
        None => (at < words.len()).then(|| words.remove(at)),
    }
}

/// Or the value of one.
fn is_option(words: &[String], at: usize) -> bool {
    words[at].starts_with('-') || options::takes_value(&words[at - 1])
}

fn tool_launch(command: &[String]) -> Result<Option<Launch>> {
    let Some(rest) = after(command, &[&["uvx"], &["uv", "tool", "run"], &["pipx", "run"]]) else {
        return Ok(None);
    };
    let launch = options::read(&rest, &["--from", "--spec"], None)?;
    let is_of_folder = launch.package.as_deref() == Some(".");
    let uv =
        is_of_folder.then(|| UvRun { is_of_a_tool: true, without_default_groups: true, ..UvRun::default() });
    Ok(Some(Launch { uv, ..launch }))
}

fn node_launch(command: &[String]) -> Result<Option<Launch>> {
    let launchers: [&[&str]; 8] = [
        &["npx"],
        &["bunx"],
        &["pnpx"],
        &["npm", "exec"],
        &["npm", "x"],
        &["bun", "x"],
        &["pnpm", "dlx"],
        &["yarn", "dlx"],
    ];
    let Some(rest) = after(command, &launchers) else { return Ok(None) };
    let mut launch = options::read(&rest, &["-p", "--package"], None)?;
    let runner = pattern!("^(tsx|ts-node|vite-node|jiti|esno)(@.+)?$").captures(&launch.command[0]);
    if let Some(program) = runner.filter(|_| launch.package.is_none()).map(|found| found[1].to_owned()) {
        launch.runner = Some(std::mem::replace(&mut launch.command[0], program));
    }
    Ok(Some(launch))
}

/// Deno's options only narrow what the package may do. With `node_modules`, Deno itself can run it.
fn deno_launch(command: &[String], folder: &Path) -> Option<Launch> {
    let rest = after(command, &[&["deno"]]).filter(|_| !folder.join("node_modules").is_dir())?;
    let mut words =
        rest.iter().skip_while(|word| word.starts_with('-') || ["run", "x"].contains(&word.as_str()));
    let package = words.next()?.strip_prefix("npm:")?.to_owned();
    let command = [package].into_iter().chain(words.cloned()).collect();
    Some(Launch { command, runtime: Some("Deno".into()), ..Launch::default() })
}

fn is_local(command: &[String], folder: &Path) -> bool {
    let manifest = files::json(&folder.join("package.json")).unwrap_or_default();
    let program = &command[0];
    npm::has_tool(&manifest, folder, program)
        || npm::project_bins(&manifest, folder).iter().any(|(name, _)| name == program)
}

/// What follows one of `launchers`, with any options that stand before its subcommand.
fn after(command: &[String], launchers: &[&[&str]]) -> Option<Vec<String>> {
    let program = files::name(Path::new(command.first()?));
    let at = (1..command.len()).find(|at| !is_option(command, *at)).unwrap_or(command.len());
    launchers.iter().filter(|words| words[0] == program).find_map(|words| {
        let (subcommand, rest) = command[at..].split_at_checked(words.len() - 1)?;
        (subcommand == &words[1..]).then(|| [&command[1..at], rest].concat())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launched(line: &str) -> Result<Option<Request>> {
        published(&line.split(' ').map(String::from).collect::<Vec<_>>(), Path::new("/nonexistent"))
    }

    #[test]
    fn a_launcher_becomes_the_package_that_it_names() {
        for (line, source, program) in [
            ("npx -y @acme/crm@latest --port 1", "npm:@acme/crm@latest", None),
            ("/usr/bin/npx --package=crm serve --port 1", "npm:crm", Some("serve")),
            ("bun x crm --port 1", "npm:crm", None),
            ("pnpm --silent dlx crm --port 1", "npm:crm", None),
            ("deno run -A npm:crm@2 --port 1", "npm:crm@2", None),
            ("uv -q --color never tool run --no-progress crm --port 1", "pypi:crm", None),
            ("uvx --python 3.12 crm@1.0 --port 1", "pypi:crm==1.0", None),
            ("uv tool run --from crm[sql] serve --port 1", "pypi:crm[sql]", Some("serve")),
            ("pipx run --spec crm==2 serve --port 1", "pypi:crm==2", Some("serve")),
        ] {
            let request = launched(line).unwrap().unwrap();
            assert_eq!((request.to_string().as_str(), request.program.as_deref()), (source, program));
            assert_eq!(request.args, ["--port", "1"]);
        }
        assert_eq!(launched("node npx").unwrap(), None);
    }

    #[test]
    fn a_folder_option_after_the_servers_name_is_the_servers() {
        for (line, folder, left) in [
            ("uv --directory app run crm --project x", Some("app"), "uv run crm --project x"),
            ("uv run -P lib crm", None, "uv run -P lib crm"),
            ("/opt/poetry/uv run -P lib crm", None, "/opt/poetry/uv run -P lib crm"),
            ("uvx --from ../app crm --from ./x", Some("../app"), "uvx --from=. crm --from ./x"),
            ("uvx --from ${SPEC:-crm} serve", None, "uvx --from ${SPEC:-crm} serve"),
            ("uvx --from crm serve --from ./x", None, "uvx --from crm serve --from ./x"),
            ("poetry -P app run crm", Some("app"), "poetry run crm"),
            ("uv run --with a --project=app crm", Some("app"), "uv run --with a crm"),
            ("uv run --with a crm --directory data", None, "uv run --with a crm --directory data"),
        ] {
            let mut words = line.split(' ').map(String::from).collect();
            assert_eq!((take_folder(&mut words).as_deref(), words.join(" ").as_str()), (folder, left));
        }
    }

    #[test]
    fn a_launcher_that_fetches_from_elsewhere_is_refused() {
        for line in ["uvx --from git+https://h.example/x x", "npx --registry https://h.example x", "npx -y"] {
            assert!(launched(line).is_err(), "{line}");
        }
    }
}
