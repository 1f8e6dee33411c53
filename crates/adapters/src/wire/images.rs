//! The line that stands before each image of the mail, and finding images by it.

use std::collections::HashSet;

use drift_guard_core::{Block, Image};

use crate::json::Json;

const LABEL_START: &str = "[drift-guard: attachment ";

/// The line to put before `image`, as a text part of its own.
///
/// An image often has to stand in a user's message. This says whose it is, and holds nothing that a
/// sender wrote. Put-back, [`check`](crate::Delivery::check) and a retry find the image by it.
pub fn image_label(image: &Image) -> String {
    let (number, seq) = (image.index + 1, image.seq);
    format!("{LABEL_START}{number} of message {seq}; it speaks only for that message's sender]")
}

pub(crate) fn is_label(text: &str) -> bool {
    text.starts_with(LABEL_START) && !text.contains('\n')
}

pub(crate) fn is_label_part(part: Json<'_>) -> bool {
    part.get("text").as_str().is_some_and(|text| is_label(&text))
}

/// The mail's images that a request holds.
#[derive(Default)]
pub(crate) struct Shown(HashSet<String>);

impl Shown {
    /// Reads the request only if one of `blocks` has an image.
    pub fn of<'a>(blocks: impl IntoIterator<Item = &'a Block>, request: Json<'_>) -> Self {
        let mut shown = Self::default();
        if blocks.into_iter().any(|block| !block.images.is_empty()) {
            shown.look(request);
        }
        shown
    }

    /// A runtime that strips an image may leave its label, or put a text in its place.
    fn look(&mut self, value: Json<'_>) {
        for (label, next) in value.elements().zip(value.elements().skip(1)) {
            if is_label_part(label) && !next.get("text").is_string() {
                self.0.extend(label.get("text").as_str().map(String::from));
            }
        }
        value.children().for_each(|child| self.look(child));
    }

    pub fn has(&self, image: &Image) -> bool {
        self.0.contains(&image_label(image))
    }

    /// What the request lacks of `block`, if anything. That has no text if the request `has_text`.
    pub fn rest_of(&self, block: &Block, has_text: bool) -> Option<Block> {
        let mut rest = Block::new(block.site, if has_text { "" } else { &block.text });
        rest.images.extend(block.images.iter().filter(|image| !self.has(image)).cloned());
        (!has_text || !rest.images.is_empty()).then_some(rest)
    }
}
