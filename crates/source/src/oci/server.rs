//! An image as the candidate: what it starts, where, and what it says of itself.

use std::path::{Path, PathBuf};

use super::Image;
use super::manifest::Settings;
use super::pull::{Unpacked, pull};
use super::reference::{Place, Reference};
use crate::candidate::mount_point;
use crate::docker::WrittenPaths;
use crate::error::{At, Result, one_line};
use crate::files::pattern;
use crate::{Candidate, Options, SourceError, Volume, documents, files};

const LABELS: &str = "org.opencontainers.image.";

/// An image, and what `docker run` would be told about it.
#[derive(Clone, Debug, PartialEq)]
pub struct Container {
    pub reference: Reference,
    pub entrypoint: Option<Vec<String>>,
    /// That of `-w`.
    pub folder: Option<String>,
    pub args: Vec<String>,
    pub volumes: Vec<Volume>,
    pub paths: Box<WrittenPaths>,
}

impl Container {
    pub fn parse(reference: &str) -> Result<Self> {
        Reference::parse(reference).map(Self::plain)
    }

    pub fn at(path: PathBuf) -> Self {
        Self::plain(Reference { place: Place::Path(path), digest: None })
    }

    fn plain(reference: Reference) -> Self {
        Self {
            reference,
            entrypoint: None,
            folder: None,
            args: Vec::new(),
            volumes: Vec::new(),
            paths: Box::default(),
        }
    }

    /// Without its volumes. An empty folder in one is only the place for it.
    fn can_start_in(&self, folder: &str, image: &Image) -> bool {
        let is_covered = pattern!("^/(proc|sys|dev|run|(var/)?tmp)/.").is_match(folder);
        !is_covered
            && image.files().resolve(folder).is_some_and(|it| it.is_dir())
            && !(self.is_in_volume(folder) && image.list(folder).is_empty())
    }

    /// Arguments take the place of the image's `CMD`, and another entry point drops it.
    fn command(&self, settings: &Settings, more: &[String]) -> Vec<String> {
        let mut args = [&self.args, more].concat();
        if args.is_empty() && self.entrypoint.is_none() {
            args = settings.cmd.clone().unwrap_or_default();
        }
        let entrypoint = self.entrypoint.as_ref().or(settings.entrypoint.as_ref());
        entrypoint.into_iter().flatten().skip_while(|word| word.is_empty()).cloned().chain(args).collect()
    }
}

pub fn prepare(container: &Container, options: &Options) -> Result<Candidate> {
    let reference = &as_locked(&container.reference, options.lock.unwrap_or_default());
    let unpacked = pull(reference, options)?;
    match (options.check_digest(&reference.to_string(), unpacked.digest.hex()), &reference.place) {
        (Err(_), Place::Path(file)) if file.is_file() => {
            options.check_digest(&files::name(file), &files::sha256_of(file)?)?
        }
        (checked, _) => checked?,
    }
    let image = Image { is_candidate: true, ..Image::new(reference, &unpacked) };
    let settings = &unpacked.settings;
    let usual =
        Path::new("/").join(settings.working_dir.as_deref().unwrap_or_default()).display().to_string();
    let chosen = container.folder.clone().filter(|at| container.can_start_in(at, &image));
    let cwd = chosen.as_ref().unwrap_or(&usual).clone();
    let command = container.command(settings, &options.args);
    let name = match &reference.place {
        Place::Registry(repository) => repository.short_name().into(),
        Place::Path(path) => {
            pattern!(r"(\.(oci|tar|tgz|gz|zst))+$").replace(&files::name(path), "").into_owned()
        }
    };

    let mut candidate = match own_folder(&image, &usual, &cwd, &command, &name) {
        Some(folder) => Candidate::new(folder.clone(), image.files().in_box(&folder)),
        None => {
            let empty = tempfile::tempdir_in(&options.scratch).at(&options.scratch)?.keep();
            let mut candidate = Candidate::new(empty, mount_point(&name));
            candidate
                .gaps
                .push("The image keeps its server in no folder of its own, so its code was not read".into());
            candidate
        }
    };
    describe(&mut candidate, &name, &image, &unpacked);
    if let Place::Registry(repository) = &reference.place {
        candidate.subject.version = repository.tag.clone().map(Into::into);
        candidate.subject.floating = reference.digest.is_none();
    }
    if candidate.subject.floating && options.offline {
        candidate.gaps.push("This is what the tag stood for when it was fetched; it may have moved".into());
    }
    if matches!(settings.user.as_deref().unwrap_or_default().split(':').next(), Some("" | "0" | "root")) {
        candidate
            .gaps
            .push("The image would run as root; here it ran as an ordinary user who owns its files".into());
    }
    candidate.gaps.extend(unused_home(&image, settings));
    candidate.env = packages_in_home(&image, settings).into_iter().collect();
    if let (Some(at), None) = (container.folder.as_ref().filter(|at| !container.is_in_volume(at)), chosen) {
        candidate.gaps.push(one_line(&format!("The box has no folder {at}, so it started in {usual}")));
    }
    candidate.command = locate(&image, command, &cwd);
    candidate.cwd = Some(cwd);
    candidate.ca_bundles.clone_from(&image.trust_stores);
    candidate.lock = format!("{name} image {}\n", unpacked.digest);
    candidate.image = Some(image);
    candidate.finish();
    Ok(candidate)
}

/// An image that is named with no version is the one that `lock` lists.
fn as_locked(reference: &Reference, lock: &str) -> Reference {
    let locked = || match &reference.place {
        Place::Registry(repository) if repository.tag() == "latest" => {
            let start = format!("{} image ", repository.short_name());
            lock.lines().find_map(|line| line.strip_prefix(&start))?.to_owned().try_into().ok()
        }
        _ => None,
    };
    Reference { digest: reference.digest.clone().or_else(locked), ..reference.clone() }
}

