//! Keeping mail in a tool's result, and moving it to its site in each request.
//!
//! After the prompt, a tool's output is the only part of rig's saved history that a hook can edit.
//! So every block is parked there, as a text part of its own. The mailbox records the ones that
//! belong elsewhere, and only those are moved: a look-alike that a tool wrote stays where it is.
//! If that record is lost, the mail is still in the history.
//!
//! The history has only the text of such a block, or of a wake. The record brings their images.

use drift_guard_core::store::Placement;
use drift_guard_core::{Block, Site};
use rig_agent::core::message::{CallId, Message, UserContent};
use serde_json::json;

use super::messages::Rig;
use crate::wire::Shown;
use crate::{Boundary, BoundaryHook, Error, Result, edit};

/// One record serves all of a mailbox's conversations, since it names a call and a whole block.
pub(super) const CONVERSATION: &str = "rig";

/// The record of a block that is parked in the result of `call`, by the batch `receipt`.
pub(super) fn placement(receipt: &str, call: &CallId, block: &Block) -> Placement {
    let anchor = format!("{receipt} {call}");
    Placement { conversation: CONVERSATION.to_owned(), anchor, block: block.clone() }
}

/// The record of the images of a wake, which rig saves as a user's message of `text` alone.
pub(super) fn wake(receipt: &str, text: &str, blocks: &[Block]) -> Option<Placement> {
    let mut block = Block::new(Site::PendingUser, text);
    block.images = blocks.iter().flat_map(|block| block.images.clone()).collect();
    let (conversation, anchor) = (CONVERSATION.to_owned(), receipt.to_owned());
    (!block.images.is_empty()).then_some(Placement { conversation, anchor, block })
}

/// If `text` is a recorded wake, a block of its images alone.
fn images_of_wake(text: &str, recorded: &[Placement]) -> Option<Block> {
    let wake = recorded.iter().find(|it| !it.anchor.contains(' ') && it.block.text == text)?;
    // rig's history has the text, and none of the images.
    Shown::default().rest_of(&wake.block, true)
}

/// Moves the recorded blocks that `message` holds to their sites, with their images.
pub(super) fn move_to_sites(message: &mut Message, recorded: &[Placement]) -> Result<()> {
    let Message::User { content } = message else { return Ok(()) };
    let mut blocks = Vec::new();
    for part in content {
        if let UserContent::Text(part) = part {
            blocks.extend(images_of_wake(&part.text, recorded));
        }
        let UserContent::ToolResult(result) = part else { continue };
        let call = result.call.to_string();
        // The first part is always the tool's own.
        let own = result.content.len().min(1);
        result
            .content
            .extract_if(own.., |part| {
                let found = recorded.iter().find(|placement| {
                    part.as_text() == Some(&placement.block.text)
                        && placement.anchor.split_once(' ').is_some_and(|(_, id)| id == call)
                });
                found.inspect(|placement| blocks.push(placement.block.clone())).is_some()
            })
            .for_each(drop);
    }
    if blocks.is_empty() {
        return Ok(());
    }
    let mut transcript = json!([message]);
    edit::apply(&Rig.place(&transcript, Boundary::AfterTools, &blocks)?, &mut transcript)?;
    *message = serde_json::from_value(transcript[0].take()).map_err(Error::Json)?;
    Ok(())
}
