//! Reading happens in a process of its own, since a parser's memory is at the mercy of its input.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::{prctl, signal::Signal};
use quaranta_read::Reading;
use quaranta_record::{CodeGate, CodeHost};

/// The argument that makes a program act as the reader.
const ARGUMENT: &str = "--read-code";
const MEMORY_MIB: u64 = 512;
/// Each further try leaves out the file that the last one died of.
const TRIES: usize = 4;
/// For a reader that has run out of time to hand over what it has.
const GRACE: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(50);

type Facts = (Vec<CodeHost>, Vec<CodeGate>, Vec<String>, bool);

/// Whatever goes wrong is among the gaps.
pub(super) fn read(tree: &Path, name: &str, deadline: Instant, is_interrupted: &dyn Fn() -> bool) -> Reading {
    let must_stop = || is_interrupted() || Instant::now() > deadline + GRACE;
    let (mut reading, mut fatal) = (Reading::default(), Vec::new());
    let cause = loop {
        let millis = deadline.saturating_duration_since(Instant::now()).as_millis();
        let mut command = Command::new("/proc/self/exe");
        command.arg0("quaranta").args([ARGUMENT, &millis.to_string(), &name.replace('\0', "")]);
        let said = match output_of(command.arg(tree).args(&fatal).env_clear(), &must_stop) {
            Ok(said) => said,
            Err(error) => break error.to_string(),
        };
        if let Ok(facts) = serde_json::from_slice::<Facts>(&said.rest) {
            (reading.hosts, reading.gates, reading.gaps, reading.knows_stateless) = facts;
            return reading;
        }
        match said.last_path {
            _ if must_stop() => break "it was stopped".into(),
            Some(path) if fatal.len() + 1 < TRIES => fatal.push(OsString::from_vec(path)),
            _ => break format!("it crashed, or needed more than {MEMORY_MIB} MiB"),
        }
    };
    reading.gaps.push(format!("Its code was not read, because reading failed: {cause}"));
    reading
}

#[derive(Default)]
struct Said {
    last_path: Option<Vec<u8>>,
    rest: Vec<u8>,
}

fn listen(mut output: impl BufRead) -> Said {
    let mut said = Said::default();
    while output.read_until(0, &mut said.rest).is_ok() && said.rest.pop_if(|byte| *byte == 0).is_some() {
        said.last_path = Some(std::mem::take(&mut said.rest));
    }
    said
}

fn output_of(command: &mut Command, must_stop: &dyn Fn() -> bool) -> io::Result<Said> {
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let (output, (sender, finished)) = (child.stdout.take(), mpsc::channel::<()>());
    std::thread::scope(|scope| {
        let listener = scope.spawn(move || {
            let _sender = sender;
            output.map(BufReader::new).map(listen).unwrap_or_default()
        });
        while finished.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) && !must_stop() {}
        _ = child.kill();
        child.wait()?;
        Ok(listener.join().unwrap_or_default())
    })
}

/// The reader prints each file's path and a zero byte before it takes that file, and then the facts.
pub(crate) fn serve_if_reader() {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    if let [first, millis, name, tree, fatal @ ..] = &arguments[..]
        && first == ARGUMENT
    {
        let time = Duration::from_millis(millis.to_string_lossy().parse().unwrap_or(0));
        let fatal: Vec<PathBuf> = fatal.iter().map(PathBuf::from).collect();
        std::process::exit(serve(tree.as_ref(), &name.to_string_lossy(), time, &fatal).is_err().into());
    }
}

fn serve(tree: &Path, name: &str, time: Duration, fatal: &[PathBuf]) -> io::Result<()> {
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    let memory = getrlimit(Resource::RLIMIT_DATA)?.0.min(MEMORY_MIB << 20);
    setrlimit(Resource::RLIMIT_DATA, memory, memory)?;
    // Running out of memory aborts it, and that should leave no dump.
    prctl::set_dumpable(false)?;
    let started = Instant::now();
    let say = |bytes: &[u8]| io::stdout().write_all(bytes).and_then(|()| io::stdout().flush());
    let may_take = |path: &Path| {
        !fatal.iter().any(|it| it == path) && say(&[path.as_os_str().as_bytes(), b"\0"].concat()).is_ok()
    };
    let reading = quaranta_read::read_where(tree, name, &|| started.elapsed() > time, &may_take);
    say(&serde_json::to_vec(&(reading.hosts, reading.gates, reading.gaps, reading.knows_stateless))?)
}
