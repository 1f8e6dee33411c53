//! The rows of every mailbox, kept up to date without reading them all again.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::time::Instant;

use drift_guard_core::store::Place;
use drift_guard_host::{Mailboxes, Row};

use crate::Result;

/// How many rows each refresh reads in turn, for what the feed does not tell: that an agent has
/// died, a lease has ended, or a record is damaged.
const ROWS_IN_TURN: usize = 100;
/// How many of the feed's changes each refresh reads. If it falls behind, it reads every row again.
const MAX_CHANGES: usize = 10_000;

pub struct WholeStore<'a> {
    mailboxes: &'a Mailboxes,
    /// Only the names after this one are kept.
    after: String,
    /// Each row, and when it was read.
    rows: BTreeMap<String, (Row, Instant)>,
    /// How much of the feed the rows reflect. `None` until all have been read.
    place: Option<Place>,
    /// The last name that was read in its turn.
    turn: String,
}

impl<'a> WholeStore<'a> {
    pub fn new(mailboxes: &'a Mailboxes, after: Option<&str>) -> Self {
        let after = after.unwrap_or_default().to_owned();
        Self { mailboxes, turn: after.clone(), after, rows: BTreeMap::new(), place: None }
    }

    /// Returns whether `differ` says so of any row, or one came or went.
    pub fn refresh(&mut self, differ: impl Fn(&Row, &Row) -> bool) -> Result<bool> {
        let feed = self.mailboxes.changes(self.place, MAX_CHANGES)?;
        let starts_over = self.place.is_none() || feed.missed;
        let (from, limit) =
            if starts_over { (&self.after, usize::MAX) } else { (&self.turn, ROWS_IN_TURN) };
        let in_turn = self.mailboxes.names(Some(from), limit).collect::<Result<Vec<_>, _>>()?;
        let last = in_turn.last().filter(|_| in_turn.len() == limit).cloned();

        // Each of these is gone, unless it is found again.
        let covered = (Excluded(from.as_str()), last.as_deref().map_or(Unbounded, Included));
        let mut fresh: BTreeMap<String, Option<Row>> =
            self.rows.range::<str, _>(covered).map(|(name, _)| (name.clone(), None)).collect();
        let mut present = BTreeSet::from_iter(in_turn);
        let changed: BTreeSet<String> = feed.changes.into_iter().map(|it| it.mailbox).collect();
        for name in changed.into_iter().filter(|name| *name > self.after) {
            if present.contains(&name) || self.mailboxes.exists(&name)? {
                present.insert(name);
            } else {
                fresh.insert(name, None);
            }
        }
        for name in present {
            let row = self.mailboxes.row(&name)?;
            fresh.insert(name, Some(row));
        }

        // Nothing can fail from here on, so a refresh that failed is repeated whole.
        (self.place, self.turn) = (Some(feed.end), last.unwrap_or_else(|| self.after.clone()));
        let mut has_changed = false;
        for (name, new) in fresh {
            has_changed |= match (self.rows.remove(&name), &new) {
                (Some((old, _)), Some(new)) => differ(&old, new),
                (old, new) => old.is_some() != new.is_some(),
            };
            self.rows.extend(new.map(|row| (name, (row, Instant::now()))));
        }
        Ok(has_changed)
    }

    /// The rows, with the age of the oldest mail as it is now.
    pub fn rows(&self) -> Vec<Row> {
        let aged = self.rows.values().cloned().map(|(mut row, read_at)| {
            if let Row::Sound { status, .. } = &mut row
                && let Some(age) = &mut status.oldest_age_ms
            {
                *age = age.saturating_add(read_at.elapsed().as_millis() as u64);
            }
            row
        });
        aged.collect()
    }
}
