//! The user's own programs: finding them, and running them where no candidate can steer them.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use nix::unistd::{Uid, User};

use crate::error::{At, Result};
use crate::files;

/// These would load code from, or point a version manager at, a project's folder.
const STEERING: [&str; 6] =
    ["NODE_OPTIONS", "NODE_PATH", "VIRTUAL_ENV", "PYENV_DIR", "INIT_CWD", "npm_config_local_prefix"];

pub struct Host {
    /// The user's `PATH`, less relative entries and those within the traced folder.
    path: Vec<PathBuf>,
    traced: Option<PathBuf>,
    /// In place of the first on `PATH`.
    pub python: Option<PathBuf>,
}

impl Host {
    pub fn new(traced: Option<&Path>) -> Self {
        let mut host = Self { path: Vec::new(), traced: traced.map(Path::to_owned), python: None };
        let listed = std::env::var_os("PATH").unwrap_or_default();
        host.path =
            std::env::split_paths(&listed).filter(|dir| dir.is_absolute() && !host.is_traced(dir)).collect();
        host
    }

    pub fn with_python(&self, python: Option<PathBuf>) -> Self {
        Self { path: self.path.clone(), traced: self.traced.clone(), python }
    }

    pub fn is_traced(&self, path: &Path) -> bool {
        self.traced.as_ref().is_some_and(|traced| {
            path.starts_with(traced) || path.canonicalize().is_ok_and(|real| real.starts_with(traced))
        })
    }

    /// The first such program on the user's `PATH`. It is not to be run: it may be a project's.
    pub fn find(&self, name: &str) -> Option<PathBuf> {
        self.path.iter().map(|dir| dir.join(name)).find(|program| files::is_executable(program))
    }

    /// The first such program that belongs to no project and to no virtual environment.
    pub fn find_own(&self, name: &str) -> Option<PathBuf> {
        let mut programs = self.own_path().map(|dir| dir.join(name));
        programs.find(|program| files::is_executable(program) && !self.is_traced(program))
    }

    fn own_path(&self) -> impl Iterator<Item = &PathBuf> {
        self.path
            .iter()
            .filter(|dir| !dir.ends_with("node_modules/.bin") && !dir.join("../pyvenv.cfg").exists())
    }

    /// Keeps the user's registry, proxy and CA settings, and starts in the root folder.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir("/").stdin(Stdio::null());
        command.env("PATH", std::env::join_paths(self.own_path()).unwrap_or_default());
        for name in STEERING {
            command.env_remove(name);
        }
        command
    }
}

pub fn run(command: &mut Command) -> Result<Output> {
    command.output().at(Path::new(command.get_program()))
}

fn homes() -> Vec<PathBuf> {
    let account = User::from_uid(Uid::current()).ok().flatten().map(|user| user.dir);
    let named = std::env::home_dir().into_iter().chain(account);
    named.filter_map(|home| home.canonicalize().ok()).collect()
}

/// Whether a folder holds more than one piece of software: a home, what lies above one, or a
/// well-known folder of a home or of the system.
pub fn is_shared(folder: &Path) -> bool {
    const IN_HOME: [&str; 10] = [
        ".local",
        ".local/share",
        ".config",
        ".cache",
        ".ssh",
        ".aws",
        ".gnupg",
        ".kube",
        ".docker",
        ".cargo",
    ];
    const SYSTEM: [&str; 10] =
        ["/", "/etc", "/home", "/opt", "/root", "/run", "/tmp", "/usr", "/usr/local", "/var"];
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
    SYSTEM.iter().any(|system| folder == Path::new(system))
        || ["/proc", "/sys"].iter().any(|kernel| folder.starts_with(kernel))
        || folder.parent() == Some(Path::new("/home"))
        || homes()
            .iter()
            .any(|home| home.starts_with(&folder) || IN_HOME.iter().any(|dir| folder == home.join(dir)))
}

/// Whether every box has this path anyway.
pub fn is_system(path: &Path) -> bool {
    ["/usr", "/bin", "/sbin", "/lib", "/lib64"].iter().any(|system| path.starts_with(system))
}
