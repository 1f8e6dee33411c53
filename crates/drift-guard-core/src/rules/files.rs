//! The content of attachments, which is kept apart from the queue and has a bound of its own.

use super::Txn;
use crate::store::{Placement, StoreResult};
use crate::{Attachment, Entry, Fate, Image, Message, Refusal, Seq};

/// What keeping an attachment costs beside its content, so that small ones are bounded too.
const OVERHEAD: usize = 1024;
/// The bounds of one batch's images, which keep a request within what providers accept.
const MOST_IMAGES: usize = 8;
const MOST_IMAGE_BYTES: usize = 12 << 20;

fn weight(message: &Message) -> usize {
    message.attachments().iter().map(|it| it.size() + OVERHEAD).sum()
}

fn images(message: &Message) -> impl Iterator<Item = &Attachment> {
    message.attachments().iter().filter(|it| it.is_image())
}

/// Whether `next` may join a batch that holds `chosen`.
pub(super) fn images_fit(chosen: &[Entry], next: &Entry) -> bool {
    let all = || chosen.iter().chain([next]).flat_map(|entry| images(&entry.message));
    chosen.is_empty()
        || images(&next.message).next().is_none()
        || (all().count() <= MOST_IMAGES
            && all().map(Attachment::size).sum::<usize>() <= MOST_IMAGE_BYTES)
}

impl Txn<'_> {
    /// The attachments of unread mail are never dropped for new ones. A peer's do not keep the user's out.
    pub(super) fn refuse_files(
        &self,
        message: &Message,
        goes_first: bool,
        replaced: Option<&Message>,
    ) -> Option<Refusal> {
        let (bytes, limit, setting) =
            (weight(message), self.head.policy.attachment_bytes, "attachment_bytes");
        let held = if goes_first { self.head.files.users } else { self.head.files.unread };
        match bytes {
            0 => None,
            _ if bytes > limit => Some(Refusal::TooLarge { bytes, limit, setting }),
            _ => (held.saturating_sub(replaced.map_or(0, weight)) + bytes > limit)
                .then_some(Refusal::Full { setting }),
        }
    }

    /// Moves the content out of a new entry.
    pub(super) fn store_files(&mut self, entry: &mut Entry) -> StoreResult<()> {
        let bytes = weight(&entry.message);
        if bytes == 0 {
            return Ok(());
        }
        self.head.files.unread += bytes;
        self.head.files.users += if entry.is_users { bytes } else { 0 };
        let files = entry.message.attachments_mut().iter_mut().map(Attachment::take_content);
        self.ledger.set_files(entry.seq, Some(files.collect()))
    }

    pub(super) fn finish_files(&mut self, entry: &Entry, fate: Fate) -> StoreResult<()> {
        let (bytes, files) = (weight(&entry.message), &mut self.head.files);
        if bytes == 0 {
            return Ok(());
        }
        files.unread = files.unread.saturating_sub(bytes);
        files.users = files.users.saturating_sub(if entry.is_users { bytes } else { 0 });
        if fate == Fate::Cancelled {
            return self.ledger.set_files(entry.seq, None);
        }
        files.finished += bytes;
        self.ledger.spare_files(entry.seq, bytes)
    }

    pub(super) fn trim_files(&mut self) -> StoreResult<()> {
        let (files, limit) = (&mut self.head.files, self.head.policy.attachment_bytes);
        while files.finished > 0 && files.finished + files.unread > limit {
            let dropped = self.ledger.drop_oldest_spare_files()?;
            files.finished = dropped.map_or(0, |bytes| files.finished.saturating_sub(bytes));
        }
        Ok(())
    }

    pub fn files(&mut self, seq: Seq) -> StoreResult<Vec<Attachment>> {
        if self.head.files.finished + self.head.files.unread == 0 {
            return Ok(Vec::new());
        }
        self.ledger.files(seq)
    }

    /// Makes an entry's message what its sender sent, for a host that may send it again.
    pub(super) fn add_files(&mut self, entry: &mut Entry) -> StoreResult<()> {
        let has_files = !entry.message.attachments().is_empty();
        entry.message.restore_attachments(if has_files {
            self.files(entry.seq)?
        } else {
            Vec::new()
        });
        Ok(())
    }

    pub(super) fn images_of(&mut self, entries: &[Entry]) -> StoreResult<Vec<Image>> {
        let mut found = Vec::new();
        for entry in entries.iter().filter(|entry| images(&entry.message).next().is_some()) {
            let files = self.files(entry.seq)?.into_iter().enumerate();
            found.extend(
                files.filter(|(_, it)| it.is_image()).map(|(at, it)| Image::new(entry.seq, at, it)),
            );
        }
        found.sort_by_key(|image| image.seq);
        Ok(found)
    }

    /// Gives the images of recorded blocks their content, and leaves out those that are gone.
    pub fn add_images(&mut self, placements: &mut [Placement]) -> StoreResult<()> {
        for Placement { block, .. } in placements {
            for Image { seq, index, .. } in std::mem::take(&mut block.images) {
                let file = self.files(seq)?.into_iter().nth(index);
                block.images.extend(file.map(|file| Image::new(seq, index, file)));
            }
        }
        Ok(())
    }
}
