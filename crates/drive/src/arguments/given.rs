//! Arguments that the user wrote.

use serde_json::Value;

use super::schema::Schema;
use super::{Draft, Tool, Writer};

impl Writer<'_> {
    pub fn adopt(&mut self, tool: &Tool, arguments: Value) -> Draft {
        let fits_schema = Schema::new(tool.schema(), &mut self.patterns).fits(&arguments, tool.schema());
        Draft { arguments, fits_schema, choices: Vec::new(), left_out: Vec::new() }
    }
}
