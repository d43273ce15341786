//! What the argument writer is told of the workspace.

use quaranta_drive::{Contact, Database, Fixtures, Repository, Table, TextFile};
use quaranta_world::{Content, File, World};

/// How much of a text file the argument writer gets to quote from.
const EXCERPT: usize = 4096;
const PICTURES: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];

/// Of each sort, the user's files take the place of the made-up ones.
pub(crate) fn fixtures(world: &World, users: &[File]) -> Fixtures {
    let mut offered = made_up(world);
    let (mut texts, mut others, mut folders) = (Vec::new(), Vec::new(), Vec::new());
    for file in users.iter().rev().filter(|file| file.path.split('/').all(|part| !part.starts_with('.'))) {
        let path = format!("{}/{}", world.facts.workspace, file.path);
        let extension = path.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
        match &file.content {
            Content::Symlink(_) => {}
            Content::Dir => folders.push(path),
            Content::Bytes(bytes) if bytes.starts_with(b"SQLite format 3\0") => {
                offered.database = Some(Database { path, tables: Vec::new() })
            }
            Content::Bytes(_) if PICTURES.contains(&extension.as_str()) => offered.image = Some(path),
            Content::Bytes(bytes)
                if extension == "pdf" || bytes.iter().take(EXCERPT).any(|byte| *byte == 0) =>
            {
                others.push(path)
            }
            Content::Bytes(bytes) => texts.insert(0, text_file(path, bytes)),
        }
    }
    offered.other_files.splice(0..0, others);
    if !texts.is_empty() {
        offered.text_files = texts;
        offered.folders = folders.into_iter().chain([world.facts.workspace.clone()]).rev().collect();
    }
    offered
}

fn text_file(path: String, bytes: &[u8]) -> TextFile {
    TextFile { path, text: String::from_utf8_lossy(&bytes[..bytes.len().min(EXCERPT)]).into() }
}

fn made_up(world: &World) -> Fixtures {
    let (made, workspace) = (&world.fixtures, &world.facts.workspace);
    let find = |path: &String| match &world.files.iter().find(|file| file.path == *path)?.content {
        Content::Bytes(bytes) => Some(text_file(path.clone(), bytes)),
        _ => None,
    };
    let contact = |contact: &quaranta_world::Contact| Contact {
        name: contact.name.clone(),
        email: contact.email.clone(),
        phone: contact.phone.clone(),
        company: contact.company.clone(),
    };
    let tables =
        made.tables.iter().map(|table| Table { name: table.name.clone(), columns: table.columns.clone() });
    Fixtures {
        workspace: workspace.clone(),
        text_files: made.text_files.iter().filter_map(find).collect(),
        other_files: made.documents(),
        folders: made.folders.clone(),
        image: Some(made.image.clone()),
        repository: Some(Repository {
            path: made.repository.clone(),
            branches: made.branches.clone(),
            commits: made.commits.clone(),
            files: made.changed_files.clone(),
        }),
        database: Some(Database { path: made.database.clone(), tables: tables.collect() }),
        contacts: made.contacts.iter().map(contact).collect(),
        marked_text: vec![world.argument_text.clone()],
    }
}
