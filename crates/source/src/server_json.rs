//! The MCP registry's `server.json`: the packages of one server, and what each must be given.

use std::path::Path;

use regex::Captures;
use serde_json::Value;

use crate::blanks::Blanks;
use crate::config::{address_alone, document};
use crate::configured::{Configured, Target, variable_name};
use crate::error::Result;
use crate::files::{self, pattern};
use crate::spec::{Kind, Request};
use crate::{Ecosystem, Setup, Source, SourceError, bundle, docker, launcher};

/// The registry's API wraps the file in `server`.
pub fn server_in(document: &Value) -> Option<&Value> {
    let is_server = |it: &&Value| {
        let has_schema =
            it["$schema"].as_str().is_some_and(|address| address.ends_with("/server.schema.json"));
        it["name"].is_string() && (has_schema || !it["packages"].is_null() || !it["remotes"].is_null())
    };
    [document, &document["server"]].into_iter().find(is_server)
}

/// Older files spell their fields in snake case.
fn field<'a>(holder: &'a Value, name: &str) -> &'a Value {
    let snake = || &holder[pattern!("[A-Z]").replace_all(name, "_$0").to_lowercase()];
    holder.get(name).unwrap_or_else(snake)
}

fn text(holder: &Value, name: &str) -> Option<String> {
    document::scalar(field(holder, name)).map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn list<'a>(holder: &'a Value, name: &str) -> Result<&'a [Value]> {
    match field(holder, name) {
        Value::Null => Ok(&[]),
        Value::Array(items) if items.iter().all(Value::is_object) => Ok(items),
        _ => Err(SourceError::new(format!("`{name}` is not a list of objects"))
            .with_hint("`mcp-publisher validate` says what the file needs")),
    }
}

fn registry(package: &Value) -> String {
    text(package, "registryType").or_else(|| text(package, "registryName")).unwrap_or_default().to_lowercase()
}

fn identifier(package: &Value) -> String {
    text(package, "identifier").or_else(|| text(package, "name")).unwrap_or_default()
}

/// Its first package that can be traced, or else its hosted form.
pub fn read(path: &Path, server: &Value) -> Result<Configured> {
    configure(path, server).map_err(|error| {
        SourceError::new(format!("{}: {error}", files::name(path)))
            .with_hint(error.hint().unwrap_or_default())
    })
}

fn configure(path: &Path, server: &Value) -> Result<Configured> {
    let (packages, remotes) = (list(server, "packages")?, list(server, "remotes")?);
    let addresses: Vec<_> =
        remotes.iter().filter_map(|it| Some(address_alone(it["url"].as_str()?))).collect();
    let is_known = |package: &&Value| ["npm", "pypi", "oci", "docker"].contains(&registry(package).as_str());
    let origin = path.display().to_string();
    let mut configured = match (packages.iter().find(is_known), packages.first(), addresses.first()) {
        (Some(package), ..) => {
            let mut configured = of_package(origin, package)?;
            let others = packages.iter().filter(|other| *other != package);
            let others = others.map(|other| format!("the {} package {}", registry(other), identifier(other)));
            let hosted = addresses.iter().map(|address| format!("the hosted server at {address}"));
            configured
                .gaps
                .extend(others.chain(hosted).take(8).map(|it| format!("The file also lists {it}")));
            configured
        }
        (None, Some(package), _) => return Err(unfetchable(package)),
        (None, None, Some(address)) => {
            Configured::new(origin, Ok(Target::Source(Source(Kind::Remote(address.clone())))))
        }
        (None, None, None) => {
            return Err(SourceError::new("it lists no package and no hosted server")
                .with_hint("clone the server's repository, and give its folder"));
        }
    };
    configured.name = text(server, "name");
    Ok(configured)
}

fn is_blank(value: &str) -> bool {
    pattern!(r"^\$?\{[^{}]+\}$").is_match(value)
}

fn unfetchable(package: &Value) -> SourceError {
    match registry(package).as_str() {
        "mcpb" => SourceError::new(format!("its bundle is not in a registry: {}", identifier(package)))
            .with_hint(format!(
                "download it, and trace it with --sha256 {}",
                text(package, "fileSha256").unwrap_or("HEX".into())
            )),
        "" => SourceError::new("a package has no `registryType`").with_hint("it is npm, pypi or oci"),
        other => SourceError::new(format!("packages of the type `{other}` cannot be fetched"))
            .with_hint("install it yourself, and put its command after `--`"),
    }
}

