//! The life cycle across steps and processes: one places the mail, and another sees its request.

use drift_guard_core::report::{Report, Resumed};
use drift_guard_core::store::Parked;
use drift_guard_core::{Block, Receipt, Site};

use super::delivery::{Delivery, Request};
use super::loan::Loan;
use super::renewal::Renewal;
use crate::Result;
use crate::staged::go_on_without_mail;

impl Delivery {
    /// For a runtime that saves the transcript in one step and sends it in a later one. Leaves the
    /// mail in flight under its lease. Save the receipt with the blocks, and [`resume`](Self::resume)
    /// it when the request goes out.
    pub fn detach(&mut self) -> Option<Receipt> {
        self.detach_as(Report::Saved)
    }

    /// As [`detach`](Self::detach), where a guard that runs in between may end the run unseen. If
    /// the batch returns without having been resumed, that counts as [`Guarded`](crate::Failure).
    pub fn detach_before_guards(&mut self) -> Option<Receipt> {
        self.detach_as(Report::SavedBeforeGuards)
    }

    fn detach_as(&mut self, report: fn(Receipt) -> Report) -> Option<Receipt> {
        let receipt = self.receipt()?.clone();
        self.request = Request::Over;
        self.report(report(receipt.clone()));
        Some(receipt)
    }

    /// Says that a request with these saved blocks is about to be sent, for the first time or again.
    /// Report that request as any other.
    ///
    /// While the store is down the answer is [`Taken`](Resumed::Taken): the report reaches it later.
    pub fn resume(&mut self, receipt: &Receipt, blocks: Vec<Block>) -> Result<Resumed> {
        if self.receipt() != Some(receipt) {
            self.give_up();
        }
        self.in_run = true;
        let mut renewal = None;
        let resumed = match self.mailbox().retake(receipt, &self.own_options()) {
            Ok((resumed, lease)) => {
                let renew = || Renewal::start(self.mailbox().clone(), receipt.clone(), lease);
                renewal = (resumed == Resumed::Taken).then(renew);
                resumed
            }
            Err(error) => go_on_without_mail(self.mailbox(), error).map(|_| Resumed::Taken)?,
        };
        let mut loan = Loan::new(receipt.clone(), self.with_bare_words_known(blocks));
        loan.renewal = renewal;
        self.request =
            if resumed == Resumed::Taken { Request::With(loan) } else { Request::WithoutMail };
        Ok(resumed)
    }

    /// A block that was saved as its site and its text does not say whether it is bare.
    fn with_bare_words_known(&self, mut blocks: Vec<Block>) -> Vec<Block> {
        for block in blocks.iter_mut().filter(|_| self.mailbox().delivers_bare_words()) {
            block.bare |= block.site == Site::PendingUser && !block.text.contains("[drift-guard");
        }
        blocks
    }

    /// Whether the blocks of a saved receipt belong in the transcript. If not, take them out before
    /// the next [`take`](Self::take): their mail comes again, or has another fate. A store that is
    /// down is an error here.
    pub fn was_read(&self, receipt: &Receipt) -> Result<bool> {
        Ok(self.mailbox().was_read(receipt)?)
    }

    /// For a hook that runs in a new process at each event. Leaves the mail in flight for as long
    /// as the mailbox's coding agent runs, with a note of what will show that the model has read it.
    ///
    /// If the store fails, the request is still under way here.
    pub fn park(&mut self, note: impl Into<String>) -> Result<()> {
        let Request::With(loan) = &self.request else { return Ok(()) };
        let placements = self.new_placements().to_vec();
        let (receipt, blocks) = (loan.receipt.clone(), loan.blocks.clone());
        self.mailbox().park(&Parked { receipt, blocks, placements, note: note.into() }, true)?;
        self.request = Request::Over;
        Ok(())
    }

    /// Makes the parked mail, if there is any, the request under way, and returns its note. This only
    /// reads. Report the request, or else drop this value, which leaves the mail parked.
    pub fn unpark(&mut self) -> Result<Option<String>> {
        self.give_up();
        let Some(Parked { receipt, blocks, note, .. }) = self.mailbox().parked()? else {
            return Ok(None);
        };
        let mut loan = Loan::new(receipt, blocks);
        loan.is_parked = true;
        self.request = Request::With(loan);
        Ok(Some(note))
    }
}
