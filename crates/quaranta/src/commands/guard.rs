use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;
use quaranta_record::{ExitStatus, Runtime};
use quaranta_run::{Error, GuardOptions, PolicyFile, Source};
use serde_json::{Map, json};

use crate::flags::FetchFlags;
use crate::{console, input_flags, values};

/// Guard's own failure, apart from the codes that servers use.
pub const FAILED: u8 = 125;

#[derive(Args)]
#[command(
    override_usage = "quaranta guard --policy FILE [OPTIONS] SOURCE [-- ARGS...]\n       \
                      quaranta guard --policy FILE [OPTIONS] -- COMMAND...",
    after_help = "It exits as its server did, or with 125 when it fails itself."
)]
pub struct Arguments {
    /// The server, as for `quaranta mcp`
    source: Option<String>,
    /// The server's arguments; without SOURCE, a command to run in a private copy of this folder
    #[arg(last = true, value_name = "ARGS")]
    rest: Vec<String>,
    /// What the server may touch; `quaranta policy` writes one
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    /// Print the entry for a client's config, and run nothing
    #[arg(long)]
    print_config: bool,
    /// Act as if started in this folder
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// The granted folder that {workspace} stands for, as in a bundle that asks for a folder
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// Where an allowed host is dialled [default: DNS]
    #[arg(long, value_name = "HOST=ADDR:PORT", value_parser = input_flags::resolved)]
    resolve: Vec<(String, SocketAddr)>,
    /// Where refusals are logged [default: in your state folder]
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// native or runsc
    #[arg(long, value_name = "R", default_value = "native", value_parser = values::runtime)]
    runtime: Runtime,
    /// Memory for the server [default: 2G]
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    memory: Option<u64>,
    /// Its processes and threads [default: 512]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pids: Option<u32>,
    #[command(flatten)]
    fetch: FetchFlags,
}

pub fn run(arguments: Arguments) -> Result<u8, Error> {
    let lost = |error| Error::new(format!("cannot enter the folder to start in: {error}"));
    arguments.dir.iter().try_for_each(std::env::set_current_dir).map_err(lost)?;
    let here = std::env::current_dir().map_err(lost)?;
    let policy = PolicyFile::read(&arguments.policy)?;
    let mut options = GuardOptions::default();
    let source = match &arguments.source {
        Some(source) => {
            options.args = arguments.rest;
            Source::parse(source)?
        }
        None if arguments.rest.is_empty() => {
            return Err(
                Error::new("there is nothing to guard").with_hint("name a source, or put a command after --")
            );
        }
        None => Source::command(&arguments.rest, &here)?,
    };
    if arguments.print_config {
        remind_of_variables(&policy);
        return console::print(&client_entry(&source, &policy, &here.to_string_lossy())?).and(Ok(0));
    }
    options.fetching = arguments.fetch.fetching();
    (options.runtime, options.resolve, options.log) = (arguments.runtime, arguments.resolve, arguments.log);
    options.workspace = arguments.workspace;
    options.limits.memory = arguments.memory.unwrap_or(options.limits.memory);
    options.limits.disk = options.limits.memory / 2;
    options.limits.pids = arguments.pids.unwrap_or(options.limits.pids);
    Ok(match quaranta_run::guard(&source, &policy, &options)? {
        ExitStatus::Code(code) => code as u8,
        ExitStatus::Signal(signal) => 128 + signal as u8,
    })
}

/// Most clients give a server next to nothing of the user's environment.
fn remind_of_variables(policy: &PolicyFile) {
    let own = ["HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"];
    let in_use = own.into_iter().filter(|name| std::env::var_os(name).is_some());
    let names: Vec<_> = policy.passed_names().chain(in_use).collect();
    if !names.is_empty() {
        eprintln!("hint: unless your client passes them on, also set under `env`: {}", names.join(", "));
    }
}

/// This very call, made so that it means the same in whichever folder a client starts it.
fn client_entry(source: &Source, policy: &PolicyFile, here: &str) -> Result<String, Error> {
    let program =
        std::env::current_exe().map_err(|error| Error::new(format!("cannot find quaranta: {error}")))?;
    let mut words = std::env::args_os().skip(2).map(|word| word.to_string_lossy().into_owned());
    let mut args = vec!["guard".to_owned(), "--dir".into(), here.into()];
    while let Some(word) = words.next() {
        match word.as_str() {
            "--" => args.extend([word].into_iter().chain(&mut words)),
            "--dir" => _ = words.next(),
            flag if flag == "--print-config" || flag.starts_with("--dir=") => {}
            _ => args.push(word),
        }
    }
    let secrets = policy.secret_names().map(|name| (name.to_owned(), json!(format!("<your {name}>"))));
    let cache = std::env::var("QUARANTA_CACHE").map(|cache| ("QUARANTA_CACHE".to_owned(), json!(cache)));
    let env: Map<_, _> = secrets.chain(cache).collect();
    let entry = json!({"command": program.to_string_lossy(), "args": args, "env": env});
    Ok(format!("{:#}\n", json!({"mcpServers": {short_name(&source.to_string()): entry}})))
}

/// `npm:@acme/crm-mcp@2.4.1` gives `crm-mcp`, and `oci:images.example/acme/notes:1` gives `notes`.
fn short_name(source: &str) -> &str {
    let bare = ["npm:", "pypi:", "oci:"].iter().find_map(|kind| source.strip_prefix(kind)).unwrap_or(source);
    let last = bare.rsplit(['/', ' ']).next().unwrap_or(bare);
    last.split(['@', '=', '[', '.', ':']).find(|part| !part.is_empty()).unwrap_or("server")
}

#[test]
fn an_entry_is_named_after_the_server_and_not_its_version() {
    for source in
        ["npm:@acme/notes@2.4", "pypi:notes[sql]==2", "oci:h.example:5000/a/notes:v1", "oci:notes@sha256:00"]
    {
        assert_eq!(short_name(source), "notes");
    }
}
