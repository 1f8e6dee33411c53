//! The sender's side.

use std::time::Duration;

use super::wait::Look;
use super::{Access, Mailbox, trace};
use crate::rules::{Attempt, Patience};
use crate::{Message, Result, Sent};

/// How often [`Mailbox::send_while`] asks whether to go on.
const CHECK_INTERVAL: Duration = Duration::from_millis(50);

impl From<Attempt> for Look<Sent> {
    fn from(attempt: Attempt) -> Self {
        match attempt {
            Attempt::Sent(sent) => Self::Done(sent),
            Attempt::Full { next_change, .. } => Self::Again(next_change),
        }
    }
}

impl Mailbox {
    /// Queues a message, finds it a duplicate, or fails with [`Error::Refused`](crate::Error).
    ///
    /// It waits only when the mailbox is full under [`Overflow::Block`](crate::Overflow).
    pub fn send(&self, message: Message) -> Result<Sent> {
        self.send_checking(message, None, || true)
    }

    /// As [`send`](Self::send), but a full mailbox refuses at once, even under `block`.
    pub fn try_send(&self, mut message: Message) -> Result<Sent> {
        message.validate()?;
        self.last_attempt(&mut message, Patience::NeverWaits)
    }

    /// As [`send`](Self::send), but a wait also ends, as if its time had run out, once
    /// `keep_waiting` returns false. That is asked about every 50 ms: the place to check for Ctrl-C.
    pub fn send_while(&self, message: Message, keep_waiting: impl FnMut() -> bool) -> Result<Sent> {
        self.send_checking(message, Some(CHECK_INTERVAL), keep_waiting)
    }

    fn send_checking(
        &self,
        mut message: Message,
        interval: Option<Duration>,
        mut keep_waiting: impl FnMut() -> bool,
    ) -> Result<Sent> {
        message.validate()?;
        let timeout = match self.attempt(&mut message, Patience::Waits)? {
            Attempt::Sent(sent) => return Ok(sent),
            Attempt::Full { block_timeout, .. } => block_timeout,
        };
        let sent = self.block_on(&self.0.room, Some(timeout), || {
            if !keep_waiting() {
                return Ok(Look::Done(None));
            }
            Ok(match self.attempt(&mut message, Patience::Waits)?.into() {
                Look::Done(sent) => Look::Done(Some(sent)),
                Look::Again(after) => Look::Again(after.into_iter().chain(interval).min()),
            })
        })?;
        sent.flatten().map_or_else(|| self.last_attempt(&mut message, Patience::HasWaited), Ok)
    }

    /// As [`send`](Self::send), but where that would wait, this returns `None`, counts nothing and
    /// leaves `message` as it was. Outside the public contract.
    #[doc(hidden)]
    pub fn offer(&self, message: &mut Message) -> Result<Option<Sent>> {
        message.validate()?;
        Ok(match self.attempt(message, Patience::Waits)? {
            Attempt::Sent(sent) => Some(sent),
            Attempt::Full { .. } => None,
        })
    }

    #[inline]
    pub(super) fn attempt(&self, message: &mut Message, patience: Patience) -> Result<Attempt> {
        let admission = self.transact(
            Access::Write,
            #[inline(always)]
            |txn| txn.admit(message, patience),
        )?;
        match admission {
            Ok(Attempt::Sent(Sent::Duplicate(seq))) => trace::duplicate(self.name(), seq),
            Err(refusal) => trace::refused(self.name(), refusal),
            Ok(_) => {}
        }
        Ok(admission?)
    }

    pub(super) fn last_attempt(&self, message: &mut Message, patience: Patience) -> Result<Sent> {
        match self.attempt(message, patience)? {
            Attempt::Sent(sent) => Ok(sent),
            Attempt::Full { .. } => unreachable!("only a sender that waits is told to"),
        }
    }
}
