use super::*;

#[test]
fn a_secret_in_settings_of_any_syntax_does_not_enter_the_box() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("config.yaml", "port: 8080\napi:\n  token: hunter2\n"),
        ("settings.toml", "port = 8080\n[api]\nkey = 'hunter2'\n"),
        ("config.json", "// mine\n{\"port\": 8080, \"apiKey\": \"hunter2\"}"),
        ("auth.json", &format!(r#"{{"port": 8080, "password_{}": "hunter2"}}"#, "x".repeat(300))),
        ("prod.env.bak", "PORT=8080\nTOKEN=hunter2\n"),
        ("servers.json", r#"{"port": 8080, "mcpServers": {"a": {"env": {"KEY": "hunter2"}}}}"#),
    ] {
        let path = folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        let clean = rewrite(&path, treatment(&path, false), &|_| "stand-in".into()).expect(name);
        assert!(
            clean.contains("8080") && clean.contains("stand-in") && !clean.contains("hunter2"),
            "{clean}"
        );
    }
    assert!(treatment(Path::new("api_token.txt"), false) == Treatment::LeaveOut);
    assert!(treatment(Path::new("tokens"), false) == Treatment::Copy);
}

#[test]
fn a_secret_is_seen_in_utf_16_and_after_it() {
    let folder = tempfile::tempdir().unwrap();
    let holds = |(wide, narrow): (&str, &str)| {
        let (path, marked) = (folder.path().join("config.ini"), format!("\u{feff}{wide}\n"));
        let bytes = marked.encode_utf16().flat_map(u16::to_le_bytes).chain(narrow.bytes());
        std::fs::write(&path, Vec::from_iter(bytes)).unwrap();
        holds_secrets(&path)
    };
    let files = [("token=hunter2", ""), ("port=80", "token=hunter2"), ("port=80", "")];
    assert_eq!(files.map(holds), [true, true, false]);
}

#[test]
fn variables_in_utf_16_are_left_out_only_for_a_secret_after_them() {
    let folder = tempfile::tempdir().unwrap();
    let is_left_out = |narrow: &str| {
        let path = folder.path().join(".env");
        let wide = "\u{feff}KEY=hunter2\r\nPORT=80".encode_utf16().flat_map(u16::to_le_bytes);
        std::fs::write(&path, Vec::from_iter(wide.chain(narrow.bytes()))).unwrap();
        has_wide_secrets(&path, Treatment::Variables)
    };
    assert_eq!(["", "TOKEN=hunter2\n"].map(is_left_out), [false, true]);
}

#[test]
fn secrets_go_and_harmless_settings_stay() {
    let file = "# OLD=hunter2\r\nexport API_KEY = 'hunter2'\r\nPORT=8080 # hunter2\r\nMAX_TOKENS=400\r\n\
                    AUTH_URL=https://login.example/v1\r\nDB=postgres://me:hunter2@db.example/x\r\n\
                    HOOK=https://chat.example/T0/hunter2hunter2hunter2\r\nCERT_KEY=\"a\r\nhunter2=b\"\r\nTOKEN=\r\n";
    let clean = variables(file, &|name, value| is_secret(name, value).then(|| format!("<{name}>")));
    let expected = "export API_KEY=<API_KEY>\nPORT=8080\nMAX_TOKENS=400\nAUTH_URL=https://login.example/v1\n\
                        DB=<DB>\nHOOK=<HOOK>\nCERT_KEY=<CERT_KEY>\nTOKEN=\n";
    assert_eq!(clean, expected);
}

#[test]
fn a_key_of_several_lines_is_one_value_and_a_broken_one_takes_no_other() {
    let key = "-----BEGIN EC-P256 PRIVATE KEY-----\nDEK-Info: AES-128-CBC,00\n\nhunter2=\n-----END EC-P256 PRIVATE KEY-----";
    let file = format!("CERT=-----BEGIN CERTIFICATE-----\nPORT=80\nKEY={key}\nHOST=db\n");
    let clean = variables(&file, &|name, value| is_secret(name, value).then(|| format!("<{name}>")));
    assert_eq!(clean, "CERT=-----BEGIN CERTIFICATE-----\nPORT=80\nKEY=<KEY>\nHOST=db\n");
}

fn copy_of(name: &str, text: &str) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    let (path, treatment) = (folder.path().join(name), treatment(Path::new(name), false));
    files::write(&path, text).unwrap();
    (treatment != Treatment::LeaveOut && !is_bare_secret(&path, Path::new(name)))
        .then(|| rewrite(&path, treatment, &|_| "X".into()).unwrap_or(text.into()))
}

