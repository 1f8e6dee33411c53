//! Mailboxes in one table of one SQLite file.

mod fault;
mod file;
mod pool;
mod table;

use std::time::Instant;

use drift_guard_core::store::{Intent, Operation, Store, StoreResult};
use fault::Fault;
use file::Database;
use pool::Pool;
use table::Table;

use crate::failure::{at, pause};
use crate::format::announce_upgrade;
use crate::ledger::{self, Outcome, View};
use crate::location::File;

#[derive(Debug)]
pub(crate) struct Sqlite {
    file: File,
    pool: Pool,
}

impl Sqlite {
    pub fn new(file: File) -> Self {
        Self { file, pool: Pool::new() }
    }

    /// Repeats `work` while another process is in the way. SQLite's own busy handler is not called
    /// for every such case, and backs off so far that a waiter can starve.
    fn patiently<T>(&self, mut work: impl FnMut(&Database) -> Result<T, Fault>) -> StoreResult<T> {
        let mut first_refusal = None;
        loop {
            let fault = match self.pool.with(&self.file, &mut work) {
                Ok(value) => return Ok(value),
                Err(fault) => fault,
            };
            let waited = first_refusal.get_or_insert_with(Instant::now).elapsed();
            if !fault.is_busy() || waited >= self.file.timeout {
                return Err(at(
                    self.file.path.display(),
                    drift_guard_core::StoreError::new(fault.to_string()),
                ));
            }
            pause(waited);
        }
    }
}

impl Store for Sqlite {
    fn transact(
        &self,
        mailbox: &str,
        mut intent: Intent,
        operation: &mut Operation<'_>,
    ) -> StoreResult<()> {
        let upgraded = self.patiently(|database| {
            let transaction = database.begin(intent)?;
            let mut table = Table::new(database.connection(), mailbox);
            let mut view = View::new(table.root()?);
            let outcome = ledger::run(&mut table, &mut view, intent, operation)?;
            if outcome == Outcome::Unchanged {
                return Ok(false);
            }
            // If a reader cannot become the writer, its next try starts as one.
            intent = Intent::Write;
            if outcome == Outcome::Erase {
                table.erase()?
            } else {
                table.save(&view)?
            }
            let upgrades = transaction.upgrades;
            transaction.commit().map(|()| upgrades)
        })?;
        if upgraded {
            announce_upgrade(self.file.path.display());
        }
        Ok(())
    }

    fn names(&self) -> StoreResult<Vec<String>> {
        self.patiently(|database| {
            let _snapshot = database.begin(Intent::Read)?;
            Ok(table::names(database.connection())?)
        })
    }
}
