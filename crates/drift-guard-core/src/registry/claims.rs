//! Waiting on all mailboxes at once, for one that needs a worker.

use std::time::{Duration, Instant};

use super::Registry;
use crate::store::labels::{DUE, timed};
use crate::store::{Labelled, Topics};
use crate::waiting::{Look, Wait, Watch};
use crate::{Error, Result, RunClaim, StoreErrorKind, Timestamp};

const LABELS_A_PAGE: usize = 16;
/// Longer than the default lease and the longest pause, so a later label may come from a wrong clock.
const FAR_OFF: Duration = Duration::from_secs(90);
const BETWEEN_CHORES: Duration = Duration::from_secs(5);

impl Registry {
    /// Waits until any mailbox has mail and no worker, and [claims](crate::Mailbox::claim) the one
    /// that has waited longest. Returns `None` if the time runs out first. A mailbox whose
    /// worker has died is offered too, with or without mail: see [`RunClaim::is_takeover`].
    ///
    /// Any number of workers may wait, in any process, and each mailbox goes to one of them. After
    /// a run that read none of its mail, a mailbox is offered again only after a pause, which
    /// doubles from one second to about a minute.
    ///
    /// ```
    /// use drift_guard_core::{Message, Registry};
    ///
    /// let boxes = Registry::default();
    /// boxes.get("chat-7")?.send(Message::new("ana", "hello?"))?;
    /// let claim = boxes.next_claim(None)?.unwrap();
    /// assert_eq!(claim.mailbox().name(), "chat-7");
    /// assert!(boxes.get("chat-7")?.claim()?.is_none());
    /// # Ok::<(), drift_guard_core::Error>(())
    /// ```
    pub fn next_claim(&self, timeout: Option<Duration>) -> Result<Option<RunClaim>> {
        self.start_next_claim(timeout).block()
    }

    /// As [`next_claim`](Self::next_claim).
    ///
    /// # Cancel safety
    ///
    /// A claim that was won for a cancelled call is released.
    #[cfg(feature = "tokio")]
    pub async fn next_claim_async(&self, timeout: Option<Duration>) -> Result<Option<RunClaim>> {
        self.start_next_claim(timeout).finish().await
    }

    /// Outside the public contract.
    #[doc(hidden)]
    pub fn start_next_claim(&self, timeout: Option<Duration>) -> Wait<Option<RunClaim>> {
        self.turn_board_on();
        let (registry, watch) = (self.clone(), Watch::new(self.0.builder.changes(), Topics::DUE));
        Wait::new(watch, timeout, move |progress| {
            Ok(match registry.look_for_work()? {
                Look::Done(claim) => Look::Done(Some(claim)),
                Look::Again(_) if progress.is_last => Look::Done(None),
                Look::Again(after) => Look::Again(after),
            })
        })
    }

    fn look_for_work(&self) -> Result<Look<RunClaim>> {
        let (mut after, mut soonest) = (None, None::<Duration>);
        loop {
            let (page, now) = self.0.builder.labelled(DUE, after.as_ref(), LABELS_A_PAGE)?;
            if let Some(claim) = self.do_chores(now)? {
                return Ok(Look::Done(claim));
            }
            for labelled in &page {
                let due = labelled.time();
                let seen = if due <= now {
                    self.try_claim(labelled)?
                } else {
                    Look::Again(Some(due.since(now)))
                };
                let Look::Again(change) = seen else { return Ok(seen) };
                soonest = soonest.into_iter().chain(change).min();
            }
            after = page.into_iter().nth(LABELS_A_PAGE - 1).filter(|last| last.time() <= now);
            if after.is_none() {
                return Ok(Look::Again(soonest));
            }
        }
    }

    /// A damaged mailbox must not keep the others from their workers.
    fn try_claim(&self, Labelled { label, mailbox }: &Labelled) -> Result<Look<RunClaim>> {
        match self.get(mailbox)?.claim_if_due(label) {
            Err(Error::Store(error)) if error.kind() == StoreErrorKind::Damaged => {
                tracing::warn!(target: "drift_guard", mailbox, %error, "no worker can run it");
                Ok(Look::Again(None))
            }
            other => other,
        }
    }

    /// Now and then, removes idle mailboxes and looks at those that seem to be due far off.
    fn do_chores(&self, now: Timestamp) -> Result<Option<RunClaim>> {
        if self.0.builder.shared_store().is_none() || !self.chores_are_due() {
            return Ok(None);
        }
        if self.0.builder.forget_after().is_some() {
            self.0.builder.forget_some();
        }
        let far_off = Labelled { label: timed(DUE, now.plus(FAR_OFF)), mailbox: String::new() };
        for labelled in self.0.builder.labelled(DUE, Some(&far_off), LABELS_A_PAGE)?.0 {
            if let Look::Done(claim) = self.try_claim(&labelled)? {
                return Ok(Some(claim));
            }
        }
        Ok(None)
    }

    fn chores_are_due(&self) -> bool {
        let _no_fork = crate::fork::hold();
        let mut last = crate::sync::lock(&self.0.chores_done);
        last.take_if(|at| at.elapsed() >= BETWEEN_CHORES);
        let are_due = last.is_none();
        last.get_or_insert_with(Instant::now);
        are_due
    }
}
