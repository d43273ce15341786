//! The operator's commands, and settings that a worker refuses.

use std::fs;

use serde_json::{Value, json};

use super::files::wheel;
use super::rig::{ADMIN, WORKER, sealed};
use crate::support::Outcome;

/// With no default for its id, in a schema of its own, and with no index but its key.
const WARDENS_TABLE: &str = "
    CREATE SCHEMA warden;
    CREATE TABLE warden.scan_jobs (id uuid PRIMARY KEY, kind varchar(20), status varchar(20) DEFAULT 'queued',
        payload jsonb, result_ref varchar(64), error text, attempts int DEFAULT 0,
        created_at timestamptz DEFAULT now(), started_at timestamptz, finished_at timestamptz, requested_by uuid);
    INSERT INTO scan_jobs (id, kind) VALUES (gen_random_uuid(), 'static')";

/// Any change to the table's definition, grants, indexes or triggers changes one of these.
const DEFINITION: &str = "
    SELECT xmin, (SELECT count(*) FROM pg_depend WHERE refobjid = class.oid)
    FROM pg_class class WHERE oid = 'scan_jobs'::regclass";

#[test]
fn the_queue_joins_wardens_table_and_refuses_bad_input() {
    sealed(|rig| {
        let refused = |role, words: &str, setting: (&str, &str), cause: &str| {
            let outcome = Outcome::of(rig.quaranta(role, words).env(setting.0, setting.1));
            assert!(outcome.code == Some(2) && outcome.stdout.is_empty() && outcome.stderr.contains(cause));
            assert!(outcome.stderr.contains("\nhint: ") && !outcome.stderr.contains("hunter2"));
        };
        const USUAL: (&str, &str) = ("SANDBOX_RUNTIME", "runsc");
        refused(ADMIN, "queue status", USUAL, "queue init");
        refused(ADMIN, "worker", USUAL, "queue init");

        rig.sql(WARDENS_TABLE);
        let definition = rig.sql(DEFINITION);
        assert!(rig.queue("init").starts_with("Created"));
        let (_, sha256) = wheel(&rig.artifacts(), "notes", "", "");
        let file = "artifacts/notes-1.0-py3-none-any.whl";
        fs::write(
            rig.lab.path("list"),
            format!("\u{feff}# today\r\n\r\nnpm:acme-notes@1.0.0\r\n{file} # ours\r\n"),
        )
        .unwrap();
        let ids = rig.queue("submit --file list --mode mcp --static-severity low");
        assert!(rig.queue("init").contains("up to date"));
        assert_eq!(rig.sql(DEFINITION), definition);

        let payload =
            |id| rig.sql(&format!("SELECT payload FROM scan_jobs WHERE id = '{id}'")).parse().unwrap();
        let expected = [
            json!({"source": "npm:acme-notes@1.0.0", "mode": "mcp", "static_severity": "low"}),
            json!({"artifact": rig.lab.path(file), "sha256": sha256, "mode": "mcp", "static_severity": "low"}),
        ];
        assert_eq!(ids.lines().map(payload).collect::<Vec<Value>>(), expected);
        let first = rig.postgres.try_as(WORKER, "SELECT job FROM quaranta.claim('w', 30)").unwrap();
        assert_eq!(Some(first.as_str()), ids.lines().next());

        fs::write(rig.lab.path("list"), "npm:fine\nsix\n").unwrap();
        refused(ADMIN, "queue submit --file list", USUAL, "line 2");
        refused(ADMIN, "queue submit https://files.example/a.whl", USUAL, "sha256");
        refused(ADMIN, "queue status 12", USUAL, "no sandbox job");
        refused(ADMIN, "queue status", ("DATABASE_URL", "postgres://w:hunter2@127.0.0.1:1/x"), "refused");
        let counts = json!({"queued": 1, "running": 1, "done": 0, "skipped": 0, "unavailable": 0});
        assert_eq!(rig.queue("status --format json").parse::<Value>().unwrap(), counts);

        let mut unheard = rig.quaranta(ADMIN, "queue submit npm:fine");
        let errors = unheard.stdout(fs::File::create("/dev/full").unwrap()).output().unwrap().stderr;
        assert!(String::from_utf8_lossy(&errors).contains("queued all the same"));
        assert_eq!(rig.queue("status --format json").parse::<Value>().unwrap()["queued"], 2);

        let hostile = rig.insert(json!({"source": "\u{1b}[2J\u{202e}"}));
        for format in ["text", "json"] {
            assert!(rig.queue(&format!("status {hostile} --format {format}")).is_ascii());
        }

        let other_digest = format!("{}@sha256:{}", rig.artifacts().display(), "0".repeat(64));
        for setting in [
            ("SANDBOX_ENABLED", ""),
            ("SANDBOX_RUNTIME", "native"),
            ("SANDBOX_IMAGE", "images.example/worker:1"),
            ("SANDBOX_IMAGE", &other_digest),
            ("SANDBOX_NETWORK", "live"),
            ("SANDBOX_CPUS", "NaN"),
            ("SANDBOX_ARTIFACT_DIR", "/no/such/folder"),
            ("DATABASE_URL", "postgres://w:a@hunter2@127.0.0.1/x"),
        ] {
            refused(WORKER, "worker --drain", setting, setting.0);
        }

        rig.sql("GRANT SELECT ON scan_jobs TO PUBLIC; GRANT USAGE ON SCHEMA warden TO PUBLIC");
        assert!(Outcome::of(&mut rig.quaranta(ADMIN, "queue init")).stderr.contains("can use scan_jobs\n"));
        rig.sql("GRANT CREATE ON SCHEMA warden TO PUBLIC");
        assert!(
            Outcome::of(&mut rig.quaranta(ADMIN, "queue init"))
                .stderr
                .contains("CREATE in the schema warden")
        );
        rig.sql("INSERT INTO quaranta.migrations VALUES (999)");
        refused(ADMIN, "queue init", USUAL, "version 999");
    });
}
