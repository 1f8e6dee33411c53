//! An attached image on its way to the model.

use serde::{Deserialize, Serialize};

use super::Attachment;
use crate::Seq;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";
const JPEG: &[u8] = b"\xff\xd8\xff";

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

/// The formats that model providers accept, if `content` has a header of one up to the image's size.
pub(super) fn media_type(content: &[u8]) -> Option<&'static str> {
    let has_size = |size: Option<&[u8]>| {
        size.is_some_and(|it| it.chunks(it.len() / 2).all(|side| side.iter().any(|byte| *byte > 0)))
    };
    let has = |at: usize, bytes: &[u8]| content.get(at..).is_some_and(|it| it.starts_with(bytes));
    if has(0, PNG) && has(8, b"\0\0\0\rIHDR") && has_size(content.get(16..24)) {
        Some("image/png")
    } else if has(0, JPEG) && jpeg_has_frame(&content[2..]) {
        Some("image/jpeg")
    } else if (has(0, b"GIF87a") || has(0, b"GIF89a")) && gif_has_block(content) {
        Some("image/gif")
    } else if has(0, b"RIFF") && has(8, b"WEBPVP8") && content.len() > 25 && content.contains(&0) {
        Some("image/webp")
    } else {
        None
    }
}

/// Whether `content` starts in a way that only an image does. A text can start as a GIF or a WebP.
pub(super) fn has_signature(content: &[u8]) -> bool {
    content.starts_with(PNG) || content.starts_with(JPEG)
}

/// Skips segments, each a marker and a length, up to the frame's header.
fn jpeg_has_frame(mut rest: &[u8]) -> bool {
    loop {
        let skipped = match rest {
            [0xff, 0xc0..=0xc3 | 0xc5..=0xc7 | 0xc9..=0xcb | 0xcd..=0xcf, frame @ ..] => {
                return frame.len() >= 8;
            }
            [0xff, 0xc0..=0xfe, high, low, ..] => {
                2 + usize::from(u16::from_be_bytes([*high, *low]))
            }
            // Decoders pass over padding between segments.
            [_, ..] => 1,
            [] => return false,
        };
        rest = rest.get(skipped..).unwrap_or_default();
    }
}

/// After the header and its colours comes an extension or an image, which ends with a zero byte.
fn gif_has_block(content: &[u8]) -> bool {
    let Some(flags) = content.get(10) else { return false };
    let colours: usize = if flags & 0x80 == 0 { 0 } else { 2 << (flags & 7) };
    matches!(content.get(13 + 3 * colours..), Some([b'!' | b',', rest @ ..]) if rest.contains(&0))
}
