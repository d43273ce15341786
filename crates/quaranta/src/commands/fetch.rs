use clap::Args;
use quaranta_run::{Error, Fetching, Source, is_executable};

use crate::console::{self, Progress};
use crate::flags::FetchFlags;

#[derive(Args)]
#[command(override_usage = "quaranta fetch [OPTIONS] SOURCE\n       quaranta fetch [OPTIONS] -- COMMAND...")]
pub struct Arguments {
    /// npm:NAME[@VERSION], pypi:NAME[==VERSION], oci:IMAGE, a project folder, a package file, a bundle or a config file
    #[arg(required_unless_present = "command")]
    source: Option<String>,
    /// In place of SOURCE, a command as `mcp` takes it, such as `uvx --with LIBRARY NAME`. It is not run
    #[arg(last = true, conflicts_with = "source")]
    command: Vec<String>,
    /// Leave out its dependencies, for `package --no-deps`
    #[arg(long)]
    no_deps: bool,
    #[command(flatten)]
    fetch: FetchFlags,
}

pub fn run(arguments: Arguments) -> Result<u8, Error> {
    let mut fetching = arguments.fetch.fetching();
    fetching.no_deps = arguments.no_deps;
    let command = || Ok::<_, Error>(Source::command(&arguments.command, &super::mcp::here()?)?);
    let source = match (&arguments.source, &arguments.command[..]) {
        (Some(source), _) => Source::parse(source)?,
        // Scripts put `--` before a source, in case it begins with a dash.
        (None, [word]) => match Source::parse(word) {
            Err(_) if is_program(word) => command()?,
            source => source?,
        },
        (None, _) => command()?,
    };
    if source.servers().is_none() {
        return fetch(&source, &fetching);
    }
    let mut code = 0;
    for server in super::mcp::servers::listed_in(&source)?.iter().filter(|server| server.hosted().is_none()) {
        if let Err(error) = fetch(server, &fetching) {
            console::print_error(&format!("{server}: {error}"), error.hint());
            code = crate::WRONG_CALL;
        }
    }
    Ok(code)
}

fn is_program(word: &str) -> bool {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    is_executable(word.as_ref())
        || std::env::split_paths(&folders).any(|folder| is_executable(&folder.join(word)))
}

fn fetch(source: &Source, fetching: &Fetching) -> Result<u8, Error> {
    let subject = quaranta_run::fetch(source, fetching, &Progress::start())?;
    console::print(&format!("{} {}\n", subject.source, subject.digest.unwrap_or_default()))?;
    Ok(0)
}
