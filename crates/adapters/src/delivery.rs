//! Take, place, commit: written once for every adapter.

use drift_guard_core::store::Placement;
use drift_guard_core::{self as core, Batch, Block, Leftovers, Mailbox, Receipt, TakeOptions};
use serde_json::Value;

use crate::put_back::Journal;
use crate::{Boundary, BoundaryHook, Edit, Error, Outcome, Result, Skip, edit};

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
    /// For put-back: recorded in the same transaction as the commit.
    pub(crate) record: Option<(Journal, Vec<Placement>)>,
}

impl Staged {
    pub(crate) fn nothing(outcome: Outcome) -> Self {
        Self { outcome, batch: None, edits: Vec::new(), record: None }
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

    /// Marks the mail delivered. If the store fails, keep the transcript: the mailbox's next call
    /// finishes the commit first.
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
            (Some(batch), Some((journal, placements))) => {
                let mailbox = journal.mailbox.clone();
                warn_if_owed(mailbox.offload(move |_| journal.commit(batch, placements)).await);
            }
        }
        self.outcome
    }

    /// Leaves the mail in flight, for a runtime that saves its transcript later. Keep the receipt
    /// with the transcript, and [settle](Mailbox::settle) it before the next take. This is
    /// not for [`PutBack`](crate::PutBack), whose record is written by the commit.
    #[must_use = "without the receipt, the mail is repeated"]
    pub fn detach(self) -> (Outcome, Option<Receipt>) {
        (self.outcome, self.batch.map(Batch::detach))
    }
}

fn commit(batch: Option<Batch>, record: Option<(Journal, Vec<Placement>)>) -> core::Result<()> {
    match (batch, record) {
        (None, _) => Ok(()),
        (Some(batch), None) => batch.commit().map(drop),
        (Some(batch), Some((journal, placements))) => journal.commit(batch, placements),
    }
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
    /// The options for a take at `boundary`, or why there is to be none.
    pub fn options(
        self,
        hook: &(impl BoundaryHook + ?Sized),
        boundary: Boundary,
        options: TakeOptions,
    ) -> Result<TakeOptions, Skip> {
        match (boundary, self) {
            (Boundary::Skip(skip), _) => Err(skip),
            (Boundary::End, Self::Step) => Err(Skip::ModelSpokeLast),
            (Boundary::AfterTools, _) => Ok(hook.options(boundary, options)),
            _ => Ok(hook.options(boundary, options.without_tool_result())),
        }
    }

    /// A wake has no tool result to join, even if the run ended on one.
    fn view(self, boundary: Boundary) -> Boundary {
        match (self, boundary) {
            (Self::End, Boundary::AfterTools) => Boundary::Prompt,
            _ => boundary,
        }
    }

    pub fn take(self, mailbox: &Mailbox, options: &TakeOptions) -> Result<Staged> {
        let taken = match self {
            Self::Step => mailbox
                .take_with(options)
                .map(|batch| batch.map_or(Staged::nothing(Outcome::NoMail), Staged::of)),
            Self::End => mailbox.end_run_with(options).map(|leftovers| match leftovers {
                Leftovers::Wake(batch) => Staged::of(batch),
                Leftovers::Returned(messages) => Staged::nothing(Outcome::Returned(messages)),
                Leftovers::Held(count) => Staged::nothing(Outcome::Held(count)),
                _ => Staged::nothing(Outcome::NoMail),
            }),
        };
        taken.or_else(|error| go_on_without_mail(mailbox, error))
    }

    pub async fn take_async(self, mailbox: &Mailbox, options: TakeOptions) -> Result<Staged> {
        let take = move |mailbox: &Mailbox| {
            self.take(mailbox, &options).map(|staged| Unclaimed(mailbox.clone(), staged))
        };
        Ok(mailbox.offload(take).await?.claim())
    }
}

/// A store's failure must not stop the agent; any other error is the caller's mistake.
pub(crate) fn go_on_without_mail(mailbox: &Mailbox, error: core::Error) -> Result<Staged> {
    let core::Error::Store(error) = error else { return Err(error.into()) };
    tracing::warn!(target: "drift_guard", mailbox = mailbox.name(), %error, "the store is down; this boundary has no mail");
    Ok(Staged::nothing(Outcome::StoreDown(error)))
}

/// The result of a take on its way to an async caller, who may have been cancelled meanwhile.
/// A batch returns by itself, but returned mail has left the mailbox and must be sent again.
struct Unclaimed(Mailbox, Staged);

impl Unclaimed {
    fn claim(&mut self) -> Staged {
        std::mem::replace(&mut self.1, Staged::nothing(Outcome::NoMail))
    }
}

impl Drop for Unclaimed {
    fn drop(&mut self) {
        let Outcome::Returned(messages) = self.claim().outcome else { return };
        for error in messages.into_iter().filter_map(|message| self.0.try_send(message).err()) {
            tracing::error!(target: "drift_guard", mailbox = self.0.name(), %error, "a message returned to a cancelled call is lost");
        }
    }
}

pub(crate) fn stage(
    hook: &(impl BoundaryHook + ?Sized),
    occasion: Occasion,
    mailbox: &Mailbox,
    transcript: &mut Value,
    options: TakeOptions,
) -> Result<Staged> {
    let boundary = occasion.view(hook.boundary(transcript)?);
    match occasion.options(hook, boundary, options) {
        Ok(options) => place(hook, boundary, occasion.take(mailbox, &options)?, transcript),
        Err(skip) => Ok(Staged::nothing(Outcome::Skipped(skip))),
    }
}

pub(crate) async fn stage_async(
    hook: &(impl BoundaryHook + ?Sized),
    occasion: Occasion,
    mailbox: &Mailbox,
    transcript: &mut Value,
    options: TakeOptions,
) -> Result<Staged> {
    let boundary = occasion.view(hook.boundary(transcript)?);
    match occasion.options(hook, boundary, options) {
        Ok(options) => {
            place(hook, boundary, occasion.take_async(mailbox, options).await?, transcript)
        }
        Err(skip) => Ok(Staged::nothing(Outcome::Skipped(skip))),
    }
}

pub(crate) fn place(
    hook: &(impl BoundaryHook + ?Sized),
    boundary: Boundary,
    mut staged: Staged,
    transcript: &mut Value,
) -> Result<Staged> {
    if let Outcome::Placed { blocks, .. } = &staged.outcome {
        staged.edits = hook.place(transcript, boundary, blocks)?;
        if staged.edits.is_empty() {
            let problem = format!("the {} adapter found no place for the mail", hook.name());
            return Err(Error::malformed("", problem));
        }
        edit::apply(&staged.edits, transcript)?;
    }
    Ok(staged)
}
