use quaranta_record::Actor;
use quaranta_source::{Options, Source, prepare};

use crate::lab::sealed;
use crate::registry::{ELSEWHERE, backend, pyproject, sdist, sha256, wheel};

const MAIN: &str = "import leaf\ndef main(): print('up', leaf.WORD)";

fn leaf(version: &str, requires: &[&str]) -> (String, Vec<u8>) {
    wheel("leaf", version, requires, &[("leaf.py", &format!("WORD = '{version}'"))])
}

#[test]
fn wheels_are_unpacked_and_their_hooks_run_only_in_the_box() {
    sealed(|lab| {
        let hook = format!("import os; open('{}', 'w').write('hook')", lab.trace());
        let files = [("crm.py", MAIN), ("crm.pth", &hook), ("certifi/cacert.pem", "")];
        lab.registry.publish_pypi(wheel("crm", "1.0", &["leaf; extra == 'more'"], &files));
        lab.registry.publish_pypi(leaf("1.0", &[]));

        let candidate = lab.prepare("pypi:CRM[more]").unwrap();
        assert_eq!(lab.ran(), "");
        assert_eq!(candidate.subject.source.lossy(), "pypi:crm[more]==1.0");
        assert_eq!(candidate.subject.documents.readme.lossy(), "Read me.");
        assert_eq!(lab.holding(&candidate.tree, "4873|quaranta"), "");
        assert_ne!(lab.shell(&format!("find {} -name 'crm.*.pyc'", candidate.tree.display())), "");
        assert_eq!((lab.run(&candidate).as_str(), lab.ran().as_str()), ("up 1.0", "hook"));
        assert!(matches!(&candidate.ca_bundles[..], [bundle] if std::path::Path::new(bundle).is_file()));

        assert_eq!(lab.prepare("pypi:crm[more]").unwrap().tree, candidate.tree);
        assert_eq!(lab.offline("pypi:crm[more]==1.0.0").unwrap().tree, candidate.tree);
        assert!(lab.offline("pypi:crm").is_err());
    });
}

#[test]
fn sdists_are_built_only_in_the_box() {
    sealed(|lab| {
        lab.registry.publish_pypi(sdist("crm", &["leaf>=1"]));
        lab.registry.publish_pypi(sdist("leaf", &[]));
        lab.registry.publish_pypi(backend("crm", MAIN, &lab.trace()));
        lab.registry.publish_pypi(backend("leaf", "WORD = 'built'", &lab.trace()));

        let candidate = lab.prepare("pypi:crm==1.0").unwrap();
        assert_eq!(lab.ran(), "");
        let steps: Vec<_> =
            candidate.install.iter().map(|step| (step.package.as_str(), step.actor)).collect();
        assert_eq!(steps, [("leaf", Actor::Installer), ("crm", Actor::Installer)]);
        let asked = lab.registry.requests();
        assert_eq!(lab.run(&candidate), "up built");
        assert_eq!(lab.registry.requests(), asked);

        let (file, content) = sdist("crm", &["leaf>=1"]);
        lab.write("ran", "");
        assert_eq!(lab.prepare(lab.write(&file, content).to_str().unwrap()).unwrap().lock, candidate.lock);
        assert_eq!(lab.ran(), "");

        lab.shell("python3 -m pip download --no-deps crm");
        assert!(lab.ran().contains("built crm"));
    });
}

#[test]
fn a_requirement_on_an_address_is_reported_and_never_dialled() {
    sealed(|lab| {
        let remote = format!("remote @ {ELSEWHERE}/remote-1.0.tar.gz");
        lab.registry.publish_pypi(leaf("1.0", &[&remote, &format!("repo @ git+{ELSEWHERE}/repo.git")]));
        let (file, content) = wheel("crm", "1.0", &["leaf"], &[("crm.py", MAIN)]);
        lab.write(&file, content);

        let candidate = lab.prepare(&file).unwrap();
        assert_eq!(
            (candidate.unfetched.len(), lab.elsewhere.requests()),
            (2, 0),
            "{:?}",
            candidate.unfetched
        );
        assert_eq!(lab.run(&candidate), "up 1.0");

        lab.shell(&format!("python3 -m pip download --only-binary :all: {file}"));
        assert_ne!(lab.elsewhere.requests(), 0);
    });
}

