//! A server together with the settings that a config entry or a `server.json` gives it.

use std::fs;
use std::path::{Path, PathBuf};

use quaranta_record::Subject;

use crate::error::{At, Result};
use crate::spec::Kind;
use crate::{Candidate, Options, Source, files};

/// How a candidate is set up. In these values and in its command, `{key:NAME}` stands for the canary
/// planted as NAME, and `{workspace}` and `{home}` for those folders of the box.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Setup {
    pub env: Vec<(String, String)>,
    /// Variables to plant as its own keys.
    pub keys: Vec<String>,
    /// The user wrote this setup. Otherwise it is the candidate's own claim.
    pub is_users: bool,
    /// Hosts that the user pointed it at.
    pub hosts: Vec<String>,
    /// Credential files that the user pointed it at, from `~`.
    pub uses: Vec<String>,
    /// What was changed on the way, in sentences.
    pub notes: Vec<String>,
}

impl Setup {
    /// Plants a key, and gives what stands for it.
    pub(crate) fn key(&mut self, name: &str) -> String {
        let name = name.replace(['{', '}', '=', '\0'], "_");
        let placeholder = format!("{{key:{name}}}");
        if !self.keys.contains(&name) {
            self.keys.push(name);
        }
        placeholder
    }

    /// The same for a key that is passed as an argument. Its name is that of no real variable.
    pub(crate) fn argument_key(&mut self, name: &str) -> String {
        self.key(&format!("ARG_{}", variable_name(name)))
    }
}

/// `--api-key` and `apiKey` are both `API_KEY`.
pub(crate) fn variable_name(text: &str) -> String {
    let spaced = files::pattern!("([a-z])([A-Z])").replace_all(text, "${1}_$2").to_uppercase();
    let words = spaced.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_")
}

/// It holds no real secret.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Configured {
    /// Takes the place of the package's own.
    pub name: Option<String>,
    /// Says where it came from, until it has been resolved.
    pub origin: String,
    pub target: Result<Target>,
    pub args: Vec<String>,
    pub setup: Setup,
    pub gaps: Vec<String>,
    /// Files with real keys, which no copy of a folder may hold.
    pub private: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Target {
    Source(Source),
    /// A command that belongs to no project. It gets a folder with nothing but its script.
    Loose {
        command: Vec<String>,
        script: Option<PathBuf>,
    },
}

impl Configured {
    pub fn new(origin: String, target: Result<Target>) -> Self {
        let (args, gaps, private) = Default::default();
        Self { name: None, origin, target, args, setup: Setup::default(), gaps, private }
    }

    pub fn subject(&self) -> Subject {
        let source = match &self.target {
            Ok(Target::Source(source @ Source(Kind::Registry(_) | Kind::Image(_) | Kind::Remote(_)))) => {
                source.to_string()
            }
            _ => self.origin.clone(),
        };
        let name = self.name.clone().unwrap_or_else(|| source.clone());
        Subject { name: name.into(), source: source.into(), ..Subject::default() }
    }

    pub fn prepare(&self, options: &Options) -> Result<Candidate> {
        let source = match self.target.clone()? {
            Target::Source(source) => source,
            Target::Loose { command, script } => alone(command, script, options)?,
        };
        let args = [&self.args[..], &options.args].concat();
        let mut candidate = crate::prepare(&source, &options.with(args, options.sha256.clone()))?;
        candidate.setup = self.setup.clone();
        candidate.gaps.extend(self.gaps.iter().map(|gap| crate::error::one_line(gap)));
        if let Some(name) = &self.name {
            candidate.subject.name = name.as_str().into();
        }
        if let Kind::Folder { path, .. } = &source.0 {
            for (_, value) in &mut candidate.setup.env {
                *value = value.replace(&*path.to_string_lossy(), &candidate.mount_point);
            }
            for private in self.private.iter().filter_map(|file| file.strip_prefix(path).ok()) {
                let copy = candidate.tree.join(private);
                if copy.is_file() {
                    fs::remove_file(&copy).at(&copy)?;
                }
            }
        }
        Ok(candidate)
    }
}

/// What follows the script in a word that names it: nothing, or an object as in `server.py:app`.
pub(crate) fn after_script<'w>(word: &'w str, script: &Path) -> Option<&'w str> {
    word.strip_prefix(script.to_str()?).filter(|rest| rest.is_empty() || rest.starts_with(':'))
}

fn alone(mut command: Vec<String>, script: Option<PathBuf>, options: &Options) -> Result<Source> {
    let holder = tempfile::tempdir_in(&options.scratch).at(&options.scratch)?.keep();
    let main = script.clone().unwrap_or_else(|| PathBuf::from(&command[0]));
    let folder = holder.join(main.file_stem().unwrap_or("app".as_ref()));
    fs::create_dir(&folder).at(&folder)?;
    if let Some(script) = script {
        let name = files::name(&script);
        files::copy_file(&script, &folder.join(&name))?;
        for word in &mut command {
            if let Some(object) = after_script(word, &script) {
                *word = format!("./{name}{object}");
            }
        }
    }
    Source::command_within(&command, &folder)
}
