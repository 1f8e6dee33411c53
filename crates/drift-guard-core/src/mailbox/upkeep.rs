//! Removing mailboxes that are idle or damaged.

use std::time::Duration;

use super::{Access, Mailbox};
use crate::store::labels::FORGET;
use crate::store::{Conclusion, Intent, Labelled, News, Salvage, Topics};
use crate::{Error, MailboxBuilder, Result, Status, StoreErrorKind, fork};

/// More than one, so that mailboxes go faster than they are made.
const FORGOTTEN_AT_ONCE: usize = 8;

impl Mailbox {
    /// Whether the store has it. Outside the public contract.
    #[doc(hidden)]
    pub fn exists(&self) -> Result<bool> {
        self.transact(Access::Look, |txn| Ok(txn.exists))
    }

    /// As [`status`](Self::status), but an expiry that is due is not saved. Outside the public contract.
    #[doc(hidden)]
    pub fn look(&self) -> Result<Status> {
        self.transact(Access::Look, |txn| txn.status(self.name()))
    }

    /// Fails if a record of its mail is damaged, even one that the next call would not read. Outside
    /// the public contract.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        self.transact(Access::Look, |txn| txn.check())
    }

    /// In memory, starts the time for which it has been unused.
    pub(crate) fn note_use(&self) -> Result<()> {
        self.transact(Access::Write, |_| Ok(()))
    }

    /// Says whether it is empty and has been unused for `idle`. With `remove`, a store then erases it.
    pub(crate) fn is_unused_for(&self, idle: Duration, remove: bool) -> Result<bool> {
        self.transact(Access::Look, |txn| {
            let is_unused = txn.is_unused_for(idle)?;
            txn.effects.erase = is_unused && remove;
            // So that a prune names the damaged mailboxes that a listing does.
            if txn.head.holds_mail() {
                txn.check()?;
            }
            Ok(is_unused)
        })
    }

    pub(crate) fn has_open_question(&self) -> Result<bool> {
        self.transact(Access::Look, |txn| txn.has_open_question())
    }

    fn forget_if_due(&self, label: &str) -> Result<()> {
        self.transact(Access::Look, |txn| {
            txn.check_label(label);
            let forget_after = txn.head.policy.forget_after;
            match forget_after {
                Some(idle) if txn.is_unused_for(idle)? => txn.effects.erase = true,
                // Its agent still runs: saving moves its label on, out of the others' way.
                _ => txn.effects.must_save = true,
            }
            Ok(())
        })
    }

    /// What can still be read of a damaged mailbox's mail. Outside the public contract.
    #[doc(hidden)]
    pub fn salvage(&self) -> Result<Salvage> {
        self.salvage_and_erase_if(|_| false)
    }

    /// Erases a damaged mailbox, unless what can be read of its mail is no longer `saved`. Outside
    /// the public contract.
    #[doc(hidden)]
    pub fn erase_damaged(&self, saved: &Salvage) -> Result<bool> {
        Ok(self.salvage_and_erase_if(|found| found == saved)? == *saved)
    }

    fn salvage_and_erase_if(&self, erases: impl Fn(&Salvage) -> bool) -> Result<Salvage> {
        let Some(store) = self.store() else {
            return Err(Error::invalid("mailbox", "one in memory cannot be damaged"));
        };
        let (mut found, _no_fork) = (Salvage::default(), fork::hold());
        store.transact(self.name(), Intent::Salvage, &mut |_, ledger| {
            found = ledger.salvage()?;
            if !erases(&found) {
                return Ok(Conclusion::Unchanged);
            }
            ledger.announce(&News { topics: Topics::MAIL | Topics::ROOM, events: Vec::new() })?;
            Ok(Conclusion::Erase)
        })?;
        Ok(found)
    }
}

impl MailboxBuilder {
    /// Erases a few of its store's mailboxes whose `forget_after` has passed. A failure is only
    /// logged: this is done beside a call that has succeeded.
    pub(crate) fn forget_some(&self) {
        if let Err(error) = self.try_forget_some() {
            tracing::warn!(target: "drift_guard", %error, "idle mailboxes were not removed");
        }
    }

    fn try_forget_some(&self) -> Result<()> {
        let (mut after, mut forgotten) = (None::<Labelled>, 0);
        while forgotten < FORGOTTEN_AT_ONCE {
            let (page, now) = self.labelled(FORGET, after.as_ref(), FORGOTTEN_AT_ONCE)?;
            after = page.last().filter(|last| last.time() <= now).cloned();
            for due in page.iter().filter(|it| it.time() <= now) {
                match self.open_unchecked(&due.mailbox).forget_if_due(&due.label) {
                    Err(Error::Store(error)) if error.kind() == StoreErrorKind::Damaged => {}
                    other => forgotten += other.map(|()| 1)?,
                }
            }
            if after.is_none() {
                break;
            }
        }
        Ok(())
    }
}
