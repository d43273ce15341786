use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use quaranta_analysis::{Status, analyse, least_policy};
use quaranta_record::{Mode, Subject};
use quaranta_run::{Error, lock_path};

use crate::console;

#[derive(Args)]
pub struct Arguments {
    /// A recording's folder, or the file in it
    recording: PathBuf,
    /// Write it to this new file, and the resolved packages to FILE.lock [default: print it]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<u8, Error> {
    let recording = super::report::open(&arguments.recording)?;
    if recording.header.settings.mode != Mode::Mcp {
        return Err(Error::new("that is the recording of a package, and a policy is for a server")
            .with_hint("trace it with `quaranta mcp`"));
    }
    let report = analyse(&recording);
    let policy = least_policy(&recording, &report);
    match &arguments.out {
        Some(path) => save(path, &policy, recording.header.subject.lock.as_bytes()).map_err(|error| {
            Error::new(format!("cannot write {}: {error}", path.display()))
                .with_hint("name a new file; a policy that you may have edited is never replaced")
        })?,
        None => console::print(&policy)?,
    }
    if arguments.out.is_some_and(|path| lies_in_source(&path, &recording.header.subject)) {
        console::print_warning(
            "the policy lies in the folder that it pins, so guard will refuse that folder as changed",
            "move the policy and its lock file out of it",
        );
    }
    if report.status == Status::Complete {
        return Ok(0);
    }
    let reason = report.reason.unwrap_or_default();
    console::print_error(
        &format!("the trace was not complete, so the policy may lack grants: {reason}"),
        None,
    );
    Ok(crate::NOT_COMPLETE)
}

fn lies_in_source(path: &Path, subject: &Subject) -> bool {
    let folder = PathBuf::from(&*subject.source.lossy());
    folder.is_absolute() && path.canonicalize().is_ok_and(|real| real.starts_with(folder))
}

fn save(path: &Path, policy: &str, lock: &[u8]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::create_new(path)?.write_all(policy.as_bytes())?;
    fs::write(lock_path(path), lock)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_folder_source_can_hold_its_policy() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).canonicalize().unwrap();
        let holds = |source: String| {
            let subject = Subject { source: source.as_str().into(), ..Subject::default() };
            lies_in_source(&folder.join("src/../Cargo.toml"), &subject)
        };
        let shown = folder.display();
        assert_eq!(
            [format!("{shown}"), format!("{shown}/src"), "npm:a".into(), String::new()].map(holds),
            [true, false, false, false]
        );
    }
}
