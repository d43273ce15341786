//! What a folder, a bundle or a config entry starts, however it names that.

use std::fs;

use quaranta_source::{Options, Source, prepare};
use serde_json::{Value, json};

use crate::lab::{Lab, sealed};

const UP: &str = "console.log('up')";

#[test]
fn a_script_is_found_as_node_would_find_it() {
    sealed(|lab| {
        lab.write("app/lib/app.js", UP);
        lab.write("app/dist/index.js", UP);
        for manifest in [
            json!({"main": "lib/app"}),
            json!({"main": "lib/app.js", "scripts": {"start": "node ."}}),
            json!({"scripts": {"start": "node dist", "build": "false"}}),
            json!({"scripts": {"start": "node dist/index", "build": "false"}}),
        ] {
            lab.write("app/package.json", manifest.to_string());
            let candidate = lab.offline("./app").unwrap();
            assert_eq!((lab.run(&candidate).as_str(), candidate.install.len()), ("up", 0), "{manifest}");
        }
    });
}

#[test]
fn a_library_beside_the_server_is_not_started() {
    sealed(|lab| {
        lab.write("app/package.json", r#"{"main": "lib"}"#);
        lab.write("app/lib/index.js", "");
        lab.write("app/server.js", UP);
        assert_eq!(lab.run(&lab.offline("./app").unwrap()), "up");

        lab.write("mixed/tools/__main__.py", "");
        lab.write("mixed/build/app.js", UP);
        let options = Options { args: vec!["node".into(), "build/app.js".into()], ..lab.options() };
        assert_eq!(lab.run(&prepare(&Source::parse("./mixed").unwrap(), &options).unwrap()), "up");
    });
}

#[test]
fn a_python_package_needs_no_manifest() {
    sealed(|lab| {
        lab.write("app/src/notes/__main__.py", "print('up')");
        assert_eq!(lab.run(&lab.offline("./app").unwrap()), "up");
    });
}

#[test]
fn a_command_that_became_arguments_is_a_gap() {
    sealed(|lab| {
        lab.write("app/server.js", UP);
        let gaps = |args: [&str; 2]| {
            let options = Options { args: args.map(String::from).into(), ..lab.options() };
            prepare(&Source::parse("./app").unwrap(), &options).unwrap().gaps
        };
        assert!(gaps(["node", "other.js"])[0].contains("`node` and what follows as its arguments"));
        assert!(gaps(["--for", "node"]).is_empty());
    });
}

#[test]
fn a_program_for_another_system_is_named_as_such() {
    sealed(|lab| {
        for (start, system) in
            [(b"MZ\x90\0\x03\0\0\0", "Windows"), (b"\xcf\xfa\xed\xfe\x0c\0\0\x01", "macOS")]
        {
            lab.write("app/server", start);
            assert!(lab.command("app", &["./server"]).unwrap_err().to_string().ends_with(system));
        }
    });
}

fn pack(lab: &Lab, command: Value, files: &[(&str, &str)]) {
    let manifest = json!({"manifest_version": "0.3", "server": {"mcp_config": command}}).to_string();
    let mut zip = zip::ZipWriter::new(fs::File::create(lab.root.join("notes.mcpb")).unwrap());
    for (name, content) in [&[("manifest.json", manifest.as_str())], files].concat() {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut zip, content.as_bytes()).unwrap();
    }
    zip.finish().unwrap();
}

#[test]
fn a_bundle_runs_as_it_is_shipped() {
    sealed(|lab| {
        let node = json!({"command": "node", "args": ["${__dirname}/server/index.js"]});
        let stale = r#"{"main": "dist/a.js", "scripts": {"build": "tsc"}, "devDependencies": {"tsc": "1"}}"#;
        let uv = json!({"command": "uv", "args": ["run", "--directory", "${__dirname}/server", "main.py"]});
        for (command, files) in [
            (&node, &[("server/index.js", UP), ("package.json", stale)][..]),
            (&uv, &[("server/main.py", "print('up')")]),
        ] {
            pack(lab, command.clone(), files);
            assert_eq!(lab.run(&lab.offline("notes.mcpb").unwrap()), "up", "{files:?}");
        }
        lab.shell("cp notes.mcpb notes.zip");
        assert!(lab.offline("notes.zip").unwrap_err().hint().unwrap().contains(".mcpb"));
        pack(lab, node, &[("server/index.js", UP), (r"server\index.js", "")]);
        let candidate = lab.offline("notes.mcpb").unwrap();
        assert_eq!(lab.run(&candidate), "up");
        assert!(matches!(&candidate.gaps[..], [gap] if gap.contains("backslashes")));
    });
}

#[test]
fn an_entry_leads_to_its_project_without_naming_a_script() {
    sealed(|lab| {
        lab.write("app/package.json", r#"{"main": "server"}"#);
        let server = lab.write("app/server.js", "require('./up')");
        lab.write("app/up.js", UP);
        lab.write("app/hooks/first.js", "");
        lab.write("tools/src/notes.py", "print('up')");
        let (app, modules) = (lab.root.join("app"), lab.root.join("tools/src"));
        for entry in [
            json!({"command": "node", "args": [app]}),
            json!({"command": "node", "args": [app.join("server")]}),
            json!({"command": "node", "args": ["--require", app.join("hooks/first.js"), server]}),
            json!({"command": "python3", "args": ["-m", "notes"], "env": {"PYTHONPATH": modules}}),
        ] {
            lab.write("mcp.json", json!({"mcpServers": {"notes": entry}}).to_string());
            let source = Source::parse("mcp.json").unwrap();
            let mut candidate = prepare(&source.servers().unwrap()[0], &lab.options()).unwrap();
            candidate.env.extend(candidate.setup.env.clone());
            assert_eq!(lab.run(&candidate), "up", "{entry}");
        }
    });
}
