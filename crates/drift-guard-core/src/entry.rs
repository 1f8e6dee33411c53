//! A message that a mailbox has accepted, and its number.

use std::fmt;
use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

use crate::{Message, Timestamp};

/// A message's number in its mailbox: 1 for the first that was queued, and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Seq(pub u64);

impl fmt::Display for Seq {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A message that a mailbox has accepted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// Its number.
    pub seq: Seq,
    /// What was sent.
    pub message: Message,
    /// When it arrived.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sent_at: Option<Timestamp>,
    /// When its time to live ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    /// One more than the highest count among the mail that its sender had read since its own user
    /// last spoke. Past the policy's `max_hops`, the exchange looks like a loop.
    #[serde(default = "first_hop", skip_serializing_if = "is_first_hop")]
    pub hops: u32,
    /// A hash of the sender, text and key, if it was sent under `dedup = content`. Below 2^63.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<NonZeroU64>,
    /// Whether it came back from a request that a model may have read.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repeat: bool,
    /// Whether it came back from a batch whose taker never said what became of it.
    #[doc(hidden)]
    #[serde(skip)]
    pub lapsed: bool,
    /// Whether it stands in line with the user's mail, as none did in the first release.
    #[doc(hidden)]
    #[serde(skip)]
    pub is_users: bool,
    /// The number of the message whose place in line it has taken over.
    #[doc(hidden)]
    #[serde(skip)]
    pub place: Option<NonZeroU64>,
    /// If it was edited: the number of the last batch before that.
    #[doc(hidden)]
    #[serde(skip)]
    pub edited_after: Option<u64>,
}

fn first_hop() -> u32 {
    1
}

fn is_first_hop(hops: &u32) -> bool {
    *hops == 1
}

impl Entry {
    /// For stores, which rebuild entries from their own layout.
    #[doc(hidden)]
    pub fn new(seq: Seq, message: Message) -> Self {
        Self {
            seq,
            message,
            sent_at: None,
            expires_at: None,
            hops: 1,
            digest: None,
            repeat: false,
            lapsed: false,
            is_users: false,
            place: None,
            edited_after: None,
        }
    }

    /// Where it stands among its sender's mail.
    pub(crate) fn place_in_line(&self) -> u64 {
        self.place.map_or(self.seq.0, NonZeroU64::get)
    }
}
