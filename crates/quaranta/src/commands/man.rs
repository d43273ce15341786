use std::fs;
use std::path::PathBuf;

use clap::{Args, Command};
use clap_mangen::Man;
use quaranta_run::Error;

use crate::console;

#[derive(Args)]
pub struct Arguments {
    /// Write it, and a page for each command, into this folder [default: print the main page]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(arguments: Arguments, definition: Command) -> Result<u8, Error> {
    let definition = definition.disable_help_subcommand(true);
    if let Some(folder) = arguments.out {
        fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(definition, &folder)).map_err(
            |error| {
                Error::new(format!("cannot write to {}: {error}", folder.display()))
                    .with_hint("name a folder of your own, such as ~/.local/share/man/man1")
            },
        )?;
        return Ok(0);
    }
    let mut page = Vec::new();
    Man::new(definition).render(&mut page).map_err(|error| Error::new(error.to_string()))?;
    console::print(&String::from_utf8_lossy(&page)).and(Ok(0))
}
