//! A mailbox's events, and the messages that it keeps after they have finished.

use std::collections::{BTreeMap, VecDeque};

use crate::store::Happening;
use crate::{Entry, Seq};

#[derive(Debug, Default)]
pub(super) struct Log {
    /// Each with its number. The numbers have no gaps.
    pub events: VecDeque<(u64, Happening)>,
    pub kept: BTreeMap<Seq, Entry>,
}

impl Log {
    pub fn events_from(&self, first: u64, limit: usize) -> Vec<(u64, Happening)> {
        let start = self.events.partition_point(|(number, _)| *number < first);
        self.events.range(start..).take(limit).cloned().collect()
    }
}
