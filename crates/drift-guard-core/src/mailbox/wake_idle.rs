//! The calls of the process that wakes an idle coding agent. Outside the public contract.

use std::time::Duration;

use super::{Access, Mailbox};
use crate::store::Topics;
use crate::waiting::{Look, Wait};
use crate::{Presence, Result, Waker};

impl Mailbox {
    /// Waits until there is mail that is worth a wake, and gives the agent, which may be busy. `None`
    /// once `waker` is no longer that agent's, or the time is up. It lives through an outage.
    #[doc(hidden)]
    pub fn wait_to_wake(
        &self,
        waker: &Waker,
        timeout: Option<Duration>,
    ) -> Result<Option<Presence>> {
        let (mailbox, waker) = (self.clone(), waker.clone());
        let wait = Wait::new(self.watch(Topics::MAIL), timeout, move |progress| {
            mailbox.transact(Access::Look, |txn| {
                let Some(agent) = txn.agent_of(&waker) else { return Ok(Look::Done(None)) };
                Ok(match txn.has_mail_that_wakes()? {
                    true => Look::Done(Some(agent)),
                    false if progress.is_last => Look::Done(None),
                    false => Look::Again(txn.next_change()?),
                })
            })
        });
        wait.resumed().block()
    }

    /// Counts a wake if one is due and the agent is idle, and gives that agent. It takes no mail.
    #[doc(hidden)]
    pub fn claim_idle_wake(&self, waker: &Waker) -> Result<Option<Presence>> {
        self.transact(Access::Late, |txn| txn.claim_idle_wake(waker))
    }

    /// Takes the last wake out of its row, since it never reached the model.
    #[doc(hidden)]
    pub fn forgive_idle_wake(&self) -> Result<()> {
        self.transact(Access::Late, |txn| {
            txn.head.wakes_in_a_row = txn.head.wakes_in_a_row.saturating_sub(1);
            Ok(())
        })
    }
}
