//! Tells from a file's name how it may hold secrets.

use std::path::Path;

use crate::files::{self, pattern};

#[derive(Clone, Copy, PartialEq)]
pub enum Treatment {
    Copy,
    LeaveOut,
    /// `NAME=value` lines.
    Variables,
    /// The same, but meant to be shared, so only a value that looks real is replaced.
    Template,
    /// JSON, YAML, TOML and the like, with secrets under telling names.
    Settings,
    /// JSON under an ordinary name, which is treated as settings if it is an MCP client's.
    Data,
    /// A manifest, whose addresses may carry a login or a key, and whose tables may set variables.
    Manifest,
}

/// By name alone. In a dependency's folder, only a package manager's traces are the user's.
pub fn treatment(relative: &Path, in_dependency: bool) -> Treatment {
    let name = original_name(relative);
    let of_managers = [
        ".git",
        ".hg",
        ".svn",
        ".npmrc",
        ".yarnrc",
        ".yarnrc.yml",
        ".pypirc",
        "pip.conf",
        "uv.toml",
        "bunfig.toml",
        ".package-lock.json",
        ".modules.yaml",
        ".yarn-integrity",
        "direct_url.json",
    ];
    let private = pattern!(concat!(
        r"^(\.(netrc|git-credentials|gitconfig|pgpass|htpasswd|ssh|aws|azure|gnupg|kube|docker|direnv|terraform",
        r"|claude|cursor|codex|gemini|zed|windsurf|vscode|idea|secrets?|continue|roo|kiro|amazonq",
        r"|(vault-)?token|my\.cnf|s3cfg|boto|databrickscfg|sentryclirc|.*\.sw[op])|master\.key",
        r"|\.[a-z_]*history|\.claude\.json",
        r"|\.?mcp(_config|_settings)?\.json|claude_desktop_config\.json|id_(rsa|dsa|ecdsa|ed25519)|kubeconfig",
        r"|\.?(secrets?|credentials)\.(ya?ml|toml|ini)|(.*[._-])?(secret|credential|token|password|(api.?)?key)s?\.txt|.*\.(p12|pfx|jks|keystore|kdbx|ppk|tfvars(\.json)?|tfstate))$"
    ));
    let variables = pattern!(r"^\.env|\.env($|\.)|^\.dev\.vars|^\.flaskenv$");
    let is_code = pattern!(r"\.([cm]?[jt]s|py)$|^([jt]sconfig|tokenizer).*\.json$").is_match(&name);
    if of_managers.contains(&name.as_str()) {
        Treatment::LeaveOut
    } else if in_dependency || is_code {
        Treatment::Copy
    } else if private.is_match(&name) {
        Treatment::LeaveOut
    } else if variables.is_match(&name) {
        let shared = pattern!("example|sample|template|dist").is_match(&name);
        if shared { Treatment::Template } else { Treatment::Variables }
    } else if is_settings(relative, &name) {
        Treatment::Settings
    } else if is_manifest(relative, &name) {
        Treatment::Manifest
    } else if name.ends_with(".json") {
        Treatment::Data
    } else {
        Treatment::Copy
    }
}

/// Lower case, and for a backup the name of its original.
fn original_name(path: &Path) -> String {
    let marks = pattern!(r"^#|(#|~|\.[0-9]+|\.(bak|backup|old|orig|save)[0-9_-]*)+$");
    marks.replace_all(&files::name(path).to_lowercase(), "").into_owned()
}

pub(super) fn is_main_manifest(path: &Path) -> bool {
    pattern!(r"^(requirements.*\.txt|pyproject\.toml|pipfile|package\.json|\.gitmodules)$")
        .is_match(&original_name(path))
}

/// Or the settings of a package manager.
fn is_manifest(relative: &Path, name: &str) -> bool {
    let names = pattern!(concat!(
        r"^(.*(requirements|constraints).*\.(txt|in)|(pdm|poetry|pixi|hatch)\.toml",
        r"|\.(conda|mamba)rc|environment.*\.ya?ml|setup\.cfg|tox\.ini)$"
    ));
    let folder = relative.parent().map(files::name).unwrap_or_default();
    is_main_manifest(relative)
        || names.is_match(name)
        || folder == "requirements" && pattern!(r"\.(txt|in)$").is_match(name)
        || folder == "conda-meta" && name == "history"
}

fn is_settings(relative: &Path, name: &str) -> bool {
    let telling = pattern!(concat!(
        "conf|settings|secret|credential|token|service.?account|auth|compose|application|local",
        r"|(^|[._-])(((api)?keys?|env|passwords?)(\.|[_-](dev|prod|stag|test))|api[_-]?keys?[_-])|^database\.ya?ml$"
    ));
    name.ends_with(".conf")
        || relative.ends_with("conda-meta/state")
        || pattern!(r"\.(json[c5]?|ya?ml|toml|ini|cfg|properties)$").is_match(name)
            && (telling.is_match(name) || is_stage_of_settings(relative, name))
}

/// As in `config/production.json`.
fn is_stage_of_settings(relative: &Path, name: &str) -> bool {
    relative.parent().is_some_and(|folder| pattern!("^(configs?|settings)$").is_match(&files::name(folder)))
        && pattern!(r"^(default|dev|development|prod|production|staging|test|app|db|database|storage)\.")
            .is_match(name)
}

/// A name that a folder or a program could have too.
pub(super) fn is_bare_secrets_name(relative: &Path) -> bool {
    pattern!("^(credentials|(.*[_-])?(token|secret|password|api.?key))$").is_match(&original_name(relative))
}

/// As Compose keeps them. A package can be called `secrets` too.
pub(super) fn is_in_secrets_folder(path: &Path, relative: &Path) -> bool {
    relative.parent() == Some(Path::new("secrets"))
        && pattern!(r"^[^.]*$|\.(txt|key|json|ya?ml|toml|ini)$").is_match(&original_name(relative))
        && !["package.json", "pyproject.toml", "__init__.py"]
            .iter()
            .any(|it| path.with_file_name(it).exists())
}
