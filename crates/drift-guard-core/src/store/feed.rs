//! A store's feed: what has lately happened in any of its mailboxes, in the order of the commits.

use std::ops::{BitOr, BitOrAssign};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Fate, Kind, Seq, Timestamp};

/// How many items a feed keeps.
pub const FEED_LENGTH: usize = 50_000;

/// The store's own name for a point in its feed. Users keep these across restarts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place(pub u64, pub u64);

impl Place {
    /// Before the oldest item that is kept.
    pub const START: Self = Self(0, 0);
}

/// Some items of a feed.
#[derive(Debug)]
pub struct Feed {
    /// Oldest first.
    pub changes: Vec<Change>,
    /// Where the next read begins.
    pub end: Place,
    /// Whether items after the place that was asked for are gone. `changes` then begins with the
    /// oldest that is kept.
    pub missed: bool,
}

/// What one transaction did.
#[derive(Clone, Debug)]
pub struct Change {
    /// The place just after it.
    pub place: Place,
    /// The mailbox's name.
    pub mailbox: String,
    /// What happened there.
    pub news: News,
}

/// What a transaction tells the other users of its store.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct News {
    /// Who should look again.
    pub topics: Topics,
    /// Each change of fate.
    pub events: Vec<Happening>,
}

/// A change of one message's fate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Happening {
    /// The message's number.
    pub seq: Seq,
    /// Its new fate.
    pub fate: Fate,
    /// Who sent it.
    pub sender: Arc<str>,
    /// Whose words it is.
    pub kind: Kind,
    /// When the fate changed.
    pub at: Timestamp,
    /// Whether it was edited, and its fate has not changed.
    pub edited: bool,
}

/// A set of things to wait for. The bits are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topics(u32);

impl Topics {
    /// There may be mail to take.
    pub const MAIL: Self = Self(1);
    /// There may be room, or a message may have met its fate.
    pub const ROOM: Self = Self(2);
    /// The mailbox needs a worker sooner than it did.
    pub const DUE: Self = Self(4);
    /// All of these.
    pub const ALL: Self = Self(u32::MAX);

    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl BitOr for Topics {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Topics {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
