//! The event log, and the text that is kept after a message has finished.

use std::sync::Arc;

use super::Txn;
use crate::store::{Happening, StoreResult};
use crate::{Attachment, Entry, Fate, Message, Seq};

/// What keeping a message costs beside its own size, so that short ones are bounded too.
const KEPT_OVERHEAD: usize = 64;

fn kept_size(message: &Message) -> usize {
    message.size() + KEPT_OVERHEAD
}

impl Txn<'_> {
    /// Logs a change of fate. Returns the sender's name, for other records to share.
    pub(super) fn note(&mut self, entry: &Entry, fate: Fate) -> StoreResult<Arc<str>> {
        self.add_event(entry, fate, false)
    }

    pub(super) fn note_edit(&mut self, entry: &Entry) -> StoreResult<()> {
        self.add_event(entry, Fate::Pending, true).map(drop)
    }

    fn add_event(&mut self, entry: &Entry, fate: Fate, edited: bool) -> StoreResult<Arc<str>> {
        let (seq, message, at) = (entry.seq, &entry.message, self.now()?);
        let sender = Arc::<str>::from(message.sender());
        let event =
            Happening { seq, fate, sender: sender.clone(), kind: message.kind(), at, edited };
        if self.effects.wants_every_event || fate.is_loss() {
            self.effects.news.events.push(event.clone());
        }
        let log = &mut self.head.log;
        // Dropping first keeps a ring from doubling for one event.
        while log.next - log.first >= self.head.policy.history.max(1) as u64 {
            self.ledger.drop_event(log.first)?;
            log.first += 1;
        }
        log.next += 1;
        self.ledger.add_event(log.next - 1, event).map(|()| sender)
    }

    pub(super) fn keep_text(&mut self, entry: &Entry) -> StoreResult<()> {
        if self.head.policy.log_bytes == 0 {
            return Ok(());
        }
        let mut entry = entry.clone();
        entry.message.attachments_mut().iter_mut().for_each(Attachment::drop_excerpt);
        let size = kept_size(&entry.message);
        if size > self.head.policy.log_bytes {
            return Ok(());
        }
        self.head.log.text_bytes += size;
        self.ledger.keep(entry)?;
        self.trim_text()
    }

    pub(super) fn trim_text(&mut self) -> StoreResult<()> {
        while self.head.log.text_bytes > self.head.policy.log_bytes {
            let size = self.ledger.drop_oldest_kept()?.map(|it| kept_size(&it.message));
            let left = size.map_or(0, |size| self.head.log.text_bytes.saturating_sub(size));
            self.head.log.text_bytes = left;
        }
        Ok(())
    }

    /// Up to `limit` events from the one numbered `first`, each with its number.
    pub fn events(&mut self, first: u64, limit: usize) -> StoreResult<Vec<(u64, Happening)>> {
        // Until the events of appended mail are saved, another transaction's can get their numbers.
        self.effects.must_save |= self.ledger.has_folded();
        if first < self.head.log.next { self.ledger.events(first, limit) } else { Ok(Vec::new()) }
    }

    pub fn message(&mut self, seq: Seq) -> StoreResult<Option<Message>> {
        self.catch_up()?;
        let entry = match (self.find_lent(seq)?, self.find_pending(seq)?) {
            (Some(entry), _) => Some(entry),
            (_, Some(slot)) => Some(self.ledger.get(slot)?.clone()),
            _ if self.head.log.text_bytes > 0 => self.ledger.kept(seq)?,
            _ => None,
        };
        Ok(entry.map(|entry| entry.message))
    }
}
