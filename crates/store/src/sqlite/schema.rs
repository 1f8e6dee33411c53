//! The tables of each format, and how a file says which it has.

use drift_guard_core::store::UNSEEN;
use rusqlite::{Connection, Result};

use super::fault::Fault;
use super::feed;
use crate::failure::other_format;
use crate::format::{FIRST_VERSION, VERSION};

const APPLICATION_ID: i64 = i32::from_be_bytes(*b"drft") as i64;

const FIRST_TABLES: &str = "CREATE TABLE records (
    mailbox TEXT NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL, PRIMARY KEY (mailbox, key)
) WITHOUT ROWID";

const LATER_TABLES: &str = "CREATE TABLE seal (previous INTEGER, current INTEGER NOT NULL);
CREATE TABLE feed (
    number INTEGER PRIMARY KEY, stamp INTEGER NOT NULL, mailbox TEXT NOT NULL, item BLOB NOT NULL
);
CREATE TABLE labels (
    label TEXT NOT NULL, mailbox TEXT NOT NULL, PRIMARY KEY (label, mailbox)
) WITHOUT ROWID;
CREATE INDEX labels_by_mailbox ON labels (mailbox);
CREATE TABLE tokens (name TEXT PRIMARY KEY, record BLOB NOT NULL) WITHOUT ROWID;
INSERT INTO seal VALUES (NULL, random())";

/// Whether the file holds nothing yet. Anything but that or a store is an error.
pub(super) fn is_blank(connection: &Connection) -> Result<bool, Fault> {
    let number = |sql| number(connection, sql);
    match (number("PRAGMA application_id")?, number("PRAGMA user_version")?) {
        (APPLICATION_ID, _) => has_first_format(connection).map(|_| false),
        (0, 0) if number("SELECT count(*) FROM sqlite_schema")? == 0 => Ok(true),
        _ => Err(Fault::other(
            "the file is another program's database (it was left as it is; name another path)",
        )),
    }
}

/// A format that this release cannot read is an error.
pub(super) fn has_first_format(connection: &Connection) -> Result<bool, Fault> {
    match number(connection, "PRAGMA user_version")? {
        VERSION => Ok(false),
        FIRST_VERSION => Ok(true),
        other => Err(other_format(other).into()),
    }
}

pub(super) fn create(connection: &Connection) -> Result<()> {
    connection.execute_batch(FIRST_TABLES)?;
    connection.pragma_update(None, "application_id", APPLICATION_ID)?;
    upgrade(connection)?;
    feed::restart(connection)
}

/// Reads no record, so a damaged mailbox cannot stop it.
pub(super) fn upgrade(connection: &Connection) -> Result<()> {
    connection.execute_batch(LATER_TABLES)?;
    connection.execute(
        "INSERT OR IGNORE INTO labels SELECT DISTINCT ?, mailbox FROM records",
        [UNSEEN],
    )?;
    feed::start_after_first_format(connection)?;
    // Not from the cache of statements: SQLite can act on a pragma while preparing it.
    connection.pragma_update(None, "user_version", VERSION)
}

fn number(connection: &Connection, sql: &str) -> Result<i64> {
    connection.prepare_cached(sql)?.query_row([], |row| row.get(0))
}
