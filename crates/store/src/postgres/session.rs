//! One transaction's calls of the schema's functions.
//!
//! The first run holds no lock, and takes one round trip if the cached snapshot is current. Once a
//! run is lost to another writer, the next ones hold the mailbox's lock.

use std::time::{Duration, Instant};

use drift_guard_core::store::{Intent, StoreResult};
use drift_guard_core::{StoreError, StoreErrorKind, Timestamp};
use futures_util::future::{join, join3};
use tokio_postgres::types::Type;

use super::connection::{Connection, Parameters};
use super::error::{CallError, CallResult, busy};
use super::pool::{Borrowed, Pool, column, sql_limit};
use crate::failure::damaged;
use crate::ledger::{End, FEED_LENGTH, Outcome, Query, Row, Source, View};
use crate::snapshot::{ServerClock, Snapshot};

const LOOK: &str = "look_2($1, $2, $3, $4, $5)";
const LOCK: &str = "lock_2($1, $2, $3, $4)";
const APPLY: &str = "apply_2($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)";

const ID_BYTES: usize = 8;
/// No mailbox is at this version, so the server answers with the one that it is at.
const NO_VERSION: &[u8] = b"?";
/// How long a client that holds the lock may be silent, and so how long others wait for one that
/// has stalled.
const FIRST_HOLD: Duration = Duration::from_secs(1);
/// A run that holds the lock is lost only to a wrong guess, a stall or a broken connection.
const MOST_RUNS: usize = 10;
const MAX_CACHED_BYTES: usize = 64 << 10;

pub(super) struct Session<'a> {
    pool: &'a Pool,
    connection: Borrowed<'a>,
    mailbox: &'a [u8],
    intent: Intent,
    /// Random; the mailbox's version once this transaction is saved.
    id: [u8; ID_BYTES],
    /// The version that the current run sees; empty if the mailbox does not exist.
    seen: Vec<u8>,
    clock: ServerClock,
    /// Whether `seen` came from the cache, and the server has yet to confirm it.
    assumed: bool,
    may_guess: bool,
    runs: usize,
    run_began: Instant,
    /// Why the current run is void, if it is.
    void: Option<Void>,
}

enum Void {
    Stale,
    Failed(StoreError),
}

enum Applied {
    Done,
    /// With the ids of the mailbox's latest transactions.
    Refused(Vec<u8>),
}

impl<'a> Session<'a> {
    pub fn new(pool: &'a Pool, mailbox: &'a str, intent: Intent) -> StoreResult<Self> {
        let id = getrandom::u64().map_err(|error| StoreError::new(error.to_string()))?;
        Ok(Self {
            pool,
            connection: pool.borrow()?,
            mailbox: mailbox.as_bytes(),
            intent,
            id: id.to_be_bytes(),
            seen: Vec::new(),
            clock: ServerClock::at(0),
            assumed: false,
            may_guess: true,
            runs: 1,
            run_began: Instant::now(),
            void: None,
        })
    }

    /// Begins on `cached` without asking the server.
    pub fn assume(&mut self, cached: Snapshot) -> View {
        (self.seen, self.clock, self.assumed) = (cached.version, cached.clock, true);
        cached.view
    }

    /// Begins on what the server has now, which may be what is `cached`.
    pub fn look(&mut self, cached: Option<Snapshot>) -> StoreResult<View> {
        let seen = cached.as_ref().map_or(NO_VERSION, |cached| &cached.version);
        let rows = self.ask(seen, &[])?;
        let view = self.adopt(&rows, seen)?;
        Ok(cached.filter(|cached| cached.version == self.seen).map_or(view, |cached| cached.view))
    }

    /// Ends a run. False if the mailbox has changed under it.
    pub fn conclude(&mut self, outcome: Outcome, view: &View) -> StoreResult<bool> {
        if self.void.is_none() {
            match outcome {
                Outcome::Unchanged => self.check(view),
                Outcome::Save | Outcome::Erase => return self.write(outcome, view),
            }
        }
        match self.void.take() {
            Some(Void::Failed(error)) => Err(error),
            Some(Void::Stale) => Ok(false),
            None => Ok(true),
        }
    }

