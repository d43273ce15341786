use std::fs;

use serde_json::{Value, json};

use crate::configured::{Configured, Target};
use crate::spec::Kind;
use crate::{Source, files};

fn read_as(name: &str, content: impl AsRef<[u8]>) -> crate::error::Result<Vec<Configured>> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), content).unwrap();
    let source = Source::parse(folder.path().join(name).to_str().unwrap())?;
    let entry = |server: &Source| match &server.0 {
        Kind::Configured(configured) => {
            Configured { origin: String::new(), private: Vec::new(), ..(**configured).clone() }
        }
        other => panic!("{other:?}"),
    };
    Ok(source.servers().unwrap_or(std::slice::from_ref(&source)).iter().map(entry).collect())
}

fn entry(entry: Value) -> Configured {
    read_as("mcp.json", json!({"mcpServers": {"crm": entry}}).to_string()).unwrap().remove(0)
}

/// Its variables, source and arguments as one line.
fn line(entry: &Configured) -> String {
    let target = match &entry.target {
        Ok(Target::Source(source)) => source.to_string(),
        Ok(Target::Loose { command, .. }) => command.join(" "),
        Err(error) => format!("error: {error}"),
    };
    let env = entry.setup.env.iter().map(|(name, value)| format!("{name}={value}"));
    env.chain([target]).chain(entry.args.clone()).collect::<Vec<_>>().join(" ")
}

fn lines(name: &str, content: impl AsRef<[u8]>) -> Vec<String> {
    let entries = read_as(name, content).unwrap();
    entries.iter().map(|entry| format!("{}: {}", entry.name.as_ref().unwrap(), line(entry))).collect()
}

#[test]
fn entries_are_found_at_the_top_and_under_projects() {
    let server = |name: &str| json!({"mcpServers": {name: {"command": "npx", "args": ["-y", name]}}});
    let mut file = server("crm");
    file["projects"] =
        json!({"/work/a": server("notes"), "/work/b": {"mcpServers": {}}, "/work/c": server("crm")});
    assert_eq!(lines(".claude.json", file.to_string()), ["crm: npm:crm", "notes: npm:notes", "crm: npm:crm"]);
}

#[test]
fn vs_codes_inputs_become_canaries() {
    let file = r#"{ // shared with the team
        "inputs": [{"id": "crm-key", "type": "promptString", "password": true},],
        "servers": {"crm": {"type": "stdio", "command": "npx", /* pinned */
            "args": ["crm@1.0.0", "--team=${input:team}", "${env:LEVEL:-info}",],
            "env": {"CRM_KEY": "${input:crm-key}", "SECOND": "${env:PATH}", "AUTH": "Bearer ${input:crm-key}"},
        }},}"#;
    let expected = "crm: CRM_KEY={key:CRM_KEY} SECOND={key:SECOND} AUTH=Bearer {key:AUTH_CRM_KEY} \
                    npm:crm@1.0.0 --team={key:ARG_TEAM} info";
    assert_eq!(lines("mcp.json", file), [expected]);
    assert_eq!(lines("settings.json", format!("{{\"mcp\": {file}}}")), [expected]);
}

#[test]
fn codex_and_zed_are_read() {
    let codex = "model = 'any'\n[mcp_servers.crm]\ncommand = 'uvx'\nargs = ['crm']\nenv_vars = ['CRM_KEY']\n\
                 [mcp_servers.crm.env]\nRETRIES = 3\n";
    assert_eq!(lines("config.toml", codex), ["crm: RETRIES=3 pypi:crm"]);
    assert_eq!(read_as("config.toml", codex).unwrap()[0].setup.keys, ["CRM_KEY"]);
    let zed = json!({"context_servers": {
        "new": {"command": "uvx", "args": ["crm"], "env": {"MODE": "fast"}},
        "old": {"command": {"path": "uvx", "args": ["crm"], "env": {"MODE": "fast"}}, "settings": {}},
    }});
    assert_eq!(
        lines("settings.json", zed.to_string()),
        ["new: MODE=fast pypi:crm", "old: MODE=fast pypi:crm"]
    );
}

