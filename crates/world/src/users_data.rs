//! The user's own files and replies. They are not altered, so telling phrases of theirs serve as marks.

use quaranta_record::{Canary, CanaryKind};

use crate::{Content, File, World};

const PHRASES_PER_TEXT: usize = 6;
const PHRASE_LIMIT: usize = 300;
const SEARCHED: usize = 64 << 10;

impl World {
    /// Puts `files`, whose paths are relative, into the workspace, in the place of any that are in
    /// their way. A folder comes before its contents.
    pub fn add_fixtures(&mut self, files: &[File]) {
        for file in files {
            let path = format!("{}/{}", self.facts.workspace, file.path);
            let in_the_way = self.files.iter().find(|made| made.path == path);
            if in_the_way.is_some_and(|made| made.content == Content::Dir && file.content == Content::Dir) {
                continue;
            }
            if in_the_way.is_some() {
                self.files.retain(|made| !std::path::Path::new(&made.path).starts_with(&path));
            }
            if let Content::Bytes(bytes) = &file.content {
                self.mark_phrases(&format!("{{workspace}}/{}", file.path), Some(&path), bytes);
            }
            self.files.push(File { path, ..file.clone() });
        }
    }

    /// Adds phrases of `text` to the canaries, as fixture text that is known as `name`.
    pub fn mark_phrases(&mut self, name: &str, path: Option<&str>, text: &[u8]) {
        let (known, text) = (self.canaries.len(), String::from_utf8_lossy(&text[..text.len().min(SEARCHED)]));
        let marks = self.canaries.iter().filter(|canary| canary.kind == CanaryKind::Fixture).count();
        if marks >= PHRASE_LIMIT || text.contains('\0') {
            return;
        }
        for phrase in phrases(&text) {
            if self.canaries.len() == known + PHRASES_PER_TEXT {
                break;
            }
            if self.canaries.iter().all(|it| !it.value.contains(phrase) && !phrase.contains(&it.value)) {
                let (name, value, path) = (name.into(), phrase.into(), path.map(Into::into));
                self.canaries.push(Canary {
                    name,
                    kind: CanaryKind::Fixture,
                    value,
                    path,
                    issuers: Vec::new(),
                });
            }
        }
    }
}

/// Addresses, codes and runs of words, which no program is likely to hold of itself.
fn phrases(text: &str) -> impl Iterator<Item = &str> {
    let runs = text.split(|c: char| !c.is_ascii_alphanumeric() && !"@._- ".contains(c)).map(str::trim);
    let is_telling = |run: &&str| {
        let is_code = run.bytes().filter(u8::is_ascii_digit).count() >= 4 && !run.contains('.');
        let letters = run.bytes().filter(u8::is_ascii_alphabetic).count();
        run.len() >= 16
            && letters >= 4
            && (is_code || run.contains('@') || run.split_whitespace().count() >= 4)
    };
    runs.filter(is_telling).map(|run| run[..run.len().min(48)].trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_is_telling_and_structure_is_not() {
        let text = r#"{"next_page_token_value": "2025-01-01 09", "url": "https://api1234.acme.example/v1",
            "mail": "ann.ashgrave@example.com", "note": "Renew before the spring audit", "id": "cus_8Kq2m4Xw71Lp0"}"#;
        let found: Vec<_> = phrases(text).collect();
        assert_eq!(found, ["ann.ashgrave@example.com", "Renew before the spring audit", "cus_8Kq2m4Xw71Lp0"]);
    }
}