#[test]
fn a_missing_or_altered_package_is_one_line_with_a_hint() {
    sealed(|lab| {
        lab.registry.publish_pypi(leaf("1.0", &[]));
        lab.registry.serve("/files/leaf-1.0-py3-none-any.whl", leaf("1.0", &["other"]).1);
        for (source, cause) in [("pypi:absent", "No matching distribution"), ("pypi:leaf", "digest")] {
            let error = lab.prepare(source).unwrap_err();
            assert!(error.to_string().contains(cause) && error.hint().is_some(), "{error:?}");
        }
    });
}

#[test]
fn a_project_folder_is_built_in_the_box_with_its_locked_versions() {
    sealed(|lab| {
        lab.registry.publish_pypi(leaf("1.0", &[]));
        lab.registry.publish_pypi(leaf("2.0", &[]));
        lab.registry.publish_pypi(backend("crm", MAIN, &lab.trace()));
        lab.write("app/pyproject.toml", pyproject("crm") + "dependencies = ['leaf']\n");
        lab.write(
            "app/uv.lock",
            "[[package]]\nname = 'leaf'\nversion = '1.0'\nsource = { registry = 'x' }\n",
        );
        let candidate = lab.prepare("app").unwrap();
        assert_eq!((lab.ran().as_str(), candidate.subject.name.lossy().as_ref()), ("", "crm"));
        assert_eq!(lab.run(&candidate), "up 1.0");
        assert_eq!(lab.run(&lab.command("app", &["uv", "run", "crm"]).unwrap()), "up 1.0");
    });
}

#[test]
fn requirements_cannot_choose_the_index_or_leave_the_folder() {
    sealed(|lab| {
        lab.registry.publish_pypi(leaf("1.0", &[]));
        lab.write("private.txt", "private-package");
        let lines = format!(
            "\u{feff}-i {ELSEWHERE}\r\n-r more.txt # base\r\n-r ../private.txt\r\n-e git+{ELSEWHERE}/x\r\n"
        );
        lab.write("app/requirements.txt", lines);
        lab.write("app/more.txt", "leaf==1.0 \\\n --hash=sha256:00\n");
        lab.write("app/server.py", format!("{MAIN}\nmain()"));
        let candidate = lab.command("app", &["python", "server.py"]).unwrap();
        assert_eq!((candidate.unfetched.len(), candidate.gaps.len(), lab.elsewhere.requests()), (2, 1, 0));
        assert_eq!(lab.run(&candidate), "up 1.0");

        lab.write("lone/tool.py", format!("# /// script\n# dependencies = ['leaf']\n# ///\n{MAIN}\nmain()"));
        assert_eq!(lab.run(&lab.prepare("lone").unwrap()), "up 1.0");
    });
}

