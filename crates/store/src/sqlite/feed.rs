//! The table of the latest changes to all mailboxes.
//!
//! A place is a row's number and its random stamp. So a place in another file, or in a future that
//! a restore has undone, matches no row. The first row is only the place before the first item.

use drift_guard_core::store::{Feed, Place};
use rusqlite::{Connection, OptionalExtension, Result, Row};

use super::table::{bytes, text};
use crate::ledger::{self, FEED_LENGTH};

/// The end of a file of the first format, and the start of its feed once it is upgraded.
pub(super) const BEFORE_UPGRADE: Place = Place(0, 1);
/// Trimming at every commit would add a page to each.
const ITEMS_PER_TRIM: i64 = 32;

const ADD: &str = "INSERT INTO feed VALUES (NULL, random(), ?, ?)";
const LAST: &str = "SELECT number, stamp FROM feed ORDER BY number DESC LIMIT 1";
const FIRST_FROM: &str = "SELECT number, stamp FROM feed WHERE number >= ? ORDER BY number LIMIT 1";
const AFTER: &str =
    "SELECT number, stamp, mailbox, item FROM feed WHERE number > ? ORDER BY number";

pub(super) fn start_after_first_format(connection: &Connection) -> Result<()> {
    let place = [BEFORE_UPGRADE.0, BEFORE_UPGRADE.1].map(u64::cast_signed);
    connection.execute("INSERT INTO feed VALUES (?, ?, '', x'')", place).map(drop)
}

/// Drops every item, and makes every earlier place unknown.
pub(super) fn restart(connection: &Connection) -> Result<()> {
    connection.execute_batch("DELETE FROM feed; INSERT INTO feed VALUES (0, random(), '', x'')")
}

pub(super) fn add(connection: &Connection, mailbox: &str, item: &[u8]) -> Result<()> {
    let number = connection.prepare_cached(ADD)?.insert((mailbox, item))?;
    if number % ITEMS_PER_TRIM == 0 {
        let mut trim = connection.prepare_cached("DELETE FROM feed WHERE number < ?")?;
        trim.execute([number.saturating_sub(FEED_LENGTH as i64)])?;
    }
    Ok(())
}

/// The answer of a store that has no feed yet, and whose feed will start at `end`.
pub(super) fn none(after: Option<Place>, end: Place) -> Feed {
    let missed = after.is_some_and(|after| after != end && after != Place::START);
    Feed { changes: Vec::new(), end, missed }
}

pub(super) fn read(connection: &Connection, after: Option<Place>, limit: usize) -> Result<Feed> {
    let last = connection.prepare_cached(LAST)?.query_row([], place).optional()?;
    let last = last.unwrap_or(Place::START);
    let Some(after) = after.filter(|after| *after != last) else { return Ok(none(None, last)) };

    let mut first_from = connection.prepare_cached(FIRST_FROM)?;
    let mut first_from =
        |number: u64| first_from.query_row([number.cast_signed()], place).optional();
    let oldest = last.0.saturating_sub(FEED_LENGTH as u64);
    let is_kept = after.0 >= oldest && first_from(after.0)? == Some(after);
    let start = if is_kept { after } else { first_from(oldest)?.unwrap_or(last) };

    let change = |row: &Row<'_>| Ok(ledger::change(place(row)?, text(row, 2)?, &bytes(row, 3)?));
    let mut rows = connection.prepare_cached(AFTER)?;
    let changes = rows.query_map([start.0.cast_signed()], change)?.take(limit);
    let changes = changes.collect::<Result<Vec<_>>>()?;
    let end = changes.last().map_or(start, |change| change.place);
    Ok(Feed { changes, end, missed: !is_kept && after != Place::START })
}

fn place(row: &Row<'_>) -> Result<Place> {
    let number = |column| row.get_ref(column).map(|it| it.as_i64().unwrap_or(0).cast_unsigned());
    Ok(Place(number(0)?, number(1)?))
}
