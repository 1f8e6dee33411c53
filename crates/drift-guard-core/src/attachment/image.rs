//! An attached image on its way to the model.

use serde::{Deserialize, Serialize};

use super::Attachment;
use crate::Seq;

/// An image that belongs with a [`Block`](crate::Block), whose text names it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Image {
    /// The message that it came with.
    pub seq: Seq,
    /// Its place among that message's attachments, from 0.
    pub index: usize,
    /// The image, with its content.
    pub attachment: Attachment,
}

impl Image {
    /// For adapters that kept a block in a form of their own.
    #[doc(hidden)]
    pub fn new(seq: Seq, index: usize, attachment: Attachment) -> Self {
        Self { seq, index, attachment }
    }

    /// As the record of a block has it: only where to find it.
    #[doc(hidden)]
    pub fn recorded(seq: Seq, index: usize) -> Self {
        Self::new(seq, index, Attachment::from_parts(String::new(), String::new(), 0, None, None))
    }

    /// Such as `data:image/png;base64,...`.
    pub fn data_url(&self) -> String {
        let base64 = self.attachment.base64().unwrap_or_default();
        format!("data:{};base64,{base64}", self.attachment.media_type())
    }
}

/// The formats that model providers accept.
pub(super) fn media_type(content: &[u8]) -> Option<&'static str> {
    Some(match content {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => "image/gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
        _ => return None,
    })
}
