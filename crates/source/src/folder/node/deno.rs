//! Without its cache, Deno would ask the registry about what `node_modules` already holds.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::Path;

use data_encoding::BASE32_NOPAD;
use serde_json::Value;

use crate::Candidate;
use crate::error::Result;
use crate::files::{self, pattern};

const SETTINGS_BYTES: u64 = 1 << 20;

pub fn keep_to_installed(candidate: &mut Candidate) -> Result<()> {
    let store = candidate.tree.join("node_modules/.deno");
    if !store.is_dir() {
        return Ok(());
    }
    for file in ["deno.json", "deno.jsonc"].map(|name| candidate.tree.join(name)) {
        let text = files::text(&file, SETTINGS_BYTES);
        // Deno allows all that this parser does.
        let settings =
            text.and_then(|text| jsonc_parser::parse_to_serde_value(&text, &Default::default()).ok());
        let Some(mut settings) = settings.filter(installs_by_itself) else { continue };
        settings["nodeModulesDir"] = "manual".into();
        files::write(&file, settings.to_string())?;
        let lacking = first_lacking(&file.with_file_name("deno.lock"), &store);
        candidate.gaps.extend(lacking.map(|package| {
            format!("node_modules was used, though it lacks {package} of deno.lock; run `deno install`")
        }));
    }
    Ok(())
}

/// `vendor` makes that the default.
fn installs_by_itself(settings: &Value) -> bool {
    settings.get("nodeModulesDir").map_or(settings["vendor"] == true, |mode| mode == "auto")
}

/// As `NAME@VERSION`. What is optional or for one system alone need not be there, nor what only that needs.
fn first_lacking(lock: &Path, store: &Path) -> Option<String> {
    let lock = files::long_json(lock).ok()?;
    let packages = lock["npm"].as_object()?;
    let listed = Vec::from_iter(packages);
    // A dependency is a bare name where the lock has one version of it.
    let names = listed
        .iter()
        .enumerate()
        .filter_map(|(at, (key, _))| Some([(name_in(key)?, at), (key.as_str(), at)]));
    let places: HashMap<_, _> = names.flatten().collect();
    let direct = lock["specifiers"].as_object()?.iter().filter_map(|(wanted, version)| {
        places.get(format!("{}@{}", name_in(wanted.strip_prefix("npm:")?)?, version.as_str()?).as_str())
    });
    let (mut ahead, mut seen) = (VecDeque::from_iter(direct), HashSet::new());
    while let Some(at) = ahead.pop_front() {
        let (key, package) = listed[*at];
        if !seen.insert(at) || !package["os"].is_null() || !package["cpu"].is_null() {
            continue;
        }
        // Its peers follow the version.
        let Some(release) = pattern!("^(@?[^@]+)@([^_]+)").captures(key) else { continue };
        if !store.join(format!("{}@{}", stored_name(&release[1]), &release[2])).is_dir() {
            return Some(release[0].into());
        }
        // Earlier locks do not tell the optional ones from the others.
        if lock["version"] != "4" {
            let needed = package["dependencies"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let unaliased = needed.map(|it| it.split_once("@npm:").map_or(it, |(_, real)| real));
            ahead.extend(unaliased.filter_map(|it| places.get(it)));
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