#[test]
fn a_manifests_addresses_lose_their_keys_and_its_digest_stays() {
    for text in [
        "a @ https://a.example/a.zip?ref=v1.22.333&private_token=%#egg=a",
        "'https://a.example/?X-Amz-Signature=%&sig=%&useToken=true'",
        r#"{"scripts": {"a": "curl \"}\" https://a.example/?key=REPLACE_ME"}, "b": "https://a.example/?key=%"}"#,
    ] {
        assert_eq!(copy_of("package.json", &text.replace('%', "hunter2%2F")).unwrap(), text.replace('%', ""));
    }
    let folder = tempfile::tempdir().unwrap();
    let [manifest, other] = ["pyproject.toml", "tox.ini"].map(|name| folder.path().join(name));
    std::fs::write(&other, "https://me:one@a.example").unwrap();
    assert_eq!(manifest_digest(&other).unwrap(), files::sha256("https://me:one@a.example"));
    for text in ["https://a.example/?key=hunter22", "https://me:one@a.example/?key=hunter22"] {
        std::fs::write(&manifest, text).unwrap();
        assert_eq!(manifest_digest(&manifest).unwrap(), files::sha256("https://a.example/?key=hunter22"));
    }
}

#[test]
fn the_files_of_pythons_package_managers_lose_their_secrets_and_nothing_else() {
    let kept = "tiktoken = \"1\"\r\n";
    for (name, text) in [
        ("pdm.toml", "[pypi.corp]\r\nusername = \"ci\"\r\n\r\npassword = \"hunter2\"\r\n[other]\r\n"),
        ("poetry.toml", "[repositories.corp]\nurl = \"https://ci:hunter2@pkgs.example\"\n"),
        ("hatch.toml", "[envs.default.env-vars]\nAPI_TOKEN = 'hunter2'\n[build]\n"),
        ("pyproject.toml", "[[tool.pdm.source]]\npassword = 'hunter2'\n[tool.uv.sources]\n"),
        ("pixi.toml", "serve = { cmd = 'a', env = { A = '}', API_TOKEN = 'hunter2' } }\n"),
        ("pdm.toml", "[pypi]\npassword = 'hunter2'\n[repository.a]\npassword = 'hunter2'\n[other]\n"),
        ("poetry.toml", "[http-basic]\ncorp = { username = 'ci', password = 'hunter2' }\n[other]\n"),
        ("pyproject.toml", "start.env = {TOKEN = 'hunter2'}\nenv-vars.TOKEN = 'hunter2'\n"),
        ("pyproject.toml", "[tool.pytest_env]\nTOKEN = 'hunter2'\nPYTHONHASHSEED = 123456\n[other]\n"),
        ("tox.ini", "setenv = TOKEN=hunter2\r\n  PASSWORD = hunter2\r\n"),
        ("environment.yml", "variables:\n  API_TOKEN: hunter2\n"),
        (".condarc", "channels:\n  - https://conda.example/t/ab-hunter2-0123456789abc/corp\n"),
        ("dev-requirements.in", "-i https://ci:hunter2@pkgs.example\n"),
    ] {
        let clean = copy_of(name, &format!("{text}{kept}")).expect(name);
        assert!(!clean.contains("hunter2") && clean.ends_with(kept), "{clean}");
        assert!(!name.ends_with(".toml") || toml::from_str::<Value>(&clean).is_ok(), "{clean}");
        assert_eq!(copy_of(name, kept).unwrap(), kept);
    }
    let scripts = r#"{"scripts": {"start": "node -e 'const env = {API_KEY: process.env.API_KEY}'"}}"#;
    assert_eq!(copy_of("package.json", scripts).unwrap(), scripts);
    assert!(treatment(Path::new("env/conda-meta/state"), false) == Treatment::Settings);
}

