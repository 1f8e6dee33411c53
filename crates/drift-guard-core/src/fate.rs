//! What becomes of a message.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Message, Seq};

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

/// The answer to a send, with all that its sender may want to know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Posted {
    /// Whether it was queued, and its number.
    pub sent: Sent,
    /// Its [hop count](crate::Entry::hops).
    pub hops: u32,
    /// Whether that is past the mailbox's `max_hops`. The message is delivered all the same.
    pub looks_like_loop: bool,
}

impl Posted {
    /// What to tell the sender, if the exchange looks like a loop.
    pub fn loop_note(&self) -> Option<String> {
        self.looks_like_loop.then(|| {
            format!(
                "this exchange looks like a loop: it has gone on for {} hops with no word from a user; \
                 send no more unless you have something new",
                self.hops
            )
        })
    }
}

/// The answer to a cancel or an edit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "it may have been too late"]
#[non_exhaustive]
pub enum Amended {
    /// The message was pending, and no later batch has its old text.
    #[non_exhaustive]
    Done {
        /// Whether it had come back from a request that a model may have read.
        may_have_been_read: bool,
    },
    /// It is in flight or has finished. Nothing was changed.
    TooLate(Fate),
}

impl Amended {
    /// Whether the change was made.
    pub fn is_done(self) -> bool {
        matches!(self, Self::Done { .. })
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
    /// A model began to answer a request that held it. Where the caller commits a batch itself, it
    /// was handed over to that caller.
    Delivered,
    /// Replaced by a newer message from its sender.
    Superseded,
    /// Removed unread. The model is told how many were.
    Evicted(Eviction),
    /// Its time to live ran out.
    Expired,
    /// Handed back to the host, unread.
    Returned,
    /// The model's provider refused the requests that held it, and answered those that did not.
    /// [`Mailbox::undeliverable`](crate::Mailbox::undeliverable) has its text and the reason.
    Undeliverable,
    /// Taken back by [`Mailbox::cancel`](crate::Mailbox::cancel).
    Cancelled,
}

/// A message that the model's provider would not accept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Undeliverable {
    /// Its number.
    pub seq: Seq,
    /// What was sent.
    pub message: Message,
    /// What the provider said, up to 1 KiB.
    pub reason: String,
}

impl Undeliverable {
    /// For stores, which rebuild it from their own layout.
    #[doc(hidden)]
    pub fn new(seq: Seq, message: Message, reason: String) -> Self {
        Self { seq, message, reason }
    }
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

    /// Whether no model and no host got the message, though nothing replaced it.
    pub(crate) fn is_loss(self) -> bool {
        matches!(self, Self::Evicted(_) | Self::Expired | Self::Undeliverable)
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
            Self::Undeliverable => "undeliverable",
            Self::Cancelled => "cancelled",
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
