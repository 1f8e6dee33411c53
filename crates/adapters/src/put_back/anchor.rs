//! Finding again the spot where a block was placed.
//!
//! While the conversation only grows, its history names a spot exactly. Once compaction has
//! rewritten the history, the spot's content or call ids must do. But agents repeat themselves and
//! models repeat ids, so each of those is trusted only while no request has shown a second spot
//! with it, or shown this one gone.
//!
//! The last resort is a spot's likeness. Aider adds instructions to its last prompt and takes them off
//! in the next request, and Gemini CLI has other call ids in its request for a summary.

use std::fmt;

use super::prints::{Prints, Spot};

const FORMAT: &str = "a1";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Anchor {
    /// `ids` is `None` once they are not to be trusted.
    prints: Prints,
    content_is_unique: bool,
    /// Tells apart two batches at one spot.
    batch: u64,
    /// `None` once a request has shown the spot gone.
    likeness: Option<Likeness>,
}

/// A spot's looser fingerprint, and its place among the spots that share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Likeness {
    print: u64,
    before: u64,
    total: u64,
}

/// A request's spots, and their numbers in the order of each fingerprint. A hash map would take
/// several times the size of a request of short messages.
pub(super) struct Index {
    pub spots: Vec<Spot>,
    by_content: Vec<usize>,
    by_ids: Vec<usize>,
    by_history: Vec<usize>,
    by_likeness: Vec<usize>,
}

/// A fingerprint, if the spot can be found by it.
type Print = fn(&Spot) -> Option<u64>;

const CONTENT: Print = |spot| Some(spot.prints.content);
const IDS: Print = |spot| spot.prints.ids;
const HISTORY: Print = |spot| spot.follows_calls.then_some(spot.prints.history);
const LIKENESS: Print = |spot| spot.likeness.map(u64::from);

impl Index {
    pub fn new(spots: Vec<Spot>) -> Self {
        let prints = [CONTENT, IDS, HISTORY, LIKENESS];
        let [by_content, by_ids, by_history, by_likeness] = prints.map(|print| {
            let with_print = (0..spots.len()).filter(|spot| print(&spots[*spot]).is_some());
            let mut order = Vec::with_capacity(with_print.clone().count());
            order.extend(with_print);
            order.sort_unstable_by_key(|spot| (print(&spots[*spot]), *spot));
            order
        });
        Self { spots, by_content, by_ids, by_history, by_likeness }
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
        let likeness = LIKENESS(&self.spots[spot]).map(|print| {
            let alike = self.with(&self.by_likeness, LIKENESS, Some(print));
            let before = alike.partition_point(|other| *other < spot);
            Likeness { print, before: before as u64, total: alike.len() as u64 }
        });
        Anchor { prints: Prints { ids, ..prints }, content_is_unique, batch, likeness }
    }

    fn is_last(&self, spot: usize) -> bool {
        spot + 1 == self.spots.len()
    }

    /// Counting holds only if all the spots that were counted are still there, and no other has
    /// come but the one that the request ends with.
    fn with_likeness(&self, Likeness { print, before, total }: Likeness) -> Option<usize> {
        let alike = self.with(&self.by_likeness, LIKENESS, Some(print));
        let answered = alike.len() - usize::from(self.is_last(*alike.last()?));
        alike.get(usize::try_from(before).ok()?).copied().filter(|_| answered as u64 == total)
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
        let same_likeness = anchor.likeness.and_then(|likeness| self.with_likeness(likeness));
        // If the user says the same again, the new prompt has the instructions that the old one had.
        let is_said_again = |spot: usize| self.is_last(spot) && same_likeness.is_some();
        let found = (same_content.clone())
            .find(|spot| self.spots[*spot].prints.history == anchor.prints.history)
            // A client may add to its last result, or shorten an old one.
            .or(self.with(&self.by_history, HISTORY, Some(anchor.prints.history)).last().copied())
            .or(only(&first_two).filter(|spot| anchor.content_is_unique && !is_said_again(*spot)))
            // Other content at the very end is a new step that reuses the ids.
            .or(only(self.with_ids(anchor.prints)).filter(|spot| !self.is_last(*spot)))
            .or(same_likeness);

        let mut next = found.map_or(anchor, |spot| self.anchor(spot, anchor.batch));
        next.content_is_unique &= found.is_some() && anchor.content_is_unique;
        next.prints.ids =
            next.prints.ids.filter(|_| found.is_some() && anchor.prints.ids.is_some());
        next.likeness = next.likeness.filter(|_| found.is_some());
        (found, next)
    }
}

impl Anchor {
    /// Whether it names a spot with these `prints`, as far as the `earlier` spots can tell.
    pub fn names(&self, prints: Prints, earlier: &[Spot]) -> bool {
        let Prints { history, content, ids } = self.prints;
        let is_alike = (self.content_is_unique && prints.content == content)
            || (ids.is_some() && prints.ids == ids);
        prints.history == history
            || (is_alike && earlier.iter().all(|it| it.prints.history != history))
    }

    pub fn has_spot_of(&self, other: &Self) -> bool {
        self.prints.history == other.prints.history
    }

    /// `None` for an anchor of another version.
    pub fn parse(text: &str) -> Option<Self> {
        let numbers = text.strip_prefix(FORMAT)?.strip_prefix('.')?.split('.');
        let numbers: Option<Vec<_>> = numbers.map(|it| u64::from_str_radix(it, 16).ok()).collect();
        let [batch, history, content, unique, ref rest @ ..] = numbers?[..] else { return None };
        let (ids, likeness) = match *rest {
            [print, before, total] => (None, Some(Likeness { print, before, total })),
            [ids, print, before, total] => (Some(ids), Some(Likeness { print, before, total })),
            _ => (rest.first().copied(), None),
        };
        let prints = Prints { history, content, ids };
        Some(Self { prints, content_is_unique: unique == 1, batch, likeness })
    }
}

impl fmt::Display for Anchor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { prints: Prints { history, content, ids }, content_is_unique, batch, likeness } =
            *self;
        write!(f, "{FORMAT}.{batch:x}.{history:x}.{content:x}.{}", u8::from(content_is_unique))?;
        let likeness = likeness.into_iter().flat_map(|it| [it.print, it.before, it.total]);
        ids.into_iter().chain(likeness).try_for_each(|number| write!(f, ".{number:x}"))
    }
}
