//! What a mailbox keeps beside its head and its mail.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::de::value::StrDeserializer;
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Block, Entry, Fate, Kind, Receipt, Timestamp};

/// A block that has to be put back into every later request of a runtime that forgets edits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    /// Which transcript it is in.
    pub conversation: String,
    /// Where in that transcript, in the adapter's own terms. It must differ from batch to batch:
    /// a repeat of the last placements is taken for a retry.
    pub anchor: String,
    /// What was placed.
    pub block: Block,
}

impl Placement {
    pub(crate) fn size(&self) -> usize {
        self.conversation.len() + self.anchor.len() + self.block.text.len()
    }
}

/// One transcript's blocks to put back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conversation {
    /// Oldest first, and never none.
    pub placements: Vec<Placement>,
    /// When it last made a request, to within some minutes.
    pub used_at: Timestamp,
}

impl Conversation {
    /// What it counts toward [`Head::put_back_bytes`](super::Head::put_back_bytes).
    pub fn size(&self) -> usize {
        self.placements.iter().map(Placement::size).sum()
    }
}

/// What the process that placed a batch leaves for the one that will learn whether it was read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parked {
    /// The batch.
    pub receipt: Receipt,
    /// What was placed.
    pub blocks: Vec<Block>,
    /// What to record for put-back when the batch is settled.
    pub placements: Vec<Placement>,
    /// The adapter's own note.
    pub note: String,
}

/// What the history keeps of a message, without its text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "as in `Logged`")]
pub struct Finished {
    pub fate: Fate,
    pub sender: Arc<str>,
    pub kind: Kind,
    pub sent_at: Option<Timestamp>,
    /// When it met its fate.
    pub at: Option<Timestamp>,
    pub hops: u32,
    pub is_question: bool,
    pub was_edited: bool,
}

impl Finished {
    pub(crate) fn of(entry: &Entry, fate: Fate, sender: Arc<str>, at: Option<Timestamp>) -> Self {
        let (kind, is_question) = (entry.message.kind(), entry.message.is_question());
        let (sent_at, hops, was_edited) = (entry.sent_at, entry.hops, entry.edited_after.is_some());
        Self { fate, sender, kind, sent_at, at, hops, is_question, was_edited }
    }
}

/// Reads a stored word. One that only a later release knows is read as the default.
pub fn word<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
    from: D,
) -> Result<T, D::Error> {
    let word = String::deserialize(from)?;
    Ok(T::deserialize(StrDeserializer::<D::Error>::new(&word)).unwrap_or_default())
}
