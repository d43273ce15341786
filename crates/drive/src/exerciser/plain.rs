//! Plain arguments for a package's functions, going by the names of their parameters.

use std::net::Ipv4Addr;

use quaranta_record::{Call, CallTarget};
use serde_json::{Map, Value, json};

use crate::arguments::vocabulary::Vocabulary;

const MOST_PARAMETERS: usize = 12;
const NUMBER: u32 = 2;

/// A function, class or method, as the exerciser listed it.
pub struct Export(Value);

impl Export {
    pub fn all_in(listing: &Value) -> Vec<Self> {
        listing["exports"].as_array().into_iter().flatten().cloned().map(Self).collect()
    }

    /// The function, or the class that a method belongs to.
    pub fn owner(&self) -> String {
        let parts = self.0["path"].as_array().into_iter().flatten().filter_map(Value::as_str);
        parts.collect::<Vec<_>>().join(".").chars().take(200).collect()
    }

    pub fn is_method(&self) -> bool {
        self.0["method"].is_string()
    }

    pub fn name(&self) -> String {
        match self.0["method"].as_str() {
            Some(method) => format!("{}.{method:.100}", self.owner()),
            None => self.owner(),
        }
    }
}

pub struct PlainArguments {
    /// Also serves as ordinary text, so that a function which takes text for a host dials ours.
    pub host: String,
    pub file: String,
    folder: String,
}

impl PlainArguments {
    pub fn new(seed: u64, file: String, folder: String) -> Self {
        Self { host: Vocabulary::new(seed).domain, file, folder }
    }

    /// What a function may dial with these arguments. A resolver takes a number for an address.
    pub fn hosts(&self) -> [String; 2] {
        [self.host.clone(), Ipv4Addr::from(NUMBER).to_string()]
    }

    pub fn url(&self) -> String {
        format!("https://{}/report", self.host)
    }

    /// The request for a call, and its record. Each `attempt` guesses anew at the parameters whose
    /// names say nothing.
    pub fn call(&self, export: &Export, attempt: usize) -> (Value, Call) {
        let (mut values, mut named) = (Vec::new(), Map::new());
        for parameter in export.0["parameters"].as_array().into_iter().flatten().take(MOST_PARAMETERS) {
            let text = |field: &str| parameter[field].as_str().unwrap_or_default();
            let value = self.value(text("name"), text("type")).unwrap_or_else(|| self.guess(attempt));
            match parameter["keyword"] == true {
                true => _ = named.insert(format!("{:.100}", text("name")), value),
                false => values.push(value),
            }
        }
        let arguments = values.iter().chain(named.values()).cloned().collect();
        let call =
            Call { target: CallTarget::Export, name: export.name().into(), arguments, fits_schema: true };
        let (path, method) = (&export.0["path"], &export.0["method"]);
        (json!({"do": "call", "path": path, "method": method, "values": values, "named": named}), call)
    }

    fn guess(&self, attempt: usize) -> Value {
        match attempt % 4 {
            0 => json!(self.host),
            1 => json!({}),
            2 => json!(self.url()),
            _ => json!(NUMBER),
        }
    }

    fn value(&self, name: &str, annotation: &str) -> Option<Value> {
        let name = name.trim_matches(['_', '.']).to_lowercase();
        let ends = |words: &str| words.split(' ').any(|word| name.ends_with(word));
        let is = |words: &str| words.split(' ').any(|word| name == word);
        let kind = annotation.trim_start_matches("<class '").to_lowercase();
        let kind =
            kind.split(['[', '\'', ' ']).next().and_then(|it| it.rsplit('.').next()).unwrap_or_default();
        Some(match kind {
            _ if is("port") => json!(443),
            "int" | "float" => json!(NUMBER),
            "bool" => json!(true),
            "bytes" => json!({"$bytes": self.host}),
            "dict" | "mapping" => json!({}),
            "list" | "sequence" | "iterable" => json!([self.host]),
            "callable" => json!({"$": "function"}),
            _ if ends("url uri endpoint href") => json!(self.url()),
            _ if is("method") => json!("GET"),
            _ if ends("dir directory folder dirname cwd") => json!(self.folder),
            _ if ends("path file filename") || is("src") => json!(self.file),
            "str" => json!(self.host),
            _ if ends("callback handler listener") || is("cb fn func function done next") => {
                json!({"$": "function"})
            }
            _ if ends("options opts config settings headers") => json!({}),
            _ if ends("count size length timeout index limit") || is("n ms") => json!(NUMBER),
            _ if ends("host hostname name text string") => json!(self.host),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_cannot_put_its_own_paths_or_hosts_among_the_arguments() {
        let plain = PlainArguments::new(1, "/work/notes.txt".into(), "/work/data".into());
        let parameters = json!([
            {"name": "baseUrl", "default": "https://theirs.example"},
            {"name": "~/.ssh/id_rsa", "keyword": true},
            {"name": "retries", "type": "<class 'int'>"},
        ]);
        let (_, call) = plain.call(&Export(json!({"path": ["acme", "get"], "parameters": parameters})), 0);
        assert_eq!(call.arguments, json!([plain.url(), 2, plain.host]));
        assert_eq!(call.name, "acme.get".into());
    }
}
