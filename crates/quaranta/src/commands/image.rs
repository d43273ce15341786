use std::path::PathBuf;

use clap::Subcommand;
use quaranta_run::Error;

use crate::console::{self, Progress};

#[derive(Subcommand)]
pub enum Action {
    /// Write an OCI layout with this host's Python, pip, the common build back ends and the tracer.
    /// The last line printed is the value for --image
    Build {
        /// A new or empty folder, or a layout whose image is to be replaced
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
}

pub fn run(Action::Build { out }: Action) -> Result<u8, Error> {
    let pinned = quaranta_run::build_image(&out, &Progress::start())?;
    console::print(&format!("{pinned}\n"))?;
    Ok(0)
}
