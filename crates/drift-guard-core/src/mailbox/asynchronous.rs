//! The same calls for tokio. A wait holds no thread while it sleeps.

use std::time::Duration;

use super::{Access, Mailbox, Waited};
use crate::store::Topics;
use crate::waiting::{Look, Wait, offload};
use crate::{Batch, Error, Fate, Message, Posted, Result, RunClaim, Sent, Seq, TakeOptions};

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
        let mailbox = self.clone();
        offload(self.is_shared(), move || calls(&mailbox)).await
    }

    /// As [`send`](Self::send).
    ///
    /// # Cancel safety
    ///
    /// In memory, a cancelled send queued nothing. On a shared mailbox the write may already be
    /// under way, so the message is either queued whole or not at all: give it an id, and a retry
    /// is safe.
    pub async fn send_async(&self, message: Message) -> Result<Sent> {
        Ok(self.post_async(message).await?.sent)
    }

    /// As [`post`](Self::post).
    ///
    /// # Cancel safety
    ///
    /// As [`send_async`](Self::send_async).
    pub async fn post_async(&self, message: Message) -> Result<Posted> {
        match self.offload(move |it| it.offer(&message).map(|sent| (sent, message))).await? {
            (Some(sent), _) => Ok(sent),
            (None, message) => self.start_send(message).finish().await,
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
        self.start_wait(timeout).finish().await
    }

    /// As [`claim`](Self::claim).
    ///
    /// # Cancel safety
    ///
    /// A claim that was won for a cancelled call is released.
    pub async fn claim_async(&self) -> Result<Option<RunClaim>> {
        self.offload(Self::claim).await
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
        self.start_wait_for_fate(seq, timeout).finish().await
    }

    /// Returns once the mailbox is closed.
    ///
    /// # Cancel safety
    ///
    /// It only reads, so nothing is lost.
    pub async fn closed(&self) -> Result<()> {
        let mailbox = self.clone();
        let wait = Wait::new(self.watch(Topics::ROOM), None, move |_| {
            mailbox.transact(Access::Look, |txn| {
                Ok(if txn.head.closed { Look::Done(()) } else { Look::Again(None) })
            })
        });
        wait.finish().await
    }
}
