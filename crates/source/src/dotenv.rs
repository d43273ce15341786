//! Reads `NAME=value` lines.

use crate::files::pattern;

pub struct Assignment<'a> {
    pub is_exported: bool,
    pub name: &'a str,
    /// With its quotes, and without a comment.
    pub written: &'a str,
}

impl<'a> Assignment<'a> {
    pub fn value(&self) -> &'a str {
        self.written.trim_matches(['"', '\''])
    }
}

pub fn assignments(text: &str) -> impl Iterator<Item = Assignment<'_>> {
    let assignment = pattern!(concat!(
        r"(?m)^[ \t]*(export[ \t]+)?([A-Za-z_][A-Za-z0-9_.-]*)[ \t]*=[ \t]*",
        r#"("(?:[^"\\]|\\(?s:.))*"|'[^']*'|-----BEGIN(?:-{0,4}[^-])*-----(?:-{0,4}[^-])*-----END.*|[^\r\n]*)"#
    ));
    assignment.captures_iter(text).filter_map(|line| {
        let rest = line.get(3)?.as_str();
        let written = if rest.starts_with(['"', '\'']) { rest } else { rest.split(" #").next()?.trim() };
        Some(Assignment { is_exported: line.get(1).is_some(), name: line.get(2)?.as_str(), written })
    })
}
