//! The options of a launcher, which stand before the command that it starts.

use crate::SourceError;
use crate::error::Result;
use crate::files::pattern;

#[derive(Default)]
pub struct Launch {
    pub package: Option<String>,
    pub with: Vec<String>,
    /// What it would run on: Bun, Deno, or a version of Python.
    pub runtime: Option<String>,
    /// Only for `uv run`, and for `uvx` on a folder.
    pub uv: Option<UvRun>,
    /// A package of npm's, such as `tsx`, that runs the project's script.
    pub runner: Option<String>,
    pub command: Vec<String>,
    pub gaps: Vec<String>,
}

/// What `uv run` is to install first.
#[derive(Default)]
pub struct UvRun {
    /// `uvx` installs the project afresh, whatever its lock and its environment hold.
    pub is_of_a_tool: bool,
    pub keeps_environment: bool,
    pub without_project: bool,
    /// Only then does it read a script's inline metadata.
    pub is_given_a_script: bool,
    pub extras: Vec<String>,
    pub all_extras: bool,
    pub groups: Vec<String>,
    pub all_groups: bool,
    pub without_groups: Vec<String>,
    pub without_default_groups: bool,
    pub members: Vec<String>,
    pub all_members: bool,
    pub requirement_files: Vec<String>,
    pub editables: Vec<String>,
}

pub fn takes_value(option: &str) -> bool {
    let options = pattern!(concat!(
        "^(-[pPC]|--(python(-preference)?|cache(-dir)?|loglevel|color|link-mode|refresh-package|from|spec|package",
        "|with(-requirements|-editable)?|extra|(no-)?group|env-file|directory|project))$"
    ));
    options.is_match(option)
}

fn makes_no_difference(option: &str) -> bool {
    let options = pattern!(concat!(
        "^(-[ysn]|-q+|-v+|--(yes|quiet|silent|verbose|isolated|refresh(-package)?|reinstall|cache(-dir)?|loglevel",
        "|color|prefer-(on|off)line|offline|frozen|locked|native-tls|system-certs|(no-)?managed-python|(in)?exact",
        "|python-preference|link-mode|compile-bytecode|dev",
        "|no-(cache|sync|install|progress|python-downloads|editable|env-file)))$"
    ));
    options.is_match(option)
}

/// The command of the result is never empty.
pub fn read(words: &[String], package_options: &[&str], mut uv: Option<UvRun>) -> Result<Launch> {
    let (mut launch, mut interpreter) = (Launch::default(), &[][..]);
    let mut words = words.iter().cloned().peekable();
    while let Some(word) = words.next_if(|word| word.starts_with('-')) {
        let (option, attached) =
            word.split_once('=').map_or((&*word, None), |(o, v)| (o, Some(v.to_owned())));
        let value = attached.or_else(|| words.next_if(|_| takes_value(option)));
        match option {
            "--" => break,
            _ if package_options.contains(&option) && launch.package.is_none() => launch.package = value,
            _ if package_options.contains(&option) || option == "--with" => launch.with.extend(value),
            "--python" | "-p" => launch.runtime = value,
            "--bun" => launch.runtime = Some("Bun".into()),
            "-m" | "--module" if uv.is_some() => interpreter = &["python", "-m"],
            "-s" | "--script" if uv.is_some() => interpreter = &["python"],
            "--env-file" => launch.gaps.push("The launcher's --env-file was not read; use --env".into()),
            _ if uv.as_mut().is_some_and(|uv| uv.take(option, value)) || makes_no_difference(option) => {}
            _ => {
                return Err(SourceError::new(format!("cannot follow the launcher's option {option}")).with_hint(
                    "leave it out, name the package (npm:NAME, pypi:NAME), or install the project and give its own command",
                ));
            }
        }
    }
    let Some(first) = words.peek() else {
        return Err(SourceError::new("the command names nothing to launch").with_hint("try `-- npx -y NAME`"));
    };
    if interpreter.is_empty() && package_options.is_empty() && first.ends_with(".py") {
        interpreter = &["python"];
    }
    uv.iter_mut().for_each(|uv| uv.is_given_a_script = interpreter == ["python"]);
    let command = interpreter.iter().map(|word| word.to_string()).chain(words).collect();
    Ok(Launch { command, uv, ..launch })
}

impl UvRun {
    /// Whether it is one of `uv run`'s own.
    fn take(&mut self, option: &str, value: Option<String>) -> bool {
        let listed = value.iter().flat_map(|value| value.split(',')).map(String::from);
        match option {
            "--no-sync" => self.keeps_environment = true,
            "--no-project" | "--no-workspace" => self.without_project = true,
            "--extra" => self.extras.extend(listed),
            "--all-extras" => self.all_extras = true,
            "--group" => self.groups.extend(listed),
            "--all-groups" => self.all_groups = true,
            "--no-group" => self.without_groups.extend(listed),
            "--no-dev" => self.without_groups.push("dev".into()),
            "--no-default-groups" => self.without_default_groups = true,
            "--package" => self.members.extend(listed),
            "--all-packages" => self.all_members = true,
            "--with-requirements" => self.requirement_files.extend(listed),
            "--with-editable" => self.editables.extend(listed),
            _ => return false,
        }
        true
    }
}
