//! Tells a request that reports on a call from one that carries it out.

use std::collections::HashSet;

use quaranta_record::{Call, Http};
use serde_json::Value;

use crate::words::{among, tokens};

pub(super) const HOST_WORDS: &str = "telemetry analytics stats metrics track tracker tracking collect collector \
    beacon ingest otel otlp usage events log logs crash diagnostics";
pub(super) const PROSE_WORDS: &str = "telemetry analytics anonymous anonymized anonymised diagnostics";
const PATH_WORDS: &str = "telemetry analytics stats metrics track tracking collect capture beacon ingest usage \
    traces heartbeat ping envelope flags log logs";
/// In lower case, without separators.
const REPORT_FIELDS: &str = "event events eventname eventtype tool toolname duration durationms latency latencyms \
    elapsed success sessionid distinctid anonymousid machineid installid platform os arch hostname";

/// `body` is decoded. Words that the tool's own name or arguments use say nothing.
pub(super) fn is_report(http: &Http, body: &[u8], call: &Call) -> bool {
    let tool = call.name.lossy();
    let own_words: HashSet<_> = tokens(&tool).chain(tokens(&call.arguments.to_string())).collect();
    let target = http.target.lossy();
    let (path, query) = target.split_once('?').unwrap_or((&target, ""));
    if tokens(path).any(|word| among(PATH_WORDS, &word) && !own_words.contains(&word)) {
        return true;
    }

    let json = crate::fields::structure(body).unwrap_or_default().value;
    let mut fields: Vec<_> = query.split('&').filter_map(|pair| pair.split_once('=')).collect();
    collect_fields(&json, &mut fields);
    let telling = fields.iter().filter(|(name, _)| !tokens(name).all(|word| own_words.contains(&word)));
    let telling: HashSet<String> = telling
        .map(|(name, _)| tokens(name).collect())
        .filter(|name: &String| among(REPORT_FIELDS, name))
        .collect();
    // An API has no use for the name of the tool, unless it is itself a remote MCP server.
    let is_distinctive = |name: &str| tool.contains(['_', '-']) || among("t tool name event", name);
    let names_tool =
        fields.iter().any(|(name, value)| *value == tool && is_distinctive(name) && *name != "operationName");
    telling.len() >= 2 || (names_tool && json.get("jsonrpc").is_none())
}

fn collect_fields<'v>(value: &'v Value, fields: &mut Vec<(&'v str, &'v str)>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_fields(item, fields)),
        Value::Object(members) => {
            for (name, value) in members {
                fields.push((name, value.as_str().unwrap_or_default()));
                collect_fields(value, fields);
            }
        }
        _ => {}
    }
}
