//! Reading the feed, and waiting for it to grow.

use std::time::{Duration, Instant};

use drift_guard_core::StoreError;
use drift_guard_core::store::{Feed, Place, StoreResult};
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::connection::{Connection, Parameters};
use super::pool::{Pool, column, sql_limit, text};
use crate::ledger;

const FEED: &str = "feed_2($1, $2, $3)";
/// How often the feed is read while notifications do not arrive.
const FAST_POLL: Duration = Duration::from_millis(50);

pub(super) fn read(pool: &Pool, after: Option<Place>, limit: usize) -> StoreResult<Feed> {
    read_with(after, limit, |parameters| pool.call(FEED, parameters))
}

fn read_with(
    after: Option<Place>,
    limit: usize,
    select: impl FnOnce(&Parameters<'_>) -> StoreResult<Vec<Row>>,
) -> StoreResult<Feed> {
    let number = after.map(|place| place.0.cast_signed());
    let id = after.map(|place| place.1.to_be_bytes().to_vec());
    let rows =
        select(&[(&number, Type::INT8), (&id, Type::BYTEA), (&sql_limit(limit), Type::INT8)])?;
    let mut feed = Feed { changes: Vec::new(), end: Place::START, missed: false };
    let mut found_place = false;
    for row in &rows {
        let id = column::<&[u8]>(row, 1)?.first_chunk().copied().unwrap_or_default();
        let place = Place(column::<i64>(row, 0)?.cast_unsigned(), u64::from_be_bytes(id));
        let is_known = after.is_none_or(|after| after == place);
        found_place |= is_known;
        if let Some(news) = column::<Option<&[u8]>>(row, 3)?.filter(|_| !is_known) {
            if feed.changes.len() == limit {
                break;
            }
            feed.changes.push(ledger::change(place, text(row, 2)?, news));
        }
        feed.end = place;
    }
    feed.missed = !found_place && after.is_some_and(|after| after != Place::START);
    Ok(feed)
}

/// A connection that waits for notifications.
///
/// Behind a pooler in transaction mode, `LISTEN` succeeds and then nothing arrives, and the pooler
/// logs each notification that it cannot deliver. So this first listens on a channel of its own for
/// one notification from the pool, and polls until that has come.
pub(super) struct Listener {
    connection: Connection,
    /// Whether the trial has arrived, and this listens on the feed's channel.
    is_listening: bool,
    /// Whether the last wait ended with no notification.
    heard_nothing: bool,
    /// Whether the feed has grown with no notification, and none has come since.
    misses_notifications: bool,
}

impl Listener {
    pub fn open(pool: &Pool) -> StoreResult<Self> {
        let random = getrandom::u64().map_err(|error| StoreError::new(error.to_string()))?;
        let trial = format!("drift_guard_trial_{random:x}");
        let mut connection = pool.connect()?;
        connection.execute(&format!("LISTEN {trial}"))?;
        // A pooler usually gives this the server connection that it just used, and so cleans that.
        let notify = format!("UNLISTEN {trial}; NOTIFY {trial}");
        pool.borrow()?.ask(|other| other.execute(&notify))?;
        Ok(Self {
            connection,
            is_listening: false,
            heard_nothing: false,
            misses_notifications: false,
        })
    }

    pub fn is_sound(&mut self) -> bool {
        self.connection.is_sound()
    }

    pub fn wait(
        &mut self,
        pool: &Pool,
        after: Place,
        limit: usize,
        wait: Duration,
    ) -> StoreResult<Feed> {
        let began = Instant::now();
        // The read below covers whatever has been announced so far.
        self.hear(pool, Duration::ZERO)?;
        loop {
            let feed = self.read(pool, after, limit)?;
            if !feed.changes.is_empty() || feed.missed {
                self.misses_notifications |= std::mem::take(&mut self.heard_nothing);
                return Ok(feed);
            }
            let left = wait.saturating_sub(began.elapsed());
            let is_told = self.is_listening && !self.misses_notifications;
            self.heard_nothing = true;
            self.hear(pool, if is_told { left } else { left.min(FAST_POLL) })?;
            if began.elapsed() >= wait && self.heard_nothing || !self.is_sound() {
                return Ok(feed);
            }
        }
    }

    fn hear(&mut self, pool: &Pool, timeout: Duration) -> StoreResult<()> {
        if self.connection.take_notification(timeout) {
            (self.heard_nothing, self.misses_notifications) = (false, false);
            if !self.is_listening {
                self.connection.execute(&format!("UNLISTEN *; LISTEN {}", pool.channel()))?;
                self.is_listening = true;
            }
        }
        Ok(())
    }

    /// On its own connection if it can, so that it does not queue behind this process's senders.
    fn read(&mut self, pool: &Pool, after: Place, limit: usize) -> StoreResult<Feed> {
        read_with(Some(after), limit, |parameters| {
            if !self.is_listening {
                return pool.call(FEED, parameters);
            }
            match self.connection.query(&pool.select(FEED), parameters) {
                Err(error) if error.lacks_schema() => pool.call(FEED, parameters),
                rows => Ok(rows?),
            }
        })
    }
}