    /// Begins another run, once it has the mailbox's lock.
    pub fn start_again(&mut self) -> StoreResult<View> {
        self.connection.end_transaction();
        self.runs += 1;
        if self.runs > MOST_RUNS {
            return Err(busy(format!("the mailbox changed under {MOST_RUNS} tries")));
        }
        // A run that outlasted its hold needs a longer one.
        let hold = FIRST_HOLD.max(2 * self.run_began.elapsed());
        let (began, timeout) = (Instant::now(), self.pool.database.timeout);
        loop {
            match self.lock(hold) {
                Err(error) if error.is_lock_timeout() && began.elapsed() < timeout => {}
                Err(error) if error.is_lock_timeout() => {
                    return Err(busy(format!("others kept the mailbox busy for {timeout:?}")));
                }
                rows => {
                    self.run_began = Instant::now();
                    return self.adopt(&rows?, NO_VERSION);
                }
            }
        }
    }

    /// What is worth keeping of a run that stood.
    pub fn into_snapshot(self, outcome: Outcome, view: View) -> Option<Snapshot> {
        let version = match outcome {
            _ if self.intent == Intent::Salvage => return None,
            Outcome::Save => self.id.to_vec(),
            Outcome::Unchanged if view.root.is_some() && view.changes().next().is_none() => {
                self.seen
            }
            _ => return None,
        };
        Some(Snapshot { version, view: view.saved(MAX_CACHED_BYTES), clock: self.clock })
    }

    /// Takes in the mailbox as `look_2` reported it to a caller that had seen `asked`.
    fn adopt(&mut self, rows: &[tokio_postgres::Row], asked: &[u8]) -> StoreResult<View> {
        let (versions, root) = self.head(rows)?;
        (self.seen, self.assumed) = (version(versions.unwrap_or_default()).to_vec(), false);
        let is_whole = match (versions, root) {
            (Some([]), None) => true,
            (Some(versions), Some(_)) => versions.len() >= ID_BYTES,
            _ => self.seen == asked,
        };
        if !is_whole && self.intent != Intent::Salvage {
            return Err(damaged("its root record or its version is missing"));
        }
        Ok(View::new(root.map(<[u8]>::to_vec)))
    }

