use std::fs;

use quaranta_source::{Source, prepare};

use crate::lab::sealed;

#[test]
fn a_copy_holds_no_secret_and_no_way_out() {
    sealed(|lab| {
        lab.write("home/private", "hunter2");
        lab.write("app/server.js", "console.log(require('fs').readFileSync('alias', 'utf8'))");
        lab.write("app/data/notes", "inside");
        lab.write("app/.env", "\u{feff}API_KEY=hunter2\r\nPORT=80\r\n");
        lab.write("app/.env.example", "API_KEY=your-key\n");
        lab.write("app/data/values", "TOKEN=hunter2");
        lab.write("app/config.json", r#"{"db": {"password": "hunter2", "port": 1}}"#);
        lab.write("app/data/deploy", "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n");
        for name in [".npmrc", ".git/config", ".mcp.json", ".cursor/mcp.json", "node_modules/x/.npmrc"] {
            lab.write(&format!("app/{name}"), "hunter2");
        }
        let links = "ln -s ../home/private out; ln -s $HOME home; ln -s $PWD/data/notes alias; ln -s data/values .env.local";
        assert_eq!(lab.shell(&format!("cd app; {links}; ln -s loop loop; mkfifo pipe")), "");

        let candidate = lab.prepare("app").unwrap();
        let read = |name| fs::read_to_string(candidate.tree.join(name)).unwrap();
        assert_eq!(lab.shell(&format!("grep -Rl hunter2 {}", candidate.tree.display())), "");
        assert_eq!(read(".env"), "API_KEY=stand-in:API_KEY:/opt/app/.env\nPORT=80\n");
        assert_eq!(read(".env.example"), "API_KEY=your-key\n");
        assert!(candidate.gaps[0].contains("data/deploy"));

        lab.write("app/.env", "API_KEY=rotated");
        assert_eq!(lab.prepare("app").unwrap().tree_digest, candidate.tree_digest);
        lab.write("app/data/notes", "changed");
        assert_ne!(lab.prepare("app").unwrap().tree_digest, candidate.tree_digest);
        assert_eq!(lab.run(&candidate), "inside");
    });
}

#[test]
fn the_home_what_lies_above_it_and_a_huge_folder_are_refused() {
    sealed(|lab| {
        lab.shell("mkdir huge home/.ssh; truncate -s 3G huge/data; ln -s home alias");
        for folder in ["home", "alias", "home/.ssh", ".", "/", "huge"] {
            let error = lab.command(folder, &["true"]).unwrap_err();
            assert!(error.hint().unwrap().contains("only the server"), "{folder}: {error}");
        }
    });
}

#[test]
fn paths_into_the_folder_work_in_the_copy() {
    sealed(|lab| {
        let script = lab.write("my app/run", "#!/bin/sh\r\necho \"$@\"").display().to_string();
        lab.write("my app/target/CACHEDIR.TAG", "");
        lab.write("my app/target/junk", "");
        lab.shell("cp /bin/echo 'my app/target/server'");
        let option = format!("--file={script}");
        for program in ["./run", &script, "target/server", "../my app/run"] {
            let candidate = lab.command("my app", &[program, &option, "../my app", "/etc", "a/b"]).unwrap();
            assert_eq!(lab.run(&candidate), "--file=/opt/my-app/run /opt/my-app /etc a/b", "{program}");
            assert!(!candidate.tree.join("target/junk").exists());
        }
        assert!(lab.command("my app", &["no-such-program"]).unwrap_err().hint().is_some());

        let mut options = lab.options();
        assert!(lab.prepare("my app").unwrap().command.unwrap_err().hint().is_some());
        options.args = vec!["sh".into(), "my app/run".into(), "given".into()];
        assert_eq!(lab.run(&prepare(&Source::parse("my app").unwrap(), &options).unwrap()), "given");
    });
}

#[test]
fn only_what_a_program_needs_is_brought_from_the_home() {
    sealed(|lab| {
        lab.write("app/notes", "");
        lab.shell("mkdir -p home/.local/bin; cp /bin/echo home/.local/bin/tool");
        let tool = lab.root.join("home/.local/bin/tool");
        assert_eq!(
            lab.command("app", &[tool.to_str().unwrap()]).unwrap().host_paths,
            std::slice::from_ref(&tool)
        );

        // Neither a first line nor a pyvenv.cfg may ask for a file of the user's.
        for line in [tool.display().to_string(), format!("/usr/..{}", tool.display())] {
            lab.write("app/greedy", format!("#!{line}\n"));
            assert!(lab.command("app", &["./greedy"]).unwrap_err().to_string().contains("interpreter"));
        }
        lab.write("app/server.py", "");
        lab.write("app/.venv/lib/tool/site-packages/x.py", "");
        lab.write("app/.venv/pyvenv.cfg", format!("home = {}", tool.parent().unwrap().display()));
        assert!(!lab.prepare("app").unwrap().host_paths.iter().any(|path| path.starts_with(&lab.root)));
    });
}
