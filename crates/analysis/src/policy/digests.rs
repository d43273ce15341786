//! What a policy pins of a tool, such that the pin holds on the user's machine as it did in the box.

use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use quaranta_record::WorldFacts;
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use crate::drawn::replace_whole;
use crate::{paths, rules};

const FOLDER: &str = "{folder}";
const IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Of a tool's whole definition, less the order of its keys and today's date.
pub fn tool_digest(tool: &Value) -> String {
    format!("sha256-{}", data_encoding::HEXLOWER.encode(&Sha256::digest(rules::undated(tool))))
}

/// The same less `folders`, which a tool may name, and which differ between the box and the user's machine.
pub fn tool_digest_in(tool: &Value, folders: [&str; 2]) -> String {
    let [inner, outer] =
        if folders[0].len() >= folders[1].len() { folders } else { [folders[1], folders[0]] };
    let text = replace_whole(&replace_whole(&rules::sorted_text(tool), inner, FOLDER), outer, FOLDER);
    tool_digest(&text.into())
}

/// The same for a tool that names paths where the trace had their stand-ins, which begin with `{workspace}`.
pub fn tool_digest_as_traced(tool: &Value, stand_ins: &[(String, String)], home: &str) -> String {
    let mut longest_first: Vec<_> = stand_ins.iter().map(|(path, traced)| (&**path, &**traced)).collect();
    longest_first.push((home, FOLDER));
    longest_first.sort_by_key(|(path, _)| std::cmp::Reverse(path.len()));
    // A stand-in may hold another of the paths, so each is marked first. JSON has no bare NUL.
    let marked = longest_first.iter().enumerate().map(|(number, pair)| (format!("\0{number}\0"), pair));
    let text = marked
        .clone()
        .fold(rules::sorted_text(tool), |text, (mark, (path, _))| replace_whole(&text, path, &mark));
    let text = marked
        .fold(text, |text, (mark, (_, traced))| text.replace(&mark, &traced.replace("{workspace}", FOLDER)));
    tool_digest(&text.into())
}

/// The schema of an output that is no object, in the wrapper that revisions with sessions need.
pub(crate) fn wrapped_output(tool: &Value) -> Option<Value> {
    let schema = tool.get("outputSchema").filter(|schema| schema["type"] != "object")?;
    let moved = schema.to_string().replace(r##""$ref":"#"##, r##""$ref":"#/properties/result"##);
    let inner: Value = serde_json::from_str(&moved).unwrap_or_default();
    let mut wrapped = json!({"type": "object", "properties": {"result": inner}, "required": ["result"]});
    if let Some(dialect) = inner.get("$schema") {
        wrapped["$schema"] = dialect.clone();
    }
    Some(wrapped)
}

/// How a tool of the stateless revision may have been listed in an older one, as a trace sees it.
/// Those have `execution`, and wrap an output that is no object.
pub fn older_forms(tool: &Value) -> impl Iterator<Item = Value> {
    let mut fields = tool.as_object().cloned().unwrap_or_default();
    fields.extend(wrapped_output(tool).map(|schema| ("outputSchema".into(), schema)));
    [None, Some("forbidden"), Some("optional"), Some("required")].into_iter().map(move |support| {
        let mut form = fields.clone();
        if let Some(support) = support {
            form.entry("execution").or_insert(json!({"taskSupport": support}));
        }
        form.into()
    })
}

/// The ways in which a server may write `folder`, each without a closing slash and then with one.
pub fn folder_spellings(folder: &str, home: &str) -> impl Iterator<Item = String> + use<> {
    let from_home = paths::below(folder, home).filter(|rest| !rest.is_empty());
    [folder.into(), utf8_percent_encode(folder, IN_URI).to_string()]
        .into_iter()
        .chain(from_home.map(|rest| format!("~/{rest}")))
        .flat_map(|spelling| [spelling.clone(), spelling + "/"])
}

/// Less the home and the workspace, however the tool writes that.
pub(super) fn general_digest(tool: &Value, world: &WorldFacts) -> String {
    let text = rules::sorted_text(tool);
    let written = folder_spellings(&world.workspace, &world.home).find(|spelling| text.contains(spelling));
    tool_digest_in(tool, [written.as_ref().unwrap_or(&world.workspace), &world.home])
}

/// The digests that it takes to approve these forms of one tool. An older form's pin covers the stateless form.
pub(super) fn pins(
    forms: &[(&Value, &WorldFacts)],
    digest: impl Fn(&Value, &WorldFacts) -> String,
) -> BTreeSet<String> {
    let all: BTreeMap<_, _> =
        forms.iter().map(|&(tool, world)| (digest(tool, world), (tool, world))).collect();
    let is_covered = |own: &String, tool, world| {
        older_forms(tool)
            .map(|form| digest(&form, world))
            .any(|older| older != *own && all.contains_key(&older))
    };
    let needed = all.iter().filter(|(own, (tool, world))| all.len() == 1 || !is_covered(own, tool, world));
    needed.map(|(own, _)| own.clone()).collect()
}
