//! Finding again the spot where a block was placed.
//!
//! While the conversation only grows, its history names a spot exactly. Once compaction has
//! rewritten the history, the spot's content or call ids must do. But agents repeat themselves and
//! models repeat ids, so each of those is trusted only while no request has shown a second spot
//! with it, or shown this one gone.

use std::collections::HashMap;
use std::fmt;

use super::spots::{Prints, Spot};

const FORMAT: &str = "a1";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Anchor {
    /// `ids` is `None` once they are not to be trusted.
    prints: Prints,
    content_is_unique: bool,
    /// Tells apart two batches at one spot.
    batch: u64,
}

/// A request's spots by fingerprint.
pub(super) struct Index {
    prints: Vec<Prints>,
    by_content: HashMap<u64, Vec<usize>>,
    by_ids: HashMap<u64, Vec<usize>>,
    by_history: HashMap<u64, usize>,
}

impl Index {
    pub fn new(spots: &[Spot<'_>]) -> Self {
        let prints: Vec<_> = spots.iter().map(|spot| spot.prints).collect();
        let (mut by_content, mut by_ids) =
            (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (spot, prints) in prints.iter().enumerate() {
            by_content.entry(prints.content).or_default().push(spot);
            if let Some(ids) = prints.ids {
                by_ids.entry(ids).or_default().push(spot);
            }
        }
        let results = spots.iter().enumerate().filter(|(_, spot)| spot.follows_calls);
        let by_history = results.map(|(index, spot)| (spot.prints.history, index)).collect();
        Self { prints, by_content, by_ids, by_history }
    }

    fn with_content(&self, prints: Prints) -> &[usize] {
        self.by_content.get(&prints.content).map_or(&[], Vec::as_slice)
    }

    fn with_ids(&self, prints: Prints) -> &[usize] {
        prints.ids.and_then(|ids| self.by_ids.get(&ids)).map_or(&[], Vec::as_slice)
    }

    pub fn anchor(&self, spot: usize, batch: u64) -> Anchor {
        let prints = self.prints[spot];
        let ids = prints.ids.filter(|_| self.with_ids(prints).len() == 1);
        let content_is_unique = self.with_content(prints).len() == 1;
        Anchor { prints: Prints { ids, ..prints }, content_is_unique, batch }
    }

    /// The anchor's spot, if it is still there, and the anchor to keep for the next request.
    pub fn locate(&self, anchor: Anchor) -> (Option<usize>, Anchor) {
        let only = |spots: &[usize]| if let [spot] = *spots { Some(spot) } else { None };
        // The hashes of results' ids and texts are added up, and a change in each can cancel out.
        let ids_agree = |spot: &usize| {
            anchor.prints.ids.zip(self.prints[*spot].ids).is_none_or(|(then, now)| then == now)
        };
        let same_content: Vec<_> =
            self.with_content(anchor.prints).iter().copied().filter(ids_agree).collect();
        let found = (same_content.iter().copied())
            .find(|spot| self.prints[*spot].history == anchor.prints.history)
            // A client may add to its last result, or shorten an old one.
            .or(self.by_history.get(&anchor.prints.history).copied())
            .or(only(&same_content).filter(|_| anchor.content_is_unique))
            // Other content at the very end is a new step that reuses the ids.
            .or(only(self.with_ids(anchor.prints)).filter(|spot| spot + 1 < self.prints.len()));

        let mut next = found.map_or(anchor, |spot| self.anchor(spot, anchor.batch));
        next.content_is_unique &= found.is_some() && anchor.content_is_unique;
        next.prints.ids =
            next.prints.ids.filter(|_| found.is_some() && anchor.prints.ids.is_some());
        (found, next)
    }
}

impl Anchor {
    /// `None` for an anchor of another version.
    pub fn parse(text: &str) -> Option<Self> {
        let numbers = text.strip_prefix(FORMAT)?.strip_prefix('.')?.split('.');
        let numbers: Option<Vec<_>> = numbers.map(|it| u64::from_str_radix(it, 16).ok()).collect();
        let [batch, history, content, unique, ref ids @ ..] = numbers?[..] else { return None };
        let prints = Prints { history, content, ids: ids.first().copied() };
        Some(Self { prints, content_is_unique: unique == 1, batch })
    }
}

impl fmt::Display for Anchor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { prints: Prints { history, content, ids }, content_is_unique, batch } = *self;
        write!(f, "{FORMAT}.{batch:x}.{history:x}.{content:x}.{}", u8::from(content_is_unique))?;
        ids.map_or(Ok(()), |ids| write!(f, ".{ids:x}"))
    }
}
