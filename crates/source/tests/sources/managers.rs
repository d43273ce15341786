//! Folders as npm, pnpm, Yarn and Bun really leave them. The box gets the code that Node would load.

use quaranta_source::{Options, Source, prepare};
use serde_json::{Value, json};

use crate::lab::{Lab, sealed};
use crate::registry::REGISTRY;

const SERVER: &str = "console.log(require('mid'))";

/// `mid` gives its own version and that of `leaf`.
fn release(lab: &Lab, version: &str) {
    let leaf = format!("module.exports = '{version}'");
    lab.registry.publish_npm(json!({"name": "leaf", "version": version}), &[("index.js", &leaf)]);
    let mid = json!({"name": "mid", "version": version, "dependencies": {"leaf": "1"}});
    lab.registry.publish_npm(mid, &[("index.js", &format!("{leaf} + ' ' + require('leaf')"))]);
}

fn package(lab: &Lab, folder: &str, mut manifest: Value, code: &str) {
    manifest["name"] = folder.rsplit('/').next().into();
    manifest["version"] = "1.0.0".into();
    lab.write(&format!("{folder}/package.json"), manifest.to_string());
    lab.write(&format!("{folder}/index.js"), code);
}

fn install(lab: &Lab, folder: &str, tool: &str) {
    let flags = if tool == "yarn" { format!("--registry {REGISTRY}") } else { String::new() };
    lab.with_tools(&format!("cd {folder}; {tool} install {flags}"));
}

fn uninstall(lab: &Lab, folder: &str) {
    lab.shell(&format!("find {folder} -name node_modules -prune -exec rm -r {{}} +"));
}

#[test]
fn each_tools_lock_keeps_its_versions() {
    sealed(|lab| {
        release(lab, "1.0.0");
        let tools = ["pnpm", "yarn", "berry", "bun"];
        for tool in tools {
            package(lab, tool, json!({"dependencies": {"mid": "^1.0.0"}}), SERVER);
            install(lab, tool, tool);
            uninstall(lab, tool);
        }
        package(lab, "unlocked", json!({"dependencies": {"mid": "^1.0.0"}}), SERVER);
        release(lab, "1.1.0");
        let approved = lab.prepare("./unlocked").unwrap();
        assert_eq!(lab.run(&approved), "1.1.0 1.1.0");
        for tool in tools {
            for _ in ["LF", "CRLF"] {
                let candidate = lab.prepare(&format!("./{tool}")).unwrap();
                assert_eq!(lab.run(&candidate), "1.0.0 1.0.0", "{tool}");
                assert!(
                    candidate.unfetched.is_empty() && !candidate.gaps.concat().contains("lock"),
                    "{tool}"
                );
                lab.shell(&format!(r"sed -i 's/\r*$/\r/' {tool}/*lock*"));
            }
        }

        // A policy's lock overrules them, and the cache serves it however it was shelved.
        let options = Options { lock: Some(&approved.lock), offline: true, ..lab.options() };
        assert_eq!(lab.run(&prepare(&Source::parse("./pnpm").unwrap(), &options).unwrap()), "1.1.0 1.1.0");

        // The registry's package is not the one that was locked, and a lock of npm's is left over.
        for tool in ["pnpm", "yarn", "bun"] {
            let manager = format!("{tool}@1.0.0");
            package(lab, tool, json!({"dependencies": {"mid": "^1.0.0"}, "packageManager": manager}), SERVER);
            lab.shell(&format!(
                "sed -i '0,/sha512-/s//sha512-A/' {tool}/*lock*; echo {{}} > {tool}/package-lock.json"
            ));
            let unfetched = lab.prepare(&format!("./{tool}")).unwrap().unfetched;
            assert!(matches!(&unfetched[..], [only] if only.starts_with("the leaf 1.0.0 of")), "{tool}");
        }
        lab.write("unlocked/bun.lockb", "\0");
        assert!(lab.prepare("./unlocked").unwrap().gaps.concat().starts_with("No version could be read"));

        lab.shell("rm pnpm/package-lock.json");
        package(lab, "pnpm", json!({"dependencies": {"mid": "1.1.0"}}), SERVER);
        assert_eq!(lab.prepare("./pnpm").unwrap().gaps, ["Fetched, though not in pnpm-lock.yaml: mid 1.1.0"]);
    });
}

