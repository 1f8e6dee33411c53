//! One conversation's record of blocks to put back.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use drift_guard_core::store::Placement;
use drift_guard_core::{Mailbox, Result};

/// The record in the mailbox, and a copy to go on with while the store is down.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub mailbox: Mailbox,
    pub conversation: String,
    last_known: Arc<Mutex<Vec<Placement>>>,
}

impl Record {
    pub fn new(mailbox: Mailbox, conversation: String) -> Self {
        Self { mailbox, conversation, last_known: Arc::default() }
    }

    fn last_known(&self) -> MutexGuard<'_, Vec<Placement>> {
        self.last_known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The placements, and whether they are fresh from the store.
    pub fn read(&self) -> (Vec<Placement>, Result<()>) {
        let read = self.mailbox.placements(&self.conversation);
        let mut last_known = self.last_known();
        let fresh = read.map(|placements| *last_known = placements);
        (last_known.clone(), fresh)
    }

    pub fn copy(&self) -> Vec<Placement> {
        self.last_known().clone()
    }

    pub fn forget_copy(&self) {
        self.last_known().clear();
    }

    pub fn forget(&self) -> Result<()> {
        self.forget_copy();
        self.mailbox.forget_placements(&self.conversation)
    }
}

/// What a batch adds to a record once it is delivered.
#[derive(Debug)]
pub(crate) struct NewPlacements {
    pub record: Record,
    pub placements: Vec<Placement>,
}

impl NewPlacements {
    /// Adds them to the record's copy, and returns them for the mailbox.
    pub fn remember(self) -> Vec<Placement> {
        self.record.last_known().extend_from_slice(&self.placements);
        self.placements
    }
}
