//! Looking at a mailbox without taking from it.

use super::{Access, Mailbox};
use crate::store::Placement;
use crate::{Entry, Fate, Message, Result, Seq, Status, Undeliverable, render};

impl Mailbox {
    /// All that [`peek`](Self::peek) would give, with nothing written. Outside the public contract.
    #[doc(hidden)]
    pub fn look_at_pending(&self) -> Result<Vec<Entry>> {
        self.transact(Access::Look, |txn| txn.peek(usize::MAX))
    }

    /// How many messages wait for a boundary.
    pub fn pending(&self) -> Result<usize> {
        self.transact(Access::Read, |txn| txn.catch_up().map(|()| txn.head.pending.messages))
    }

    /// Copies of the oldest `limit` pending messages.
    pub fn peek(&self, limit: usize) -> Result<Vec<Entry>> {
        self.transact(Access::Read, |txn| txn.peek(limit))
    }

    /// The depth, the counters and the policy, at one moment.
    pub fn status(&self) -> Result<Status> {
        self.transact(Access::Read, |txn| txn.status(self.name()))
    }

    /// Where a message is. `None` if there was no such message, or if `history` others have
    /// finished since it did, or if this handle sent it to a mailbox that has been removed since.
    pub fn fate(&self, seq: Seq) -> Result<Option<Fate>> {
        self.transact(Access::Read, |txn| self.own_fate(txn, seq))
    }

    /// A copy of a message that is pending or in flight, or that has finished and is still among
    /// the `log_bytes` that are kept.
    pub fn message(&self, seq: Seq) -> Result<Option<Message>> {
        self.transact(Access::Read, |txn| txn.message(seq))
    }

    /// The latest messages whose fate is [`Undeliverable`](Fate::Undeliverable), oldest first: up
    /// to 64, and no more than `max_bytes` of them.
    pub fn undeliverable(&self) -> Result<Vec<Undeliverable>> {
        self.transact(Access::Read, |txn| txn.undeliverable())
    }

    /// The number of the message that a send with this id would duplicate.
    pub fn seq_of(&self, id: &str) -> Result<Option<Seq>> {
        self.transact(Access::Read, |txn| txn.seq_of(id))
    }

    /// A few sentences for the system prompt that tell the model what mail is. With `tag` on, they
    /// name this mailbox's tag.
    pub fn system_note(&self) -> Result<String> {
        let tag = self.transact(Access::Take, |txn| Ok(txn.head.shown_tag()))?;
        Ok(render::system_note(tag.as_deref()))
    }

    /// The blocks recorded for `conversation`, oldest first. Outside the public contract.
    #[doc(hidden)]
    pub fn placements(&self, conversation: &str) -> Result<Vec<Placement>> {
        self.transact(Access::Read, |txn| {
            let mut placements = txn.placements(conversation)?;
            txn.add_images(&mut placements).map(|()| placements)
        })
    }

    /// Replaces anchors, given as old and new, among the blocks recorded for `conversation`.
    /// Outside the public contract.
    #[doc(hidden)]
    pub fn reanchor_placements(
        &self,
        conversation: &str,
        changes: &[(String, String)],
    ) -> Result<()> {
        self.transact(Access::Write, |txn| txn.reanchor(conversation, changes))
    }

    /// Drops the blocks recorded for `conversation`. Outside the public contract.
    #[doc(hidden)]
    pub fn forget_placements(&self, conversation: &str) -> Result<()> {
        self.transact(Access::Read, |txn| txn.forget(conversation))
    }
}
