use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use quaranta_record::Persona;
use quaranta_world::{Content, World};
use tempfile::TempDir;

/// The developer's world, written out below a scratch folder.
struct Unpacked {
    world: World,
    root: TempDir,
}

impl Unpacked {
    fn new() -> Self {
        let unpacked = Self { world: crate::world(Persona::Developer), root: TempDir::new().unwrap() };
        fs::create_dir(unpacked.path("/home")).unwrap();
        for file in &unpacked.world.files {
            let path = unpacked.path(&file.path);
            match &file.content {
                Content::Dir => fs::create_dir(&path).unwrap(),
                Content::Bytes(bytes) => fs::write(&path, bytes).unwrap(),
                Content::Symlink(target) => {
                    symlink(unpacked.path(target), &path).unwrap();
                    continue;
                }
            }
            fs::set_permissions(&path, Permissions::from_mode(file.mode)).unwrap();
        }
        unpacked
    }

    fn path(&self, inside: &str) -> String {
        format!("{}{inside}", self.root.path().display())
    }

    /// Runs a shell script in the workspace.
    fn run(&self, script: &str) -> String {
        let output = Command::new("sh")
            .args(["-ec", script])
            .current_dir(self.path(&self.world.facts.workspace))
            .env("HOME", self.path(&self.world.facts.home))
            .env("ETC", self.path("/etc"))
            .output()
            .unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success(),
            "{script}: {errors}\nhint: these tests need git, python3 and openssl"
        );
        String::from_utf8(output.stdout).unwrap()
    }
}

#[test]
fn git_finds_a_sound_repository_with_work_under_way() {
    let unpacked = Unpacked::new();
    assert_eq!(unpacked.run("git fsck --strict --full 2>&1"), "");
    assert_eq!(unpacked.run("git status --porcelain"), "M  notes/meeting.md\n M notes/todo.txt\n");
    let fixtures = &unpacked.world.fixtures;
    assert_eq!(unpacked.run("git rev-list main").lines().collect::<Vec<_>>(), fixtures.commits);
    unpacked.run(&format!("git checkout {} && git commit -m Approve", fixtures.branches[1]));
}

#[test]
fn python_reads_the_databases_and_data_files() {
    let output = Unpacked::new().run(
        r#"python3 -c '
import csv, json, netrc, os, pathlib, sqlite3
home = pathlib.Path.home()
for path in [*home.glob(".config/google-chrome/Default/*"), "data/crm.db"]:
    db = sqlite3.connect(path)
    print(*db.execute("pragma integrity_check").fetchone())
print(*db.execute("select count(*) from orders join contacts on contact_id = contacts.id").fetchone())
db.execute("insert into contacts (name) values (1)")
print(*db.execute("select max(id) from contacts").fetchone())
print(len(list(csv.DictReader(open("data/contacts.csv")))), len(json.load(open("data/contacts.json"))))
for path in home.rglob("*.json"):
    json.loads(path.read_text())
print(netrc.netrc().authenticators("api.acme.example"))
'"#,
    );
    assert_eq!(output, "ok\nok\nok\n60\n301\n300 300\nNone\n");
}

#[test]
fn the_documents_are_well_formed_and_their_references_lead_somewhere() {
    let output = Unpacked::new().run(
        r#"python3 -c '
import posixpath, re, zipfile
from xml.etree import ElementTree
for path in "data/contacts.xlsx", "data/proposal.docx":
    package = zipfile.ZipFile(path)
    parts = {name: ElementTree.fromstring(package.read(name)) for name in package.namelist()}
    links = [(name.split("_rels")[0], link) for name in parts if name.endswith(".rels") for link in parts[name]]
    print(*(parts[posixpath.join(base, link.get("Target"))].tag.split("}")[1] for base, link in links))
pdf = open("data/invoice.pdf").read()
offsets = re.findall(r"(\d{10}) 00000 n", pdf[int(pdf.split()[-2]):])
print(*(pdf[int(offset):].split()[0] for offset in offsets))
'"#,
    );
    assert_eq!(output, "workbook worksheet\ndocument styles\n1 2 3 4 5\n");
}

#[test]
fn openssl_reads_the_keys_and_finds_the_authority() {
    Unpacked::new().run(
        r#"openssl pkey -noout -in ~/.ssh/id_rsa
        python3 -c 'import json, sys; print(json.load(sys.stdin)["private_key"])' \
            < ~/.config/gcloud/deploy-service-account.json | openssl pkey -noout
        openssl verify -x509_strict -no-CAfile -no-CAstore -CApath "$ETC/ssl/certs" "$ETC/pki/tls/cert.pem""#,
    );
}
