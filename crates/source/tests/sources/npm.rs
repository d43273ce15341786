use quaranta_source::{Options, Source, prepare};
use serde_json::{Value, json};

use crate::lab::{Lab, sealed};
use crate::registry::{ELSEWHERE, REGISTRY, integrity, sha256};

const CLI: (&str, &str) = ("cli.js", "#!/usr/bin/env node\r\nconsole.log('up', ...process.argv.slice(2))");

fn server(version: &str, dependencies: Value) -> Value {
    json!({"name": "crm", "version": version, "bin": "cli.js", "dependencies": dependencies})
}

fn install_unguarded(lab: &Lab, flags: &str) {
    lab.write("control/package.json", "{}");
    lab.shell(&format!("cd control && npm install --no-audit {flags} crm"));
}

#[test]
fn scripts_run_only_as_steps_and_dependencies_first() {
    sealed(|lab| {
        let note = format!("printf \"$npm_package_name:$npm_lifecycle_event \" >> {}", lab.trace());
        let library = |name, needs| json!({"name": name, "version": "1.0.0", "dependencies": needs, "scripts": {"install": note}});
        lab.registry.publish_npm(library("alpha", json!({"omega": "1"})), &[]);
        lab.registry.publish_npm(library("omega", json!({})), &[]);
        lab.registry
            .publish_npm(json!({"name": "native", "version": "1.0.0"}), &[("binding.gyp", "not gyp")]);
        let mut manifest = server("1.0.0", json!({"alpha": "1"}));
        manifest["optionalDependencies"] = json!({"native": "1"});
        manifest["scripts"] = json!({"postinstall": note, "preinstall": note, "prepare": note});
        let tarball =
            lab.registry.publish_npm(manifest, &[CLI, (".npmrc", &format!("registry={ELSEWHERE}"))]);

        let candidate = lab.prepare("npm:crm").unwrap();
        assert_eq!((lab.ran().as_str(), lab.elsewhere.requests()), ("", 0));
        assert_eq!(candidate.subject.source.lossy(), "npm:crm@1.0.0");
        assert_eq!(candidate.subject.digest, Some(integrity(&tarball)));
        assert_eq!(candidate.lock.lines().count(), 4);
        assert!(!candidate.lock.contains("http"));
        assert_eq!(lab.holding(&candidate.tree, "4873|real-token"), "");
        let optional: Vec<_> =
            candidate.install.iter().filter(|step| step.optional).map(|step| &step.argv[2]).collect();
        assert_eq!(optional, ["node-gyp rebuild"]);

        assert_eq!(lab.run(&candidate), "up");
        assert_eq!(lab.ran(), "omega:install alpha:install crm:preinstall crm:postinstall ");
    });
}

