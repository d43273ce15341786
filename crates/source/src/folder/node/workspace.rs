//! The root of a workspace of npm, pnpm, Yarn or Bun: which packages it holds, and its catalogs.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::Result;
use crate::folder::members::{Members, Patterns};
use crate::host::is_shared;
use crate::{SourceError, files};

const OF_PNPM: &str = "pnpm-workspace.yaml";
const SETTINGS_CAP: u64 = 1 << 20;

pub struct Workspace {
    pub root: PathBuf,
    pub is_pnpm: bool,
    /// pnpm's file, else the manifest's `workspaces`.
    settings: Value,
    patterns: Option<Patterns>,
}

impl Workspace {
    /// The one that lists `folder` as a member, else `folder` itself.
    pub fn around(folder: &Path) -> Result<Self> {
        let own = Self::at(folder)?;
        let above = folder.ancestors().skip(1).take_while(|dir| !own.is_pnpm && !is_shared(dir));
        // A faulty file up there may have nothing to do with this project.
        let mut above = above.filter_map(|dir| Self::at(dir).ok());
        Ok(above.find(|workspace| workspace.holds(folder)).unwrap_or(own))
    }

    fn at(root: &Path) -> Result<Self> {
        let of_pnpm = files::text(&root.join(OF_PNPM), SETTINGS_CAP);
        let settings = match &of_pnpm {
            Some(text) => yaml(text)?,
            None => files::json(&root.join("package.json"))?["workspaces"].clone(),
        };
        Ok(Self {
            root: root.into(),
            is_pnpm: of_pnpm.is_some(),
            patterns: Patterns::of(&settings).ok(),
            settings,
        })
    }

    pub fn holds(&self, folder: &Path) -> bool {
        self.patterns.as_ref().is_some_and(|patterns| patterns.cover(&self.root, folder))
    }

    pub fn members(&self) -> Result<Members> {
        Members::listed_by(&self.root, &self.settings)
    }

    /// What `catalog:` or `catalog:NAME` stands for.
    pub fn in_catalog(&self, name: &str, spec: &str) -> Option<&str> {
        let catalog = spec.strip_prefix("catalog:")?;
        let catalog = if catalog.is_empty() { "default" } else { catalog };
        let unnamed = self.settings["catalog"][name].as_str().filter(|_| catalog == "default");
        unnamed.or(self.settings["catalogs"][catalog][name].as_str())
    }
}

fn yaml(text: &str) -> Result<Value> {
    let budget = serde_saphyr::budget! { max_nodes: 100_000, max_total_scalar_bytes: 4 << 20 };
    let options = serde_saphyr::options! { budget: budget, with_snippet: false };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        SourceError::new(format!("cannot read {OF_PNPM}: {error}"))
            .with_hint("mend the file, or run `pnpm install` first")
    })
}
