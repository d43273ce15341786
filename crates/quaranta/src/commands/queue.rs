use std::fs::File;
use std::io;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use quaranta_analysis::Severity;
use quaranta_fleet::{Queue, Submission};
use quaranta_record::{Mode, escape};
use quaranta_run::Error;
use serde_json::Value;

use crate::console;

const STATUSES: [&str; 5] = ["queued", "running", "done", "skipped", "unavailable"];

#[derive(Subcommand)]
pub enum Action {
    /// Create or upgrade the queue in DATABASE_URL, and the role quaranta_worker. Safe to repeat
    Init,
    /// Add jobs, and print their ids
    Submit(Submit),
    /// Count the jobs, or show one with its result
    Status {
        /// An id that `queue submit` printed
        job: Option<String>,
        #[arg(long, value_name = "F", default_value = "text", value_parser = ["text", "json"])]
        format: String,
    },
}

#[derive(Args)]
pub struct Submit {
    /// npm:NAME[@VERSION], pypi:NAME[==VERSION], a package file or its URL, or a server's folder
    #[arg(required_unless_present = "file")]
    source: Option<String>,
    /// A list with one source a line, perhaps with its SHA-256; - for standard input
    #[arg(long, visible_alias = "from", value_name = "FILE", conflicts_with_all = ["source", "sha256"])]
    file: Option<PathBuf>,
    /// The digest that the artifact must have [default: a file's own]
    #[arg(long, value_name = "HEX")]
    sha256: Option<String>,
    /// What to trace it as [default: mcp for a bundle or a folder, else package]
    #[arg(long, value_name = "M", value_parser = ["package", "mcp"])]
    mode: Option<String>,
    /// The worst that a static scan found, to be held against a worker's SANDBOX_MIN_SEVERITY
    #[arg(long, value_name = "SEVERITY")]
    static_severity: Option<Severity>,
}

pub fn run(action: Action) -> Result<u8, Error> {
    let mut queue = Queue::from_env()?;
    console::print(&match action {
        Action::Init => init(&mut queue)?,
        Action::Submit(arguments) => return submit(&mut queue, arguments),
        Action::Status { job, format } => {
            let state = job.as_deref().map_or(Ok(None), |id| queue.job(id).map(Some))?;
            match (state, format.as_str()) {
                (Some(job), "json") => format!("{:#}\n", escaped(job)),
                (Some(job), _) => describe(&job),
                (None, "json") => format!("{:#}\n", queue.counts()?),
                (None, _) => {
                    let counts = queue.counts()?;
                    STATUSES.map(|status| row(status, &counts[status])).concat()
                }
            }
        }
    })?;
    Ok(0)
}

fn init(queue: &mut Queue) -> Result<String, Error> {
    let done = queue.init()?;
    if !done.open_tables.is_empty() {
        let tables = quaranta_analysis::words::list(done.open_tables.iter().cloned(), 5);
        console::print_warning(
            &format!("the role quaranta_worker can use {tables}"),
            "revoke what was granted on them to PUBLIC or to that role",
        );
    }
    Ok(match (done.earlier_version, done.version) {
        (0, version) => format!(
            "Created the queue, at version {version}.\n\
             Workers log in as quaranta_worker. Give it a password in psql: \\password quaranta_worker\n"
        ),
        (earlier, version) if earlier == version => {
            format!("The queue is up to date, at version {version}.\n")
        }
        (earlier, version) => format!("Upgraded the queue from version {earlier} to {version}.\n"),
    })
}

fn submit(queue: &mut Queue, arguments: Submit) -> Result<u8, Error> {
    let ids = queue.submit(&submissions(arguments)?)?;
    let hint = "the jobs are queued all the same, so do not submit them again";
    console::print(&(ids.join("\n") + "\n")).map_err(|error| error.with_hint(hint))?;
    Ok(0)
}

fn submissions(arguments: Submit) -> Result<Vec<Submission>, Error> {
    let mut jobs = match arguments.file {
        Some(path) if path.as_os_str() == "-" => Submission::list(io::stdin())?,
        Some(path) => Submission::list(
            File::open(&path)
                .map_err(|error| Error::new(format!("cannot read {}: {error}", path.display())))?,
        )?,
        None => vec![Submission::new(&arguments.source.unwrap_or_default(), arguments.sha256.as_deref())?],
    };
    for job in &mut jobs {
        if let Some(mode) = &arguments.mode {
            job.set_mode(if mode == "mcp" { Mode::Mcp } else { Mode::Package });
        }
        arguments.static_severity.inspect(|severity| job.set_static_severity(*severity));
    }
    Ok(jobs)
}

/// Whoever can add a row chose its subject. A result is escaped already.
fn escaped(mut job: Value) -> Value {
    job["subject"] = job["subject"].as_str().map(escape).into();
    job
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), escape)
}

fn row(name: &str, value: &Value) -> String {
    format!("{name:<13}{}\n", plain(value))
}

fn describe(job: &Value) -> String {
    let fields =
        job.as_object().into_iter().flatten().filter(|(name, value)| *name != "result" && !value.is_null());
    let mut text: String = fields.map(|(name, value)| row(name, value)).collect();
    if let Some(findings) = job["result"]["findings"].as_array() {
        text += &(row("layer", &job["result"]["layer"]) + &row("findings", &findings.len().into()));
        for finding in findings {
            let [severity, code, message] = ["severity", "code", "message"].map(|name| plain(&finding[name]));
            text += &format!("  {severity:<9}{code}  {message}\n");
        }
    }
    text
}