fn locate(image: &Image, mut command: Vec<String>, cwd: &str) -> Result<Vec<String>> {
    let hint = "put the server's command after `--`; it follows the image's ENTRYPOINT, in place of its CMD";
    let program = command
        .first_mut()
        .ok_or_else(|| SourceError::new("the image names nothing to start").with_hint(hint))?;
    *program = image
        .find(program, cwd)
        .ok_or_else(|| SourceError::new(format!("the image has no program `{program}`")).with_hint(hint))?;
    Ok(command)
}

/// What happens in the candidate's own folder raises no alarm, so an image cannot claim just any.
fn can_be_own(folder: &str) -> bool {
    let shared = pattern!(concat!(
        r"^/((usr(/local)?|var|home|root|opt|tmp|mnt)?$|(etc|proc|sys|dev|run)(/|$))|/\.",
        r"|^(/usr(/local)?|/var)?/(s?bin|lib[0-9x]*|share|tmp)$|^/var/(run|spool)|/systemd(/|$)"
    ));
    !shared.is_match(folder)
}

/// The folder that holds the server: the image's `usual` working folder, else that of a file in its command.
fn own_folder(image: &Image, usual: &str, cwd: &str, command: &[String], name: &str) -> Option<PathBuf> {
    let root = image.files();
    let named = command.iter().rev().filter_map(|word| root.resolve(Path::new(cwd).join(word)));
    let beside = named.filter(|path| path.is_file()).filter_map(|file| Some(file.parent()?.to_owned()));
    let mut folders = root.resolve(usual).into_iter().chain(beside).chain(root.resolve(mount_point(name)));
    folders.find(|folder| folder.is_dir() && folder.to_str().is_some() && can_be_own(&root.in_box(folder)))
}

/// `HOME` is the persona's, so Python is told where `pip install --user` put the image's packages.
fn packages_in_home(image: &Image, settings: &Settings) -> Option<(String, String)> {
    let user = settings.user.as_deref().unwrap_or_default().split(':').next()?;
    let homes =
        image.variable("HOME").map(String::from).into_iter().chain([format!("/home/{user}"), "/root".into()]);
    let base = homes.map(|home| home + "/.local").find(|base| image.files().has(format!("{base}/lib")))?;
    image.variable("PYTHONUSERBASE").is_none().then(|| ("PYTHONUSERBASE".into(), base))
}

/// A gap, if the image has put settings or code where the server would seek them by way of `HOME`.
fn unused_home(image: &Image, settings: &Settings) -> Option<String> {
    let home = match settings.user.as_deref().unwrap_or_default().split(':').next()? {
        "" | "0" | "root" => "/root".into(),
        user => format!("/home/{user}"),
    };
    let home = image.variable("HOME").map_or(home, String::from);
    let usual = files::pattern!(r"^\.(bash.*|profile|cache|npm|local|gnupg|.*(history|hsts))$");
    let mut names =
        files::children(&image.files().resolve(&home)?).into_iter().map(|(path, _)| files::name(&path));
    let name = names.find(|name| name.starts_with('.') && !usual.is_match(name))?;
    Some(format!(
        "The image has {name} in {home}, but HOME was the persona's, so that may not have been used"
    ))
}

fn describe(candidate: &mut Candidate, name: &str, image: &Image, unpacked: &Unpacked) {
    let label = |key: &str| unpacked.settings.labels.as_ref()?.get(&format!("{LABELS}{key}")).cloned();
    let links: Vec<_> = ["url", "source", "documentation"].into_iter().filter_map(label).collect();
    // Only regular files: a link of the image's would lead to the host's.
    let own_files = documents::own_files(&candidate.tree);
    let is_readme = |file: &&PathBuf| {
        file.parent() == Some(&candidate.tree) && files::name(file).to_lowercase().starts_with("readme")
    };
    let readme =
        own_files.iter().find(is_readme).and_then(|file| files::text(file, 1 << 20)).unwrap_or_default();
    let blanks = image.env.iter().filter(|(name, _)| image.wants(name)).map(|(name, _)| format!("\n{name}="));
    candidate.key_names =
        documents::key_names(name, &(readme.clone() + &blanks.collect::<String>()), &own_files);

    let subject = &mut candidate.subject;
    subject.documents = documents::documents(&label("description").unwrap_or_default(), &links, &readme);
    subject.name = name.into();
    subject.source = format!("oci:{}", image.name).into();
    subject.digest = Some(format!("sha256-{}", unpacked.digest.hex()));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_cannot_claim_a_folder_where_findings_lie() {
        for folder in
            ["/app", "/usr/src/app", "/home/node/app", "/opt/notes", "/var/task", "/usr/local/lib/notes"]
        {
            assert!(can_be_own(folder), "{folder}");
        }
        for folder in
            ["/", "/home", "/root", "/root/.ssh", "/etc/cron.d", "/proc", "/usr/bin", "/var/spool/cron"]
        {
            assert!(!can_be_own(folder), "{folder}");
        }
    }

    #[test]
    fn the_command_is_put_together_as_an_engine_would() {
        let words = |text: &str| text.split_whitespace().map(String::from).collect::<Vec<_>>();
        let settings =
            Settings { entrypoint: Some(words("tini --")), cmd: Some(words("notes")), ..Settings::default() };
        let plain = Container::at("/image".into());
        assert_eq!(plain.command(&settings, &[]), words("tini -- notes"));
        assert_eq!(plain.command(&settings, &words("other -v")), words("tini -- other -v"));
        let overridden = Container { entrypoint: Some(words("node")), ..plain };
        assert_eq!(overridden.command(&settings, &[]), words("node"));
    }
}
