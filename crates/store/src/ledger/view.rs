//! What a transaction knows of a mailbox's records, and what it has changed.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Included, Unbounded};

use drift_guard_core::store::{Allowance, Head};
use drift_guard_core::{Seq, Timestamp};

use super::keys::{Key, Span, after};

pub(crate) type Row = (Key, Vec<u8>);

/// The end of a span that a search starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Low,
    High,
}

/// Asks for up to `limit` records of `span`, in order from one end.
#[derive(Debug)]
pub(crate) struct Query {
    pub span: Span,
    pub from: End,
    pub limit: usize,
}

/// A message that was appended with no transaction.
#[derive(Debug)]
pub(crate) struct Item {
    pub seq: Seq,
    pub at: Timestamp,
    pub bytes: Vec<u8>,
}

/// What a save means for appends.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Terms {
    pub allowance: Allowance,
    pub epoch: u64,
    /// The last `Seq` given out.
    pub last: u64,
    /// Whether the run gave out a `Seq` itself, which an append in the meantime would also have.
    pub gave_numbers: bool,
}

impl Terms {
    pub(super) fn of(head: &Head, last_before: u64) -> Self {
        let (allowance, last) = (head.allowance(), head.counters.queued);
        Self { allowance, epoch: head.epoch, last, gave_numbers: last != last_before }
    }
}

#[derive(Debug, Default)]
pub(crate) struct View {
    /// The stored root; `None` if the mailbox does not exist.
    pub root: Option<Vec<u8>>,
    /// Whether the last run found a root of the first format.
    pub had_first_format: bool,
    /// All of the mailbox's labels, if the last run changed them.
    pub labels: Option<Vec<String>>,
    /// The last run's item for the feed.
    pub news: Option<Vec<u8>>,
    /// What was appended since the root was saved. A run begins by folding it in.
    pub inbox: Vec<Item>,
    /// What may be appended once the last run is saved.
    pub terms: Terms,
    records: BTreeMap<Key, Vec<u8>>,
    /// The spans in which `records` is complete, as start to end. No two touch.
    complete: BTreeMap<Key, Key>,
    /// The keys written, and whether the database may hold each.
    changed: BTreeMap<Key, bool>,
    /// Spans that were taken to be empty in the database without asking.
    pub guesses: Vec<Span>,
    /// All the bytes that were ever put in.
    weight: usize,
}

impl View {
    pub fn new(root: Option<Vec<u8>>) -> Self {
        let mut view = Self { root, ..Self::default() };
        if view.root.is_none() {
            view.complete.insert(Vec::new(), vec![u8::MAX]);
        }
        view
    }

    /// Each changed key with its new value, or with `None` if it is to be deleted.
    pub fn changes(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> + Clone {
        self.changed.keys().map(|key| (key.as_slice(), self.get(key)))
    }

    /// The view once its changes are saved. Past `max_bytes`, it forgets all but the root.
    pub fn saved(mut self, max_bytes: usize) -> Self {
        if self.weight > max_bytes {
            return Self::new(self.root);
        }
        self.changed.clear();
        self.guesses.clear();
        (self.labels, self.news) = (None, None);
        self
    }

    pub(super) fn get(&self, key: &[u8]) -> Option<&[u8]> {
        self.records.get(key).map(Vec::as_slice)
    }

    /// Whether [`get`](Self::get) is right about `key`.
    pub(super) fn knows(&self, key: &[u8]) -> bool {
        self.records.contains_key(key)
            || self.changed.contains_key(key)
            || self.complete_from(key).is_some()
    }

    pub(super) fn rows(&self, span: &Span) -> impl DoubleEndedIterator<Item = (&Key, &Vec<u8>)> {
        self.records.range::<[u8], _>((Included(&*span.start), Excluded(&*span.end)))
    }

    /// What must still be asked before `query` can be answered from [`rows`](Self::rows).
    pub(super) fn missing(&self, Query { span, from, limit }: &Query) -> Option<Query> {
        let (mut known, mut rest) = (span.clone(), span.clone());
        match from {
            End::Low => {
                let edge = self.complete_from(&span.start).unwrap_or(&span.start).min(&span.end);
                (known.end, rest.start) = (edge.clone(), edge.clone());
            }
            End::High => {
                let edge = self.complete_to(&span.end).unwrap_or(&span.end).max(&span.start);
                (known.start, rest.end) = (edge.clone(), edge.clone());
            }
        }
        let limit = limit - self.rows(&known).take(*limit).count();
        (limit > 0 && rest.start < rest.end).then_some(Query { span: rest, from: *from, limit })
    }

    /// Takes in the database's answer to `query`.
    pub(super) fn learn(&mut self, Query { mut span, from, limit }: Query, rows: Vec<Row>) {
        match (rows.last().filter(|_| rows.len() >= limit), from) {
            (Some((last, _)), End::Low) => span.end = after(last),
            (Some((last, _)), End::High) => span.start = last.clone(),
            (None, _) => {}
        }
        self.mark_complete(span);
        for (key, value) in rows {
            if !self.changed.contains_key(&key) {
                self.weight += key.len() + value.len();
                self.records.insert(key, value);
            }
        }
    }

    /// Sets or deletes a record. `stored` says whether the database may hold the key: a record
    /// that comes and goes within one transaction is never written.
    pub(super) fn write(&mut self, key: Key, value: Option<Vec<u8>>, stored: bool) {
        let stored = *self.changed.entry(key.clone()).or_insert(stored);
        self.weight += key.len() + value.as_ref().map_or(0, Vec::len);
        if let Some(value) = value {
            self.records.insert(key, value);
        } else {
            self.records.remove(&key);
            if !stored {
                self.changed.remove(&key);
            }
        }
    }

    /// The end of the complete span that holds `key`.
    fn complete_from(&self, key: &[u8]) -> Option<&Key> {
        let (_, end) = self.complete.range::<[u8], _>((Unbounded, Included(key))).next_back()?;
        (key < end.as_slice()).then_some(end)
    }

    /// The start of the complete span that holds the keys just below `key`.
    fn complete_to(&self, key: &[u8]) -> Option<&Key> {
        let (start, end) =
            self.complete.range::<[u8], _>((Unbounded, Excluded(key))).next_back()?;
        (key <= end.as_slice()).then_some(start)
    }

    fn mark_complete(&mut self, Span { mut start, mut end }: Span) {
        self.weight += start.len() + end.len();
        if let Some(earlier) = self.complete_to(&start) {
            start = earlier.clone();
        }
        for (_, later) in self.complete.extract_if(start.clone()..=end.clone(), |_, _| true) {
            end = end.max(later);
        }
        self.complete.insert(start, end);
    }
}