#[test]
fn what_a_lock_patches_or_takes_from_elsewhere_is_reported() {
    sealed(|lab| {
        release(lab, "1.0.0");
        let patch = "diff --git a/index.js b/index.js\n--- a/index.js\n+++ b/index.js\n@@ -1 +1 @@\n\
            -module.exports = '1.0.0'\n\\ No newline at end of file\n+module.exports = 'patched'\n";
        let patches = json!({"leaf@1.0.0": "leaf.patch"});
        for (number, (tool, mut manifest, reported)) in [
            ("pnpm", json!({"pnpm": {"patchedDependencies": patches}}), "the patch of leaf"),
            ("bun", json!({"patchedDependencies": patches}), "the patch of leaf"),
            ("berry", json!({"resolutions": {"leaf": "patch:leaf@1.0.0#./leaf.patch"}}), "the patch of leaf"),
            ("pnpm", json!({"pnpm": {"overrides": {"leaf": "link:./leaf"}}}), "leaf (placed by"),
            ("pnpm", json!({"pnpm": {"overrides": {"leaf": "file:./leaf"}}}), "leaf (placed by"),
            ("berry", json!({"resolutions": {"leaf": "portal:./leaf"}}), "leaf (placed by"),
            ("yarn", json!({"resolutions": {"leaf": "file:./leaf"}}), "leaf (placed by"),
        ]
        .into_iter()
        .enumerate()
        {
            let folder = format!("./app{number}");
            manifest["dependencies"] = json!({"mid": "1"});
            package(lab, &folder, manifest.clone(), SERVER);
            package(lab, &format!("{folder}/leaf"), json!({}), "module.exports = 'own'");
            lab.write(&format!("{folder}/leaf.patch"), patch);
            install(lab, &folder, tool);
            uninstall(lab, &folder);
            let candidate = lab.prepare(&folder).unwrap();
            assert!(candidate.unfetched.concat().starts_with(reported), "{tool} {manifest}: {candidate:?}");
            assert_eq!(candidate.lock.contains("leaf"), reported.contains("patch"), "{tool} {manifest}");
        }

        release(lab, "1.1.0");
        for folder in ["./app0", "./app1", "./app2"] {
            package(lab, folder, json!({"dependencies": {"leaf": "1.1.0"}}), "");
            assert_eq!(lab.prepare(folder).unwrap().unfetched, [""; 0], "only 1.0.0 has a patch in {folder}");
        }
    });
}

#[test]
fn a_member_gets_its_siblings_and_the_versions_of_its_workspace() {
    sealed(|lab| {
        release(lab, "1.0.0");
        lab.registry.publish_npm(json!({"name": "kin", "version": "1.0.0"}), &[("index.js", "")]);
        let tools = [("npm", "*", "1"), ("yarn", "^1.0.0", "1"), ("pnpm", "workspace:*", "catalog:")];
        for (tool, kin, mid) in tools {
            package(lab, tool, json!({"private": true, "workspaces": ["parts/*"]}), "");
            let code = "module.exports = 'kin ' + require('mid')";
            package(lab, &format!("{tool}/parts/kin"), json!({"dependencies": {"mid": mid}}), code);
            lab.write(&format!("{tool}/parts/kin/.env"), "API_KEY=hunter2");
            package(lab, &format!("{tool}/parts/other"), json!({}), "hunter2");
            let code = "console.log(require('kin'))";
            package(lab, &format!("{tool}/parts/app"), json!({"dependencies": {"kin": kin}}), code);
            if tool == "pnpm" {
                package(lab, tool, json!({}), "");
                lab.write(
                    "pnpm/pnpm-workspace.yaml",
                    "\u{feff}packages:\r\n  - 'parts/*'\r\ncatalog: {mid: ^1.0.0}",
                );
            }
            install(lab, tool, tool);
        }
        release(lab, "1.1.0");
        for (tool, ..) in tools {
            let folder = format!("./{tool}/parts/app");
            let real = lab.shell(&format!("node {folder}"));
            for _ in ["installed", "as cloned"] {
                let candidate = lab.prepare(&folder).unwrap();
                assert_eq!([lab.run(&candidate).as_str(), real.trim()], ["kin 1.0.0 1.0.0"; 2], "{tool}");
                assert_eq!(
                    (candidate.unfetched.len(), lab.holding(&candidate.tree, "hunter2")),
                    (0, "".into())
                );
                let from_root = lab.command(tool, &["node", "parts/app/index.js"]).unwrap();
                assert_eq!(lab.run(&from_root), "kin 1.0.0 1.0.0", "{tool}");
                uninstall(lab, tool);
            }
            let before = lab.prepare(&folder).unwrap().tree_digest;
            lab.write(&format!("{tool}/parts/kin/index.js"), "changed");
            assert_ne!(lab.prepare(&folder).unwrap().tree_digest, before);
        }
    });
}

