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

    /// One mailbox that fails must not keep the others from their workers, so its error waits until
    /// there is no other work.
    fn look_for_work(&self) -> Result<Look<RunClaim>> {
        let (mut after, mut soonest, mut failure) = (None, None::<Duration>, None);
        loop {
            let (page, now) = self.0.builder.labelled(DUE, after.as_ref(), LABELS_A_PAGE)?;
            let far_off = self.do_chores(now)?;
            let (due, later) = page.split_at(page.partition_point(|it| it.time() <= now));
            for Labelled { label, mailbox } in far_off.iter().chain(due) {
                match self.get(mailbox).and_then(|mailbox| mailbox.claim_if_due(label)) {
                    Ok(Look::Again(change)) => soonest = soonest.into_iter().chain(change).min(),
                    Err(error) if is_damage(&error) => {
                        tracing::warn!(target: "drift_guard", mailbox, %error, "no worker can run it")
                    }
                    Err(Error::Store(error)) if !error.is_passing() => failure = Some(error),
                    done => return done,
                }
            }
            after = due.get(LABELS_A_PAGE - 1).cloned();
            if after.is_none() {
                let next = later.first().map(|next| next.time().since(now));
                let again = Look::Again(soonest.into_iter().chain(next).min());
                return failure.map_or(Ok(again), |error| Err(error.into()));
            }
        }
    }

    /// Now and then, removes idle mailboxes, and returns those that seem to be due far off.
    fn do_chores(&self, now: Timestamp) -> Result<Vec<Labelled>> {
        if self.0.builder.shared_store().is_none() || !self.chores_are_due() {
            return Ok(Vec::new());
        }
        if self.0.builder.forget_after().is_some() {
            self.0.builder.forget_some();
        }
        let far_off = Labelled { label: timed(DUE, now.plus(FAR_OFF)), mailbox: String::new() };
        Ok(self.0.builder.labelled(DUE, Some(&far_off), LABELS_A_PAGE)?.0)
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

/// A name that cannot be opened is a damaged label.
fn is_damage(error: &Error) -> bool {
    match error {
        Error::Store(error) => error.kind() == StoreErrorKind::Damaged,
        other => matches!(other, Error::Invalid { .. }),
    }
}
