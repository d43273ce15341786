//! Without its cache, Deno would ask the registry about what `node_modules` already holds.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::Path;

use data_encoding::BASE32_NOPAD;
use serde_json::Value;

use crate::Candidate;
use crate::error::Result;
use crate::files::{self, MANIFEST_CAP, pattern};

pub fn keep_to_installed(candidate: &mut Candidate) -> Result<()> {
    let store = candidate.tree.join("node_modules/.deno");
    for file in ["deno.json", "deno.jsonc"].map(|name| candidate.tree.join(name)) {
        let text = files::text(&file, MANIFEST_CAP).filter(|_| store.is_dir());
        let Some(text) = text.as_deref().and_then(made_manual) else { continue };
        files::write(&file, text.as_bytes())?;
        let lacking = first_lacking(&file.with_file_name("deno.lock"), &store);
        candidate.gaps.extend(lacking.map(|package| {
            format!("node_modules was used, though it lacks {package} of deno.lock; run `deno install`")
        }));
    }
    Ok(())
}

/// Nothing, unless these settings have Deno keep `node_modules` up to date, as `vendor` does by default.
fn made_manual(settings: &str) -> Option<String> {
    let (automatic, manual) = match pattern!(r#""nodeModulesDir"\s*:"#).is_match(settings) {
        true => (pattern!(r#"("nodeModulesDir"\s*:\s*)"auto""#), r#"$1"manual""#),
        false => (pattern!(r#""vendor"\s*:\s*true"#), r#"$0, "nodeModulesDir": "manual""#),
    };
    automatic.is_match(settings).then(|| automatic.replace_all(settings, manual).into_owned())
}

/// As `NAME@VERSION`. What is optional or for one system alone need not be there, nor what only that needs.
fn first_lacking(lock: &Path, store: &Path) -> Option<String> {
    let lock = files::long_json(lock).ok()?;
    let packages = lock["npm"].as_object()?;
    let by_name: HashMap<_, _> =
        packages.keys().filter_map(|key| Some((name_in(key)?, key.as_str()))).collect();
    let direct = lock["specifiers"].as_object()?.iter().filter_map(|(wanted, version)| {
        Some(format!("{}@{}", name_in(wanted.strip_prefix("npm:")?)?, version.as_str()?))
    });
    let (mut ahead, mut seen) = (VecDeque::from_iter(direct), HashSet::new());
    while let Some(key) = ahead.pop_front() {
        let is_for_all = |package: &&Value| package["os"].is_null() && package["cpu"].is_null();
        let Some(package) = packages.get(&key).filter(is_for_all) else { continue };
        // Its peers follow the version.
        let Some(release) = pattern!("^(@?[^@]+)@([^_]+)").captures(&key) else { continue };
        if !store.join(format!("{}@{}", stored_name(&release[1]), &release[2])).is_dir() {
            return Some(release[0].into());
        }
        // Earlier locks do not tell the optional ones from the others.
        if lock["version"] != "4" && seen.insert(key) {
            let needed = package["dependencies"].as_array().into_iter().flatten().filter_map(Value::as_str);
            // Each is a bare name where the lock has one version of it, and may follow an alias.
            let needed = needed.map(|it| it.split_once("@npm:").map_or(it, |(_, real)| real));
            ahead.extend(needed.map(|it| by_name.get(it).copied().unwrap_or(it).to_owned()));
        }
    }
    None
}

fn name_in(key: &str) -> Option<&str> {
    Some(pattern!("^@?[^@]+").find(key)?.as_str())
}

/// Deno keeps names with capitals apart on file systems that fold case.
fn stored_name(name: &str) -> String {
    match name.contains(char::is_uppercase) {
        true => format!("_{}", BASE32_NOPAD.encode(name.as_bytes()).to_lowercase()),
        false => name.replace('/', "+"),
    }
}
