//! The moments of a request, and what each does with its mail.

use std::mem;

use drift_guard_core::report::Report;
use drift_guard_core::store::Placement;
use drift_guard_core::{Block, Entry, HandBack, Kind, Mailbox, Receipt, Site, TakeOptions};
use serde_json::Value;

use super::failure::Failure;
use super::loan::Loan;
use super::renewal::Renewal;
use crate::json::Json;
use crate::record::{NewPlacements, Record};
use crate::staged::Occasion;
use crate::{Edit, Outcome, Result, Staged};

/// One conversation's mail, from before each model request until the model has answered it.
///
/// A message is delivered when the working model has begun to answer a request that held it whole.
/// An adapter reports these moments, and this does the rest: it holds the batch and renews its
/// lease, goes on through an outage of the store, marks mail that is old or may be a repeat, and
/// keeps a message that the provider refuses from stopping the agent.
///
/// | moment | with a [`BoundaryHook`](crate::BoundaryHook) | placing the blocks yourself |
/// |---|---|---|
/// | before a request | [`before`](Self::before) | [`take`](Self::take) |
/// | what is really sent | [`check`](Self::check) | [`sent`](Self::sent) |
/// | the model began to answer | [`answered`](Self::answered) | the same |
/// | there was no answer | [`failed`](Self::failed) | the same |
/// | the run has its answer | [`end_run`](Self::end_run) | [`end`](Self::end) |
/// | the run stopped without one | [`stop`](Self::stop) | the same |
///
/// ```
/// use drift_guard_adapters::{Delivery, Failure, wire::Format};
/// use drift_guard_core::{Fate, Mailbox, Message};
/// use serde_json::json;
///
/// let mailbox = Mailbox::default();
/// let seq = mailbox.send(Message::new("pm", "be brief"))?.seq();
/// let mut delivery = Delivery::new(mailbox.clone());
/// let mut messages = json!([{"role": "user", "content": "hi"}]);
///
/// delivery.before(&Format::OpenAiChat, &mut messages)?;
/// delivery.failed(Failure::of_status(500, "overloaded"));
/// assert_eq!(mailbox.fate(seq)?, Some(Fate::Pending));
///
/// delivery.before(&Format::OpenAiChat, &mut messages)?;
/// delivery.answered();
/// assert_eq!(mailbox.fate(seq)?, Some(Fate::Delivered));
/// assert_eq!(messages[0]["content"], "hi\n[drift-guard site=pending_user]\n- from pm: be brief");
/// # Ok::<(), drift_guard_adapters::Error>(())
/// ```
///
/// Report every request, also one with no mail: that is how the mailbox learns whether mail or
/// something else is being refused. A request that is never reported, because this value is dropped
/// or its process dies, counts as [`Failure::InDoubt`].
///
/// The calls that take mail block on a shared mailbox, and have `*_async` twins. The reports never
/// fail, and under tokio never block.
#[derive(Debug)]
pub struct Delivery {
    pub(super) record: Record,
    options: TakeOptions,
    pub(super) request: Request,
    pub(super) in_run: bool,
    pub(super) edits: Vec<Edit>,
    marks_every_return: bool,
    defers: bool,
    /// Whether the caller has placed blocks after tools, where no call of ours saw their output.
    took_after_tools: bool,
    process: u32,
}

/// The latest request.
#[derive(Debug, Default)]
pub(super) enum Request {
    /// It is under way with no new mail, or was prepared by another `Delivery`.
    WithoutMail,
    With(Loan),
    /// The loan is over, but its blocks may still be in the caller's transcript.
    Failed(Option<Loan>),
    #[default]
    Over,
}

/// What a request ends with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum At {
    /// A new prompt. Join the blocks to its text: some servers refuse two user messages in a row.
    Prompt,
    /// The results of a tool batch.
    Tools,
    /// Results that cannot hold text, or anything else in the middle of a run.
    NoResult,
    /// The model's last answer: the run was started only for mail. The blocks make a new turn.
    Answer,
}

impl Delivery {
    /// This does no I/O.
    pub fn new(mailbox: Mailbox) -> Self {
        Self {
            record: Record::new(mailbox, String::new()),
            options: TakeOptions::new(),
            request: Request::WithoutMail,
            in_run: false,
            edits: Vec::new(),
            marks_every_return: false,
            defers: false,
            took_after_tools: false,
            process: std::process::id(),
        }
    }

    /// Names the conversation, in at most 1,024 bytes. Put-back keeps each name's blocks apart, and
    /// a conversation that is resumed after a crash gets its mail without waiting for the lease. A
    /// name must have one request under way at a time.
    #[must_use]
    pub fn conversation(mut self, name: impl Into<String>) -> Self {
        self.record = Record::new(self.mailbox().clone(), name.into());
        self
    }

