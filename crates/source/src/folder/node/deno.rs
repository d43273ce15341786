//! Without its cache, Deno would ask the registry about what `node_modules` already holds.

use std::path::Path;

use crate::Candidate;
use crate::error::Result;
use crate::files::{self, MANIFEST_CAP, pattern};

pub fn keep_to_installed(candidate: &mut Candidate) -> Result<()> {
    let automatic = pattern!(r#"("nodeModulesDir"\s*:\s*)"auto""#);
    let store = candidate.tree.join("node_modules/.deno");
    for file in ["deno.json", "deno.jsonc"].map(|name| candidate.tree.join(name)) {
        let text = files::text(&file, MANIFEST_CAP).filter(|text| automatic.is_match(text));
        let Some(text) = text.filter(|_| store.is_dir()) else { continue };
        files::write(&file, automatic.replace_all(&text, r#"$1"manual""#).as_bytes())?;
        let lacking = first_lacking(&file.with_file_name("deno.lock"), &store);
        candidate.gaps.extend(lacking.map(|package| {
            format!("node_modules was used, though it lacks {package} of deno.lock; run `deno install`")
        }));
    }
    Ok(())
}

/// As `NAME@VERSION`. What is for one system alone need not be there.
fn first_lacking(lock: &Path, store: &Path) -> Option<String> {
    let lock = files::long_json(lock).ok()?;
    let needed = lock["npm"].as_object()?.iter().filter(|(_, it)| it["os"].is_null() && it["cpu"].is_null());
    let mut needed = needed.filter_map(|(key, _)| Some(pattern!("^@?[^@]+@[^_]+").find(key)?.as_str()));
    needed.find(|package| !store.join(package.replace('/', "+")).is_dir()).map(String::from)
}
