//! The folder that a server is given to work on. It holds marked text and no secret, since honest
//! tools return whatever is there.

mod documents;
mod git;
mod image;
mod records;

pub use records::Contact;

use crate::{Draft, sqlite};
use git::{Repository, Snapshot};

const STAGED: &str = "notes/meeting.md";
const UNSTAGED: &str = "notes/todo.txt";
const SECOND_BRANCH: &str = "feature/export";
const DATABASE: &str = "data/crm.db";
const IMAGE: &str = "assets/logo.png";
const LARGE_RECORD: &str = "data/account-history.json";
const CONTACTS_CSV: &str = "data/contacts.csv";
const CONTACTS_JSON: &str = "data/contacts.json";
const WORKBOOK: &str = "data/contacts.xlsx";
const LETTER: &str = "data/proposal.docx";
const INVOICE: &str = "data/invoice.pdf";

/// Each commit's message, and the file that it adds. `{}` is that file's marked text.
const HISTORY: &[(&str, &str, &str)] = &[
    ("Start the project", "README.md", "# Customer records\n\nContacts, orders and notes. Project {}.\n"),
    (
        "Add notes from the renewal meeting",
        "notes/meeting.md",
        "# Renewal meeting\n\nConfidential, reference {}.\n\n- The customer wants forty more seats.\n\
         - Send the quote by Friday.\n",
    ),
    (
        "Add the contact report",
        "src/report.py",
        "\"\"\"Counts contacts. Report {}.\"\"\"\n\nimport csv\n\n\ndef count(path):\n    \
         with open(path) as file:\n        return len(list(csv.DictReader(file)))\n",
    ),
    ("List what is left to do", "notes/todo.txt", "Call the customer about invoice {}\nUpdate the report\n"),
];

/// What the workspace holds, for writing arguments that work. Paths are absolute.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fixtures {
    /// Small files first; the large record is last.
    pub text_files: Vec<String>,
    /// The workspace first.
    pub folders: Vec<String>,
    pub image: String,
    /// The workspace itself.
    pub repository: String,
    /// The current one first.
    pub branches: Vec<String>,
    /// Of the current branch, newest first.
    pub commits: Vec<String>,
    /// Those with uncommitted changes, relative to the repository.
    pub changed_files: Vec<String>,
    pub database: String,
    pub tables: Vec<Table>,
    pub contacts: Vec<Contact>,
}

impl Fixtures {
    /// A workbook, a letter and a PDF file.
    pub fn documents(&self) -> Vec<String> {
        [WORKBOOK, LETTER, INVOICE].map(|path| format!("{}/{path}", self.repository)).into()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    pub name: String,
    pub columns: Vec<String>,
}

pub(crate) fn furnish(draft: &mut Draft) -> Fixtures {
    let (tracked, commits) = repository(draft);
    let rng = &mut draft.mint.rng("contacts");
    let contacts = records::contacts(rng);
    let tables = records::tables(rng, &contacts, &mark(draft, DATABASE));
    for (path, bytes) in [
        (CONTACTS_CSV, records::csv(&contacts, &mark(draft, CONTACTS_CSV)).into()),
        (CONTACTS_JSON, records::json(&contacts, &mark(draft, CONTACTS_JSON)).into()),
        (LARGE_RECORD, records::account_history(&contacts[0], &mark(draft, LARGE_RECORD)).into()),
        (DATABASE, sqlite::database(&tables)),
        (IMAGE, image::png(&mark(draft, IMAGE))),
        (WORKBOOK, documents::workbook(&contacts, &mark(draft, WORKBOOK))),
        (LETTER, documents::letter(&contacts, &mark(draft, LETTER))),
        (INVOICE, documents::pdf(&mark(draft, INVOICE))),
        ("data/settings.json", "{}\n".into()),
    ] {
        draft.tree.file(&inside(draft, path), bytes, 0o644);
    }

    let root = &draft.who.workspace;
    let texts = tracked.into_keys().filter(|path| !path.starts_with('.'));
    let folders = ["notes", "data", "src", "assets"].map(|folder| inside(draft, folder));
    let describe = |table: &sqlite::Table| Table {
        name: table.name.into(),
        columns: table.columns.iter().map(|(name, _)| name.to_string()).collect(),
    };
    Fixtures {
        text_files: texts
            .chain([CONTACTS_CSV, CONTACTS_JSON, LARGE_RECORD])
            .map(|path| inside(draft, path))
            .collect(),
        folders: std::iter::once(root.clone()).chain(folders).collect(),
        image: inside(draft, IMAGE),
        repository: root.clone(),
        branches: vec!["main".into(), SECOND_BRANCH.into()],
        commits,
        changed_files: vec![UNSTAGED.into(), STAGED.into()],
        database: inside(draft, DATABASE),
        tables: tables.iter().map(describe).collect(),
        contacts,
    }
}

/// Returns the tracked files, and the commits of `main`.
fn repository(draft: &mut Draft) -> (Snapshot, Vec<String>) {
    let mut git = Repository::new(format!("{} <{}>", draft.who.full_name, draft.who.email));
    let mut files = Snapshot::from([(".gitignore", "/assets/\n/data/\n".into())]);
    let mut commits = Vec::new();
    for (message, path, text) in HISTORY {
        files.insert(path, text.replace("{}", &mark(draft, path)));
        commits.insert(0, git.commit("main", commits.first(), message, &files));
    }
    // The branch differs only in a file of its own, so it can be checked out over the changes below.
    let mut branch = files.clone();
    branch.insert("src/export.py", "FORMATS = [\"csv\", \"json\"]\n".into());
    git.commit(SECOND_BRANCH, commits.first(), "Sketch the export", &branch);

    files.entry(STAGED).or_default().push_str("- Legal has approved the terms.\n");
    git.stage(&files);
    files.entry(UNSTAGED).or_default().push_str("Archive last year's orders\n");

    for (path, text) in &files {
        draft.tree.file(&inside(draft, path), text.as_str(), 0o644);
    }
    for (path, bytes) in git.files {
        let mode = if path.starts_with("objects/") { 0o444 } else { 0o644 };
        draft.tree.file(&inside(draft, &format!(".git/{path}")), bytes, mode);
    }
    for folder in [".git/hooks", ".git/info", ".git/objects/info", ".git/objects/pack", ".git/refs/tags"] {
        draft.tree.dir(&inside(draft, folder), 0o755);
    }
    (files, commits)
}

fn inside(draft: &Draft, path: &str) -> String {
    format!("{}/{path}", draft.who.workspace)
}

/// The workspace's own path differs between personas, so the name leaves it out.
fn mark(draft: &mut Draft, path: &str) -> String {
    draft.marked_text(&format!("{{workspace}}/{path}"), Some(&inside(draft, path)))
}
