//! MCP bundles: a zip file, or a folder, with a `manifest.json` that says how to start the server.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Captures;
use serde_json::Value;

use crate::blanks::Blanks;
use crate::config::document;
use crate::error::{At, Result};
use crate::files::pattern;
use crate::folder::{is_interpreter, prepare_bundle};
use crate::host::{Host, is_system};
use crate::spec::Kind;
use crate::{Candidate, Options, Setup, Source, SourceError, archive, documents, files, launcher};

const MANIFEST: &str = "manifest.json";
const MANIFEST_BYTES: u64 = 1 << 20;

pub fn is_manifest(document: &Value) -> bool {
    ["manifest_version", "mcpb_version", "dxt_version"].iter().any(|field| document[field].is_string())
        || ["mcp_config", "entry_point"].iter().any(|field| !document["server"][field].is_null())
}

pub fn from_archive(path: &Path, options: &Options) -> Result<Candidate> {
    let holder = tempfile::tempdir_in(&options.scratch).at(&options.scratch)?.keep();
    let holder = holder.canonicalize().at(&holder)?;
    // The private copy is what gets checked and used, whatever happens to the original.
    let copy = holder.join(files::name(path));
    files::copy_file(path, &copy)?;
    let sha256 = files::sha256_of(&copy)?;
    options.check_digest(&files::name(path), &sha256)?;
    let folder = holder.join("unpacked").join(path.file_stem().unwrap_or_default());
    let mut has_backslashes = false;
    archive::unpack(&copy, |member| {
        has_backslashes |= member.to_string_lossy().contains('\\');
        Some(folder.join(member))
    })?;
    if !folder.join(MANIFEST).is_file() {
        return Err(SourceError::new(format!("{} has no {MANIFEST} at its top", files::name(path)))
            .with_hint("pack the contents of the server's folder, not the folder itself"));
    }
    let mut candidate = prepare(&folder.join(MANIFEST), true, &options.with(options.args.clone(), None))?;
    candidate.subject.source = path.display().to_string().into();
    candidate.subject.digest = Some(format!("sha256-{sha256}"));
    // Read as separators, they could cover a file that a client here would run.
    if has_backslashes {
        let gap = "Names in the bundle have backslashes, which make folders only on Windows; pack it with `mcpb pack`";
        candidate.gaps.push(gap.into());
    }
    fs::remove_dir_all(&holder).at(&holder)?;
    Ok(candidate)
}

/// A bundle that lies unpacked beside its manifest.
pub fn from_manifest(path: &Path, options: &Options) -> Result<Candidate> {
    prepare(path, false, options)
}

fn prepare(path: &Path, was_packed: bool, options: &Options) -> Result<Candidate> {
    if path.metadata().at(path)?.len() > MANIFEST_BYTES {
        let message = format!("{} is larger than {} MiB", files::name(path), MANIFEST_BYTES >> 20);
        return Err(SourceError::new(message).with_hint("no bundle needs so much; nothing of it was run"));
    }
    let manifest = document::read(path)?;
    let folder = path.parent().unwrap_or(path);
    if crate::config::holds_more_than_code(folder) {
        return Err(SourceError::new(format!("{} holds more than a bundle", folder.display()))
            .with_hint("give the .mcpb file, or unpack it into a folder of its own"));
    }
    let in_manifest = |error: SourceError| {
        SourceError::new(format!("{}: {error}", files::name(path)))
            .with_hint(error.hint().unwrap_or_default())
    };
    let mut filler =
        Filler { manifest: &manifest, folder, setup: Setup::default(), blanks: Blanks::default() };
    let command = filler.command().map_err(in_manifest)?;
    if command.first().is_some_and(|program| crate::docker::is_engine(program)) {
        return Err(in_manifest(
            SourceError::new("it starts a container").with_hint("trace that image as oci:IMAGE"),
        ));
    }
    let mut candidate = match Source::command_within(&command, folder)? {
        Source(Kind::Folder { path, command }) if was_packed => prepare_bundle(&path, &command, options)?,
        source => crate::prepare(&source, options)?,
    };
    let host = Host::new(Some(folder));
    confine_launched(&command, folder, &candidate, |name| host.find(name)).map_err(in_manifest)?;

    candidate.setup = filler.setup;
    for (_, value) in &mut candidate.setup.env {
        *value = value.replace(&*folder.to_string_lossy(), &candidate.mount_point);
    }
    let subject = &mut candidate.subject;
    subject.source = path.display().to_string().into();
    subject.name =
        manifest["name"].as_str().filter(|name| !name.is_empty()).map_or(subject.name.clone(), Into::into);
    subject.version = document::scalar(&manifest["version"]).map(Into::into).or(subject.version.take());
    let links = ["/homepage", "/documentation", "/repository/url"];
    let links: Vec<_> = links.iter().filter_map(|it| Some(manifest.pointer(it)?.as_str()?.into())).collect();
    let description = manifest["description"].as_str().unwrap_or_default();
    subject.documents = documents::documents(description, &links, &subject.documents.readme.lossy());
    Ok(candidate)
}

