//! What a `pyproject.toml` says about its workspace, and about where its dependencies come from.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::files::{self, MANIFEST_CAP};
use crate::folder::members::{Patterns, any_of};
use crate::host::is_shared;
use crate::spec::normal_pypi_name;

const UV_PLACES: [&str; 2] = ["sources", "override-dependencies"];
const UV_INDEXES: [&str; 4] = ["index", "index-url", "extra-index-url", "find-links"];

/// A faulty manifest is reported when its dependencies are read.
pub fn read(folder: &Path) -> Value {
    toml_in(&folder.join("pyproject.toml"))
}

fn toml_in(file: &Path) -> Value {
    files::text(file, MANIFEST_CAP).and_then(|text| toml::from_str(&text).ok()).unwrap_or_default()
}

pub fn strings(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(String::from).collect()
}

pub fn name_in(manifest: &Value) -> Option<String> {
    manifest["project"]["name"].as_str().map(normal_pypi_name)
}

/// A uv workspace. A project that belongs to none is its own.
pub struct Workspace {
    pub root: PathBuf,
    pub manifest: Value,
    patterns: Option<Patterns>,
    members: OnceCell<BTreeMap<String, PathBuf>>,
}

impl Workspace {
    pub fn around(folder: &Path) -> Self {
        let own = Self::at(folder);
        // uv looks no further than the next manifest.
        let above = folder.ancestors().skip(1).find(|above| above.join("pyproject.toml").is_file());
        let above = above.filter(|_| own.manifest.pointer("/tool/uv/workspace").is_none()).map(Self::at);
        above.filter(|workspace| workspace.lists(folder)).unwrap_or(own)
    }

    fn at(root: &Path) -> Self {
        let manifest = read(root);
        let listed = |list: &str| {
            any_of(strings(&manifest["tool"]["uv"]["workspace"][list]).iter().map(String::as_str)).ok()
        };
        let patterns =
            listed("members").zip(listed("exclude")).map(|(named, excluded)| Patterns { named, excluded });
        Self { root: root.into(), manifest, patterns, members: OnceCell::new() }
    }

    fn lists(&self, folder: &Path) -> bool {
        self.patterns.as_ref().is_some_and(|patterns| patterns.cover(&self.root, folder))
    }

    /// Whether it is a member that may be copied. A home or its like has none.
    pub fn holds(&self, folder: &Path) -> bool {
        self.lists(folder) && !is_shared(&self.root)
    }

    /// By name.
    pub fn members(&self) -> &BTreeMap<String, PathBuf> {
        self.members.get_or_init(|| {
            let is_plain = |dir: &Path| !files::name(dir).starts_with('.') && !dir.ends_with("node_modules");
            let is_workspace =
                self.manifest.pointer("/tool/uv/workspace").is_some() && !is_shared(&self.root);
            let all = files::files_under(&self.root, |dir| is_workspace && is_plain(dir));
            let folders =
                all.iter().filter(|file| file.ends_with("pyproject.toml")).filter_map(|file| file.parent());
            let listed = folders.filter(|folder| self.lists(folder));
            listed.filter_map(|folder| Some((name_in(&read(folder))?, folder.into()))).collect()
        })
    }

    pub fn member(&self, name: &str) -> Option<PathBuf> {
        self.members().get(name).cloned()
    }

    /// The root's `tool.uv`, for a member, if it says where packages come from.
    pub fn inherited_by(&self, folder: &Path) -> Option<Value> {
        let mut inherited = self.manifest["tool"]["uv"].as_object().filter(|_| self.root != folder)?.clone();
        inherited.retain(|name, _| UV_PLACES.contains(&name.as_str()) || UV_INDEXES.contains(&name.as_str()));
        (!inherited.is_empty()).then(|| inherited.into())
    }

    /// A gap for each setting that would choose the index.
    pub fn unobeyed_indexes(&self, folder: &Path) -> Vec<String> {
        let (own, of_uv) = (read(folder), toml_in(&self.root.join("uv.toml")));
        let in_manifests =
            |name: &&str| [&own, &self.manifest].iter().any(|it| !it["tool"]["uv"][name].is_null());
        let in_manifests = UV_INDEXES.into_iter().filter(in_manifests).map(|name| format!("uv.{name}"));
        let of_others = ["poetry", "pdm"].into_iter().filter(|tool| !own["tool"][tool]["source"].is_null());
        let in_manifests = in_manifests.chain(of_others.map(|tool| format!("{tool}.source")));
        let in_settings = UV_INDEXES.into_iter().filter(|name| !of_uv[name].is_null());
        let settings = in_manifests
            .map(|setting| format!("tool.{setting} in pyproject.toml"))
            .chain(in_settings.map(|setting| format!("{setting} in uv.toml")));
        Vec::from_iter(settings.map(|setting| {
            format!("The setting {setting} was not obeyed, so a package of the same name from pip's index may have run")
        }))
    }
}
