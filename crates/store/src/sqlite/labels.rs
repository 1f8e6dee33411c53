//! The table that finds mailboxes by their labels.

use drift_guard_core::store::{Labelled, UNSEEN};
use rusqlite::{Connection, Result};

use super::table::{self, text};

const OF_MAILBOX: &str = "SELECT label FROM labels WHERE mailbox = ?";
const ADD: &str = "INSERT OR IGNORE INTO labels VALUES (?, ?)";
const DELETE: &str = "DELETE FROM labels WHERE label = ? AND mailbox = ?";
const AFTER: &str =
    "SELECT label, mailbox FROM labels WHERE (label, mailbox) > (?, ?) ORDER BY label, mailbox";

/// Makes `labels` all of the mailbox's, and writes only those that differ.
pub(super) fn set(connection: &Connection, mailbox: &str, labels: &[String]) -> Result<()> {
    let mut of_mailbox = connection.prepare_cached(OF_MAILBOX)?;
    let old: Vec<String> =
        of_mailbox.query_map([mailbox], |row| text(row, 0))?.collect::<Result<_>>()?;
    for label in old.iter().filter(|label| !labels.contains(label)) {
        connection.prepare_cached(DELETE)?.execute((label, mailbox))?;
    }
    for label in labels.iter().filter(|label| !old.contains(label)) {
        connection.prepare_cached(ADD)?.execute((label, mailbox))?;
    }
    Ok(())
}

pub(super) fn find(
    connection: &Connection,
    prefix: &str,
    after: Option<&Labelled>,
    limit: usize,
) -> Result<Vec<Labelled>> {
    // No mailbox has the empty name.
    let start = after.map_or(("", ""), |after| (&after.label, &after.mailbox)).max((prefix, ""));
    let mut rows = connection.prepare_cached(AFTER)?;
    rows.query_map(start, |row| Ok(Labelled { label: text(row, 0)?, mailbox: text(row, 1)? }))?
        .take_while(|pair| pair.as_ref().map_or(true, |pair| pair.label.starts_with(prefix)))
        .take(limit)
        .collect()
}

/// What [`find`] will answer once the file is upgraded.
pub(super) fn find_in_first_format(
    connection: &Connection,
    prefix: &str,
    after: Option<&Labelled>,
    limit: usize,
) -> Result<Vec<Labelled>> {
    let first = match after {
        _ if !UNSEEN.starts_with(prefix) => return Ok(Vec::new()),
        Some(after) if after.label.as_str() > UNSEEN => return Ok(Vec::new()),
        Some(after) if after.label == UNSEEN => format!("{}\0", after.mailbox),
        _ => String::new(),
    };
    let names = table::names_from(connection, &first, limit)?;
    Ok(names.into_iter().map(|mailbox| Labelled { label: UNSEEN.into(), mailbox }).collect())
}
