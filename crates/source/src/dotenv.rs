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
        r#"(?:("(?:[^"\\]|\\(?s:.))*"|'[^']*')(?:[ \t\r;,#]|$)"#,
        r"|(-----BEGIN(?:-{0,4}[^-])*-----(?:-{0,4}[^-])*-----END.*|[^\r\n]*))"
    ));
    assignment.captures_iter(text).filter_map(|line| {
        let written = match line.get(3) {
            Some(quoted) => quoted.as_str(),
            None => line.get(4)?.as_str().split(" #").next()?.trim(),
        };
        Some(Assignment { is_exported: line.get(1).is_some(), name: line.get(2)?.as_str(), written })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quote_inside_a_value_does_not_end_it() {
        let file = "A='it's fine'\r\nB=\"C:\\data\\\"\r\nC=\"c # d\" E=f\nG=\"g\nh\"";
        let values = Vec::from_iter(assignments(file).map(|line| line.value()));
        assert_eq!(values, ["it's fine", "C:\\data\\", "c # d", "g\nh"]);
    }
}