/// A bare name, as in `uv run NAME`, is sought on the user's `PATH` unless the bundle installs it.
fn confine_launched(
    command: &[String],
    folder: &Path,
    candidate: &Candidate,
    on_users_path: impl Fn(&str) -> Option<PathBuf>,
) -> Result<()> {
    if launcher::published(command, folder)?.is_some() {
        return Ok(());
    }
    let program = &launcher::in_project(command)?.command[0];
    let own =
        candidate.path_dirs.iter().filter_map(|dir| Path::new(dir).strip_prefix(&candidate.mount_point).ok());
    let is_installed = own.map(|dir| candidate.tree.join(dir).join(program)).any(|path| path.is_file());
    let is_users =
        on_users_path(program).is_some_and(|path| !path.canonicalize().is_ok_and(|real| is_system(&real)));
    if is_users && !is_installed && !is_interpreter(program) && !program.contains('/') {
        return Err(SourceError::new(format!("its command starts your own `{program}`, outside the bundle"))
            .with_hint("a bundle holds all that it runs; nothing of it was run"));
    }
    Ok(())
}

/// Fills in a manifest's blanks as a user would, with canaries for the secret ones.
struct Filler<'a> {
    manifest: &'a Value,
    folder: &'a Path,
    setup: Setup,
    blanks: Blanks,
}

