//! The other mailboxes of a mailbox's registry or store.

use std::fmt::Debug;

use super::{Mailbox, MailboxBuilder};
use crate::{Error, Result};

/// Opens mailboxes with the policies that their names have. Outside the public contract.
#[doc(hidden)]
pub trait Neighbours: Debug + Send + Sync {
    /// `None` if these mailboxes are gone.
    fn open(&self, name: &str) -> Option<Result<Mailbox>>;

    /// For mailboxes in memory: one that is there already.
    fn find(&self, _name: &str) -> Option<Mailbox> {
        None
    }
}

impl Mailbox {
    /// To send to.
    pub(super) fn neighbour(&self, name: &str) -> Result<Mailbox> {
        match self.0.neighbours.as_ref().and_then(|others| others.open(name)) {
            Some(opened) => opened,
            None if self.is_shared() => MailboxBuilder::beside(self).open(name),
            None => Err(Error::invalid(
                "mailbox",
                "it is alone in memory, so an answer has nowhere to go (use a registry or a store)",
            )),
        }
    }

    /// To look at.
    pub(super) fn find_neighbour(&self, name: &str) -> Option<Mailbox> {
        match self.is_shared() {
            true => MailboxBuilder::beside(self).open(name).ok(),
            false => self.0.neighbours.as_ref()?.find(name),
        }
    }
}
