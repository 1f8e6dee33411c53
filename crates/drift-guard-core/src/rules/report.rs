//! Acting on what became of a request.

use super::{Txn, Word};
use crate::receipt::Claim;
use crate::report::{Report, Resumed};
use crate::store::{Accused, Next, Parked, Pick, StoreResult, Trial};
use crate::{Block, Fate, Receipt, Seq, Site, Undeliverable};

const MAX_UNDELIVERABLE_KEPT: usize = 64;
const MAX_REASON_BYTES: usize = 1024;

impl Txn<'_> {
    /// Safe to repeat: a store's failure can leave it unknown whether the first try was saved.
    pub fn report(&mut self, report: &Report) -> StoreResult<()> {
        match report {
            Report::Read(receipt, part, placements) => {
                self.settle(receipt, *part, placements).map(drop)
            }
            Report::Unread(receipt) => self.give_back(receipt, false),
            Report::InDoubt(receipt) => self.give_back(receipt, true),
            Report::InDoubtAfterAll(receipt) => {
                self.retake(receipt, None)?;
                self.give_back(receipt, true)
            }
            Report::Refused(receipt, site, reason) => self.refused(receipt, *site, reason),
            Report::Saved(receipt) | Report::SavedBeforeGuards(receipt) => {
                if let Some(flight) = self.flight_of(receipt.claim) {
                    flight.may_be_read = false;
                    flight.before_guards = matches!(report, Report::SavedBeforeGuards(_));
                }
                Ok(())
            }
            Report::AnsweredWithoutMail => self.answered_without_mail(),
            Report::RefusedWithoutMail => {
                self.refused_without_mail();
                Ok(())
            }
            Report::RunEnded => {
                self.head.note_end_of_run();
                Ok(())
            }
            Report::LookAlikesRemoved(count) => {
                let total = &mut self.head.counters.look_alikes_removed;
                *total = total.saturating_add(*count);
                Ok(())
            }
            Report::Rewritten(block) => {
                crate::RealBlocks::add_to(self.head, std::slice::from_ref(block));
                Ok(())
            }
            Report::Recorded(placement) => self.record(std::slice::from_ref(placement)),
            Report::Unrecorded(conversation, anchors) => self.unrecord(conversation, anchors),
            Report::Reset(conversation) => {
                if self.head.has_work() {
                    self.head.runs.before_reset = self.head.counters.queued;
                }
                self.forget(conversation)
            }
        }
    }

    fn give_back(&mut self, receipt: &Receipt, may_be_read: bool) -> StoreResult<()> {
        self.unpark(receipt.claim)?;
        let Some(flight) = self.flight_of(receipt.claim) else { return Ok(()) };
        (flight.may_be_read, flight.before_guards) = (may_be_read, false);
        // A failure often ends the run, and nobody may be left to say so.
        self.head.note_end_of_run();
        self.recall_flight(Word::Given)
    }

    fn refused(&mut self, receipt: &Receipt, site: Site, reason: &str) -> StoreResult<()> {
        self.give_back(receipt, false)?;
        if receipt.claim.epoch != self.head.epoch {
            return Ok(());
        }
        if receipt.seqs.is_empty() {
            self.refused_without_mail();
        }
        self.count_refusal(&receipt.seqs, site, reason)
    }

    /// For a batch that is pending again.
    pub(super) fn count_refusal(
        &mut self,
        batch: &[Seq],
        site: Site,
        reason: &str,
    ) -> StoreResult<()> {
        let mut seqs = Vec::new();
        for &seq in batch {
            seqs.extend(self.find_pending(seq)?.map(|_| seq));
        }
        if !seqs.is_empty() {
            let reason = &reason[..reason.floor_char_boundary(MAX_REASON_BYTES)];
            let old = self.head.trial.take().map(|trial| *trial);
            self.head.trial = Some(Box::new(Trial::after_refusal(old, &seqs, site, reason)));
        }
        Ok(())
    }

    /// So the mail was not the cause.
    fn refused_without_mail(&mut self) {
        self.head.trial.take_if(|trial| trial.next == Next::Nothing);
    }

    pub(super) fn answered_without_mail(&mut self) -> StoreResult<()> {
        let trial = self.head.trial.as_mut().filter(|trial| trial.next == Next::Nothing);
        let Some(Accused { seq, reason, .. }) = trial.and_then(|it| it.after_answer_without_mail())
        else {
            return Ok(());
        };
        self.head.trial = None;
        let Some(slot) = self.find_pending(seq)? else { return Ok(()) };
        let mut kept = self.undeliverable()?;
        let message = self.discard(slot, Fate::Undeliverable)?.message;
        kept.push(Undeliverable { seq, message, reason });
        let mut bytes = 0;
        let within_bounds = kept.iter().rev().take(MAX_UNDELIVERABLE_KEPT).take_while(|it| {
            bytes += it.message.size();
            bytes <= self.head.policy.max_bytes
        });
        kept.drain(..kept.len() - within_bounds.count().max(1));
        self.ledger.set_undeliverable(kept)
    }

    pub fn undeliverable(&mut self) -> StoreResult<Vec<Undeliverable>> {
        if self.head.counters.undeliverable == 0 {
            Ok(Vec::new())
        } else {
            self.ledger.undeliverable()
        }
    }

    /// Starts the batch's lease anew. Returns whether it is still in flight.
    pub fn renew(&mut self, receipt: &Receipt) -> StoreResult<bool> {
        let until = self.now()?.plus(self.head.policy.lease);
        Ok(self.flight_of(receipt.claim).map(|flight| flight.until = until).is_some())
    }

    /// Whether a model has read any of the batch. One that the mailbox no longer knows counts as
    /// read, so that no transcript loses mail for that.
    pub fn was_read(&mut self, receipt: &Receipt) -> StoreResult<bool> {
        if receipt.claim.epoch != self.head.epoch {
            return Ok(true);
        }
        for &seq in &receipt.seqs {
            if matches!(self.fate(seq)?, None | Some(Fate::Delivered)) {
                return Ok(true);
            }
        }
        Ok(receipt.seqs.is_empty() && self.head.evictions_told >= receipt.claim.evictions_told)
    }

    /// Lends the same messages again, under the same receipt.
    pub fn retake(&mut self, receipt: &Receipt, holder: Option<&str>) -> StoreResult<Resumed> {
        self.renew(receipt)?;
        if let Some(flight) = self.flight_of(receipt.claim) {
            (flight.may_be_read, flight.before_guards) = (true, false);
            return Ok(Resumed::Taken);
        }
        if self.was_read(receipt)? {
            return Ok(Resumed::Read);
        }
        self.catch_up_for(holder)?;
        if self.head.flight.is_some() || receipt.seqs.len() > self.head.most_messages_a_request() {
            return Ok(Resumed::Unread);
        }
        for &seq in &receipt.seqs {
            if self.find_unedited(seq, receipt.claim.batch)?.is_none() {
                return Ok(Resumed::Unread);
            }
        }
        let mut entries = Vec::new();
        for &seq in &receipt.seqs {
            if let Some(slot) = self.ledger.find(Pick::Seq(seq))? {
                entries.push(self.remove(slot)?);
            }
        }
        self.put_in_flight(receipt.claim.batch, entries, holder, true)?;
        Ok(Resumed::Taken)
    }

    pub fn park(&mut self, parked: &Parked, while_reader_lives: bool) -> StoreResult<()> {
        let claim = parked.receipt.claim;
        if claim.epoch != self.head.epoch || claim.batch == self.head.settled_batch {
            return Ok(());
        }
        if let Some(flight) = self.flight_of(claim) {
            flight.while_reader_lives = while_reader_lives;
        } else if self.head.parked != Some(claim.batch) {
            // Another process has given its verdict meanwhile.
            return Ok(());
        }
        self.head.parked = Some(claim.batch);
        self.effects.wrote = true;
        let mut parked = parked.clone();
        let placed = parked.placements.iter_mut().map(|it| &mut it.block);
        parked.blocks.iter_mut().chain(placed).for_each(Block::drop_image_content);
        self.ledger.set_parked(Some(parked))
    }

    pub fn parked(&mut self) -> StoreResult<Option<Parked>> {
        if self.head.parked.is_none() { Ok(None) } else { self.ledger.parked() }
    }

    /// The holder of the batch in flight, unless that batch is parked.
    pub fn unparked_holder(&self) -> Option<&str> {
        self.head.flight.as_ref().filter(|it| self.head.parked != Some(it.batch))?.holder.as_deref()
    }

    pub fn recall_unparked(&mut self, holder: &str) -> StoreResult<()> {
        // It may have parked the batch just before it ended.
        if self.unparked_holder() == Some(holder) { self.recall_flight(Word::None) } else { Ok(()) }
    }

    /// Removes and returns what was parked, if it is this batch's.
    pub(super) fn unpark(&mut self, claim: Claim) -> StoreResult<Option<Parked>> {
        if claim.epoch != self.head.epoch || self.head.parked != Some(claim.batch) {
            return Ok(None);
        }
        let parked = self.ledger.parked()?;
        self.head.parked = None;
        self.ledger.set_parked(None).map(|()| parked)
    }
}
