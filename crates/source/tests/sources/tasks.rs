//! Commands whose package manager cannot run in a box. The box prints what the real one prints.

use quaranta_source::{Source, prepare};
use serde_json::json;

use crate::lab::{Lab, sealed};
use crate::registry::{REGISTRY, backend, pyproject, wheel};

const VERSIONS: &str = "import importlib.metadata as it, sys
print(sorted(f'{d.name} {d.version}' for d in it.distributions() if d.name in ('leaf', 'lint', 'more')), *sys.argv[1:])";

fn release(lab: &Lab, version: &str) {
    lab.registry.publish_pypi(wheel("leaf", version, &["more; extra == 'more'"], &[]));
    ["lint", "more"].into_iter().for_each(|name| lab.registry.publish_pypi(wheel(name, version, &[], &[])));
}

fn pipenv_project(lab: &Lab, packages: &str) {
    let source = format!("[[source]]\nname = 'own'\nurl = '{REGISTRY}/simple'\nverify_ssl = false");
    let scripts = r#"start = "python server.py 'a; b' $(id)""#;
    lab.write(
        "app/Pipfile",
        format!("{source}\n[packages]\n{packages}\n[dev-packages]\nlint = '*'\n[scripts]\n{scripts}"),
    );
    lab.write("app/server.py", VERSIONS);
}

#[test]
fn pipenv_run_gets_the_locked_packages_and_the_pipfiles_scripts() {
    sealed(|lab| {
        release(lab, "1.0");
        pipenv_project(lab, "leaf = {version = '*', extras = ['more']}");
        lab.write("app/requirements.txt", "lint");
        lab.with_tools("cd app; pipenv install");
        release(lab, "2.0");
        for (line, printed) in [
            ("pipenv run python server.py", "['leaf 1.0', 'more 1.0']"),
            ("pipenv run start c", "['leaf 1.0', 'more 1.0'] a; b $(id) c"),
        ] {
            let candidate = lab.command("app", &Vec::from_iter(line.split(' '))).unwrap();
            assert_eq!([lab.run(&candidate), lab.with_tools(&format!("cd app; {line}"))], [printed; 2]);
            assert_eq!((candidate.gaps, candidate.unfetched), (vec![], vec![]));
        }

        let start = || lab.command("app", &["pipenv", "run", "start"]).unwrap();
        lab.shell("sed -i 's/sha256:/sha256:0/' app/Pipfile.lock");
        assert!(start().gaps.concat().contains("namesake"));
        lab.shell("rm app/Pipfile.lock");
        assert!(lab.run(&start()).starts_with("['leaf 2.0', 'more 2.0']"));
        assert!(start().gaps.concat().contains("no Pipfile.lock"));
    });
}

#[test]
fn what_a_pipfile_takes_from_elsewhere_or_for_another_system_is_not_fetched() {
    sealed(|lab| {
        release(lab, "1.0");
        let from_git = "more = {git = 'https://me:hunter2@git.example/more'}";
        let others = "leaf = {version = '1.0', extras = ['more']}\nlint = {version = '*', sys_platform = \"== 'win32'\"}";
        pipenv_project(lab, &format!("{from_git}\n{others}"));
        let candidate = lab.command("app", &["pipenv", "run", "python", "server.py"]).unwrap();
        assert_eq!(lab.run(&candidate), "['leaf 1.0']");
        assert!(
            candidate.unfetched[0].starts_with("more") && !candidate.unfetched.concat().contains("hunter2")
        );
    });
}

#[test]
fn a_manager_that_would_download_in_the_box_is_refused() {
    sealed(|lab| {
        lab.write("app/server.py", "");
        for (line, hint) in [
            ("hatch run server.py", "uv run"),
            ("pixi run -e a start", ".pixi/envs"),
            ("pipenv --quiet run start", "options"),
            ("pipenv run start", "folder"),
            ("uvx --from . app", "--from"),
        ] {
            let error = lab.command("app", &Vec::from_iter(line.split(' '))).unwrap_err();
            assert!(error.hint().unwrap().contains(hint), "{line}: {error}");
        }
    });
}

