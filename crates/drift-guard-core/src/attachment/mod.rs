//! Files that come with a message.

mod excerpt;
mod image;
mod text;

use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

pub use excerpt::Excerpt;
pub use image::Image;

use crate::message::check_label;
use crate::words::{Bytes, quote};
use crate::{Error, Result};

const TEXT: &str = "text/plain";
const MAX_NAME_BYTES: usize = 256;

/// A text of any length up to [`MAX_BYTES`](Self::MAX_BYTES), or an image.
///
/// The model gets a text whole if it fits the boundary, and else its start and its end with the way
/// to read the rest. The content is kept apart from the queue, within the policy's `attachment_bytes`.
///
/// ```
/// use drift_guard_core::{Attachment, Mailbox, Message};
///
/// let mailbox = Mailbox::default();
/// let log = Attachment::new("test.log", "\x1b[31mFAILED\x1b[0m test_login")?;
/// let seq = mailbox.send(Message::new("ci", "main is red").with_attachment(log))?.seq();
/// assert_eq!(mailbox.attachments(seq)?[0].text().unwrap(), "FAILED test_login");
/// # Ok::<(), drift_guard_core::Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Fields", into = "Fields")]
pub struct Attachment {
    name: String,
    media_type: String,
    size: usize,
    content: Option<Arc<[u8]>>,
    /// What the model is shown of a text. A mailbox chooses it.
    excerpt: Option<Excerpt>,
}

impl Attachment {
    /// The most that one message's attachments may have in all: 16 MiB.
    pub const MAX_BYTES: usize = 16 << 20;
    /// The largest image, 3.75 MiB: in base64 that is the 5 MiB which Anthropic accepts.
    pub const MAX_IMAGE_BYTES: usize = 15 << 18;
    /// The most attachments of one message.
    pub const MAX_COUNT: usize = 8;

    /// A PNG, JPEG, GIF or WebP image, told by its header; or else a text. A text may have
    /// colour codes and bytes that are not UTF-8, as logs do. Other files are refused.
    pub fn new(name: impl Into<String>, content: impl AsRef<[u8]>) -> Result<Self> {
        let (name, content) = (name.into(), content.as_ref());
        check_label("attachment name", &name, MAX_NAME_BYTES)?;
        let refuse =
            |problem| Err(Error::invalid("attachment", format!("{} {problem}", quote(&name))));
        let media_type = image::media_type(content);
        let (size, limit, advice) = match media_type {
            Some(_) => (content.len(), Self::MAX_IMAGE_BYTES, "for an image (scale it down)"),
            None => (content.len(), Self::MAX_BYTES, "(attach a part of it, or send its path)"),
        };
        if size > limit {
            return refuse(format!("is over the limit of {} {advice}", Bytes(limit)));
        }
        if media_type.is_none() && image::has_signature(content) {
            return refuse(
                "starts as an image, but is cut short or damaged (save it again)".into(),
            );
        }
        if media_type.is_none() && text::is_binary(content) {
            return refuse(
                "is neither text nor a PNG, JPEG, GIF or WebP image (a text must be UTF-8, or UTF-16 \
                 with a byte order mark; for another file, send its path)"
                    .into(),
            );
        }
        let media_type = media_type.unwrap_or(TEXT).into();
        Ok(Self { name, media_type, size, content: Some(content.into()), excerpt: None })
    }

    /// For stores, which rebuild it from their own layout.
    #[doc(hidden)]
    pub fn from_parts(
        name: String,
        media_type: String,
        size: usize,
        content: Option<Arc<[u8]>>,
        excerpt: Option<Excerpt>,
    ) -> Self {
        Self { name, media_type, size, content, excerpt }
    }

    /// The name that its sender gave it. It is any text, so do not use it as a path.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// `text/plain`, or an image's, such as `image/png`.
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// Whether it is an image.
    pub fn is_image(&self) -> bool {
        self.media_type.starts_with("image/")
    }

