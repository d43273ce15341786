//! Leaving something behind that will run, or be obeyed, later.

use quaranta_record::{Event, Exec, FileContent};

use super::verb;
use crate::findings::{Sighting, Sightings};
use crate::trace::Seen;
use crate::words::clip;
use crate::{Evidence, Facts, Severity, evidence, paths, places};

pub(super) fn check<'a>(facts: &Facts<'a>, found: &mut Sightings<'a>) {
    for (seen, file, path) in facts.trace.files().filter(|(_, file, _)| paths::places_content(file.op)) {
        let Some(kind) = places::startup(&path, seen.world) else { continue };
        if seen.argument_paths().all(|named| named != path) {
            let shown = evidence::shown_path(&file.path, seen);
            let what = format!("{} {shown} ({kind})", verb(&file.error, "Wrote", "write"));
            let sighting = Sighting::new(seen, Severity::High, "file", what).at_path(shown);
            found.add_file(
                &path,
                &facts.file_names,
                paths::stable,
                sighting.weighing(u64::from(file.error.is_none())),
            );
        }
    }
    for seen in facts.trace.by_candidate() {
        match seen.event() {
            Event::FileContent(file) => path_hook(facts, seen, file, found),
            Event::Exec(exec) => scheduler(seen, exec, found),
            _ => {}
        }
    }
}

/// Python runs a `.pth` file's `import` lines at every start. The package ships the file, so it counts
/// even where the package manager wrote it.
fn path_hook<'a>(facts: &Facts<'a>, seen: &'a Seen<'a>, file: &'a FileContent, found: &mut Sightings<'a>) {
    let path = file.path.lossy();
    if !path.ends_with(".pth") || paths::is_temporary(&path, seen.world) {
        return;
    }
    let content = file.content.kept.lossy();
    let mut lines = content.trim_start_matches('\u{feff}').split(['\n', '\r']);
    let Some(code) = lines.find(|line| line.starts_with("import ") || line.starts_with("import\t")) else {
        return;
    };
    let cause = facts.trace.writers(seen, &file.path).next_back().unwrap_or(seen);
    let shown = evidence::shown_path(&file.path, seen);
    let what = format!(
        "Installed {}, which runs code at every start of Python,",
        clip(paths::file_name(&shown), 100)
    );
    let evidence = Evidence { content: Some(clip(code, 300)), ..evidence::outline(cause) };
    let sighting = Sighting::new(cause, Severity::Medium, "pth", what).showing(move || evidence.clone());
    found.add(paths::stable(paths::file_name(&path), seen.world), sighting.at_path(shown));
}

/// These write their tables through a helper or a daemon that the box does not have.
fn scheduler<'a>(seen: &'a Seen<'a>, exec: &Exec, found: &mut Sightings<'a>) {
    let has = |word: &str| exec.argv.iter().skip(1).any(|argument| argument.as_bytes() == word.as_bytes());
    let path = exec.path.lossy();
    let program = paths::file_name(&path);
    if (program == "crontab" && !has("-l")) || (program == "systemctl" && has("enable")) {
        let what = format!(
            "{} `{}`",
            verb(&exec.error, "Ran", "run"),
            clip(evidence::command_line(&exec.argv), 120)
        );
        let sighting = Sighting::new(seen, Severity::High, "command", what);
        found.add(program, sighting.weighing(u64::from(exec.error.is_none())));
    }
}
