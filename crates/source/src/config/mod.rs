//! The config files of MCP clients.

pub mod document;
mod entry;
mod installed;
mod places;
mod secrets;
#[cfg(test)]
mod tests;
mod variables;
mod wrappers;

use std::path::{Path, PathBuf};

use serde_json::Value;

pub use entry::from_command;
pub use installed::installed_configs;
pub use places::holds_more_than_code;
pub use secrets::address_alone;
pub use wrappers::take_folder_option;

use crate::error::Result;
use crate::spec::Kind;
use crate::{Source, SourceError, files};

const MAX_SERVERS: usize = 500;
/// Where the clients keep their servers.
const TABLES: [&str; 8] = [
    "/mcpServers",
    "/servers",
    "/mcp_servers",
    "/context_servers",
    "/mcp/servers",
    "/mcp.servers",
    "/settings/mcp/servers",
    "/customizations/vscode/mcp/servers",
];

/// Where an entry stands.
struct Origin<'a> {
    file: &'a Path,
    /// The folder in which the client would start it.
    project: PathBuf,
}

/// Every server that `document` lists, in its order. A broken entry fails when it is prepared.
pub fn servers(file: &Path, document: &Value) -> Result<Vec<Source>> {
    let wrapped = is_bare_table(document).then(|| serde_json::json!({"mcpServers": document}));
    let document = wrapped.as_ref().unwrap_or(document);
    let projects = document["projects"].as_object().into_iter().flatten();
    let scopes = projects.map(|(folder, scope)| (PathBuf::from(folder), scope));
    let mut found = Vec::new();
    for (project, scope) in [(project_of(file), document)].into_iter().chain(scopes) {
        let origin = Origin { file, project };
        for (pointer, table) in TABLES.iter().filter_map(|pointer| Some((pointer, scope.pointer(pointer)?))) {
            let entries: Vec<_> = match table {
                Value::Null => continue,
                Value::Object(entries) => {
                    entries.iter().map(|(name, entry)| (name.as_str(), entry)).collect()
                }
                Value::Array(entries) => {
                    entries.iter().map(|entry| (entry["name"].as_str().unwrap_or("unnamed"), entry)).collect()
                }
                _ => {
                    let (file, field) = (files::name(file), &pointer[1..]);
                    return Err(SourceError::new(format!("{file}: `{field}` is not a table of servers"))
                        .with_hint(format!(r#"write it as "{field}": {{"NAME": {{"command": ...}}}}"#)));
                }
            };
            if found.len() + entries.len() > MAX_SERVERS {
                let message = format!("{} lists more than {MAX_SERVERS} servers", files::name(file));
                return Err(SourceError::new(message).with_hint("split the file"));
            }
            let read = entries.into_iter().map(|(name, entry)| entry::read(name, entry, &origin));
            found.extend(read.map(|configured| Source(Kind::Configured(Box::new(configured)))));
        }
    }
    Ok(found)
}

/// As a plugin's `.mcp.json` has it, and as `fastmcp install mcp-json` prints it.
fn is_bare_table(document: &Value) -> bool {
    let is_entry =
        |entry: &Value| entry["command"].is_string() || entry["url"].is_string() && entry["type"].is_string();
    document.as_object().is_some_and(|entries| !entries.is_empty() && entries.values().all(is_entry))
}

/// `.vscode/mcp.json` and its like belong to the folder above.
fn project_of(file: &Path) -> PathBuf {
    let folder = file.parent().unwrap_or(file);
    let is_clients =
        [".vscode", ".cursor", ".zed", ".codex", ".claude"].iter().any(|it| folder.ends_with(it));
    folder.parent().filter(|_| is_clients).unwrap_or(folder).to_owned()
}
