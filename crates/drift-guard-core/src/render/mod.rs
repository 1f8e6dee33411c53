//! Turning a batch into the text that the model reads.

mod bare;
mod escape;
mod marks;
mod notes;
mod standard;

use std::fmt::{self, Debug, Write};

use serde::{Deserialize, Serialize};

pub(crate) use bare::bare_block;
pub use escape::defuse;
pub use marks::Marks;
pub(crate) use notes::is_written_as_it_is;
pub use standard::Standard;
pub(crate) use standard::{largest_sure_fit, surely_fits, system_note, worst_case_bytes};

use crate::store::{Reach, TooLarge};
use crate::{Image, Message, Site};

/// The most evictions that one block reports, so that a frame has a known greatest size.
pub(crate) const MAX_EVICTIONS_TOLD: u64 = 999_999_999;

/// The rendered mail for one site.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Block {
    /// Where it belongs. Never [`Site::Auto`].
    pub site: Site,
    /// The text, with no newline at either end unless the renderer wrote one.
    pub text: String,
    /// The attached images that the text names. Put them in the request if it can hold images; the
    /// text says how else to get them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// Whether it is the user's bare words, under [`UserMail::Bare`](crate::UserMail::Bare). They have
    /// no heading, so put them in the user's role and nowhere else.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub bare: bool,
}

impl Block {
    /// A block that was kept as text, such as in a checkpoint.
    pub fn new(site: Site, text: impl Into<String>) -> Self {
        Self { site, text: text.into(), images: Vec::new(), bare: false }
    }

    /// For a record of the block: its images' content is kept once, with the attachments.
    pub(crate) fn drop_image_content(&mut self) {
        self.images.iter_mut().for_each(|image| *image = Image::recorded(image.seq, image.index));
    }

    /// Adds one newline and the block to `text`. The boundary's budget covers that newline.
    pub fn append_to(&self, text: &mut String) {
        text.reserve(1 + self.text.len());
        text.push('\n');
        text.push_str(&self.text);
    }
}

/// What a block says besides its messages.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Frame<'a> {
    /// Where the block goes. Never [`Site::Auto`].
    pub site: Site,
    /// The mailbox's tag, if the policy asks for it.
    pub tag: Option<&'a str>,
    /// How many messages did not fit. Zero in all but a batch's first block.
    pub waiting: usize,
    /// How many were evicted since the model was last told. Zero in all but the first block.
    pub evicted: u64,
    /// What to say of messages that are old, or may be repeats.
    pub marks: Marks,
    /// The latest of the evicted that was too large for this reader.
    pub(crate) too_large: Option<&'a TooLarge>,
    /// How the commands in the block get to the mailbox.
    pub(crate) reach: &'a Reach,
}

/// The wording of a block: [`open`](Self::open), an [`entry`](Self::entry) for each message in
/// arrival order, then [`close`](Self::close). A block may have no entry, if it only reports
/// evictions.
///
/// The budget is kept by running these same methods to count bytes, while the mailbox is locked.
/// So each must write the same text for the same input, must not write more for a smaller count,
/// and must not call the mailbox. A renderer also answers for escaping: no sender or text may
/// pass as part of the frame. [`Standard`] and [`defuse`] are there to build on.
pub trait Renderer: Debug + Send + Sync {
    /// Writes the start of a block.
    fn open(&self, frame: &Frame<'_>, out: &mut dyn Write) -> fmt::Result;

    /// Writes one message, starting with whatever separates it from the text before.
    fn entry(&self, site: Site, message: &Message, out: &mut dyn Write) -> fmt::Result;

    /// Whether [`entry`](Self::entry) shows what a message answers, its attachments and how to answer
    /// it, as [`Standard`]'s does. If not, it gets a message whose text ends with all that.
    fn writes_notes(&self) -> bool {
        false
    }

    /// Whether its blocks are laid out as [`Standard`]'s, so that the user's bare words can take the
    /// place of one. Outside the public contract.
    #[doc(hidden)]
    fn allows_bare_words(&self) -> bool {
        false
    }

    /// Writes the marks, the notices and the end of a block.
    fn close(&self, frame: &Frame<'_>, out: &mut dyn Write) -> fmt::Result;
}

/// Runs a renderer's methods on a sink that cannot fail.
fn write_all(out: &mut dyn Write, write: impl FnOnce(&mut dyn Write) -> fmt::Result) {
    // As with `ToString`: going on would commit mail that was cut short.
    write(out).expect("a Renderer failed although its output did not");
}

pub(crate) fn block<'a>(
    renderer: &dyn Renderer,
    frame: &Frame<'_>,
    mut messages: impl Iterator<Item = &'a Message>,
) -> Block {
    let mut text = String::new();
    write_all(&mut text, |out| {
        renderer.open(frame, out)?;
        messages.try_for_each(|message| entry(renderer, frame.site, frame.reach, message, out))?;
        renderer.close(frame, out)
    });
    Block::new(frame.site, text)
}

fn entry(
    renderer: &dyn Renderer,
    site: Site,
    reach: &Reach,
    message: &Message,
    out: &mut dyn Write,
) -> fmt::Result {
    let message = &*message.with_reach(reach);
    if !message.has_notes() || renderer.writes_notes() {
        return renderer.entry(site, message, out);
    }
    let mut text = message.text().to_owned();
    notes::write(message, &mut text)?;
    let flat = Message::new(message.sender(), text).with_kind(message.kind());
    renderer.entry(site, &flat.with_urgent(message.is_urgent()), out)
}

struct ByteCount(usize);

impl Write for ByteCount {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 += text.len();
        Ok(())
    }
}

/// The size of an empty block, with the newline that joins it to the text before.
pub(crate) fn frame_bytes(renderer: &dyn Renderer, frame: &Frame<'_>) -> usize {
    let mut count = ByteCount(1);
    write_all(&mut count, |out| {
        renderer.open(frame, out).and_then(|()| renderer.close(frame, out))
    });
    count.0
}

pub(crate) fn entry_bytes(
    renderer: &dyn Renderer,
    site: Site,
    reach: &Reach,
    message: &Message,
) -> usize {
    let mut count = ByteCount(0);
    write_all(&mut count, |out| entry(renderer, site, reach, message, out));
    count.0
}
