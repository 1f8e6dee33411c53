//! The store's calls, each as one transaction on the file.

use std::time::{Duration, Instant};

use drift_guard_core::store::{
    Feed, Intent, Labelled, Operation, Place, Reach, Store, StoreResult, TokenTable,
};
use drift_guard_core::{Timestamp, fork};
use rusqlite::Connection;

use super::fault::Fault;
use super::file::Database;
use super::pool::Pool;
use super::table::{self, Table};
use super::writes::wait_for_a_write;
use super::{disk, feed, labels};
use crate::failure::pause;
use crate::format::announce_upgrade;
use crate::ledger::{self, Outcome, View};
use crate::location::File;

#[derive(Debug)]
pub(crate) struct Sqlite {
    pub(super) file: File,
    pub(super) pool: Pool,
    pub(super) reach: Reach,
}

impl Sqlite {
    pub fn new(file: File, reach: Reach) -> Self {
        Self { file, pool: Pool::new(), reach }
    }

    /// Repeats `work` while another process is in the way. SQLite's own busy handler is not called
    /// for every such case, and backs off so far that a waiter can starve.
    pub(super) fn patiently<T>(
        &self,
        intent: Intent,
        mut work: impl FnMut(&mut Database) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let mut first_refusal = None;
        loop {
            let fault = match self.pool.with(&self.file, &mut work) {
                Ok(value) => return Ok(value),
                Err(fault) => fault,
            };
            let waited = first_refusal.get_or_insert_with(Instant::now).elapsed();
            if !fault.is_busy() || waited >= self.file.timeout {
                return Err(fault);
            }
            // The agent keeps the shortest pause, and so gets in ahead of its senders.
            pause(if intent == Intent::Take { Duration::ZERO } else { waited });
        }
    }

    /// `read` is also told whether the file has the first format.
    pub(super) fn read<T>(
        &self,
        read: impl Fn(&Connection, bool) -> rusqlite::Result<T>,
    ) -> StoreResult<T> {
        let result = self.patiently(Intent::Read, |database| {
            let snapshot = database.begin_read()?;
            Ok(read(database.connection(), snapshot.has_first_format)?)
        });
        result.map_err(|fault| fault.at(&self.file.path))
    }

    fn look_at_feed(&self, after: Option<Place>, limit: usize) -> StoreResult<Feed> {
        // A watcher must not bring back a file that its user is deleting.
        if matches!(self.file.path.try_exists(), Ok(false)) {
            return Ok(feed::none(after, Place::START));
        }
        self.read(|connection, has_first_format| match has_first_format {
            true => Ok(feed::none(after, feed::BEFORE_UPGRADE)),
            false => feed::read(connection, after, limit),
        })
    }
}

impl Store for Sqlite {
    fn transact(
        &self,
        mailbox: &str,
        intent: Intent,
        operation: &mut Operation<'_>,
    ) -> StoreResult<()> {
        let mut as_writer = intent == Intent::Write;
        let upgraded = self.patiently(intent, |database| {
            let transaction = database.begin(as_writer)?;
            let mut table = Table::new(database.connection(), mailbox);
            let mut view = View::new(table.root(intent)?);
            let outcome = ledger::run(&mut table, &mut view, intent, operation)?;
            if outcome == Outcome::Unchanged {
                return Ok(false);
            }
            // If a reader cannot become the writer, its next try starts as one.
            as_writer = true;
            let upgrades = transaction.has_first_format;
            transaction.commit(|| write(database.connection(), mailbox, outcome, &view))?;
            Ok(upgrades)
        });
        if upgraded.map_err(|fault| fault.at(&self.file.path))? {
            announce_upgrade(self.file.path.display());
        }
        Ok(())
    }

    fn is_made(&self) -> StoreResult<bool> {
        disk::is_made(&self.file.path).map_err(|fault| fault.at(&self.file.path))
    }

    fn names(&self) -> StoreResult<Vec<String>> {
        self.names_from("", usize::MAX)
    }

    fn names_from(&self, first: &str, limit: usize) -> StoreResult<Vec<String>> {
        self.read(|connection, _| table::names_from(connection, first, limit))
    }

    fn labelled(
        &self,
        prefix: &str,
        after: Option<&Labelled>,
        limit: usize,
    ) -> StoreResult<(Vec<Labelled>, Timestamp)> {
        let pairs = self.read(|connection, has_first_format| match has_first_format {
            true => labels::find_in_first_format(connection, prefix, after, limit),
            false => labels::find(connection, prefix, after, limit),
        })?;
        Ok((pairs, Timestamp::now()))
    }

    fn feed(&self, after: Option<Place>, limit: usize, wait: Duration) -> StoreResult<Feed> {
        if wait.is_zero() {
            return self.look_at_feed(after, limit);
        }
        let began = Instant::now();
        loop {
            let feed = {
                let _no_fork = fork::hold();
                self.look_at_feed(after, limit)?
            };
            let left = wait.saturating_sub(began.elapsed());
            if after.is_none() || feed.missed || !feed.changes.is_empty() || left.is_zero() {
                return Ok(feed);
            }
            wait_for_a_write(&self.file.path, left);
        }
    }

    fn reach(&self) -> Reach {
        self.reach.clone()
    }

    fn tokens(&self) -> Option<&dyn TokenTable> {
        Some(self)
    }
}

/// Writes what a run that ended with `outcome` left in `view`.
pub(super) fn write(
    connection: &Connection,
    mailbox: &str,
    outcome: Outcome,
    view: &View,
) -> rusqlite::Result<()> {
    let table = Table::new(connection, mailbox);
    if outcome == Outcome::Erase {
        table.erase()?;
        labels::set(connection, mailbox, &[])?;
    } else {
        table.save(view)?;
        view.labels.iter().try_for_each(|labels| labels::set(connection, mailbox, labels))?;
    }
    view.news.iter().try_for_each(|item| feed::add(connection, mailbox, item))
}