    /// Sets a site, a budget or a wording, or what the runtime cannot do at the end of a run.
    #[must_use]
    pub fn options(mut self, options: TakeOptions) -> Self {
        self.options = options;
        self
    }

    /// For a runtime that keeps a block in its history even if its request failed, and gives no way
    /// to take it out: mail that comes again is always marked as a possible repeat.
    #[must_use]
    pub fn marking_every_return(mut self) -> Self {
        self.marks_every_return = true;
        self
    }

    /// Reports do no I/O: the caller flushes the mailbox. Outside the public contract.
    #[doc(hidden)]
    #[must_use]
    pub fn deferring(mut self) -> Self {
        self.defers = true;
        self
    }

    /// One more for the same conversation. The two share the blocks that they last knew of, which
    /// they put back while the store is down. Outside the public contract.
    #[doc(hidden)]
    #[must_use]
    pub fn another(&self) -> Self {
        let mut other = Self::new(self.mailbox().clone());
        other.record = self.record.clone();
        other
    }

    /// Its mailbox.
    pub fn mailbox(&self) -> &Mailbox {
        &self.record.mailbox
    }

    /// The new blocks of the request under way, in the order in which they stand in it.
    pub fn blocks(&self) -> &[Block] {
        self.loan().map_or(&[], |loan| &loan.blocks)
    }

    /// The messages in the block at `index` of [`blocks`](Self::blocks), in arrival order, as they
    /// were sent: for a chat UI to show in place of the block. Their attachments have no content.
    /// There are none after a [`resume`](Self::resume) or an [`unpark`](Self::unpark).
    pub fn entries(&self, index: usize) -> &[Entry] {
        self.loan().and_then(|loan| loan.entries.get(index)).map_or(&[], Vec::as_slice)
    }

    /// The one of the blocks that holds mail from the user, to show to the runtime's input guards.
    pub fn users_block(&self) -> Option<&Block> {
        self.loan().filter(|loan| loan.has_users_mail)?.blocks.last()
    }

    /// The receipt of those blocks.
    pub fn receipt(&self) -> Option<&Receipt> {
        self.loan().map(|loan| &loan.receipt)
    }

    fn loan(&self) -> Option<&Loan> {
        if let Request::With(loan) = &self.request { Some(loan) } else { None }
    }

    pub(super) fn loan_mut(&mut self) -> Option<&mut Loan> {
        if let Request::With(loan) = &mut self.request { Some(loan) } else { None }
    }

    /// Takes the mail for a request. Put every one of the outcome's [blocks](Outcome::blocks) in it.
    pub fn take(&mut self, at: At) -> Result<Outcome> {
        if let Some(wake) = self.waking() {
            return Ok(wake);
        }
        let options = self.options_at(at);
        Ok(self.hold(Occasion::Step.take(self.mailbox(), &options)?))
    }

    /// As [`take`](Self::take).
    ///
    /// # Cancel safety
    ///
    /// The mail is pending.
    pub async fn take_async(&mut self, at: At) -> Result<Outcome> {
        if let Some(wake) = self.waking() {
            return Ok(wake);
        }
        let options = self.options_at(at);
        Ok(self.hold(Occasion::Step.take_async(self.mailbox(), options).await?))
    }

    /// The mail of a wake, if its request is the next. It is given once.
    pub(super) fn waking(&mut self) -> Option<Outcome> {
        let loan = self.loan_mut()?;
        let (messages, waiting) = loan.unsent_wake.take()?;
        Some(Outcome::Placed { messages, waiting, blocks: loan.blocks.clone() })
    }

    fn options_at(&mut self, at: At) -> TakeOptions {
        self.took_after_tools |= at == At::Tools;
        // After a failure, and no `stop`, this is the same prompt again.
        let is_retry = self.in_run && matches!(self.request, Request::Failed(_));
        let options = self.next_request(at == At::Prompt && !is_retry);
        match at {
            At::Tools => options,
            At::Answer => options.without_tool_result().needing_block(),
            _ => options.without_tool_result(),
        }
    }

    /// Ends a request that was never reported, and gives the options for the next.
    pub(super) fn next_request(&mut self, has_new_prompt: bool) -> TakeOptions {
        self.give_up();
        self.in_run = true;
        self.own_options().reported(has_new_prompt)
    }

    pub(super) fn own_options(&self) -> TakeOptions {
        match self.record.conversation.as_str() {
            "" => self.options.clone(),
            name => self.options.clone().holder(name),
        }
    }

