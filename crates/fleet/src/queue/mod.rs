//! What an operator does with the queue.

mod migrations;
mod submission;

use std::time::Duration;

use quaranta_run::Error;
use serde_json::Value;

pub use migrations::Initialised;
pub use submission::Submission;

use crate::database::{Address, Database};

pub struct Queue(Database);

const SUBMIT: &str = "
    WITH given AS MATERIALIZED (
        SELECT gen_random_uuid() AS id, payload, place
        FROM jsonb_array_elements($1::jsonb) WITH ORDINALITY AS list (payload, place)
    ), added AS (
        INSERT INTO scan_jobs (id, kind, status, payload, attempts, created_at)
        SELECT id, 'sandbox', 'queued', payload, 0, now() + place * interval '1 microsecond' FROM given
    )
    SELECT json_agg(id ORDER BY place)::text FROM given";

const COUNTS: &str = r#"
    SELECT ('{"queued": 0, "running": 0, "done": 0, "skipped": 0, "unavailable": 0}'
        || coalesce(jsonb_object_agg(coalesce(status, 'null'), jobs), '{}'))::text
    FROM (SELECT status, count(*) AS jobs FROM scan_jobs WHERE kind = 'sandbox' GROUP BY status) counts"#;

const JOB: &str = "
    SELECT row_to_json(job)::text FROM (
        SELECT j.id, j.status, j.attempts, j.error, j.created_at, j.started_at, j.finished_at,
            left(coalesce(j.payload->>'artifact', j.payload->>'source'), 1000) AS subject,
            r.worker, r.reused_from, r.note, r.result
        FROM scan_jobs j LEFT JOIN sandbox_results r ON r.job_id = j.id AND j.status NOT IN ('queued', 'running')
        WHERE j.id = $1::uuid AND j.kind = 'sandbox'
    ) job";

impl Queue {
    /// The queue in the database that `DATABASE_URL` names.
    pub fn from_env() -> Result<Self, Error> {
        Ok(Self(Database::new(Address::from_env()?, Duration::from_secs(3600))?))
    }

    /// Creates or upgrades the tables, the functions and the worker's role, all or none.
    pub fn init(&mut self) -> Result<Initialised, Error> {
        migrations::apply(&mut self.0)
    }

    /// Adds all the jobs or none, and gives their ids in order.
    pub fn submit(&mut self, jobs: &[Submission]) -> Result<Vec<String>, Error> {
        let payloads = Value::from_iter(jobs.iter().map(|job| job.payload.clone())).to_string();
        Ok(serde_json::from_value(self.0.ask(SUBMIT, &[Some(&payloads)])?).unwrap_or_default())
    }

    /// An object with the number of jobs in each status.
    pub fn counts(&mut self) -> Result<Value, Error> {
        Ok(self.0.ask(COUNTS, &[])?)
    }

    /// An object with one job's state and, once it has ended, its result.
    pub fn job(&mut self, id: &str) -> Result<Value, Error> {
        match self.0.ask(JOB, &[Some(id)]) {
            Ok(job) if job.is_object() => Ok(job),
            Err(fault) if !fault.is_about_values() => Err(fault.into()),
            _ => Err(Error::new(format!("there is no sandbox job `{id}`"))
                .with_hint("give an id that `quaranta queue submit` printed")),
        }
    }
}
