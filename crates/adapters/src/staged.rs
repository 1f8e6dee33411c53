//! Mail that has been taken for a boundary, and is not yet committed.

use drift_guard_core::store::Parked;
use drift_guard_core::{
    self as core, Batch, Block, HandBack, Leftovers, Mailbox, Receipt, TakeOptions,
};

use crate::record::NewPlacements;
use crate::{Edit, Outcome, Result};

/// A boundary whose mail, if it had any, is in the transcript but not yet committed.
///
/// Save or send the transcript, then [`commit`](Self::commit). Dropping this returns the mail to
/// the front of its mailbox, so throw the edited transcript away with it.
#[derive(Debug)]
#[must_use = "unless it is committed, the mail returns to its mailbox"]
pub struct Staged {
    pub(crate) outcome: Outcome,
    pub(crate) batch: Option<Batch>,
    pub(crate) edits: Vec<Edit>,
    /// How many of the edits, the first, removed look-alikes. They are never undone.
    pub(crate) removals: usize,
    /// For put-back: recorded in the same transaction as the commit.
    pub(crate) record: Option<NewPlacements>,
    /// The loan of [`Outcome::Returned`] mail, until the caller is sure to get it.
    pub(crate) returning: Option<HandBack>,
}

impl Staged {
    pub(crate) fn nothing(outcome: Outcome) -> Self {
        Self { outcome, batch: None, edits: Vec::new(), removals: 0, record: None, returning: None }
    }

    fn of(batch: Batch) -> Self {
        let (messages, waiting, blocks) = (batch.len(), batch.waiting(), batch.blocks());
        Self { batch: Some(batch), ..Self::nothing(Outcome::Placed { messages, waiting, blocks }) }
    }

    /// What was placed, or why nothing was.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// The edits that were made, for a caller that holds the transcript in another form too.
    /// See [`json_text::splice`](crate::json_text::splice).
    pub fn edits(&self) -> &[Edit] {
        &self.edits
    }

    pub(crate) fn blocks_mut(&mut self) -> &mut [Block] {
        match &mut self.outcome {
            Outcome::Placed { blocks, .. } => blocks,
            _ => &mut [],
        }
    }

    /// Marks the mail delivered, which here means handed over: it is for the caller to send the
    /// request. If the store fails, keep the transcript: the mailbox's next call finishes the commit.
    pub fn commit(self) -> Result<Outcome> {
        commit(self.batch, self.record)?;
        Ok(self.outcome)
    }

    /// As [`commit`](Self::commit), but a failure of the store is only logged.
    pub fn finish(self) -> Outcome {
        warn_if_owed(commit(self.batch, self.record));
        self.outcome
    }

    /// As [`finish`](Self::finish).
    ///
    /// # Cancel safety
    ///
    /// Once polled, the commit goes through. Dropped before that, the mail returns.
    pub async fn finish_async(self) -> Outcome {
        match (self.batch, self.record) {
            (None, _) => {}
            (Some(batch), None) => warn_if_owed(batch.commit_async().await),
            (batch, Some(new)) => {
                let mailbox = new.record.mailbox.clone();
                warn_if_owed(mailbox.offload(move |_| commit(batch, Some(new))).await);
            }
        }
        self.outcome
    }

    /// Leaves the mail in flight, for a runtime that saves its transcript later. Keep the receipt
    /// with the transcript, and [settle](Mailbox::settle) it before the next take.
    ///
    /// For a [`PutBack`](crate::PutBack) this does I/O: the mailbox keeps the blocks' places, and
    /// records them when the receipt is settled. If the store fails, the mail returns instead.
    #[must_use = "without the receipt, the mail is repeated"]
    pub fn detach(self) -> (Outcome, Option<Receipt>) {
        if let (Some(batch), Some(NewPlacements { record, placements })) =
            (&self.batch, self.record)
        {
            let (receipt, blocks, note) = (batch.receipt(), Vec::new(), String::new());
            let parked = record.mailbox.park(&Parked { receipt, blocks, placements, note }, false);
            if let Err(core::Error::Store(error)) = parked {
                return (Outcome::StoreDown(error), None);
            }
        }
        (self.outcome, self.batch.map(Batch::detach))
    }
}

fn commit(batch: Option<Batch>, new: Option<NewPlacements>) -> core::Result<()> {
    let Some(batch) = batch else { return Ok(()) };
    batch.commit_recording(new.map(NewPlacements::remember).unwrap_or_default()).map(drop)
}

fn warn_if_owed<T>(commit: core::Result<T>) {
    if let Err(error) = commit {
        tracing::warn!(target: "drift_guard", %error, "mail was placed; its commit waits for the mailbox's next call");
    }
}

/// Which of its two questions a loop asks of its mailbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Occasion {
    Step,
    End,
}

impl Occasion {
    pub fn take(self, mailbox: &Mailbox, options: &TakeOptions) -> Result<Staged> {
        let taken = match self {
            Self::Step => mailbox
                .take_with(options)
                .map(|batch| batch.map_or(Staged::nothing(Outcome::NoMail), Staged::of)),
            Self::End => mailbox.end_run_with(options).map(|leftovers| match leftovers {
                Leftovers::Wake(batch) => Staged::of(batch),
                Leftovers::Returned(messages) => Staged::nothing(Outcome::Returned(messages)),
                Leftovers::Lent(loan) => {
                    let staged = Staged::nothing(Outcome::Returned(loan.messages()));
                    Staged { returning: Some(loan), ..staged }
                }
                Leftovers::Held(count) => Staged::nothing(Outcome::Held(count)),
                _ => Staged::nothing(Outcome::NoMail),
            }),
        };
        taken.or_else(|error| go_on_without_mail(mailbox, error))
    }

    /// Mail to return is only lent until the caller is back from its wait, so a cancelled call
    /// leaves it pending.
    pub async fn take_async(self, mailbox: &Mailbox, options: TakeOptions) -> Result<Staged> {
        let take = move |mailbox: &Mailbox| self.take(mailbox, &options.lending_returns());
        let mut staged = mailbox.offload(take).await?;
        if staged.returning.take().map(HandBack::commit_later).is_some() {
            mailbox.flush_soon();
        }
        Ok(staged)
    }
}

/// A store's failure must not stop the agent; any other error is the caller's mistake.
pub(crate) fn go_on_without_mail(mailbox: &Mailbox, error: core::Error) -> Result<Staged> {
    let core::Error::Store(error) = error else { return Err(error.into()) };
    tracing::warn!(target: "drift_guard", mailbox = mailbox.name(), %error, "the store is down; this boundary has no mail");
    Ok(Staged::nothing(Outcome::StoreDown(error)))
}