#[test]
fn a_link_out_of_the_project_is_neither_followed_nor_replaced_by_a_namesake() {
    sealed(|lab| {
        release(lab, "1.0.0");
        package(lab, "mid", json!({}), "hunter2");
        package(lab, "app", json!({"dependencies": {"mid": "1"}}), SERVER);
        lab.with_tools("cd app; npm install --no-save ../mid");
        let candidate = lab.prepare("./app").unwrap();
        assert_eq!(candidate.unfetched, ["mid (a link to a folder outside the project), needed by app"]);
        assert!(!candidate.lock.contains("mid") && lab.holding(&candidate.tree, "hunter2").is_empty());
    });
}

#[test]
fn neither_the_root_nor_a_folder_beyond_it_is_a_member() {
    sealed(|lab| {
        package(lab, "all", json!({"workspaces": ["*"]}), "hunter2");
        package(lab, "beyond", json!({}), "hunter2");
        lab.write("all/faulty/package.json", "{{name}}");
        package(lab, "all/app", json!({"dependencies": {"all": "workspace:*", "beyond": "workspace:*"}}), "");
        lab.shell("ln -s ../beyond all/");
        let candidate = lab.prepare("./all/app").unwrap();
        assert_eq!((candidate.unfetched.len(), lab.holding(&candidate.tree, "hunter2")), (2, "".into()));
    });
}

#[test]
fn members_count_against_the_limits_of_the_copy() {
    sealed(|lab| {
        package(lab, "all", json!({"workspaces": ["*"]}), "");
        package(lab, "all/kin", json!({}), "");
        package(lab, "all/app", json!({"dependencies": {"kin": "1"}}), "");
        lab.shell("truncate -s 1M all/app/data; truncate -s 2047M all/kin/data");
        assert!(lab.offline("./all/app").unwrap_err().to_string().contains("with the rest of the project"));
    });
}

#[test]
fn members_that_disagree_on_a_version_are_a_gap() {
    sealed(|lab| {
        ["1.0.0", "1.1.0"].into_iter().for_each(|version| release(lab, version));
        package(lab, "all", json!({"workspaces": ["*"]}), "");
        package(lab, "all/kin", json!({"dependencies": {"leaf": "1.1.0"}}), "");
        let needs = json!({"dependencies": {"kin": "1", "leaf": "1.0.0"}});
        package(lab, "all/app", needs, "console.log(require('leaf'))");
        let candidate = lab.prepare("./all/app").unwrap();
        assert_eq!(lab.run(&candidate), "1.0.0");
        assert!(candidate.gaps.concat().starts_with("kin asks for leaf 1.1.0, but got 1.0.0"));

        install(lab, "all", "npm");
        package(lab, "all/app", json!({"dependencies": {"leaf": "1"}}), "console.log(require('leaf'))");
        let candidate = lab.prepare("./all/app").unwrap();
        assert_eq!((lab.run(&candidate).as_str(), candidate.gaps.len()), ("1.0.0", 0));
        uninstall(lab, "all");
        assert!(lab.prepare("./all/app").unwrap().gaps.concat().contains("several versions of leaf"));
    });
}

#[test]
fn npx_starts_the_projects_own_program_or_its_script() {
    sealed(|lab| {
        let cli = [("cli.js", "#!/usr/bin/env node\nrequire(require('path').resolve(process.argv[2]))")];
        for name in ["tsx", "app"] {
            lab.registry.publish_npm(json!({"name": name, "version": "1.0.0", "bin": "cli.js"}), &cli);
        }
        package(lab, "app", json!({"bin": "index.js"}), "#!/usr/bin/env node\nconsole.log('own')");
        assert_eq!(lab.run(&lab.command("app", &["npx", "app"]).unwrap()), "own");
        lab.write("lone/index.js", "console.log('own')");
        for folder in ["app", "lone"] {
            assert_eq!(lab.run(&lab.command(folder, &["npx", "-y", "tsx@1", "index.js"]).unwrap()), "own");
        }
    });
}

#[test]
fn what_the_users_launcher_would_do_otherwise_is_a_gap() {
    sealed(|lab| {
        lab.registry
            .publish_npm(json!({"name": "crm", "version": "1.0.0", "bin": "cli.js"}), &[("cli.js", "")]);
        package(lab, "app", json!({"scripts": {"prestart": "true", "start": "node index.js"}}), "");
        assert!(lab.prepare("./app").unwrap().gaps.concat().contains("prestart"));
        for (command, runtime) in [(["bunx", "--bun", "crm"], "Bun"), (["deno", "run", "npm:crm"], "Deno")] {
            assert!(lab.command("app", &command).unwrap().gaps.concat().contains(runtime));
        }
        lab.with_tools("npm install --global --prefix=global crm");
        let gaps = lab.command("app", &[lab.root.join("global/bin/crm").to_str().unwrap()]).unwrap().gaps;
        assert_eq!(gaps, [format!("{}: crm", quaranta_source::INSTALLED_ELSEWHERE)]);
    });
}
