//! What a `pyproject.toml` says about where its dependencies come from.

use std::path::Path;

use serde_json::Value;

use super::members::any_of;
use crate::files::{self, MANIFEST_CAP};

const UV_PLACES: [&str; 2] = ["sources", "override-dependencies"];
const UV_INDEXES: [&str; 4] = ["index", "index-url", "extra-index-url", "find-links"];

/// The `[tool]` table. A faulty manifest is reported when its dependencies are read.
fn tools(folder: &Path) -> Option<Value> {
    let text = files::text(&folder.join("pyproject.toml"), MANIFEST_CAP)?;
    Some(toml::from_str::<Value>(&text).ok()?.get_mut("tool")?.take())
}

/// The `tool.uv` of the workspace of which `folder` is a member, if it says where packages come from.
pub fn inherited_settings(folder: &Path) -> Option<Value> {
    if tools(folder).is_some_and(|own| own.pointer("/uv/workspace").is_some()) {
        return None;
    }
    // uv looks no further than the next manifest.
    let root = folder.ancestors().skip(1).find(|above| above.join("pyproject.toml").is_file())?;
    let (settings, member) = (&tools(root)?["uv"], folder.strip_prefix(root).ok()?.to_str()?);
    let is_in = |list: &str| {
        let patterns = settings["workspace"][list].as_array().into_iter().flatten();
        any_of(patterns.filter_map(Value::as_str)).is_ok_and(|listed| listed.is_match(member))
    };
    let mut inherited = settings.as_object()?.clone();
    inherited.retain(|name, _| UV_PLACES.contains(&name.as_str()) || UV_INDEXES.contains(&name.as_str()));
    (!inherited.is_empty() && is_in("members") && !is_in("exclude")).then(|| inherited.into())
}

/// A gap for each setting that would choose the index.
pub fn unobeyed_indexes(tree: &Path, inherited: Option<&Value>) -> Vec<String> {
    let tools = tools(tree).unwrap_or_default();
    let is_set = |name: &&str| inherited.into_iter().chain([&tools["uv"]]).any(|uv| uv.get(name).is_some());
    let of_uv = UV_INDEXES.into_iter().filter(is_set).map(|name| format!("uv.{name}"));
    let settings = of_uv.chain(tools.pointer("/poetry/source").map(|_| "poetry.source".into()));
    Vec::from_iter(settings.map(|setting| {
        format!(
            "The setting tool.{setting} in pyproject.toml was not obeyed, so a package of the same name \
             from pip's index may have run"
        )
    }))
}