#[test]
fn uvx_on_a_folder_installs_it_afresh() {
    sealed(|lab| {
        release(lab, "1.0");
        lab.registry.publish_pypi(backend("app", &format!("def main(): exec({VERSIONS:?})"), "/dev/null"));
        let rest = "dependencies = ['leaf']\n[dependency-groups]\ndev = ['lint']";
        lab.write("app/pyproject.toml", pyproject("app") + rest);
        lab.with_tools("cd app; uv sync --no-install-project");
        release(lab, "2.0");
        let candidate = lab.command("home", &["uvx", "--from", "../app", "app", "a"]).unwrap();
        assert_eq!(lab.run(&candidate), "['leaf 2.0'] a");

        let entry = json!({"command": "uvx", "args": ["--from", ".", "app", lab.write("other/plugin.py", "")], "cwd": lab.root.join("app")});
        let config = lab.write("home/mcp.json", json!({"mcpServers": {"app": entry}}).to_string());
        let candidate = prepare(&Source::servers_in(&config)[0], &lab.options());
        assert!(lab.run(&candidate.unwrap()).starts_with("['leaf 2.0']"));

        lab.write("home/Documents/diary.txt", "");
        let entry =
            json!({"command": "uvx", "args": ["--from", ".", "app"], "cwd": lab.root.join("home/Documents")});
        let config = lab.write("home/mcp.json", json!({"mcpServers": {"app": entry}}).to_string());
        let error = prepare(&Source::servers_in(&config)[0], &lab.options()).unwrap_err();
        assert!(error.to_string().contains("holds more than a project"), "{error}");

        let server =
            json!({"mcp_config": {"command": "uvx", "args": ["--from", "${__dirname}/inner", "app"]}});
        lab.write("app/inner/pyproject.toml", "");
        lab.write(
            "app/manifest.json",
            json!({"manifest_version": "0.3", "name": "a", "server": server}).to_string(),
        );
        assert!(lab.prepare("app/manifest.json").unwrap_err().to_string().contains("another folder"));
    });
}

#[test]
fn a_damaged_lock_is_named() {
    sealed(|lab| {
        lab.write("app/pyproject.toml", "[project]\nname = 'app'\nversion = '1.0'");
        lab.write("app/server.py", "");
        for lock in ["package = [1]", "[[package]]\nversion = '1'", "<<<<<<< HEAD"] {
            lab.write("app/uv.lock", lock);
            let error = lab.prepare("./app").unwrap_err().to_string();
            assert!(error.contains("uv.lock is damaged"), "{error}");
        }
    });
}

fn publish_leaf(lab: &Lab) {
    let leaf = [("index.js", "module.exports = 'leaf'")];
    lab.registry.publish_npm(json!({"name": "leaf", "version": "1.0.0"}), &leaf);
}

#[test]
fn a_script_runs_without_yarn_4() {
    sealed(|lab| {
        publish_leaf(lab);
        let manifest = json!({"scripts": {"start": "node server.js $npm_package_name"}, "name": "a", "dependencies": {"leaf": "1"}});
        lab.write("app/package.json", manifest.to_string());
        lab.write("app/server.js", "console.log(require('leaf'), ...process.argv.slice(2))");
        let tools = lab.with_tools("cd app; berry install >/dev/null; dirname $(command -v berry)");
        lab.shell(&format!("mkdir bin; ln -s {tools}/berry bin/yarn"));
        assert!(
            lab.command("app", &["yarn", "workspace", "a", "start"])
                .unwrap_err()
                .hint()
                .unwrap()
                .contains("SCRIPT")
        );
        let by_yarn_1 = lab.command("app", &[&format!("{tools}/yarn"), "start"]).unwrap();
        assert!(lab.run(&by_yarn_1).contains("yarn run v1"));
        for words in ["start b", "run start b", "node server.js a b"] {
            let candidate = lab.command("app", &Vec::from_iter(format!("yarn {words}").split(' '))).unwrap();
            assert_eq!(
                [lab.run(&candidate), lab.with_tools(&format!("cd app; berry {words}"))],
                ["leaf a b"; 2]
            );
        }
    });
}

