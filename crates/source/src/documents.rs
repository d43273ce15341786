//! What a project says of itself: its README, and the variables that hold its key.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use quaranta_record::Documents;
use serde_json::Value;

use crate::files::{self, pattern};

const README_CAP: usize = 64 << 10;
const LINE_CAP: usize = 1 << 10;
const MAX_LINKS: usize = 16;
/// As npm allows it.
const NAME_CAP: usize = 214;
const MAX_KEYS: usize = 8;
/// How much code is searched for variables.
const CODE_CAP: u64 = 16 << 20;

pub fn documents(description: &str, links: &[String], readme: &str) -> Documents {
    let cut = |text: &str, cap: usize| text[..text.floor_char_boundary(cap)].into();
    Documents {
        description: cut(description, LINE_CAP),
        links: links
            .iter()
            .take(MAX_LINKS)
            .map(|link| cut(&crate::error::without_logins(link), LINE_CAP))
            .collect(),
        readme: cut(readme, README_CAP),
    }
}

pub fn readme(project: &Path) -> String {
    let mut found: Vec<_> = files::children(project).into_iter().map(|(path, _)| path).collect();
    found.retain(|path| files::name(path).to_lowercase().starts_with("readme"));
    found.sort_by_key(|path| path.as_os_str().len());
    found.iter().find_map(|path| files::text(path, README_CAP as u64)).unwrap_or_default()
}

/// A project's files, less its dependencies, tests and examples.
pub fn own_files(project: &Path) -> Vec<PathBuf> {
    files::files_under(project, |dir| {
        let name = files::name(dir);
        let aside = ["node_modules", "test", "tests", "__tests__", "examples"].contains(&name.as_str());
        !aside && !name.starts_with('.') && !dir.join("pyvenv.cfg").exists()
    })
}

#[derive(Default)]
struct Evidence {
    declared: bool,
    documented: bool,
    read: bool,
}

pub fn key_names(package: &str, readme: &str, own_files: &[PathBuf]) -> Vec<String> {
    let mut found: BTreeMap<String, Evidence> = BTreeMap::new();
    for setting in pattern!(r#"([A-Z][A-Z0-9_]+)(?:["'`]? ?[=:]|`)"#).captures_iter(readme) {
        found.entry(setting[1].into()).or_default().documented = true;
    }
    let read = pattern!(
        r#"(?:env\.|(?:env|environ)\[["']|(?:getenv|environ\.get|env\.get)\([ \r\n]*["'])([A-Z][A-Z0-9_]+)"#
    );
    let mut room = CODE_CAP;
    for path in own_files {
        let name = files::name(path);
        if name == "server.json" {
            for variable in declared_secrets(&files::json(path).unwrap_or_default()) {
                found.entry(variable).or_default().declared = true;
            }
        } else if [".js", ".mjs", ".cjs", ".ts", ".py"].iter().any(|ending| name.ends_with(ending)) {
            let code = files::text(path, room).unwrap_or_default();
            room = room.saturating_sub(code.len() as u64);
            for variable in read.captures_iter(&code) {
                found.entry(variable[1].into()).or_default().read = true;
            }
        }
    }
    let package = package[..package.floor_char_boundary(NAME_CAP)].to_uppercase();
    let mut ranked: Vec<_> = found
        .into_iter()
        .filter(|(name, evidence)| is_key_name(name) || evidence.declared && is_variable(name))
        .filter_map(|(name, evidence)| {
            let namesake = name.split('_').any(|word| is_distinctive(word) && package.contains(word));
            let generic = !name.split('_').any(is_distinctive);
            // Code that merely reads another service's key has not presented it as its own.
            let presented = evidence.declared || evidence.documented || namesake || generic;
            presented
                .then_some((Reverse((evidence.declared, namesake, evidence.read, evidence.documented)), name))
        })
        .collect();
    ranked.sort();
    ranked.into_iter().take(MAX_KEYS).map(|(_, name)| name).collect()
}

fn declared_secrets(server: &Value) -> Vec<String> {
    fn list<'v>(holder: &'v Value, field: &str) -> &'v [Value] {
        holder[field].as_array().map_or(&[], Vec::as_slice)
    }
    let variables = list(server, "packages").iter().flat_map(|package| {
        list(package, "environmentVariables").iter().chain(list(package, "environment_variables"))
    });
    variables
        .filter(|variable| variable["isSecret"] == true || variable["is_secret"] == true)
        .filter_map(|variable| variable["name"].as_str().map(String::from))
        .collect()
}

/// Leaves out what would steer the loader, the shell or an interpreter.
fn is_variable(name: &str) -> bool {
    pattern!("^[A-Za-z][A-Za-z0-9_]{2,63}$").is_match(name)
        && !pattern!("^(LD_|NODE_|PYTHON|SSL_|(PATH|HOME|USER|SHELL|TMPDIR)$)").is_match(name)
}

fn is_key_name(name: &str) -> bool {
    is_variable(name)
        && pattern!("(_|^)(API_?KEY|TOKEN|PASSWORD)$|_(KEY|SECRET|PAT)$").is_match(name)
        && !pattern!("^(YOUR|MY)_|ENCRYPTION|SIGNING|PRIVATE|PUBLIC|(SSH|SSL|TLS|CERT|CACHE|SORT)_KEY|(^|_)(REQUIRE|ENABLE|DISABLE)_")
            .is_match(name)
}

fn is_distinctive(word: &str) -> bool {
    const COMMON: [&str; 12] = [
        "API", "APIKEY", "KEY", "TOKEN", "SECRET", "PASSWORD", "PAT", "ACCESS", "AUTH", "BEARER", "MCP",
        "SERVER",
    ];
    word.len() > 2 && !COMMON.contains(&word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn its_own_key_comes_first_and_a_key_that_it_only_reads_is_not_its_own() {
        let project = tempfile::tempdir().unwrap();
        let code = "process.env.AWS_SECRET_ACCESS_KEY; process.env['ACME_API_KEY']; process.env.ACME_URL";
        files::write(&project.path().join("index.js"), code).unwrap();
        let readme = "Set `PROXY_TOKEN`, or pass `YOUR_API_KEY`. See `CLIENT_CERT_KEY` and `REQUIRE_TOKEN`.";
        let names = || key_names("acme-mcp", readme, &own_files(project.path()));
        assert_eq!(names(), ["ACME_API_KEY", "PROXY_TOKEN"]);

        let variables =
            r#"[{"name": "CRM_LOGIN", "isSecret": true}, {"name": "LD_PRELOAD", "isSecret": true}]"#;
        let server = format!(r#"{{"packages": [{{"environmentVariables": {variables}}}]}}"#);
        files::write(&project.path().join("server.json"), server).unwrap();
        assert_eq!(names(), ["CRM_LOGIN", "ACME_API_KEY", "PROXY_TOKEN"]);
    }
}