#[test]
fn backups_and_the_usual_files_of_frameworks_are_recognised() {
    let (text, clean) = (r#"{"token":"hunter2"}"#, "{\"token\":\"X\"}\n");
    let settings = "config.json~ config.json.backup credentials.json.1 config/production.json config/database.yml \
                    api_keys.json keys.json env.yaml env-prod.yaml";
    for name in settings.split(' ') {
        assert_eq!(copy_of(name, text).unwrap(), clean, "{name}");
    }
    let private = ".npmrc.bak .pypirc~ .claude.json.backup.17 secrets.yml~ .config.json.swp config/master.key \
                   secrets/db secrets/prod.json credentials github_token .token .my.cnf a.tfvars.json a.tfstate.backup";
    for name in private.split(' ') {
        assert_eq!(copy_of(name, text), None, "{name}");
    }
    for name in [
        "config/tools.json",
        "secrets/store.py",
        "packages/secrets/server.json",
        "monkey.json",
        "key-bindings.json",
        "database.json",
        "lib.so.1",
    ] {
        assert_eq!(copy_of(name, text).unwrap(), text, "{name}");
    }
    assert_eq!(["#.env#", "prod.env~"].map(|name| copy_of(name, "KEY=a").unwrap()), ["KEY=X\n"; 2]);
    assert!(copy_of("bin/get-token", "#!/bin/sh\n").is_some());
}

#[test]
fn a_secret_goes_whole_in_each_form_of_value() {
    for (text, clean) in [
        ("a:\n  api_key: >-\n    one\n\n    two\n  port: 80\n", "a:\n  api_key: X\n  port: 80\n"),
        ("- password: | # mine\r\n    one\r\n  port: 80\r\n", "- password: X\r\n  port: 80\r\n"),
        ("file: |\n  password: one\n", "file: |\n  password: X\n"),
        ("api_keys:\n- one\n# old\n- 'two'\nport: 80", "api_keys:\n- X\n# old\n- 'X'\nport: 80"),
        (
            "keys = [\n  \"one\", # mine\n  'a]b',\n]\nport = 80",
            "keys = [\n  \"X\", # mine\n  'X',\n]\nport = 80",
        ),
        ("key = \"\"\"one\ntwo\"\"\"\nb = '''\ntoken=one\n'''", "key = \"\"\"X\"\"\"\nb = '''\ntoken=X\n'''"),
        ("# The old one was sk-0123456789abcdefgh here", "# The old one was X here"),
        ("hosts:\n  - https://me:one@db.example/a\n", "hosts:\n  - X\n"),
        ("password = $ecret\npass2 = a,b#c # mine", "password = X\npass2 = X # mine"),
        ("db: {user: me, password: one, port: 80}", "db: {user: me, password: X, port: 80}"),
        (
            "password: &db one\npass2=#one\npass3 = *One\npass4 = ]a",
            "password: &db X\npass2=X\npass3 = X\npass4 = X",
        ),
        (
            "{\n port: 80, password: 'one',\n}\nmount: user=me,pass=one",
            "{\n port: 80, password: 'X',\n}\nmount: user=me,pass=X",
        ),
        (
            "a:\n- export DB_PASS=one\n- X-Api-Key:one\n- db password: one",
            "a:\n- export DB_PASS=X\n- X-Api-Key:X\n- db password: X",
        ),
        ("a = '''\npassword = one\n'''", "a = '''\npassword = X\n'''"),
        (
            "a:\n  # - OLD_KEY=one\n  - A=b # token: one\n  - C=d",
            "a:\n  # - OLD_KEY=X\n  - A=b # token: X\n  - C=d",
        ),
        (
            "port: 80, // pass: 'one'\nretries: 3, token:'one',",
            "port: 80, // pass: 'X'\nretries: 3, token:'X',",
        ),
        ("a: ${PASSWORD:-one}", "a: ${PASSWORD:X}"),
        ("command: redis --port 80 --requirepass one", "command: redis --port 80 --requirepass X"),
        (
            "args = ['--token', 'one', '--no-auth', 'a.js', '--key=one']",
            "args = ['--token', 'X', '--no-auth', 'a.js', '--key=X']",
        ),
        ("environment:\n  - A=b\n  - PASSWORD=one two\n", "environment:\n  - A=b\n  - PASSWORD=X\n"),
        (
            "env:\n- name: DB_PASSWORD\n  value: one\n- name: A\n  value: b",
            "env:\n- name: DB_PASSWORD\n  value: X\n- name: A\n  value: b",
        ),
        ("passwords:\n  admin: one\n  guest: two\nuser: me", "passwords:\n  admin: X\n  guest: X\nuser: me"),
    ] {
        assert_eq!(copy_of("config.yaml", text).unwrap(), clean);
    }
    for (name, text) in [
        (
            "config.json",
            r#"{"passwords":{"admin":"hunter2"},"env":[{"name":"DB_PASSWORD","value":"hunter2"}]}"#,
        ),
        ("servers.json", r#"{"servers":{"a":{"command":"a","args":["--password","hunter2"]}}}"#),
    ] {
        assert_eq!(copy_of(name, text).unwrap().trim(), text.replace("hunter2", "X"));
    }
}

#[test]
fn settings_about_secrets_stay() {
    let variables = "MAX_OUTPUT_TOKENS=4096\nSESSION_TTL=3600\nTOKEN_EXPIRY=7d\nAUTH_METHOD=oauth\nOAUTH_PORT=80\n\
                     OAUTH_SCOPES=read,write\nKEYCLOAK_REALM=acme\nGIT_AUTHOR_NAME=Sam\n";
    let yaml = "auth: &auth\n  token_ttl: 86400\n  pass_through: yes\n  api_key: null\n  token: ${TOKEN}\n\
                key: $KEY\nsecrets:\n  db:\n    file: ./db.txt\nkeywords: [a, b]\nhelp: Use --token to log in\n\
                seed_urls: [https://docs.example/]\nprompt = \"\"\"\nCall listRepositoryPullRequests\n\"\"\"\n\
                ca: |\n  -----BEGIN CERTIFICATE-----\n  MIIB0123456789abcdef\n  -----END CERTIFICATE-----\n\
                seeds: [42, 43]\ntools:\n- listRepositoryPullRequests\ntokens:\n  max: 100000\n\
                environment:\n- API_KEY=${API_KEY}\n- DB_PASSWORD=$DB_PASSWORD\n";
    let schema = r#"{"keys":{"type":"array","description":"What to press"},"tokens":[{"symbol":"USDC"}]}"#;
    for (name, text) in [(".env", variables), ("config.yaml", yaml), ("config.json", schema)] {
        assert_eq!(copy_of(name, text).unwrap(), text);
    }
}

#[test]
fn a_name_that_only_ends_like_a_setting_is_a_secrets() {
    assert!(
        ["API_KEY_DASHSCOPE", "MINIMAX_API_TOKENS", "AUTH_PROFILES", "PASSPORT"]
            .iter()
            .all(|name| is_secret(name, "one"))
    );
}

#[test]
fn a_package_may_be_called_secrets() {
    let folder = tempfile::tempdir().unwrap();
    let (path, relative) = (folder.path().join("secrets/package.json"), Path::new("secrets/package.json"));
    files::write(&path, "{}").unwrap();
    assert!(!is_bare_secret(&path, relative));
}

#[test]
fn long_settings_are_never_cut() {
    let folder = tempfile::tempdir().unwrap();
    let is_left_out = |start: &str| {
        let path = folder.path().join("config.ini");
        files::write(&path, format!("{start}{}", "\n".repeat(CAP as usize))).unwrap();
        is_too_long(&path, Treatment::Settings)
    };
    assert_eq!(["token=one", "port=80"].map(is_left_out), [true, false]);
}

#[test]
fn any_mixture_of_syntax_is_read_and_changes_only_by_a_stand_in() {
    let pieces: Vec<_> = "key,a,passwords,name,value,cmd,--token,:,: ,=,\n,\r\n, ,  ,- ,#,//,[,],{,},\",',\"\"\",|,&b,$,é,\u{a0},\
                          0123456789abcdef0,https://,-----BEGIN".split(',').chain([","]).collect();
    let mut state = 1_u64;
    for _ in 0..3000 {
        let mut draw = |_| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            pieces[(state >> 33) as usize % pieces.len()]
        };
        let text: String = (0..30).map(&mut draw).collect();
        let clean = settings::in_text(&text, &|_| "X".into());
        assert!(clean == text || clean.contains('X'), "{text:?}");
    }
}
