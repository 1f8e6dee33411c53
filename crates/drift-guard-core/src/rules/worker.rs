//! Which worker runs the mailbox's agent, and when it needs one.

use std::time::Duration;

use super::Txn;
use crate::Timestamp;
use crate::store::{StoreResult, Topics, Worker};

/// The pause after a run that left its mail unread. It doubles with each such run in a row.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const MOST_DOUBLINGS: u32 = 6;

impl Txn<'_> {
    /// Gives the mailbox to the worker with `token`, unless another has it. Safe to repeat.
    pub fn claim_run(&mut self, token: u64) -> StoreResult<bool> {
        self.catch_up()?;
        if self.running_worker()?.is_some_and(|other| other != token) {
            return Ok(false);
        }
        let failures = self.head.worker.as_ref().map_or(0, |worker| worker.failures);
        let read_before = (self.head.pending.messages > 0).then(|| self.messages_read());
        let (token, until) = (Some(token), self.end_of_claim()?);
        self.head.worker = Some(Box::new(Worker { token, until, read_before, failures }));
        Ok(true)
    }

    /// Starts the claim's lease anew. One that has lapsed still holds if nobody else has claimed.
    pub fn renew_run(&mut self, token: u64) -> StoreResult<bool> {
        let until = self.end_of_claim()?;
        let worker = self.head.worker.as_mut().filter(|worker| worker.token == Some(token));
        Ok(worker.map(|worker| worker.until = until).is_some())
    }

    /// A run that keeps failing before it reads its mail must not be started again at once.
    pub fn release_run(&mut self, token: u64) -> StoreResult<()> {
        let Some(mut worker) = self.head.worker.take_if(|it| it.token == Some(token)) else {
            return Ok(());
        };
        if worker.read_before == Some(self.messages_read()) && self.head.holds_mail() {
            let pause = FIRST_PAUSE * (1 << worker.failures.min(MOST_DOUBLINGS));
            (worker.token, worker.until) = (None, self.now()?.plus(pause));
            worker.failures = worker.failures.saturating_add(1);
            self.head.worker = Some(worker);
        }
        Ok(())
    }

    /// The token of the worker whose claim holds.
    pub(super) fn running_worker(&mut self) -> StoreResult<Option<u64>> {
        let Some(&Worker { token, until, .. }) = self.head.worker.as_deref() else {
            return Ok(None);
        };
        let now = self.now()?;
        Ok(token.filter(|_| until > now))
    }

    /// From when a worker should start a run, if nothing else changes. While it waits for one, a
    /// mailbox keeps its time, and so its place in line.
    pub fn due(&mut self) -> StoreResult<Option<Timestamp>> {
        let now = self.now()?;
        let mail = match self.mail_is_ready() {
            true => Some(self.head.due.filter(|&since| since <= now).unwrap_or(now)),
            false => {
                let batch = self.head.flight.iter().filter(|flight| !flight.while_reader_lives);
                let returns = self.head.returns.iter().map(|loan| loan.until);
                batch.map(|flight| flight.until).chain(returns).min()
            }
        };
        Ok(match self.head.worker.as_deref() {
            // If the claim lapses, its run was cut short, whether or not it had read its mail.
            Some(&Worker { token: Some(_), until, .. }) => self.shared.then_some(until),
            Some(pause) => mail.map(|mail| mail.max(pause.until)),
            None => mail,
        })
    }

    pub(super) fn update_due(&mut self) -> StoreResult<()> {
        if !self.head.holds_mail() {
            self.head.worker.take_if(|worker| worker.token.is_none());
        }
        let due = self.due()?;
        if due.is_some_and(|due| self.head.due.is_none_or(|before| due < before)) {
            self.wake(Topics::DUE);
        }
        self.head.due = due;
        Ok(())
    }

    /// In memory a worker cannot die and leave the mailbox behind, so its claim has no end.
    fn end_of_claim(&mut self) -> StoreResult<Timestamp> {
        let lease = if self.shared { self.head.policy.lease } else { Duration::MAX };
        Ok(self.now()?.plus(lease))
    }

    fn messages_read(&self) -> u64 {
        let counters = &self.head.counters;
        counters.delivered + counters.returned + counters.undeliverable + counters.cancelled
    }
}
