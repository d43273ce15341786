//! Where the user's own tool would take a dependency from, when the folder's copy lacks it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::workspace::Workspace;
use crate::error::Result;
use crate::folder::Project;
use crate::folder::members::Members;
use crate::npm::{self, Locked};
use crate::spec::Request;
use crate::{Ecosystem, version};

pub enum Origin {
    /// With the version or range to ask for.
    Registry(String),
    /// By its real path.
    Member(PathBuf),
    /// A link to some other folder of the user's.
    Linked,
}

pub struct Origins<'a> {
    project: &'a Project<'a>,
    pub workspace: Workspace,
    pub locked: Locked,
    members: Members,
    pins: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

impl<'a> Origins<'a> {
    pub fn new(project: &'a Project, has_npm_lock: bool) -> Result<Self> {
        let workspace = Workspace::around(project.folder)?;
        let lock = npm::lock_in(project.folder).or_else(|| npm::lock_in(&workspace.root));
        let locked = lock.filter(|_| !has_npm_lock).map_or(Ok(Locked::default()), |it| Locked::read(&it))?;
        Ok(Self { project, members: workspace.members()?, workspace, locked, pins: project.options.pins() })
    }

    /// `importer` is the user's folder of the package that needs it.
    pub fn of(&self, name: &str, spec: &str, importer: &Path) -> Origin {
        let spec = self.workspace.in_catalog(name, spec).unwrap_or(spec);
        let is_range = Request::npm(&format!("{name}@{spec}")).is_ok();
        let fits = |package: &Path| {
            let version = npm::text(&npm::manifest_of(package)["version"]);
            (is_range && (spec == "*" || version::satisfies(Ecosystem::Npm, spec, &version)))
                .then_some(version)
        };
        let root = &self.workspace.root;
        let enclosing = importer.ancestors().take_while(|dir| dir.starts_with(root));
        let installed =
            enclosing.filter_map(|dir| dir.join("node_modules").join(name).canonicalize().ok()).next();
        let member = self.members.named.iter().find(|(member, _)| member == name);
        let member = member.and_then(|(_, path)| root.join(path).canonicalize().ok());
        let local = |real: PathBuf| {
            if self.workspace.holds(&real) || real.starts_with(self.project.folder) {
                Origin::Member(real)
            } else {
                Origin::Linked
            }
        };
        match (installed, member) {
            (Some(real), Some(member)) if real == member => local(member),
            (Some(real), _) if !npm::is_in_node_modules(&real) => Origin::Linked,
            (Some(real), _) => {
                let exact = fits(&real).filter(|version| self.may_take(name, version));
                Origin::Registry(exact.unwrap_or_else(|| spec.into()))
            }
            (None, Some(member)) if spec.starts_with("workspace:") => local(member),
            // Unless it is told to, pnpm links no member for a plain range.
            (None, Some(_)) if self.workspace.is_pnpm && self.locked.versions.contains_key(name) => {
                Origin::Registry(spec.into())
            }
            (None, Some(member)) if fits(&member).is_some() => local(member),
            (None, _) => Origin::Registry(spec.into()),
        }
    }

    /// A policy's lock overrules what is installed.
    fn may_take(&self, name: &str, version: &str) -> bool {
        version::is_exact(Ecosystem::Npm, version)
            && self.pins.get(name).is_none_or(|pinned| pinned.contains(version))
    }
}