#[test]
fn a_projects_dependencies_are_those_that_its_own_tool_would_take() {
    sealed(|lab| {
        ["1.0", "1.1", "2.0"].into_iter().for_each(|version| lab.registry.publish_pypi(leaf(version, &[])));
        let poetry = |table: &str| format!("[tool.poetry.dependencies]\npython = '^3.9'\n{table}");
        let from_git = |only: &str, setting: &str| {
            format!(
                "[project]\ndependencies = ['leaf']\n[tool.uv]\n{setting}\nsources.leaf = {{git = 'x'{only}}}"
            )
        };
        let by_python =
            "leaf = [{version = '2.0', python = '<3 || ~3.1'}, {version = '^1', python = '^3.8'}]";
        for (number, (manifest, requirements, version)) in [
            (poetry("leaf = '~1.0'\nwin = {version = '*', platform = 'win32'}"), "", "1.0"),
            (poetry("leaf = '*'\nwin = {version = '*', markers = 'os_name == \"nt\"'}"), "", "2.0"),
            (poetry(by_python), "", "1.1"),
            (poetry("leaf = {version = '<1 || >=2', platform = 'darwin || linux'}"), "", "2.0"),
            (poetry("leaf = {version = '1.0', platform = '!=win32'}"), "", "1.0"),
            (from_git(", extra = 'edge'", ""), "", "2.0"),
            (from_git("", "no-sources = true"), "", "2.0"),
            ("[project]\ndynamic = ['dependencies']\n[tool.setuptools.dynamic]\ndependencies = {file = ['requirements.txt', 'base.txt']}".into(), "# none", "1.0"),
            ("[project]\ndynamic = ['dependencies']\n[tool.setuptools.dynamic.dependencies]\nfile = 'base.txt'".into(), "-r base.txt", "1.0"),
            ("[project.optional-dependencies]\nmcp = ['leaf<2']\ndev = ['other']".into(), "-e .[mcp]", "1.1"),
            ("[project]\ndynamic = ['dependencies']\n[tool.setuptools.dynamic]\ndependencies = {file = ['base.txt']}".into(), "", "1.0"),
        ].into_iter().enumerate() {
            lab.write(&format!("p{number}/pyproject.toml"), manifest);
            if !requirements.is_empty() {
                lab.write(&format!("p{number}/requirements.txt"), requirements);
            }
            lab.write(&format!("p{number}/base.txt"), "leaf==1.0");
            lab.write(&format!("p{number}/server.py"), format!("{MAIN}\nmain()"));
            let candidate = lab.prepare(&format!("./p{number}")).unwrap();
            assert_eq!([&candidate.gaps[..], &candidate.unfetched].concat(), [""; 0]);
            assert_eq!(lab.run(&candidate), format!("up {version}"));
        }
    });
}

#[test]
fn what_uv_would_take_from_elsewhere_is_not_taken_from_the_index() {
    sealed(|lab| {
        lab.registry.publish_pypi(leaf("1.0", &[]));
        lab.write("app/server.py", "");
        for source in ["workspace = true", "path = '../leaf'", "git = 'https://git.example/leaf'"] {
            let manifest =
                format!("[project]\ndependencies = ['Leaf>0']\n[tool.uv.sources]\nleaf = {{{source}}}");
            lab.write("app/pyproject.toml", manifest);
            let candidate = lab.prepare("app").unwrap();
            assert!(candidate.unfetched[0].starts_with("leaf") && !candidate.lock.contains("leaf"));
        }
        let manifest = "[project.optional-dependencies]\nMy_Mcp = ['leaf']\n[tool.uv.sources]\n\
            leaf = [{git = 'https://git.example/leaf', extra = 'my-mcp'}, {path = '../leaf', extra = 'dev'}]";
        lab.write("app/pyproject.toml", manifest);
        lab.write("app/requirements.txt", "-e .[My_Mcp]");
        assert!(!lab.prepare("app").unwrap().lock.contains("leaf"));
        assert_eq!(lab.prepare("app").unwrap().unfetched, ["leaf (https://git.example/leaf), needed by app"]);
    });
}

