//! The SQL.

use drift_guard_core::store::StoreResult;
use drift_guard_core::{StoreError, Timestamp};
use rusqlite::{Connection, OptionalExtension, Result};

use crate::ledger::{End, Query, ROOT, Row, Source, View};

pub(super) const SCHEMA: &str = "CREATE TABLE records (
    mailbox TEXT NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL, PRIMARY KEY (mailbox, key)
) WITHOUT ROWID";

const GET: &str = "SELECT value FROM records WHERE mailbox = ? AND key = ?";
const UPWARD: &str =
    "SELECT key, value FROM records WHERE mailbox = ? AND key >= ? AND key < ? ORDER BY key";
const DOWNWARD: &str =
    "SELECT key, value FROM records WHERE mailbox = ? AND key >= ? AND key < ? ORDER BY key DESC";
const PUT: &str = "INSERT OR REPLACE INTO records VALUES (?, ?, ?)";
const DELETE: &str = "DELETE FROM records WHERE mailbox = ? AND key = ?";
const ERASE: &str = "DELETE FROM records WHERE mailbox = ?";
const NEXT_NAME: &str = "SELECT mailbox FROM records WHERE mailbox > ? ORDER BY mailbox LIMIT 1";

/// One mailbox's rows, inside a transaction.
pub(super) struct Table<'a> {
    connection: &'a Connection,
    mailbox: &'a str,
}

impl<'a> Table<'a> {
    pub fn new(connection: &'a Connection, mailbox: &'a str) -> Self {
        Self { connection, mailbox }
    }

    pub fn root(&self) -> StoreResult<Option<Vec<u8>>> {
        let read = || -> Result<_> {
            let mut get = self.connection.prepare_cached(GET)?;
            let root = get.query_row((self.mailbox, ROOT), |row| row.get(0)).optional()?;
            let everything = (self.mailbox, [0u8; 0], [u8::MAX]);
            let is_lost =
                root.is_none() && self.connection.prepare_cached(UPWARD)?.exists(everything)?;
            Ok((root, is_lost))
        };
        match read().map_err(StoreError::new)? {
            (_, true) => Err(crate::failure::damaged("its root record is missing")),
            (root, false) => Ok(root),
        }
    }

    pub fn save(&self, view: &View) -> Result<()> {
        let mut put = self.connection.prepare_cached(PUT)?;
        for (key, value) in view.changes().chain([(ROOT, view.root.as_deref())]) {
            match value {
                Some(value) => put.execute((self.mailbox, key, value))?,
                None => self.connection.prepare_cached(DELETE)?.execute((self.mailbox, key))?,
            };
        }
        Ok(())
    }

    pub fn erase(&self) -> Result<()> {
        self.connection.execute(ERASE, [self.mailbox]).map(drop)
    }

    fn rows(&self, Query { span, from, limit }: &Query) -> Result<Vec<Row>> {
        let sql = if *from == End::Low { UPWARD } else { DOWNWARD };
        let mut statement = self.connection.prepare_cached(sql)?;
        let bounds = (self.mailbox, &span.start, &span.end);
        statement.query_map(bounds, |row| Ok((row.get(0)?, row.get(1)?)))?.take(*limit).collect()
    }
}

impl Source for Table<'_> {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn read(&mut self, queries: &[Query]) -> StoreResult<Vec<Vec<Row>>> {
        queries.iter().map(|query| self.rows(query).map_err(StoreError::new)).collect()
    }
}

/// Steps from name to name, without reading the records between.
pub(super) fn names(connection: &Connection) -> Result<Vec<String>> {
    let mut next = connection.prepare_cached(NEXT_NAME)?;
    let mut names: Vec<String> = Vec::new();
    loop {
        let last = names.last().map_or("", String::as_str);
        match next.query_row([last], |row| row.get::<_, String>(0)).optional()? {
            // The comparison keeps a corrupt index from sending this round in circles.
            Some(name) if name.as_str() > last => names.push(name),
            _ => return Ok(names),
        }
    }
}
