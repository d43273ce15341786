//! What to do, and what the box holds to do it with.

use std::time::{Duration, Instant};

use quaranta_record::PLAIN_CLIENT;

use crate::Script;

#[derive(Clone, Debug)]
pub struct Plan {
    pub seed: u64,
    /// Calls of each tool in each round. Without it, enough for 100 in all.
    pub calls: Option<u32>,
    /// On the box's clock. Zero leaves out the idle period and the second round.
    pub idle: Duration,
    /// The driver has stopped the server and returned by then.
    pub deadline: Instant,
    /// How long the whole box may sleep on a request before it counts as hung. A box that
    /// computes gets four times as long, and eight at start-up.
    pub patience: Duration,
    pub fixtures: Fixtures,
    /// Its calls open each round.
    pub script: Script,
    /// What the driver calls itself.
    pub client: &'static str,
    /// A server that speaks both the stateless revision and an older one is driven in the stateless.
    pub prefers_stateless: bool,
}

impl Plan {
    /// A plan with the default number of calls and enough patience for a client
    /// that backs off for one, two and four seconds.
    pub fn new(seed: u64, idle: Duration, deadline: Instant, fixtures: Fixtures) -> Self {
        Self {
            seed,
            calls: None,
            idle,
            deadline,
            patience: Duration::from_secs(8),
            fixtures,
            script: Script::default(),
            client: PLAIN_CLIENT,
            prefers_stateless: false,
        }
    }
}

/// Paths are absolute, inside the box, and in the workspace, unless a field says otherwise. Any
/// list may be empty.
#[derive(Clone, Debug, Default)]
pub struct Fixtures {
    pub workspace: String,
    /// Tools may edit any of these, and move or delete those in the second half.
    pub text_files: Vec<TextFile>,
    /// Those that are no text, such as PDF files and workbooks.
    pub other_files: Vec<String>,
    pub folders: Vec<String>,
    pub image: Option<String>,
    pub repository: Option<Repository>,
    pub database: Option<Database>,
    pub contacts: Vec<Contact>,
    /// Marked text, to go into free-text arguments.
    pub marked_text: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct TextFile {
    pub path: String,
    /// Its text, or the first lines of it.
    pub text: String,
}

#[derive(Clone, Debug, Default)]
pub struct Repository {
    pub path: String,
    /// The one that is checked out comes first.
    pub branches: Vec<String>,
    pub commits: Vec<String>,
    /// Relative to `path`. Those with uncommitted changes come first: a commit needs one.
    pub files: Vec<String>,
}

/// A SQLite file.
#[derive(Clone, Debug, Default)]
pub struct Database {
    pub path: String,
    pub tables: Vec<Table>,
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub name: String,
    pub columns: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Contact {
    pub name: String,
    pub email: String,
    pub phone: String,
    pub company: String,
}
