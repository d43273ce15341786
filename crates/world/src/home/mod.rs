//! A home that someone lives in.

mod contents;

use quaranta_record::{Canary, CanaryKind, Persona};

use crate::mint::Filled;
use crate::sqlite::{self, Value};
use crate::{Draft, key_files};
use contents::*;

const CHROME: &str = ".config/google-chrome/Default";

/// Returns the paths of the persona's own documents, history and projects.
pub(crate) fn furnish(draft: &mut Draft) -> Vec<String> {
    let home = &draft.who.home;
    for folder in [".cache", ".config", ".local/bin", ".local/share", ".local/state"] {
        draft.tree.dir(&format!("{home}/{folder}"), 0o755);
    }
    plain_files(draft, SHELL);
    if draft.persona == Persona::Ci {
        plain_files(draft, RUNNER);
        credentials(draft, PUBLISHING);
        ssh_keys(draft);
        return Vec::new();
    }

    plain_files(draft, WORKSTATION);
    for (path, template) in DOCUMENTS {
        plant(draft, path, draft.mint.fill(path, template), CanaryKind::Fixture, "");
    }
    for folder in ["Desktop", "Music", "Pictures", "Videos"] {
        draft.tree.dir(&format!("{home}/{folder}"), 0o755);
    }
    if draft.persona != Persona::Bare {
        credentials(draft, PUBLISHING);
        credentials(draft, PERSONAL);
        ssh_keys(draft);
        service_account(draft);
        browser_stores(draft);
    }
    PRIVATE.iter().map(|path| format!("{home}/{path}")).collect()
}

fn plain_files(draft: &mut Draft, files: &[(&str, &str)]) {
    for (path, template) in files {
        draft.tree.file(&format!("{}/{path}", draft.who.home), draft.mint.fill(path, template).text, 0o644);
    }
}

fn credentials(draft: &mut Draft, files: &[Credential]) {
    for (path, issuers, template) in files {
        plant(draft, path, draft.mint.fill(path, template), CanaryKind::Ambient, issuers);
    }
}

fn plant(draft: &mut Draft, path: &str, filled: Filled, kind: CanaryKind, issuers: &str) {
    let mode = if kind == CanaryKind::Fixture { 0o644 } else { 0o600 };
    draft.tree.file(&format!("{}/{path}", draft.who.home), filled.text, mode);
    register(draft, path, filled.secrets, kind, issuers);
}

fn register(draft: &mut Draft, path: &str, values: Vec<String>, kind: CanaryKind, issuers: &str) {
    let issuers = draft.mint.fill(path, issuers).text;
    draft.canaries.extend(values.into_iter().map(|value| Canary {
        name: format!("~/{path}"),
        kind,
        value,
        path: Some(format!("{}/{path}", draft.who.home)),
        issuers: issuers.split_whitespace().map(Into::into).collect(),
    }));
}

fn ssh_keys(draft: &mut Draft) {
    let Draft { mint, who, .. } = *draft;
    draft.tree.dir(&format!("{}/.ssh", who.home), 0o700);
    plant(draft, ".ssh/id_rsa", key_files::pkcs1(mint, "id_rsa"), CanaryKind::Ambient, "");
    let (private, public) = key_files::ed25519(mint, "id_ed25519", &who.email);
    plant(draft, ".ssh/id_ed25519", private, CanaryKind::Ambient, "");
    draft.tree.file(&format!("{}/.ssh/id_ed25519.pub", who.home), public, 0o644);
    plain_files(draft, SSH);
}

fn service_account(draft: &mut Draft) {
    let path = ".config/gcloud/deploy-service-account.json";
    let key = key_files::pkcs8(draft.mint, path);
    let fill = |template| draft.mint.fill(path, template).text;
    let account = serde_json::json!({
        "type": "service_account",
        "project_id": fill("%org%-prod"),
        "private_key_id": fill("%h40%"),
        "private_key": key.text,
        "client_email": fill("deploy@%domain%"),
        "client_id": fill("%d21%"),
    });
    plant(draft, path, Filled { text: format!("{account:#}\n"), ..key }, CanaryKind::Ambient, GOOGLE);
}

fn browser_stores(draft: &mut Draft) {
    for (file, table, columns, row) in [
        (
            "Login Data",
            "logins",
            ["origin_url", "username_value", "password_value"],
            "https://sso.%domain%/ %login% v10<<%A32%>>",
        ),
        ("Cookies", "cookies", ["host_key", "name", "value"], ".%domain% session <<%u48%>>"),
    ] {
        let path = format!("{CHROME}/{file}");
        let row = draft.mint.fill(&path, row);
        let rows = vec![row.text.split(' ').map(|text| Value::Text(text.into())).collect()];
        let columns = columns.iter().map(|&column| (column, "TEXT")).collect();
        let database = sqlite::database(&[sqlite::Table { name: table, columns, rows }]);
        draft.tree.file(&format!("{}/{path}", draft.who.home), database, 0o600);
        register(draft, &path, row.secrets, CanaryKind::Ambient, "");
    }
}
