//! Placing blocks in a list of messages, in any dialect.
//!
//! An image follows its block's text if that place takes images, and else goes in the user's role.
//! Each part is an edit of its own, so that a retry can take out whatever a runtime has left of them.

use drift_guard_core::{Block, Site};
use serde_json::Value;

use super::transcript::Shape;
use super::{Item, Slot, Transcript, append_text, image_label};
use crate::json::Json;
use crate::{Edit, Result};

impl Transcript<'_> {
    /// Places `blocks` at the end. A block with no text adds only its images.
    pub fn place(&self, blocks: &[Block]) -> Result<Vec<Edit>> {
        match self.last()? {
            Some((last, _)) => self.place_at(last, self.items.len(), blocks),
            None => Ok(self.new_turn(self.items.len(), blocks)),
        }
    }

    /// One message, in the user's role: only that starts a turn, and some servers refuse two in a row.
    fn new_turn(&self, index: usize, blocks: &[Block]) -> Vec<Edit> {
        let (text, images) = (append_text(with_text(blocks)), self.image_parts(blocks));
        if self.joins_prompt_at(index) {
            let pointer = format!("{}/{}", self.pointer(index), self.dialect.parts_key());
            let parts = self.text_as_parts(text.trim_start()).into_iter().chain(images);
            return insert_all(&pointer, 0, parts).collect();
        }
        self.user_message(index, text.trim_start(), images)
    }

    /// Makes room for a new turn that joins the prompt at `index`, if that is still a string after
    /// the `earlier` edits.
    pub fn content_as_parts(&self, index: usize, earlier: &[Edit]) -> Option<Edit> {
        let key = self.dialect.parts_key();
        let content = self.joins_prompt_at(index).then(|| self.items.get(index).get(key))?;
        let (pointer, mut text) =
            (format!("{}/{key}", self.pointer(index)), content.as_str()?.into_owned());
        for edit in earlier {
            match edit {
                Edit::Append { pointer: at, text: more } if *at == pointer => text += more,
                Edit::Set { pointer: at, .. } if *at == pointer => return None,
                _ => {}
            }
        }
        Some(Edit::Set { pointer, value: vec![self.dialect.text_part(&text)].into() })
    }

    /// Places `blocks` with the item at `index`. Those that need their own message go in at `end`.
    pub fn place_at(&self, index: usize, end: usize, blocks: &[Block]) -> Result<Vec<Edit>> {
        if self.shape == Shape::LoneItem {
            return self.place_with_lone_item(blocks);
        }
        let mut edits = self.place_in_list(index, end, blocks)?;
        if !self.is_bare_prompt() && self.dialect.is_loose_part(self.items.get(index)) {
            self.as_lists_of_parts(&mut edits);
        }
        Ok(edits)
    }

    fn place_in_list(&self, index: usize, mut end: usize, blocks: &[Block]) -> Result<Vec<Edit>> {
        let item = self.items.get(index);
        let (result_slot, message_slot) = match self.read(index)? {
            Item::Results(_) => {
                (self.dialect.result_slot(item), self.dialect.message_slot(item, false))
            }
            Item::User if self.is_bare_prompt() => (None, Some(Slot::new(""))),
            Item::User => (None, self.dialect.message_slot(item, true)),
            Item::Model(_) | Item::System => return Ok(self.new_turn(end, blocks)),
        };
        let (appendix, beside): (Vec<_>, Vec<_>) = blocks
            .iter()
            .partition(|block| block.site == Site::ToolResultAppendix && result_slot.is_some());

        let (mut edits, mut images) = (Vec::new(), self.image_parts(appendix.iter().copied()));
        if let Some(slot) = result_slot {
            let takes_images = slot.takes_images && self.images_in_results;
            let images = if takes_images { std::mem::take(&mut images) } else { Vec::new() };
            edits = self.extend(index, &slot, &appendix, images);
        }
        if let Some(slot) = message_slot {
            images.extend(self.image_parts(beside.iter().copied()));
            edits.extend(self.extend(index, &slot, &beside, images));
            return Ok(edits);
        }
        let mut add_message = |message: &mut dyn FnMut(usize) -> Vec<Edit>| {
            let more = message(end);
            end += usize::from(!more.is_empty());
            edits.extend(more);
        };
        add_message(&mut |at| self.user_message(at, "", std::mem::take(&mut images)));
        for block in beside {
            let mut text = block.text.trim_start();
            // A message of instructions takes no images.
            if block.site == Site::SystemReminder && !text.is_empty() {
                add_message(&mut |at| {
                    vec![self.insert(at, self.dialect.message(block.site, text))]
                });
                text = "";
            }
            add_message(&mut |at| self.user_message(at, text, self.image_parts([block])));
        }
        Ok(edits)
    }

    /// A label and a part for each image that the dialect can carry.
    fn image_parts<'b>(&self, blocks: impl IntoIterator<Item = &'b Block>) -> Vec<Value> {
        let images = blocks.into_iter().flat_map(|block| &block.images);
        let parts = images.filter(|image| image.attachment.content().is_some()).filter_map(|it| {
            Some([self.dialect.text_part(&image_label(it)), self.dialect.image_part(it)?])
        });
        parts.flatten().collect()
    }

    /// No edit, if there is neither text nor image.
    fn user_message(&self, index: usize, text: &str, images: Vec<Value>) -> Vec<Edit> {
        if images.is_empty() {
            let message = || self.insert(index, self.dialect.message(Site::PendingUser, text));
            return Vec::from_iter((!text.is_empty()).then(message));
        }
        let parts = self.text_as_parts(text);
        let pointer = format!("{}/{index}/{}", self.list_pointer(), self.dialect.parts_key());
        let images = insert_all(&pointer, parts.len(), images);
        [self.insert(index, self.message_of(parts))].into_iter().chain(images).collect()
    }

    fn text_as_parts(&self, text: &str) -> Vec<Value> {
        Vec::from_iter((!text.trim().is_empty()).then(|| self.dialect.block_part(text)))
    }

    fn message_of(&self, parts: Vec<Value>) -> Value {
        let mut message = self.dialect.message(Site::PendingUser, "");
        message[self.dialect.parts_key()] = parts.into();
        message
    }

    fn insert(&self, index: usize, value: Value) -> Edit {
        Edit::Insert { pointer: self.list_pointer(), index, value }
    }

    fn extend(
        &self,
        index: usize,
        slot: &Slot,
        blocks: &[&Block],
        images: Vec<Value>,
    ) -> Vec<Edit> {
        let blocks: Vec<_> = with_text(blocks.iter().copied()).collect();
        let (mut pointer, old) =
            (self.pointer(index) + &slot.path, self.items.get(index).pointer(&slot.path));
        let text = || append_text(blocks.iter().copied());
        let part =
            |text| slot.part.map_or_else(|| self.dialect.block_part(text), |part| part(text));
        let parts = blocks.iter().map(|block| part(block.text.trim_start()));
        let mut length = old.map_or(0, |old| old.elements().count());
        let mut edits = match old {
            _ if blocks.is_empty() => Vec::new(),
            Some(old) if self.cache_marks_move && slot.part.is_none() && is_marked_string(old) => {
                vec![Edit::Append { pointer: format!("{pointer}/0/text"), text: text() }]
            }
            Some(old) if old.is_array() => {
                length += blocks.len();
                insert_all(&pointer, length - blocks.len(), parts).collect()
            }
            Some(old) if !old.is_null() => {
                vec![Edit::Append { pointer: pointer.clone(), text: text() }]
            }
            Some(_) if images.is_empty() => {
                vec![Edit::Set { pointer: pointer.clone(), value: parts.collect() }]
            }
            _ => vec![Edit::Set { pointer: pointer.clone(), value: text().into() }],
        };
        if !images.is_empty() && !old.is_some_and(Json::is_array) {
            // The string becomes one part, so that the text reads as it would without the images.
            let string = old.and_then(Json::as_str).unwrap_or_default().into_owned() + &text();
            let mut parts = self.text_as_parts(&string);
            length = parts.len();
            let list = pointer.clone();
            if self.is_bare_prompt() {
                parts = vec![self.message_of(parts)];
                pointer = format!("{list}/0/{}", self.dialect.parts_key());
            }
            edits.push(Edit::Set { pointer: list, value: parts.into() });
        }
        edits.extend(insert_all(&pointer, length, images));
        edits
    }
}

fn with_text<'b>(blocks: impl IntoIterator<Item = &'b Block>) -> impl Iterator<Item = &'b Block> {
    blocks.into_iter().filter(|block| !block.text.is_empty())
}

fn insert_all(
    pointer: &str,
    start: usize,
    values: impl IntoIterator<Item = Value>,
) -> impl Iterator<Item = Edit> {
    let insert = move |(index, value)| Edit::Insert { pointer: pointer.to_owned(), index, value };
    (start..).zip(values).map(insert)
}

fn is_marked_string(list: Json<'_>) -> bool {
    let mut parts = list.elements();
    let is_marked =
        |it: Json<'_>| it.get("text").is_string() && it.get("cache_control").is_object();
    parts.next().is_some_and(is_marked) && parts.next().is_none()
}
