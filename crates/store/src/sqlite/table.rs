//! The table of the mailboxes' records.

use drift_guard_core::store::{Intent, StoreResult};
use drift_guard_core::{StoreError, Timestamp};
use rusqlite::{Connection, OptionalExtension, Result};

use crate::ledger::{self, End, Query, ROOT, Row, Source, View};

const GET: &str = "SELECT value FROM records WHERE mailbox = ? AND key = ?";
const UPWARD: &str =
    "SELECT key, value FROM records WHERE mailbox = ? AND key >= ? AND key < ? ORDER BY key";
const DOWNWARD: &str =
    "SELECT key, value FROM records WHERE mailbox = ? AND key >= ? AND key < ? ORDER BY key DESC";
const PUT: &str = "INSERT OR REPLACE INTO records VALUES (?, ?, ?)";
const DELETE: &str = "DELETE FROM records WHERE mailbox = ? AND key = ?";
const ERASE: &str = "DELETE FROM records WHERE mailbox = ?";
const NEXT_NAME: &str =
    "SELECT mailbox FROM records WHERE mailbox >= CAST(? AS TEXT) ORDER BY mailbox LIMIT 1";

/// One mailbox's rows, inside a transaction.
pub(super) struct Table<'a> {
    connection: &'a Connection,
    mailbox: &'a str,
}

impl<'a> Table<'a> {
    pub fn new(connection: &'a Connection, mailbox: &'a str) -> Self {
        Self { connection, mailbox }
    }

    pub fn root(&self, intent: Intent) -> StoreResult<Option<Vec<u8>>> {
        let read = || -> Result<_> {
            let mut get = self.connection.prepare_cached(GET)?;
            let root = get.query_row((self.mailbox, ROOT), |row| bytes(row, 0)).optional()?;
            let everything = (self.mailbox, [0u8; 0], [u8::MAX]);
            let is_lost =
                root.is_none() && self.connection.prepare_cached(UPWARD)?.exists(everything)?;
            Ok((root, is_lost))
        };
        match read().map_err(StoreError::new)? {
            (_, true) if intent != Intent::Salvage => {
                Err(crate::failure::damaged("its root record is missing"))
            }
            (root, _) => Ok(root),
        }
    }

    /// Checks every record's checksum.
    pub fn verify(&self) -> Result<StoreResult<()>> {
        let mut statement = self.connection.prepare_cached(UPWARD)?;
        let mut rows = statement.query((self.mailbox, [0u8; 0], [u8::MAX]))?;
        while let Some(row) = rows.next()? {
            if let Err(damage) = ledger::verify(&bytes(row, 0)?, &bytes(row, 1)?) {
                return Ok(Err(damage));
            }
        }
        Ok(Ok(()))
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
        statement
            .query_map(bounds, |row| Ok((bytes(row, 0)?, bytes(row, 1)?)))?
            .take(*limit)
            .collect()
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
pub(super) fn names_from(
    connection: &Connection,
    first: &str,
    limit: usize,
) -> Result<Vec<String>> {
    let mut next = connection.prepare_cached(NEXT_NAME)?;
    let (mut names, mut from) = (Vec::new(), first.as_bytes().to_vec());
    while names.len() < limit {
        match next.query_row([&from], |row| bytes(row, 0)).optional()? {
            // The comparison keeps a corrupt index from sending this round in circles.
            Some(name) if name >= from => {
                from = [&name[..], &[0]].concat();
                // Damage can leave a row under a name that no mailbox could have.
                names.extend(String::from_utf8(name));
            }
            _ => break,
        }
    }
    Ok(names)
}

/// A column's bytes. One whose type is damaged has none, and so fails its own checksum and not the
/// whole query.
pub(super) fn bytes(row: &rusqlite::Row<'_>, column: usize) -> Result<Vec<u8>> {
    Ok(row.get_ref(column)?.as_bytes().unwrap_or_default().to_vec())
}

/// As [`bytes`].
pub(super) fn text(row: &rusqlite::Row<'_>, column: usize) -> Result<String> {
    Ok(String::from_utf8_lossy(&bytes(row, column)?).into_owned())
}
