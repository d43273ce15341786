//! Prints the report's JSON Schema: `cargo run -p quaranta-report --example schema > docs/report.schema.json`.

fn main() {
    print!("{}", quaranta_report::json_schema());
}
