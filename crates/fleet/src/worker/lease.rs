//! The database's functions, which are all that the worker's role may use.

use serde::Deserialize;
use serde_json::Value;

use crate::database::{Database, Fault};
use crate::job::Outcome;

pub(super) const MOST_ATTEMPTS: i64 = 3;

/// Each call gives `false` once the job is no longer this lease's.
#[derive(Deserialize)]
pub(super) struct Lease {
    pub(super) job: String,
    #[serde(rename = "lease")]
    token: String,
    /// Absent where it is too large.
    pub(super) payload: Option<String>,
    pub(super) attempt: i64,
    pub(super) is_spent: bool,
}

pub(super) fn is_drained(database: &mut Database) -> Result<bool, Fault> {
    Ok(database.ask("SELECT quaranta.is_drained()::text", &[])? == Value::Bool(true))
}

impl Lease {
    pub(super) fn claim(database: &mut Database, worker: &str, seconds: u64) -> Result<Option<Self>, Fault> {
        let sql = "SELECT row_to_json(claimed)::text FROM quaranta.claim($1, $2::int) claimed";
        Ok(serde_json::from_value(database.ask(sql, &[Some(worker), Some(&seconds.to_string())])?).ok())
    }

    pub(super) fn renew(&self, database: &mut Database) -> Result<bool, Fault> {
        self.call(database, "renew($1::uuid, $2::uuid)", &[])
    }

    /// Also gives `false` where there is no result to reuse.
    pub(super) fn reuse(&self, database: &mut Database, key: &str) -> Result<bool, Fault> {
        self.call(database, "reuse($1::uuid, $2::uuid, $3)", &[Some(key)])
    }

    pub(super) fn finish(
        &self,
        database: &mut Database,
        outcome: &Outcome,
        key: Option<&str>,
    ) -> Result<bool, Fault> {
        let (result, note) = (outcome.result.to_string(), outcome.notes.join("; "));
        let note = Some(note.as_str()).filter(|note| !note.is_empty());
        let rest = [Some(outcome.status.name()), Some(&result), outcome.error.as_deref(), note, key];
        self.call(database, "finish($1::uuid, $2::uuid, $3, $4::jsonb, $5, $6, $7)", &rest)
    }

    /// With no wait, the attempt is not counted.
    pub(super) fn hand_back(&self, database: &mut Database, wait_seconds: u64) -> Result<bool, Fault> {
        self.call(database, "hand_back($1::uuid, $2::uuid, $3::int)", &[Some(&wait_seconds.to_string())])
    }

    fn call(&self, database: &mut Database, function: &str, rest: &[Option<&str>]) -> Result<bool, Fault> {
        let parameters = [&[Some(self.job.as_str()), Some(&self.token)], rest].concat();
        Ok(database.ask(&format!("SELECT quaranta.{function}::text"), &parameters)? == Value::Bool(true))
    }
}
