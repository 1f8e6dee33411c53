//! The ways in which mail leaves a batch or a mailbox.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Txn;
use super::admit::same_content;
use crate::receipt::Claim;
use crate::store::{Pick, Placement, StoreResult};
use crate::{Entry, Fate, Message, Seq, Settlement};

impl Txn<'_> {
    /// Settles a batch and records where its blocks went. Safe to repeat: a store's failure can
    /// leave it unknown whether the first try was saved.
    pub fn commit(
        &mut self,
        claim: Claim,
        seqs: impl Iterator<Item = Seq>,
        placements: &[Placement],
    ) -> StoreResult<Settlement> {
        self.record(placements)?;
        self.settle(claim, seqs)
    }

    /// Marks a batch's messages delivered, wherever they are now, except in another batch.
    pub fn settle(
        &mut self,
        claim: Claim,
        seqs: impl Iterator<Item = Seq>,
    ) -> StoreResult<Settlement> {
        let mut settlement = Settlement::default();
        if claim.epoch != self.head.epoch || claim.batch == self.head.settled_batch {
            return Ok(settlement);
        }
        if self.is_in_flight(claim) {
            let entries = self.land()?;
            self.finish_all(&entries, Fate::Delivered)?;
            settlement.delivered = entries.len();
            self.head.settled_batch = claim.batch;
        } else {
            let flight =
                if self.head.flight.is_some() { self.ledger.flight()? } else { Default::default() };
            for seq in seqs.collect::<BTreeSet<_>>() {
                if flight.iter().any(|entry| entry.seq == seq) {
                    settlement.retaken += 1;
                } else if let Some(slot) =
                    self.find_if(self.head.pending.messages > 0, Pick::Seq(seq))?
                {
                    self.discard(slot, Fate::Delivered)?;
                    settlement.delivered += 1;
                }
            }
        }
        let told = claim.evictions_told.min(self.head.counters.evicted);
        self.head.evictions_told = self.head.evictions_told.max(told);
        if claim.wake && settlement.delivered > 0 {
            self.head.counters.wakes += 1;
            self.head.wakes_in_a_row += 1;
        }
        Ok(settlement)
    }

    /// Returns a batch to the front, unless it is there already or has been settled.
    pub fn release(&mut self, claim: Claim) -> StoreResult<()> {
        if self.is_in_flight(claim) { self.recall_flight() } else { Ok(()) }
    }

    fn is_in_flight(&self, claim: Claim) -> bool {
        claim.epoch == self.head.epoch
            && self.head.flight.as_ref().is_some_and(|flight| flight.batch == claim.batch)
    }

    /// Ends the flight, and returns its entries.
    fn land(&mut self) -> StoreResult<Arc<[Entry]>> {
        let entries = self.ledger.flight()?;
        self.ledger.set_flight(None)?;
        self.head.flight = None;
        (self.effects.mail, self.effects.room) = (true, true);
        Ok(entries)
    }

    pub(super) fn recall_flight(&mut self) -> StoreResult<()> {
        let entries = self.land()?;
        self.restore(entries.to_vec())
    }

    /// Makes taken entries pending again, except those that newer mail has replaced meanwhile.
    pub(super) fn restore(&mut self, entries: Vec<Entry>) -> StoreResult<()> {
        let (mut kept, mut superseded) = (Vec::with_capacity(entries.len()), Vec::new());
        for mut entry in entries {
            let mut replaced = self.find_keyed(&entry.message)?.is_some();
            if let Some(slot) = self.find_digest(entry.digest)? {
                replaced |= same_content(&self.ledger.get(slot)?.message, &entry.message);
                entry.digest = None;
            }
            if replaced {
                superseded.push(entry);
            } else {
                self.count_in(&entry);
                kept.push(entry);
            }
        }
        self.finish_all(&superseded, Fate::Superseded)?;
        self.ledger.restore(kept)
    }

    /// In arrival order, so that the history does not depend on how a batch was chosen.
    fn finish_all(&mut self, entries: &[Entry], fate: Fate) -> StoreResult<()> {
        let mut entries: Vec<&Entry> = entries.iter().collect();
        entries.sort_unstable_by_key(|entry| entry.seq);
        entries.iter().try_for_each(|entry| self.finish(entry, fate))
    }

    /// Hands back all pending mail, oldest first.
    pub fn drain(&mut self) -> StoreResult<Vec<Message>> {
        self.catch_up()?;
        self.return_pending()
    }

    pub(super) fn return_pending(&mut self) -> StoreResult<Vec<Message>> {
        let mut returned = Vec::new();
        while let Some(slot) = self.oldest()? {
            returned.push(self.discard(slot, Fate::Returned)?.message);
        }
        Ok(returned)
    }

    pub fn close(&mut self) -> StoreResult<Vec<Message>> {
        self.head.closed = true;
        (self.effects.mail, self.effects.room) = (true, true);
        self.drain()
    }

    /// Closes for good. The mail in flight is handed back too: nobody could ask for it later.
    pub fn end(&mut self) -> StoreResult<Vec<Message>> {
        if self.head.flight.is_some() {
            self.recall_flight()?;
        }
        self.effects.erase = true;
        self.close()
    }
}