    /// The versions and the root that `look_2` answers with first.
    fn head<'r>(&mut self, rows: &'r [tokio_postgres::Row]) -> StoreResult<Head<'r>> {
        let row = rows.first().ok_or_else(|| damaged("the server said nothing of it"))?;
        self.clock = ServerClock::at(column::<i64>(row, 3)?.cast_unsigned());
        Ok((column(row, 1)?, column(row, 2)?))
    }

    /// A lock is waited for in parts, so that the server says "busy" before it counts as silent.
    fn lock_wait_millis(&self) -> i64 {
        millis(self.pool.database.timeout / 3).max(1)
    }

    /// Begins a transaction, locks the mailbox and looks at it, in one round trip.
    fn lock(&mut self, hold: Duration) -> CallResult<Vec<tokio_postgres::Row>> {
        let (lock, look) = (self.pool.select(LOCK), self.pool.select(LOOK));
        let locking: &Parameters<'_> = &[
            (&self.mailbox, Type::BYTEA),
            (&(self.intent == Intent::Take), Type::BOOL),
            (&self.lock_wait_millis(), Type::INT8),
            (&millis(hold), Type::INT8),
        ];
        let ranges = Ranges::of(&[]);
        let looking = ranges.parameters(&self.mailbox, &NO_VERSION);
        self.connection.ask(|connection| {
            connection.in_transaction = true;
            connection.call(async |client| {
                let (begun, locked, rows) = join3(
                    client.batch_execute("BEGIN ISOLATION LEVEL READ COMMITTED"),
                    client.query_typed(&lock, locking),
                    client.query_typed(&look, &looking),
                )
                .await;
                begun.and(locked).and(rows)
            })
        })
    }

    /// Safe to repeat even if the lock went with its connection: the answer has the version.
    fn ask(&mut self, seen: &[u8], queries: &[Query]) -> StoreResult<Vec<tokio_postgres::Row>> {
        let (sql, ranges) = (self.pool.select(LOOK), Ranges::of(queries));
        let parameters = ranges.parameters(&self.mailbox, &seen);
        Ok(self.connection.ask(|connection| connection.query(&sql, &parameters))?)
    }

    /// `None` if the mailbox is no longer at the version that this run sees.
    fn fetch(&mut self, queries: &[Query]) -> StoreResult<Option<Vec<Vec<Row>>>> {
        let rows = self.ask(&self.seen.clone(), queries)?;
        if version(self.head(&rows)?.0.unwrap_or_default()) != self.seen {
            return Ok(None);
        }
        self.assumed = false;
        let mut parts = vec![Vec::new(); queries.len()];
        for row in &rows[1..] {
            let part = parts.get_mut((column::<i32>(row, 0)? as usize).wrapping_sub(1));
            let part =
                part.ok_or_else(|| damaged("the server sent a row that was not asked for"))?;
            part.push((column(row, 1)?, column(row, 2)?));
        }
        Ok(Some(parts))
    }

    /// Voids a run that changed nothing, if what it assumed or guessed was wrong.
    fn check(&mut self, view: &View) {
        if !self.assumed && view.guesses.is_empty() {
            return;
        }
        let guesses = view.guesses.iter().cloned();
        let queries: Vec<_> =
            guesses.map(|span| Query { span, from: End::Low, limit: 1 }).collect();
        if self.read(&queries).is_ok_and(|parts| parts.iter().any(|rows| !rows.is_empty())) {
            (self.may_guess, self.void) = (false, Some(Void::Stale));
        }
    }

    /// Applies a run's writes exactly once, or says that it cannot tell. False if they were refused.
    fn write(&mut self, outcome: Outcome, view: &View) -> StoreResult<bool> {
        let unknown = |cause: CallError| {
            let problem = format!(
                "{}; the change may or may not have been saved \
                 (a message with an id is safe to send again)",
                StoreError::from(cause)
            );
            StoreError::new(problem).with_kind(StoreErrorKind::MaybeSaved)
        };
        let lost = match self.apply(outcome, view, false) {
            Ok(applied) => return Ok(matches!(applied, Applied::Done)),
            Err(error @ CallError::Dropped(_)) => error,
            Err(error @ CallError::Silent(_)) => return Err(unknown(error)),
            Err(error) if error.lost_race() => return Ok(false),
            Err(error) => return Err(error.into()),
        };
        match self.apply(outcome, view, true).map_err(unknown)? {
            Applied::Done => Ok(true),
            // Unless the list reaches back to what this run saw, its id may have dropped off.
            Applied::Refused(ids) if ids.chunks(ID_BYTES).any(|id| id == self.seen) => Ok(false),
            Applied::Refused(_) => Err(unknown(lost)),
        }
    }

    fn apply(&mut self, outcome: Outcome, view: &View, is_repeat: bool) -> CallResult<Applied> {
        // The server knows a repeat by its id. But a mailbox that does not exist keeps no ids, and
        // may have been made and erased meanwhile, so then the repeat only asks.
        let seen = if is_repeat && self.seen.is_empty() { NO_VERSION } else { &self.seen };
        let (lows, highs): (Vec<&[u8]>, Vec<&[u8]>) =
            view.guesses.iter().map(|span| (&*span.start, &*span.end)).unzip();
        let (mut keys, values): (Vec<&[u8]>, Vec<&[u8]>) =
            view.changes().filter_map(|(key, value)| Some((key, value?))).unzip();
        keys.extend(view.changes().filter(|(_, value)| value.is_none()).map(|(key, _)| key));
        let labels: Option<Vec<&[u8]>> =
            view.labels.as_ref().map(|labels| labels.iter().map(String::as_bytes).collect());
        let parameters: &Parameters<'_> = &[
            (&self.mailbox, Type::BYTEA),
            (&seen, Type::BYTEA),
            (&&self.id[..], Type::BYTEA),
            (&is_repeat, Type::BOOL),
            (&self.lock_wait_millis(), Type::INT8),
            (&lows, Type::BYTEA_ARRAY),
            (&highs, Type::BYTEA_ARRAY),
            (&view.root.as_ref().filter(|_| outcome == Outcome::Save), Type::BYTEA),
            (&keys, Type::BYTEA_ARRAY),
            (&values, Type::BYTEA_ARRAY),
            (&labels, Type::BYTEA_ARRAY),
            (&view.news, Type::BYTEA),
            (&(FEED_LENGTH as i64), Type::INT8),
            (&self.pool.channel(), Type::TEXT),
        ];
        let (sql, began) = (self.pool.select(APPLY), Instant::now());
        let rows = self.connection.call(|connection| commit(connection, &sql, parameters))?;
        let row = rows.first().ok_or_else(|| damaged("the server said nothing of it"))?;
        let status: &str = column(row, 0)?;
        self.may_guess &= status != "misguessed";
        self.clock = self.clock.after_call(column::<i64>(row, 2)?.cast_unsigned(), began.elapsed());
        Ok(if status == "done" { Applied::Done } else { Applied::Refused(column(row, 1)?) })
    }
}