    /// Makes what was taken the request under way.
    pub(super) fn hold(&mut self, Staged { outcome, batch, edits, record, .. }: Staged) -> Outcome {
        self.request = batch.map_or(Request::WithoutMail, |batch| {
            let is_users = |entry: &Entry| entry.message.kind() == Kind::User;
            let has_users_mail = batch.entries().any(is_users);
            let mut entries = vec![Vec::new(); outcome.blocks().len()];
            for entry in batch.entries() {
                let block = if is_users(entry) { entries.last_mut() } else { entries.first_mut() };
                block.into_iter().for_each(|block| block.push(entry.clone()));
            }
            let (lease, receipt) = (batch.lease(), batch.detach());
            let mut loan = Loan::new(receipt.clone(), outcome.blocks().to_vec());
            loan.renewal = Some(Renewal::start(self.mailbox().clone(), receipt, lease));
            (loan.has_users_mail, loan.entries, loan.record) = (has_users_mail, entries, record);
            Request::With(loan)
        });
        self.edits = edits;
        outcome
    }

    /// Sets what to record for put-back once the blocks are delivered.
    #[cfg_attr(not(feature = "rig"), allow(dead_code))]
    pub(crate) fn record_on_answer(&mut self, new: NewPlacements) {
        if let Some(loan) = self.loan_mut() {
            loan.record = Some(new);
        }
    }

    pub(crate) fn new_placements(&self) -> &[Placement] {
        self.loan().and_then(|loan| loan.record.as_ref()).map_or(&[], |new| &new.placements)
    }

    /// Shows what is really being sent, and returns the blocks that are not whole in it: a runtime
    /// may have clipped, cleared or summarised them. Unless they are put in again and this is called
    /// once more, their mail is not delivered by this request. Only a block's text counts, and not
    /// its images.
    ///
    /// `request` is any JSON that has the request's texts as strings. After [`take`](Self::take),
    /// give only what follows the model's last turn, since an earlier block may read the same.
    /// [Bare words](Block::bare) count only as whole lines, and not in a message whose role shows that
    /// it is a tool's. So give such messages with their roles.
    ///
    /// After a failure, this says that the same request is being tried again.
    pub fn sent(&mut self, request: &Value) -> Vec<Block> {
        self.sent_in(request.into())
    }

    #[doc(hidden)]
    pub fn sent_in(&mut self, request: Json<'_>) -> Vec<Block> {
        self.request = match mem::take(&mut self.request) {
            Request::Failed(Some(loan)) => Request::With(loan),
            Request::Failed(None) => Request::WithoutMail,
            other => other,
        };
        self.loan_mut().map(|loan| loan.missing_from(request)).unwrap_or_default()
    }

    /// Under `look_alikes = remove`, takes out of a tool's `output` whatever looks like a block of
    /// mail, and logs and counts each. Returns how many there were. It never blocks.
    ///
    /// Call it after [`take`](Self::take) on each result that the model has yet to see, before you
    /// place the blocks, and keep what it leaves. [`before`](Self::before) does this itself.
    pub fn remove_look_alikes(&self, output: &mut String) -> usize {
        crate::remove_look_alikes_before(self.blocks(), self.mailbox(), output)
    }

    /// Says that one of the runtime's guards, such as a redaction, rewrote a block. The new text now
    /// counts as that mail.
    pub fn rewritten(&mut self, old: &str, new: &str) {
        self.loan_mut().into_iter().for_each(|loan| loan.rewrite(old, new));
        if old != new && self.mailbox().removes_look_alikes() && self.new_placements().is_empty() {
            self.mailbox().report(Report::Rewritten(Block::new(Site::Auto, new)));
        }
    }

    /// Says that the working model has begun to answer: not a summariser, and not an error that the
    /// runtime dressed as an answer. The blocks that were whole are delivered. It is safe to repeat.
    pub fn answered(&mut self) {
        if self.took_after_tools {
            self.mailbox().warn_unless_searched();
        }
        match mem::take(&mut self.request) {
            Request::With(loan) => self.report(loan.into_report()),
            Request::WithoutMail => self.report(Report::AnsweredWithoutMail),
            // A retry that was not shown to us, which may or may not have held the mail.
            Request::Failed(Some(loan)) => self.report(Report::InDoubtAfterAll(loan.receipt)),
            reported => self.request = reported,
        }
    }

