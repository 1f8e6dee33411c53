//! The blocks that are put back, or parked.

use drift_guard_core::store::{self, word};
use drift_guard_core::{self as core, Receipt, Seq, Site, Timestamp};
use serde::{Deserialize, Deserializer, Serialize};

use super::each;

#[derive(Serialize, Deserialize)]
struct Block {
    #[serde(deserialize_with = "real_site")]
    site: Site,
    text: String,
    /// Each as its message's number and its place among that message's attachments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    images: Vec<(Seq, usize)>,
    #[serde(default, skip_serializing_if = "super::is_default")]
    bare: bool,
}

/// Mail at an unknown site gets the one that gives it the least authority.
fn real_site<'de, D: Deserializer<'de>>(from: D) -> Result<Site, D::Error> {
    word(from).map(|site| if site == Site::Auto { Site::ToolResultAppendix } else { site })
}

impl From<core::Block> for Block {
    fn from(core::Block { site, text, images, bare, .. }: core::Block) -> Self {
        Self {
            site,
            text,
            images: images.iter().map(|image| (image.seq, image.index)).collect(),
            bare,
        }
    }
}

impl From<Block> for core::Block {
    fn from(Block { site, text, images, bare }: Block) -> Self {
        let mut block = Self::new(site, text);
        block.bare = bare;
        block
            .images
            .extend(images.into_iter().map(|(seq, index)| core::Image::recorded(seq, index)));
        block
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Placement {
    conversation: String,
    anchor: String,
    block: Block,
}

impl From<store::Placement> for Placement {
    fn from(store::Placement { conversation, anchor, block }: store::Placement) -> Self {
        Self { conversation, anchor, block: block.into() }
    }
}

impl From<Placement> for store::Placement {
    fn from(Placement { conversation, anchor, block }: Placement) -> Self {
        Self { conversation, anchor, block: block.into() }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Conversation {
    placements: Vec<Placement>,
    used_at: Timestamp,
}

impl From<store::Conversation> for Conversation {
    fn from(store::Conversation { placements, used_at }: store::Conversation) -> Self {
        Self { placements: each(placements), used_at }
    }
}

impl From<Conversation> for store::Conversation {
    fn from(Conversation { placements, used_at }: Conversation) -> Self {
        Self { placements: each(placements), used_at }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Parked {
    receipt: Receipt,
    blocks: Vec<Block>,
    placements: Vec<Placement>,
    note: String,
}

impl From<store::Parked> for Parked {
    fn from(store::Parked { receipt, blocks, placements, note }: store::Parked) -> Self {
        Self { receipt, blocks: each(blocks), placements: each(placements), note }
    }
}

impl From<Parked> for store::Parked {
    fn from(Parked { receipt, blocks, placements, note }: Parked) -> Self {
        Self { receipt, blocks: each(blocks), placements: each(placements), note }
    }
}