type Head<'a> = (Option<&'a [u8]>, Option<&'a [u8]>);

/// Runs a statement and ends its transaction, in one round trip.
fn commit(
    connection: &mut Connection,
    sql: &str,
    parameters: &Parameters<'_>,
) -> CallResult<Vec<tokio_postgres::Row>> {
    if !connection.in_transaction {
        return connection.query(sql, parameters);
    }
    let rows = connection.call(async |client| {
        let (rows, committed) =
            join(client.query_typed(sql, parameters), client.batch_execute("COMMIT")).await;
        rows.and_then(|rows| committed.map(|()| rows))
    });
    connection.in_transaction = false;
    rows
}

fn version(versions: &[u8]) -> &[u8] {
    &versions[..versions.len().min(ID_BYTES)]
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis().min(i32::MAX as u128) as i64
}

/// Queries as `look_2` takes them.
struct Ranges<'a> {
    lows: Vec<&'a [u8]>,
    highs: Vec<&'a [u8]>,
    limits: Vec<i64>,
}

impl<'a> Ranges<'a> {
    fn of(queries: &'a [Query]) -> Self {
        let limit = |query: &Query| match query.from {
            End::Low => sql_limit(query.limit),
            End::High => -sql_limit(query.limit),
        };
        Self {
            lows: queries.iter().map(|query| &*query.span.start).collect(),
            highs: queries.iter().map(|query| &*query.span.end).collect(),
            limits: queries.iter().map(limit).collect(),
        }
    }

    fn parameters(&'a self, mailbox: &'a &[u8], seen: &'a &[u8]) -> Box<Parameters<'a>> {
        Box::new([
            (mailbox as _, Type::BYTEA),
            (seen as _, Type::BYTEA),
            (&self.lows as _, Type::BYTEA_ARRAY),
            (&self.highs as _, Type::BYTEA_ARRAY),
            (&self.limits as _, Type::INT8_ARRAY),
        ])
    }
}

impl Source for Session<'_> {
    fn now(&self) -> Timestamp {
        self.clock.now()
    }

    fn read(&mut self, queries: &[Query]) -> StoreResult<Vec<Vec<Row>>> {
        self.void = Some(match self.fetch(queries) {
            Ok(Some(parts)) => return Ok(parts),
            Ok(None) => Void::Stale,
            Err(error) => Void::Failed(error),
        });
        Err(StoreError::new("the run was abandoned"))
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn checks_guesses(&self) -> bool {
        self.may_guess
    }
}
