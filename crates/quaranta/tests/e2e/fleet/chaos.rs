//! Three workers, killed at random, and one restart of the database.
//!
//! `FLEET_TEST_JOBS=200` makes it that many jobs, each a wheel of its own under gVisor.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use nix::sys::signal::Signal;
use serde_json::json;

use super::files::{FILES, serve, wheel};
use super::rig::{Worker, sealed, until};
use crate::support::text;

/// Counts each write, so that a result that was stored twice would show.
const AUDIT: &str = "
    CREATE TABLE writes (job uuid);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN INSERT INTO public.writes VALUES (NEW.job_id); RETURN NEW; END';
    CREATE TRIGGER note AFTER INSERT OR UPDATE ON sandbox_results FOR EACH ROW EXECUTE FUNCTION note()";

fn setting(name: &str) -> Option<usize> {
    Some(std::env::var(name).ok()?.parse().expect("a number"))
}

#[test]
fn each_job_ends_with_exactly_one_result() {
    sealed(|mut rig| {
        let (full, seed) = (setting("FLEET_TEST_JOBS"), setting("FLEET_TEST_SEED").unwrap_or(1));
        let (jobs, kills) = full.map_or((40, 2), |jobs| (jobs, jobs / 16 + 1));
        let draw = |what: &str, number: usize, below: usize| {
            let mut hasher = DefaultHasher::new();
            (seed, what, number).hash(&mut hasher);
            hasher.finish() as usize % below
        };
        rig.queue("init");
        rig.sql(AUDIT);
        let gate = serve(rig.artifacts());
        let mut closed = Some(gate.write().unwrap());
        let mut traced = HashSet::new();
        for number in 0..jobs {
            if full.is_some() || number == jobs / 2 {
                let name = format!("notes{number}");
                let (_, sha256) = wheel(&rig.artifacts(), &name, "def add(a, b): return a + b", "");
                traced.insert(rig.insert(
                    json!({"artifact": format!("{FILES}/{name}-1.0-py3-none-any.whl"), "sha256": sha256}),
                ));
            } else {
                rig.insert(json!({"artifact": format!("{FILES}/gone.whl"), "sha256": "0".repeat(64)}));
            }
        }

        let settings = [("SANDBOX_LEASE_SECONDS", if full.is_some() { "10" } else { "4" })];
        let mut workers = Vec::from_iter((0..3).map(|_| rig.worker("--drain", &settings)));
        let is_busy = |worker: &Worker| worker.events("job_claimed").len() > worker.events("job_ended").len();
        let restart_at = draw("restart", 0, kills);
        for kill in 0..kills {
            // The small run keeps its downloads waiting, so that each kill finds a job under way.
            if full.is_some() {
                closed = None;
                let due = (kill * jobs + draw("when", kill, jobs)) / (kills + 1);
                until("more results", || {
                    std::thread::sleep(std::time::Duration::from_millis(500));
                    rig.sql("SELECT count(*) FROM writes").parse::<usize>().unwrap() >= due
                });
            }
            let victim = &mut workers[draw("whom", kill, 3)];
            until("it to hold a job", || is_busy(victim));
            victim.signal(Signal::SIGKILL);
            *victim = rig.worker("--drain", &settings);
            if kill == restart_at {
                workers.iter().for_each(|worker| _ = worker.awaits("ready", ""));
                rig.postgres.stop();
                workers.iter().for_each(|worker| _ = worker.awaits("database_error", ""));
                rig.postgres.start();
            }
        }
        drop(closed);
        assert!(workers.iter_mut().all(|worker| worker.exit_code() == Some(0)));

        let whole = "SELECT count(*) FROM scan_jobs j JOIN sandbox_results r ON r.job_id::text = j.result_ref
                     WHERE status IN ('done', 'unavailable') AND attempts <= 3 AND finished_at IS NOT NULL
                         AND (SELECT count(*) FROM writes WHERE job = j.id) = 1";
        assert_eq!(rig.sql(whole), jobs.to_string());
        assert_eq!(rig.sql("SELECT count(*) FROM quaranta.leases"), "0");
        assert_ne!(rig.sql("SELECT count(*) FROM scan_jobs WHERE attempts > 1"), "0");
        for job in traced.iter().map(|id| rig.job(id)) {
            assert!(job["status"] == "done" || text(&job["error"]).contains("3 attempts"), "{job}");
        }
        let tally = "SELECT status, attempts, count(*) FROM scan_jobs GROUP BY 1, 2 ORDER BY 1, 2";
        eprintln!("after {kills} kills, status|attempts|jobs:\n{}", rig.sql(tally));
    });
}
