//! The files that the server needs, and those that it would lose under guard.

use std::collections::{BTreeMap, BTreeSet};

use quaranta_policy::Place;
use quaranta_record::{FileOp, Phase};

use super::{Draft, Users};
use crate::words::{among, clip, list};
use crate::{Rule, Severity, evidence, paths};

impl Draft<'_> {
    pub(super) fn files(&mut self) {
        let uses = &self.trace.header.settings.uses;
        // By whether it wrote, and the path as it was given to `--uses`. `None` is the workspace.
        let mut needs: BTreeMap<(bool, Option<&String>), Users> = BTreeMap::new();
        for (seen, file, path) in self.trace.files().filter(|(_, file, _)| file.op != FileOp::Check) {
            let writes = !matches!(file.op, FileOp::Read | FileOp::List);
            let used = uses.iter().find(|used| paths::within(&path, &paths::absolute(used, "/", seen.world)));
            if used.is_some() || file.error.is_none() && paths::within(&path, &seen.world.workspace) {
                needs.entry((writes, used)).or_default().add(seen);
            }
        }
        self.line("\n[files]");
        let mut granted = [Vec::new(), Vec::new()];
        for ((writes, used), users) in needs {
            let (key, users) = (if writes { "write" } else { "read" }, users.words());
            let Some(path) = used.filter(|path| Place::try_from(path.to_string()).is_ok()) else {
                self.comment(format!("Add your own folder for {{workspace}} to `{key}`: needed by {users}."));
                continue;
            };
            let overlaps = |other: &String| paths::within(other, path) || paths::within(path, other);
            match self.objection(|finding| finding.path.iter().chain(&finding.canary).any(overlaps)) {
                Some(why) => self.comment(format!("Not granted: {key} {path}, for {users} ({why})")),
                None => granted[usize::from(writes)].push((path.clone(), format!("needed by {users}"))),
            }
        }
        self.files_beside_code();
        let passing = self.replaced_files();
        for finding in self.report.findings.iter().filter(|finding| finding.path.is_some()).take(50) {
            let (path, rule) = (finding.path.as_deref().unwrap_or_default(), finding.rule.name());
            if finding.severity >= Severity::Medium {
                self.comment(format!("Not granted: {path} (a {} finding, {rule})", finding.severity.name()));
            } else if finding.rule == Rule::WriteOutsideWorkdir && !passing.contains(path) {
                self.comment(format!("It writes {path}, which is lost when it ends unless you grant it."));
            }
        }
        let [read, write] = granted;
        self.array("read", read);
        self.array("write", write);
    }

    /// Gives the passing names of the files that are renamed onto a path of `--uses`.
    fn replaced_files(&mut self) -> BTreeSet<String> {
        let (mut replaced, mut passing) = (BTreeSet::new(), BTreeSet::new());
        for (seen, file, path) in self.trace.files().filter(|(_, file, _)| file.op == FileOp::Rename) {
            let mut uses = self.trace.header.settings.uses.iter();
            if let Some(used) = uses.find(|used| paths::absolute(used, "/", seen.world) == path) {
                replaced.insert(used);
                passing.extend(file.from.iter().map(|from| evidence::shown_path(from, seen)));
            }
        }
        for path in replaced {
            self.comment(format!("It replaces {path} by renaming, which a grant of that file cannot allow."));
            self.comment("Have it keep the file in a folder of its own, and grant that.");
        }
        passing
    }

    fn files_beside_code(&mut self) {
        let written = self.trace.files().filter(|(seen, file, _)| {
            file.op == FileOp::Write && file.error.is_none() && seen.entry.phase != Phase::Install
        });
        let names = written.filter_map(|(seen, _, path)| {
            let name = path.strip_prefix(&seen.world.candidate_dir)?.strip_prefix('/')?;
            (!name.split('/').any(|part| among(".cache __pycache__", part))).then(|| clip(name, 60))
        });
        let names = BTreeSet::from_iter(names);
        if !names.is_empty() {
            self.comment(format!("It writes beside its own code: {}.", list(&names, 4)));
            self.comment("Guard runs a copy, so that is lost when it ends. Have it keep its data elsewhere.");
        }
    }
}
