//! A queue and its workers, all in one network namespace that has only loopback.

use std::cell::Cell;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use super::postgres::Postgres;
use crate::support::{Lab, Outcome, text};

const INSIDE: &str = "FLEET_TEST_IS_SEALED";
pub const ADMIN: &str = "warden";
pub const WORKER: &str = "quaranta_worker";

/// Built once for each build of the binary, unless `FLEET_TEST_IMAGE` names one. Building fetches
/// wheels and runs no candidate, so it is the one step with a network.
pub fn worker_image() -> String {
    if let Ok(given) = std::env::var("FLEET_TEST_IMAGE") {
        return given;
    }
    let (binary, folder) = (env!("CARGO_BIN_EXE_quaranta"), shared_folder());
    let lock = File::create(folder.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    let modified = |path: &Path| fs::metadata(path).and_then(|facts| facts.modified()).ok();
    if modified(&folder.join("pinned")) <= modified(binary.as_ref()) {
        let _ = fs::remove_dir_all(&folder);
        let mut command = Command::new(binary);
        command.args(["image", "build", "--out"]).arg(folder.join("worker"));
        let built = Outcome::of(command.env("QUARANTA_CACHE", folder.join("cache")));
        assert_eq!(built.code, Some(0));
        fs::write(folder.join("pinned"), built.stdout.lines().last().unwrap()).unwrap();
    }
    fs::read_to_string(folder.join("pinned")).unwrap()
}

pub fn shared_folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("fleet")
}

/// Runs the calling test again in a sealed process, and there runs `test` with an empty database.
pub fn sealed(test: impl FnOnce(Rig)) {
    if std::env::var_os(INSIDE).is_some() {
        let lab = Lab::new();
        fs::create_dir(lab.path("artifacts")).unwrap();
        return test(Rig { postgres: Postgres::create(lab.path("database")), lab, started: Cell::new(0) });
    }
    let (lab, thread) = (Lab::new(), std::thread::current());
    let mut command = lab.sealed(std::env::current_exe().unwrap());
    command.envs(std::env::vars().filter(|(name, _)| name.starts_with("FLEET_TEST_")));
    command.env(INSIDE, "1").env("FLEET_TEST_IMAGE", worker_image());
    let outcome = Outcome::of(command.args(["--exact", "--nocapture", thread.name().unwrap()]));
    assert!(outcome.code == Some(0) && outcome.stdout.contains(" 1 passed"));
    print!("{}", outcome.stderr);
}

#[track_caller]
pub fn until(what: &str, mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(400), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

pub fn signal(pid: u32, signal: Signal) {
    kill(Pid::from_raw(pid as i32), signal).unwrap();
}

pub struct Rig {
    pub postgres: Postgres,
    pub lab: Lab,
    started: Cell<usize>,
}

impl Rig {
    pub fn artifacts(&self) -> PathBuf {
        self.lab.path("artifacts")
    }

    /// The binary, with `words` split at spaces and a worker's settings.
    pub fn quaranta(&self, role: &str, words: &str) -> Command {
        let mut command = Command::new(self.lab.binary());
        command.args(words.split(' ')).current_dir(self.lab.path(""));
        command.env("DATABASE_URL", format!("postgresql://{role}:hunter2@127.0.0.1/postgres"));
        command.env("QUARANTA_CACHE", shared_folder().join("cache")).env("TMPDIR", self.lab.path("tmp"));
        command.env("SANDBOX_ENABLED", "true").env("SANDBOX_IMAGE", worker_image());
        command.env("SANDBOX_ARTIFACT_DIR", self.artifacts()).env("SANDBOX_REGISTRY_HOSTS", "127.0.0.1");
        command
            .env("SANDBOX_PERSONAS", "developer")
            .env("SANDBOX_TIMEOUT_SECONDS", "300")
            .env("PIP_NO_INDEX", "1");
        command
    }

    #[track_caller]
    pub fn queue(&self, words: &str) -> String {
        let outcome = Outcome::of(&mut self.quaranta(ADMIN, &format!("queue {words}")));
        assert_eq!(outcome.code, Some(0));
        outcome.stdout.trim().into()
    }

    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        self.postgres.try_as(ADMIN, sql).unwrap()
    }

    /// Adds a row as Warden does, and gives its id.
    pub fn insert(&self, payload: Value) -> String {
        self.sql(&format!(
            "INSERT INTO scan_jobs (id, kind, payload) VALUES (gen_random_uuid(), 'sandbox', $json${payload}$json$) RETURNING id"
        ))
    }

    pub fn job(&self, id: &str) -> Value {
        serde_json::from_str(&self.queue(&format!("status {id} --format json"))).unwrap()
    }

    #[track_caller]
    pub fn assert_unavailable(&self, id: &str, cause: &str) {
        let job = self.job(id);
        assert_eq!([&job["status"], &job["result"]["layer"]], ["unavailable"; 2], "{job}");
        let last = job["result"]["findings"].as_array().unwrap().last().unwrap();
        assert!(text(&job["error"]).contains(cause) && last["code"] == "TOOL_UNAVAILABLE", "{cause}: {job}");
    }

    pub fn worker(&self, words: &str, settings: &[(&str, &str)]) -> Worker {
        let log = self.lab.path(&format!("worker-{}.log", self.started.replace(self.started.get() + 1)));
        let mut command = self.quaranta(WORKER, format!("worker {words}").trim());
        command.envs(settings.iter().copied()).stderr(File::create(&log).unwrap());
        Worker { child: command.spawn().unwrap(), log }
    }
}

pub struct Worker {
    child: Child,
    log: PathBuf,
}

impl Worker {
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn events(&self, event: &str) -> Vec<Value> {
        let lines = Vec::from_iter(self.log().lines().filter_map(|line| serde_json::from_str(line).ok()));
        lines.into_iter().filter(|line: &Value| line["event"] == event).collect()
    }

    /// Waits for a line of the log, about `job` unless that is empty, and gives the last such.
    #[track_caller]
    pub fn awaits(&self, event: &str, job: &str) -> Value {
        let find = || self.events(event).into_iter().rfind(|line| job.is_empty() || line["job"] == job);
        until(event, || {
            find().is_some() || !self.events("stopped").is_empty() || self.log().contains("\nerror:")
        });
        find().unwrap_or_else(|| panic!("it ended with no {event}"))
    }

    pub fn signal(&self, which: Signal) {
        signal(self.child.id(), which);
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        until("a worker to end", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- {}\n{}", self.log.display(), self.log());
        }
    }
}
