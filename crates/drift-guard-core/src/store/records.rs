//! What a mailbox keeps beside its head and its mail.

use serde::de::DeserializeOwned;
use serde::de::value::StrDeserializer;
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Block, Receipt, Timestamp};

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

/// Reads a stored word. One that only a later release knows is read as the default.
pub fn word<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
    from: D,
) -> Result<T, D::Error> {
    let word = String::deserialize(from)?;
    Ok(T::deserialize(StrDeserializer::<D::Error>::new(&word)).unwrap_or_default())
}
