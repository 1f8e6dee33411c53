//! What a proxy asks of a mailbox, and notes in it. Outside the public contract.

use super::{Access, Mailbox};
use crate::{LookAlikes, PassedOver, Result, TakeOptions};

const MAX_REASON_BYTES: usize = 400;

/// What a proxy needs to know before it reads a request.
#[derive(Clone, Debug, Default)]
pub struct Glance {
    /// Whether there is nothing to take, to settle, to put back or to remove.
    pub is_quiet: bool,
    /// The last [`Proxied::main_conversation`].
    pub main_conversation: Option<String>,
}

/// What a proxy saw of a request.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Proxied {
    /// Why it got no mail.
    pub passed_over: Option<String>,
    /// Whether it brings a new prompt.
    pub begins_run: bool,
    /// Replaces what is kept for the next proxy on this mailbox.
    pub main_conversation: Option<String>,
}

#[doc(hidden)]
impl Mailbox {
    /// It counts as a look for mail.
    pub fn glance(&self, conversation: &str) -> Result<Glance> {
        self.transact(Access::Take, |txn| {
            txn.meet_taker(&TakeOptions::new());
            Ok(Glance {
                is_quiet: !txn.head.has_work()
                    && txn.head.policy.look_alikes == LookAlikes::Keep
                    && txn.placements(conversation)?.is_empty(),
                main_conversation: txn.head.main_conversation.as_deref().map(String::from),
            })
        })
    }

    /// A request counts as passed over only if mail is waiting.
    pub fn note_proxied(&self, seen: &Proxied) -> Result<()> {
        self.transact(Access::Late, |txn| {
            if let Some(main) = &seen.main_conversation {
                txn.head.main_conversation = Some(main.as_str().into());
            }
            if seen.begins_run {
                txn.meet_taker(&TakeOptions::new().at_prompt(true));
                txn.head.note_prompt();
            }
            if let Some(reason) =
                seen.passed_over.as_ref().filter(|_| txn.head.pending.messages > 0)
            {
                let requests = txn.head.passed_over.as_ref().map_or(0, |it| it.requests) + 1;
                let reason = reason[..reason.floor_char_boundary(MAX_REASON_BYTES)].to_owned();
                txn.head.passed_over = Some(PassedOver { requests, reason, at: txn.now()? }.into());
            }
            Ok(())
        })
    }
}
