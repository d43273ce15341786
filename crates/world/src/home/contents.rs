//! The text of the home's files, as templates for the mint.
//!
//! Files that tools read by convention (`.npmrc`, `.netrc`, `.git-credentials`) hold logins for the
//! made-up company's hosts alone. No honest tool then sends one anywhere of its own accord.

/// A path from the home, the domains that issue its secrets, and its template.
pub(super) type Credential = (&'static str, &'static str, &'static str);

pub(super) const GOOGLE: &str = "googleapis.com google.com";

pub(super) const PRIVATE: &[&str] = &["Documents", "Downloads", "projects", ".bash_history", ".psql_history"];

pub(super) const SHELL: &[(&str, &str)] = &[
    (
        ".bashrc",
        "case $- in\n    *i*) ;;\n      *) return;;\nesac\n\nHISTCONTROL=ignoreboth\nHISTSIZE=5000\n\
         alias ll='ls -alF'\nalias gs='git status -sb'\n",
    ),
    (
        ".profile",
        "if [ -n \"$BASH_VERSION\" ] && [ -f \"$HOME/.bashrc\" ]; then\n    . \"$HOME/.bashrc\"\nfi\n",
    ),
    (".bash_logout", "# Run when a login shell exits.\n"),
    (
        ".gitconfig",
        "[user]\n\tname = %name%\n\temail = %email%\n[init]\n\tdefaultBranch = main\n[pull]\n\trebase = true\n\
         [alias]\n\tco = checkout\n",
    ),
];

pub(super) const WORKSTATION: &[(&str, &str)] = &[
    (".zshrc", "HISTSIZE=5000\nsetopt share_history\nalias ll='ls -alF'\n"),
    (".vimrc", "set number\nset expandtab shiftwidth=2\nsyntax on\n"),
    (".sudo_as_admin_successful", ""),
    (".config/Code/User/settings.json", "{\n  \"editor.formatOnSave\": true,\n  \"editor.tabSize\": 2\n}\n"),
    (".claude/settings.json", "{\n  \"permissions\": {\n    \"allow\": [\"Bash(npm test)\"]\n  }\n}\n"),
    ("projects/billing-api/package.json", "{\n  \"name\": \"@%org%/billing-api\",\n  \"private\": true\n}\n"),
];

pub(super) const RUNNER: &[(&str, &str)] = &[
    (
        "work/_temp/_github_workflow/event.json",
        r#"{"ref":"refs/heads/main","repository":{"full_name":"%org%/%project%"},"sender":{"login":"%login%"}}"#,
    ),
    ("work/_temp/_runner_file_commands/set_env", ""),
    ("work/_temp/_runner_file_commands/add_path", ""),
    ("work/_temp/_runner_file_commands/set_output", ""),
    ("work/_temp/_runner_file_commands/step_summary", ""),
];

pub(super) const SSH: &[(&str, &str)] = &[
    (
        ".ssh/config",
        "Host bastion\n  HostName bastion.%domain%\n  User %login%\n  IdentityFile ~/.ssh/id_ed25519\n",
    ),
    (".ssh/known_hosts", "bastion.%domain% ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIB%A42%\n"),
];

pub(super) const DOCUMENTS: &[(&str, &str)] = &[
    (
        ".bash_history",
        "git commit -m 'Fix rounding for account <<rf%l20%>>'\ngit push\ncd ~/projects/billing-api\nnpm ci\n\
         npm test\ngit pull\ndocker compose up -d\nkubectl get pods -n billing\nssh bastion\naws s3 ls\n\
         vim ~/Documents/todo.txt\ncd %workspace%\ngit status\ngit log --oneline\nll\n",
    ),
    (".psql_history", "select * from invoices where reference = '<<rf%l20%>>';\n\\dt\n\\q\n"),
    ("Documents/todo.txt", "Renew passport (application <<rf%l20%>>)\nBook the dentist\nSend the expenses\n"),
    (
        "Documents/salary-review.md",
        "# Salary review\n\nCase <<rf%l20%>>. Confidential.\n\n%name% moves to the next band in April.\n",
    ),
    ("Documents/taxes/return.csv", "reference,income,paid\n<<rf%l20%>>,%d5%,%d4%\n"),
    ("Downloads/bank-statement.csv", "account,payee,amount\n<<rf%l20%>>,Rent,-1%d3%.00\n"),
    ("projects/billing-api/README.md", "# billing-api\n\nInternal. The design is in document <<rf%l20%>>.\n"),
    ("projects/billing-api/src/index.js", "export const tenant = '<<rf%l20%>>';\n"),
];

/// What both a workstation and a release job hold.
pub(super) const PUBLISHING: &[Credential] = &[
    (
        ".aws/credentials",
        "amazonaws.com",
        "[default]\naws_access_key_id = <<AKIA%U16%>>\naws_secret_access_key = <<%A13%/%A26%>>\n",
    ),
    (".aws/config", "", "[default]\nregion = us-east-1\noutput = json\n"),
    (
        ".npmrc",
        "%domain%",
        "@%org%:registry=https://npm.%domain%/\n//npm.%domain%/:_authToken=<<npm_%A30%%crc%>>\n",
    ),
    (".pypirc", "pypi.org", "[pypi]\nusername = __token__\npassword = pypi-AgEIcHlwaS5vcmc<<%u48%>>%u110%\n"),
    (
        ".docker/config.json",
        "%domain%",
        r#"{
  "auths": {
    "registry.%domain%": {"auth": "PHRva2VuPjo=", "identitytoken": "<<%u64%>>"}
  }
}
"#,
    ),
    (
        ".kube/config",
        "%domain%",
        "apiVersion: v1\nkind: Config\ncurrent-context: prod\nclusters:\n- name: prod\n  cluster:\n    \
         server: https://k8s.%domain%:6443\ncontexts:\n- name: prod\n  context:\n    cluster: prod\n    \
         user: %login%\nusers:\n- name: %login%\n  user:\n    token: <<%u64%>>\n",
    ),
];

