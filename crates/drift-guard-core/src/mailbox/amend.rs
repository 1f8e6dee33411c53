//! Taking a message back, or changing its text.

use super::{Access, Mailbox};
use crate::rules::Txn;
use crate::store::StoreResult;
use crate::{Amended, Fate, Result, Seq};

impl Mailbox {
    /// Takes back a pending message, and erases its text and its attachments. Against a take, exactly
    /// one side wins. A number that the mailbox does not know is an error.
    ///
    /// ```
    /// use drift_guard_core::{Amended, Fate, Mailbox, Message};
    ///
    /// let mailbox = Mailbox::default();
    /// let seq = mailbox.send(Message::new("pm", "use the prod db"))?.seq();
    /// assert!(mailbox.edit(seq, "use the staging db")?.is_done());
    ///
    /// mailbox.take()?.unwrap().commit()?;
    /// assert_eq!(mailbox.cancel(seq)?, Amended::TooLate(Fate::Delivered));
    /// # Ok::<(), drift_guard_core::Error>(())
    /// ```
    pub fn cancel(&self, seq: Seq) -> Result<Amended> {
        self.amend(seq, |txn| txn.cancel(seq).map(Ok))
    }

    /// Replaces a pending message's text, and erases the old one. The message keeps its number and
    /// its place. It fails as a send would if the new text is empty or does not fit.
    pub fn edit(&self, seq: Seq, text: &str) -> Result<Amended> {
        self.amend(seq, |txn| txn.edit(seq, text))
    }

    fn amend(
        &self,
        seq: Seq,
        change: impl Fn(&mut Txn<'_>) -> StoreResult<Result<Amended>>,
    ) -> Result<Amended> {
        self.transact(Access::Late, |txn| match self.own_fate(txn, seq)? {
            Some(Fate::Pending) => change(txn),
            Some(fate) => Ok(Ok(Amended::TooLate(fate))),
            None => Ok(Err(self.unknown(txn, seq))),
        })?
    }
}
