//! Waiting for mail or for a fate.

use std::time::Duration;

use super::{Access, Mailbox};
use crate::store::Topics;
use crate::waiting::{Look, Wait, Watch};
use crate::{Fate, Result, Seq};

/// How a wait for mail ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Waited {
    /// There is mail to take.
    Mail,
    /// The time ran out.
    TimedOut,
    /// The mailbox is closed and empty.
    Closed,
}

impl Mailbox {
    /// Waits until there is mail to take, so that a host can start a run for an idle agent. It
    /// takes nothing. `None` waits without limit.
    ///
    /// As it begins, it sets the policy, as a take does. After that it only reads, and it lives
    /// through an outage of the store: that is an error only if it lasts until the time is up.
    pub fn wait(&self, timeout: Option<Duration>) -> Result<Waited> {
        self.start_wait(timeout).block()
    }

    /// Waits until a message's fate is final, and returns it. If the time runs out, returns the
    /// fate so far. `None` is as for [`fate`](Self::fate).
    pub fn wait_for_fate(&self, seq: Seq, timeout: Option<Duration>) -> Result<Option<Fate>> {
        self.start_wait_for_fate(seq, timeout).block()
    }

    /// Outside the public contract.
    #[doc(hidden)]
    pub fn start_wait(&self, timeout: Option<Duration>) -> Wait<Waited> {
        let mailbox = self.clone();
        Wait::new(self.watch(Topics::MAIL), timeout, move |progress| {
            mailbox.transact(if progress.is_first { Access::Take } else { Access::Look }, |txn| {
                txn.catch_up()?;
                Ok(match txn.head.pending.messages {
                    _ if txn.mail_is_ready() => Look::Done(Waited::Mail),
                    0 if txn.head.closed => Look::Done(Waited::Closed),
                    _ if progress.is_last => Look::Done(Waited::TimedOut),
                    _ => Look::Again(txn.next_change()?),
                })
            })
        })
    }

    /// Outside the public contract.
    #[doc(hidden)]
    pub fn start_wait_for_fate(&self, seq: Seq, timeout: Option<Duration>) -> Wait<Option<Fate>> {
        let (mailbox, mut first_epoch) = (self.clone(), None);
        Wait::new(self.watch(Topics::ROOM), timeout, move |progress| {
            // An expiry is saved, since it is final once it has been reported.
            let (epoch, fate, next_change) = mailbox.transact(Access::Late, |txn| {
                Ok((txn.head.epoch, mailbox.own_fate(txn, seq)?, txn.next_change()?))
            })?;
            Ok(match fate.filter(|_| *first_epoch.get_or_insert(epoch) == epoch) {
                Some(fate) if !fate.is_final() && !progress.is_last => Look::Again(next_change),
                fate => Look::Done(fate),
            })
        })
    }

    pub(super) fn watch(&self, topics: Topics) -> Watch {
        Watch::new(self.changes(), topics)
    }
}
