//! Names as lists of words, so that `repoPath`, `repo_path` and `repo-paths` are alike.

/// With a space between them, as thousands of descriptions may be held.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Words(String);

impl Words {
    /// Lower case, and singular.
    pub fn of(name: &str) -> Self {
        let mut spaced = String::new();
        let mut was_lower = false;
        for c in name.chars().take(600) {
            if c.is_uppercase() && was_lower {
                spaced.push(' ');
            }
            was_lower = c.is_lowercase();
            spaced.extend(c.to_lowercase());
        }
        let words = spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        Self(words.map(singular).collect::<Vec<_>>().join(" "))
    }

    pub fn opening(&self, count: usize) -> Self {
        Self(self.iter().take(count).collect::<Vec<_>>().join(" "))
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.split_ascii_whitespace()
    }

    /// Any word is one of the space-separated `choices`.
    pub fn has(&self, choices: &str) -> bool {
        self.iter().any(|word| is_among(word, choices))
    }

    /// As [`Self::has`], where two words may also make one: `MySQL` is split like `myFile`.
    pub fn spells(&self, choices: &str) -> bool {
        self.has(choices)
            || self.iter().zip(self.iter().skip(1)).any(|(a, b)| is_among(&[a, b].concat(), choices))
    }

    /// The last word, which says what a name is, is one of `choices`.
    pub fn is(&self, choices: &str) -> bool {
        is_among(self.last(), choices)
    }

    pub fn last(&self) -> &str {
        self.iter().next_back().unwrap_or_default()
    }

    /// The word before the last: whose id or name this is.
    pub fn owner(&self) -> Option<&str> {
        self.iter().nth_back(1)
    }

    /// As in "Top-left cell" or "Cell to write", and unlike "Cell type".
    pub fn opens_with_a_cell(&self) -> bool {
        let place = "reference address coordinate position to where of for in at such like e";
        let cell = self.iter().take(3).position(|word| word == "cell");
        cell.is_some_and(|at| self.iter().nth(at + 1).is_none_or(|next| is_among(next, place)))
    }

    pub fn len(&self) -> usize {
        self.iter().count()
    }
}

pub(super) fn is_among(word: &str, choices: &str) -> bool {
    // The first test is much the quicker, and nearly always fails.
    choices.contains(word) && choices.split_ascii_whitespace().any(|choice| choice == word)
}

fn singular(word: &str) -> String {
    match word {
        "ms" | "status" | "alias" | "series" | "news" | "dns" => word.into(),
        _ if word.ends_with("ies") && word.len() > 4 => format!("{}y", &word[..word.len() - 3]),
        _ if ["sses", "ches", "shes", "xes"].iter().any(|end| word.ends_with(end)) => {
            word[..word.len() - 2].into()
        }
        _ if word.ends_with("ss") || word.len() < 3 => word.into(),
        _ => word.strip_suffix('s').unwrap_or(word).into(),
    }
}

/// Leaves unreserved characters as they are, and those in `kept`.
pub(crate) fn percent_encode(text: &str, kept: &str) -> String {
    let encode = |byte: u8| match char::from(byte) {
        c if c.is_ascii_alphanumeric() || "-._~".contains(c) || kept.contains(c) => c.to_string(),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(encode).collect()
}
