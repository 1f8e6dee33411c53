//! Mail on loan to a host that asked for it back.

use crate::mailbox::Owed;
use crate::rules::Lent;
use crate::{Mailbox, Message, Result};

/// Mail that is being handed back, in flight until it is committed.
///
/// Save or print its [`messages`](Self::messages), then [`commit`](Self::commit). If it is dropped
/// instead, or its process dies, the mail is pending again under its own numbers.
#[derive(Debug)]
#[must_use = "unless it is committed, the mail is pending again"]
pub struct HandBack {
    mailbox: Mailbox,
    /// `None` once it is committed.
    lent: Option<Lent>,
    /// A forked child's copy is not the loan.
    process: u32,
}

impl HandBack {
    pub(crate) fn new(mailbox: Mailbox, lent: Lent) -> Self {
        Self { process: mailbox.process(), mailbox, lent: Some(lent) }
    }

    /// Its messages, oldest first.
    pub fn messages(&self) -> Vec<Message> {
        let entries = self.lent.iter().flat_map(|lent| lent.entries.iter());
        entries.map(|entry| entry.message.clone()).collect()
    }

    /// Marks its messages returned. If the store fails, this handle's next call finishes the commit.
    pub fn commit(self) -> Result<()> {
        let mailbox = self.mailbox.clone();
        self.commit_later();
        mailbox.flush()
    }

    /// As [`commit`](Self::commit), with no I/O: a store hears of it at this handle's next call.
    /// Outside the public contract.
    #[doc(hidden)]
    pub fn commit_later(mut self) -> Vec<Message> {
        let messages = self.messages();
        if let Some(lent) = self.take_loan() {
            self.mailbox.owe(Owed::ConfirmReturn(lent));
        }
        messages
    }

    /// The loan, if the mailbox has to hear of its end.
    fn take_loan(&mut self) -> Option<Lent> {
        self.lent.take().filter(|lent| !lent.entries.is_empty() || lent.removes_mailbox)
    }
}

impl Drop for HandBack {
    fn drop(&mut self) {
        if let Some(lent) = self.take_loan().filter(|_| self.process == self.mailbox.process()) {
            self.mailbox.owe(Owed::CancelReturn(lent));
            self.mailbox.flush_soon();
        }
    }
}