#[test]
fn no_dependency_at_any_depth_steers_the_fetch() {
    sealed(|lab| {
        lab.write("outside/package.json", r#"{"name": "outside", "version": "1.0.0"}"#);
        let foreign = json!({
            "remote": format!("{ELSEWHERE}/remote.tgz"),
            "repo": format!("git+{ELSEWHERE}/repo.git"),
            "outside": format!("file:{}/outside", lab.root.display()),
        });
        lab.registry.publish_npm(json!({"name": "deep", "version": "1.0.0", "dependencies": foreign}), &[]);
        lab.registry.publish_npm(
            server("1.0.0", json!({"deep": "1", "direct": format!("{ELSEWHERE}/d.tgz")})),
            &[CLI],
        );

        let candidate = lab.prepare("npm:crm@1.0.0").unwrap();
        let mut names: Vec<_> =
            candidate.unfetched.iter().filter_map(|line| line.split(' ').next()).collect();
        names.sort();
        assert_eq!(names, ["direct", "outside", "remote", "repo"]);
        assert_eq!(lab.elsewhere.requests(), 0);
        assert_eq!(lab.shell(&format!("find {} -name outside", candidate.tree.display())), "");

        install_unguarded(lab, "--ignore-scripts --allow-remote=all");
        assert_ne!(lab.elsewhere.requests(), 0);
    });
}

#[test]
fn a_shrinkwrap_pins_versions_but_not_addresses() {
    sealed(|lab| {
        let old = lab.registry.publish_npm(json!({"name": "leaf", "version": "1.0.0"}), &[]);
        lab.registry.publish_npm(json!({"name": "leaf", "version": "1.1.0"}), &[]);
        lab.registry.publish_npm(json!({"name": "swapped", "version": "1.0.0"}), &[]);
        let needs = json!({"leaf": "1", "swapped": "1"});
        let at = |name| format!("{ELSEWHERE}/{name}/-/{name}-1.0.0.tgz");
        let lock = json!({"lockfileVersion": 3, "packages": {
            "": {"dependencies": needs},
            "node_modules/leaf": {"version": "1.0.0", "resolved": at("leaf"), "integrity": integrity(&old)},
            "node_modules/swapped": {"version": "1.0.0", "resolved": at("swapped")},
        }});
        let files = [CLI, ("npm-shrinkwrap.json", &lock.to_string())];
        lab.registry
            .publish_npm(json!({"name": "wrapped", "version": "1.0.0", "dependencies": needs}), &files);
        lab.registry.publish_npm(server("1.0.0", json!({"wrapped": "1"})), &[CLI]);

        for source in ["npm:wrapped", "npm:crm"] {
            let candidate = lab.prepare(source).unwrap();
            assert!(candidate.lock.contains("leaf 1.0.0 sha512-"), "{source}: {}", candidate.lock);
            assert!(matches!(&candidate.unfetched[..], [only] if only.starts_with("swapped ")), "{source}");
        }
        assert_eq!(lab.elsewhere.requests(), 0);

        install_unguarded(lab, "--ignore-scripts --allow-remote=all");
        assert_ne!(lab.elsewhere.requests(), 0);
    });
}

#[test]
fn the_cache_serves_exact_and_floating_versions_without_the_registry() {
    sealed(|lab| {
        assert!(lab.offline("npm:crm").unwrap_err().hint().unwrap().contains("fetch"));
        lab.registry.publish_npm(server("1.9.0", json!({})), &[CLI]);
        let trees: Vec<_> = std::thread::scope(|scope| {
            [(); 2]
                .map(|()| scope.spawn(|| lab.prepare("npm:crm").unwrap().tree))
                .map(|run| run.join().unwrap())
                .into()
        });
        assert_eq!(trees[0], trees[1]);
        let tarball = lab.registry.publish_npm(server("1.10.0", json!({})), &[CLI]);
        assert_eq!(lab.prepare("npm:crm@latest").unwrap().subject.source.lossy(), "npm:crm@1.10.0");
        assert_eq!(lab.shell("ls -A home/.cache/quaranta/v1/tmp"), "");

        assert_eq!(lab.shell("mount --bind -o ro home/.cache home/.cache"), "");
        let asked = lab.registry.requests();
        let newest = lab.offline("npm:crm").unwrap().subject;
        assert_eq!((newest.source.lossy().as_ref(), newest.floating), ("npm:crm@1.10.0", true));
        assert_eq!(lab.offline("npm:crm@~1.9").unwrap().tree, trees[0]);
        assert!(!lab.prepare("npm:crm@1.9.0").unwrap().subject.floating);
        let pinned = |source| {
            prepare(&Source::parse(source)?, &Options { sha256: Some(sha256(&tarball)), ..lab.options() })
        };
        assert!(pinned("npm:crm@1.10.0").is_ok());
        assert!(pinned("npm:crm@1.9.0").unwrap_err().to_string().contains("SHA-256"));
        assert_eq!(lab.run(&lab.command("home", &["npx", "-y", "crm@1.9.0", "now"]).unwrap()), "up now");
        assert_eq!(lab.registry.requests(), asked);

        lab.registry.publish_npm(server("2.0.0", json!({})), &[CLI]);
        assert!(lab.prepare("npm:crm@2.0.0").unwrap().tree.starts_with(lab.root.join("scratch")));
    });
}

#[test]
fn a_missing_or_altered_package_is_one_line_with_a_hint() {
    sealed(|lab| {
        let other = lab.registry.publish_npm(json!({"name": "other", "version": "1.0.0"}), &[]);
        lab.registry.publish_npm(server("1.0.0", json!({})), &[CLI]);
        lab.registry.serve("/crm/-/crm-1.0.0.tgz", other.clone());
        for (source, hint) in [("npm:absent", "spelling"), ("npm:crm@7", "versions"), ("npm:crm", "digest")] {
            let error = lab.prepare(source).unwrap_err();
            assert!(error.hint().unwrap().contains(hint) && !error.to_string().contains("\\n"), "{error:?}");
        }
        let library = lab.offline(lab.write("other.tgz", other).to_str().unwrap()).unwrap();
        assert!(library.command.unwrap_err().to_string().contains("no program"));
    });
}

#[test]
fn a_folder_gets_its_dependencies_without_its_own_settings() {
    sealed(|lab| {
        let leaf = json!({"name": "leaf", "version": "1.0.0"});
        let old = lab.registry.publish_npm(leaf, &[("index.js", "exports.word = 'locked'")]);
        lab.registry.publish_npm(json!({"name": "leaf", "version": "1.1.0"}), &[]);
        let needs = json!({"leaf": "1", "inner": "file:inner", "outer": "file:../outer"});
        let scripts = json!({"postinstall": format!("printf own >> {}", lab.trace())});
        lab.write(
            "app/package.json",
            format!("\u{feff}{}", json!({"dependencies": needs, "scripts": scripts})),
        );
        let entry = json!({"version": "1.0.0", "resolved": format!("{REGISTRY}/leaf/-/leaf-1.0.0.tgz"), "integrity": integrity(&old)});
        lab.write(
            "app/package-lock.json",
            json!({"lockfileVersion": 3, "packages": {"node_modules/leaf": entry}}).to_string(),
        );
        lab.write("app/.npmrc", format!("registry={ELSEWHERE}"));
        lab.write("app/inner/index.js", "exports.word = 'inner'");
        lab.write("app/server.js", "console.log(require('leaf').word, require('inner').word)");

        lab.prepare("app").unwrap();
        let candidate = lab.offline("app").unwrap();
        assert_eq!((lab.ran().as_str(), lab.elsewhere.requests(), candidate.unfetched.len()), ("", 0, 1));
        assert_eq!(lab.holding(&candidate.tree, "127.0.0.1"), "");
        assert_eq!((lab.run(&candidate).as_str(), lab.ran().as_str()), ("locked inner", "own"));
        assert!(!lab.root.join("app/node_modules").exists());
    });
}
