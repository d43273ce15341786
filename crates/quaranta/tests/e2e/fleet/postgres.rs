//! A PostgreSQL server in a scratch folder, on the loopback of the test's own namespace.

use std::fs;
use std::os::unix::fs::chown;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::Signal;
use nix::unistd::geteuid;

use super::rig::{shared_folder, signal, until};
use crate::support::{Outcome, tool};

const NOBODY: u32 = 65534;
const SETTINGS: &str = "unix_socket_directories = ''\nlisten_addresses = '127.0.0.1'\nshared_buffers = 8MB\n\
                        fsync = off\ndynamic_shared_memory_type = mmap\n";

pub struct Postgres {
    pub folder: PathBuf,
    server: Option<Child>,
}

/// Debian keeps these off `PATH`.
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let folders =
        versions.map(|version| version.path().join("bin")).filter(|bin| bin.join("initdb").exists());
    folders.max().map_or_else(|| tool(name), |bin| bin.join(name))
}

impl Postgres {
    pub fn create(folder: PathBuf) -> Self {
        fs::create_dir(&folder).unwrap();
        if geteuid().is_root() {
            chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let mut postgres = Self { folder, server: None };
        postgres.fill();
        fs::write(postgres.folder.join("postgresql.conf"), SETTINGS).unwrap();
        postgres.start();
        postgres
    }

    /// A copy of a new cluster takes a fraction of the time that making one does.
    fn fill(&self) {
        let succeed = |command: &mut Command| assert_eq!(Outcome::of(command).code, Some(0));
        fs::create_dir_all(shared_folder()).unwrap();
        let lock = fs::File::create(shared_folder().join("cluster.lock")).unwrap();
        lock.lock().unwrap();
        let [partial, packed] = ["cluster.part", "cluster.tar"].map(|name| shared_folder().join(name));
        if packed.exists() {
            return succeed(Command::new("tar").arg("-xf").arg(packed).current_dir(&self.folder));
        }
        let flags = "--no-sync --auth=trust --username=warden --encoding=UTF8 --locale=C --wal-segsize=1 .";
        succeed(self.command(program("initdb")).args(flags.split(' ')));
        succeed(Command::new("tar").arg("-cf").arg(&partial).arg(".").current_dir(&self.folder));
        fs::rename(partial, packed).unwrap();
    }

    /// As the server's own user, which may not be root. It dies with the test.
    pub fn command(&self, program: PathBuf) -> Command {
        let mut command = Command::new(tool("setpriv"));
        if geteuid().is_root() {
            command.args([format!("--reuid={NOBODY}"), format!("--regid={NOBODY}"), "--clear-groups".into()]);
        }
        command.arg("--pdeathsig=QUIT").arg(program).current_dir(&self.folder);
        command
    }

    pub fn start(&mut self) {
        let mut command = self.command(program("postgres"));
        self.server = Some(command.args(["-D", "."]).stderr(Stdio::null()).spawn().unwrap());
        let status = self.folder.join("postmaster.pid");
        until("PostgreSQL to start", || {
            fs::read_to_string(&status).is_ok_and(|text| text.contains("\nready"))
        });
    }

    /// As in a crash: with no checkpoint, and no word to its clients.
    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            signal(server.id(), Signal::SIGQUIT);
            server.wait().unwrap();
        }
    }

    /// Gives the rows, or the error.
    pub fn try_as(&self, role: &str, sql: &str) -> Result<String, String> {
        let mut psql = Command::new(program("psql"));
        let outcome =
            Outcome::of(psql.args(["-XAtq", "-h", "127.0.0.1", "-d", "postgres", "-U", role, "-c", sql]));
        if outcome.code == Some(0) { Ok(outcome.stdout.trim().into()) } else { Err(outcome.stderr.clone()) }
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}