fn of_package(origin: String, package: &Value) -> Result<Configured> {
    let mut filler = Filler::default();
    let (name, version) = (identifier(package), text(package, "version").filter(|it| it != "latest"));
    let pinned =
        |mark: &str| version.as_ref().map_or(name.clone(), |version| format!("{name}{mark}{version}"));
    let mut args = filler.arguments(list(package, "packageArguments")?);
    for variable in list(package, "environmentVariables")? {
        let name = text(variable, "name").filter(|name| !name.contains(['=', '\0'])).ok_or_else(|| {
            SourceError::new("one of its `environmentVariables` has no usable `name`")
                .with_hint("give it one")
        })?;
        let value = filler.value(variable, &name, true);
        filler.setup.env.extend(value.map(|value| (name, value)));
    }
    let address = text(&package["transport"], "url").unwrap_or_default();
    if let Some(found) = pattern!("^https?://[^/]+(/[A-Za-z0-9_/~-]{1,200})$").captures(&address) {
        filler.setup.notes.push(format!("The file gives the endpoint {}", &found[1]));
    }
    let mut gaps = Vec::new();
    let source = match registry(package).as_str() {
        kind @ ("npm" | "pypi") => {
            let plain =
                if kind == "npm" { Request::npm(&pinned("@"))? } else { Request::pypi(&pinned("=="))? };
            // The keys of the launcher's options never reach the server.
            let mut launcher = Filler::default();
            let options = launcher.arguments(list(package, "runtimeArguments").unwrap_or_default());
            launcher.blanks.check()?;
            Source(Kind::Registry(launched(&plain, &options).unwrap_or_else(|| {
                gaps.push("The package's runtimeArguments were not followed".into());
                plain
            })))
        }
        _ => {
            let is_tagged = name.rsplit('/').next().is_some_and(|last| last.contains([':', '@']));
            let image = if is_tagged { name.clone() } else { pinned(":") };
            let mut options = filler.arguments(list(package, "runtimeArguments")?);
            options.retain(|word| word != "run");
            let command = [vec!["docker".into(), "run".into()], options, vec![image.clone()]].concat();
            if let Ok(Some(run)) = docker::read(&command) {
                filler.setup.env.extend(run.variables(&[], &mut Vec::new()));
                args = args.iter().map(|word| run.unmounted(word)).collect();
            }
            Source::parse(&format!("oci:{image}"))?
        }
    };
    filler.blanks.check()?;
    Ok(Configured { args, gaps, setup: filler.setup, ..Configured::new(origin, Ok(Target::Source(source))) })
}

/// The package with the program, extras and further packages that its launcher's `options` choose.
fn launched(plain: &Request, options: &[String]) -> Option<Request> {
    let launcher = if plain.ecosystem == Ecosystem::Npm { "npx" } else { "uvx" };
    let command = [&[launcher.into()], options, std::slice::from_ref(&plain.name)].concat();
    let chosen = launcher::published(&command, Path::new("/nonexistent")).ok()??;
    // Where the options name a program, the package's name was one word too many.
    let is_whole = chosen.args.iter().all(|word| *word == plain.name);
    let program = chosen.program.clone().filter(|program| *program != plain.name);
    let extras = if chosen.extras.is_empty() { plain.extras.clone() } else { chosen.extras.clone() };
    (chosen.name == plain.name && is_whole).then(|| Request {
        program,
        extras,
        with: chosen.with,
        ..plain.clone()
    })
}

/// Fills in a package's inputs as a user would, with canaries for the secret ones.
#[derive(Default)]
struct Filler {
    setup: Setup,
    blanks: Blanks,
}

impl Filler {
    fn arguments(&mut self, described: &[Value]) -> Vec<String> {
        let mut words = Vec::new();
        for argument in described {
            let option = text(argument, "name").filter(|_| argument["type"] != "positional");
            let option = option.map(|name| if name.starts_with('-') { name } else { format!("--{name}") });
            let name = option.clone().or_else(|| text(argument, "valueHint")).unwrap_or("value".into());
            let is_bare = ["format", "valueHint", "description", "isSecret"]
                .iter()
                .all(|it| field(argument, it).is_null());
            let is_given = ["value", "default"].iter().any(|it| text(argument, it).is_some());
            if option.is_some() && is_bare && !is_given {
                words.extend(option);
            } else if let Some(value) = self.value(argument, &name, false) {
                words.extend(option.into_iter().chain([value]));
            }
        }
        words
    }

    /// What a user would give for an input. `None` for an optional one that they would leave out.
    fn value(&mut self, input: &Value, name: &str, is_variable: bool) -> Option<String> {
        if let Some(template) = text(input, "value") {
            let filled = pattern!(r"\{([^{}]+)\}").replace_all(&template, |blank: &Captures| {
                let (inner, is_whole) = (&input["variables"][&blank[1]], is_variable && blank[0] == template);
                match inner.is_object() {
                    true => self.answer(inner, if is_whole { name } else { &blank[1] }, is_whole),
                    false => blank[0].into(),
                }
            });
            if field(input, "isSecret") == true && filled == template && is_blank(&template) {
                return Some(self.answer(input, name, is_variable));
            }
            return Some(filled.into_owned());
        }
        let is_wanted = field(input, "isRequired") == true || field(input, "isSecret") == true;
        (is_wanted || text(input, "default").is_some()).then(|| self.answer(input, name, is_variable))
    }

    fn answer(&mut self, input: &Value, name: &str, is_variable: bool) -> String {
        if !self.blanks.has_room() {
            return String::new();
        }
        let default = text(input, "default").or_else(|| document::scalar(&input["choices"][0]));
        let default = default.filter(|_| field(input, "isSecret") != true);
        let is_example_path =
            default.as_ref().is_some_and(|it| pattern!("^(/Users/|/home/|~|/path/)").is_match(it));
        let words = variable_name(name).replace("PROFILE", "");
        let names_a_file = pattern!("FILE|DB|DATABASE").is_match(&words)
            && !pattern!("(DIR|DIRECTORY|FOLDER)$").is_match(&words);
        let answer = match (input["format"].as_str(), default) {
            (Some("filepath"), _) if names_a_file => bundle::stand_in_file(name),
            (Some("filepath"), _) => "{workspace}".into(),
            (_, Some(path)) if is_example_path && pattern!(r"[^/]\.(json|db|sqlite3?)$").is_match(&path) => {
                bundle::stand_in_file(&files::name(Path::new(&path)))
            }
            _ if is_example_path => "{workspace}".into(),
            (_, Some(default)) => default,
            (Some("boolean"), None) => "false".into(),
            (Some("number"), None) => "8080".into(),
            _ if is_variable => self.setup.key(name),
            _ => self.setup.argument_key(name),
        };
        self.blanks.count(&answer);
        answer
    }
}
