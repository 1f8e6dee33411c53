//! The ways in which mail leaves a batch.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::admit::same_content;
use super::{Txn, Word};
use crate::receipt::Claim;
use crate::report::Part;
use crate::store::{Flight, Placement, StoreResult, Topics};
use crate::{Entry, Fate, Receipt, Seq, Settlement, Site};

impl Txn<'_> {
    /// Marks `part` of a batch delivered, wherever its messages are now, except in another batch,
    /// and records where its blocks went. The rest returns. Safe to repeat: a store's failure can
    /// leave it unknown whether the first try was saved.
    pub fn settle(
        &mut self,
        receipt: &Receipt,
        part: Part,
        placements: &[Placement],
    ) -> StoreResult<Settlement> {
        let (claim, mut settlement) = (receipt.claim, Settlement::default());
        if claim.epoch != self.head.epoch || claim.batch == self.head.settled_batch {
            return Ok(settlement);
        }
        match self.unpark(claim)? {
            Some(parked) if placements.is_empty() => self.record(&parked.placements)?,
            _ => self.record(placements)?,
        }
        if self.flight_of(claim).is_some() {
            let entries = self.land()?;
            let was_read = |entry: &&Entry| part.has(entry.message.kind());
            self.finish_all(entries.iter().filter(was_read), Fate::Delivered)?;
            let rest: Vec<Entry> = entries.iter().filter(|it| !was_read(it)).cloned().collect();
            settlement.delivered = entries.len() - rest.len();
            if !rest.is_empty() {
                self.restore(rest)?;
            }
            self.count_passing_over(&entries.iter().filter(was_read).collect::<Vec<_>>());
            self.head.settled_batch = claim.batch;
        } else {
            settlement = self.settle_late(receipt, part)?;
        }
        if receipt.seqs.is_empty() {
            self.answered_without_mail()?;
        }
        // The notices are in the first block, which is the others'.
        if part != Part::User {
            let told = claim.evictions_told.min(self.head.counters.evicted);
            self.head.evictions_told = self.head.evictions_told.max(told);
            self.head.too_large.take_if(|it| it.eviction <= told);
        }
        if claim.wake && settlement.delivered > 0 {
            self.head.count_wake();
        }
        Ok(settlement)
    }

    /// For a batch that has returned.
    fn settle_late(&mut self, receipt: &Receipt, part: Part) -> StoreResult<Settlement> {
        let mut settlement = Settlement::default();
        let flight =
            if self.head.flight.is_some() { self.ledger.flight()? } else { Default::default() };
        for &seq in receipt.seqs.iter().collect::<BTreeSet<_>>() {
            if flight.iter().any(|entry| entry.seq == seq) {
                settlement.retaken += 1;
            } else if let Some(slot) = self.find_unedited(seq, receipt.claim.batch)?
                && part.has(self.ledger.get(slot)?.message.kind())
            {
                self.discard(slot, Fate::Delivered)?;
                settlement.delivered += 1;
            }
        }
        Ok(settlement)
    }

    /// Returns a batch that no model has read, unless it is back already or has been settled.
    pub fn release(&mut self, claim: Claim) -> StoreResult<()> {
        self.unpark(claim)?;
        let Some(flight) = self.flight_of(claim) else { return Ok(()) };
        (flight.may_be_read, flight.before_guards) = (false, false);
        self.recall_flight(Word::Given)
    }

    /// The flight, if it is that batch.
    pub(super) fn flight_of(&mut self, claim: Claim) -> Option<&mut Flight> {
        let is_ours = claim.epoch == self.head.epoch;
        self.head.flight.as_mut().filter(|flight| is_ours && flight.batch == claim.batch)
    }

    /// Ends the flight, and returns its entries.
    fn land(&mut self) -> StoreResult<Arc<[Entry]>> {
        let entries = self.ledger.flight()?;
        self.ledger.set_flight(None)?;
        self.head.flight = None;
        self.wake(Topics::MAIL | Topics::ROOM);
        Ok(entries)
    }

    pub(super) fn recall_flight(&mut self, word: Word) -> StoreResult<()> {
        let flags = self.head.flight.as_ref().map(|it| (it.may_be_read, it.before_guards));
        let (may_be_read, was_stopped) = flags.unwrap_or_default();
        if may_be_read || was_stopped {
            self.head.note_end_of_run();
        }
        let mut entries = self.land()?.to_vec();
        for entry in &mut entries {
            entry.repeat |= may_be_read;
            entry.lapsed |= word == Word::None;
        }
        let stopped: Vec<Seq> = entries.iter().filter(|_| was_stopped).map(|it| it.seq).collect();
        self.restore(entries)?;
        self.count_refusal(
            &stopped,
            Site::Auto,
            "the runs that had it ended before the model was called",
        )
    }

    /// Makes lent entries pending again, except those that newer mail has replaced meanwhile.
    pub(super) fn restore(&mut self, entries: Vec<Entry>) -> StoreResult<()> {
        let (mut kept, mut superseded) = (Vec::with_capacity(entries.len()), Vec::new());
        for mut entry in entries {
            let mut replaced = false;
            if let Some(slot) = self.find_keyed(&entry.message, entry.is_users)? {
                // The other is the older if it came back first, from an earlier loan.
                replaced = self.ledger.get(slot)?.seq > entry.seq;
                if !replaced {
                    superseded.push(self.remove(slot)?);
                }
            }
            if let Some(slot) = self.find_digest(entry.digest)? {
                replaced |= same_content(&self.ledger.get(slot)?.message, &entry.message);
                entry.digest = None;
            }
            if replaced {
                superseded.push(entry);
            } else {
                self.count_in(&entry)?;
                kept.push(entry);
            }
        }
        self.finish_all(superseded.iter(), Fate::Superseded)?;
        self.ledger.restore(kept)
    }

    /// In arrival order, so that the history does not depend on how a batch was chosen.
    pub(super) fn finish_all<'e>(
        &mut self,
        entries: impl Iterator<Item = &'e Entry>,
        fate: Fate,
    ) -> StoreResult<()> {
        let mut entries: Vec<&Entry> = entries.collect();
        entries.sort_unstable_by_key(|entry| entry.seq);
        entries.iter().try_for_each(|entry| self.finish(entry, fate))
    }
}
