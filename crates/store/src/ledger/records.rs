//! Typed, ordered access to a mailbox's records. Reads go to the database only for what the view
//! lacks; writes stay in the view.

use drift_guard_core::Timestamp;
use drift_guard_core::store::StoreResult;
use serde::Serialize;

use super::keys::{Key, Span, number_of};
use super::record::{Record, broken, decode, encode, verify};
use super::view::{End, Query, Row, View};
use crate::format::Unknown;

const LONGEST_READ_AHEAD: usize = 256;

/// One mailbox in a database, as it stood when the transaction began.
pub(crate) trait Source {
    /// The time that all users of the database share.
    fn now(&self) -> Timestamp;

    /// The rows for each query.
    fn read(&mut self, queries: &[Query]) -> StoreResult<Vec<Vec<Row>>>;

    /// Whether a read is a round trip, so that it pays to ask for much at once.
    fn is_remote(&self) -> bool {
        false
    }

    /// Whether the store checks the view's guesses before it accepts the transaction.
    fn checks_guesses(&self) -> bool {
        false
    }
}

pub(super) struct Records<'a> {
    pub source: &'a mut dyn Source,
    view: &'a mut View,
    pub unknown: Unknown,
    /// Grows with each search that misses: a transaction that has read much will read more.
    read_ahead: usize,
}

impl<'a> Records<'a> {
    pub fn new(source: &'a mut dyn Source, view: &'a mut View, unknown: Unknown) -> Self {
        Self { source, view, unknown, read_ahead: 1 }
    }

    pub fn knows(&self, key: &[u8]) -> bool {
        self.view.knows(key)
    }

    /// Makes sure that the view can answer all of `queries`, in as few reads as possible.
    pub fn fetch(&mut self, queries: &[Query]) -> StoreResult<()> {
        // A second round is needed when rows that came back were deleted in this transaction.
        loop {
            let mut missing: Vec<Query> =
                queries.iter().filter_map(|query| self.view.missing(query)).collect();
            match missing.as_mut_slice() {
                [] => return Ok(()),
                [only] => {
                    only.limit = only.limit.max(self.read_ahead);
                    let growth = if self.source.is_remote() { 8 } else { 2 };
                    self.read_ahead = (self.read_ahead * growth).min(LONGEST_READ_AHEAD);
                }
                _ => {}
            }
            let answers = self.source.read(&missing)?;
            for (query, rows) in missing.into_iter().zip(answers) {
                for (key, value) in &rows {
                    if !(&query.span.start..&query.span.end).contains(&key) {
                        return Err(broken(key, "is out of order"));
                    }
                    verify(key, value)?;
                }
                self.view.learn(query, rows);
            }
        }
    }

    pub fn fetch_keys(&mut self, keys: impl IntoIterator<Item = Key>) -> StoreResult<()> {
        let mut unknown: Vec<Key> = keys.into_iter().filter(|key| !self.knows(key)).collect();
        unknown.sort_unstable();
        unknown.dedup();
        let point = |key: &Key| Query { span: Span::only(key), from: End::Low, limit: 1 };
        self.fetch(&unknown.iter().map(point).collect::<Vec<_>>())
    }

    pub fn get<T: Record>(&mut self, key: &[u8]) -> StoreResult<Option<T>> {
        if !self.knows(key) {
            self.fetch_keys([key.to_vec()])?;
        }
        self.view.get(key).map(|value| decode(key, value, &mut self.unknown)).transpose()
    }

    /// A record that another one points to.
    pub fn require<T: Record>(&mut self, key: &[u8]) -> StoreResult<T> {
        self.get(key)?.ok_or_else(|| broken(key, "is missing"))
    }

    /// The first `limit` values of `span`.
    pub fn list<T: Record>(&mut self, span: Span, limit: usize) -> StoreResult<Vec<T>> {
        let query = [Query { span, from: End::Low, limit }];
        self.fetch(&query)?;
        self.view
            .rows(&query[0].span)
            .take(limit)
            .map(|(key, value)| decode(key, value, &mut self.unknown))
            .collect()
    }

    /// The numbers that end the first `limit` keys of `span`.
    pub fn numbers(&mut self, span: Span, limit: usize) -> StoreResult<Vec<u64>> {
        let query = [Query { span, from: End::Low, limit }];
        self.fetch(&query)?;
        Ok(self.view.rows(&query[0].span).take(limit).map(|(key, _)| number_of(key)).collect())
    }

    /// The key at one end of `span`.
    pub fn edge(&mut self, span: Span, from: End) -> StoreResult<Option<Key>> {
        let query = [Query { span, from, limit: 1 }];
        self.fetch(&query)?;
        let mut keys = self.view.rows(&query[0].span).map(|(key, _)| key);
        Ok(if from == End::Low { keys.next() } else { keys.next_back() }.cloned())
    }

    /// The highest number under a prefix that usually has none, as for the id of a new message.
    pub fn unlikely(&mut self, prefix: &[u8]) -> StoreResult<Option<u64>> {
        let span = Span::under(prefix);
        if self.source.checks_guesses()
            && self.view.rows(&span).next().is_none()
            && let Some(query) =
                self.view.missing(&Query { span: span.clone(), from: End::High, limit: 1 })
        {
            self.view.guesses.push(query.span.clone());
            self.view.learn(query, Vec::new());
        }
        Ok(self.edge(span, End::High)?.map(|key| number_of(&key)))
    }

    /// Writes a record that does not exist.
    pub fn add(&mut self, key: Key, value: &(impl Serialize + ?Sized)) -> StoreResult<()> {
        let value = encode(&key, value, &self.unknown)?;
        self.view.write(key, Some(value), false);
        Ok(())
    }

    /// Writes a record that may exist.
    pub fn put(&mut self, key: Key, value: &(impl Serialize + ?Sized)) -> StoreResult<()> {
        let (value, stored) = (
            encode(&key, value, &self.unknown)?,
            !self.knows(&key) || self.view.get(&key).is_some(),
        );
        self.view.write(key, Some(value), stored);
        Ok(())
    }

    /// Writes a record, or with `None` deletes it.
    pub fn set(&mut self, key: Key, value: Option<impl Serialize>) -> StoreResult<()> {
        match value {
            Some(value) => self.put(key, &value)?,
            None => self.delete(key),
        }
        Ok(())
    }

    pub fn delete(&mut self, key: Key) {
        self.unknown.deleted(&key);
        self.view.write(key, None, true);
    }
}
