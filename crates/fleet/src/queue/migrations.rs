//! Brings a database to the newest version of our tables.

use quaranta_run::Error;

use crate::database::Database;

/// Databases hold what these made, so add to the list and never edit an entry. Workers of the release
/// before must keep working on the result.
const MIGRATIONS: [&str; 1] = [include_str!("../../sql/001_queue.sql")];

/// The lock's number spells our name.
const BEGIN: &str = "BEGIN; SELECT pg_advisory_xact_lock(x'71756172616e7461'::bigint)";

const WARDENS_SCHEMA: &str = "
    SELECT json_build_object('has_jobs', to_regclass('scan_jobs') IS NOT NULL, 'name', coalesce(
        (SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = to_regclass('scan_jobs')),
        quote_ident(current_schema()), 'public'))::text";

const LEDGER: &str = "
    CREATE SCHEMA IF NOT EXISTS quaranta;
    CREATE TABLE IF NOT EXISTS quaranta.migrations (
        version int PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())";

/// A function that the role makes in a schema could be run by others, in place of the one they meant.
const OPEN_TABLES: &str = "
    SELECT json_agg(name ORDER BY name)::text FROM (
        SELECT oid::regclass::text AS name FROM pg_class
        WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND relpersistence <> 't'
            AND relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
            AND has_schema_privilege('quaranta_worker', relnamespace, 'USAGE')
            AND (has_table_privilege('quaranta_worker', oid, 'DELETE, TRUNCATE')
                OR has_any_column_privilege('quaranta_worker', oid, 'SELECT, INSERT, UPDATE'))
        UNION ALL
        SELECT 'CREATE in the schema ' || nspname FROM pg_namespace
        WHERE nspname !~ '^pg_' AND has_schema_privilege('quaranta_worker', oid, 'CREATE')
    ) open";

#[derive(Debug)]
#[non_exhaustive]
pub struct Initialised {
    /// 0 for a new queue.
    pub earlier_version: usize,
    pub version: usize,
    /// Others' tables and schemas that the worker's role can use, through grants that are not ours to revoke.
    pub open_tables: Vec<String>,
}

/// A failure drops the connection, and with it the transaction.
pub(super) fn apply(database: &mut Database) -> Result<Initialised, Error> {
    database.execute(BEGIN)?;
    let schema = database.ask(WARDENS_SCHEMA, &[])?;
    let placed = |sql: &str| sql.replace("{warden}", schema["name"].as_str().unwrap_or_default());
    database.execute(LEDGER)?;
    let found = database.ask("SELECT max(version)::text FROM quaranta.migrations", &[])?;
    let (earlier_version, version) = (found.as_u64().unwrap_or(0) as usize, MIGRATIONS.len());
    if earlier_version > version {
        database.execute("ROLLBACK")?;
        let message = format!("the queue is at version {earlier_version}, and this release knows {version}");
        return Err(Error::new(message).with_hint("upgrade quaranta; nothing was changed"));
    }
    if schema["has_jobs"] == false {
        database.execute(&placed(include_str!("../../sql/scan_jobs.sql")))?;
    }
    for (migration, number) in MIGRATIONS.iter().zip(1..).skip(earlier_version) {
        database.execute(&placed(migration))?;
        database.execute(&format!("INSERT INTO quaranta.migrations (version) VALUES ({number})"))?;
    }
    database.execute(&placed(include_str!("../../sql/role.sql")))?;
    let open_tables = serde_json::from_value(database.ask(OPEN_TABLES, &[])?).unwrap_or_default();
    database.execute("COMMIT")?;
    Ok(Initialised { earlier_version, version, open_tables })
}