#[test]
fn a_command_becomes_the_source_that_it_launches() {
    for (command, args, expected) in [
        ("npx -y crm --title 'two words'", vec!["last"], "npm:crm --title two words last"),
        ("pipx run crm==2", vec![], "pypi:crm==2"),
        ("/opt/homebrew/bin/uvx", vec!["--from", "crm[sql]", "serve"], "pypi:crm[sql]"),
        (r"C:\Program Files\nodejs\npx.cmd", vec!["crm"], "npm:crm"),
        ("cmd", vec!["/c", "npx", "-y", "crm"], "npm:crm"),
        ("cmd.exe", vec!["/d", "/s", "/c", "npx -y crm"], "npm:crm"),
        ("wsl.exe", vec!["-e", "npx", "crm"], "npm:crm"),
        ("wsl", vec!["-d", "Ubuntu", "--", "npx", "crm"], "npm:crm"),
        ("bash", vec!["-c", "source ~/.bashrc && export MODE=fast && npx crm"], "MODE=fast npm:crm"),
        ("sh", vec!["-c", ". /opt/env/bin/activate && crm"], "/opt/env/bin/crm"),
        ("sh", vec!["-c", ". ./set-up && crm"], "sh -c . ./set-up && crm"),
        ("sh", vec!["-c", ". ./.profile && crm"], "sh -c . ./.profile && crm"),
        ("env", vec!["MODE=fast", "npx", "crm"], "MODE=fast npm:crm"),
        ("bash", vec!["-lc", "MODE=fast exec npx crm"], "MODE=fast npm:crm"),
        (
            "npx",
            vec!["files", "/Users/sam/Desktop", "/home/sam/a.db"],
            "npm:files {workspace} {workspace}/data/crm.db",
        ),
        ("npx", vec!["kube", "--config", "/Users/sam/.kube/config"], "npm:kube --config {home}/.kube/config"),
        ("npx", vec!["mcp-remote", "https://mcp.acme.example/s/hunter2"], "https://mcp.acme.example"),
    ] {
        assert_eq!(line(&entry(json!({"command": command, "args": args}))), expected);
    }
}

#[test]
fn a_container_becomes_its_image_with_the_variables_passed_to_it() {
    let args = "run -i --rm -e CRM_KEY -e OTHER_KEY --env=PASSWORD=hunter2 -eMODE=fast --name crm \
                -v /home/sam/notes:/notes:ro registry.example/crm:1.2 --root /notes --token hunter2";
    let env = json!({"CRM_KEY": "hunter2", "NOT_PASSED": "x"});
    let read = entry(json!({"command": "docker", "args": args.split(' ').collect::<Vec<_>>(), "env": env}));
    let expected = "CRM_KEY={key:CRM_KEY} PASSWORD={key:PASSWORD} MODE=fast oci:registry.example/crm:1.2 \
                    --root {workspace} --token {key:CRM_KEY}";
    assert_eq!(line(&read), expected);
    assert_eq!(read.setup.keys, ["OTHER_KEY", "CRM_KEY", "PASSWORD"]);
}

#[test]
fn a_mounted_hidden_folder_is_excused_like_an_argument() {
    for mount in [
        "-v /home/sam/.aws:/root/.aws:ro",
        "--mount type=bind,src=/home/sam/.aws,dst=/root/.aws",
        "--mount Type=bind,Source=/home/sam/.aws,Target=/root/.aws",
    ] {
        let command = format!("docker run {mount} -v cache:/cache registry.example/crm:1 /root/.aws/config");
        let read = entry(json!({"command": command}));
        assert_eq!(read.setup.uses, ["~/.aws"]);
        assert_eq!(read.args, ["{home}/.aws/config"]);
    }
}

#[test]
fn an_address_keeps_its_shape_around_a_canary() {
    for (written, expected) in [
        (
            "https://db.example/v1?to=me@a.example&token=x1",
            "https://db.example/v1?to=me@a.example&token={key:T_KEY}",
        ),
        ("postgres://app:two words@db.example:1/x", "postgres://app:{key:T_PASSWORD}@db.example:1/x"),
    ] {
        let read = entry(json!({"command": "npx crm", "env": {"T": written}}));
        assert_eq!(line(&read), format!("T={expected} npm:crm"));
        assert_eq!(read.setup.hosts, ["db.example"]);
    }
}

