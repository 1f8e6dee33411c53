//! The agent's side.

use super::{Access, Mailbox};
use crate::message::check_label;
use crate::report::Part;
use crate::rules::Ending;
use crate::{Batch, HandBack, Message, Receipt, Result, Settlement, TakeOptions};

const MAX_HOLDER_BYTES: usize = 1024;

/// What became of the mail that was pending when a run ended.
#[derive(Debug)]
#[must_use = "returned mail is no longer in the mailbox"]
#[non_exhaustive]
pub enum Leftovers {
    /// This many messages, perhaps none, wait for the next run.
    Held(usize),
    /// These messages, perhaps none, are now the caller's.
    Returned(Vec<Message>),
    /// Put this batch into one more turn, and commit it.
    Wake(Batch),
    /// Only for options that ask for it. Outside the public contract.
    #[doc(hidden)]
    Lent(HandBack),
}

impl Mailbox {
    /// Lends the mail for one boundary: the user's and urgent mail first, and no more than fits the budget.
    ///
    /// Returns `None` if there is nothing to say, or if another batch is still in flight.
    #[inline]
    pub fn take(&self) -> Result<Option<Batch>> {
        if self.0.backend.is_known_empty() { Ok(None) } else { self.take_by_policy() }
    }

    /// Apart from `take`, so that what is inlined into the agent's loop is only the test.
    #[cold]
    fn take_by_policy(&self) -> Result<Option<Batch>> {
        self.take_with(&TakeOptions::new())
    }

    /// As [`take`](Self::take), with what the taker knows about this boundary.
    pub fn take_with(&self, options: &TakeOptions) -> Result<Option<Batch>> {
        check_holder(options)?;
        let has_news = options.at_prompt || options.lasting_budget.is_some();
        if self.0.backend.is_known_empty() && !has_news {
            return Ok(None);
        }
        let taken = self.transact(Access::Take, |txn| txn.take(options))?;
        Ok(taken.map(|taken| Batch::new(self.clone(), taken, options.clone())))
    }

    /// Marks a [detached](Batch::detach) batch delivered, now that its receipt is known to be saved.
    ///
    /// It is safe to repeat, works after the lease has run out, and ignores a receipt from any
    /// other mailbox, an earlier one of the same name included.
    pub fn settle(&self, receipt: &Receipt) -> Result<Settlement> {
        self.transact(Access::Read, |txn| txn.settle(receipt, Part::All, &[]))
    }

    /// Returns a [detached](Batch::detach) batch to the front, now that it is known not to be saved.
    pub fn release(&self, receipt: &Receipt) -> Result<()> {
        self.transact(Access::Write, |txn| txn.release(receipt.claim))
    }

    /// Applies the policy's `leftover` setting. Call it when the model has given its answer.
    pub fn end_run(&self) -> Result<Leftovers> {
        self.end_run_with(&TakeOptions::new())
    }

    /// As [`end_run`](Self::end_run), with options for the batch of a wake.
    pub fn end_run_with(&self, options: &TakeOptions) -> Result<Leftovers> {
        check_holder(options)?;
        let options = options.clone().without_tool_result();
        Ok(match self.transact(Access::Take, |txn| txn.end_run(&options))? {
            Ending::Held(count) => Leftovers::Held(count),
            Ending::Returned(messages) => Leftovers::Returned(messages),
            Ending::Lent(lent) => Leftovers::Lent(HandBack::new(self.clone(), lent)),
            Ending::Wake(taken) => Leftovers::Wake(Batch::new(self.clone(), *taken, options)),
        })
    }

    /// For a runtime that cannot extend a run: whether its host should start another, under
    /// `leftover = wake`. This counts the wake, and takes nothing: the run's adapter delivers the mail.
    pub fn claim_wake(&self) -> Result<bool> {
        self.transact(Access::Take, |txn| txn.claim_wake())
    }

    /// Ends a row of wakes, since a new run begins. Outside the public contract.
    #[doc(hidden)]
    pub fn reset_wakes(&self) -> Result<()> {
        self.transact(Access::Read, |txn| {
            txn.head.wakes_in_a_row = 0;
            Ok(())
        })
    }

    /// Hands back all pending mail, oldest first. The mailbox stays open.
    pub fn drain(&self) -> Result<Vec<Message>> {
        self.transact(Access::Write, |txn| txn.drain())
    }

    /// As [`drain`](Self::drain), in two steps, so that a host that fails in between loses nothing.
    pub fn hand_back(&self) -> Result<HandBack> {
        let lent =
            self.transact(Access::Write, |txn| txn.catch_up().and_then(|()| txn.lend_pending()))?;
        Ok(HandBack::new(self.clone(), lent))
    }

    /// As [`hand_back`](Self::hand_back), with the mail in flight. The commit removes the mailbox,
    /// unless new mail has come. Outside the public contract.
    #[doc(hidden)]
    pub fn hand_back_to_remove(&self) -> Result<HandBack> {
        let lent = self.transact(Access::Write, |txn| {
            txn.recall_all()?;
            txn.catch_up()?;
            txn.lend_pending()
        })?;
        Ok(HandBack::new(self.clone(), lent.removing_mailbox()))
    }

    /// Refuses all further mail, wakes whoever waits, and hands back what is pending.
    ///
    /// A batch in flight can still be committed. If it is dropped instead, its mail is pending
    /// again, and another `close` hands it back.
    pub fn close(&self) -> Result<Vec<Message>> {
        self.transact(Access::Write, |txn| txn.close())
    }

    pub(crate) fn end(&self) -> Result<Vec<Message>> {
        self.transact(Access::Write, |txn| txn.end())
    }
}

pub(super) fn check_holder(options: &TakeOptions) -> Result<()> {
    options
        .holder
        .as_deref()
        .map_or(Ok(()), |holder| check_label("holder", holder, MAX_HOLDER_BYTES))
}
