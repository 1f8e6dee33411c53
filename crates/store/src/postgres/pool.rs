//! One process's connections to a database.

use std::sync::{Arc, Mutex};

use drift_guard_core::StoreError;
use drift_guard_core::store::StoreResult;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_postgres::types::FromSql;
use tokio_postgres::{Config, Row};

use super::block::block_on;
use super::connection::{Connection, Parameters};
use super::error::{CallError, CallResult, busy};
use super::schema;
use crate::failure::damaged;
use crate::location::Database;
use crate::lock;

/// The listener has one more.
const CONNECTIONS: usize = 7;

pub(super) struct Pool {
    pub database: Arc<Database>,
    config: Config,
    /// Hands out connections in the order in which they were asked for.
    permits: Semaphore,
    idle: Mutex<Vec<Connection>>,
    /// `None` only while this is dropped.
    runtime: Option<Runtime>,
}

impl Pool {
    pub fn new(database: Arc<Database>, config: Config) -> StoreResult<Self> {
        let mut builder = Builder::new_multi_thread();
        // The blocking thread looks up host names.
        builder.worker_threads(1).max_blocking_threads(1).thread_name("drift-guard-postgres");
        let runtime = Some(builder.enable_all().build().map_err(StoreError::new)?);
        let permits = Semaphore::new(CONNECTIONS);
        Ok(Self { database, config, permits, idle: Mutex::default(), runtime })
    }

    /// A connection that is not the pool's to count.
    pub fn connect(&self) -> StoreResult<Connection> {
        let runtime = self.runtime.as_ref().expect("it is not being dropped");
        Connection::open(runtime, &self.database, &self.config)
    }

    pub fn borrow(&self) -> StoreResult<Borrowed<'_>> {
        let timeout = self.database.timeout;
        let permit = block_on(timeout, self.permits.acquire()).and_then(Result::ok);
        let permit = permit
            .ok_or_else(|| busy(format!("all its connections stayed in use for {timeout:?}")))?;
        let mut idle = std::iter::from_fn(|| lock(&self.idle).pop());
        let connection = idle.find_map(|mut it| it.is_sound().then_some(it));
        Ok(Borrowed { pool: self, connection, _permit: permit })
    }

    /// A call of one of the schema's functions.
    pub fn select(&self, call: &str) -> String {
        format!("SELECT * FROM \"{}\".{call}", self.database.schema)
    }

    /// Where the feed's notifications go. It fits in an identifier whatever the schema's name.
    pub fn channel(&self) -> String {
        format!("drift_guard_{:08x}", crc32fast::hash(self.database.schema.as_bytes()))
    }

    /// Calls a function that is harmless to repeat.
    pub fn call(&self, call: &str, parameters: &Parameters<'_>) -> StoreResult<Vec<Row>> {
        let sql = self.select(call);
        Ok(self.borrow()?.ask(|connection| connection.query(&sql, parameters))?)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        lock(&self.idle).clear();
        // A plain drop waits for the runtime's threads, and so panics inside another runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// The right to one connection, which is opened when it is first needed, and again if it breaks.
pub(super) struct Borrowed<'a> {
    pool: &'a Pool,
    connection: Option<Connection>,
    _permit: SemaphorePermit<'a>,
}

impl Borrowed<'_> {
    /// Makes a request, and first the schema if that turns out to be missing.
    pub fn call<T>(&mut self, request: impl Fn(&mut Connection) -> CallResult<T>) -> CallResult<T> {
        match self.call_once(&request) {
            Err(error) if error.lacks_schema() => {
                let name = &self.pool.database.schema;
                self.call_once(|connection| schema::ensure(connection, name))?;
                self.call_once(&request)
            }
            result => result,
        }
    }

    /// For a request that is harmless to repeat.
    pub fn ask<T>(&mut self, request: impl Fn(&mut Connection) -> CallResult<T>) -> CallResult<T> {
        match self.call(&request) {
            Err(CallError::Dropped(_)) => self.call(&request),
            result => result,
        }
    }

    fn call_once<T>(
        &mut self,
        request: impl Fn(&mut Connection) -> CallResult<T>,
    ) -> CallResult<T> {
        let connection = match &mut self.connection {
            Some(connection) => connection,
            none => none.insert(self.pool.connect()?),
        };
        let result = request(connection);
        if let Err(error) = &result {
            if error.spoils_connection() {
                // Whatever broke this one has most likely broken the others.
                lock(&self.pool.idle).clear();
                self.connection = None;
            }
            self.end_transaction();
        }
        result
    }

    /// Gives up the transaction, if there is one. Closing the connection does that too.
    pub fn end_transaction(&mut self) {
        self.connection.take_if(|connection| {
            std::mem::take(&mut connection.in_transaction)
                && connection.execute("ROLLBACK").is_err()
        });
    }
}

impl Drop for Borrowed<'_> {
    fn drop(&mut self) {
        self.end_transaction();
        lock(&self.pool.idle).extend(self.connection.take());
    }
}

/// Fails only if somebody has altered the schema's tables or functions.
pub(super) fn column<'a, T: FromSql<'a>>(row: &'a Row, index: usize) -> StoreResult<T> {
    row.try_get(index).map_err(|_| damaged("a row of it has the wrong shape"))
}

pub(super) fn text(row: &Row, index: usize) -> StoreResult<String> {
    Ok(String::from_utf8_lossy(column(row, index)?).into_owned())
}

/// A limit as SQL takes it, with room to add one.
pub(super) fn sql_limit(limit: usize) -> i64 {
    limit.min(i32::MAX as usize) as i64
}
