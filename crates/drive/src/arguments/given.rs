//! Arguments that the user wrote.

use serde_json::Value;

use super::schema::Schema;
use super::{Draft, Tool, Writer};

impl Writer<'_> {
    pub fn adopt(&mut self, tool: &Tool, arguments: Value) -> Draft {
        let schema = tool.schema.parse();
        let fits_schema = Schema::new(&schema, &mut self.patterns).fits(&arguments, &schema);
        Draft { arguments, fits_schema, choices: Vec::new(), left_out: Vec::new() }
    }
}
