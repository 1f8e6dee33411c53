//! What every change of a mailbox also does, and when an idle mailbox may go.

use std::time::Duration;

use super::Txn;
use crate::store::{StoreResult, Topics};

/// The processes of one store can disagree on the time by a little.
const CLOCK_TOLERANCE: Duration = Duration::from_secs(2);

impl Txn<'_> {
    /// Ends a transaction that has changed the mailbox.
    pub fn conclude(&mut self) -> StoreResult<()> {
        self.mend_clock()?;
        self.head.used_at = Some(self.now()?);
        if self.head.pending.messages == 0 {
            self.head.passed_over = None;
        }
        self.trim_text()?;
        self.trim_files()?;
        self.update_due()
    }

    /// A lease that was taken while the clock was ahead would last until the clock got there again.
    pub(super) fn mend_clock(&mut self) -> StoreResult<()> {
        let now = self.now()?;
        if self.head.used_at.is_none_or(|at| at.since(now) <= CLOCK_TOLERANCE) {
            return Ok(());
        }
        let (head, shared) = (&mut *self.head, self.shared);
        let latest = now.plus(head.policy.lease);
        let batch = head.flight.iter_mut().map(|flight| &mut flight.until);
        let returns = head.returns.iter_mut().map(|loan| &mut loan.until);
        let worker = head.worker.iter_mut().filter(|it| shared || it.token.is_none());
        for until in batch.chain(returns).chain(worker.map(|worker| &mut worker.until)) {
            *until = latest.min(*until);
        }
        let seen = head.presence.iter_mut().map(|agent| &mut agent.last_seen);
        head.last_read.iter_mut().chain(seen).for_each(|at| *at = now.min(*at));
        head.used_at = Some(now);
        self.effects.must_save = true;
        self.wake(Topics::MAIL | Topics::ROOM);
        Ok(())
    }

    /// Whether the mailbox is empty, has no open question, worker or live agent, and was last used
    /// `idle` ago.
    pub fn is_unused_for(&mut self, idle: Duration) -> StoreResult<bool> {
        self.catch_up()?;
        let now = self.now()?;
        // The first format has no time of use, and one that was never read has no time at all.
        let is_old =
            self.head.used_at.or(self.head.last_read).is_none_or(|at| now.since(at) >= idle);
        Ok(self.exists
            && is_old
            && !self.head.holds_mail()
            && !self.has_open_question()?
            && self.running_worker()?.is_none()
            && !self.reader_is_live()?)
    }

    /// Whether a delivered question may still get its reply.
    pub fn has_open_question(&mut self) -> StoreResult<bool> {
        Ok(self.head.open_questions.until() > Some(self.now()?))
    }

    /// For a transaction that was led here by `label`. If that is stale, the store drops it.
    pub fn check_label(&mut self, label: &str) {
        if !self.exists {
            self.effects.erase = true;
        } else if !self.head.labels().iter().any(|own| own == label) {
            self.effects.must_save = true;
            self.ledger.relabel();
        }
    }
}
