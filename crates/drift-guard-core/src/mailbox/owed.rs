//! What a store has yet to hear of.
//!
//! A handle's next call tells it first, so that a store that was briefly down neither repeats mail
//! nor waits out a lease, and so that async code can end a loan without waiting for I/O.

use super::Mailbox;
use crate::receipt::Claim;
use crate::report::Report;
use crate::rules::{Lent, Txn};
use crate::store::StoreResult;

pub(crate) enum Owed {
    Report(Report),
    Release(Claim),
    ConfirmReturn(Lent),
    CancelReturn(Lent),
    ReleaseRun(u64),
}

impl Owed {
    pub(super) fn apply(&self, txn: &mut Txn<'_>) -> StoreResult<()> {
        match self {
            Self::Report(report) => txn.report(report),
            Self::Release(claim) => txn.release(*claim),
            Self::ConfirmReturn(lent) => txn.confirm_return(lent),
            Self::CancelReturn(lent) => txn.cancel_return(lent),
            Self::ReleaseRun(token) => txn.release_run(*token),
        }
    }

    /// An agent goes on through an outage, and its reports must not pile up.
    pub(super) fn merges_into(&self, earlier: &mut Self) -> bool {
        use Report::LookAlikesRemoved as Count;
        match (self, earlier) {
            (Self::Report(Count(more)), Self::Report(Count(sum))) => {
                *sum += more;
                true
            }
            (Self::Report(a), Self::Report(b)) => a == b,
            _ => false,
        }
    }
}

impl Mailbox {
    /// As [`flush`](Self::flush), but a failure is only logged, and under tokio the I/O is left to
    /// the blocking pool. Outside the public contract.
    #[doc(hidden)]
    pub fn flush_soon(&self) {
        if !self.is_shared() {
            return;
        }
        let flush = FlushOnDrop(self.clone());
        #[cfg(feature = "tokio")]
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn_blocking(move || drop(flush));
            return;
        }
        drop(flush);
    }
}

/// Flushes in `drop`, so that it also happens if a runtime shuts down without running the task.
struct FlushOnDrop(Mailbox);

impl Drop for FlushOnDrop {
    fn drop(&mut self) {
        if let Err(error) = self.0.flush() {
            let mailbox = self.0.name();
            tracing::warn!(target: "drift_guard", mailbox, %error, "the store hears of this batch at the next call, or its lease ends");
        }
    }
}
