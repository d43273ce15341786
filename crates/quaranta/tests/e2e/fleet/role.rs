//! What the database lets the worker's role do.

use serde_json::json;

use super::rig::{Rig, WORKER, sealed};

const OK: &str = r#"'done', '{"layer": "ok", "findings": []}', NULL, NULL, 'key'"#;

/// Gives the job and its token, as the first arguments of the other functions.
fn claim(rig: &Rig) -> String {
    rig.postgres.try_as(WORKER, "SELECT format('%L, %L', job, lease) FROM quaranta.claim('w', 3600)").unwrap()
}

fn call(rig: &Rig, call: &str) -> Result<String, String> {
    rig.postgres.try_as(WORKER, &format!("SELECT quaranta.{call}"))
}

#[test]
fn the_workers_role_can_touch_only_the_job_that_it_holds() {
    sealed(|rig| {
        rig.sql("CREATE ROLE stranger LOGIN; CREATE TABLE users (name text)");
        rig.sql("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC; ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO PUBLIC");
        rig.queue("init");
        rig.sql("REVOKE ALL ON scan_jobs FROM PUBLIC");
        let other_kind =
            rig.sql("INSERT INTO scan_jobs (kind, status) VALUES ('static', 'running') RETURNING id");
        rig.sql("INSERT INTO scan_jobs (kind) VALUES ('static')");
        let jobs =
            ["a", "b", "a"].map(|digit| rig.insert(json!({"artifact": "a.whl", "sha256": digit.repeat(64)})));
        let [mine, theirs, twin] = [(); 3].map(|()| claim(&rig));
        assert!(mine.contains(&jobs[0]) && claim(&rig).is_empty());

        let everything = "SELECT (SELECT json_agg(j ORDER BY id) FROM scan_jobs j), \
                          (SELECT json_agg(l ORDER BY job_id) FROM quaranta.leases l), (SELECT count(*) FROM sandbox_results)";
        let before = rig.sql(everything);
        nothing_is_open(&rig, &mine);
        let token = mine.split(", ").nth(1).unwrap();
        for forged in [
            format!("'{}', {token}", jobs[1]),
            format!("'{other_kind}', {token}"),
            format!("'{}', NULL", jobs[0]),
        ] {
            let calls =
                [("renew", ""), ("hand_back", ", 0"), ("reuse", ", 'key'"), ("finish", &format!(", {OK}"))];
            for (function, rest) in calls {
                assert_eq!(call(&rig, &format!("{function}({forged}{rest})")).unwrap(), "f");
            }
        }
        for bad in [
            r#"'queued', '{"layer": "unavailable", "findings": []}', NULL"#,
            r#"'unavailable', '{"layer": "ok", "findings": []}', 'why'"#,
            r#"'done', '{"layer": "ok", "findings": [], "trace": []}', NULL"#,
            r#"'done', '{"layer": "ok", "findings": [{"weight": -1}]}', NULL"#,
            r#"'done', '{"layer": "ok"}', NULL"#,
            "'done', NULL, NULL",
            r#"'done', format('{"layer": "ok", "findings": [{"weight": 1, "x": "%s"}]}', repeat('x', 600000))::jsonb, NULL"#,
        ] {
            assert!(
                call(&rig, &format!("finish({mine}, {bad}, NULL, NULL)"))
                    .unwrap_err()
                    .contains("does not fit")
            );
        }
        assert_eq!(rig.sql(everything), before);

        // A table of its own under one of our names changes nothing.
        let decoy = format!("CREATE TEMP TABLE scan_jobs (id uuid); SELECT quaranta.finish({mine}, {OK})");
        assert_eq!(rig.postgres.try_as(WORKER, &decoy).unwrap(), "t");
        assert_eq!(call(&rig, &format!("finish({mine}, {OK})")).unwrap(), "f");
        assert_eq!(rig.sql(&format!("SELECT result_ref FROM scan_jobs WHERE id = '{}'", jobs[0])), jobs[0]);
        for (lease, key, is_reused) in [(&theirs, "key", "f"), (&twin, "other", "f"), (&twin, "key", "t")] {
            assert_eq!(call(&rig, &format!("reuse({lease}, '{key}')")).unwrap(), is_reused);
        }
        leases_pass_on(&rig, &jobs[1], &theirs);
    });
}

fn nothing_is_open(rig: &Rig, lease: &str) {
    let tables = rig.sql(
        "SELECT attrelid::regclass, attname FROM pg_attribute JOIN pg_class class ON class.oid = attrelid
         WHERE attnum = 1 AND relkind = 'r' AND relnamespace::regnamespace::text IN ('public', 'quaranta')",
    );
    assert_eq!(tables.lines().count(), 6);
    let on_tables = tables.lines().filter_map(|line| line.split_once('|')).flat_map(|(table, column)| {
        [
            format!("SELECT count(*) FROM {table}"),
            format!("INSERT INTO {table} DEFAULT VALUES"),
            format!("UPDATE {table} SET {column} = NULL"),
            format!("DELETE FROM {table}"),
            format!("TRUNCATE {table}"),
            format!("BEGIN; LOCK {table}"),
            format!("ALTER TABLE {table} ADD extra int"),
            format!("DROP TABLE {table}"),
        ]
    });
    let others = [
        "SELECT quaranta.gather()",
        &format!("SELECT quaranta.held({lease})"),
        "SELECT quaranta.reuse_key(NULL, NULL)",
        "SELECT quaranta.store(NULL, NULL, NULL, NULL, NULL, NULL, NULL)",
        "DROP FUNCTION quaranta.finish",
        "CREATE TABLE quaranta.extra ()",
        "CREATE SCHEMA extra",
        "CREATE ROLE extra",
        "SET ROLE warden",
        "SELECT * FROM pg_authid",
    ];
    for sql in on_tables.chain(others.map(String::from)) {
        let refusal = rig.postgres.try_as(WORKER, &sql).expect_err(&sql);
        assert!(
            refusal.contains("permission denied") || refusal.contains("must be owner"),
            "{sql}: {refusal}"
        );
    }
    assert!(rig.postgres.try_as("stranger", "SELECT quaranta.claim('w', 1)").unwrap_err().contains("denied"));
}

fn leases_pass_on(rig: &Rig, job: &str, first: &str) {
    let lapse = |term| rig.sql(&format!("UPDATE quaranta.leases SET free_at = now(), term = '{term}'"));
    // The server is younger than this term, so the holder may only have been cut off by its restart.
    lapse("1 hour");
    assert_eq!(claim(rig), "");
    lapse("0");
    let second = claim(rig);
    assert_eq!(call(rig, &format!("finish({first}, {OK})")).unwrap(), "f");
    assert_eq!(call(rig, &format!("renew({second})")).unwrap(), "t");
    assert_eq!(rig.job(job)["attempts"], 2);

    // What Warden has ended stays as it is, and blocks nothing.
    rig.sql(&format!("UPDATE scan_jobs SET status = 'cancelled' WHERE id = '{job}'"));
    assert_eq!(call(rig, &format!("finish({second}, {OK})")).unwrap(), "f");
    lapse("0");
    assert_eq!((claim(rig), call(rig, "is_drained()").unwrap()), (String::new(), "t".into()));
}
