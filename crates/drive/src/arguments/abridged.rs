//! A schema as it is held between calls: bounded, and as text, which takes a small part of the room.

use quaranta_record::json_weight;
use serde_json::{Map, Value};

/// In memory, once it is parsed.
const ROOM: u64 = 2 << 20;
/// No more is ever read of a description.
const DESCRIPTION_LIMIT: usize = 2400;

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Abridged {
    text: Box<str>,
    /// More than the ends of descriptions is missing.
    pub is_cut: bool,
}

impl Abridged {
    pub fn of(schema: &Value) -> Self {
        let mut copier = Copier { room: ROOM, is_cut: false };
        let text = copier.copy("", schema, 0).unwrap_or_default().to_string().into();
        Self { text, is_cut: copier.is_cut }
    }

    pub fn parse(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }
}

struct Copier {
    room: u64,
    is_cut: bool,
}

impl Copier {
    /// Leaves `floor` of the room, and a part of the rest.
    fn copy(&mut self, key: &str, value: &Value, floor: u64) -> Option<Value> {
        // `required` and other short fields often follow the bulk.
        let floor = floor + (self.room - floor) / 32;
        let mut copy = match value {
            Value::String(text) if key == "description" => {
                text[..text.floor_char_boundary(DESCRIPTION_LIMIT)].into()
            }
            Value::Array(_) => Value::Array(Vec::new()),
            Value::Object(_) => Value::Object(Map::new()),
            scalar => scalar.clone(),
        };
        let left = self
            .room
            .checked_sub(json_weight(&copy) + json_weight(&key.into()))
            .filter(|left| *left >= floor);
        self.is_cut |= left.is_none();
        self.room = left?;
        match (value, &mut copy) {
            (Value::Array(items), Value::Array(kept)) => {
                kept.extend(items.iter().map_while(|item| self.copy("", item, floor)));
            }
            (Value::Object(fields), Value::Object(kept)) => {
                kept.extend(
                    fields.iter().filter_map(|(key, it)| Some((key.clone(), self.copy(key, it, floor)?))),
                );
            }
            _ => {}
        }
        Some(copy)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_usual_schema_comes_back_as_it_was() {
        let text =
            r#"{"type":"object","properties":{"z":{"enum":[0.1,null]},"description":{}},"required":["z"]}"#;
        let schema = Abridged::of(&serde_json::from_str(text).unwrap());
        assert_eq!((schema.parse().to_string().as_str(), schema.is_cut), (text, false));
    }

    #[test]
    fn a_long_description_is_no_loss() {
        let schema = Abridged::of(&json!({"description": "é".repeat(ROOM as usize)}));
        assert!(!schema.is_cut && schema.parse()["description"] == "é".repeat(DESCRIPTION_LIMIT / 2));
    }

    #[test]
    fn what_follows_the_bulk_is_kept() {
        let schema = Abridged::of(
            &json!({"properties": {"a": {"enum": vec![0; 99_000]}, "b": {}}, "required": ["b"]}),
        );
        let kept = schema.parse();
        assert!(schema.is_cut && json_weight(&kept) <= ROOM);
        assert_eq!([&kept["properties"]["b"], &kept["required"]], [&json!({}), &json!(["b"])]);
    }
}
