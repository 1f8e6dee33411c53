//! The bounded log of blocks that have to be put back into later requests.

use super::Txn;
use crate::store::{Placement, StoreResult};

/// About 250,000 tokens of mail. A transcript that long has lost its oldest part anyway.
const MAX_JOURNAL_BYTES: usize = 1 << 20;

fn size(placement: &Placement) -> usize {
    placement.conversation.len() + placement.anchor.len() + placement.block.text.len()
}

impl Txn<'_> {
    pub fn journal(&mut self) -> StoreResult<Vec<Placement>> {
        if self.head.journal_len == 0 { Ok(Vec::new()) } else { self.ledger.journal() }
    }

    /// Appends, then drops the oldest records past the bounds, but none of the new ones.
    pub(super) fn record(&mut self, placements: &[Placement]) -> StoreResult<()> {
        if placements.is_empty() {
            return Ok(());
        }
        let mut journal = self.journal()?;
        if journal.ends_with(placements) {
            return Ok(());
        }
        journal.extend_from_slice(placements);
        let mut bytes = 0;
        let within_bounds =
            journal.iter().rev().take(self.head.policy.history).take_while(|placement| {
                bytes += size(placement);
                bytes <= MAX_JOURNAL_BYTES
            });
        let kept = within_bounds.count().max(placements.len());
        journal.drain(..journal.len() - kept);
        self.save_journal(journal)
    }

    /// Each change is an old anchor and its new one.
    pub fn reanchor(
        &mut self,
        conversation: &str,
        changes: &[(String, String)],
    ) -> StoreResult<()> {
        let mut journal = self.journal()?;
        for placement in
            journal.iter_mut().filter(|placement| placement.conversation == conversation)
        {
            if let Some((_, new)) = changes.iter().find(|(old, _)| *old == placement.anchor) {
                placement.anchor.clone_from(new);
            }
        }
        self.save_journal(journal)
    }

    pub fn forget(&mut self, conversation: &str) -> StoreResult<()> {
        let mut journal = self.journal()?;
        journal.retain(|placement| placement.conversation != conversation);
        if journal.len() == self.head.journal_len { Ok(()) } else { self.save_journal(journal) }
    }

    fn save_journal(&mut self, journal: Vec<Placement>) -> StoreResult<()> {
        self.head.journal_len = journal.len();
        self.effects.wrote = true;
        self.ledger.set_journal(journal)
    }
}
