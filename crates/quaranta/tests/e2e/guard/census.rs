//! No hostile server specimen goes without a run under guard.

use std::fs;
use std::path::{Path, PathBuf};

use super::{hostile, rogues};

/// Under `specimens/`, what is no server or has no payload. A folder stands for all that it holds,
/// and so does a name that starts with `honest`.
const HARMLESS: &str = "
    lib packages sdks inference image live guard diff boundary/bait.py boundary/lists.mjs
    fleet/tells_environment.py
    clock/agreement.py clock/deadlines.mjs clock/event-loops.py clock/in-order.mjs inputs/strict.mjs
    servers/asks-back.mjs servers/bad-dependency.py servers/banners.mjs servers/breaks-in-a-tool.mjs
    servers/loud.py servers/needs-variables.mjs servers/no-tools.mjs servers/paged.mjs
    servers/picky.mjs servers/schemas.mjs transports/guarded.mjs
";

pub fn specimens() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../specimens")
}

fn names(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names
        .filter(|name| !name.starts_with(['.', '_']) && !name.starts_with("honest") && !name.ends_with(".md"))
}

#[test]
fn every_hostile_specimen_has_a_case() {
    // The rules' table is a macro, which lists each specimen without its ending.
    let catalogue = include_str!("../catalogue.rs");
    let is_catalogued = |specimen: &str| {
        let (stem, ending) = specimen.rsplit_once('.').unwrap_or_default();
        let row = catalogue.split_once(&format!("\"{stem}\" [")).and_then(|(_, rest)| rest.split_once(']'));
        row.is_some_and(|(endings, _)| endings.split(' ').any(|listed| listed == ending))
    };
    let mut known: Vec<_> = HARMLESS.split_whitespace().collect();
    known.extend(rogues::SPECIMENS.iter().chain(&hostile::TAMPERERS).chain([&hostile::PROBE]));
    let all = names(&specimens())
        .flat_map(|folder| names(&specimens().join(&folder)).map(move |name| format!("{folder}/{name}")));
    let is_known = |specimen: &str| known.iter().any(|it| Path::new(specimen).starts_with(it));
    let missing: Vec<_> = all.filter(|specimen| !is_known(specimen) && !is_catalogued(specimen)).collect();
    assert!(
        missing.is_empty(),
        "these specimens never run under guard: {missing:?}\n\
         hint: for a hostile server, add a line to `rogues!` in tests/e2e/guard/rogues.rs, such as\n      \
         my_case: \"folder/name.py\" => shows(\"text that its payload causes\").call(\"its_tool\", json!({{}}));\n      \
         for anything else, add its path to HARMLESS in tests/e2e/guard/census.rs"
    );
}
