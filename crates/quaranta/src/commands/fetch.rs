use clap::Args;
use quaranta_run::{Error, Source};

use crate::console::{self, Progress};
use crate::flags::FetchFlags;

#[derive(Args)]
pub struct Arguments {
    /// npm:NAME[@VERSION], pypi:NAME[==VERSION], a project folder or a package file
    source: String,
    /// Leave out its dependencies, for `package --no-deps`
    #[arg(long)]
    no_deps: bool,
    #[command(flatten)]
    fetch: FetchFlags,
}

pub fn run(arguments: Arguments) -> Result<u8, Error> {
    let mut fetching = arguments.fetch.fetching();
    fetching.no_deps = arguments.no_deps;
    let subject = quaranta_run::fetch(&Source::parse(&arguments.source)?, &fetching, &Progress::start())?;
    console::print(&format!("{} {}\n", subject.source, subject.digest.unwrap_or_default()))?;
    Ok(0)
}
