//! The sender's side.

use std::borrow::Cow;
use std::time::Duration;

use super::{Access, Mailbox, trace};
use crate::rules::{Attempt, Patience, Txn};
use crate::store::{StoreResult, Topics};
use crate::waiting::{Look, Wait};
use crate::{Attachment, Message, Posted, Refusal, Result, Sent, Seq};

/// A try at sending that was not refused.
enum Tried {
    Posted(Posted),
    Full { block_timeout: Duration, next_change: Option<Duration> },
}

/// What the rules answered, the mailbox's epoch, and whether the message is past `max_hops`.
type Verdict = (Result<Attempt, Refusal>, u64, bool);

impl Mailbox {
    /// Queues a message, finds it a duplicate, or fails with [`Error::Refused`](crate::Error).
    ///
    /// It waits only when the mailbox is full under [`Overflow::Block`](crate::Overflow).
    pub fn send(&self, message: Message) -> Result<Sent> {
        Ok(self.post(message)?.sent)
    }

    /// As [`send`](Self::send), and also says whether the exchange looks like a loop. Use it where the
    /// sender is an agent, and show that agent the [`loop_note`](Posted::loop_note).
    pub fn post(&self, message: Message) -> Result<Posted> {
        self.offer(&message)?.map_or_else(|| self.start_send(message).block(), Ok)
    }

    /// As [`send`](Self::send), but a full mailbox refuses at once, even under `block`.
    pub fn try_send(&self, message: Message) -> Result<Sent> {
        Ok(self.try_post(message)?.sent)
    }

    /// As [`post`](Self::post), likewise. Outside the public contract.
    #[doc(hidden)]
    pub fn try_post(&self, message: Message) -> Result<Posted> {
        message.validate()?;
        self.attempt(&message, Patience::NeverWaits).map(Tried::at_once)
    }

    /// As [`send`](Self::send), but a wait also ends, as if its time had run out, once
    /// `keep_waiting` returns false. That is asked about every 50 ms: the place to check for Ctrl-C.
    pub fn send_while(&self, message: Message, keep_waiting: impl FnMut() -> bool) -> Result<Sent> {
        let mut wait = self.start_send(message);
        Ok(wait.block_while(keep_waiting)?.map_or_else(|| wait.give_up(), Ok)?.sent)
    }

    /// Outside the public contract.
    #[doc(hidden)]
    pub fn start_send(&self, message: Message) -> Wait<Posted> {
        let mailbox = self.clone();
        let wait = Wait::new(self.watch(Topics::ROOM), None, move |progress| {
            message.validate()?;
            let patience = if progress.is_last { Patience::HasWaited } else { Patience::Waits };
            Ok(match mailbox.attempt(&message, patience)? {
                Tried::Posted(posted) => Look::Done(posted),
                Tried::Full { block_timeout, next_change } => {
                    progress.timeout.get_or_insert(block_timeout);
                    Look::Again(next_change)
                }
            })
        });
        wait.not_repeatable()
    }

    /// As [`post`](Self::post), but where that would wait, this returns `None` and counts nothing.
    /// Outside the public contract.
    #[doc(hidden)]
    pub fn offer(&self, message: &Message) -> Result<Option<Posted>> {
        message.validate()?;
        Ok(match self.attempt(message, Patience::Waits)? {
            Tried::Posted(posted) => Some(posted),
            Tried::Full { .. } => None,
        })
    }

    /// For a message that is valid. It never waits.
    pub(crate) fn post_if_it_exists(&self, message: &Message) -> Result<Option<Posted>> {
        let (hops, message) = (self.hops_of(message)?, self.addressed(message)?);
        let verdict = self.transact(Access::Late, |txn| {
            txn.exists.then(|| judge(txn, &message, hops, Patience::NeverWaits)).transpose()
        })?;
        verdict.map(|verdict| self.conclude(verdict, hops).map(Tried::at_once)).transpose()
    }

    fn attempt(&self, message: &Message, patience: Patience) -> Result<Tried> {
        let (hops, message) = (self.hops_of(message)?, self.addressed(message)?);
        let verdict = self.transact_send(
            (hops == 1).then_some(&message),
            |txn| judge(txn, &message, hops, patience),
            |appended| (Ok(Attempt::Sent(Sent::Queued(appended.seq))), appended.epoch, false),
        )?;
        self.conclude(verdict, hops)
    }

    /// Does what is slow before the mailbox is locked. The rules put in the number.
    fn addressed<'a>(&self, message: &'a Message) -> Result<Cow<'a, Message>> {
        let mut message = Cow::Borrowed(message);
        if message.is_question() {
            self.neighbour(message.sender())?;
        }
        if message.has_notes() {
            message.to_mut().set_address(Some((self.name().into(), Seq(0))));
            message.to_mut().attachments_mut().iter_mut().for_each(Attachment::make_excerpt);
        }
        Ok(message)
    }

    fn conclude(&self, (admission, epoch, is_past_limit): Verdict, hops: u32) -> Result<Tried> {
        let sent = match admission.inspect_err(|refusal| trace::refused(self.name(), *refusal))? {
            Attempt::Sent(sent) => sent,
            Attempt::Full { block_timeout, next_change } => {
                return Ok(Tried::Full { block_timeout, next_change });
            }
        };
        let looks_like_loop = is_past_limit && matches!(sent, Sent::Queued(_));
        match sent {
            Sent::Duplicate(seq) => trace::duplicate(self.name(), seq),
            Sent::Queued(seq) if looks_like_loop => trace::looping(self.name(), seq, hops),
            Sent::Queued(_) => {}
        }
        self.note_sent(epoch, sent.seq());
        Ok(Tried::Posted(Posted { sent, hops, looks_like_loop }))
    }
}

fn judge(
    txn: &mut Txn<'_>,
    message: &Message,
    hops: u32,
    patience: Patience,
) -> StoreResult<Verdict> {
    let admission = txn.admit(message, hops, patience)?;
    Ok((admission, txn.head.epoch, hops as usize > txn.head.policy.max_hops))
}

impl Tried {
    fn at_once(self) -> Posted {
        match self {
            Self::Posted(posted) => posted,
            Self::Full { .. } => unreachable!("only a sender that waits is told to"),
        }
    }
}
