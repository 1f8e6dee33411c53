//! What becomes of a message.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Seq;

/// The answer to a send that was not refused. A refusal is an [`Error`](crate::Error), so that `?`
/// cannot pass over one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "outcome", content = "seq", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Sent {
    /// The message is pending, under this number.
    Queued(Seq),
    /// The mailbox already has or had it, under this number.
    Duplicate(Seq),
}

impl Sent {
    /// The number to ask [`Mailbox::fate`](crate::Mailbox::fate) about.
    pub fn seq(self) -> Seq {
        match self {
            Self::Queued(seq) | Self::Duplicate(seq) => seq,
        }
    }
}

/// Where a queued message is. At any moment it is exactly one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "fate", content = "reason", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fate {
    /// Waiting for a boundary.
    Pending,
    /// In a batch that has been taken and not yet committed.
    InFlight,
    /// Handed to the runtime for its next request.
    Delivered,
    /// Replaced by a newer message from its sender.
    Superseded,
    /// Removed unread. The model is told how many were.
    Evicted(Eviction),
    /// Its time to live ran out.
    Expired,
    /// Handed back to the host, unread.
    Returned,
}

/// Why a message was evicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Eviction {
    /// It made room for another.
    Overflow,
    /// It could never fit the taker's budget, which is smaller than the sender could know.
    TooLarge,
}

impl Fate {
    /// Whether this fate can no longer change.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Pending | Self::InFlight)
    }

    /// The fate as one word, without the reason for an eviction.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::InFlight => "in_flight",
            Self::Delivered => "delivered",
            Self::Superseded => "superseded",
            Self::Evicted(_) => "evicted",
            Self::Expired => "expired",
            Self::Returned => "returned",
        }
    }
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::InFlight => "in flight",
            Self::Evicted(Eviction::Overflow) => "evicted to make room",
            Self::Evicted(Eviction::TooLarge) => "evicted as too large for the agent's boundary",
            other => other.as_str(),
        })
    }
}
