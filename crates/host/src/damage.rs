//! Telling a sender that a mailbox's agent cannot read its mail.

use std::collections::BTreeSet;

use drift_guard_core::{Error as CoreError, Mailbox, Message, Posted};

use crate::error::Result;
use crate::mailboxes::Mailboxes;

/// A send must not cost more in a deep mailbox, and an agent that is stuck is stuck at the front.
const OLDEST_CHECKED: usize = 32;

/// Fails if one of the oldest pending messages is damaged, which a send alone does not notice.
pub fn check_before_sending(mailbox: &Mailbox) -> Result<(), CoreError> {
    mailbox.peek(OLDEST_CHECKED).map(drop)
}

impl Mailboxes {
    /// Sends `message` to each of `names` that passes [`check_before_sending`], and answers for each.
    pub fn broadcast(
        &self,
        names: BTreeSet<String>,
        message: &Message,
    ) -> Result<Vec<(String, Result<Posted, CoreError>)>> {
        let (registry, mut answers) = (self.registry()?, Vec::new());
        for name in names {
            match check_before_sending(&self.without_policy(&name)?) {
                Ok(()) => answers.extend(registry.broadcast_to([name], message)?),
                Err(error) => answers.push((name, Err(error))),
            }
        }
        Ok(answers)
    }
}
