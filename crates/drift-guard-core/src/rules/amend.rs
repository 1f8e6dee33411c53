//! Cancelling or editing a pending message.

use super::admit::digest_of;
use super::{Txn, inconsistent};
use crate::store::{Load, Slot, StoreResult, Topics};
use crate::{Amended, Entry, Fate, Refusal, Result, Seq};

impl Txn<'_> {
    pub fn cancel(&mut self, seq: Seq) -> StoreResult<Amended> {
        let slot = self.pending_slot(seq)?;
        Ok(done(&self.discard(slot, Fate::Cancelled)?))
    }

    pub fn edit(&mut self, seq: Seq, text: &str) -> StoreResult<Result<Amended>> {
        let slot = self.pending_slot(seq)?;
        let old = self.ledger.get(slot)?.clone();
        let mut new = old.clone();
        if let Err(error) = new.message.set_text(text) {
            return Ok(Err(error));
        }
        self.fit_excerpts(&mut new.message);
        let (before, after) = (Load::of(&old.message), Load::of(&new.message));
        let goes_first = self.goes_first(old.is_users);
        if let Some(refusal) = self.too_large(&new.message) {
            return Ok(Err(refusal.into()));
        }
        if after.bytes > before.bytes && self.shortage(after - before, goes_first)?.bytes > 0 {
            return Ok(Err(Refusal::Full { setting: "max_bytes" }.into()));
        }

        let digest = old.digest.and(digest_of(&new.message));
        let is_free = digest == old.digest || self.find_digest(digest)?.is_none();
        new.digest = digest.filter(|_| is_free);
        // The new text is no repeat, and no receipt so far stands for it.
        (new.repeat, new.lapsed, new.edited_after) = (false, false, Some(self.head.batches));
        self.head.count_out(&old);
        self.head.count_in(&new);
        self.head.trial.take_if(|trial| trial.dismiss(seq));
        self.note_edit(&new)?;
        self.ledger.replace(slot, new)?;
        self.wake(Topics::MAIL | Topics::ROOM);
        if goes_first && after.bytes > before.bytes {
            self.evict_for_user()?;
        }
        Ok(Ok(done(&old)))
    }

    fn pending_slot(&mut self, seq: Seq) -> StoreResult<Slot> {
        self.find_pending(seq)?.ok_or_else(inconsistent)
    }

    /// A pending message that still reads as it did in that batch.
    pub(super) fn find_unedited(&mut self, seq: Seq, batch: u64) -> StoreResult<Option<Slot>> {
        let Some(slot) = self.find_pending(seq)? else { return Ok(None) };
        Ok(self.ledger.get(slot)?.edited_after.is_none_or(|last| last < batch).then_some(slot))
    }
}

fn done(old: &Entry) -> Amended {
    Amended::Done { may_have_been_read: old.repeat || old.lapsed }
}
