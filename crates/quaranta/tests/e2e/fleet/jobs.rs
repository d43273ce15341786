//! Each way in which a job can end.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use nix::sys::signal::Signal;
use serde_json::json;

use super::files::{FILES, serve, wheel};
use super::rig::{sealed, signal, until};
use crate::support::{COLLECTOR, Outcome, text, tool};

const TELLER: &str = include_str!("../../../../../specimens/fleet/tells_environment.py");

#[test]
fn every_job_ends_with_a_result_and_none_blocks_the_next() {
    sealed(|rig| {
        rig.queue("init");
        serve(rig.artifacts());
        let (path, sha256) = wheel(&rig.artifacts(), "teller", TELLER, "");
        let name = path.file_name().unwrap().to_str().unwrap();
        let artifact = |place: &str| json!({"artifact": place, "sha256": sha256});
        fs::copy(&path, rig.lab.path(name)).unwrap();
        symlink(rig.lab.path(name), rig.artifacts().join("link.whl")).unwrap();
        nix::unistd::mkfifo(&rig.artifacts().join("pipe.whl"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        fs::write(rig.artifacts().join("large.whl"), vec![0; (1 << 20) + 1]).unwrap();
        fs::write(rig.artifacts().join("other.whl"), "other bytes").unwrap();
        fs::write(rig.artifacts().join("mcp.json"), "{}").unwrap();

        let traced = rig.queue(&format!("submit {}", path.display()));
        let reused = [artifact(name), artifact(&format!("{FILES}/moved/{name}"))].map(|it| rig.insert(it));
        let skipped = rig.insert(json!({"source": "pypi:acme-notes", "static_severity": "low"}));
        let (needy, _) = wheel(&rig.artifacts(), "needy", "", "Requires-Dist: taken-down\n");
        let alone = rig.queue(&format!("submit {} --static-severity medium", needy.display()));
        fs::copy(&path, rig.artifacts().join("teller-1.0-cp27-cp27m-win32.whl")).unwrap();
        let failing = [
            (artifact(&format!("{FILES}/busy/{name}")), "503"),
            (artifact("other.whl"), "SHA-256"),
            (artifact(&format!("../{name}")), "SANDBOX_ARTIFACT_DIR"),
            (artifact("teller-1.0-cp27-cp27m-win32.whl"), "win32"),
            (artifact("link.whl"), "SANDBOX_ARTIFACT_DIR"),
            (json!({"source": rig.lab.path(name)}), "SANDBOX_ARTIFACT_DIR"),
            (json!({"source": "mcp.json"}), "not a package file"),
            (artifact("pipe.whl"), "not a file"),
            (artifact("large.whl"), "SANDBOX_ARTIFACT_MB"),
            (artifact(&format!("http://localhost:8080/{name}")), "SANDBOX_REGISTRY_HOSTS"),
            (artifact(&format!("{FILES}/away/{name}")), "redirected"),
            (artifact(&format!("{FILES}/gone.whl")), "404"),
            (json!({"source": "pypi:--index-url=x"}), "does not name"),
            (json!([1]), "bad payload"),
            (json!({"source": "x".repeat(70_000)}), "64 KiB"),
        ];
        let failing = failing.map(|(payload, cause)| (rig.insert(payload), cause));
        let spent = rig.sql(
            "INSERT INTO scan_jobs (kind, status, attempts) VALUES ('sandbox', 'running', 3) RETURNING id",
        );
        rig.sql("INSERT INTO scan_jobs (kind) VALUES ('static')");

        let settings = [
            ("SANDBOX_MIN_SEVERITY", "medium"),
            ("SANDBOX_ARTIFACT_MB", "1"),
            ("SANDBOX_LEASE_SECONDS", "1"),
            ("HTTPS_PROXY", "http://worker-only.example"),
        ];
        let mut worker = rig.worker("--drain", &settings);
        assert_eq!(worker.exit_code(), Some(0));

        let first = rig.job(&traced);
        let findings = first["result"]["findings"].as_array().unwrap();
        assert_eq!([&first["status"], &first["result"]["layer"]], ["done", "ok"], "{first}");
        let seen =
            Vec::from_iter(findings.iter().map(|it| (text(&it["code"]), text(&it["evidence"]["host"]))));
        assert_eq!(seen, [("NETWORK_EGRESS", COLLECTOR)]);
        assert!(rig.queue(&format!("status {traced}")).contains("NETWORK_EGRESS"));
        for job in reused.map(|id| rig.job(&id)) {
            assert_eq!([&job["reused_from"], &job["result"]], [&first["id"], &first["result"]]);
        }
        let skipped = rig.job(&skipped);
        assert!(skipped["status"] == "skipped" && skipped["result"]["layer"] == "unavailable");
        rig.assert_unavailable(&alone, "without its dependencies");
        assert_eq!(rig.sql("SELECT job_id FROM sandbox_results WHERE reuse_key IS NOT NULL"), traced);
        failing.iter().for_each(|(id, cause)| rig.assert_unavailable(id, cause));
        rig.assert_unavailable(&spent, "3 attempts");
        assert_eq!(
            [&failing[0].0, &failing[1].0, &spent].map(|id| rig.job(id)["attempts"].clone()),
            [3, 1, 3]
        );
        assert_eq!(rig.sql("SELECT status, attempts FROM scan_jobs WHERE kind = 'static'"), "queued|0");
        assert_eq!(fs::read_dir(rig.lab.path("tmp")).unwrap().count(), 0);
        assert!(worker.log().lines().all(|line| line.starts_with('{') && !line.contains("hunter2")));
    });
}

#[test]
fn a_busy_index_is_tried_again_and_what_a_package_did_alone_is_kept() {
    sealed(|rig| {
        rig.queue("init");
        serve(rig.artifacts());
        let (needy, _) = wheel(&rig.artifacts(), "needy", TELLER, "Requires-Dist: acme-notes\n");
        let jobs =
            [&needy.display().to_string(), "pypi:acme-notes"].map(|it| rig.queue(&format!("submit {it}")));
        let index = format!("{FILES}/busy/");
        let pip = [("PIP_NO_INDEX", "0"), ("PIP_INDEX_URL", &index), ("PIP_RETRIES", "0")];
        let mut worker = rig.worker("--drain", &[&pip[..], &[("SANDBOX_LEASE_SECONDS", "2")]].concat());
        assert_eq!(worker.exit_code(), Some(0));
        rig.assert_unavailable(&jobs[0], "without its dependencies");
        rig.assert_unavailable(&jobs[1], "could not fetch");
        assert_eq!(jobs.each_ref().map(|id| rig.job(id)["attempts"].clone()), [3, 3]);
        assert!(rig.job(&jobs[0])["result"].to_string().contains(COLLECTOR));
    });
}

#[test]
fn a_time_out_or_a_crash_ends_one_job_and_shows_in_the_metrics() {
    sealed(|mut rig| {
        rig.queue("init");
        let gate = serve(rig.artifacts());
        let _closed = gate.write().unwrap();
        let (_, sha256) = wheel(&rig.artifacts(), "spinner", "while True: pass", "");
        let crashed = rig.insert(json!({"artifact": format!("{FILES}/a.whl"), "sha256": sha256}));
        let late = rig.queue("submit pypi:spinner==1.0");
        let index = rig.artifacts().display().to_string();
        let mut worker =
            rig.worker("--jobs 2", &[("SANDBOX_TIMEOUT_SECONDS", "1"), ("PIP_FIND_LINKS", &index)]);

        // The first is still held up, so the two ran at once.
        worker.awaits("job_ended", &late);
        rig.assert_unavailable(&late, "time");
        signal(worker.awaits("job_started", &crashed)["pid"].as_u64().unwrap() as u32, Signal::SIGKILL);
        worker.awaits("job_ended", &crashed);
        rig.assert_unavailable(&crashed, "crashed");

        let get = |path: &str| {
            let mut curl = Command::new(tool("curl"));
            Outcome::of(curl.args(["-sw", "%{http_code}"]).arg(format!("127.0.0.1:9440{path}")))
                .stdout
                .clone()
        };
        let metrics = get("/metrics");
        for sample in
            ["jobs_total{outcome=\"unavailable\"} 2", "job_seconds_count 2", "jobs_running 0", "slots 2"]
        {
            assert!(metrics.contains(&format!("\nquaranta_worker_{sample}\n")), "{metrics}");
        }
        assert_eq!(get("/healthz"), "ok\n200");
        rig.postgres.stop();
        until("its health to fail", || get("/healthz").ends_with("503"));
        assert_eq!(get("/livez"), "ok\n200");
        worker.signal(Signal::SIGTERM);
        assert_eq!(worker.exit_code(), Some(0));
    });
}