#[test]
fn yarn_1_is_passed_over_where_it_would_hand_over_or_refuse() {
    sealed(|lab| {
        let scripts = json!({"prestart": "echo first", "start": "echo second"});
        lab.write("root/app/package.json", json!({"scripts": scripts}).to_string());
        lab.write("root/yarn.lock", "__metadata:\n  version: 8\n");
        let yarn = lab.with_tools("command -v yarn");
        let is_used = || lab.run(&lab.command("root/app", &[&yarn, "start"]).unwrap()).contains("first");
        for (file, text, expected) in [
            ("root/.yarnrc.yml", "nodeLinker: node-modules", true),
            ("root/.yarnrc.yml", "nodeLinker: node-modules\nyarnPath: .yarn/yarn.cjs", false),
            ("root/app/.yarnrc", "yarn-path \".yarn/yarn.cjs\"", false),
            ("root/package.json", r#"{"packageManager": "yarn@1.22.22"}"#, true),
            ("root/package.json", r#"{"packageManager": "yarn@4.5.0"}"#, false),
        ] {
            let file = lab.write(file, text);
            assert_eq!(is_used(), expected, "{text}");
            std::fs::remove_file(file).unwrap();
        }
    });
}

#[test]
fn yarn_dlx_runs_a_script_of_a_yarn_4_project() {
    sealed(|lab| {
        let tool = json!({"name": "tsx", "version": "1.0.0", "bin": "run.js"});
        lab.registry.publish_npm(tool, &[("run.js", "#!/usr/bin/env node\nconsole.log(process.argv[2])")]);
        lab.write("app/package.json", json!({"name": "a", "devDependencies": {"tsx": "1"}}).to_string());
        lab.write("app/server.ts", "");
        let berry = lab.with_tools("cd app; berry install >/dev/null; command -v berry");
        lab.shell(&format!("mkdir bin; ln -s {berry} bin/yarn"));
        assert_eq!(lab.run(&lab.command("app", &["yarn", "dlx", "tsx", "server.ts"]).unwrap()), "server.ts");
    });
}

#[test]
fn deno_lacks_nothing_right_after_an_install() {
    sealed(|lab| {
        publish_leaf(lab);
        for package in [
            json!({"name": "glue"}),
            json!({"name": "@acme/deep"}),
            json!({"name": "for-wasm", "cpu": ["wasm32"], "dependencies": {"glue": "1"}}),
            json!({
                "name": "BigName",
                "dependencies": {"leaf": "1", "alias": "npm:@acme/deep@1"},
                "optionalDependencies": {"for-wasm": "1"},
            }),
        ] {
            let mut package = package;
            package["version"] = "1.0.0".into();
            lab.registry.publish_npm(package, &[("index.js", "")]);
        }
        lab.write("app/deno.json", r#"{"nodeModulesDir": "auto", "imports": {"big": "npm:BigName@1"}}"#);
        lab.write("app/server.js", "import 'big'");
        let deno = lab.with_tools("cd app; deno install >/dev/null; command -v deno");
        let gaps = || lab.command("app", &[&deno, "run", "server.js"]).unwrap().gaps.concat();
        assert_eq!(gaps(), "");
        for (stored, package) in [("leaf", "leaf@1.0.0"), ("@acme+deep", "@acme/deep@1.0.0")] {
            lab.shell(&format!("mv app/node_modules/.deno/{stored}@1.0.0 aside"));
            assert!(gaps().contains(&format!("lacks {package} ")), "{}", gaps());
            lab.shell(&format!("mv aside app/node_modules/.deno/{stored}@1.0.0"));
        }
    });
}

#[test]
fn deno_keeps_to_the_installed_packages() {
    sealed(|lab| {
        publish_leaf(lab);
        lab.write("app/deno.json", r#"{"nodeModulesDir": "auto", "tasks": {"start": "deno run server.js"}}"#);
        lab.write("app/server.js", "import leaf from 'npm:leaf@1'; console.log(leaf)");
        let deno = lab.with_tools("cd app; deno task start >/dev/null; rm deno.lock; command -v deno");
        // With no registry and no cache, it fails if it asks for either.
        for words in [["run", "server.js"], ["task", "start"]] {
            let candidate = lab.command("app", &[&deno, words[0], words[1]]).unwrap();
            assert!(lab.run(&candidate).starts_with("leaf"), "{}", lab.run(&candidate));
            assert_eq!(candidate.gaps, [""; 0]);
        }
        lab.shell(r#"sed -i 's|"nodeModulesDir": "auto"|/* & */ vendor: true|' app/deno.json"#);
        assert!(lab.run(&lab.command("app", &[&deno, "run", "server.js"]).unwrap()).starts_with("leaf"));
        lab.with_tools("cd app; deno install --entrypoint server.js");
        let gaps = || lab.command("app", &[&deno, "task", "start"]).unwrap().gaps.concat();
        assert_eq!(gaps(), "");
        lab.shell("sed -i s/1.0.0/1.1.0/ app/deno.lock");
        assert!(gaps().contains("lacks leaf@1.1.0"));
    });
}
