//! The calls under `drift_guard_adapters::Delivery`. Outside the public contract.

use std::time::Duration;

use super::take::check_holder;
use super::{Access, Mailbox, Owed};
use crate::report::{Report, Resumed};
use crate::store::Parked;
use crate::{Receipt, Result, TakeOptions};

#[doc(hidden)]
impl Mailbox {
    /// Does no I/O: a store hears of it at this handle's next call, or from [`flush`](Self::flush).
    pub fn report(&self, report: Report) {
        let concerns_mail =
            matches!(report, Report::AnsweredWithoutMail | Report::RefusedWithoutMail);
        if !(concerns_mail && self.0.backend.is_known_empty()) {
            self.owe(Owed::Report(report));
        }
    }

    /// Starts a batch's lease anew, and returns its length. `None` if the batch is not in flight.
    pub fn renew(&self, receipt: &Receipt) -> Result<Option<Duration>> {
        self.transact(Access::Write, |txn| Ok(txn.renew(receipt)?.then_some(txn.head.policy.lease)))
    }

    /// Lends a batch again, for another try at the request that holds it.
    /// Also returns the length of its lease.
    pub fn retake(&self, receipt: &Receipt, options: &TakeOptions) -> Result<(Resumed, Duration)> {
        check_holder(options)?;
        let holder = options.holder.as_deref();
        self.transact(Access::Take, |txn| Ok((txn.retake(receipt, holder)?, txn.head.policy.lease)))
    }

    /// Whether a batch belongs in the transcript that holds its receipt.
    pub fn was_read(&self, receipt: &Receipt) -> Result<bool> {
        self.transact(Access::Read, |txn| txn.was_read(receipt))
    }

    /// Keeps `parked` until its batch is settled or released. With `while_reader_lives`, the batch
    /// outlasts its lease for as long as the mailbox's coding agent runs.
    pub fn park(&self, parked: &Parked, while_reader_lives: bool) -> Result<()> {
        self.transact(Access::Write, |txn| txn.park(parked, while_reader_lives))
    }

    /// Calls back the batch in flight if its holder `has_ended` without parking it.
    pub fn recall_abandoned(&self, has_ended: fn(&str) -> bool) -> Result<()> {
        let holder =
            self.transact(Access::Read, |txn| Ok(txn.unparked_holder().map(String::from)))?;
        match holder.filter(|holder| has_ended(holder)) {
            Some(holder) => self.transact(Access::Write, |txn| txn.recall_unparked(&holder)),
            None => Ok(()),
        }
    }

    /// Whether there is nothing to take or to settle. It counts as a look for mail with `options`.
    pub fn is_idle(&self, options: &TakeOptions) -> Result<bool> {
        self.transact(Access::Take, |txn| {
            txn.meet_taker(options);
            Ok(!txn.head.has_work() && txn.head.parked.is_none())
        })
    }

    /// What was parked, and has had no verdict. Its mail may be pending again meanwhile.
    pub fn parked(&self) -> Result<Option<Parked>> {
        self.transact(Access::Read, |txn| txn.parked())
    }
}