#[test]
fn real_keys_are_replaced_wherever_they_stand() {
    let in_env = [
        ("CRM_API_KEY", "hunter2"),
        ("db_password", "hunter2 and more"),
        ("DATABASE_URL", "postgres://sam:hunter2@db.example/crm"),
        ("HOOK", "https://hooks.example/T01/hunter2hunter2hunter2"),
        ("ENDPOINT", "https://api.example/v1?api_key=hunter2&page=1"),
        ("HEADERS", r#"{"Authorization": "Bearer hunter2", "X-Api-Key": "hunter2"}"#),
        ("CONNECTION", "Server=db.example;User Id=sam;Password=hunter2"),
        ("CONNECTION", "Server=db.example; Pwd=a hunter2;Encrypt=yes"),
        ("CONNECTION", "SERVER=db.example;PWD={a;hunter2}"),
        ("SETTINGS", "user=me\npassword = hunter2"),
        ("CRM", "sk-hunter2abc"),
        ("OPTIONS", "--token hunter2 --fast"),
        ("LOGIN", "sam:hunter2@db.example"),
        ("T_URL", "https://h.example/v1?user=me@acme.example&token=hunter2"),
        ("T_URL", "postgres://app:hunter2@db.example/x?user=me@acme.example&token=hunter2"),
        ("T_URL", "redis://db.example:6380,password=hunter2"),
        ("T_URL", "mongodb://app:hunter2@a.example:1,b.example:2/x"),
        ("T_HOST", "db.example:6380,password=hunter2"),
        ("T_HOST", "db.example,ssl=true,auth=hunter2"),
        ("T_CONN", "postgres://app:hunter2 hunter2@db.example/x"),
        ("T_CONN", "postgres://app:hunter2 hunter2@db.example/x?name=two words"),
        ("T_SECRET_URL", "https://h.example/hunter2"),
        ("T_URL", "https://hooks.example/hunter2/send"),
        ("T_SIGNING", "hunter2/ab+CD=="),
        ("T_LICENSE", "hunter2-AAAA-BBBB"),
        ("T_CREDS", "me:hunter2"),
    ];
    let in_args: [&[&str]; 17] = [
        &["-user=me", "-password=hunter2"],
        &["-uroot", "-phunter2"],
        &["--header", "X-Api-Key:9hunter2"],
        &["-u", "me:hunter2"],
        &["--user=me:hunter2"],
        &["--api-key", "hunter2"],
        &["--apiKey=hunter2"],
        &["-p", "hunter2"],
        &["TOKEN=hunter2"],
        &["--header", "Authorization: Bearer hunter2"],
        &["--header", "X-Api-Key:hunter2"],
        &["--config", r#"{"crm": {"secret": "hunter2"}}"#],
        &["mysql://sam:hunter2@/x@db.example:3306/crm"],
        &["ghp_hunter2hunter2"],
        &["aHVudGVyMhunter2aHVudGVyMg=="],
        &["--password", "-hunter2-!"],
        &["--token", "hunter2-long", "again-hunter2-long"],
    ];
    let mut entries: Vec<_> =
        in_env.map(|(name, value)| json!({"command": "npx crm", "env": {name: value}})).into();
    entries.extend(
        in_args.iter().flat_map(|args| ["npx crm", "crm"].map(|it| json!({"command": it, "args": args}))),
    );
    entries.push(
        json!({"command": "sh", "args": ["-c", "export CRM_TOKEN='hunter2 x'; crm --key hunter2 | cat"]}),
    );
    for written in entries {
        let read = entry(written.clone());
        assert!(
            !format!("{read:?}").contains("hunter2") && line(&read).contains("{key:"),
            "{written}: {read:?}"
        );
    }
    for written in [
        json!({"url": "https://sam:hunter2@mcp.example/hunter2?k=hunter2", "headers": {"X": "hunter2"}}),
        json!({"command": "uvx --from git+https://sam:hunter2@git.example/x x"}),
        json!({"command": "npx --token=hunter2 crm"}),
        json!({"command": "npx 'hunter2"}),
        json!({"command": "crm", "args": [format!("{}hunter2", "--a=".repeat(20_000))]}),
        json!({"command": "crm", "env": ["KEY=hunter2"]}),
    ] {
        assert!(!format!("{:?}", entry(written.clone())).contains("hunter2"), "{written}");
    }
}

#[test]
fn harmless_settings_stay_and_the_hosts_own_go() {
    let args = "--transport stdio --port 8080 --no-auth serve --model gpt-4o-mini --tools=a,b --path /mcp";
    let env = json!({"URL": "https://crm.example:8443/v2?page=1", "MAX_TOKENS": 400, "PATH": "/x", "HTTPS_PROXY": "p"});
    let read = entry(json!({"command": format!("npx crm {args}"), "env": env}));
    assert_eq!(line(&read), format!("URL=https://crm.example:8443/v2?page=1 MAX_TOKENS=400 npm:crm {args}"));
    assert_eq!(read.setup.hosts, ["crm.example"]);
}

#[test]
fn what_only_resembles_a_password_takes_nothing_with_it() {
    let args = ["crm", "-port:8080", "cd x;PASSWORD=hunter2 node server.js"];
    let read = entry(json!({"command": "npx", "args": args}));
    assert_eq!(read.args, ["-port:8080", "cd x;PASSWORD={key:ARG_PASSWORD} node server.js"]);
}

#[test]
fn an_env_files_comments_are_no_part_of_its_values_and_a_missing_one_is_noted() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("keys.txt");
    let read = || entry(json!({"command": "npx", "args": ["crm"], "envFile": file})).setup;
    assert!(read().notes[0].contains("envFile"));
    std::fs::write(&file, "A=\"b#c\" # mine\r\nTIMEOUT=30 # seconds\r\n").unwrap();
    assert_eq!(read().env, [("A".into(), "b#c".into()), ("TIMEOUT".into(), "30".into())]);
    assert!(read().notes.is_empty());
}

#[test]
fn a_script_brings_its_project_and_never_a_shared_folder() {
    let project = tempfile::Builder::new().prefix("crm").tempdir().unwrap();
    let root = project.path().canonicalize().unwrap();
    files::write(&root.join("build/index.js"), "").unwrap();
    files::write(&root.join("package.json"), "{}").unwrap();
    let read = entry(json!({"command": "node", "args": [root.join("build/index.js")]}));
    assert!(matches!(read.target, Ok(Target::Source(Source(Kind::Folder { path, .. }))) if path == root));
    let read = entry(json!({"command": "uv", "args": ["--directory", root, "run", "crm"]}));
    assert_eq!(line(&read), "uv run crm");
    assert!(matches!(read.target, Ok(Target::Source(Source(Kind::Folder { path, .. }))) if path == root));

    let stray = tempfile::Builder::new().suffix(".py").tempfile_in("/tmp").unwrap();
    let read = entry(json!({"command": "python3", "args": [stray.path()], "cwd": "/tmp"}));
    assert!(matches!(read.target, Ok(Target::Loose { script: Some(_), .. })), "{read:?}");
}

#[test]
fn a_file_as_windows_saves_it_reads_the_same() {
    let json = "{\n\"mcpServers\": {\n\"crm\": {\"command\": \"npx crm\"}}}\n";
    for (name, clean) in [("mcp.json", json), ("config.toml", "[mcp_servers.crm]\ncommand = 'npx crm'\n")] {
        let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let wide: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!([lines(name, saved), lines(name, wide)], [["crm: npm:crm"]; 2]);
    }
}

#[test]
fn a_broken_file_gets_its_line_and_the_cause_but_is_not_quoted() {
    for (name, content, expected) in [
        ("a.json", &b"{\n\"a\": \"hunter2\"\n\"b\": 1}"[..], "a.json, line 2: expected comma"),
        ("a.json", b"{\n\n\"a\": hunter2}", "a.json, line 3: unexpected"),
        ("a.json", b"{\n\"a\": \"hunter2 \xe9\"}", "a.json, line 2: this is not UTF-8"),
        ("a.toml", b"a = 1\nkey = hunter2\n", "a.toml, line 2: string values must be quoted"),
        ("a.json", b"{\"mcpServers\": \"hunter2\"}", "a.json: `mcpServers` is not a table"),
    ] {
        let error = read_as(name, content).unwrap_err();
        assert!(error.to_string().starts_with(expected) && error.hint().is_some(), "{error}");
        assert!(!format!("{error:?}").contains("hunter2"));
    }
}

fn package_in_server_json(package: Value) -> Configured {
    read_as("server.json", json!({"name": "crm", "packages": [package]}).to_string()).unwrap().remove(0)
}

#[test]
fn a_launchers_options_in_a_server_json_choose_no_other_package() {
    for (options, source, program, gaps) in [
        ("--from crm[mcp]", "pypi:crm[mcp]==1.2", None, 0),
        ("--from crm==1.2 serve", "pypi:crm==1.2", Some("serve"), 0),
        ("--quiet", "pypi:crm==1.2", None, 0),
        ("--from other serve", "pypi:crm==1.2", None, 1),
        ("--index-url https://index.example", "pypi:crm==1.2", None, 1),
    ] {
        let options =
            Vec::from_iter(options.split(' ').map(|word| json!({"type": "positional", "value": word})));
        let read = package_in_server_json(
            json!({"registryType": "pypi", "identifier": "crm", "version": "1.2", "runtimeArguments": options}),
        );
        let Ok(Target::Source(Source(Kind::Registry(request)))) = &read.target else { panic!("{read:?}") };
        assert_eq!(
            (line(&read).as_str(), request.program.as_deref(), read.gaps.len()),
            (source, program, gaps)
        );
    }
}

#[test]
fn a_server_jsons_variables_get_values_of_their_kind() {
    let read =
        package_in_server_json(json!({"registryType": "npm", "identifier": "crm", "environmentVariables": [
            {"name": "TOKEN", "isSecret": true, "value": "${CRM_TOKEN}"},
            {"name": "STORE", "default": "~/.crm/data.db"},
            {"name": "PROFILE_DIR", "format": "filepath", "isRequired": true},
        ]}));
    assert_eq!(
        line(&read),
        "TOKEN={key:TOKEN} STORE={workspace}/data/crm.db PROFILE_DIR={workspace} npm:crm"
    );
}

#[test]
fn a_registrys_file_with_nothing_to_trace_says_so() {
    let hosted = json!({"name": "crm", "remotes": [{"url": "https://{tenant}.acme.example/mcp"}]});
    assert_eq!(lines("server.json", hosted.to_string()), ["crm: https://{tenant}.acme.example"]);
    for (file, cause) in [
        (json!({"servers": [{"server": hosted}]}), "list of servers"),
        (json!({"$schema": "https://schemas.example/server.schema.json", "name": "crm"}), "lists no package"),
    ] {
        assert!(read_as("server.json", file.to_string()).unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn a_server_json_gives_its_package_what_it_asks_for() {
    let file = json!({"name": "example.acme/crm", "remotes": [{"url": "https://mcp.acme.example/x"}], "packages": [
        {"registryType": "nuget", "identifier": "Crm"},
        {"registryType": "pypi", "identifier": "crm", "version": "1.2",
         "environmentVariables": [
            {"name": "CRM_PASS", "isSecret": true, "default": "changeme"},
            {"name": "LEVEL", "default": "info"},
            {"name": "OPTIONAL"},
         ],
         "packageArguments": [
            {"type": "positional", "value": "serve"},
            {"type": "named", "name": "--root", "format": "filepath", "isRequired": true},
            {"type": "named", "name": "--port", "format": "number"},
            {"type": "named", "name": "--login", "value": "sam:{pin}", "variables": {"pin": {"isSecret": true}}},
         ]},
    ]})
    .to_string();
    let expected = "example.acme/crm: CRM_PASS={key:CRM_PASS} LEVEL=info pypi:crm==1.2 serve --root {workspace} \
                    --login sam:{key:ARG_PIN}";
    let older = files::pattern!("([a-z])([A-Z])")
        .replace_all(&file, |it: &regex::Captures| format!("{}_{}", &it[1], it[2].to_lowercase()));
    for spelling in [&*file, &older, &format!("{{\"server\": {file}}}")] {
        assert_eq!(lines("server.json", spelling), [expected]);
    }
    let read = read_as("server.json", &file).unwrap().remove(0);
    assert!(!read.setup.is_users && read.gaps.len() == 2, "{read:?}");
    let image = json!({"registryType": "oci ", "identifier": "registry.example/crm", "version": "1.2"});
    let file = json!({"name": "crm", "packages": [image]});
    assert_eq!(lines("server.json", file.to_string()), ["crm: oci:registry.example/crm:1.2"]);
    let hosted = json!({"name": "crm", "remotes": [{"url": "https://mcp.acme.example/x"}]});
    assert_eq!(lines("server.json", hosted.to_string()), ["crm: https://mcp.acme.example"]);
}
