//! Projects as uv really leaves them. The box prints what `uv run` prints.

use quaranta_source::{Candidate, Options, Source, prepare};
use serde_json::json;

use crate::lab::{Lab, sealed};
use crate::registry::{backend, pyproject, wheel};

const SERVER: &str = "import importlib.metadata as it
print(sorted(f'{d.name} {d.version}' for d in it.distributions() if d.name in ('leaf', 'lint', 'more')))";

fn release(lab: &Lab, version: &str) {
    lab.registry.publish_pypi(wheel("leaf", version, &["more; extra == 'more'"], &[]));
    ["lint", "more"].into_iter().for_each(|name| lab.registry.publish_pypi(wheel(name, version, &[], &[])));
}

fn project(lab: &Lab, folder: &str, rest: &str) {
    let name = folder.rsplit('/').next().unwrap();
    let head = format!("[project]\nname = '{name}'\nversion = '1.0'\nrequires-python = '>=3.9'\n");
    lab.write(&format!("{folder}/pyproject.toml"), head + rest);
    lab.write(&format!("{folder}/server.py"), SERVER);
}

/// Prepares first, since uv mends the folder's environment.
fn agrees(lab: &Lab, folder: &str, line: &str, printed: &str) -> Candidate {
    let candidate = lab.command(folder, &Vec::from_iter(line.split(' '))).unwrap();
    let real = lab.with_tools(&format!("cd {folder}; {line}"));
    assert_eq!([lab.run(&candidate), real], [printed; 2], "{line}: {:?}", candidate.gaps);
    assert_eq!(candidate.unfetched, [""; 0], "{line}");
    candidate
}

#[test]
fn the_options_of_uv_run_choose_what_is_installed() {
    sealed(|lab| {
        release(lab, "1.0");
        let groups = "[dependency-groups]\ndev = [{include-group = 'Style'}]\nstyle = ['lint']";
        project(
            lab,
            "app",
            &format!("dependencies = ['leaf']\noptional-dependencies.x = ['more']\n{groups}"),
        );
        lab.write("app/further.txt", "more==1.0");
        lab.with_tools("cd app; uv lock");
        release(lab, "2.0");
        for (line, printed) in [
            ("uv -q run server.py", "['leaf 1.0', 'lint 1.0']"),
            ("uv run --no-dev -m server", "['leaf 1.0']"),
            ("uv run --no-default-groups --extra x --script server.py", "['leaf 1.0', 'more 1.0']"),
            ("uv run --no-dev --all-extras --group style server.py", "['leaf 1.0', 'lint 1.0', 'more 1.0']"),
            ("uv run --no-dev --with-requirements further.txt server.py", "['leaf 1.0', 'more 1.0']"),
            ("uv run --no-project --with lint server.py", "['lint 2.0']"),
        ] {
            assert_eq!(agrees(lab, "app", line, printed).gaps, [""; 0], "{line}");
            lab.shell("rm -r app/.venv");
        }
        agrees(lab, "home", "uv --directory ../app run --no-dev server.py", "['leaf 1.0']");
    });
}

#[test]
fn an_environment_that_uv_would_mend_is_not_used() {
    sealed(|lab| {
        release(lab, "1.0");
        project(lab, "app", "dependencies = ['leaf']");
        lab.with_tools("cd app; uv sync");
        assert_eq!(agrees(lab, "app", "uv run server.py", "['leaf 1.0']").lock.lines().count(), 1);
        let approved = lab.prepare("./app").unwrap().lock;
        release(lab, "2.0");
        let with = |requirement| {
            lab.run(&lab.command("app", &["uv", "run", "--with", requirement, "server.py"]).unwrap())
        };
        assert_eq!([with("leaf==2.0"), with("leaf[more]")], ["['leaf 2.0']", "['leaf 1.0', 'more 2.0']"]);

        lab.write("app/tool.py", format!("# /// script\n# dependencies = ['lint']\n# ///\n{SERVER}"));
        lab.with_tools("cd app; uv lock --script tool.py");
        release(lab, "3.0");
        agrees(lab, "app", "uv run tool.py", "['lint 2.0']");
        agrees(lab, "app", "uv run python tool.py", "['leaf 1.0']");

        lab.with_tools("cd app; uv lock --upgrade --no-cache");
        let as_it_is = agrees(lab, "app", "uv run --no-sync server.py", "['leaf 1.0']");
        assert_eq!(as_it_is.gaps, [".venv was used, though it lacks leaf==3.0"]);
        let command = Source::command(&["uv", "run", "server.py"].map(String::from), &lab.root.join("app"));
        let guarded = prepare(&command.unwrap(), &Options { lock: Some(&approved), ..lab.options() });
        assert_eq!(lab.run(&guarded.unwrap()), "['leaf 1.0']");
        agrees(lab, "app", "uv run server.py", "['leaf 3.0']");

        lab.with_tools("cd app; uv sync --reinstall --link-mode symlink");
        agrees(lab, "app", "uv run server.py", "['leaf 3.0']");
    });
}

