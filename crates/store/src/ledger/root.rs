//! The record that every transaction reads.

use std::cell::Cell;
use std::sync::Arc;

use drift_guard_core::store::{Head, StoreResult};
use serde::{Deserialize, Serialize};

use super::keys::ROOT;
use super::record;
use crate::format::{Unknown, VERSION, stored};

#[derive(Serialize, Deserialize)]
pub(super) struct Root {
    /// A root of the first format has none.
    format: Option<i64>,
    pub head: Head,
    #[serde(default)]
    policy: stored::Policy,
    pub marks: Marks,
}

/// The ledger's own counters.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Marks {
    /// The last entry that was put in its lane.
    pub filed: u64,
    /// How many newer ones there are.
    pub unfiled: usize,
    /// The last turn given out. Turns at the front of a rotation are its negative.
    pub turns: i64,
    /// How many fates were ever added to the history.
    pub remembered: u64,
    /// How many of those were dropped.
    pub forgotten: u64,
}

thread_local! {
    /// The root that this thread saved last, if all of it is known. The next transaction usually
    /// finds the same bytes, and parsing them would be a large part of a send.
    static LAST_ROOT: Cell<Option<(Vec<u8>, Root)>> = const { Cell::new(None) };
}

impl Root {
    pub fn new(head: Head, marks: Marks) -> Self {
        Self { format: Some(VERSION), policy: (&*head.policy).into(), head, marks }
    }

    pub fn has_first_format(&self) -> bool {
        self.format.is_none()
    }

    pub fn decode(bytes: &[u8], unknown: &mut Unknown) -> StoreResult<Self> {
        // `try_with`, since a batch can be dropped while its thread ends.
        match LAST_ROOT.try_with(Cell::take) {
            Ok(Some((last, root))) if last == bytes => Ok(root),
            _ => {
                let mut root: Self = record::decode(ROOT, bytes, unknown)?;
                root.head.policy = Arc::new((&root.policy).into());
                Ok(root)
            }
        }
    }

    pub fn encode(self, unknown: &Unknown) -> StoreResult<Vec<u8>> {
        let bytes = record::encode(ROOT, &self, unknown)?;
        if unknown.is_empty() {
            let _ = LAST_ROOT.try_with(|last| last.set(Some((bytes.clone(), self))));
        }
        Ok(bytes)
    }
}
