//! Workers that are frozen, stopped, killed, cut off or broken.

use std::fs;
use std::os::unix::fs::symlink;
use std::sync::RwLock;

use nix::sys::signal::Signal;
use serde_json::json;

use super::files::{FILES, serve, wheel};
use super::rig::{Rig, sealed, until};
use crate::support::{text, tool};

/// Once the file host answers, this job ends at once.
fn held_up_job(rig: &Rig) -> String {
    rig.insert(json!({"artifact": format!("{FILES}/gone.whl"), "sha256": "0".repeat(64)}))
}

#[test]
fn a_job_outlasts_its_workers_and_a_restart_of_the_database() {
    sealed(|mut rig| {
        rig.queue("init");
        let gate = serve(rig.artifacts());
        let (closed, job) = (gate.write().unwrap(), held_up_job(&rig));
        let mut frozen = rig.worker("--grace 0", &[("SANDBOX_LEASE_SECONDS", "1")]);
        frozen.awaits("job_started", &job);
        let lease = || rig.sql("SELECT free_at FROM quaranta.leases");
        let first = lease();
        until("a heartbeat", || lease() != first);
        frozen.signal(Signal::SIGSTOP);
        let mut heir = rig.worker("--grace 1h", &[("SANDBOX_LEASE_SECONDS", "3600")]);
        assert_eq!(heir.awaits("job_claimed", &job)["attempt"], 2);
        frozen.signal(Signal::SIGCONT);
        assert_eq!(frozen.awaits("job_ended", &job)["outcome"], "lost");

        // With no grace, SIGTERM hands a job back, and the attempt is not counted.
        let second = held_up_job(&rig);
        frozen.awaits("job_started", &second);
        heir.signal(Signal::SIGTERM);
        heir.awaits("stopping", "");
        frozen.signal(Signal::SIGTERM);
        assert_eq!(frozen.exit_code(), Some(0));
        assert_eq!(
            rig.sql(&format!("SELECT status, attempts FROM scan_jobs WHERE id = '{second}'")),
            "queued|0"
        );

        // With grace it is finished, though the database is away when it ends.
        rig.postgres.stop();
        drop(closed);
        heir.awaits("database_error", "");
        rig.postgres.start();
        assert_eq!(heir.exit_code(), Some(0));
        rig.assert_unavailable(&job, "404");
        assert_eq!(rig.job(&job)["worker"], heir.awaits("ready", "")["worker"]);

        a_killed_worker_leaves_nothing_running(&rig, &gate, &second);
    });
}

fn a_killed_worker_leaves_nothing_running(rig: &Rig, gate: &RwLock<()>, job: &str) {
    let _closed = gate.write().unwrap();
    let worker = rig.worker("", &[]);
    let process = format!("/proc/{}", worker.awaits("job_started", job)["pid"]);
    let environment = || fs::read_to_string(format!("{process}/environ")).unwrap_or_default();
    until("its process to start", || environment().contains("PIP_NO_CACHE_DIR="));
    assert!(!environment().contains("hunter2") && !environment().contains("SANDBOX_"));
    worker.signal(Signal::SIGKILL);
    until("its process to end", || environment().is_empty());
}

#[test]
fn a_broken_runtime_uses_up_no_job() {
    sealed(|rig| {
        rig.queue("init");
        let runsc = rig.lab.path("runsc");
        symlink(tool("runsc"), &runsc).unwrap();
        let settings = [("QUARANTA_RUNSC", runsc.to_str().unwrap())];
        let mut sound = rig.worker("", &settings);
        sound.awaits("ready", "");
        fs::remove_file(&runsc).unwrap();
        let job = rig.queue(&format!("submit {}", wheel(&rig.artifacts(), "notes", "", "").0.display()));
        assert_eq!(sound.exit_code(), Some(3));
        assert_eq!(sound.awaits("job_ended", &job)["outcome"], "handed_back");

        symlink(tool("false"), &runsc).unwrap();
        let mut broken = rig.worker("--drain", &settings);
        assert_eq!(broken.exit_code(), Some(3));
        assert!(text(&broken.awaits("runtime_broken", "")["error"]).contains("runsc"));
        assert!(broken.events("job_claimed").is_empty() && broken.log().contains("\nhint: "));
        assert_eq!(rig.sql("SELECT status, attempts FROM scan_jobs"), "queued|0");
    });
}
