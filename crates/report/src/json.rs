//! JSON whose strings are safe to print.

use quaranta_analysis::Report;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde_json::Value;

pub(crate) fn render(document: impl Serialize) -> String {
    format!("{:#}\n", escaped(document))
}

pub(crate) fn escaped(document: impl Serialize) -> Value {
    let mut value = serde_json::json!(document);
    escape_strings(&mut value);
    value
}

/// JSON's own escapes would hand the raw characters back to whatever prints a field.
fn escape_strings(value: &mut Value) {
    match value {
        Value::String(text) => *text = quaranta_record::escape(&text),
        Value::Array(items) => items.iter_mut().for_each(escape_strings),
        Value::Object(fields) => fields.values_mut().for_each(escape_strings),
        _ => {}
    }
}

/// The JSON Schema of the `json` format, as `docs/report.schema.json` publishes it.
pub fn json_schema() -> String {
    let schema =
        SchemaSettings::draft2020_12().for_serialize().into_generator().into_root_schema_for::<Report>();
    format!("{:#}\n", schema.as_value())
}