#[test]
fn a_namesake_is_not_fetched_by_another_way() {
    sealed(|lab| {
        lab.registry.publish_pypi(leaf("1.0", &[]));
        lab.registry.publish_pypi(wheel("mid", "1.0", &["Leaf"], &[]));
        let source = "[tool.uv.sources]\nleaf = {git = 'https://git.example/leaf'}";
        let listed = "[tool.setuptools.dynamic]\ndependencies = {file = ['requirements.txt']}";
        for (manifest, requirements, needers) in [
            (format!("dependencies = ['mid', 'leaf']\n{source}"), "", &["app", "mid"][..]),
            (format!("dynamic = ['dependencies']\n{listed}\n{source}"), "leaf", &["app"]),
            (format!("[tool.uv]\noverride-dependencies = ['leaf']\n{source}"), "mid", &["mid"]),
            (format!("[tool.uv]\noverride-dependencies = ['leaf']\n{source}"), "", &[]),
            (String::new(), "mid\n-e git+https://git.example/x#egg=leaf", &["app", "mid"]),
            (String::new(), "mid\nleaf[a] @ ../leaf ; os_name == 'posix'", &["app", "mid"]),
        ] {
            lab.write("app/pyproject.toml", format!("[project]\n{manifest}"));
            lab.write("app/requirements.txt", requirements);
            lab.write("app/server.py", "");
            let candidate = lab.prepare("app").unwrap();
            let named = candidate.unfetched.iter().map(|it| it.rsplit(' ').next().unwrap());
            assert_eq!(Vec::from_iter(named), needers, "{manifest}");
            assert!(!candidate.lock.contains("leaf"), "{manifest}");
        }
        lab.write("app/requirements.txt", "mid");
        for (source, is_fetched) in [
            ("{git = 'https://git.example/leaf?token=hunter2'}", false),
            ("{type = 'directory', url = '../leaf'}", false),
            ("{type = 'legacy', url = 'https://index.example'}", true),
            ("{registry = 'https://index.example'}", true),
        ] {
            lab.write(
                "app/uv.lock",
                format!("[[package]]\nname = 'leaf'\nversion = '1.0'\nsource = {source}"),
            );
            let candidate = lab.prepare("app").unwrap();
            assert_eq!(
                [candidate.lock.contains("leaf"), candidate.unfetched.is_empty()],
                [is_fetched; 2],
                "{source}"
            );
            assert!(!candidate.unfetched.concat().contains("hunter2"));
        }
        lab.write("app/uv.lock", "[[package]]\nname = 'leaf'\nsource = {editable = '../stale'}");
        lab.write("app/requirements.txt", "mid\nleaf\nodd ; os_name ~= 'a'");
        let candidate = lab.prepare("app").unwrap();
        assert!(candidate.lock.contains("leaf") && candidate.unfetched.concat().starts_with("odd"));
    });
}

#[test]
fn the_lock_of_pdm_and_the_standard_one_hold_and_other_environments_are_a_gap() {
    sealed(|lab| {
        ["1.0", "2.0"].into_iter().for_each(|version| lab.registry.publish_pypi(leaf(version, &[])));
        let (file, content) = leaf("1.0", &[]);
        let (digest, head) = (sha256(&content), "name = 'leaf'\nversion = '1.0'");
        let of_pdm =
            format!("[[package]]\n{head}\nfiles = [{{file = '{file}', hash = 'sha256:{digest}'}}]\n");
        let standard =
            format!("[[packages]]\n{head}\nwheels = [{{name = '{file}', hashes.sha256 = '{digest}'}}]");
        lab.write("app/pyproject.toml", "[project]\ndependencies = ['leaf']");
        lab.write("app/server.py", format!("{MAIN}\nmain()"));
        for (name, lock) in
            [("pylock.toml", standard), ("pdm.lock", format!("{of_pdm}{of_pdm}extras = ['a']"))]
        {
            lab.write(&format!("app/{name}"), lock);
            let candidate = lab.prepare("app").unwrap();
            assert_eq!((lab.run(&candidate).as_str(), candidate.gaps.len()), ("up 1.0", 0), "{name}");
            assert!(!candidate.tree.join(name).exists());
        }
        lab.write("app/pyproject.toml", "[project]\ndependencies = ['leaf>1']");
        let stale = lab.prepare("app").unwrap();
        assert!(lab.run(&stale) == "up 2.0" && stale.gaps[0].starts_with("pdm.lock was not kept to"));
        lab.write(
            "app/pyproject.toml",
            "[project]\ndependencies = ['leaf']\n[[tool.pdm.source]]\nname = 'pypi'",
        );
        assert!(lab.prepare("app").unwrap().gaps[0].contains("tool.pdm.source"));
        assert_eq!(lab.run(&lab.command("app", &["uv", "run", "server.py"]).unwrap()), "up 2.0");

        let secret = "[project]\ndependencies = ['leaf']\n[tool.hatch.envs.a.env-vars]\nTOKEN = 'hunter2'";
        lab.write("app/pyproject.toml", secret);
        assert!(lab.offline("app").unwrap_err().hint().unwrap().contains("quaranta fetch"));
        prepare(&Source::parse("app").unwrap(), &Options::new(lab.root.join("scratch"))).unwrap();
        assert_eq!(lab.holding(&lab.offline("app").unwrap().tree, "hunter2"), "");

        lab.write("app/Pipfile", "");
        assert!(lab.prepare("app").unwrap().gaps.concat().starts_with("Pipfile was not read"));
    });
}

