//! Questions about a mailbox.

use std::sync::Arc;
use std::time::Duration;

use super::Txn;
use crate::store::StoreResult;
use crate::{Entry, Fate, Policy, Seq, Status};

impl Txn<'_> {
    pub fn status(&mut self, name: &str) -> StoreResult<Status> {
        self.catch_up()?;
        let sent_at = match self.oldest()? {
            Some(slot) => self.ledger.get(slot)?.sent_at,
            None => None,
        };
        let age =
            sent_at.map(|at| self.now().map(|now| now.as_millis().saturating_sub(at.as_millis())));
        Ok(Status {
            agent: name.to_owned(),
            pending: self.head.pending.messages,
            in_flight: self.head.in_flight().messages,
            bytes: (self.head.pending + self.head.in_flight()).bytes,
            counters: self.head.counters,
            oldest_age_ms: age.transpose()?,
            last_read: self.head.last_read,
            presence: self.head.presence.clone(),
            reader_limit: self.head.reader_limit,
            passed_over: self.head.passed_over.clone().filter(|_| self.head.pending.messages > 0),
            wakes_in_a_row: self.row_of_wakes()?,
            closed: self.head.closed,
            policy: Policy::clone(&self.head.policy),
        })
    }

    pub fn check(&mut self) -> StoreResult<()> {
        if self.exists { self.ledger.check() } else { Ok(()) }
    }

    pub fn peek(&mut self, limit: usize) -> StoreResult<Vec<Entry>> {
        self.catch_up()?;
        self.ledger.list(limit.min(self.head.pending.messages))
    }

    pub fn fate(&mut self, seq: Seq) -> StoreResult<Option<Fate>> {
        self.catch_up()?;
        if seq.0 > self.head.counters.queued {
            return Ok(None);
        }
        if self.find_lent(seq)?.is_some() {
            return Ok(Some(Fate::InFlight));
        }
        match self.find_pending(seq)? {
            Some(_) => Ok(Some(Fate::Pending)),
            None => self.ledger.recall(seq),
        }
    }

    /// The entry, if it is in flight to a taker or a host.
    pub(super) fn find_lent(&mut self, seq: Seq) -> StoreResult<Option<Entry>> {
        Ok(self
            .loans()?
            .iter()
            .flat_map(|entries| entries.iter())
            .find(|it| it.seq == seq)
            .cloned())
    }

    /// The entries of the batch in flight, and of each loan to a host.
    pub(super) fn loans(&mut self) -> StoreResult<Vec<Arc<[Entry]>>> {
        let mut loans = Vec::new();
        if self.head.flight.is_some() {
            loans.push(self.ledger.flight()?);
        }
        for loan in &self.head.returns {
            loans.push(self.ledger.lent(loan.number)?);
        }
        Ok(loans)
    }

    pub fn seq_of(&mut self, id: &str) -> StoreResult<Option<Seq>> {
        self.catch_up()?;
        self.ledger.id_owner(id)
    }

    /// Whether starting a run now would deliver something. A holder's batch does not stand in the
    /// way, since its next run settles it first, and nor does a coding agent's.
    pub fn mail_is_ready(&self) -> bool {
        self.head.pending.messages > 0
            && (self.head.flight.as_ref())
                .is_none_or(|flight| flight.holder.is_some() || flight.while_reader_lives)
    }

    /// How long until the mailbox changes with nobody touching it.
    pub fn next_change(&mut self) -> StoreResult<Option<Duration>> {
        let (now, expiry) = (self.now()?, self.next_expiry()?.map(|(_, at)| at));
        // A lease that has ended, while its coding agent lives on, is no reason to look again at once.
        let batch = self.head.flight.iter().filter(|it| !it.while_reader_lives || it.until > now);
        let leases = batch.map(|it| it.until).chain(self.head.returns.iter().map(|it| it.until));
        Ok(leases.chain(expiry).min().map(|at| at.since(now)))
    }
}