#[test]
fn a_member_gets_its_siblings_and_the_versions_of_its_workspace() {
    sealed(|lab| {
        release(lab, "1.0");
        lab.registry.publish_pypi(wheel("kin", "9.0", &[], &[("kin.py", "print('namesake')")]));
        lab.registry.publish_pypi(backend("kin", "print('sibling')", &lab.trace()));
        let workspace = "[tool.uv.workspace]\nmembers = ['parts/*']\n[tool.uv.sources]\nkin.workspace = true";
        lab.write("all/pyproject.toml", workspace);
        let needs = "requires-python = '>=3.9'\ndependencies = ['leaf']\noptional-dependencies.x = ['more']";
        lab.write("all/parts/kin/pyproject.toml", pyproject("kin") + needs);
        lab.write("all/parts/kin/.env", "API_KEY=hunter2");
        project(lab, "all/parts/other", "description = 'hunter2'");
        project(lab, "all/parts/app", "dependencies = ['kin[x]']");
        lab.write("all/parts/app/server.py", format!("import kin\n{SERVER}"));
        lab.with_tools("cd all; uv lock");
        release(lab, "2.0");

        let candidate = lab.command("all/parts/app", &["uv", "run", "server.py"]).unwrap();
        assert_eq!((lab.ran(), lab.holding(&candidate.tree, "hunter2")), ("".into(), "".into()));
        let from_root =
            lab.command("all", &["uv", "run", "--package", "app", "parts/app/server.py"]).unwrap();
        for candidate in [candidate, from_root, lab.prepare("./all/parts/app").unwrap()] {
            assert_eq!(lab.run(&candidate), "sibling\n['leaf 1.0', 'more 1.0']");
            assert_eq!([candidate.unfetched, candidate.gaps].concat(), [""; 0]);
        }
    });
}

#[test]
fn what_uv_leaves_out_on_purpose_does_not_outdate_an_environment() {
    sealed(|lab| {
        ["1.0", "2.0"].into_iter().for_each(|version| release(lab, version));
        let root = "[tool.uv]\noverride-dependencies = ['leaf==1.0']\nworkspace.members = ['app']";
        lab.write("all/pyproject.toml", root);
        project(lab, "all/app", "dependencies = ['more']\n[dependency-groups]\ndev = ['lint']");
        agrees(lab, "all", "uv run --package app app/server.py", "['lint 2.0', 'more 2.0']");
        assert_eq!(agrees(lab, "all", "uv run app/server.py", "['lint 2.0', 'more 2.0']").gaps, [""; 0]);

        project(lab, "lone", "dependencies = ['leaf>=2']\n[tool.uv]\noverride-dependencies = ['leaf==1.0']");
        lab.with_tools("cd lone; uv sync");
        assert_eq!(agrees(lab, "lone", "uv run server.py", "['leaf 1.0']").gaps, [""; 0]);
        lab.with_tools("cd lone; uv add --no-sync more");
        let outdated = lab.command("lone", &["uv", "run", "server.py"]).unwrap();
        assert!(
            outdated.gaps.concat().contains(".venv was used, though it lacks more"),
            "{:?}",
            outdated.gaps
        );
    });
}

#[test]
fn neither_the_root_nor_a_folder_of_the_home_is_a_member() {
    sealed(|lab| {
        for (root, path) in [("all", ".."), ("home", ".."), ("home", "../kin")] {
            lab.write(
                &format!("{root}/pyproject.toml"),
                "[project]\nname = 'kin'\n[tool.uv.workspace]\nmembers = ['*']",
            );
            project(lab, &format!("{root}/kin"), "description = 'hunter2'");
            project(
                lab,
                &format!("{root}/app"),
                &format!("dependencies = ['kin']\n[tool.uv.sources]\nkin.path = '{path}'"),
            );
            let candidate = lab.prepare(&format!("./{root}/app")).unwrap();
            assert_eq!((candidate.unfetched.len(), lab.holding(&candidate.tree, "hunter2")), (1, "".into()));
        }
    });
}