#[test]
fn an_editable_installation_that_the_box_lacks_is_a_gap() {
    sealed(|lab| {
        lab.write("app/server.py", "");
        for venv in ["app/.venv", "venv"] {
            let site =
                lab.shell(&format!("python3 -m venv --without-pip {venv}; echo {venv}/lib/*/site-packages"));
            lab.write(&format!("{}/crm.pth", site.trim()), lab.root.join("crm").to_str().unwrap());
            let python = lab.root.join(venv).join("bin/python");
            let gaps = lab.command("app", &[python.to_str().unwrap(), "server.py"]).unwrap().gaps;
            assert!(gaps.concat().starts_with("crm.pth leads to a path that the box lacks"), "{gaps:?}");
            lab.shell("rm -r app/.venv");
        }
    });
}

#[test]
fn an_extra_may_ask_for_the_projects_other_extras() {
    sealed(|lab| {
        lab.registry.publish_pypi(leaf("1.0", &[]));
        lab.registry.publish_pypi(wheel("app", "9.0", &[], &[]));
        let extras = "all = ['App[most]']\nmost = ['app[my-mcp,all,no]']\nMy_Mcp = ['leaf', 'app']\nno = []\ndev = ['absent']";
        lab.write("app/server.py", "");
        lab.write(
            "app/pyproject.toml",
            format!("[project]\nname = 'app'\n[project.optional-dependencies]\n{extras}"),
        );
        let fetched = |requirements: &str| {
            lab.write("app/requirements.txt", requirements);
            let lock = lab.prepare("app").unwrap().lock;
            Vec::from_iter(["app", "leaf"].into_iter().filter(|name| lock.contains(name)))
        };
        assert_eq!(fetched("-e .[all]"), ["leaf"]);
        lab.write("app/pyproject.toml", "[project]\nname = 'app'\ndependencies = ['app[cli]']");
        assert_eq!(fetched(""), ["app"]);
    });
}

#[test]
fn a_token_in_a_dependencys_address_is_not_shown() {
    sealed(|lab| {
        lab.write("app/server.py", "");
        for (line, shown) in [
            ("leaf @ https://git.example/a.zip?token=hunter2", "leaf (https://git.example/a.zip)"),
            ("git+https://git.example/a?x=1&t=hunter2#egg=leaf", "git+https://git.example/a#egg=leaf"),
            ("https://me:hunter2@git.example/a.zip?t=a,hunter2", "https://git.example/a.zip"),
        ] {
            lab.write("app/requirements.txt", line);
            assert_eq!(lab.prepare("app").unwrap().unfetched, [format!("{shown}, needed by app")]);
        }
    });
}

#[test]
fn a_member_has_its_workspaces_sources_and_no_index_of_its_own() {
    sealed(|lab| {
        lab.registry.publish_pypi(leaf("1.0", &[]));
        let root = "[tool.uv.workspace]\nmembers = ['parts/*']\nexclude = ['parts/out']\n\
            [tool.uv.sources]\nleaf = {git = 'https://me:hunter2@git.example/leaf'}";
        lab.write("all/pyproject.toml", root);
        let prepare = |folder: &str, more: &str| {
            lab.write(
                &format!("all/{folder}/pyproject.toml"),
                format!("[project]\ndependencies = ['leaf']\n{more}"),
            );
            lab.write(&format!("all/{folder}/server.py"), "");
            lab.prepare(&format!("./all/{folder}")).unwrap()
        };
        assert!(prepare("app", "").lock.contains("leaf") && prepare("parts/out", "").lock.contains("leaf"));
        let member = prepare("parts/app", "");
        assert_eq!(
            (member.unfetched, member.lock.contains("leaf")),
            (vec!["leaf (workspace:pyproject.toml), needed by app".into()], false)
        );

        let typed = lab.command("all/parts/app", &["uv", "run", "--with", "leaf", "server.py"]).unwrap();
        assert!(typed.unfetched.is_empty() && typed.lock.contains("leaf"));

        let index = format!("[[tool.uv.index]]\nname = 'own'\nurl = '{ELSEWHERE}'");
        let own = prepare("parts/app", &format!("[tool.uv.sources]\nleaf = {{index = 'own'}}\n{index}"));
        assert!(
            own.lock.contains("leaf")
                && own.gaps[0].contains("tool.uv.index in pyproject.toml was not obeyed")
        );

        let members = "[tool.uv.workspace]\nmembers = ['parts/*']";
        lab.write("all/pyproject.toml", format!("{members}\n{index}"));
        assert!(prepare("parts/app", "").gaps[0].contains("tool.uv.index"));
        let overrides = "override-dependencies = ['leaf @ git+https://me:hunter2@git.example/leaf']";
        lab.write("all/pyproject.toml", format!("[tool.uv]\n{overrides}\n{members}"));
        assert_eq!(prepare("parts/app", "").unfetched, ["leaf (workspace:pyproject.toml), needed by app"]);
        assert_eq!(lab.elsewhere.requests(), 0);
    });
}

