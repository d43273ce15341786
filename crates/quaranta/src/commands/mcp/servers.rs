//! The entries of clients' config files, traced one after another.

use std::collections::HashSet;
use std::path::Path;

use quaranta_analysis::words::list;
use quaranta_record::Persona;
use quaranta_run::{Error, Options, Source, Watcher};

use crate::console::Progress;
use crate::flags::ReportFlags;

pub fn listed_in(config: &Source) -> Result<Vec<Source>, Error> {
    config.servers().filter(|servers| !servers.is_empty()).map(<[Source]>::to_vec).ok_or_else(|| {
        Error::new(format!("{config} lists no MCP server")).with_hint(
            "clients keep them under mcpServers, servers, mcp_servers or context_servers; for a project, give its folder",
        )
    })
}

/// A server that several clients start in the same way is there once. So is a file that is broken.
pub fn installed(project: &Path) -> Result<Vec<Source>, Error> {
    let files = quaranta_run::installed_configs(project);
    let mut servers: Vec<Source> = Vec::new();
    for server in files.iter().flat_map(|file| Source::servers_in(file)) {
        if !servers.iter().any(|known| known.is_same_server(&server)) {
            servers.push(server);
        }
    }
    if servers.is_empty() {
        let read = list(files.iter().map(|file| file.display().to_string()), 4);
        let place = if files.is_empty() {
            ": there is no client's config file".into()
        } else {
            format!(" in {read}")
        };
        return Err(Error::new(format!("found no MCP server{place}"))
            .with_hint("name the file, as in `quaranta mcp path/to/mcp.json`"));
    }
    Ok(servers)
}

/// An entry that cannot be traced is reported as unavailable.
pub fn trace(servers: &[Source], options: &Options, flags: &ReportFlags) -> Result<u8, Error> {
    let is_for_one = !options.args.is_empty() || options.fetching.sha256.is_some();
    if is_for_one && servers.len() > 1 {
        return Err(Error::new("--sha256 and arguments after -- are for one server, and there are several")
            .with_hint("pick one with --server NAME"));
    }
    options.out.as_deref().map(quaranta_run::check_out).transpose()?;
    let (progress, mut taken, mut recordings) = (Progress::start(), HashSet::new(), Vec::new());
    for (index, server) in servers.iter().enumerate() {
        let mut options = options.clone();
        options.out = options.out.map(|out| out.join(folder_name(server, &mut taken)));
        let watcher =
            Named { progress: &progress, label: format!("{server}, {} of {}", index + 1, servers.len()) };
        let traced = match progress.is_interrupted() {
            true => Err(Error::new("the run was interrupted before its turn")),
            false => quaranta_run::trace(server, &options, &watcher),
        };
        recordings.push(traced.or_else(|error| quaranta_run::untraced(server, &error, &options))?);
    }
    drop(progress);
    crate::commands::report::show_all(&recordings, flags)
}

/// With no `names`, all of them.
pub fn choose(mut servers: Vec<Source>, names: &[String]) -> Result<Vec<Source>, Error> {
    let has_name = |server: &Source, name: &String| server.subject().name.lossy() == **name;
    if let Some(unknown) = names.iter().find(|name| !servers.iter().any(|server| has_name(server, name))) {
        return Err(Error::new(format!("no entry is named `{unknown}`"))
            .with_hint(format!("choose from {}", list(servers.iter().map(Source::to_string), 30))));
    }
    servers.retain(|server| names.is_empty() || names.iter().any(|name| has_name(server, name)));
    Ok(servers)
}

fn folder_name(server: &Source, taken: &mut HashSet<String>) -> String {
    let plain = server.to_string().replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
    let plain: String = plain.trim_matches('-').chars().take(60).collect();
    let plain = if plain.is_empty() { "server".into() } else { plain };
    let mut names = std::iter::once(plain.clone()).chain((2..).map(|number| format!("{plain}-{number}")));
    names.find(|name| taken.insert(name.to_lowercase())).unwrap_or_default()
}

/// Says whose turn it is.
struct Named<'a> {
    progress: &'a Progress,
    label: String,
}

impl Watcher for Named<'_> {
    fn progress(&self, persona: Option<Persona>, text: &str) {
        self.progress.progress(persona, &format!("{text} ({})", self.label));
    }

    fn is_interrupted(&self) -> bool {
        self.progress.is_interrupted()
    }
}
