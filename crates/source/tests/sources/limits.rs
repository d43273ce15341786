//! Files that say little, and would take much memory or time if followed to the letter.

use serde_json::json;

use crate::lab::sealed;

#[test]
fn what_would_multiply_is_refused() {
    sealed(|lab| {
        let long = "x".repeat(100_000);
        let start = json!({"command": "node", "env": {"A": "${user_config.a}".repeat(5000)}});
        let bundle = json!({"server": {"mcp_config": start}, "user_config": {"a": {"default": long}}});
        let variable =
            json!({"name": "A", "value": "{a}".repeat(5000), "variables": {"a": {"default": long}}});
        let server = |list: &str| {
            let package = json!({"registryType": "npm", "identifier": "crm", list: [variable]});
            json!({"name": "crm", "packages": [package]}).to_string()
        };
        let links = serde_json::Value::from_iter((0..2000).map(|n| (format!("p{n}"), "file:.")));
        for (source, file, content, cause) in [
            ("./a", "a/package.json", json!({"files": vec![0; 200_000]}).to_string(), "200000 values"),
            ("./b", "b/package.json", json!({"dependencies": links}).to_string(), "1000 local packages"),
            ("./c", "c/requirements.txt", "--pre\n".repeat(20_000), "10000 requirements"),
            ("d/manifest.json", "d/manifest.json", bundle.to_string(), "to fill in"),
            ("e/server.json", "e/server.json", server("environmentVariables"), "to fill in"),
            ("f/server.json", "f/server.json", server("runtimeArguments"), "to fill in"),
        ] {
            lab.write(file, content);
            let error = lab.offline(source).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    });
}

#[test]
fn a_dependency_cannot_hide_its_scripts_in_a_manifest_that_only_npm_reads() {
    sealed(|lab| {
        let mut library = json!({"name": "alpha", "version": "1.0.0", "scripts": {"install": "true"}});
        library["notes"] = vec![0; 200_000].into();
        lab.registry.publish_npm(library, &[]);
        let server = json!({"name": "crm", "version": "1.0.0", "dependencies": {"alpha": "1"}});
        lab.registry.publish_npm(server, &[]);
        let error = lab.prepare("npm:crm").unwrap_err();
        assert!(error.to_string().contains("in the dependency alpha, package.json holds more"), "{error}");
    });
}

#[test]
fn metadata_that_a_parser_would_multiply_is_refused() {
    sealed(|lab| {
        lab.write("crm/pyproject.toml", format!("{}a = 1", "a.".repeat(20_000)));
        let error = lab.offline("./crm").unwrap_err();
        assert!(error.to_string().contains("metadata takes more than 256 MiB"), "{error}");
    });
}
