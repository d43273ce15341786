//! JSON whose strings are safe to print.

use std::io::{self, Write};

use quaranta_analysis::Report;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter, PrettyFormatter, Serializer};

pub(crate) fn write(document: impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    lay_out(document, PrettyFormatter::new(), out)
}

pub(crate) fn line(document: impl Serialize) -> String {
    crate::written(|out| lay_out(document, CompactFormatter, out))
}

fn lay_out(document: impl Serialize, layout: impl Formatter, out: &mut dyn Write) -> io::Result<()> {
    document.serialize(&mut Serializer::with_formatter(&mut *out, Escaping(layout)))?;
    writeln!(out)
}

/// An array that may be long, so each item is made as it is written.
pub(crate) struct Lazy<F>(pub F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Lazy<F> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

/// JSON's own escapes would hand the raw characters back to whatever prints a field.
struct Escaping<F>(F);

macro_rules! as_laid_out {
    ($($step:ident($($first:ident)?)),*) => {
        $(fn $step<W: ?Sized + Write>(&mut self, out: &mut W $(, $first: bool)?) -> io::Result<()> {
            self.0.$step(out $(, $first)?)
        })*
    };
}

impl<F: Formatter> Formatter for Escaping<F> {
    as_laid_out!(begin_array(), end_array(), begin_array_value(first), end_array_value());
    as_laid_out!(
        begin_object(),
        end_object(),
        begin_object_key(first),
        begin_object_value(),
        end_object_value()
    );

    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
        out.write_all(quaranta_record::escape(text).replace('\\', r"\\").as_bytes())
    }

    fn write_char_escape<W: ?Sized + Write>(&mut self, out: &mut W, escape: CharEscape) -> io::Result<()> {
        let control = match escape {
            CharEscape::Backspace => 8,
            CharEscape::Tab => b'\t',
            CharEscape::LineFeed => b'\n',
            CharEscape::FormFeed => 12,
            CharEscape::CarriageReturn => b'\r',
            CharEscape::AsciiControl(byte) => byte,
            printable => return self.0.write_char_escape(out, printable),
        };
        self.write_string_fragment(out, &char::from(control).to_string())
    }
}

/// The JSON Schema of the `json` format, as `docs/report.schema.json` publishes it.
pub fn json_schema() -> String {
    let schema =
        SchemaSettings::draft2020_12().for_serialize().into_generator().into_root_schema_for::<Report>();
    format!("{:#}\n", schema.as_value())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn every_character_reads_back_as_it_is_escaped_elsewhere() {
        let text: String = ('\0'..='\u{2070}').collect();
        let document = |text: &str| json!({"texts": [text, {}], "number": 1.5});
        let escaped = document(&quaranta_record::escape(&text));
        assert_eq!(crate::written(|out| super::write(document(&text), out)), format!("{escaped:#}\n"));
        assert_eq!(super::line(document(&text)), format!("{escaped}\n"));
    }
}
