//! The user's mail as the user's own words.
//!
//! They are never longer than their block, so the budget, which counts the block, holds for both.

use super::escape::write_lines;
use super::{Block, Frame, Renderer, entry, write_all};
use crate::{Kind, Message, Site};

/// Only a note starts so: a sender's own lines are indented further.
const NOTE: &str = "\n  [";

/// The texts, with an empty line between them, and the notes, marks and notices of their block.
///
/// `None` unless the user's mail has the user's role to itself. Anywhere else, or beside a peer's
/// entry, words with no sender could be anybody's.
pub(crate) fn bare_block<'a>(
    renderer: &dyn Renderer,
    frame: &Frame<'_>,
    messages: impl Iterator<Item = &'a Message>,
) -> Option<Block> {
    if frame.site != Site::PendingUser || !renderer.allows_bare_words() {
        return None;
    }
    let mut texts = Vec::new();
    for message in messages {
        let words = message.text().trim();
        if message.kind() != Kind::User || words.is_empty() {
            return None;
        }
        let (mut text, mut whole) = (String::new(), String::new());
        write_all(&mut text, |out| write_lines(words, "", out));
        write_all(&mut whole, |out| entry(renderer, frame.site, frame.reach, message, out));
        texts.push(text + whole.find(NOTE).map_or("", |start| &whole[start..]));
    }
    write_all(texts.last_mut()?, |out| renderer.close(frame, out));
    Some(Block { bare: true, ..Block::new(frame.site, texts.join("\n\n")) })
}
