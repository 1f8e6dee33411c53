//! Mailboxes in a Postgres database.
//!
//! A transaction runs here, on a snapshot, and a function on the server applies its writes if the
//! mailbox is still at that snapshot's version. See `schema.sql`.

mod block;
mod connection;
mod error;
mod feed;
mod pool;
mod schema;
mod session;
mod tls;
mod tokens;

use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, mem, process};

use drift_guard_core::store::{
    Feed, Intent, Labelled, Operation, Place, Reach, Store, StoreResult, TokenTable, all_names,
};
use drift_guard_core::{Timestamp, fork};
use feed::Listener;
use pool::{Pool, column, sql_limit, text};
use session::Session;
use tokio_postgres::Config;
use tokio_postgres::types::Type;

use crate::failure::at;
use crate::ledger::{self, Outcome};
use crate::location::Database;
use crate::lock;
use crate::snapshot::Cache;

pub(crate) struct Postgres {
    database: Arc<Database>,
    config: Config,
    reach: Reach,
    /// Made on first use, and again in a child after a fork.
    local: Mutex<Option<Arc<Local>>>,
}

/// What belongs to one process.
struct Local {
    process: u32,
    listener: Mutex<Option<Listener>>,
    pool: Pool,
    cache: Cache,
}

impl Postgres {
    /// Fails if one of libpq's options has a bad value.
    pub fn new(database: Database, reach: Reach) -> Result<Self, String> {
        let config = connection::configure(&database)?;
        Ok(Self { database: Arc::new(database), config, reach, local: Mutex::default() })
    }

    fn local(&self) -> StoreResult<Arc<Local>> {
        let mut local = lock(&self.local);
        leave_to_parent(&mut local);
        if let Some(local) = &*local {
            return Ok(local.clone());
        }
        let pool = Pool::new(self.database.clone(), self.config.clone())?;
        let (listener, cache) = Default::default();
        Ok(local.insert(Arc::new(Local { process: process::id(), listener, pool, cache })).clone())
    }

    fn with<T>(&self, call: impl FnOnce(&Local) -> StoreResult<T>) -> StoreResult<T> {
        self.local().and_then(|local| call(&local)).map_err(|error| at(&self.database.shown, error))
    }
}

/// A child shares its parent's sockets and their poller, so even closing them would harm the parent.
fn leave_to_parent(local: &mut Option<Arc<Local>>) {
    mem::forget(local.take_if(|local| local.process != process::id()));
}

impl Drop for Postgres {
    fn drop(&mut self) {
        leave_to_parent(&mut lock(&self.local));
    }
}

impl Local {
    fn transact(
        &self,
        mailbox: &str,
        intent: Intent,
        operation: &mut Operation<'_>,
    ) -> StoreResult<()> {
        let mut session = Session::new(&self.pool, mailbox, intent)?;
        let mut view = match self.cache.take(mailbox).filter(|_| intent != Intent::Salvage) {
            // A write has to go to the server anyway, and is checked then.
            Some(cached) if intent == Intent::Write && cached.is_recent() => session.assume(cached),
            cached => session.look(cached)?,
        };
        loop {
            let result = ledger::run(&mut session, &mut view, intent, operation);
            // An error of the rules stands only if what they saw was true.
            let outcome = *result.as_ref().unwrap_or(&Outcome::Unchanged);
            if session.conclude(outcome, &view)? {
                if let Some(snapshot) = session.into_snapshot(result?, view) {
                    self.cache.put(mailbox, snapshot);
                }
                return Ok(());
            }
            view = session.start_again()?;
        }
    }

    fn wait(&self, after: Place, limit: usize, wait: Duration) -> StoreResult<Feed> {
        let mut slot = lock(&self.listener);
        slot.take_if(|listener| !listener.is_sound());
        let listener = match &mut *slot {
            Some(listener) => listener,
            none => none.insert(Listener::open(&self.pool)?),
        };
        listener.wait(&self.pool, after, limit, wait)
    }
}

impl Store for Postgres {
    fn transact(
        &self,
        mailbox: &str,
        intent: Intent,
        operation: &mut Operation<'_>,
    ) -> StoreResult<()> {
        self.with(|local| local.transact(mailbox, intent, operation))
    }

    fn names(&self) -> StoreResult<Vec<String>> {
        all_names(self)
    }

    fn is_made(&self) -> StoreResult<bool> {
        self.with(|local| Ok(schema::exists(&mut local.pool.connect()?, &self.database.schema)?))
    }

    fn names_from(&self, first: &str, limit: usize) -> StoreResult<Vec<String>> {
        self.with(|local| {
            let rows = local.pool.call(
                "names_2($1, $2)",
                &[(&first.as_bytes(), Type::BYTEA), (&sql_limit(limit), Type::INT8)],
            )?;
            rows.iter().map(|row| text(row, 0)).collect()
        })
    }

    fn labelled(
        &self,
        prefix: &str,
        after: Option<&Labelled>,
        limit: usize,
    ) -> StoreResult<(Vec<Labelled>, Timestamp)> {
        // No mailbox has the empty name, and no label the byte 255.
        let (label, mailbox) =
            after.map_or(("", ""), |it| (&*it.label, &*it.mailbox)).max((prefix, ""));
        let high = [prefix.as_bytes(), &[u8::MAX]].concat();
        self.with(|local| {
            let rows = local.pool.call(
                "labelled_2($1, $2, $3, $4)",
                &[
                    (&label.as_bytes(), Type::BYTEA),
                    (&mailbox.as_bytes(), Type::BYTEA),
                    (&high, Type::BYTEA),
                    (&sql_limit(limit), Type::INT8),
                ],
            )?;
            let (mut pairs, mut now) = (Vec::new(), 0);
            for row in &rows {
                now = column::<i64>(row, 2)?.cast_unsigned();
                if column::<Option<&[u8]>>(row, 0)?.is_some() {
                    pairs.push(Labelled { label: text(row, 0)?, mailbox: text(row, 1)? });
                }
            }
            Ok((pairs, Timestamp::from_millis(now)))
        })
    }

    fn feed(&self, after: Option<Place>, limit: usize, wait: Duration) -> StoreResult<Feed> {
        let Some(after) = after.filter(|_| !wait.is_zero()) else {
            let _hold = (!wait.is_zero()).then(fork::hold);
            return self.with(|local| feed::read(&local.pool, after, limit));
        };
        // A child uses nothing that is inside its parent's `Local`, so only getting that needs care.
        let hold = fork::hold();
        self.with(|local| {
            drop(hold);
            local.wait(after, limit, wait)
        })
    }

    fn reach(&self) -> Reach {
        self.reach.clone()
    }

    fn tokens(&self) -> Option<&dyn TokenTable> {
        Some(self)
    }
}

impl fmt::Debug for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Postgres").field(&self.database.shown).finish()
    }
}
