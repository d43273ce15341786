//! Lines of text, escaped, wrapped and perhaps coloured. All of the text report passes through here.

use anstyle::Style;
use quaranta_record::escape;

pub(super) const WIDTH: usize = 100;
pub(super) const PLAIN: Style = Style::new();
pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();

pub(super) struct Page {
    text: String,
    colour: bool,
}

impl Page {
    pub fn new(colour: bool) -> Self {
        Self { text: String::new(), colour }
    }

    pub fn line(&mut self, spans: &[(Style, &str)]) {
        for (style, text) in spans {
            let style = if self.colour && !text.trim().is_empty() { *style } else { PLAIN };
            self.text += &format!("{style}{}{style:#}", escape(text));
        }
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
    }

    pub fn heading(&mut self, title: &str) {
        self.line(&[]);
        self.line(&[(BOLD, title)]);
    }

    /// `text` after `label`, wrapped so that it keeps its column.
    pub fn hanging(&mut self, label: (Style, &str), style: Style, text: &str) {
        let indent = " ".repeat(label.1.chars().count());
        let mut lines = vec![String::new()];
        for word in escape(text).split(' ') {
            match lines.last_mut() {
                Some(line) if line.is_empty() => *line += word,
                Some(line) if indent.len() + line.chars().count() + word.chars().count() < WIDTH => {
                    *line += &format!(" {word}");
                }
                _ => lines.push(word.into()),
            }
        }
        for (index, line) in lines.iter().enumerate() {
            self.line(&[if index == 0 { label } else { (PLAIN, &indent) }, (style, line)]);
        }
    }

    pub fn finish(self) -> String {
        self.text
    }
}
