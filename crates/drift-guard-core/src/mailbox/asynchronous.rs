//! The same calls for tokio. Only [`Mailbox::offload`] knows that a store blocks.

use std::time::Duration;

use tokio::time::Instant;

use super::wait::{Look, Pacer};
use super::{Access, Mailbox, Waited};
use crate::rules::{Attempt, Patience};
use crate::signal::Signal;
use crate::{Batch, Error, Fate, Message, Result, Sent, Seq, StoreError, TakeOptions};

impl Mailbox {
    /// Runs calls that do not wait, without blocking the runtime: in place for a mailbox in
    /// memory, on tokio's blocking pool for a shared one.
    ///
    /// ```
    /// # tokio::runtime::Runtime::new().unwrap().block_on(async {
    /// let mailbox = drift_guard_core::Mailbox::default();
    /// assert_eq!(mailbox.offload(|mailbox| mailbox.pending()).await?, 0);
    /// # Ok::<(), drift_guard_core::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Cancel safety
    ///
    /// Once started, `calls` runs to its end. If the future is dropped, so is the result.
    pub async fn offload<T, E>(
        &self,
        calls: impl FnOnce(&Self) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        if !self.is_shared() {
            return calls(self);
        }
        let mailbox = self.clone();
        tokio::task::spawn_blocking(move || calls(&mailbox)).await.unwrap_or_else(|failure| {
            match failure.try_into_panic() {
                Ok(panic) => std::panic::resume_unwind(panic),
                Err(_) => {
                    Err(Error::from(StoreError::new("the async runtime is shutting down")).into())
                }
            }
        })
    }

    /// As [`send`](Self::send).
    ///
    /// # Cancel safety
    ///
    /// In memory, a cancelled send queued nothing. On a shared mailbox the write may already be
    /// under way, so the message is either queued whole or not at all: give it an id, and a retry
    /// is safe.
    pub async fn send_async(&self, mut message: Message) -> Result<Sent> {
        message.validate()?;
        let first = move |mailbox: &Self| {
            mailbox.attempt(&mut message, Patience::Waits).map(|attempt| (attempt, message))
        };
        let (timeout, mut message) = match self.offload(first).await? {
            (Attempt::Sent(sent), _) => return Ok(sent),
            (Attempt::Full { block_timeout, .. }, message) => (block_timeout, message),
        };
        let retry = |mailbox: &Self, message: &mut Message| {
            mailbox.attempt(message, Patience::Waits).map(Look::from)
        };
        let sent;
        (sent, message) = self.wait_on(&self.0.room, Some(timeout), message, retry).await?;
        match sent {
            Some(sent) => Ok(sent),
            None => {
                self.offload(move |mailbox| mailbox.last_attempt(&mut message, Patience::HasWaited))
                    .await
            }
        }
    }

    /// As [`take_with`](Self::take_with).
    ///
    /// # Cancel safety
    ///
    /// Nothing is lost: a batch that was taken for a cancelled call returns to the front.
    pub async fn take_async(&self, options: &TakeOptions) -> Result<Option<Batch>> {
        let options = options.clone();
        self.offload(move |mailbox| mailbox.take_with(&options)).await
    }

    /// As [`wait`](Self::wait).
    ///
    /// # Cancel safety
    ///
    /// It takes nothing, so nothing is lost.
    pub async fn wait_async(&self, timeout: Option<Duration>) -> Result<Waited> {
        let (waited, ()) =
            self.wait_on(&self.0.mail, timeout, (), |mailbox, ()| mailbox.look_for_mail()).await?;
        Ok(waited.unwrap_or(Waited::TimedOut))
    }

    /// As [`wait_for_fate`](Self::wait_for_fate).
    ///
    /// # Cancel safety
    ///
    /// It only reads, so nothing is lost.
    pub async fn wait_for_fate_async(
        &self,
        seq: Seq,
        timeout: Option<Duration>,
    ) -> Result<Option<Fate>> {
        match self
            .wait_on(&self.0.room, timeout, seq, |mailbox, seq| mailbox.look_for_fate(*seq))
            .await?
        {
            (Some(fate), _) => Ok(fate),
            (None, _) => self.offload(move |mailbox| mailbox.fate(seq)).await,
        }
    }

    /// Returns once the mailbox is closed.
    ///
    /// # Cancel safety
    ///
    /// It only reads, so nothing is lost.
    pub async fn closed(&self) -> Result<()> {
        let look = |mailbox: &Self, (): &mut ()| {
            mailbox.transact(Access::Read, |txn| {
                Ok(if txn.head.closed { Look::Done(()) } else { Look::Again(None) })
            })
        };
        self.wait_on(&self.0.room, None, (), look).await.map(drop)
    }

    /// The async twin of `block_on`. `state` travels to the blocking pool and back with each look.
    async fn wait_on<S: Send + 'static, T: Send + 'static>(
        &self,
        signal: &Signal,
        timeout: Option<Duration>,
        mut state: S,
        look: fn(&Self, &mut S) -> Result<Look<T>>,
    ) -> Result<(Option<T>, S)> {
        let (start, mut pacer) = (Instant::now(), Pacer::new(self, timeout));
        loop {
            let armed = signal.arm();
            let seen;
            (seen, state) = self
                .offload(move |mailbox| look(mailbox, &mut state).map(|seen| (seen, state)))
                .await?;
            match seen {
                Look::Done(value) => return Ok((Some(value), state)),
                Look::Again(next_change) => match pacer.next_sleep(start.elapsed(), next_change) {
                    Some(at_most) => signal.sleep_async(armed, at_most).await,
                    None => return Ok((None, state)),
                },
            }
        }
    }
}
