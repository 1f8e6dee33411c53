//! Which mail needs no decision, and queueing it after a store has accepted it.

use super::{Effects, Outside, Txn};
use crate::store::{Allowance, Head, Ledger, StoreResult};
use crate::{Dedup, Entry, Message, Seq, Timestamp, render};

impl Head {
    /// The plain mail for which a send would do nothing but queue it.
    pub fn allowance(&self) -> Allowance {
        let policy = &self.policy;
        // The first message changes when the mailbox is due, and so its labels.
        let is_due_already = self.pending.messages > 0 || self.flight.is_some();
        if self.closed || self.expiring > 0 || policy.dedup == Dedup::Content || !is_due_already {
            return Allowance::default();
        }
        let load = self.limits() - self.pending - self.in_flight();
        Allowance { load, largest: render::largest_sure_fit(self.boundary_limit()) }
    }

    /// Queues the next message that was appended under the allowance. Its append has announced it.
    pub fn fold(
        &mut self,
        ledger: &mut dyn Ledger,
        message: &Message,
        sent_at: Timestamp,
    ) -> StoreResult<()> {
        let (mut effects, outside) = (Effects::default(), Outside::default());
        let mut txn = Txn::new("", self, ledger, &mut effects, &outside, true);
        txn.now = Some(sent_at);
        let seq = txn.enqueue(Entry::new(Seq(txn.head.counters.queued + 1), message.clone()))?;
        let id = message.id().filter(|_| txn.head.policy.dedup != Dedup::Off);
        id.map_or(Ok(()), |id| txn.ledger.claim_id(id, seq))
    }
}