    /// Says that the request got no answer. Its mail is pending again. Only the first failure of a
    /// request counts. For a retry, call [`before`](Self::before) or [`sent`](Self::sent) again.
    pub fn failed(&mut self, failure: Failure) {
        let (reason, by_guard) = match &failure {
            Failure::Refused(reason) => (Some(reason.clone()), false),
            Failure::Guarded(reason) => (Some(reason.clone()), true),
            _ => (None, false),
        };
        self.request = match mem::take(&mut self.request) {
            Request::With(mut loan) => {
                loan.renewal = None;
                let receipt = loan.receipt.clone();
                if failure == Failure::InDoubt || self.marks_every_return {
                    self.mailbox().report(Report::InDoubt(receipt.clone()));
                }
                // Of two blocks, the user's is the one in a role that a server may not allow there.
                let site =
                    loan.blocks.last().filter(|_| !by_guard).map_or(Site::Auto, |it| it.site);
                self.report(match reason {
                    Some(reason) => Report::Refused(receipt, site, reason),
                    None => Report::Unread(receipt),
                });
                Request::Failed(Some(loan))
            }
            Request::WithoutMail => {
                if reason.is_some() {
                    self.report(Report::RefusedWithoutMail);
                }
                Request::Failed(None)
            }
            reported => reported,
        };
    }

    /// Applies the policy's `leftover` setting, once the model has given its answer. The outcome is
    /// [`Held`](Outcome::Held), [`Returned`](Outcome::Returned), or for a wake
    /// [`Placed`](Outcome::Placed): go on with the run. Its next [`take`](Self::take) or
    /// [`before`](Self::before) gives these blocks, unless you place them and report the request yourself.
    pub fn end(&mut self) -> Result<Outcome> {
        let options = self.next_request(false);
        Ok(self.hold_ending(Occasion::End.take(self.mailbox(), &options)?))
    }

    /// As [`end`](Self::end).
    ///
    /// # Cancel safety
    ///
    /// The mail is pending.
    pub async fn end_async(&mut self) -> Result<Outcome> {
        let options = self.next_request(false);
        Ok(self.hold_ending(Occasion::End.take_async(self.mailbox(), options).await?))
    }

    /// As [`end`](Self::end), with returned mail only lent. Outside the public contract.
    #[doc(hidden)]
    pub fn end_lending(
        &mut self,
        limits: impl FnOnce(TakeOptions) -> TakeOptions,
    ) -> Result<(Outcome, Option<HandBack>)> {
        let options = limits(self.next_request(false)).lending_returns();
        let mut staged = Occasion::End.take(self.mailbox(), &options)?;
        let returning = staged.returning.take();
        Ok((self.hold_ending(staged), returning))
    }

    pub(super) fn hold_ending(&mut self, staged: Staged) -> Outcome {
        self.in_run = staged.batch.is_some();
        if let Outcome::Placed { messages, waiting, .. } = staged.outcome {
            let outcome = self.hold(staged);
            self.loan_mut().into_iter().for_each(|it| it.unsent_wake = Some((messages, waiting)));
            return outcome;
        }
        self.edits = staged.edits;
        staged.outcome
    }

    /// Says that the run is over and cannot go on: it failed, met a limit, or ended on a tool. All
    /// mail waits for the next.
    pub fn stop(&mut self) {
        self.give_up();
        self.in_run = false;
        self.report(Report::RunEnded);
    }

    /// Says that the next request brings a new prompt, in a runtime that does not show where a run
    /// ends.
    pub fn begin_run(&mut self) {
        self.in_run = false;
    }

    /// Says that the run began before this value was made, so that [`before`](Self::before) does
    /// not take a result with no room for text for a new prompt.
    pub fn continue_run(&mut self) {
        self.in_run = true;
    }

    /// Says that the conversation was cleared. Its blocks are no longer put back, and the mail that
    /// is waiting says that it is from before.
    pub fn reset(&mut self) {
        self.give_up();
        self.in_run = false;
        self.record.forget_copy();
        self.report(Report::Reset(self.record.conversation.clone()));
    }

    /// Ends a loan that has had no report.
    pub(super) fn give_up(&mut self) {
        match self.loan().map(|loan| loan.unsent_wake.is_some()) {
            Some(true) => self.failed(Failure::Unread),
            Some(false) => self.failed(Failure::InDoubt),
            None => {}
        }
    }

    pub(super) fn report(&self, report: Report) {
        self.mailbox().report(report);
        if !self.defers {
            self.mailbox().flush_soon();
        }
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        // A parked batch outlives this value, and a forked child's copy is not the request's owner.
        let is_ours = self.loan().is_some_and(|loan| !loan.is_parked);
        if is_ours && self.process == std::process::id() {
            self.defers = false;
            self.give_up();
        }
    }
}
