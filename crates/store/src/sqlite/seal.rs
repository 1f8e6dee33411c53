//! Noticing that a file was copied over the store while its log was in use.
//!
//! SQLite would lay the log's pages over the stranger's, and go on answering. So each time that the
//! file has all of the log, the one row of `seal` gets a new random number, and keeps the previous.
//! The file, read without its log, must then have one of those two.

use std::path::Path;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Result};

use super::fault::Fault;

pub(super) fn current(connection: &Connection) -> Result<Option<i64>> {
    let read = |row: &rusqlite::Row<'_>| Ok(row.get_ref(0)?.as_i64().ok());
    Ok(connection.query_row("SELECT current FROM seal", [], read).optional()?.flatten())
}

/// `on_disk` has to have reached the file itself. If the seal has moved on since, it stays.
pub(super) fn advance(connection: &Connection, on_disk: Option<i64>) -> Result<()> {
    let advance = "UPDATE seal SET previous = current, current = random() WHERE current = ?";
    connection.execute(advance, [on_disk]).map(drop)
}

/// For a copy: it can be written into any file, and passes for none.
pub(super) fn replace(connection: &Connection) -> Result<()> {
    connection.execute_batch("DELETE FROM seal; INSERT INTO seal VALUES (NULL, random())")
}

/// Inside a transaction, which no checkpoint can overtake. `false` if it could not tell.
pub(super) fn check(connection: &Connection, path: &Path) -> Result<bool, Fault> {
    let both = |row: &rusqlite::Row<'_>| Ok([row.get(0).ok(), row.get(1).ok()]);
    let allowed =
        connection.query_row("SELECT previous, current FROM seal", [], both).optional()?;
    let Some(allowed @ [Some(_), Some(_)]) = allowed else { return Ok(true) };
    match on_disk(path) {
        Ok(seal) if allowed.contains(&seal) => Ok(true),
        Ok(_) => Err(Fault::Overwritten),
        // A checkpoint may be halfway through.
        Err(_) => Ok(false),
    }
}

fn on_disk(path: &Path) -> Result<Option<i64>> {
    let file = open_without_log(path)?;
    // Or a file that is shorter than its header says could not be read.
    file.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true)?;
    let has_seal = file.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'seal'")?.exists([])?;
    if has_seal { current(&file) } else { Ok(None) }
}

/// Reads the file alone, takes no lock, and leaves nothing beside it. It has to be SQLite that
/// opens it: closing any other descriptor of a file drops the process's locks on it.
pub(super) fn open_without_log(path: &Path) -> Result<Connection> {
    let path = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Connection::open_with_flags(format!("file:{path}?immutable=1"), flags)
}
