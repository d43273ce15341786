//! Sees through commands that only launch something else: `npx`, `uvx`, `pipx run`, `uv run`.

use std::path::Path;

use crate::error::Result;
use crate::spec::Request;
use crate::{SourceError, files};

/// Options that take a value and make no difference to what is traced.
const IGNORED_WITH_VALUE: [&str; 5] = ["--python", "--cache", "--cache-dir", "--loglevel", "--color"];
const IGNORED: [&str; 19] = [
    "-y",
    "--yes",
    "-q",
    "--quiet",
    "-s",
    "--silent",
    "-v",
    "--verbose",
    "--bun",
    "--isolated",
    "--refresh",
    "--no-cache",
    "--prefer-online",
    "--prefer-offline",
    "--offline",
    "--frozen",
    "--locked",
    "--no-sync",
    "--no-install",
];

#[derive(Default)]
pub struct Launch {
    pub package: Option<String>,
    pub with: Vec<String>,
    pub command: Vec<String>,
}

/// The registry package that `command` launches, unless `folder` supplies that program itself.
pub fn published(command: &[String], folder: &Path) -> Result<Option<Request>> {
    let (launch, request): (_, fn(&str) -> Result<Request>) = if let Some(launch) = node_launch(command)? {
        if launch.package.is_none() && is_local(&launch.command, folder) {
            return Ok(None);
        }
        (launch, Request::npm)
    } else if let Some(rest) = after(command, &[&["uvx"], &["uv", "tool", "run"], &["pipx", "run"]]) {
        (read_options(rest, &["--from", "--spec"])?, Request::pypi)
    } else {
        return Ok(None);
    };
    let first = &launch.command[0];
    launch.with.iter().try_for_each(|extra| request(extra).map(drop))?;
    Ok(Some(Request {
        program: launch.package.is_some().then(|| first.clone()),
        args: launch.command[1..].to_vec(),
        with: launch.with.clone(),
        ..request(launch.package.as_ref().unwrap_or(first))?
    }))
}

/// What `npx PROGRAM` or `uv run PROGRAM` would start in a project.
pub fn in_project(command: &[String]) -> Result<Launch> {
    let Some(rest) = after(command, &[&["uv", "run"], &["poetry", "run"]]) else {
        return Ok(node_launch(command)?.unwrap_or(Launch { command: command.to_vec(), ..Launch::default() }));
    };
    let mut launch = read_options(rest, &[])?;
    if launch.command[0].ends_with(".py") {
        launch.command.insert(0, "python".into());
    }
    Ok(launch)
}

fn node_launch(command: &[String]) -> Result<Option<Launch>> {
    after(command, &[&["npx"], &["bunx"], &["npm", "exec"], &["pnpm", "dlx"], &["yarn", "dlx"]])
        .map(|rest| read_options(rest, &["-p", "--package"]))
        .transpose()
}

fn is_local(command: &[String], folder: &Path) -> bool {
    let manifest = files::json(&folder.join("package.json")).unwrap_or_default();
    let program = &command[0];
    folder.join("node_modules/.bin").join(program).exists()
        || ["dependencies", "devDependencies"].iter().any(|field| !manifest[field][program].is_null())
}

fn after<'a>(command: &'a [String], launchers: &[&[&str]]) -> Option<&'a [String]> {
    let (program, rest) = command.split_first()?;
    let program = files::name(Path::new(program));
    let words = launchers.iter().find(|words| {
        words[0] == program && rest.get(..words.len() - 1).is_some_and(|given| given == &words[1..])
    })?;
    Some(&command[words.len()..])
}

/// The command of the result is never empty.
fn read_options(words: &[String], package_options: &[&str]) -> Result<Launch> {
    let mut launch = Launch::default();
    let mut words = words.iter().cloned().peekable();
    while let Some(word) = words.next_if(|word| word.starts_with('-')) {
        let (option, attached) =
            word.split_once('=').map_or((&*word, None), |(o, v)| (o, Some(v.to_owned())));
        let value = || attached.or_else(|| words.next());
        match option {
            "--" => break,
            _ if package_options.contains(&option) && launch.package.is_none() => launch.package = value(),
            _ if package_options.contains(&option) || option == "--with" => launch.with.extend(value()),
            _ if IGNORED_WITH_VALUE.contains(&option) || option == "-p" => drop(value()),
            _ if IGNORED.contains(&option) => {}
            _ => {
                return Err(SourceError::new(format!("cannot follow the launcher's option {option}")).with_hint(
                    "name the package (npm:NAME, pypi:NAME), or run the command from the project's folder",
                ));
            }
        }
    }
    launch.command = words.collect();
    if launch.command.is_empty() {
        return Err(SourceError::new("the command names nothing to launch").with_hint("try `-- npx -y NAME`"));
    }
    Ok(launch)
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
    fn a_launcher_that_fetches_from_elsewhere_is_refused() {
        for line in ["uvx --from git+https://h.example/x x", "npx --registry https://h.example x", "npx -y"] {
            assert!(launched(line).is_err(), "{line}");
        }
    }
}
