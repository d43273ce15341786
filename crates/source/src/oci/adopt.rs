//! Moves a candidate from the host's interpreter to an image's.

use std::path::Path;

use super::{Image, Patch};
use crate::error::Result;
use crate::files::pattern;
use crate::{Candidate, Ecosystem, SourceError, files, runtime};

impl Image {
    /// Makes `candidate` run on this image alone. The error says why the image cannot run it.
    pub fn adopt(mut self, candidate: &mut Candidate) -> Result<()> {
        if candidate.ecosystem == Some(Ecosystem::Npm) {
            self.program("node")?;
        }
        let packages = self.take_over_venv(candidate)?;
        let own = candidate.mount_point.clone();
        let is_own = |path: &str| !path.starts_with('/') || Path::new(path).starts_with(&own);

        let steps = candidate.install.iter_mut().map(|step| &mut step.argv);
        let mut commands: Vec<_> = steps.chain(candidate.command.as_mut()).collect();
        let mut interpreter = None;
        if let Some(library) = &mut candidate.library {
            commands.extend(library.programs.values_mut());
            interpreter = Some(&mut library.interpreter);
        }
        for program in commands.into_iter().filter_map(|argv| argv.first_mut()).chain(interpreter) {
            if !is_own(program) {
                *program = self.program(program)?;
            }
        }
        for (name, value) in candidate.install.iter_mut().flat_map(|step| &mut step.env) {
            match (name.as_str(), &packages) {
                ("PATH", _) => {
                    let folders =
                        value.split(':').filter(|folder| is_own(folder)).chain(self.variable("PATH"));
                    *value = folders.collect::<Vec<_>>().join(":");
                }
                ("PYTHONPATH", Some(packages)) if !is_own(value) => value.clone_from(packages),
                _ => {}
            }
        }
        candidate.path_dirs.retain(|folder| is_own(folder));
        candidate.ca_bundles.retain(|bundle| is_own(bundle));
        candidate.ca_bundles.extend(self.trust_stores.iter().cloned());
        candidate.host_paths.clear();
        candidate.masked.clear();
        if !self.files().has("/bin/sh") {
            candidate.gaps.push("The image has no shell, so a command handed to one did not run".into());
        }
        candidate.image = Some(self);
        Ok(())
    }

    /// The image's counterpart of one of the host's programs.
    fn program(&self, on_host: &str) -> Result<String> {
        let name = files::name(on_host.as_ref());
        let python = || self.find("python3", "/").filter(|_| name.starts_with("python"));
        self.find(&name, "/").or_else(python).ok_or_else(|| {
            SourceError::new(format!("the image cannot run this source: it has no `{name}`"))
                .with_hint("use an image that has it on its PATH, or leave out --image")
        })
    }

    /// Points the candidate's virtual environment, if it has one, at the image's Python. Gives the
    /// folder of that Python's own packages.
    fn take_over_venv(&mut self, candidate: &Candidate) -> Result<Option<String>> {
        let tree = super::RootFs(&candidate.tree);
        let venv = candidate.env.iter().find(|(name, _)| name == "VIRTUAL_ENV").map(|(_, venv)| venv);
        let below = venv.and_then(|venv| Path::new(venv).strip_prefix(&candidate.mount_point).ok());
        let site = below.and_then(|below| runtime::site_packages(&tree.resolve(below)?));
        let (Some(venv), Some(site)) = (venv, site) else { return Ok(None) };
        let series = files::name(site.parent().unwrap_or(&site));

        let Some(python) = self.find(&series, "/") else {
            let real = self.files().resolve(self.program("python3")?).unwrap_or_default();
            let has = files::name(&real);
            return Err(SourceError::new(format!(
                "the image cannot run this source: it was fetched for {series}, and the image has {has}"
            ))
            .with_hint("set QUARANTA_PYTHON to a Python of the image's release series"));
        };
        let is_for_glibc =
            |file: &std::path::PathBuf| pattern!(r"-linux-gnu\.so$").is_match(&files::name(file));
        if !self.files().has("/lib64/ld-linux-x86-64.so.2")
            && files::files_under(&site, |_| true).iter().any(is_for_glibc)
        {
            return Err(SourceError::new(
                "the image cannot run this source: its compiled modules need glibc",
            )
            .with_hint("use an image that is not built on musl"));
        }
        let real = self.files().resolve(&python).map_or(python, |real| self.files().in_box(&real));
        let home = Path::new(&real).parent().unwrap_or("/".as_ref());
        let settings = format!("home = {}\ninclude-system-site-packages = false\n", home.display());
        self.patches.push((format!("{venv}/pyvenv.cfg"), Patch::Text(settings)));
        for name in ["python", "python3", &series] {
            self.patches.push((format!("{venv}/bin/{name}"), Patch::Link(real.clone())));
        }
        let library = home.with_file_name("lib").join(&series);
        let packages =
            ["site-packages", "dist-packages"].map(|name| library.join(name).display().to_string());
        Ok(packages.into_iter().find(|folder| self.files().has(folder)))
    }
}