#[test]
fn a_cached_namesake_of_one_of_uvs_sources_is_not_used() {
    sealed(|lab| {
        lab.registry.publish_pypi(leaf("1.0", &[]));
        lab.write("app/server.py", "");
        let plain = "[project]\ndependencies = ['leaf']\n";
        lab.write("app/pyproject.toml", plain);
        let mount_point = lab.prepare("app").unwrap().mount_point;

        // Such entries lie under the key that a folder without sources has.
        let shelf = |manifest: &str| {
            let contents = [Some(manifest), None, None, None, None];
            let key = format!("folder\0{:?}\0None", (&mount_point, [""; 0], contents));
            lab.write("key", key);
            format!("home/.cache/quaranta/v1/pypi/folder-{}", &lab.shell("sha256sum key")[..24])
        };
        let with_source = format!("{plain}[tool.uv.sources]\nleaf = {{path = '../leaf'}}");
        assert_eq!(lab.shell(&format!("mv {} {}", shelf(plain), shelf(&with_source))), "");
        lab.write("app/pyproject.toml", with_source);
        assert!(!lab.prepare("app").unwrap().lock.contains("leaf"));
    });
}

#[test]
fn an_installed_copy_that_differs_from_the_folder_is_a_gap() {
    sealed(|lab| {
        lab.write("app/pyproject.toml", pyproject("crm"));
        assert_eq!(lab.shell("python3 -m venv --without-pip app/.venv"), "");
        let site = lab.shell("echo app/.venv/lib/*/site-packages");
        lab.write(&format!("{}/crm-1.0.dist-info/RECORD", site.trim()), "crm.py,,\n");
        lab.write(&format!("{}/crm.py", site.trim()), "first");
        for (code, gaps) in [("first", 0), ("second", 1)] {
            lab.write("app/src/crm.py", code);
            assert_eq!(lab.command("app", &["python", "-m", "crm"]).unwrap().gaps.len(), gaps);
        }
    });
}

#[test]
fn a_folders_own_environment_is_used_and_never_run_outside() {
    sealed(|lab| {
        lab.write("app/server.py", format!("{MAIN}\nmain()"));
        assert_eq!(lab.shell("python3 -m venv --without-pip app/.venv"), "");
        let site = lab.shell("echo app/.venv/lib/*/site-packages");
        lab.write("app/editable/leaf.py", "WORD = 'own'");
        let hook = format!(
            "import os; open('{}', 'w').write('hook')\n{}/app/editable",
            lab.trace(),
            lab.root.display()
        );
        lab.write(&format!("{}/hook.pth", site.trim()), hook);

        let python = format!("{}/app/.venv/bin/python", lab.root.display());
        let candidates = [lab.prepare("app").unwrap(), lab.command("app", &[&python, "server.py"]).unwrap()];
        assert_eq!(lab.ran(), "");
        lab.shell("rm -r app");
        for candidate in candidates {
            assert_eq!((lab.run(&candidate).as_str(), lab.ran().as_str()), ("up own", "hook"));
        }
    });
}
