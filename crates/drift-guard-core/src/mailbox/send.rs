//! The sender's side.

use super::{Mailbox, trace};
use crate::rules::{Attempt, Patience};
use crate::store::Topics;
use crate::waiting::{Look, Wait};
use crate::{Message, Result, Sent};

impl Mailbox {
    /// Queues a message, finds it a duplicate, or fails with [`Error::Refused`](crate::Error).
    ///
    /// It waits only when the mailbox is full under [`Overflow::Block`](crate::Overflow).
    pub fn send(&self, message: Message) -> Result<Sent> {
        self.offer(&message)?.map_or_else(|| self.start_send(message).block(), Ok)
    }

    /// As [`send`](Self::send), but a full mailbox refuses at once, even under `block`.
    pub fn try_send(&self, message: Message) -> Result<Sent> {
        message.validate()?;
        match self.attempt(&message, Patience::NeverWaits)? {
            Attempt::Sent(sent) => Ok(sent),
            Attempt::Full { .. } => unreachable!("only a sender that waits is told to"),
        }
    }

    /// As [`send`](Self::send), but a wait also ends, as if its time had run out, once
    /// `keep_waiting` returns false. That is asked about every 50 ms: the place to check for Ctrl-C.
    pub fn send_while(&self, message: Message, keep_waiting: impl FnMut() -> bool) -> Result<Sent> {
        let mut wait = self.start_send(message);
        wait.block_while(keep_waiting)?.map_or_else(|| wait.give_up(), Ok)
    }

    /// Outside the public contract.
    #[doc(hidden)]
    pub fn start_send(&self, message: Message) -> Wait<Sent> {
        let mailbox = self.clone();
        let wait = Wait::new(self.watch(Topics::ROOM), None, move |progress| {
            message.validate()?;
            let patience = if progress.is_last { Patience::HasWaited } else { Patience::Waits };
            Ok(match mailbox.attempt(&message, patience)? {
                Attempt::Sent(sent) => Look::Done(sent),
                Attempt::Full { block_timeout, next_change } => {
                    progress.timeout.get_or_insert(block_timeout);
                    Look::Again(next_change)
                }
            })
        });
        wait.not_repeatable()
    }

    /// As [`send`](Self::send), but where that would wait, this returns `None` and counts nothing.
    /// Outside the public contract.
    #[doc(hidden)]
    pub fn offer(&self, message: &Message) -> Result<Option<Sent>> {
        message.validate()?;
        Ok(match self.attempt(message, Patience::Waits)? {
            Attempt::Sent(sent) => Some(sent),
            Attempt::Full { .. } => None,
        })
    }

    fn attempt(&self, message: &Message, patience: Patience) -> Result<Attempt> {
        let (admission, epoch) = self.transact_send(
            message,
            |txn| Ok((txn.admit(message, patience)?, txn.head.epoch)),
            |appended| (Ok(Attempt::Sent(Sent::Queued(appended.seq))), appended.epoch),
        )?;
        match admission {
            Ok(Attempt::Sent(Sent::Duplicate(seq))) => trace::duplicate(self.name(), seq),
            Err(refusal) => trace::refused(self.name(), refusal),
            Ok(_) => {}
        }
        if let Ok(Attempt::Sent(sent)) = admission {
            self.note_sent(epoch, sent.seq());
        }
        Ok(admission?)
    }
}
