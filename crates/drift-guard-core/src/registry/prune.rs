//! Removing the mailboxes that are empty and idle.

use std::time::Duration;

use serde::Serialize;

use super::Registry;
use crate::{Error, Result, StoreErrorKind};

/// What [`Registry::prune`] did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Pruned {
    /// The mailboxes that were removed, or that would be, sorted.
    pub removed: Vec<String>,
    /// The mailboxes that could not be read, and were left alone.
    pub damaged: Vec<String>,
}

impl Registry {
    /// Removes every mailbox that has not been sent to or read for `idle`, with its history. With
    /// `dry_run`, only says which. It reads all mailboxes, one at a time.
    ///
    /// It never removes one that holds mail, is claimed or has a running coding agent, nor, in
    /// memory, one whose handle is held. It also keeps one with a question that was delivered in the
    /// last 7 days and has had no reply.
    pub fn prune(&self, idle: Duration, dry_run: bool) -> Result<Pruned> {
        let mut pruned = Pruned::default();
        for name in self.names()? {
            match self.prune_one(&name, idle, !dry_run) {
                Ok(true) => pruned.removed.push(name),
                Ok(false) => {}
                Err(Error::Store(error)) if error.kind() == StoreErrorKind::Damaged => {
                    pruned.damaged.push(name)
                }
                Err(error) => return Err(error),
            }
        }
        Ok(pruned)
    }

    fn prune_one(&self, name: &str, idle: Duration, remove: bool) -> Result<bool> {
        if self.0.builder.shared_store().is_some() {
            return self.0.builder.open_unchecked(name).is_unused_for(idle, remove);
        }
        let Some(mailbox) = self.with_table(|table| table.peek(name).cloned()) else {
            return Ok(false);
        };
        // Outside the table's lock, since this can expire mail, and so call a listener.
        let is_unused = mailbox.is_unused_for(idle, false)?;
        drop(mailbox);
        Ok(self.with_table(|table| {
            let goes = is_unused && table.peek(name).is_some_and(|it| it.is_disposable());
            if goes && remove {
                table.remove(name);
            }
            goes
        }))
    }
}
