//! Finding again the spot where a block was placed.
//!
//! While the conversation only grows, its history names a spot exactly. Once compaction has
//! rewritten the history, the spot's content or call ids must do. But agents repeat themselves and
//! models repeat ids, so each of those is trusted only while no request has shown a second spot
//! with it, or shown this one gone.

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

/// A request's spots, and their numbers in the order of each fingerprint. A hash map would take
/// several times the size of a request of short messages.
pub(super) struct Index {
    pub spots: Vec<Spot>,
    by_content: Vec<usize>,
    by_ids: Vec<usize>,
    by_history: Vec<usize>,
}

/// A fingerprint, if the spot can be found by it.
type Print = fn(&Spot) -> Option<u64>;

const CONTENT: Print = |spot| Some(spot.prints.content);
const IDS: Print = |spot| spot.prints.ids;
const HISTORY: Print = |spot| spot.follows_calls.then_some(spot.prints.history);

impl Index {
    pub fn new(spots: Vec<Spot>) -> Self {
        let [by_content, by_ids, by_history] = [CONTENT, IDS, HISTORY].map(|print| {
            let with_print = (0..spots.len()).filter(|spot| print(&spots[*spot]).is_some());
            let mut order = Vec::with_capacity(with_print.clone().count());
            order.extend(with_print);
            order.sort_unstable_by_key(|spot| (print(&spots[*spot]), *spot));
            order
        });
        Self { spots, by_content, by_ids, by_history }
    }

    fn with<'a>(&self, order: &'a [usize], print: Print, wanted: Option<u64>) -> &'a [usize] {
        let rest = &order[order.partition_point(|spot| print(&self.spots[*spot]) < wanted)..];
        &rest[..rest.partition_point(|spot| print(&self.spots[*spot]) == wanted)]
    }

    fn with_content(&self, prints: Prints) -> &[usize] {
        self.with(&self.by_content, CONTENT, Some(prints.content))
    }

    fn with_ids(&self, prints: Prints) -> &[usize] {
        self.with(&self.by_ids, IDS, prints.ids)
    }

    pub fn anchor(&self, spot: usize, batch: u64) -> Anchor {
        let prints = self.spots[spot].prints;
        let ids = prints.ids.filter(|_| self.with_ids(prints).len() == 1);
        let content_is_unique = self.with_content(prints).len() == 1;
        Anchor { prints: Prints { ids, ..prints }, content_is_unique, batch }
    }

    /// The anchor's spot, if it is still there, and the anchor to keep for the next request.
    pub fn locate(&self, anchor: Anchor) -> (Option<usize>, Anchor) {
        let only = |spots: &[usize]| if let [spot] = *spots { Some(spot) } else { None };
        // The hashes of results' ids and texts are added up, and a change in each can cancel out.
        let ids_agree = |spot: &usize| {
            anchor
                .prints
                .ids
                .zip(self.spots[*spot].prints.ids)
                .is_none_or(|(then, now)| then == now)
        };
        let same_content = self.with_content(anchor.prints).iter().copied().filter(ids_agree);
        let first_two: Vec<_> = same_content.clone().take(2).collect();
        let found = (same_content.clone())
            .find(|spot| self.spots[*spot].prints.history == anchor.prints.history)
            // A client may add to its last result, or shorten an old one.
            .or(self.with(&self.by_history, HISTORY, Some(anchor.prints.history)).last().copied())
            .or(only(&first_two).filter(|_| anchor.content_is_unique))
            // Other content at the very end is a new step that reuses the ids.
            .or(only(self.with_ids(anchor.prints)).filter(|spot| spot + 1 < self.spots.len()));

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