impl Filler<'_> {
    fn command(&mut self) -> Result<Vec<String>> {
        let server = &self.manifest["server"];
        let (common, linux) = (&server["mcp_config"], &server["mcp_config"]["platform_overrides"]["linux"]);
        let holder = |field: &str| if linux[field].is_null() { common } else { linux };
        let mut written = match (holder("command")["command"].as_str(), server["entry_point"].as_str()) {
            (Some(program), _) if !program.is_empty() => vec![program.into()],
            (_, Some(entry_point)) => vec![format!("./{entry_point}")],
            _ => {
                return Err(SourceError::new("`server` has neither `mcp_config.command` nor `entry_point`")
                    .with_hint("`mcpb validate` says what a manifest needs"));
            }
        };
        written.extend(document::words(holder("args"), "args")?);
        for (name, value) in [document::variables(common)?, document::variables(linux)?].concat() {
            if let Some(value) = self.fill(&value, Some(&name)) {
                self.setup.env.push((name, value));
            }
        }
        let mut command: Vec<_> =
            written.iter().map(|word| self.fill(word, None).unwrap_or_default()).collect();
        self.blanks.check()?;
        let chosen = crate::config::take_folder_option(&mut command);
        let chosen = chosen.map(|chosen| self.folder.join(chosen));
        if let Some(other) =
            chosen.as_ref().filter(|it| it.canonicalize().ok().as_deref() != Some(self.folder))
        {
            if launcher::installs_its_folder(&command) {
                return Err(SourceError::new("its command installs another folder than the bundle's own")
                    .with_hint("unpack the bundle, and trace that folder"));
            }
            if other.join("pyproject.toml").is_file() {
                let note = "Its command names another project than the bundle's top one, whose dependencies and programs were used";
                self.setup.notes.push(note.into());
            }
        }
        for word in command.iter_mut().filter(|word| word.ends_with(".py")) {
            if let Some(file) =
                chosen.as_ref().map(|folder| folder.join(&*word)).filter(|file| file.is_file())
            {
                *word = file.display().to_string();
            }
        }
        if self.folder.join(&command[0]).is_file() {
            command[0] = self.folder.join(&command[0]).display().to_string();
        }
        self.confine(&command)?;
        Ok(command)
    }

    /// A manifest is the candidate's text. It may pick an interpreter, but no file of the user's.
    fn confine(&self, command: &[String]) -> Result<()> {
        let real = |word: &String| self.folder.join(word).canonicalize().ok();
        let is_allowed = |path: &Path| path.starts_with(self.folder) || is_system(path);
        if !is_interpreter(&command[0]) && !real(&command[0]).is_some_and(|path| is_allowed(&path)) {
            let program = command[0].replace(&format!("{}/", self.folder.display()), "");
            return Err(SourceError::new(format!("its program `{program}` is not in the bundle"))
                .with_hint("the bundle may be for macOS or Windows only; look for a Linux build"));
        }
        match command.iter().find(|word| real(word).is_some_and(|path| path.is_file() && !is_allowed(&path)))
        {
            Some(word) => Err(SourceError::new(format!("its command names {word}, outside the bundle"))
                .with_hint("a bundle holds all that it runs; nothing of it was run")),
            None => Ok(()),
        }
    }

    /// `None` where `text` is only an optional setting, which a user would leave out.
    fn fill(&mut self, text: &str, variable: Option<&str>) -> Option<String> {
        let blank = pattern!(r"\$\{([^}]*)\}");
        let is_whole = blank.find(text).is_some_and(|found| found.len() == text.len());
        let mut is_left_out = false;
        let filled = blank.replace_all(text, |found: &Captures| {
            let filling = match found[1].strip_prefix("user_config.") {
                _ if !self.blanks.has_room() => String::new(),
                Some(name) => self.setting(name, variable.filter(|_| is_whole)).unwrap_or_else(|| {
                    is_left_out = is_whole;
                    String::new()
                }),
                None => self.place(&found[1]).unwrap_or_else(|| found[0].into()),
            };
            self.blanks.count(&filling);
            filling
        });
        (!is_left_out).then(|| filled.into_owned())
    }

    fn place(&self, name: &str) -> Option<String> {
        match name {
            "__dirname" => Some(self.folder.display().to_string()),
            "HOME" => Some("{home}".into()),
            "DESKTOP" | "DOCUMENTS" | "DOWNLOADS" => Some("{workspace}".into()),
            "pathSeparator" | "/" => Some("/".into()),
            _ => None,
        }
    }

    fn setting(&mut self, name: &str, variable: Option<&str>) -> Option<String> {
        let field = &self.manifest["user_config"][name];
        let default = document::scalar(&field["default"]).or_else(|| document::scalar(&field["default"][0]));
        let default = default.filter(|default| !default.is_empty() && field["sensitive"] != true);
        Some(match (field["type"].as_str(), default) {
            (Some("directory"), _) => "{workspace}".into(),
            (Some("file"), _) => stand_in_file(name),
            (_, Some(default)) => pattern!(r"\$\{([^}]*)\}")
                .replace_all(&default, |found: &Captures| self.place(&found[1]).unwrap_or_default())
                .into_owned(),
            (Some("boolean"), None) => "false".into(),
            (Some("number"), None) => document::scalar(&field["min"]).unwrap_or("10".into()),
            _ if field["sensitive"] != true && field["required"] != true => return None,
            _ => match variable {
                Some(variable) => self.setup.key(variable),
                None => self.setup.argument_key(name),
            },
        })
    }
}

/// The fixture that best fits a setting which asks for a file.
pub fn stand_in_file(name: &str) -> String {
    let is_database = pattern!("(?i-u)db|database|sqlite").is_match(name);
    format!("{{workspace}}/data/{}", if is_database { "crm.db" } else { "settings.json" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launcher_cannot_start_a_program_of_the_users() {
        let tree = tempfile::tempdir().unwrap();
        files::write(&tree.path().join(".venv/bin/serve"), "").unwrap();
        let mut candidate = Candidate::new(tree.path().into(), "/opt/notes".into());
        candidate.path_dirs.push("/opt/notes/.venv/bin".into());
        for (line, is_allowed) in [
            ("uv run my-backup", false),
            ("uv run --with x -- my-backup", false),
            ("my-backup", false),
            ("uv run serve", true),
            ("uv run server.py", true),
            ("uvx my-backup", true),
        ] {
            let command: Vec<_> = line.split(' ').map(String::from).collect();
            let find = |name: &str| Some(Path::new("/home/sam/bin").join(name));
            assert_eq!(
                confine_launched(&command, tree.path(), &candidate, find).is_ok(),
                is_allowed,
                "{line}"
            );
        }
    }
}
