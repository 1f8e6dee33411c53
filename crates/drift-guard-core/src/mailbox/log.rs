//! Looking back at a mailbox's messages.

use super::{Access, Mailbox};
use crate::rules::Txn;
use crate::{Attachment, Error, LogQuery, Logged, Result, Seq};

impl Mailbox {
    /// Who sent what, and what became of it, oldest first: all that is pending or in flight, and the
    /// last `history` messages that have finished.
    ///
    /// To follow the log, subscribe to [`events`](Self::events) and ask [`logged`](Self::logged) about each.
    pub fn log(&self, query: &LogQuery) -> Result<Vec<Logged>> {
        let mut log = self.transact(Access::Late, |txn| txn.log(self.name(), Seq(0)))?;
        query.narrow(&mut log);
        Ok(log)
    }

    /// One message of the [`log`](Self::log).
    pub fn logged(&self, seq: Seq) -> Result<Option<Logged>> {
        self.transact(Access::Late, |txn| txn.logged(self.name(), seq))
    }

    /// A message's attachments, with their content. After the message has finished they are kept until
    /// newer ones need their room, and then there are none.
    pub fn attachments(&self, seq: Seq) -> Result<Vec<Attachment>> {
        self.transact(Access::Look, |txn| txn.files(seq))
    }

    /// As [`logged`](Self::logged), with the mailbox's epoch; an unknown number is an error. Outside
    /// the public contract.
    #[doc(hidden)]
    pub fn known(&self, seq: Seq) -> Result<(Logged, u64)> {
        self.transact(Access::Late, |txn| {
            let logged = txn.logged(self.name(), seq)?.ok_or_else(|| self.unknown(txn, seq));
            Ok(logged.map(|logged| (logged, txn.head.epoch)))
        })?
    }

    pub(super) fn unknown(&self, txn: &Txn<'_>, seq: Seq) -> Error {
        let name = self.name();
        let problem = match txn.head.counters.queued {
            _ if !txn.exists => format!("there is no mailbox {name:?}"),
            0 => format!("{name:?} has had no message"),
            last if (1..=last).contains(&seq.0) => {
                format!("{name:?} no longer remembers message {seq}")
            }
            last => format!("{name:?} has no message {seq} (its latest is {last})"),
        };
        Error::invalid("seq", problem)
    }
}
