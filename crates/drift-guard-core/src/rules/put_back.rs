//! The bounded records of blocks that have to be put back into later requests.

use std::time::Duration;

use super::Txn;
use crate::store::{Conversation, Placement, StoreResult};

/// About 250,000 tokens of mail. A transcript that long has lost its oldest part anyway.
const MAX_CONVERSATION_BYTES: usize = 1 << 20;
/// Past this, a mailbox forgets its idle conversations, the longest idle first.
const MAX_MAILBOX_BYTES: usize = 16 << 20;
/// A conversation that made a request within this time is never forgotten.
const LIVE: Duration = Duration::from_secs(3600);
/// A conversation's last use is rewritten no more often, so that a request is usually a pure read.
const USE_RESOLUTION: Duration = Duration::from_secs(600);

impl Txn<'_> {
    /// The blocks of a conversation that is making a request.
    pub fn placements(&mut self, name: &str) -> StoreResult<Vec<Placement>> {
        let Some(known) = self.conversation(name)? else { return Ok(Vec::new()) };
        if self.now()?.since(known.used_at) >= USE_RESOLUTION {
            self.save_conversation(name, known.placements.clone())?;
        }
        Ok(known.placements)
    }

    /// Appends to one conversation, and drops its oldest blocks past the bounds, but no new one.
    pub(super) fn record(&mut self, new: &[Placement]) -> StoreResult<()> {
        let Some(Placement { conversation: name, .. }) = new.first() else { return Ok(()) };
        let mut all = self.placements(name)?;
        let mut new = new.to_vec();
        new.iter_mut().for_each(|it| it.block.drop_image_content());
        if all.ends_with(&new) {
            return Ok(());
        }
        all.extend_from_slice(&new);
        let mut bytes = 0;
        let within_bounds = all.iter().rev().take(self.head.policy.history).take_while(|it| {
            bytes += it.size();
            bytes <= MAX_CONVERSATION_BYTES
        });
        let kept = within_bounds.count().max(new.len());
        all.drain(..all.len() - kept);
        self.save_conversation(name, all)?;
        self.forget_idle()
    }

    fn forget_idle(&mut self) -> StoreResult<()> {
        while self.head.put_back_bytes > MAX_MAILBOX_BYTES
            && let Some((name, used_at)) = self.ledger.idlest_conversation()?
            && self.now()?.since(used_at) > LIVE + USE_RESOLUTION
        {
            self.forget(&name)?;
        }
        Ok(())
    }

    /// Each change is an old anchor and its new one.
    pub fn reanchor(&mut self, name: &str, changes: &[(String, String)]) -> StoreResult<()> {
        let mut placements = self.placements(name)?;
        for placement in &mut placements {
            if let Some((_, new)) = changes.iter().find(|(old, _)| *old == placement.anchor) {
                placement.anchor.clone_from(new);
            }
        }
        self.save_conversation(name, placements)
    }

    pub(super) fn unrecord(&mut self, name: &str, anchors: &[String]) -> StoreResult<()> {
        let mut placements = self.placements(name)?;
        placements.retain(|it| !anchors.contains(&it.anchor));
        self.save_conversation(name, placements)
    }

    pub fn forget(&mut self, name: &str) -> StoreResult<()> {
        self.save_conversation(name, Vec::new())
    }

    fn conversation(&mut self, name: &str) -> StoreResult<Option<Conversation>> {
        if self.head.put_back_bytes == 0 { Ok(None) } else { self.ledger.conversation(name) }
    }

    fn save_conversation(&mut self, name: &str, placements: Vec<Placement>) -> StoreResult<()> {
        let old = self.conversation(name)?;
        let used_at = self.now()?;
        let new = (!placements.is_empty()).then_some(Conversation { placements, used_at });
        if old.is_none() && new.is_none() {
            return Ok(());
        }
        let size = |it: &Option<Conversation>| it.as_ref().map_or(0, Conversation::size);
        self.head.put_back_bytes = self.head.put_back_bytes.saturating_sub(size(&old)) + size(&new);
        self.effects.wrote = true;
        self.ledger.set_conversation(name, new)
    }
}
