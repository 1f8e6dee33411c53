//! Brings a mailbox of format 1 up to format 2, at the start of a transaction.
//!
//! The changes stay in the view with the transaction's own. So a transaction that only looks writes
//! nothing, and one that saves upgrades the whole mailbox or none of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use drift_guard_core::store::{Conversation, Head, Placement, StoreResult};
use serde::{Deserialize, Serialize};

use super::keys::{self, ROOT};
use super::record;
use super::records::Records;
use crate::format::{Unknown, stored};

/// The blocks to put back of all conversations, oldest first.
const JOURNAL: &[u8] = b"j";

/// What format 2 no longer has in its head.
#[derive(Serialize, Deserialize)]
struct FirstRoot {
    head: FirstHead,
}

#[derive(Serialize, Deserialize)]
struct FirstHead {
    policy: stored::Policy,
    journal_len: usize,
}

/// `head` is what format 2 reads of the stored `root`. All other records are the same in both.
pub(super) fn upgrade(root: &[u8], head: &mut Head, records: &mut Records<'_>) -> StoreResult<()> {
    let FirstRoot { head: first } = record::decode(ROOT, root, &mut Unknown::default())?;
    // What the root seemed to hold beyond our knowledge is handled here.
    records.unknown = Unknown::default();
    head.policy = Arc::new((&first.policy).into());
    if let Some(flight) = &mut head.flight {
        // Its taker can no longer commit it.
        flight.may_be_read = true;
    }

    let mut conversations = BTreeMap::<String, Vec<Placement>>::new();
    if first.journal_len > 0 {
        for placement in records.require::<Vec<stored::Placement>>(JOURNAL)? {
            let placement = Placement::from(placement);
            conversations.entry(placement.conversation.clone()).or_default().push(placement);
        }
    }
    records.delete(JOURNAL.to_vec());
    let used_at = records.source.now();
    for (name, placements) in conversations {
        let conversation = Conversation { placements, used_at };
        head.put_back_bytes += conversation.size();
        records.add(keys::last_use(&name, used_at), &(&name, used_at))?;
        records.add(keys::conversation(&name), &stored::Conversation::from(conversation))?;
    }
    Ok(())
}
