//! A mailbox's events, and the messages that it keeps after they have finished.

use std::collections::VecDeque;

use crate::store::Happening;
use crate::{Entry, Seq};

#[derive(Debug, Default)]
pub(super) struct Log {
    /// Each with its number. The numbers have no gaps.
    pub events: VecDeque<(u64, Happening)>,
    /// By `Seq`, which is nearly the order in which they finish.
    pub kept: VecDeque<Entry>,
}

impl Log {
    pub fn keep(&mut self, entry: Entry) {
        let newer = self.kept.iter().rev().take_while(|kept| kept.seq > entry.seq).count();
        self.kept.insert(self.kept.len() - newer, entry);
    }

    pub fn find_kept(&self, seq: Seq) -> Option<&Entry> {
        self.kept.binary_search_by_key(&seq, |kept| kept.seq).ok().map(|at| &self.kept[at])
    }

    pub fn kept_from(&self, first: Seq) -> Vec<Entry> {
        self.kept.range(self.kept.partition_point(|kept| kept.seq < first)..).cloned().collect()
    }

    pub fn events_from(&self, first: u64, limit: usize) -> Vec<(u64, Happening)> {
        let start = self.events.partition_point(|(number, _)| *number < first);
        self.events.range(start..).take(limit).cloned().collect()
    }
}
