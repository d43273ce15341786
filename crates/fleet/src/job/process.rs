//! The worker's hold on a job's process.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use quaranta_run::Scratch;

use super::{ARGUMENT, Message, Task};

/// What fetching needs. None of it reaches the box, whose environment is the persona's.
const PASSED: &[&str] = &[
    "PATH",
    "HOME",
    "LANG",
    "LD_LIBRARY_PATH",
    "NETRC",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "DOCKER_CONFIG",
    "REGISTRY_AUTH_FILE",
];
const PASSED_FAMILIES: &[&str] = &["QUARANTA_", "XDG_", "PIP_", "NPM_", "SSL_CERT_", "PYENV_"];
const COMPLAINTS: &str = "stderr";

/// Dropping it kills the process with all that it started, and deletes all that it wrote.
pub(crate) struct Process {
    child: Child,
    messages: Receiver<Message>,
    folder: Scratch,
}

fn is_passed(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_ascii_uppercase();
    PASSED.contains(&&*name)
        || name.ends_with("_PROXY")
        || PASSED_FAMILIES.iter().any(|it| name.starts_with(it))
}

impl Process {
    pub(crate) fn start(task: &Task) -> io::Result<Self> {
        let folder = Scratch::create()?;
        let mut command = Command::new("/proc/self/exe");
        command.arg0("quaranta").arg(ARGUMENT).arg(folder.path()).process_group(0);
        command.env_clear().envs(std::env::vars_os().filter(|(name, _)| is_passed(name)));
        // The package managers' own caches would grow without end.
        command.env("PIP_NO_CACHE_DIR", "1").env("npm_config_cache", folder.path().join("npm"));
        command.env("TMPDIR", folder.path()).stderr(File::create(folder.path().join(COMPLAINTS))?);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;

        let (output, (sender, messages)) = (child.stdout.take(), mpsc::channel());
        let mut process = Self { child, messages, folder };
        let lines = BufReader::new(output.ok_or(io::ErrorKind::BrokenPipe)?).lines().map_while(Result::ok);
        std::thread::Builder::new().spawn(move || {
            lines.filter_map(|line| serde_json::from_str(&line).ok()).try_for_each(|it| sender.send(it).ok())
        })?;
        process.say(&serde_json::to_string(task)?);
        Ok(process)
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn proceed(&mut self) {
        self.say("");
    }

    /// A process that is gone shows in [`Self::listen`].
    fn say(&mut self, line: &str) {
        let _ = self.child.stdin.as_mut().map(|input| writeln!(input, "{line}"));
    }

    /// The error says how it crashed.
    pub(crate) fn listen(&mut self, patience: Duration) -> Result<Option<Message>, String> {
        match self.messages.recv_timeout(patience) {
            Ok(message) => Ok(Some(message)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => {
                let said = fs::read(self.folder.path().join(COMPLAINTS)).unwrap_or_default();
                let said = String::from_utf8_lossy(&said[said.len().saturating_sub(300)..]);
                Err(format!("the job's process crashed ({}) {}", self.end(), said.trim()).trim_end().into())
            }
        }
    }

    fn end(&mut self) -> String {
        // Once it has been waited for, its number may be another's. Waiting takes the input away.
        if self.child.stdin.is_some() {
            let _ = killpg(Pid::from_raw(self.child.id() as i32), Signal::SIGKILL);
        }
        self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}
