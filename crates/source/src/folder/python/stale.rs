//! Finds a project that its own environment holds in another state than its folder does.

use std::path::Path;

use crate::files::{self, MANIFEST_CAP, pattern};
use crate::spec::normal_pypi_name;

const MOST_MODULES: usize = 2_000;

/// A module whose installed copy in `site` differs from the one in `tree`.
pub fn module(tree: &Path, site: &Path, manifests: &str) -> Option<String> {
    let named = pattern!(r#"\bname *= *["']?([A-Za-z0-9._-]+)"#).captures_iter(manifests);
    let names: Vec<_> = named.take(100).map(|found| normal_pypi_name(&found[1])).collect();
    let is_own = |folder: &Path| {
        let name = files::name(folder);
        name.ends_with(".dist-info")
            && name.split('-').next().is_some_and(|it| names.contains(&normal_pypi_name(it)))
    };
    let (folder, _) = files::children(site).into_iter().find(|(folder, _)| is_own(folder))?;
    let record = files::text(&folder.join("RECORD"), MANIFEST_CAP)?;
    let modules = record.lines().filter_map(|row| row.split(',').next()).filter(|path| path.ends_with(".py"));
    let differs = |module: &&str| {
        let text = |base: &Path| files::text(&base.join(files::confined(module)?), 1 << 20);
        text(&tree.join("src"))
            .or_else(|| text(tree))
            .is_some_and(|own| text(site).is_some_and(|copy| copy != own))
    };
    modules.take(MOST_MODULES).find(differs).map(Into::into)
}
