//! When an idle coding agent is woken.

use super::Txn;
use crate::store::StoreResult;
use crate::{Entry, Kind, Presence, Seq, WakeIdle, Waker};

impl Txn<'_> {
    /// The mailbox's agent, while `waker` is the one that may wake it.
    pub fn agent_of(&self, waker: &Waker) -> Option<Presence> {
        let agent = self.head.presence.as_deref()?;
        (!agent.left && agent.waker.as_ref() == Some(waker)).then(|| agent.clone())
    }

    pub fn has_mail_that_wakes(&mut self) -> StoreResult<bool> {
        Ok(self.wakes_before_the_next()?.is_some())
    }

    pub fn claim_idle_wake(&mut self, waker: &Waker) -> StoreResult<Option<Presence>> {
        let idle = self.agent_of(waker).filter(|agent| agent.busy == Some(false));
        let (Some(mut agent), Some(row)) = (idle, self.wakes_before_the_next()?) else {
            return Ok(None);
        };
        (self.head.wakes_in_a_row, self.head.woken_through) = (row, self.head.counters.queued);
        self.head.count_wake();
        agent.waker = Some(Waker { has_fired: true, ..waker.clone() });
        // From here, so that a wake which the agent never takes up can be told from a fresh one.
        agent.last_seen = self.now()?;
        self.head.presence = Some(Box::new(agent.clone()));
        Ok(Some(agent))
    }

    /// If a wake is due: how many stand before it in its row.
    fn wakes_before_the_next(&mut self) -> StoreResult<Option<usize>> {
        self.catch_up()?;
        let policy = self.head.policy.clone();
        if policy.wake_idle == WakeIdle::Off || !self.mail_is_ready() {
            return Ok(None);
        }
        let pending = self.ledger.list_from(Seq(0))?;
        let wakes = |entry: &Entry| {
            let message = &entry.message;
            let is_direct = is_users(entry)
                || message.is_urgent()
                || message.is_question()
                || message.answers().is_some();
            entry.hops as usize <= policy.max_hops
                && (is_direct || policy.wake_idle == WakeIdle::All)
        };
        let row = self.row_of_wakes()?;
        Ok((row < policy.max_wakes && pending.iter().any(wakes)).then_some(row))
    }

    /// How many wakes count against `max_wakes`. The user's mail ends a row as a prompt does, but only
    /// once: a wake may fail to deliver it.
    pub(super) fn row_of_wakes(&mut self) -> StoreResult<usize> {
        let (row, woken_through) = (self.head.wakes_in_a_row, self.head.woken_through);
        if row == 0 || self.head.line.users.messages == 0 {
            return Ok(row);
        }
        let pending = self.ledger.list_from(Seq(0))?;
        let user_spoke = pending.iter().any(|it| is_users(it) && it.seq.0 > woken_through);
        Ok(if user_spoke { 0 } else { row })
    }
}

fn is_users(entry: &Entry) -> bool {
    entry.message.kind() == Kind::User
}
