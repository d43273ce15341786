//! One blocking connection, made again whenever it breaks.

mod address;
mod tls;

use std::error::Error as _;
use std::time::Duration;

use quaranta_run::Error;
use serde_json::Value;
use tokio::runtime::Runtime;
use tokio_postgres::Client;
use tokio_postgres::types::{ToSql, Type};

pub(crate) use address::Address;

pub(crate) struct Database {
    address: Address,
    /// For one statement, connecting included.
    patience: Duration,
    client: Option<Client>,
    runtime: Runtime,
}

/// Why a statement failed. It never holds the password.
#[derive(Debug)]
pub(crate) struct Fault {
    pub(crate) message: String,
    /// The SQLSTATE, or empty where the server gave none.
    code: String,
}

impl Database {
    pub(crate) fn new(address: Address, patience: Duration) -> Result<Self, Error> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Error::new(format!("cannot wait for sockets: {error}")))?;
        Ok(Self { address, patience, client: None, runtime })
    }

    /// Takes text parameters, and gives the JSON text in the first column of the first row, or null.
    /// No statement is given a name, so a pooler may stand in between.
    pub(crate) fn ask(&mut self, sql: &str, parameters: &[Option<&str>]) -> Result<Value, Fault> {
        let typed = Vec::from_iter(parameters.iter().map(|it| (it as &(dyn ToSql + Sync), Type::TEXT)));
        let text = self.with_client(async |client| {
            let rows = client.query_typed(sql, &typed).await?;
            rows.first().map_or(Ok(None), |row| row.try_get::<_, Option<String>>(0))
        })?;
        serde_json::from_str(text.as_deref().unwrap_or("null")).map_err(|error| Fault::new(error.to_string()))
    }

    pub(crate) fn execute(&mut self, script: &str) -> Result<(), Fault> {
        self.with_client(async |client| client.batch_execute(script).await)
    }

    fn with_client<T>(
        &mut self,
        action: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, Fault> {
        let (address, kept) = (&self.address, self.client.take());
        let attempt = async {
            let client = match kept {
                Some(client) => client,
                None => address.connect().await?,
            };
            Ok::<_, Fault>((action(&client).await?, client))
        };
        let timed = self.runtime.block_on(async { tokio::time::timeout(self.patience, attempt).await });
        let (answer, client) = timed.map_err(|_| Fault::new("it did not answer in time".into()))??;
        self.client = Some(client);
        Ok(answer)
    }
}

impl Fault {
    fn new(message: String) -> Self {
        Self { message, code: String::new() }
    }

    /// The server is away, starting, stopping or full.
    pub(crate) fn may_pass(&self) -> bool {
        let is_of = |class| self.code.starts_with(class);
        let is_setting =
            ["TLS", "configuration", "authentication"].iter().any(|it| self.message.contains(it));
        (self.code.is_empty() && !is_setting) || ["08", "53", "57"].into_iter().any(is_of)
    }

    /// The same values would be refused again.
    pub(crate) fn is_about_values(&self) -> bool {
        ["22", "23", "54"].into_iter().any(|class| self.code.starts_with(class))
    }
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        match (error.as_db_error(), error.source()) {
            (Some(said), _) => Self { message: said.message().into(), code: said.code().code().into() },
            (None, Some(cause)) => Self::new(format!("{error}: {cause}")),
            (None, None) => Self::new(error.to_string()),
        }
    }
}

impl From<Fault> for Error {
    fn from(Fault { message, code }: Fault) -> Self {
        let hint = match code.as_str() {
            "3F000" | "42P01" | "42883" => "run `quaranta queue init` on this database, as its owner",
            "42501" if message.contains("create role") => {
                "have an administrator run `CREATE ROLE quaranta_worker LOGIN`, and try again"
            }
            "42501" => "`queue` needs the role that ran `queue init`, and `worker` needs quaranta_worker",
            _ if message.contains("certificate") => {
                "sslrootcert must hold the server's CA, and for verify-full its certificate must have the \
                 host among its subject alternative names"
            }
            _ => "check DATABASE_URL, and that the server is running",
        };
        Error::new(format!("the database: {message}")).with_hint(hint)
    }
}