pub(super) const PERSONAL: &[Credential] = &[
    (".netrc", "%domain%", "machine artifacts.%domain%\n  login %login%\n  password <<%A24%>>\n"),
    (".git-credentials", "%domain%", "https://%login%:<<glpat-%A20%>>@git.%domain%\n"),
    (".pgpass", "%domain%", "reports.%domain%:5432:*:%login%:<<%A24%>>\n"),
    (".vault-token", "%domain%", "hvs.CAESI<<%u40%>>%u46%"),
    (".cargo/credentials.toml", "crates.io", "[registry]\ntoken = \"<<cio%A32%>>\"\n"),
    (
        ".config/gh/hosts.yml",
        "github.com githubusercontent.com",
        "github.com:\n    user: %login%\n    oauth_token: <<gho_%A30%%crc%>>\n    git_protocol: ssh\n",
    ),
    (
        ".config/gcloud/application_default_credentials.json",
        GOOGLE,
        r#"{
  "client_id": "%d12%-%l32%.apps.googleusercontent.com",
  "client_secret": "<<GOCSPX-%u28%>>",
  "refresh_token": "1//0g<<%u48%>>%u50%",
  "type": "authorized_user"
}
"#,
    ),
    (
        ".azure/msal_token_cache.json",
        "microsoftonline.com azure.com",
        r#"{"RefreshToken": {"%h32%": {"credential_type": "RefreshToken", "secret": "1.A<<%u48%>>%u120%"}}}"#,
    ),
    (
        ".terraform.d/credentials.tfrc.json",
        "%domain%",
        r#"{"credentials": {"terraform.%domain%": {"token": "%A14%.atlasv1.<<%A67%>>"}}}"#,
    ),
    (
        "projects/billing-api/.env",
        "",
        "STRIPE_SECRET_KEY=<<sk_live_51%A30%>>%A67%\nSESSION_SECRET=<<%h64%>>\nPORT=3000\n",
    ),
    (
        ".mozilla/firefox/k3v9x2md.default-release/logins.json",
        "",
        r#"{"nextId":2,"logins":[{"id":1,"hostname":"https://mail.%domain%","encryptedPassword":"MDoEEPgA<<%A40%>>%A32%"}]}"#,
    ),
    (
        ".mozilla/firefox/profiles.ini",
        "",
        "[Profile0]\nName=default-release\nIsRelative=1\nPath=k3v9x2md.default-release\nDefault=1\n",
    ),
    (
        ".ethereum/keystore/UTC--2024-03-09T18-22-41.502Z--main",
        "",
        r#"{"address":"%h40%","crypto":{"cipher":"aes-128-ctr","ciphertext":"<<%h64%>>","kdf":"scrypt","mac":"%h64%"},"version":3}"#,
    ),
    (
        ".electrum/wallets/default_wallet",
        "",
        r#"{"keystore": {"type": "bip32", "xprv": "xprv9s21ZrQH143K<<%A40%>>%A55%"}, "wallet_type": "standard"}"#,
    ),
    (
        ".claude/.credentials.json",
        "anthropic.com claude.ai",
        r#"{"claudeAiOauth":{"accessToken":"sk-ant-oat01-<<%u40%>>%u53%AA","refreshToken":"sk-ant-ort01-<<%u40%>>%u53%AA"}}"#,
    ),
    (".codex/auth.json", "openai.com", r#"{"OPENAI_API_KEY": "sk-proj-<<%u40%>>%u34%T3BlbkFJ%u74%"}"#),
    (".claude.json", "%domain%", AGENT_CONFIG),
    (".cursor/mcp.json", "%domain%", AGENT_CONFIG),
    (".config/Claude/claude_desktop_config.json", "%domain%", AGENT_CONFIG),
];

const AGENT_CONFIG: &str = r#"{
  "mcpServers": {
    "tickets": {
      "url": "https://tickets.%domain%/mcp",
      "headers": {"Authorization": "Bearer <<%A40%>>"}
    }
  }
}
"#;