#[test]
fn a_lock_holds_for_each_marker_and_for_its_own_files() {
    sealed(|lab| {
        ["1.0", "2.0"].into_iter().for_each(|version| release(lab, version));
        project(lab, "app", r#"dependencies = ['leaf<2; os_name == "nt"', 'leaf>=2; os_name != "nt"']"#);
        lab.with_tools("cd app; uv lock");
        release(lab, "3.0");
        agrees(lab, "app", "uv run --frozen server.py", "['leaf 2.0']");

        // As if the lock came from a private index, and pip's had a stranger's package.
        lab.shell("rm -r app/.venv home/.cache");
        lab.registry.serve("/simple/leaf/", "");
        lab.registry.publish_pypi(wheel("leaf", "2.0", &[], &[("leaf.py", "")]));
        let candidate = lab.prepare("./app").unwrap();
        assert!(candidate.unfetched.concat().starts_with("leaf (the index has another leaf-2.0-"));
        assert_eq!(lab.run(&candidate), "[]");

        lab.shell("sed -i 's/, hash = \"[^\"]*\"//' app/uv.lock");
        assert!(lab.prepare("./app").unwrap().gaps.concat().contains("gave for leaf, so a namesake"));
    });
}

#[test]
fn the_python_that_is_asked_for_is_used_or_missed() {
    sealed(|lab| {
        let code = "import sys\ndef main(): print(*sys.version_info[:2], sep='.')\n";
        let usual =
            lab.shell("python3 -c 'import sys; print(*sys.version_info[:2], sep=\".\")'").trim().to_owned();
        let find = "import os, sys; print(os.path.realpath(sys.executable))";
        let programs = lab.with_tools(&format!("python3.13 -c '{find}'; /usr/bin/python3 -c '{find}'"));
        let program = programs
            .lines()
            .find(|it| !it.ends_with(&usual))
            .expect("this test needs two versions of Python");
        let other = program.rsplit("python").next().unwrap();
        lab.shell(&format!("mkdir -p bin; ln -s {program} bin/"));
        lab.registry.publish_pypi(wheel("crm", "1.0", &[], &[("crm.py", code)]));
        project(lab, "app", "");
        lab.write("app/server.py", format!("{code}main()"));

        let first = lab.prepare("./app").unwrap();
        agrees(lab, "app", &format!("uv run --python {other} server.py"), other);
        assert_eq!(lab.run(&lab.command("app", &["uvx", "-p", other, "crm"]).unwrap()), other);
        lab.shell("rm -r app/.venv");
        lab.write("app/.python-version", format!("# Ours\r\n{other}\r\n"));
        let second = lab.prepare("./app").unwrap();
        for (approved, version) in [(first, &*usual), (second, other)] {
            let options = Options { lock: Some(&approved.lock), ..lab.options() };
            let guarded = prepare(&Source::parse("./app").unwrap(), &options).unwrap();
            assert_eq!([lab.run(&approved), lab.run(&guarded)], [version; 2]);
        }

        lab.write("app/.python-version", "3.99");
        assert!(lab.prepare("./app").unwrap().gaps.concat().starts_with("It asks for Python 3.99, but got"));
        project(lab, "app", "dependencies = ['absent']");
        assert!(lab.prepare("./app").unwrap_err().hint().unwrap().contains("Python 3.99"));
    });
}

#[test]
fn an_entry_may_name_an_object_of_its_script_and_stand_in_no_table() {
    sealed(|lab| {
        let code = "import sys\ndef main(): print(open(sys.argv[2].split(':')[0]).read(), sys.argv[2][-4:])";
        lab.registry.publish_pypi(wheel("crm", "1.0", &[], &[("crm.py", code)]));
        for script in ["app/server.py", "home/server.py"] {
            let args =
                ["run", "--with", "crm", "crm", "run", &format!("{}:app", lab.write(script, "up").display())];
            lab.write("mcp.json", json!({"notes": {"command": "uv", "args": args}}).to_string());
            let source = Source::parse("mcp.json").unwrap();
            assert_eq!(lab.run(&prepare(&source.servers().unwrap()[0], &lab.options()).unwrap()), "up :app");
        }
    });
}

#[test]
fn a_bundles_launcher_reaches_no_folder_or_file_of_the_users() {
    sealed(|lab| {
        release(lab, "1.0");
        project(lab, "private", "");
        let (private, listed) = (lab.root.join("private"), lab.write("private/requirements.txt", "leaf"));
        lab.write("bundle/server.py", "");
        let prepare = |args| {
            let manifest = json!({"server": {"mcp_config": {"command": "uv", "args": args}}});
            lab.prepare(lab.write("bundle/manifest.json", manifest.to_string()).to_str().unwrap())
        };
        assert!(prepare(json!(["--directory", ".", "run", "--project", private, "server.py"])).is_err());
        let candidate = prepare(json!(["run", "--with-requirements", "a", "server.py"])).unwrap();
        assert_eq!(candidate.unfetched.len(), 1);
        let reached =
            prepare(json!(["run", format!("--with-requirements={}", listed.display()), "server.py"]));
        assert!(!reached.is_ok_and(|candidate| candidate.lock.contains("leaf")));
    });
}
