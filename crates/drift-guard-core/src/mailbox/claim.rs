//! Claiming a mailbox for one worker.

use std::time::Instant;

use super::{Access, Mailbox};
use crate::rules::Txn;
use crate::store::{StoreResult, random};
use crate::waiting::Look;
use crate::{Result, RunClaim};

impl Mailbox {
    /// Claims the right to run this mailbox's agent, or returns `None` if another worker has it.
    ///
    /// To start a run if the agent is idle and else queue, send first and then claim. Mail that
    /// comes as a run ends waits for the next claim: [`Registry::next_claim`](crate::Registry)
    /// finds it.
    pub fn claim(&self) -> Result<Option<RunClaim>> {
        let claimed = self.claim_if(Access::Read, |_| Ok(Look::Done(())))?;
        Ok(if let Look::Done(claim) = claimed { Some(claim) } else { None })
    }

    /// Claims it if it needs a worker now, as its `label` says.
    pub(crate) fn claim_if_due(&self, label: &str) -> Result<Look<RunClaim>> {
        self.claim_if(Access::Late, |txn| {
            txn.check_label(label);
            txn.catch_up()?;
            let (due, now) = (txn.due()?, txn.now()?);
            Ok(match due {
                Some(due) if due <= now => Look::Done(()),
                due => Look::Again(due.map(|due| due.since(now))),
            })
        })
    }

    fn claim_if(
        &self,
        access: Access,
        is_wanted: impl Fn(&mut Txn<'_>) -> StoreResult<Look<()>>,
    ) -> Result<Look<RunClaim>> {
        let (token, asked) = (random(), Instant::now());
        let granted = self.transact(access, |txn| {
            if let Look::Again(after) = is_wanted(txn)? {
                return Ok(Look::Again(after));
            }
            let is_takeover = txn.head.worker.as_ref().is_some_and(|it| it.token.is_some());
            if !txn.claim_run(token)? {
                return Ok(Look::Again(None));
            }
            self.announce_taker(txn)?;
            txn.renew_run(token).map(|_| Look::Done((txn.head.policy.lease, is_takeover)))
        })?;
        Ok(match granted {
            Look::Done((lease, is_takeover)) => {
                Look::Done(RunClaim::new(self.clone(), token, asked, lease, is_takeover)?)
            }
            Look::Again(after) => Look::Again(after),
        })
    }
}
