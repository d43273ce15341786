//! A scratch home, and commands that run in it with no way out.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{PermissionsExt, lchown};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::unistd::geteuid;
use tempfile::TempDir;
use url::Url;

use super::tools::{SYSTEM_PATH, search_path, tool};

const NOBODY: u32 = 65534;
const CEILINGS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../corpus/ceilings");

pub struct Lab {
    dir: TempDir,
    /// The tests are root, and commands give that up.
    drops_root: bool,
}

impl Lab {
    /// Commands run as whoever runs the tests.
    pub fn new() -> Self {
        let dir = tempfile::Builder::new().prefix("e2e-").tempdir().unwrap();
        fs::set_permissions(&dir, fs::Permissions::from_mode(0o755)).unwrap();
        for name in ["home", "tmp", "run"] {
            fs::create_dir(dir.path().join(name)).unwrap();
        }
        Self { dir, drops_root: false }
    }

    /// Commands run as an ordinary user. Under root that is `nobody`, with the system's interpreters.
    pub fn unprivileged() -> Self {
        let lab = Self { drops_root: geteuid().is_root(), ..Self::new() };
        if lab.drops_root {
            // A child makes the copy: a descriptor open for writing here could leak into another
            // test's fork, and the copy would then fail to start with ETXTBSY.
            succeed(Command::new("cp").arg(env!("CARGO_BIN_EXE_quaranta")).arg(lab.binary()));
        }
        lab
    }

    /// A path in the scratch folder, which has `home` and `tmp` from the start.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn binary(&self) -> PathBuf {
        if self.drops_root { self.path("quaranta") } else { env!("CARGO_BIN_EXE_quaranta").into() }
    }

    /// The binary, ready for its arguments.
    pub fn quaranta(&self) -> Command {
        self.sealed(self.binary())
    }

    /// Any program, in a new network namespace and with nothing of the caller's environment. Each
    /// wrapper execs the next, so the child's id is the program's.
    pub fn sealed(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(tool("unshare"));
        if !geteuid().is_root() {
            command.args(["--map-current-user", "--keep-caps"]);
        }
        command.args(["--net", "/bin/sh", "-c", r#""$0" link set lo up && exec "$@""#]).arg(tool("ip"));
        if self.drops_root {
            hand_over(self.dir.path());
            let ids = [format!("--reuid={NOBODY}"), format!("--regid={NOBODY}")];
            command.arg(tool("setpriv")).args(ids).arg("--clear-groups");
        } else if !geteuid().is_root() {
            command.arg(tool("setpriv")).args(["--inh-caps=-all", "--ambient-caps=-all"]);
        }
        command.arg(program).current_dir(self.dir.path()).stdin(Stdio::null()).env_clear();
        command.env("PATH", if self.drops_root { SYSTEM_PATH } else { search_path() });
        command.env("HOME", self.path("home")).env("TMPDIR", self.path("tmp"));
        command.env("XDG_RUNTIME_DIR", self.path("run")).env("QUARANTA_CACHE", self.cache());
        command
    }

    /// Fills the cache from the registries. Nothing else runs with a network, and this runs no
    /// code of the source's.
    pub fn fetch(&self, source: impl AsRef<OsStr>) {
        let mut command = Command::new(self.binary());
        let ceilings = fs::canonicalize(CEILINGS).unwrap();
        // pip would split a path at its spaces.
        command.env("PIP_CONSTRAINT", Url::from_file_path(ceilings.join("pypi.txt")).unwrap().as_str());
        command.env("npm_config_before", fs::read_to_string(ceilings.join("npm.txt")).unwrap().trim());
        succeed(command.arg("fetch").arg(source).env("QUARANTA_CACHE", self.cache()));
    }

    fn cache(&self) -> PathBuf {
        if self.drops_root {
            self.path("cache")
        } else {
            Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache")
        }
    }
}

fn hand_over(path: &Path) {
    // A running command may remove its temporary files meanwhile.
    if lchown(path, Some(NOBODY), Some(NOBODY)).is_ok() && !path.is_symlink() {
        fs::read_dir(path).into_iter().flatten().flatten().for_each(|entry| hand_over(&entry.path()));
    }
}

#[track_caller]
pub(super) fn succeed(command: &mut Command) -> Outcome {
    let outcome = Outcome::of(command);
    assert_eq!(outcome.code, Some(0));
    outcome
}

/// What a finished command printed.
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    arguments: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        Self {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
            arguments: format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>()),
        }
    }
}

impl Drop for Outcome {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let Self { code, stdout, stderr, arguments } = self;
            eprintln!("--- {arguments}\n--- exit: {code:?}\n--- stdout:\n{stdout}\n--- stderr:\n{stderr}");
        }
    }
}
