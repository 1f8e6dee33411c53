//! One conversation's record of blocks.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use drift_guard_core::store::Placement;
use drift_guard_core::{Batch, Mailbox, Result};

/// The record in the mailbox, and a copy to go on with while the store is down.
#[derive(Clone, Debug)]
pub(crate) struct Journal {
    pub mailbox: Mailbox,
    pub conversation: String,
    last_known: Arc<Mutex<Vec<Placement>>>,
}

impl Journal {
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

    pub fn commit(&self, batch: Batch, placements: Vec<Placement>) -> Result<()> {
        self.last_known().extend_from_slice(&placements);
        batch.commit_recording(placements).map(drop)
    }

    pub fn forget(&self) -> Result<()> {
        self.last_known().clear();
        self.mailbox.forget_placements(&self.conversation)
    }
}