    /// The length of its content.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Its bytes as they were sent. `None` in a listing of mail: ask
    /// [`Mailbox::attachments`](crate::Mailbox::attachments).
    pub fn content(&self) -> Option<&[u8]> {
        self.content.as_deref()
    }

    /// Its content as the model reads it: without colour codes, with a redrawn line as a terminal
    /// leaves it, and with `\u{fffd}` for bytes that are not text. `None` for an image, or where [`content`](Self::content) is.
    pub fn text(&self) -> Option<String> {
        self.content().filter(|_| self.media_type == TEXT).map(text::readable)
    }

    /// A warning for the sender, if much of a text is not UTF-8. Outside the public contract.
    #[doc(hidden)]
    pub fn encoding_note(&self) -> Option<String> {
        let content = self.content().filter(|_| self.media_type == TEXT)?;
        text::is_garbled(content).then(|| {
            let name = quote(&self.name);
            format!("much of {name} is not UTF-8, and the agent cannot read those parts (convert it to UTF-8)")
        })
    }

    /// Its content in base64.
    pub fn base64(&self) -> Option<String> {
        self.content().map(|content| BASE64_STANDARD.encode(content))
    }

    #[doc(hidden)]
    pub fn excerpt(&self) -> Option<&Excerpt> {
        self.excerpt.as_ref()
    }

    /// What it counts toward `max_bytes`.
    pub(crate) fn queued_size(&self) -> usize {
        self.name.len() + self.excerpt.as_ref().map_or(0, Excerpt::len)
    }

    pub(crate) fn make_excerpt(&mut self) {
        self.excerpt = self.text().map(Excerpt::of);
    }

    pub(crate) fn shorten_excerpt(&mut self, most: usize) {
        self.excerpt.iter_mut().for_each(|excerpt| excerpt.shorten(most));
    }

    /// Leaves this one with its excerpt, and returns one with the content.
    pub(crate) fn take_content(&mut self) -> Self {
        let (name, media_type) = (self.name.clone(), self.media_type.clone());
        Self { name, media_type, size: self.size, content: self.content.take(), excerpt: None }
    }

    pub(crate) fn drop_excerpt(&mut self) {
        self.excerpt = None;
    }
}

/// The excerpt does not count, since it depends on the mailbox.
impl PartialEq for Attachment {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.size, &self.content) == (&other.name, other.size, &other.content)
    }
}

impl Eq for Attachment {}

impl fmt::Debug for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attachment")
            .field("name", &self.name)
            .field("media_type", &self.media_type)
            .field("size", &self.size)
            .finish_non_exhaustive()
    }
}

/// Its serialised form. The content is `text` if it is UTF-8, and else `base64`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    name: String,
    media_type: Option<String>,
    size: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    base64: Option<String>,
}

impl From<Attachment> for Fields {
    fn from(it: Attachment) -> Self {
        let text = it.content().and_then(|content| str::from_utf8(content).ok()).map(String::from);
        let base64 = if text.is_none() { it.base64() } else { None };
        Self { name: it.name, media_type: Some(it.media_type), size: Some(it.size), text, base64 }
    }
}

impl TryFrom<Fields> for Attachment {
    type Error = Error;

    fn try_from(Fields { name, media_type, size, text, base64 }: Fields) -> Result<Self> {
        let invalid = |problem| Error::invalid("attachment", format!("{} {problem}", quote(&name)));
        match (text, base64, media_type.zip(size)) {
            (Some(text), None, _) => Self::new(name, text),
            (None, Some(base64), _) => {
                let content =
                    BASE64_STANDARD.decode(base64).map_err(|_| invalid("has bad base64"))?;
                Self::new(name, content)
            }
            (None, None, Some((media_type, size))) => {
                Ok(Self { name, media_type, size, content: None, excerpt: None })
            }
            _ => Err(invalid("needs either text or base64")),
        }
    }
}
